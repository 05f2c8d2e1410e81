"""Where the target's real edges lie, relative to the quad that the user gave.

The offsets are kept in the plane, so a loose click is carried along with it and never snapped away.
"""

from dataclasses import dataclass

import numpy as np

from planetrack.evidence.edges import (
    INSIDE,
    LEAN_SHARE,
    OUTSIDE,
    SAMPLES,
    Edges,
    Probes,
    best_per_sample,
    find_edges,
    line_votes,
)
from planetrack.evidence.frame import Frame
from planetrack.geometry.fit import Belief, Constraints, fit_quad
from planetrack.geometry.quad import extent

# The ramp of a sharp edge, in steps.
SHARP_RAMP = 2.6
# Share of a side along which an edge must run to count as its outline.
MIN_LENGTH = 0.3
# How far from the user's side an edge is looked for, as a share of the target's size.
MAX_DISTANCE = 0.08
# What bending costs a traced edge.
STRAIGHT, BOWED = 1e6, 1.0


@dataclass(frozen=True, eq=False)
class OutlineShape:
    present: np.ndarray  # (4,) which sides have an edge at all.
    offsets: np.ndarray  # (4, SAMPLES) of the edge, outward, in units of the quad.
    band: np.ndarray  # (4,) from that edge to a second one beside it, likewise; 0 where there is none.
    rounded: bool
    gain: float  # Lifts dark or flat footage to the contrast that the thresholds suit.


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

    darkest, brightest = np.percentile(frame.grey(frame.level_for(max(frame.size) / 160)), [0.5, 99.5])
    gain = float(np.clip(180 / (brightest - darkest + 1), 1, 4))

    def look() -> tuple[Probes, Edges, np.ndarray]:
        probes, steps = Probes.at(quad, offsets), np.full(4, step_px)
        edges = find_edges(
            frame, probes, step_px=steps, reach=reach, ramp_px=SHARP_RAMP * steps, band_px=np.zeros(4), gain=gain
        )
        contrast = np.linalg.norm(edges.colours[:, 0] - edges.colours[:, 2], axis=1)
        return probes, edges, edges.quality * contrast / (contrast + 6)

    probes, edges, score = look()
    lean = max(4, reach // 5)
    votes = line_votes(edges, score, reach, lean)
    leans, middles = np.mgrid[-lean : lean + 1, -reach : reach + 1]
    # A click is seldom more than a few pixels out, so a fair edge nearby beats a perfect one further off.
    nearness = 0.45 + 0.55 / (1 + (middles**2 + leans**2 / 2) / 4.0**2)
    in_picture = np.maximum(frame.contains(probes.points, 3).mean(1), 0.4)
    traces = {}
    for side in range(4):
        best = np.argmax(votes[side] * nearness)
        if votes[side].flat[best] > MIN_LENGTH * in_picture[side]:
            own = edges.side == side
            line = middles.flat[best] + leans.flat[best] * LEAN_SHARE
            traces[side] = [_traced(edges[own], score[own], line, stiffness) for stiffness in (STRAIGHT, BOWED)]
    # Clutter can tempt one side into a curve, but a rounded target is rounded on most.
    gained = {side: bowed[1] / straight[1] for side, (straight, bowed) in traces.items()}
    rounded = sum(each > 1.15 for each in gained.values()) >= 3
    for side, (straight, bowed) in traces.items():
        curve, _ = bowed if gained[side] > (1.0 if rounded else 1.6) else straight
        offsets[side], present[side] = curve * step_px / probes.depth_px[side].mean(), True

    probes, edges, score = look()
    depth_px = probes.depth_px.mean(1)
    band = _bands(edges, score, line_votes(edges, score, reach, 1).max(1) / in_picture[:, None], present, depth_px)
    band *= step_px / depth_px
    # Where a frame's near edge did not show, its far one was traced. Every side is to stand on the same one.
    odd = band * np.sign(band).sum() < 0 if np.count_nonzero(band) >= 3 else np.zeros(4, bool)
    return OutlineShape(present, offsets + (odd * band)[:, None], np.where(odd, -band, band), rounded, gain)


def _traced(edges: Edges, score: np.ndarray, line: np.ndarray, stiffness: float) -> tuple[np.ndarray, float]:
    """A spline along the edge that runs near a line, in steps at each sample, and how much of the edge it holds."""
    # A real edge keeps its colour on one side at least, which stops the curve from straying onto clutter.
    on_line = np.abs(edges.steps - line[edges.sample]) < 1.6
    unusual = np.square((edges.colours - np.median(edges.colours[on_line], axis=0)) / [20, 6, 6]).sum(2)[
        :, [INSIDE, OUTSIDE]
    ]
    score = score * (0.3 + 0.7 / (1 + unusual[:, np.minimum(unusual[on_line], 2).sum(0).argmin()]))
    bend, curve = np.diff(np.eye(SAMPLES), 3 if stiffness == BOWED else 2, axis=0), line
    for tolerance, softening in (
        (2.5, 1e3),
        (2.0, 100),
        (2.0, 10),
        (2.0, 3),
        (2.0, 1),
        (1.5, 1),
        (1.0, 1),
        (0.7, 1),
        (0.7, 1),
    ):
        weight = score / (1 + ((edges.steps - curve[edges.sample]) / tolerance) ** 2) ** 2
        rows = best_per_sample(edges, weight)
        held, pull = (np.bincount(edges.sample[rows], each[rows], SAMPLES) for each in (weight, weight * edges.steps))
        curve = np.linalg.solve(np.diag(held + 1e-4) + stiffness * softening * bend.T @ bend, pull + 1e-4 * curve)
    return curve, float(held.sum()) + 1e-9


def _bands(edges: Edges, score: np.ndarray, votes: np.ndarray, present: np.ndarray, depth_px: np.ndarray) -> np.ndarray:
    """(4,) steps from each side's edge to a second one beside it, given the votes for each distance; 0 for none."""
    distance = np.arange(votes.shape[1]) - votes.shape[1] // 2
    band, beside, even = np.zeros(4), np.full((4, 2, 3), np.nan), np.zeros((4, 2), bool)
    for side in np.flatnonzero(present):
        best = np.argmax(votes[side] * (np.abs(distance) >= 3) / (1 + np.abs(distance) / len(distance)))
        near, own = ((edges.side == side) & (np.abs(edges.steps - at) < 1.6) for at in (distance[best], 0))
        if votes[side, best] > 1.4 * MIN_LENGTH and abs(distance[best]) >= 3 and near.any():
            band[side] = np.average(edges.steps[near], weights=score[near])
        if own.any():
            colours = edges.colours[own][:, [INSIDE, OUTSIDE]]
            beside[side] = np.median(colours, axis=0)
            even[side] = _same(colours, beside[side]).mean(0) > 0.8
    # A frame has one colour all the way round, even where one of its edges does not show against what is beside it.
    # Any other line is the background's, unless it is too close to be told from the edge.
    colour = beside[np.arange(4), (band > 0).astype(int)]
    framed = (band != 0) & (_same(colour[:, None], colour, 2) @ (band != 0).astype(int) >= 2)
    thin = np.where(np.abs(band) < 4.5, band, 0)
    if not framed.any():
        return thin
    continued = _same(beside, np.median(colour[framed], axis=0)) & even & ~framed[:, None]
    if (framed | continued.any(1)).sum() < (3 if framed.sum() >= 3 else 4):
        return thin
    width = np.where(np.roll(framed, 2), np.abs(np.roll(band / depth_px, 2)) * depth_px, np.abs(band[framed]).mean())
    return np.where(framed, band, np.where(continued[:, 1], width, np.where(continued[:, 0], -width, thin)))


def _same(colours: np.ndarray, other: np.ndarray, slack: float = 1.0) -> np.ndarray:
    return (np.abs(colours - other) < slack * np.array([20, 8, 8])).all(-1)
