"""Folders of clips, each with its `video.mp4`, `truth.txt` and perhaps `visible.txt`."""

from pathlib import Path

import numpy as np

from planetrack.evaluate.dataset import Dataset, Labels, Rules, Sequence
from planetrack.evaluate.layouts.common import checked_split, find_footage
from planetrack.evaluate.number_files import read_column, read_corners

LABEL_FILE = "truth.txt"
SIGN = f"CLIP/{LABEL_FILE}"
# Deep enough for seed/group/clip, and shallow enough that a home folder given by mistake is refused at once.
MAX_DEPTH = 3
MIN_VISIBLE = 0.5
RULES = Rules(limits_px=(1, 5, 15), curve_px=15)


def read(root: Path, split: str | None) -> Dataset | None:
    """The folder that holds a clip is its challenge."""
    clips = sorted(file.parent for depth in range(MAX_DEPTH + 1) for file in root.glob("*/" * depth + LABEL_FILE))
    if not clips:
        return None
    groups = tuple(sorted({clip.parent.name for clip in clips}))
    split = checked_split(split, "all", [*(group.lower() for group in groups), "all"])
    names_repeat = len({clip.name for clip in clips}) < len(clips)
    sequences = tuple(
        Sequence(
            name="-".join(clip.relative_to(root).parts) if names_repeat else clip.name,
            label_file=clip / LABEL_FILE,
            reader=_labels,
            footage=find_footage(clip / "video"),
            challenges=(clip.parent.name,) if groups[1:] else (),
        )
        for clip in clips
        if split in ("all", clip.parent.name.lower())
    )
    name = root.name if split == "all" else f"{root.name}, {split}"
    return Dataset(name=name, rules=RULES, sequences=sequences, challenges=groups)


def _labels(path: Path) -> Labels:
    numbers, shares = read_corners(path), path.with_name("visible.txt")
    visible = read_column(shares, len(numbers)) if shares.exists() else np.ones(len(numbers))
    return Labels.of_one_plane(numbers, visible >= MIN_VISIBLE)
