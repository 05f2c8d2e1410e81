"""Where the target's real edges lie, relative to the quad that the user gave.

The offsets are kept in the plane, so a loose click is carried along with it and never snapped away.
"""

from dataclasses import dataclass

import numpy as np

from planetrack.evidence.edges import LEAN_SHARE, SAMPLES, Edges, Probes, best_per_sample, find_edges, line_votes
from planetrack.evidence.frame import Frame
from planetrack.geometry.fit import Belief, Constraints, fit_quad
from planetrack.geometry.quad import extent

# The ramp of a sharp edge, in steps.
SHARP_RAMP = 2.6
# Share of a side along which an edge must run to count as its outline.
MIN_LENGTH = 0.3
# How far from the user's side an edge is looked for, as a share of the target's size.
MAX_DISTANCE = 0.08


@dataclass(frozen=True, eq=False)
class OutlineShape:
    present: np.ndarray  # (4,) which sides have an edge at all.
    offsets: np.ndarray  # (4, SAMPLES) of the edge, outward, in units of the quad.
    band: np.ndarray  # (4,) from that edge to a second one beside it, likewise; 0 where there is none.


def finest_step_px(quad: np.ndarray) -> float:
    """The profile spacing that gives all the precision that a target of this size needs."""
    return max(1.0, extent(quad) / 520)


def snapped(frame: Frame, quad: np.ndarray) -> np.ndarray:
    """The quad that the target's real edges form, where all four sides have one; otherwise the same quad."""
    shape = learn_shape(frame, quad)
    if not shape.present.all():
        return quad
    middle = slice(SAMPLES // 4, -SAMPLES // 4)
    probes = Probes.at(quad, shape.offsets)
    plane, seen = Probes.at(quad, np.zeros((4, SAMPLES))).plane[:, middle], probes.points[:, middle]
    normals = probes.normal.repeat(SAMPLES // 2, 0)
    rows = Constraints(plane.reshape(-1, 2), seen.reshape(-1, 2), normals, np.full(len(normals), 100.0))
    fit = fit_quad(rows, Belief.around(quad, 100.0))
    return quad if fit is None else fit.quad


def learn_shape(frame: Frame, quad: np.ndarray) -> OutlineShape:
    step_px = finest_step_px(quad)
    reach = max(8, int(MAX_DISTANCE * extent(quad) / step_px))
    offsets, present = np.zeros((4, SAMPLES)), np.zeros(4, bool)

    def look() -> tuple[Probes, Edges, np.ndarray]:
        probes, steps = Probes.at(quad, offsets), np.full(4, step_px)
        edges = find_edges(frame, probes, step_px=steps, reach=reach, ramp_px=SHARP_RAMP * steps, band_px=np.zeros(4))
        contrast = np.linalg.norm(edges.colours[:, 0] - edges.colours[:, 2], axis=1)
        return probes, edges, edges.quality * contrast / (contrast + 6)

    probes, edges, score = look()
    lean = max(4, reach // 5)
    votes = line_votes(edges, score, reach, lean)
    leans, middles = np.mgrid[-lean : lean + 1, -reach : reach + 1]
    # A click is seldom more than a few pixels out, so a fair edge nearby beats a perfect one further off.
    nearness = 0.45 + 0.55 / (1 + (middles**2 + leans**2 / 2) / 4.0**2)
    in_picture = np.maximum(frame.contains(probes.points, 3).mean(1), 0.4)
    for side in range(4):
        best = np.argmax(votes[side] * nearness)
        if votes[side].flat[best] > MIN_LENGTH * in_picture[side]:
            own = edges.side == side
            curve = _traced(edges[own], score[own], middles.flat[best] + leans.flat[best] * LEAN_SHARE)
            offsets[side], present[side] = curve * step_px / probes.depth_px[side].mean(), True

    probes, edges, score = look()
    beside = line_votes(edges, score, reach, 1).max(1) * (np.abs(middles[0]) >= 3) / in_picture[:, None]
    band = np.zeros(4)
    for side in np.flatnonzero(present):
        best = np.argmax(beside[side] / (1 + np.abs(middles[0]) / (2 * reach)))
        if beside[side, best] > 1.4 * MIN_LENGTH:
            near = (edges.side == side) & (np.abs(edges.steps - middles[0, best]) < 1.6)
            band[side] = np.average(edges.steps[near], weights=score[near]) * step_px / probes.depth_px[side].mean()
    return OutlineShape(present, offsets, band)


def _traced(edges: Edges, score: np.ndarray, line: np.ndarray) -> np.ndarray:
    """The edge along one side, in steps at each sample: straight, unless a bowed curve holds clearly more of it."""
    on_line = np.abs(edges.steps - line[edges.sample]) < 1.5
    # A real edge keeps its colour on one side at least, which stops the curve from straying onto clutter.
    usual = np.median(edges.colours[on_line], axis=0)
    score = score * (0.3 + 0.7 / (1 + np.square((edges.colours - usual) / [25, 8, 8]).sum(2).min(1)))
    curve, best, best_held = line, line, 0.0
    for degree in (1, 2, 4):
        powers = np.vander(LEAN_SHARE, degree + 1)
        for tolerance in (2.5, 2.0, 1.5, 1.0, 0.7, 0.7):
            weight = score / (1 + ((edges.steps - curve[edges.sample]) / tolerance) ** 2) ** 2
            rows = best_per_sample(edges, weight)
            design = powers[edges.sample[rows]].T * weight[rows]
            stiffness = np.diag(np.r_[np.full(degree - 1, 2e-3), 1e-6, 1e-6])
            curve = powers @ np.linalg.solve(
                design @ powers[edges.sample[rows]] + stiffness, design @ edges.steps[rows]
            )
        held = float(weight[rows].sum())
        if held > 1.3 * best_held:
            best, best_held = curve, held
    return best
