"""PlanarTrack, as it is downloaded or as its evaluation kit lays it out."""

import re
from pathlib import Path

from planetrack.evaluate.dataset import Dataset, Rules, Sequence, listed
from planetrack.evaluate.layouts.common import checked_split, find_footage, flagged_labels
from planetrack.evaluate.number_files import read_rows
from planetrack.support.errors import InputError
from planetrack.support.texts import read_text

SIGN = "annos/Seq_00001.txt"
NAME = re.compile(r"Seq_[0-9]+")
# The labels, the challenges and the list of test sequences.
ARRANGEMENTS = (
    ("annos", "challenging_factor", "training-test-splits/test_seq.txt"),
    ("annotation", "annotation/challenging_factor", "test_split/test_seq.txt"),
)
CHALLENGES = (
    *("occlusion", "motion blur", "rotation", "scale variation"),
    *("perspective distortion", "out of view", "low resolution", "background clutter"),
)


def read(root: Path, split: str | None) -> Dataset | None:
    for labels, factors, test_list in ARRANGEMENTS:
        if names := sorted(path.stem for path in (root / labels).glob("Seq_*.txt") if NAME.fullmatch(path.stem)):
            return _dataset(root, names, root / labels, root / factors, root / test_list, split)
    return None


def _dataset(root: Path, names: list[str], labels: Path, factors: Path, test_list: Path, split: str | None) -> Dataset:
    split = checked_split(split, "test" if test_list.exists() else "all", ["test", "train", "all"])
    notes = []
    if split != "all":
        tested = set(NAME.findall(read_text(test_list)))
        if split == "test" and (absent := sorted(tested.difference(names))):
            notes.append(f"Left out for want of labels: {listed(absent)}.")
        names = [name for name in names if (name in tested) == (split == "test")]
    sequences = tuple(
        Sequence(
            name=name,
            label_file=labels / f"{name}.txt",
            reader=flagged_labels,
            footage=find_footage(root / "sequences" / name),
            challenges=_challenges(factors / f"{name}_challenging_factor.txt") if factors.is_dir() else (),
        )
        for name in names
    )
    return Dataset(
        name=f"PlanarTrack, {split}",
        rules=Rules(holds_lost=True),
        sequences=sequences,
        challenges=CHALLENGES,
        notes=tuple(notes),
    )


def _challenges(path: Path) -> tuple[str, ...]:
    marks = read_rows(path, [len(CHALLENGES)])
    if len(marks) != 1:
        raise InputError(f"{path} must be one line of {len(CHALLENGES)} numbers")
    return tuple(challenge for challenge, mark in zip(CHALLENGES, marks[0], strict=True) if mark)
