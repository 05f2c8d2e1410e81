"""The strips of the reference frame along the user's four sides, and the lines and curves that edges form in them.

Distances are in steps, outward from the user's side. A curve is one such distance for each sample along its side.
"""

import math
from dataclasses import dataclass

import numpy as np

from planetrack.geometry.matrices import solve_banded
from planetrack.geometry.quad import extent, width
from planetrack.geometry.ranks import contrast, median
from planetrack.measure.frame import Frame
from planetrack.measure.outline.edges import (
    ALONG,
    INSIDE,
    LEAN_SHARE,
    OUTSIDE,
    SAMPLES,
    SHARP_RAMP,
    Probes,
    find_edges,
    finest_step_px,
    line_votes,
    profiles_across,
)
from planetrack.support.compiled import compiled, compiled_inner

# How far from the user's side an edge is looked for, as a share of the target's size.
MAX_DISTANCE = 0.08
MIN_REACH = 12
LINES_A_SIDE = 5
# How far a click is likely to be from the edge that it means.
CLICK_STEPS = 3.0
# An edge of this many grey levels counts as half a bold one.
FAINT = 6.0
# How far an edge may lie from a curve and still count fully, which is less than clutter manages by chance.
SNUG_STEPS = 0.7
# Each round of tracing, as its tolerance in steps and how much stiffer the curve is than in the end.
STRAIGHT_ROUNDS = ((1.5, 1.0), (1.0, 1.0), (0.7, 1.0), (0.7, 1.0))
BOWED_ROUNDS = ((2.5, 1e3), (2.0, 100.0), (2.0, 10.0), (2.0, 3.0), (2.0, 1.0), *STRAIGHT_ROUNDS)
_STRAIGHT, _BOWED = (np.diff(np.eye(SAMPLES), order, axis=0) * scale for order, scale in ((2, 1e3), (3, 1.0)))
# The samples that are clear of any rounded corner.
MIDDLE = slice(SAMPLES // 4, -SAMPLES // 4)


@dataclass(frozen=True, eq=False)
class Curves:
    side: np.ndarray  # (N,)
    steps: np.ndarray  # (N, SAMPLES)

    def __getitem__(self, rows: np.ndarray) -> "Curves":
        return Curves(self.side[rows], self.steps[rows])


@dataclass(frozen=True, eq=False)
class Strips:
    """The first three arrays are (4, SAMPLES, 2 * reach + 1, ...): for each step, the edge nearest it, if any."""

    score: np.ndarray  # 0 to 1.
    steps: np.ndarray  # Its exact place.
    beside: np.ndarray  # The colours inside and outside it.
    profiles: np.ndarray  # (4, SAMPLES, 4 * reach + 1, 3) the picture's colours.
    in_picture: np.ndarray  # (4, SAMPLES)
    starts: Curves  # The strongest lines, roughly placed, and the user's own.
    step_depth: np.ndarray  # (4,) one step in units of the quad.
    gain: float  # Lifts dark or flat footage to the contrast that the thresholds suit.

    @staticmethod
    def of(frame: Frame, quad: np.ndarray) -> "Strips":
        probes, step_px = Probes.at(quad, np.zeros((4, SAMPLES))), np.full(4, finest_step_px(quad))
        # On a narrow target, opposite sides must not reach each other's edges.
        reach = int(max(min(max(MAX_DISTANCE * extent(quad), MIN_REACH), 0.3 * width(quad)) / step_px[0], 4))
        gain = min(max(180 / (contrast(frame.grey(frame.level_for(max(frame.size) / 160)), 0.005) + 1), 1.0), 4.0)
        edges = find_edges(
            frame, probes, step_px=step_px, reach=reach, ramp_px=SHARP_RAMP * step_px, bezel_px=np.zeros(4), gain=gain
        )
        step = np.linalg.norm(edges["colours"][:, INSIDE] - edges["colours"][:, OUTSIDE], axis=1)
        edges["score"] *= step / (step + FAINT)
        shape = 4, SAMPLES, 2 * reach + 1
        score, steps, beside = np.zeros(shape), np.zeros(shape), np.zeros((*shape, 2, 3), np.float32)
        at = edges["side"], edges["sample"], np.rint(edges["steps"]).astype(int) + reach
        score[at], steps[at], beside[at] = edges["score"], edges["steps"], edges["colours"][:, [INSIDE, OUTSIDE]]
        profiles = profiles_across(frame, probes, step_px, 2 * reach, gain).transpose(1, 3, 2, 0).copy()
        starts = _peaks(line_votes(edges, reach, max(4, reach // 5)))
        step_depth = step_px / probes.depth_px
        return Strips(score, steps, beside, profiles, frame.contains(probes.points, 3), starts, step_depth, gain)

    @property
    def reach(self) -> int:
        return self.score.shape[2] // 2

    def mean(self, side: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Of (N, ..., SAMPLES) values along these (N,) sides, over the part in the picture if that is a fair share."""
        shown = self.in_picture[side]
        return np.einsum("n...s,ns->n...", values, shown / np.maximum(shown.sum(1, keepdims=True), 0.4 * SAMPLES))

    def edge_at(self, curves: Curves, apart: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(N, K, SAMPLES) scores of the edges at (K,) distances from each curve, and by how many steps each misses."""
        return _edge_at(self.score, self.steps, curves.side, curves.steps, apart)

    def support(self, curves: Curves) -> np.ndarray:
        """(N,) how much of each curve is an edge, 0 to 1."""
        return self.mean(curves.side, self.edge_at(curves, np.zeros(1))[0][:, 0])

    def straight(self, curves: Curves) -> Curves:
        """Each line, moved onto the edge that runs near it."""
        return self._traced(curves, self.score[curves.side], np.zeros_like(curves.steps), _STRAIGHT, STRAIGHT_ROUNDS)

    def bowed(self, curves: Curves, radius: np.ndarray) -> Curves:
        """Each line, bent to follow the edge that runs along it into corners of (N,) radii, in steps."""
        score, beside = self.score[curves.side], self.beside[curves.side]
        on_line = (score > 0) & (np.abs(self.steps[curves.side] - curves.steps[..., None]) < 1.6)
        # A real edge keeps its colour on one side at least, which stops the curve from straying onto clutter.
        for row in np.flatnonzero(on_line.any((1, 2))):
            unusual = np.square((beside[row] - median(beside[row][on_line[row]])) / [20, 6, 6]).sum(-1)
            score[row] *= 0.3 + 0.7 / (1 + unusual[..., np.minimum(unusual[on_line[row]], 2).sum(0).argmin()])
        from_end = np.minimum(ALONG, 1 - ALONG) / self.step_depth[curves.side - 1, None]
        into_corner = np.maximum(radius[:, None] - from_end, 0)
        rounding = np.sqrt(radius[:, None] ** 2 - into_corner**2) - radius[:, None]
        return self._traced(curves, score, rounding, _BOWED, BOWED_ROUNDS)

    def _traced(
        self,
        curves: Curves,
        score: np.ndarray,
        base: np.ndarray,
        bend: np.ndarray,
        rounds: tuple[tuple[float, float], ...],
    ) -> Curves:
        """Splines through the best edges near each curve. They pay for bending other than `base` does."""
        steps, curve, cost = self.steps[curves.side] - base[..., None], curves.steps.copy(), bend.T @ bend
        for tolerance, stiffness in rounds:
            _trace(curve, score, steps, tolerance, stiffness * cost)
        return Curves(curves.side, curve + base)


@compiled
def _edge_at(
    score: np.ndarray, steps: np.ndarray, side: np.ndarray, curves: np.ndarray, apart: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    scores, misses = np.empty((len(side), len(apart), SAMPLES)), np.empty((len(side), len(apart), SAMPLES))
    last = score.shape[2] - 1
    for n in range(len(side)):
        for k in range(len(apart)):
            snug = SNUG_STEPS + 0.06 * abs(apart[k])  # A second edge is seldom quite parallel: a bezel has depth.
            for sample in range(SAMPLES):
                place, total, moment = curves[n, sample] + apart[k], 0.0, 0.0
                for near in range(round(place) - 1, round(place) + 2):
                    at = side[n], sample, min(max(near + last // 2, 0), last)
                    if score[at] > 0:
                        weight = score[at] * math.exp(-0.5 * ((steps[at] - place) / snug) ** 2)
                        total, moment = total + weight, moment + weight * (steps[at] - place)
                scores[n, k, sample], misses[n, k, sample] = min(total, 1.0), moment / (total + 1e-9)
    return scores, misses


@compiled
def _trace(curves: np.ndarray, score: np.ndarray, steps: np.ndarray, tolerance: float, cost: np.ndarray) -> None:
    """Move each curve onto the best edge near each of its samples, as far as the cost of bending allows."""
    for n in range(len(curves)):
        system, curve = cost.copy(), curves[n]
        for sample in range(SAMPLES):
            held = seen = 0.0
            for k in range(score.shape[2]):
                weight = score[n, sample, k] / (1 + ((steps[n, sample, k] - curve[sample]) / tolerance) ** 2) ** 2
                if weight > held:
                    held, seen = weight, steps[n, sample, k]
            system[sample, sample] += held + 1e-3
            curve[sample] = held * seen + 1e-3 * curve[sample]
        solve_banded(system, curve, 3)


@compiled_inner
def level_at(profiles: np.ndarray, side: int, sample: int, steps: float, channel: int) -> float:
    """One channel of the strips' `profiles`, at a distance from a side."""
    last = profiles.shape[2] - 1
    at = min(max(steps + last // 2, 0.0), last - 1e-6)
    before, after = profiles[side, sample, int(at), channel], profiles[side, sample, int(at) + 1, channel]
    return before + (at - int(at)) * (after - before)


def nearness(steps: np.ndarray) -> np.ndarray:
    """How likely the user is to have meant each of (..., SAMPLES) curves, 0 to 1.

    A fair edge nearby beats a perfect one further off. A side may be set in or out on purpose, but not askew.
    """
    share = LEAN_SHARE[MIDDLE]
    middle, lean = steps[..., MIDDLE].mean(-1), steps[..., MIDDLE] @ share / (share @ share)
    return (0.4 + 0.6 / (1 + np.square(middle / (1.3 * CLICK_STEPS)))) / (1 + 0.25 * np.square(lean / CLICK_STEPS))


def _peaks(votes: np.ndarray) -> Curves:
    """The likeliest distinct lines of each side, and the user's own, from (4, leans, middles) votes."""
    leans, middles = (np.arange(count) - count // 2 for count in votes.shape[1:])
    lines = middles[:, None] + leans[:, None, None] * LEAN_SHARE
    votes, lines = (votes * nearness(lines)).reshape(4, -1), lines.reshape(-1, SAMPLES)
    chosen = [np.zeros((4, SAMPLES))]
    for _ in range(LINES_A_SIDE):
        chosen.append(lines[votes.argmax(1)])
        votes[np.abs(lines[:, [0, -1]] - chosen[-1][:, None, [0, -1]]).max(2) < 2.5] = 0
    return Curves(np.tile(np.arange(4), len(chosen)), np.concatenate(chosen))
