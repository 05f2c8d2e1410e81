"""Recognising a benchmark by its files. Each layout's `read` gives None for a folder that is not its own."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from planetrack.evaluate.dataset import Dataset
from planetrack.evaluate.layouts import clips, mpot, planartrack, pot
from planetrack.support.errors import InputError
from planetrack.support.outputs import PathLike

LAYOUTS = (pot, planartrack, mpot, clips)


def open_dataset(folder: PathLike, split: str | None = None, sequences: Collection[str] = ()) -> Dataset:
    """`split` is by default the one that papers report. `sequences` are names, or patterns such as `V0*_7`."""
    dataset = _recognised(Path(folder), split)
    if not dataset.sequences:
        raise InputError(f"{folder} has no sequences of {dataset.name}: choose another split")
    [(name, count)] = Counter(each.name for each in dataset.sequences).most_common(1)
    if count > 1:
        raise InputError(f"{count} sequences in {folder} are called {name!r}: rename one, or choose a split")
    return _chosen(dataset, sequences) if sequences else dataset


def _recognised(folder: Path, split: str | None) -> Dataset:
    try:
        root = folder.resolve(strict=True)
        for layout in LAYOUTS:
            if dataset := layout.read(root, split):
                return dataset
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from error
    signs = " or ".join(layout.SIGN for layout in LAYOUTS)
    raise InputError(f"{folder} is not a known data set: give the folder that holds {signs}")


def _chosen(dataset: Dataset, patterns: Collection[str]) -> Dataset:
    names: set[str] = set()
    for pattern in patterns:
        found = {each.name for each in dataset.sequences if each.name == pattern or fnmatchcase(each.name, pattern)}
        if not found:
            raise InputError(f"{dataset.name} has no sequence {pattern!r}: its first is {dataset.sequences[0].name!r}")
        names |= found
    chosen = tuple(each for each in dataset.sequences if each.name in names)
    notes = (f"{len(chosen)} of {len(dataset.sequences)} sequences were chosen.",) * (chosen != dataset.sequences)
    return replace(dataset, sequences=chosen, notes=dataset.notes + notes)
