"""Small data sets in each benchmark's layout, with exact labels."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np

from shots import draw, picture, quad_at

FRAMES = 6
SQUARE = np.array([100.0, 100, 200, 100, 200, 200, 100, 200])


def write_rows(path: Path, rows, delimiter=" ", fmt="%.4f"):
    """With the real files' line ends."""
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, rows, fmt, delimiter, newline=" \r\n")


def still(frames=FRAMES, off=0.0):
    """(frames, 8): a square, moved right by `off`, which may be a number for each frame."""
    return np.tile(SQUARE, (frames, 1)) + np.reshape(off, (-1, 1)) * np.tile([1, 0], 4)


def path_of(x=0.0, size=170.0):
    """(FRAMES, 8): a poster that slides and turns."""
    return np.array([quad_at(x + 4 * at, at, size, 0.02 * at).ravel() for at in range(FRAMES)])


@cache
def poster_frames():
    return tuple(draw((picture(1), quad.reshape(4, 2))) for quad in path_of())


def write_frames(folder: Path, images, digits, first=1):
    folder.mkdir(parents=True, exist_ok=True)
    for number, image in enumerate(images, first):
        cv2.imwrite(str(folder / f"{number:0{digits}}.jpg"), image[..., ::-1])


def pot(root: Path, name, rows, flags=None, images=()):
    write_rows(root / "annotation" / f"{name}_gt_points.txt", rows)
    write_rows(root / "annotation" / f"{name}_flag.txt", flags or [0] * len(rows), fmt="%d")
    if images:
        write_frames(root / name, images, 8)


def planartrack(root: Path, name, rows, factors=(0,) * 8, tested=True, images=(), kit=False):
    labels = root / ("annotation" if kit else "annos")
    write_rows(labels / f"{name}.txt", rows)
    write_rows(labels / f"{name}_flag.txt", [0] * len(rows), fmt="%d")
    write_rows(labels / f"{name}_homography.txt", np.ones((len(rows), 9)))
    factor_file = (labels if kit else root) / "challenging_factor" / f"{name}_challenging_factor.txt"
    write_rows(factor_file, [factors], ",", "%d")
    (splits := root / ("test_split" if kit else "training-test-splits")).mkdir(exist_ok=True)
    with (splits / "test_seq.txt").open("a") as file:
        file.write(f"{name}\n" * tested)
    if images:
        write_frames(root / "sequences" / name, images, 5)


def mpot(video: Path, planes, images=()):
    """`planes` are (frames, 8) by object, NaN where it is absent."""
    rows = {
        plane: [[frame, 100 + plane, *quad, 6, plane] for frame, quad in enumerate(quads, 1) if np.isfinite(quad).all()]
        for plane, quads in planes.items()
    }
    write_rows(video / "gt" / "gt_obj.txt", [row for own in rows.values() for row in own], ",", "%.10g")
    write_rows(video / "gt" / "gt_obj_init.txt", [own[at] for own in rows.values() for at in (0, -1)], ",", "%.10g")
    (video / "seqinfo.ini").write_text(f"[Sequence]\nname={video.name}\n")
    if images:
        write_frames(video / "seq1", images, 6)


def mpot_with_a_latecomer(video: Path):
    """Two posters, of which the second is there from frame 3."""
    planes = {1: path_of(-150, 120), 7: path_of(130, 120)}
    planes[7][:2] = np.nan
    layers = [[(picture(plane), quads[at].reshape(4, 2)) for plane, quads in planes.items()] for at in range(FRAMES)]
    mpot(video, planes, [draw(*(each for each in own if np.isfinite(each[1]).all())) for own in layers])
    return planes


def clip(folder: Path, rows, visible=None):
    write_rows(folder / "truth.txt", rows)
    if visible is not None:
        write_rows(folder / "visible.txt", visible)
