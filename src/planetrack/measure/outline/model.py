"""The target's outline: finding it in a frame to sub-pixel, and learning from each frame that shows it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from planetrack.geometry.fit import Constraints, Gaussian, residuals
from planetrack.geometry.quad import NEXT, extent, is_view_of
from planetrack.measure.frame import Frame
from planetrack.measure.outline.colours import OutlineColours
from planetrack.measure.outline.edges import (
    ALONG,
    LEAN_SHARE,
    SAMPLES,
    SHARP_RAMP,
    Edges,
    Probes,
    best_per_sample,
    find_edges,
    finest_step_px,
)
from planetrack.measure.outline.lines import CLUTTER, likeliest_quad, strongest_lines
from planetrack.measure.outline.shape import OutlineShape, learn_shape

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

    rows: Constraints
    edges: Edges
    in_view: np.ndarray  # (4,) share of each side that lies in the picture.
    tolerance_px: np.ndarray  # (4,) how far off an edge may lie and still be the outline.
    usual: np.ndarray  # (4,) the support that counts as a whole side.
    depth_px: np.ndarray  # (4,) frame pixels to a unit of the quad, across each side.

    @property
    def sharpness(self) -> float:
        """How well the edges fit the blur that they were measured with."""
        return float(-np.log(1.02 - self.edges.quality) @ (self.rows.weight > 0.3))

    def distances(self, quad: np.ndarray) -> np.ndarray:
        """How far outside the outline at this quad each edge lies, in pixels."""
        return residuals(quad, self.rows) * self.edges.sigma_px

    def on(self, quad: np.ndarray) -> np.ndarray:
        return np.abs(self.distances(quad)) < self.tolerance_px[self.edges.side]

    def on_sides(self, quad: np.ndarray, weight: np.ndarray) -> Constraints:
        """The edges near a quad, less those of sides that hold no more than clutter would, with (4,) weights."""
        side, rows = self.edges.side, self.rows
        near = np.abs(self.distances(quad)) < 2.5 * self.tolerance_px[side]
        held = np.bincount(side, rows.weight * near, 4) / SAMPLES > 0.06 + 0.1 * self.in_view
        return Constraints(rows.plane, rows.seen, rows.direction, rows.weight * near * (weight * held)[side])

    def support(self, quad: np.ndarray) -> np.ndarray:
        """(4,) how much of each side is seen where this quad puts it, 0 to 1."""
        return np.bincount(self.edges.side, self.rows.weight * self.on(quad), 4) / (SAMPLES * self.usual)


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
        present = shape.present & (np.bincount(edges.side, minlength=4) >= 4)
        edges, shape = edges[present[edges.side]], replace(shape, present=present, bezel=shape.bezel * present)
        # A straight side goes on where it does not show; a curve is known only where it does.
        usable = present[:, None].repeat(SAMPLES, 1) & (not shape.rounded)
        usable[edges.side, edges.sample] = True
        usual = np.bincount(edges.side, edges.quality, 4) / SAMPLES
        return Outline(shape, usable, usual, OutlineColours.learn(edges, shape.bezel != 0))

    @cached_property
    def closed(self) -> bool:
        """Whether there is enough of it to track by, or to overrule the texture."""
        return bool((self.usual > 0.5).sum() >= 3)

    @property
    def clean(self) -> bool:
        """Whether it is surely a real thing's, and not a chance line through a busy picture."""
        return bool((self.usual > CLEAN).sum() >= 3)

    @property
    def own_colour(self) -> np.ndarray:
        """The (3,) colour that is most surely the target's, as the picture shows it."""
        return self.colours.own / self.shape.gain

    def locate(self, frame: Frame, prior: Gaussian, blur: np.ndarray) -> np.ndarray | None:
        """The quad, to a pixel or two, that best fits the edges near a prior. `blur` is the (4, 2) motion blur."""
        probes, edges, step_px, reach = _edges(frame, self.shape, prior.quad, blur, 3 * prior.error_px)
        lines = strongest_lines(*self._scored(edges), probes, step_px, reach)
        quad = likeliest_quad(lines, prior, frame.contains(probes.points).mean(1))
        return quad if quad is not None and is_view_of(quad, prior.quad) else None

    def measure(self, frame: Frame, quad: np.ndarray, blur: np.ndarray) -> OutlineMatch:
        """The outline's sub-pixel place at each probe, for a quad that is right within a pixel or two."""
        probes, edges, step_px, _ = _edges(frame, self.shape, quad, blur, 0.0)
        ramp_px = _ramps(quad, probes, blur)
        edges, score = self._scored(edges)
        rows = best_per_sample(edges, score / (1 + (edges.steps / 2) ** 2))
        raggedness = max(self.raggedness, 1)
        edges, score = replace(edges[rows], sigma_px=edges.sigma_px[rows] * raggedness), score[rows]
        side, sample = edges.side, edges.sample
        seen = probes.points[side, sample] + edges.offset_px[:, None] * probes.normal[side]
        tangent = probes.tangent[side, sample]
        direction = tangent[:, ::-1] * [1, -1] / (np.hypot(*tangent.T) * edges.sigma_px)[:, None]
        in_view = frame.contains(probes.points, 2 + ramp_px[:, None] / 2).mean(1) * self.shape.present
        tolerance_px = (0.7 * step_px + 0.15 * ramp_px) * raggedness
        constraints = Constraints(probes.plane[side, sample], seen, direction, score)
        usual = np.clip(self.usual / 0.9, 0.65, 1)
        return OutlineMatch(constraints, edges, in_view, tolerance_px, usual, probes.depth_px.mean(1))

    def updated(self, match: OutlineMatch, quad: np.ndarray) -> "Outline":
        """Learn from a frame in which the target is known to be at this quad."""
        distances, side = match.distances(quad), match.edges.side
        on = np.abs(distances) < match.tolerance_px[side]
        # A side that is there from end to end is the outline, whatever has become of its colours.
        whole = (np.bincount(side, match.edges.quality * on, 4) > 0.6 * SAMPLES) & (not self.colours.plain)
        familiar = (match.rows.weight > 0.3) & (match.support(quad) > 2 * CLUTTER * match.in_view)[side]
        colours = self.colours.updated(match.edges[on & (whole[side] | familiar)], self.shape.bezel > 0)
        bezel, offsets = self.shape.bezel * colours.has_bezel, self.shape.offsets + _bowing(match, distances)
        scatter = (np.abs(distances) / match.tolerance_px[side])[familiar]
        seen = SCATTERS_A_TOLERANCE * np.median(scatter) * max(self.raggedness, 1) if len(scatter) > SAMPLES else 1.0
        raggedness = self.raggedness + 0.3 * (min(seen, MAX_RAGGEDNESS) - self.raggedness)
        shape = replace(self.shape, bezel=bezel, offsets=offsets)
        return replace(self, shape=shape, colours=colours, raggedness=float(raggedness))

    def completed(self, frame: Frame, quad: np.ndarray) -> "Outline":
        """The outline learned afresh, if the reference frame hid a side of it and this one shows all four."""
        if not self.clean or self.usual.min() > CLEAN or not frame.contains(quad).all():
            return self
        new = Outline.learn(frame, quad, learn_shape(frame, quad))
        near = np.abs(new.shape.offsets.mean(1)).max() * extent(quad) < MAX_RELEARNED_OFFSET_PX
        return new if near and new.usual.min() > CLEAN else self

    def relit(self, match: OutlineMatch, quad: np.ndarray) -> "Outline | None":
        """The outline under new light, if the edges at this quad show a change of colour that light could cause."""
        colours = self.colours.relit(match.edges[match.on(quad)])
        return None if colours is None else replace(self, colours=colours)

    def familiar(self, inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
        """How much edges with these (N, 3) colours on their two sides look like any part of the outline, 0 to 1."""
        return self.colours.familiar(self.shape.gain * np.stack([inside, outside], axis=1))

    def _scored(self, edges: Edges) -> tuple[Edges, np.ndarray]:
        """The edges of usable probes, and how much each looks like the outline, 0 to 1."""
        edges = edges[self.usable[edges.side, edges.sample]]
        return edges, edges.quality * (self.colours.bounded(edges) if self.colour_blind else self.colours.score(edges))


def _edges(
    frame: Frame, shape: OutlineShape, quad: np.ndarray, blur: np.ndarray, reach_px: float
) -> tuple[Probes, Edges, np.ndarray, int]:
    """The edges within reach of a quad, with the step and the reach in steps. A reach of 0 places them exactly."""
    probes, finest_px = Probes.at(quad, shape.offsets), finest_step_px(quad)
    ramp_px = _ramps(quad, probes, blur)
    step_px = np.maximum(ramp_px / 6, min(max(reach_px / MAX_REACH, finest_px), 3 * finest_px))
    reach = int(np.clip(reach_px / step_px.min(), 8, MAX_REACH)) if reach_px else 4
    edges = find_edges(
        frame,
        probes,
        step_px=step_px,
        reach=reach,
        ramp_px=np.maximum(ramp_px, 1.5 * step_px),
        bezel_px=shape.bezel * probes.depth_px.mean(1),
        gain=shape.gain,
        exact=not reach_px,
    )
    return probes, edges, step_px, reach


def _own_edges(frame: Frame, shape: OutlineShape, quad: np.ndarray) -> tuple[Probes, Edges]:
    """The reference frame's edges that lie on the outline."""
    probes, edges, _, _ = _edges(frame, shape, quad, np.zeros((4, 2)), 0.0)
    return probes, edges[best_per_sample(edges, edges.quality * (np.abs(edges.steps) < 1.2))]


def _straying(probes: Probes, edges: Edges) -> np.ndarray:
    """(4, SAMPLES) by what straight line each side's edges lie outside their probes, in units of the quad."""
    line = _BOW_BASIS[:, :2]
    return _along_sides(line, edges, edges.offset_px, edges.quality**4) @ line.T / probes.depth_px


def _along_sides(basis: np.ndarray, edges: Edges, values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """For each side, the (4, K) least-squares weights of (SAMPLES, K) curves, for one value at each edge."""
    spread = np.zeros((2, 4, SAMPLES))
    spread[:, edges.side, edges.sample] = weight, values
    weighted = basis.T * spread[0, :, None]
    return np.linalg.solve(weighted @ basis + 0.5 * np.eye(basis.shape[1]), weighted @ spread[1, ..., None])[..., 0]


def _bowing(match: OutlineMatch, distances: np.ndarray) -> np.ndarray:
    """(4, SAMPLES) a step towards how the sides bow in this frame, as they do through a wide lens. The corners stay."""
    edges = match.edges
    weight = match.rows.weight / (1 + (distances / match.tolerance_px[edges.side]) ** 2) ** 2
    bow_px = _along_sides(_BOW_BASIS, edges, distances, weight)[:, 2]
    # Only a side that is seen from end to end can tell, and a bow within the noise is left alone.
    quarters = np.bincount((edges.side * SAMPLES + edges.sample) * 4 // SAMPLES, weight, 16) * 4 / SAMPLES
    told = (quarters.reshape(4, 4).min(1) > 0.2) & (match.tolerance_px < 2 * match.tolerance_px.min())
    return np.outer(0.3 * told * (bow_px - np.clip(bow_px, -0.25, 0.25)) / match.depth_px, _BOW_BASIS[:, 2])


def _ramps(quad: np.ndarray, probes: Probes, blur: np.ndarray) -> np.ndarray:
    across = ((blur + blur[NEXT]) / 2 * probes.normal).sum(1)
    return np.hypot(across, SHARP_RAMP * finest_step_px(quad))
