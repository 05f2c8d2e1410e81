"""One tracker's score on one sequence: its precision curve, its worst frames, and how far its status can be trusted."""

from dataclasses import dataclass

import numpy as np

from planetrack.evaluate.clear_mot import ClearMot, clear_mot
from planetrack.evaluate.dataset import Counts, Labels, Quads, Rules, ratio
from planetrack.evaluate.result_files import Results

# Where a precision curve is sampled. Every limit in a table is one of these.
CURVE_PX = np.arange(201) / 4
# The worst frame is taken from each of this many stretches, since neighbouring frames look alike.
WORST_STRETCHES = 3
RIGHT_PX = 5
# A clip is held if this share of its scored frames is right, and at most this share of its tracked frames is wrong.
HELD_RIGHT, HELD_WRONG = 0.95, 0.02


@dataclass(frozen=True)
class Reliability(Counts):
    """Counts of labelled frames after the first. A frame is right if its error is within RIGHT_PX."""

    held: int  # Clips.
    tracked: int
    wrong: int  # Called tracked, but not right, or without the target.
    right: int  # Of the scored frames.
    sure: int  # Right, and called tracked.
    steps: int  # Pairs of neighbouring frames that are right.
    step_squares_px2: float  # The squared change of the error, summed over those pairs.

    def figures(self) -> dict[str, float | None]:
        return {
            "held": self.held,
            "wrong": ratio(100 * self.wrong, self.tracked),
            "sure": ratio(100 * self.sure, self.right),
            "jitter_px": (self.step_squares_px2 / self.steps) ** 0.5 if self.steps else None,
        }


@dataclass(frozen=True, eq=False)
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
    reliability: Reliability | None = None


def score(labels: Labels, results: Results, rules: Rules, length: int) -> Score:
    """Of the first `length` frames."""
    truth = labels.truth.where(labels.scored & (labels.truth.frames < length))
    found = _corners_at(truth.keys, results.quads)
    with np.errstate(over="ignore", invalid="ignore"):
        offsets = found - truth.corners
        errors = np.linalg.norm(offsets, axis=2).mean(axis=1) if rules.several_planes else _rms(offsets)
        reliability = _reliability(labels, results, truth.frames, length) if rules.has_status else None
    return Score(
        count=len(errors),
        within=np.searchsorted(np.sort(errors), CURVE_PX, side="right"),
        worst=_worst(truth, found, errors, rules.limits_px[-1]),
        clear_mot=clear_mot(labels, results.quads, length) if rules.several_planes else None,
        reliability=reliability,
    )


def _rms(offsets: np.ndarray) -> np.ndarray:
    """(N,) root mean square lengths of (N, 4, 2) offsets."""
    return np.sqrt(np.square(offsets).sum(axis=2).mean(axis=1))


def _corners_at(keys: np.ndarray, quads: Quads) -> np.ndarray:
    """(N, 4, 2), infinite for a key that has no quad."""
    corners, present = np.full((len(keys), 4, 2), np.inf), np.isin(keys, quads.keys)
    corners[present] = quads.corners[np.searchsorted(quads.keys, keys[present])]
    return corners


def _reliability(labels: Labels, results: Results, scored: np.ndarray, length: int) -> Reliability:
    assert labels.visible is not None
    frames = np.arange(length)
    keys = Quads.of_one_plane(np.ones((length, 8))).keys
    found = _corners_at(keys, results.quads)
    offsets = found - _corners_at(keys, labels.truth)
    near = _rms(offsets) <= RIGHT_PX
    tracked = np.isfinite(found).all(axis=(1, 2)) & np.isfinite(labels.visible[:length]) & (frames > 0)
    if results.guessed is not None:
        tracked &= ~results.guessed[:length]
    right, wrong = near & np.isin(frames, scored), tracked & ~near
    steps = _rms(np.diff(offsets, axis=0))[right[1:] & right[:-1]]
    held = len(scored) and right.sum() / len(scored) >= HELD_RIGHT and wrong.sum() <= HELD_WRONG * tracked.sum()
    return Reliability(
        held=int(held),
        tracked=int(tracked.sum()),
        wrong=int(wrong.sum()),
        right=int(right.sum()),
        sure=int((right & tracked).sum()),
        steps=len(steps),
        step_squares_px2=float(np.square(steps).sum()),
    )


def _worst(truth: Quads, found: np.ndarray, errors: np.ndarray, lost_px: float) -> tuple[BadFrame, ...]:
    """A lost frame ranks as an error of `lost_px`, so that quads which are further off are shown first."""
    ranks = np.where(np.isfinite(errors), errors, lost_px)
    stretches = np.array_split(np.arange(len(errors)), WORST_STRETCHES)
    rows = [stretch[ranks[stretch].argmax()] for stretch in stretches if len(stretch)]
    worst = []
    for row in sorted(rows, key=lambda row: -ranks[row]):
        frame, plane, quad = int(truth.frames[row]), int(truth.planes[row]), found[row].copy()
        error = float(errors[row])
        worst.append(BadFrame(frame, plane, error, truth.corners[row].copy(), quad if np.isfinite(error) else None))
    return tuple(worst)
