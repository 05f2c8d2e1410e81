"""The target's outline: finding it in a frame to sub-pixel, and learning from each frame that shows it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from planetrack.geometry.fit import COLUMNS, Gaussian, constrain
from planetrack.geometry.homography import homography_to, project
from planetrack.geometry.matrices import inverse
from planetrack.geometry.quad import extent, is_view_of
from planetrack.geometry.ranks import chosen_median
from planetrack.measure.frame import Frame, is_visible
from planetrack.measure.outline.colours import OutlineColours
from planetrack.measure.outline.edges import (
    ALONG,
    LEAN_SHARE,
    SAMPLES,
    SHARP_RAMP,
    Probes,
    best_per_probe,
    find_edges,
    finest_step_px,
)
from planetrack.measure.outline.lines import CLUTTER, likeliest_quad
from planetrack.measure.outline.shape import OutlineShape, learn_shape
from planetrack.support.compiled import compiled

# How well a side must show to be surely a real one, and how near the quad's it must lie to be learned late.
CLEAN, MAX_RELEARNED_OFFSET_PX = 0.75, 4.0
# The most steps searched to either side of the outline.
MAX_REACH = 32
# The tolerance for an edge widens to this many times their median scatter, up to a limit.
SCATTERS_A_TOLERANCE, MAX_RAGGEDNESS = 4.0, 2.0
_BOW_BASIS = np.column_stack([np.ones(SAMPLES), LEAN_SHARE, 4 * ALONG * (1 - ALONG)])


@dataclass(frozen=True, eq=False)
class OutlineMatch:
    """At most one edge for each probe, near a given quad."""

    edges: np.ndarray  # Of EDGE.
    in_view: np.ndarray  # (4,) share of each side that lies in the picture.
    tolerance_px: np.ndarray  # (4,) how far off an edge may lie and still be the outline.
    usual: np.ndarray  # (4,) the support that counts as a whole side.
    depth_px: np.ndarray  # (4,) frame pixels to a unit of the quad, across each side.

    @property
    def sharpness(self) -> float:
        """How well the edges fit the blur that they were measured with."""
        return float(-np.log(1.02 - self.edges["quality"]) @ (self.edges["score"] > 0.3))

    def residuals(self, quad: np.ndarray) -> np.ndarray:
        """How far outside the outline at this quad each edge lies, in tolerances."""
        return _residuals(quad, self.edges, self.tolerance_px)

    def on(self, quad: np.ndarray) -> np.ndarray:
        """The edges that lie on the outline at this quad."""
        return self.edges.compress(np.abs(self.residuals(quad)) < 1)

    def rows(self, quad: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """Constraints from the edges near a quad, less those of sides that hold no more than clutter would."""
        return _rows(self.edges, self.residuals(quad), self.in_view, weight)

    def support(self, quad: np.ndarray) -> np.ndarray:
        """(4,) how much of each side is seen where this quad puts it, 0 to 1."""
        return _support(self.edges, self.residuals(quad), self.usual)


@compiled
def _residuals(quad: np.ndarray, edges: np.ndarray, tolerance_px: np.ndarray) -> np.ndarray:
    frame_from_plane, out = homography_to(quad), np.empty(len(edges))
    for i in range(len(edges)):
        edge = edges[i]
        x, y, _ = project(frame_from_plane, edge["plane"][0], edge["plane"][1])
        off_px = (edge["seen"][0] - x) * edge["normal"][0] + (edge["seen"][1] - y) * edge["normal"][1]
        out[i] = off_px / tolerance_px[edge["side"]]
    return out


@compiled
def _support(edges: np.ndarray, residuals: np.ndarray, usual: np.ndarray) -> np.ndarray:
    support = np.zeros(4)
    for i in range(len(edges)):
        support[edges[i]["side"]] += edges[i]["score"] * (abs(residuals[i]) < 1) / (SAMPLES * usual[edges[i]["side"]])
    return support


@compiled
def _rows(edges: np.ndarray, residuals: np.ndarray, in_view: np.ndarray, weight: np.ndarray) -> np.ndarray:
    rows, held = np.empty((len(edges), COLUMNS)), np.zeros(4)
    for i in range(len(edges)):
        held[edges[i]["side"]] += edges[i]["score"] * (abs(residuals[i]) < 2.5)
    for i in range(len(edges)):
        edge, side = edges[i], edges[i]["side"]
        counts = abs(residuals[i]) < 2.5 and held[side] > SAMPLES * (0.06 + 0.1 * in_view[side])
        direction = edge["normal"][0] / edge["sigma_px"], edge["normal"][1] / edge["sigma_px"]
        constrain(rows, i, edge["plane"], edge["seen"], direction, counts * edge["score"] * weight[side])
    return rows


@dataclass(frozen=True, eq=False)
class Outline:
    """Immutable; `updated` returns the outline with what one more frame showed."""

    shape: OutlineShape
    usable: np.ndarray  # (4, SAMPLES) the probes that lie on the outline.
    usual: np.ndarray  # (4,) how well each side showed in the reference frame, 0 to 1.
    colours: OutlineColours
    # How far its edges scatter, against those of a clean picture: compression and noise make them ragged.
    raggedness: float = 1.0
    # Known by its edges alone, for when the light or the white balance may have jumped.
    colour_blind: bool = False

    @staticmethod
    def learn(frame: Frame, quad: np.ndarray, shape: OutlineShape) -> "Outline":
        # The edges were traced one by one. Where the model that follows them puts them is what counts.
        shape = replace(shape, offsets=shape.offsets + _straying(*_own_edges(frame, shape, quad)))
        _, edges = _own_edges(frame, shape, quad)
        present = shape.present & (np.bincount(edges["side"], minlength=4) >= 4)
        edges, shape = edges[present[edges["side"]]], replace(shape, present=present, bezel=shape.bezel * present)
        # A straight side goes on where it does not show; a curve is known only where it does.
        usable = present[:, None].repeat(SAMPLES, 1) & (not shape.rounded)
        usable[edges["side"], edges["sample"]] = True
        usual = np.bincount(edges["side"], edges["quality"], 4) / SAMPLES
        return Outline(shape, usable, usual, OutlineColours.learn(edges, shape.bezel != 0))

    @property
    def closed(self) -> bool:
        """Whether there is enough of it to track by, or to overrule the texture."""
        return sorted(self.usual.tolist())[1] > 0.5

    @property
    def clean(self) -> bool:
        """Whether it is surely a real thing's, and not a chance line through a busy picture."""
        return sorted(self.usual.tolist())[1] > CLEAN

    @property
    def own_colour(self) -> np.ndarray:
        """The (3,) colour that is most surely the target's, as the picture shows it."""
        return self.colours.own / self.shape.gain

    def locate(self, frame: Frame, prior: Gaussian, blur: np.ndarray) -> np.ndarray | None:
        """The quad, to a pixel or two, that best fits the edges near a prior. `blur` is the (4, 2) motion blur."""
        probes, edges, step_px, _ = _edges(frame, self.shape, prior.quad, blur, 3 * prior.error_px)
        self.colours.score(edges, self.usable, colour_blind=self.colour_blind)
        reach, in_view = _reach(3 * prior.error_px, step_px), frame.contains(probes.points).sum(1) / SAMPLES
        quad = likeliest_quad(edges.compress(edges["score"] > 0), probes, step_px, reach, prior, in_view)
        return quad if quad is not None and is_view_of(quad, prior.quad) else None

    def measure(self, frame: Frame, quad: np.ndarray, blur: np.ndarray) -> OutlineMatch:
        """The outline's sub-pixel place at each probe, for a quad that is right within a pixel or two."""
        probes, edges, step_px, ramp_px = _edges(frame, self.shape, quad, blur, 0.0)
        self.colours.score(edges, self.usable, colour_blind=self.colour_blind)
        raggedness = max(self.raggedness, 1.0)
        edges = _nearest_edges(edges, raggedness)
        seen = probes.points, frame.size, frame.mask, self.shape.present, self.usual
        in_view, tolerance_px, usual = _sides(*seen, step_px, ramp_px, raggedness)
        return OutlineMatch(edges, in_view, tolerance_px, usual, probes.depth_px)

    def updated(self, match: OutlineMatch, quad: np.ndarray) -> "Outline":
        """Learn from a frame in which the target is known to be at this quad."""
        edges, residuals, shape = match.edges, match.residuals(quad), self.shape
        known, scatter = _recognised(edges, residuals, match.usual, match.in_view, self.colours.plain)
        colours = self.colours.updated(known, shape.bezel > 0)
        offsets = shape.offsets + _bowing(edges, residuals, match.tolerance_px, match.depth_px)
        seen = SCATTERS_A_TOLERANCE * scatter * max(self.raggedness, 1) if scatter >= 0 else 1.0
        raggedness = self.raggedness + 0.3 * (min(seen, MAX_RAGGEDNESS) - self.raggedness)
        shape = OutlineShape(shape.present, offsets, shape.bezel * colours.has_bezel, shape.rounded, shape.gain)
        return Outline(shape, self.usable, self.usual, colours, raggedness)

    def completed(self, frame: Frame, quad: np.ndarray) -> "Outline":
        """The outline learned afresh, if the reference frame hid a side of it and this one shows all four."""
        if not self.clean or self.usual.min() > CLEAN or not frame.contains(quad).all():
            return self
        new = Outline.learn(frame, quad, learn_shape(frame, quad))
        near = np.abs(new.shape.offsets.mean(1)).max() * extent(quad) < MAX_RELEARNED_OFFSET_PX
        return new if near and new.usual.min() > CLEAN else self

    def relit(self, match: OutlineMatch, quad: np.ndarray) -> "Outline | None":
        """The outline under new light, if the edges at this quad show a change of colour that light could cause."""
        colours = self.colours.relit(match.on(quad))
        return None if colours is None else replace(self, colours=colours)

    def familiar(self, inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
        """How much edges with these (N, 3) colours on their two sides look like any part of the outline, 0 to 1."""
        return self.colours.familiar(self.shape.gain * np.stack([inside, outside], axis=1))


def _edges(
    frame: Frame, shape: OutlineShape, quad: np.ndarray, blur: np.ndarray, reach_px: float
) -> tuple[Probes, np.ndarray, np.ndarray, np.ndarray]:
    """The edges within reach of a quad, with each side's step and ramp. A reach of 0 places them exactly."""
    probes = Probes.at(quad, shape.offsets)
    step_px, ramp_px = _spacing(probes.normal, blur, finest_step_px(quad), float(reach_px))
    edges = find_edges(
        frame,
        probes,
        step_px=step_px,
        reach=_reach(reach_px, step_px),
        ramp_px=np.maximum(ramp_px, 1.5 * step_px),
        bezel_px=shape.bezel * probes.depth_px,
        gain=shape.gain,
        exact=not reach_px,
    )
    return probes, edges, step_px, ramp_px


def _reach(reach_px: float, step_px: np.ndarray) -> int:
    return int(min(max(reach_px / step_px.min(), 8), MAX_REACH)) if reach_px else 4


@compiled
def _spacing(normal: np.ndarray, blur: np.ndarray, finest_px: float, reach_px: float) -> tuple[np.ndarray, np.ndarray]:
    """Each side's step and ramp."""
    step_px, ramp_px = np.empty(4), np.empty(4)
    for side in range(4):
        across = 0.0
        for axis in range(2):
            across += (blur[side, axis] + blur[(side + 1) % 4, axis]) * normal[side, axis] / 2
        ramp_px[side] = math.hypot(across, SHARP_RAMP * finest_px)
        step_px[side] = max(ramp_px[side] / 6, min(max(reach_px / MAX_REACH, finest_px), 3 * finest_px))
    return step_px, ramp_px


@compiled
def _nearest_edges(edges: np.ndarray, raggedness: float) -> np.ndarray:
    """For each probe, the edge that best balances its score against its distance."""
    merit = np.empty(len(edges))
    for i in range(len(edges)):
        merit[i] = edges[i]["score"] / (4 + edges[i]["steps"] ** 2)
        edges[i]["sigma_px"] *= raggedness
    return best_per_probe(edges, merit)


@compiled
def _sides(
    points: np.ndarray,
    size: tuple[int, int],
    mask: np.ndarray,
    present: np.ndarray,
    usual: np.ndarray,
    step_px: np.ndarray,
    ramp_px: np.ndarray,
    raggedness: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An OutlineMatch's `in_view`, `tolerance_px` and `usual`."""
    in_view, tolerance_px, whole = np.zeros(4), np.empty(4), np.empty(4)
    for side in range(4):
        for sample in range(SAMPLES * present[side]):
            x, y = points[side, sample, 0], points[side, sample, 1]
            in_view[side] += is_visible(size, mask, x, y, 2 + ramp_px[side] / 2) / SAMPLES
        tolerance_px[side] = (0.7 * step_px[side] + 0.15 * ramp_px[side]) * raggedness
        whole[side] = min(max(usual[side] / 0.9, 0.65), 1.0)
    return in_view, tolerance_px, whole


@compiled
def _recognised(
    edges: np.ndarray, residuals: np.ndarray, usual: np.ndarray, in_view: np.ndarray, plain: bool
) -> tuple[np.ndarray, float]:
    """The edges that are surely the outline, and the median distance of those that look like it; -1 if few do."""
    support, length = _support(edges, residuals, usual), np.zeros(4)
    distances, familiar, merit = np.empty(len(edges)), np.empty(len(edges), np.bool_), np.empty(len(edges))
    for i in range(len(edges)):
        side, distances[i] = edges[i]["side"], abs(residuals[i])
        length[side] += edges[i]["quality"] * (distances[i] < 1) / SAMPLES
        familiar[i] = edges[i]["score"] > 0.3 and support[side] > 2 * CLUTTER * in_view[side]
    for i in range(len(edges)):
        # A side that is there from end to end is the outline, whatever has become of its colours.
        merit[i] = distances[i] < 1 and (familiar[i] or (length[edges[i]["side"]] > 0.6 and not plain))
    return best_per_probe(edges, merit), chosen_median(distances, familiar, SAMPLES, -1.0)


def _own_edges(frame: Frame, shape: OutlineShape, quad: np.ndarray) -> tuple[Probes, np.ndarray]:
    """The reference frame's edges that lie on the outline."""
    probes, edges, _, _ = _edges(frame, shape, quad, np.zeros((4, 2)), 0.0)
    return probes, best_per_probe(edges, edges["quality"] * (np.abs(edges["steps"]) < 1.2))


def _straying(probes: Probes, edges: np.ndarray) -> np.ndarray:
    """(4, SAMPLES) by what straight line each side's edges lie outside their probes, in units of the quad."""
    weights = _along_sides(2, edges, edges["offset_px"].copy(), edges["quality"] ** 4)
    return weights @ _BOW_BASIS[:, :2].T / (probes.depth_px[:, None] * probes.stretch)


@compiled
def _along_sides(terms: int, edges: np.ndarray, values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """For each side, the least-squares weights of the first terms of `_BOW_BASIS`, for one value at each edge."""
    normal, right, out = np.zeros((4, terms, terms)), np.zeros((4, terms)), np.zeros((4, terms))
    for k in range(len(edges)):
        side, sample = edges[k]["side"], edges[k]["sample"]
        for i in range(terms):
            right[side, i] += weight[k] * _BOW_BASIS[sample, i] * values[k]
            for j in range(terms):
                normal[side, i, j] += weight[k] * _BOW_BASIS[sample, i] * _BOW_BASIS[sample, j]
    for side in range(4):
        for i in range(terms):
            normal[side, i, i] += 0.5
        inverted, _ = inverse(normal[side])
        for i in range(terms):
            for j in range(terms):
                out[side, i] += inverted[i, j] * right[side, j]
    return out


@compiled
def _bowing(edges: np.ndarray, residuals: np.ndarray, tolerance_px: np.ndarray, depth_px: np.ndarray) -> np.ndarray:
    """(4, SAMPLES) a step towards how the sides bow in this frame, as they do through a wide lens. The corners stay."""
    weight, quarters, step = np.empty(len(edges)), np.zeros((4, 4)), np.zeros((4, SAMPLES))
    for i in range(len(edges)):
        weight[i] = edges[i]["score"] / (1 + residuals[i] ** 2) ** 2
        quarters[edges[i]["side"], edges[i]["sample"] * 4 // SAMPLES] += weight[i] * 4 / SAMPLES
    bows, sharpest_px = _along_sides(len(_BOW_BASIS[0]), edges, residuals, weight), _least(tolerance_px)
    for side in range(4):
        # Only a side that is seen from end to end can tell, and a bow within the noise is left alone.
        if _least(quarters[side]) > 0.2 and tolerance_px[side] < 2 * sharpest_px:
            bow_px = bows[side, 2] * tolerance_px[side]
            bow_px -= min(max(bow_px, -0.25), 0.25)
            for sample in range(SAMPLES):
                step[side, sample] = 0.3 * bow_px / depth_px[side] * _BOW_BASIS[sample, 2]
    return step


@compiled
def _least(four: np.ndarray) -> float:
    return min(four[0], four[1], four[2], four[3])
