"""How well renders match real footage, and how well the matte finds what covers the plane.

  prints CLIP...  inserts each plane's own unwarped reference frame, and compares the result with the plate
  remove CLIP...  paints a patch with the reference frame, and compares it with the plate as the light changes
  matte           scores the matte against the demo's truth

Errors are mean absolute differences in 8-bit levels. Those of `remove` are after a 2 px blur, which hides the grain.
A clip is a folder with `video.mp4` and `truth.txt`. Nothing is put behind occluders, so they count as error.
"""

import argparse
import tempfile
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np
from harness import Clip, find_clips, print_header, print_row

import planetrack
from planetrack import Track, open_render
from planetrack.demo.scene import Scene
from planetrack.geometry.homography import UNIT_SQUARE, quad_from_square, warp_points
from planetrack.geometry.quad import quad_mask

TARGETS: tuple[Literal["poster", "screen"], ...] = ("poster", "screen")
COVERS: tuple[Literal["hand", "board"], ...] = ("hand", "board")
SAMPLES = 8
PATCH = 0.3 + 0.4 * UNIT_SQUARE


def errors(track: Track, kind: str, places: np.ndarray, smooth: Callable, **options: Any) -> list[float]:
    """On some frames from all through the track, inside a quad of places on the plane."""
    found = []
    with open_render(track, kind, occlusion=False, **options) as render:
        for frame in np.linspace(*track.span, SAMPLES).astype(int).tolist():
            if (corners := track.at(frame).corners) is None:
                continue
            if (inside := quad_mask(warp_points(quad_from_square(corners), places), render.size)).any():
                plate = np.asarray(render.footage.frame(frame).image, np.float32)
                difference = render.frame(frame) - plate
                found.append(float(np.abs(smooth(difference))[inside].mean()))
    return found


def prints(clips: list[Clip], frames: int, image: Path) -> None:
    print_header("Clip", "Matched", "With --no-match", "Ratio")
    for clip in clips:
        track = tracked(clip, frames)
        cv2.imwrite(image, planetrack.preview_frame(track, "unwarp", 0)[..., ::-1])
        matched, plain = (
            np.mean(errors(track, "insert", UNIT_SQUARE, np.asarray, image=image, match=match))
            for match in (True, False)
        )
        print_row(clip.folder.name, f"{matched:.2f}", f"{plain:.2f}", f"{matched / plain:.2f}")


def remove(clips: list[Clip], frames: int, image: Path) -> None:
    print_header("Clip", "Mean", "Worst frame", "Worst with --no-light")
    for clip in clips:
        track = planetrack.with_shape(tracked(clip, frames), "patch", 0, clip.on_target(PATCH))
        cv2.imwrite(image, clip.images(1)[0][..., ::-1])
        lit, unlit = (
            errors(track, "remove", PATCH, without_grain, image=image, shape="patch", light=light)
            for light in (True, False)
        )
        print_row(clip.folder.name, *(f"{each:.1f}" for each in (np.mean(lit), max(lit), max(unlit))))


def tracked(clip: Clip, frames: int) -> Track:
    return planetrack.track(clip.video, clip.truth[0], frames=(0, min(frames, clip.labels.length) - 1))


def without_grain(image: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), 2)


def matte(seed: int, mask_size: int | None, video: Path) -> None:
    print_header("Scene", "Covered frames", "Mean IoU", "Worst")
    for target, cover in product(TARGETS, COVERS):
        scene = Scene(target, frames=40, size=(1280, 720), seed=seed, covered=(2, 37), cover=cover)
        scene.write(video)
        overlaps = []
        with open_render(scene.true_track(video), "matte", mask_size=mask_size, shutter=0) as render:
            for picture, found in render.frames():
                if scene.visible(picture.frame) < 0.995:
                    truth, shown = scene.visible_mask(picture.frame), found > 0.5
                    overlaps.append((truth & shown).sum() / (truth | shown).sum())
        print_row(f"{cover} over a {target}", len(overlaps), f"{np.mean(overlaps):.3f}", f"{min(overlaps):.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=("prints", "remove", "matte"))
    parser.add_argument("clips", nargs="*", type=Path, metavar="CLIP", help="a clip, or a folder of them")
    parser.add_argument("--frames", type=int, default=121, help="of each clip (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="of the matte's scenes")
    parser.add_argument("--mask-size", type=int, help="the segmenter's input, in pixels")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.measure == "matte":
            matte(arguments.seed, arguments.mask_size, Path(scratch, "scene.mp4"))
        elif clips := [clip for folder in arguments.clips for clip in find_clips(folder)]:
            (prints if arguments.measure == "prints" else remove)(clips, arguments.frames, Path(scratch, "paint.png"))
        else:
            parser.error("give at least one clip")


if __name__ == "__main__":
    main()
