"""MPOT-3K: several planes in each video, which may first appear in any frame."""

from pathlib import Path

import numpy as np

from planetrack.evaluate.dataset import Dataset, Labels, Quads, Rules, Sequence, Start, has_quad, listed
from planetrack.evaluate.layouts.common import checked_split, find_footage
from planetrack.evaluate.number_files import read_rows, whole_numbers
from planetrack.support.errors import InputError

LABEL_FILE = "gt/gt_obj.txt"
SIGN = f"test/VIDEO/{LABEL_FILE}"
RULES = Rules(limits_px=(5, 15, 50), several_planes=True)
# The columns of `frame,instance,x1,y1,..,x4,y4,class,object` that tell rows apart.
INSTANCE, OBJECT = 1, 11
# By the digit that ends a video's name, as in `gallery3-5`.
CHALLENGES = (
    *("far-near movement", "in-plane rotation", "out-of-plane rotation", "in-plane movement", "motion blur"),
    *("camera occlusion", "unconstrained", "moving objects", "moving occlusions"),
)


def read(root: Path, split: str | None) -> Dataset | None:
    """`root` holds the splits, or is one of them."""
    files = sorted(root.glob(f"*/*/{LABEL_FILE}")) or sorted(root.glob(f"*/{LABEL_FILE}"))
    if not files:
        return None
    videos = [file.parents[1] for file in files]
    splits = sorted({video.parent.name.lower() for video in videos})
    split = checked_split(split, "test" if "test" in splits else "all" if splits[1:] else splits[0], [*splits, "all"])
    by_digit = {str(digit): (challenge,) for digit, challenge in enumerate(CHALLENGES, 1)}
    sequences = tuple(
        Sequence(
            name=video.name,
            label_file=video / LABEL_FILE,
            reader=_labels,
            footage=find_footage(video / "seq1"),
            challenges=by_digit.get(video.name.rpartition("-")[2], ()),
        )
        for video in videos
        if split in ("all", video.parent.name.lower())
    )
    return Dataset(name=f"MPOT-3K, {split}", rules=RULES, sequences=sequences, challenges=CHALLENGES)


def _labels(path: Path) -> Labels:
    truth, given = _rows(path, OBJECT), _rows(start_file := path.with_name("gt_obj_init.txt"), OBJECT)
    # The kit reads gt.txt, which the set's own list of files lacks.
    kit_file = path.with_name("gt.txt")
    # Each plane is given twice: where it first appears, and where it is largest. A causal tracker gets the first.
    planes, firsts = np.unique(given.planes, return_index=True)
    if unknown := np.setdiff1d(truth.planes, planes).tolist():
        raise InputError(f"{start_file} has no row for object {listed(map(str, unknown))}")
    starts = given.where(firsts)
    return Labels(
        length=int(max(truth.frames.max(), starts.frames.max())) + 1,
        starts={
            int(plane): Start(int(frame), quad)
            for plane, frame, quad in zip(planes, starts.frames, starts.corners, strict=True)
        },
        truth=truth,
        scored=truth.frames > starts.frames[np.searchsorted(planes, truth.planes)],
        instances=_rows(kit_file if kit_file.exists() else path, INSTANCE),
    )


def _rows(path: Path, column: int) -> Quads:
    """In order of frame, with the numbers in one column as their planes."""
    rows = read_rows(path, [12] if column == OBJECT else [10, 11, 12])
    rows = rows[has_quad(rows[:, 2:10])]
    if not len(rows):
        raise InputError(f"{path} holds no quads")
    planes = whole_numbers(rows[:, column], 0, "an object" if column == OBJECT else "an instance", path)
    quads = Quads.from_rows(whole_numbers(rows[:, 0], 1, "a frame", path) - 1, planes, rows[:, 2:10])
    return quads.where(np.unique(quads.keys, return_index=True)[1])
