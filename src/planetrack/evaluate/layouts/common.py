"""What several layouts share."""

from collections.abc import Collection
from pathlib import Path

from planetrack.evaluate.dataset import Labels
from planetrack.evaluate.number_files import read_column, read_corners
from planetrack.support.errors import InputError

MOVIE_SUFFIXES = (".avi", ".mp4", ".mov", ".mkv")


def flagged_labels(path: Path) -> Labels:
    """Labels with a `_flag.txt` beside them, in which 0 marks the frames to score."""
    numbers = read_corners(path)
    flags = path.with_name(f"{path.stem.removesuffix('_gt_points')}_flag.txt")
    return Labels.of_one_plane(numbers, read_column(flags, len(numbers)) == 0)


def find_footage(*stems: Path) -> Path | None:
    """The first that is a folder of frames or, with a suffix, a movie."""
    for stem in stems:
        if stem.is_dir():
            return stem
        for suffix in MOVIE_SUFFIXES:
            if (movie := Path(f"{stem}{suffix}")).is_file():
                return movie
    return None


def checked_split(split: str | None, default: str, choices: Collection[str]) -> str:
    if split is not None and split.lower() not in choices:
        raise InputError(f"this data set has no split {split!r}: choose {' or '.join(choices)}")
    return default if split is None else split.lower()
