"""POT-210 and POT-280: seven sequences of each of 30 or 40 objects."""

import re
from pathlib import Path

from planetrack.evaluate.dataset import Dataset, Rules, Sequence
from planetrack.evaluate.layouts.common import checked_split, find_footage, flagged_labels

SIGN = "annotation/V01_1_gt_points.txt"
LABEL_FILE = re.compile(r"(?P<name>(?P<object>V[0-9]+)_(?P<challenge>[1-7]))_gt_points\.txt")
# By the last digit of a sequence's name.
CHALLENGES = ("scale", "rotation", "perspective", "blur", "occlusion", "out of view", "unconstrained")
OBJECTS_IN_210 = 30


def read(root: Path, split: str | None) -> Dataset | None:
    folder = root / "annotation"
    files = [match for path in sorted(folder.glob("V*_gt_points.txt")) if (match := LABEL_FILE.fullmatch(path.name))]
    if not files:
        return None
    early = [file for file in files if int(file["object"][1:]) <= OBJECTS_IN_210]
    size = checked_split(split, "210" if early == files else "280", ["210", "280"])
    sequences = tuple(
        Sequence(
            name=file["name"],
            label_file=folder / file.string,
            reader=flagged_labels,
            footage=find_footage(root / file["name"], root / file["object"] / file["name"]),
            challenges=(CHALLENGES[int(file["challenge"]) - 1],),
        )
        for file in (early if size == "210" else files)
    )
    notes = (f"There are labels for only {len(sequences)} of the {size} sequences.",) * (len(sequences) < int(size))
    return Dataset(
        name=f"POT-{size}", rules=Rules(holds_lost=True), sequences=sequences, challenges=CHALLENGES, notes=notes
    )
