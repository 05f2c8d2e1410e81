"""A benchmark, whatever its layout. Frames are counted from 0 here, whatever the files call them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from planetrack.support.errors import InputError

# The number of the plane in a sequence that has only one.
ONLY_PLANE = 1


@dataclass(frozen=True, kw_only=True)
class Rules:
    """How a benchmark scores, and what it expects of a result."""

    limits_px: tuple[int, ...] = (5, 15)  # The N of each p@N in its table.
    curve_px: int = 50  # How far its precision plots reach.
    # A result's rows name their frame and plane, an error is the corners' mean distance, and CLEAR-MOT is reported.
    several_planes: bool = False
    holds_lost: bool = False  # It expects a quad in every frame, so a lost frame repeats the last.
    has_status: bool = False  # Results say which frames are tracked, and that claim is scored.


@dataclass(frozen=True, eq=False)
class Quads:
    """Labels or results: a row for each plane in each frame that has it."""

    frames: np.ndarray  # (N,) integers.
    planes: np.ndarray  # (N,) integers.
    corners: np.ndarray  # (N, 4, 2).

    @classmethod
    def from_rows(cls, frames: np.ndarray, planes: np.ndarray, numbers: np.ndarray) -> "Quads":
        """From (N, 8) numbers, without the rows that stand for no quad."""
        return cls(frames, planes, numbers.reshape(-1, 4, 2)).where(has_quad(numbers))

    @classmethod
    def of_one_plane(cls, numbers: np.ndarray) -> "Quads":
        """From a row for each frame."""
        return cls.from_rows(np.arange(len(numbers)), np.full(len(numbers), ONLY_PLANE), numbers)

    def where(self, chosen: np.ndarray) -> "Quads":
        return Quads(self.frames[chosen], self.planes[chosen], self.corners[chosen])

    @property
    def keys(self) -> np.ndarray:
        """(N,) integers that tell the rows apart, and sort them by frame and then by plane."""
        return self.frames << 32 | self.planes


def has_quad(numbers: np.ndarray) -> np.ndarray:
    """Which of (N, 8) rows are quads. The benchmarks write eight zeros for none, and others write NaN."""
    return np.isfinite(numbers).all(axis=1) & numbers.any(axis=1)


@dataclass(frozen=True, eq=False)
class Start:
    """A plane's first label, which is all that a tracker is given."""

    frame: int
    quad: np.ndarray  # (4, 2).


@dataclass(frozen=True, eq=False, kw_only=True)
class Labels:
    length: int  # In frames.
    starts: Mapping[int, Start]  # By plane.
    truth: Quads
    scored: np.ndarray  # (N,) booleans: the rows of `truth` that count towards precision.
    instances: Quads | None = None  # The labels for CLEAR-MOT, with each instance as a plane.
    visible: np.ndarray | None = None  # (length,) shares of the target that show; NaN where there is no label.

    @classmethod
    def of_one_plane(cls, numbers: np.ndarray, usable: np.ndarray) -> "Labels":
        """From (N, 8) numbers and (N,) booleans, a row for each frame."""
        truth = Quads.of_one_plane(numbers)
        return cls(
            length=len(numbers),
            starts={ONLY_PLANE: Start(0, np.nan_to_num(numbers[0].reshape(4, 2), posinf=0, neginf=0))},
            truth=truth,
            scored=usable[truth.frames] & (truth.frames > 0),
        )


@dataclass(frozen=True, eq=False)
class Sequence:
    """Its labels are read when they are needed, so that a large benchmark is never in memory at once."""

    name: str  # Also the stem of its result's file.
    label_file: Path
    reader: Callable[[Path], Labels]
    footage: Path | None  # None where only the labels were downloaded.
    challenges: tuple[str, ...] = ()

    def labels(self) -> Labels:
        return self.reader(self.label_file)

    def file_in(self, folder: Path) -> Path:
        """Its file in a folder of results, or of redrawn labels."""
        return folder / f"{self.name}.txt"


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    rules: Rules
    sequences: tuple[Sequence, ...]
    challenges: tuple[str, ...]  # In the benchmark's own order.
    notes: tuple[str, ...] = ()  # How it falls short of the whole benchmark.

    def without(self, names: list[str], missing: str) -> "Dataset":
        """With a note that these sequences were left out, and of what is missing."""
        left_out = set(names)
        kept = tuple(each for each in self.sequences if each.name not in left_out)
        notes = (f"Left out for want of {missing}: {listed(names)}.",) if names else ()
        return replace(self, sequences=kept, notes=self.notes + notes)

    def with_frames(self) -> "Dataset":
        """Without the sequences that have only labels."""
        absent = [each.name for each in self.sequences if each.footage is None]
        if len(absent) == len(self.sequences):
            raise InputError(f"there are labels but no frames for {listed(absent)}: only --results can be scored")
        return self.without(absent, "frames")


@dataclass(frozen=True)
class Counts:
    """A base for scores whose fields add up over sequences."""

    @classmethod
    def total(cls, parts: Iterable[Self | None]) -> Self | None:
        rows = [astuple(part) for part in parts if part]
        return cls(*map(sum, zip(*rows, strict=True))) if rows else None


def ratio(top: float, bottom: float) -> float | None:
    return top / bottom if bottom else None


def listed(names: Iterable[str], most: int = 3) -> str:
    """For example "V01_1, V01_2, V01_3 and 4 more"."""
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
