"""Choosing a line for each side, or none, among the edges near a predicted quad."""

import math

import numpy as np

from planetrack.geometry.fit import Gaussian, constraints, linearise
from planetrack.geometry.matrices import applied, inverse, mapped, product, transposed
from planetrack.measure.outline.edges import LEAN_SHARE, SAMPLES, Probes, line_votes
from planetrack.support.compiled import compiled, compiled_inner

# How many steps a line's ends may lie from its middle.
LEAN = 6
LINES_A_SIDE = 3
# Mean score of a line through clutter, and what a whole side is worth against the prior, in log-likelihood.
CLUTTER = 0.12
SIDE_WORTH = 14.0

LINE = np.dtype(
    [
        ("side", np.int64),
        ("support", float),
        ("samples", np.int64, 2),  # Two probes that stand for it,
        ("offsets_px", float, 2),  # and how far outside them it runs.
    ]
)


def likeliest_quad(
    edges: np.ndarray, probes: Probes, step_px: np.ndarray, reach: int, prior: Gaussian, in_view: np.ndarray
) -> np.ndarray | None:
    """The quad whose sides best balance their support against the prior; None if no line is worth its cost.

    All sides are chosen together, so a side that has moved alone, such as an occluder's edge, is left out.
    """
    lines = np.empty(4 * LINES_A_SIDE, LINE)
    lines = lines[: _strongest_lines(edges, line_votes(edges, reach, LEAN), lines)]
    side, support = lines["side"].copy(), lines["support"]
    at, normal = (side.repeat(2), lines["samples"].ravel()), probes.normal[side].repeat(2, 0)
    seen = probes.points[at] + lines["offsets_px"].reshape(-1, 1) * normal
    sigma_px = ((0.25 + 0.1 / support) * step_px[side]).repeat(2)
    rows = constraints(probes.plane[at], seen, normal / sigma_px[:, None], np.ones(len(seen)))
    worth = SIDE_WORTH * (support - CLUTTER * np.maximum(in_view[side], 0.5))
    gain, move = _best_choice(side, worth, *linearise(prior.quad, rows), prior.covariance)
    return prior.quad + move.reshape(4, 2) if gain > 0 else None


@compiled
def _strongest_lines(edges: np.ndarray, votes: np.ndarray, lines: np.ndarray) -> int:
    """Fill `lines` from the peaks of the votes, which are cleared, and return how many there are."""
    count, (_, leans, middles) = 0, votes.shape
    for side in range(4):
        least = 0.8 * CLUTTER
        for _ in range(LINES_A_SIDE):
            support, lean, middle = 0.0, 0, 0
            for k in range(leans * middles):
                if votes[side, k % leans, k // leans] > support:
                    support, lean, middle = votes[side, k % leans, k // leans], k % leans, k // leans
            least = max(least, 0.4 * support)
            if support < least:
                break
            lines[count]["side"], lines[count]["support"] = side, support
            count += _fit_line(edges, middle - middles // 2, lean - LEAN, lines[count])
            for near in range(max(middle - 2, 0), min(middle + 3, middles)):
                for lean in range(leans):
                    votes[side, lean, near] = 0
    return count


@compiled_inner
def _fit_line(edges: np.ndarray, middle: int, lean: int, line: np.ndarray) -> bool:
    """Place a line on the edges near it by least squares. Say whether there are enough of them."""
    count, total, centre, square, offset_px, moment = 0, 1e-12, 0.0, 0.0, 0.0, 0.0
    for i in range(len(edges)):
        edge, sample, weight = edges[i], edges[i]["sample"], edges[i]["score"]
        if edge["side"] == line["side"] and abs(edge["steps"] - middle - lean * LEAN_SHARE[sample]) < 1.6:
            count, total = count + 1, total + weight
            centre, square = centre + weight * sample, square + weight * sample**2
            offset_px, moment = offset_px + weight * edge["offset_px"], moment + weight * sample * edge["offset_px"]
    centre, offset_px = centre / total, offset_px / total
    variance = square / total - centre**2 + 0.25
    for end in range(2):
        sample = line["samples"][end] = min(max(round(centre + (2 * end - 1) * math.sqrt(variance)), 0), SAMPLES - 1)
        line["offsets_px"][end] = offset_px + (moment / total - centre * offset_px) / variance * (sample - centre)
    return count >= 3


@compiled
def _best_choice(
    side: np.ndarray, worth: np.ndarray, residual: np.ndarray, jacobian: np.ndarray, covariance: np.ndarray
) -> tuple[float, np.ndarray]:
    """What the best set of lines gains, and the (8,) move of the corners. Each line has two rows of a linear fit."""
    shared, options = mapped(transposed(jacobian), covariance), np.zeros(4, np.int64)
    for each in side:
        options[each] += 1
    best, pull, rows = 0.0, np.zeros(len(residual)), np.empty(8, np.int64)
    for choice in range(1, (options[0] + 1) * (options[1] + 1) * (options[2] + 1) * (options[3] + 1)):
        gain, count, first, digits = 0.0, 0, 0, choice
        for each in range(4):  # The choice's digits pick each side's line, or none.
            digits, digit = divmod(digits, options[each] + 1)
            if digit:
                line = first + digit - 1
                rows[count], rows[count + 1], gain, count = 2 * line, 2 * line + 1, gain + worth[line], count + 2
            first += options[each]
        if gain <= best:
            continue
        spread, off, distance = np.empty((count, count)), np.empty(count), 0.0
        for i in range(count):
            off[i] = residual[rows[i]]
            for j in range(count):
                spread[i, j] = shared[rows[i], rows[j]] + (i == j)
        weighted = applied(inverse(spread)[0], off)
        for i in range(count):
            distance += weighted[i] * off[i]
        # Heavy-tailed, so that clear edges overrule a prior that is simply wrong.
        gain -= 6 * math.log1p(distance / 12)
        if gain > best:
            best, pull = gain, np.zeros(len(residual))
            for i in range(count):
                pull[rows[i]] = weighted[i]
    return best, applied(product(covariance, jacobian), pull)
