"""One tracker on one sequence: its errors, boiled down to what the tables, plots and pictures need."""

from dataclasses import dataclass

import numpy as np

from planetrack.evaluate.clear_mot import ClearMot, clear_mot
from planetrack.evaluate.dataset import Labels, Quads, Rules

# Where a precision curve is sampled. Every limit in a table is one of these.
CURVE_PX = np.arange(201) / 4
# A sequence offers the worst frame of each of this many stretches, since neighbouring frames look alike.
WORST_STRETCHES = 3


@dataclass(frozen=True, eq=False, kw_only=True)
class BadFrame:
    frame: int
    plane: int
    error_px: float  # Infinite where the tracker gave no quad.
    truth: np.ndarray  # (4, 2).
    found: np.ndarray | None


@dataclass(frozen=True, eq=False, kw_only=True)
class Score:
    count: int  # Of scored quads: one a frame, for each plane.
    within: np.ndarray  # How many of them are within each of CURVE_PX.
    worst: tuple[BadFrame, ...] = ()  # The very worst first.
    clear_mot: ClearMot | None = None


def score(labels: Labels, result: Quads, rules: Rules, length: int) -> Score:
    """Of the first `length` frames. The result's rows are in order of their keys."""
    truth = labels.truth.where(labels.scored & (labels.truth.frames < length))
    found = _found(truth, result)
    with np.errstate(over="ignore"):
        squares = np.square(found - truth.corners).sum(axis=2)
    errors = np.sqrt(squares).mean(axis=1) if rules.several_planes else np.sqrt(squares.mean(axis=1))
    return Score(
        count=len(errors),
        within=np.searchsorted(np.sort(errors), CURVE_PX, side="right"),
        worst=_worst(truth, found, errors, rules.limits_px[-1]),
        clear_mot=clear_mot(labels, result, length) if rules.several_planes else None,
    )


def _found(truth: Quads, result: Quads) -> np.ndarray:
    """The result's corners for each row of the truth, infinite where it has none."""
    found = np.full_like(truth.corners, np.inf)
    if len(keys := result.keys):
        places = np.searchsorted(keys, truth.keys).clip(max=len(keys) - 1)
        present = keys[places] == truth.keys
        found[present] = result.corners[places[present]]
    return found


def _worst(truth: Quads, found: np.ndarray, errors: np.ndarray, lost_px: float) -> tuple[BadFrame, ...]:
    """A lost frame ranks as an error of `lost_px`, since a quad that is far off is worse, and shows more."""
    badness = np.where(np.isfinite(errors), errors, lost_px)
    stretches = np.array_split(np.arange(len(errors)), WORST_STRETCHES)
    rows = [stretch[badness[stretch].argmax()] for stretch in stretches if len(stretch)]
    return tuple(
        BadFrame(
            frame=int(truth.frames[row]),
            plane=int(truth.planes[row]),
            error_px=float(errors[row]),
            truth=truth.corners[row].copy(),
            found=found[row].copy() if np.isfinite(errors[row]) else None,
        )
        for row in sorted(rows, key=lambda row: -badness[row])
    )
