"""Choosing a line for each side, or none, among the edges near a predicted quad."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from planetrack.geometry.fit import Constraints, Gaussian, linearise
from planetrack.measure.outline.edges import LEAN_SHARE, SAMPLES, Probes, line_votes

# How many steps a line's ends may lie from its middle.
LEAN = 6
LINES_A_SIDE = 3
# Mean score of a line through clutter, and what a whole side is worth against the prior, in log-likelihood.
CLUTTER = 0.12
SIDE_WORTH = 14.0


@dataclass(frozen=True, eq=False)
class Line:
    side: int
    support: float
    rows: Constraints  # Two points that stand for it.


def strongest_lines(edges: np.ndarray, probes: Probes, step_px: np.ndarray, reach: int) -> list[Line]:
    lines = []
    for side, votes in enumerate(line_votes(edges, reach, LEAN)):
        strength = votes.max(0)
        least = max(0.8 * CLUTTER, 0.4 * strength.max())
        for _ in range(LINES_A_SIDE):
            middle = int(strength.argmax())
            if strength[middle] < least:
                break
            steps = middle - reach + (votes[:, middle].argmax() - LEAN) * LEAN_SHARE
            near = (edges["side"] == side) & (np.abs(edges["steps"] - steps[edges["sample"]]) < 1.6)
            if near.sum() >= 3:
                lines.append(_fitted(edges[near], probes, float(strength[middle]), step_px[side]))
            strength[max(middle - 2, 0) : middle + 3] = 0
    return lines


def likeliest_quad(lines: list[Line], prior: Gaussian, in_view: np.ndarray) -> np.ndarray | None:
    """The quad whose sides best balance their support against the prior; None if no line is worth its cost.

    All sides are chosen together, so a side that has moved alone, such as an occluder's edge, is left out.
    """
    if not lines:
        return None
    # One more line, which constrains nothing, stands for none.
    residual, jacobian = np.zeros((len(lines) + 1, 2)), np.zeros((len(lines) + 1, 2, 8))
    off, slopes = linearise(prior.quad, Constraints.joined([line.rows for line in lines]))
    residual[:-1], jacobian[:-1] = off.reshape(-1, 2), slopes.T.reshape(-1, 2, 8)
    worth = SIDE_WORTH * np.array([*(line.support - CLUTTER * max(in_view[line.side], 0.5) for line in lines), 0])
    options = ([-1, *(index for index, line in enumerate(lines) if line.side == side)] for side in range(4))
    choices = np.array(list(product(*options)))
    residuals, jacobians = residual[choices].reshape(-1, 8, 1), jacobian[choices].reshape(-1, 8, 8)
    leverage = prior.covariance @ jacobians.transpose(0, 2, 1)
    weighted = np.linalg.solve(jacobians @ leverage + np.eye(8), residuals)
    # Heavy-tailed, so that clear edges overrule a prior that is simply wrong.
    best = np.argmax(worth[choices].sum(1) - 6 * np.log1p((weighted * residuals).sum((1, 2)) / 12))
    return prior.quad + (leverage[best] @ weighted[best]).reshape(4, 2) if best else None


def _fitted(edges: np.ndarray, probes: Probes, support: float, step_px: float) -> Line:
    side, weight = int(edges["side"][0]), edges["score"] / edges["score"].sum()
    centre = weight @ edges["sample"]
    variance = weight @ (edges["sample"] - centre) ** 2 + 0.25
    slope = weight @ ((edges["sample"] - centre) * edges["offset_px"]) / variance
    ends = np.clip(np.rint(centre + np.sqrt(variance) * np.array([-1, 1])), 0, SAMPLES - 1).astype(int)
    seen = probes.points[side, ends] + np.outer(
        weight @ edges["offset_px"] + slope * (ends - centre), probes.normal[side]
    )
    direction = probes.normal[[side, side]] / ((0.25 + 0.1 / support) * step_px)
    return Line(side, support, Constraints(probes.plane[side, ends], seen, direction, np.ones(2)))
