"""How near a default insert comes to the shot that would have been filmed with it in place.

Each scene is filmed twice: with the old surface, and with the insert. planetrack tracks the first and renders the
insert, which is compared with the second, on the quad and 4 px around it. One gain and offset for each channel of a
whole clip are forgiven, as a grade would be. A picture of each scene shows the render above the ideal.

  Error  mean absolute difference in grey levels, after a 1 px blur that hides the grain
  Bad    per cent of pixels over 24 levels off: torn mattes, fringes, missing shadows
  Grain  noise on a flat part of the insert, over the plate's; 1 is a match
"""

import argparse
import tempfile
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
from harness import cost_of, numbers, print_header, print_row

from planetrack.demo.film import blurred, to_bytes
from planetrack.demo.inserts import FLAT_PART, FRAMES, GRAIN_LEVELS, SURFACES, InsertShot
from planetrack.demo.photos import Photos
from planetrack.demo.walls import SIZE

BAD_LEVELS = 24
MARGIN_PX = 4
# The grade is fitted to this per cent of the pixels, those that differ least.
GRADED_PERCENT = 70
SIGMA_PER_MEDIAN = 1.4826


def save(path: Path, image: np.ndarray) -> None:
    cv2.imwrite(str(path), image[..., ::-1])


def masks(quads: Iterable[np.ndarray], margin_px: int = 0) -> np.ndarray:
    filled = (cv2.fillConvexPoly(np.zeros(SIZE[::-1], np.uint8), quad.astype(np.int32), 1) for quad in quads)
    return np.array([cv2.dilate(mask, np.ones((2 * margin_px + 1,) * 2, np.uint8)) for mask in filled]) > 0


def rendered(shot: InsertShot) -> np.ndarray:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (plate := folder / "plate").mkdir()
        save(card := folder / "card.png", shot.card)
        for t, image in enumerate(shot.plate()):
            save(plate / f"plate.{t:04}.png", image)
        cost_of("track", plate, "--quad", numbers(shot.quad(0)), "-o", track := folder / "track.json")
        cost_of("render", "insert", track, "--image", card, "-o", folder / "out" / "out.####.png")
        return np.array([cv2.imread(str(path)) for path in sorted(folder.glob("out/*.png"))], np.float32)[..., ::-1]


def figures(shot: InsertShot, images: np.ndarray, ideal: np.ndarray) -> tuple[float, float, float]:
    quads = [shot.quad(t) for t in range(FRAMES)]
    detail = np.array([image - blurred(image, 2) for image in images - ideal])
    grain = SIGMA_PER_MEDIAN * np.median(np.abs(detail[masks(shot.quad(t, FLAT_PART) for t in range(FRAMES))]))
    graded, inside = images.copy(), masks(quads)
    for channel in range(3):
        ours, theirs = images[inside, channel], ideal[inside, channel]
        kept = np.abs(ours - theirs) <= np.percentile(np.abs(ours - theirs), GRADED_PERCENT)
        graded[inside, channel] = np.polyval(np.polyfit(ours[kept][::20], theirs[kept][::20], 1), ours)
    errors = np.abs([blurred(image, 1) for image in graded - ideal])[masks(quads, MARGIN_PX)]
    return errors.mean(), 100 * np.mean(errors.max(axis=1) > BAD_LEVELS), grain / GRAIN_LEVELS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path, help="a folder for the pictures")
    parser.add_argument("--photos", type=Path, metavar="FOLDER", help="default: drawn pictures")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1], metavar="N", help="default: 1")
    parser.add_argument("--only", nargs="+", choices=SURFACES, default=list(SURFACES), metavar="KIND")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    photos, rows = Photos(arguments.photos), []
    print_header("Scene", "Error", "Bad", "Grain")
    for seed in arguments.seeds:
        for kind in arguments.only:
            shot = InsertShot(kind, photos, seed)
            images, ideal = rendered(shot), np.array(list(shot.ideal()))
            sheet = np.vstack([np.hstack(list(each[5::15])) for each in (images, ideal)])
            save(arguments.out / f"{kind}_{seed}.jpg", to_bytes(sheet))
            rows.append(figures(shot, images, ideal))
            print_row(f"{kind}_{seed}", *(f"{figure:.2f}" for figure in rows[-1]))
    print_row("Mean", *(f"{figure:.2f}" for figure in np.mean(rows, axis=0)))


if __name__ == "__main__":
    main()
