"""The target's outline: finding it in a frame, and learning the colours by which to know it."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from planetrack.evidence.edges import (
    ALONG,
    BAND,
    INSIDE,
    LEAN_SHARE,
    OUTSIDE,
    SAMPLES,
    Edges,
    Probes,
    best_per_sample,
    find_edges,
    line_votes,
    opponent,
)
from planetrack.evidence.frame import Frame, level_from_frame
from planetrack.evidence.outline_shape import SHARP_RAMP, OutlineShape, finest_step_px, learn_shape
from planetrack.geometry.fit import Belief, Constraints, linearise, misfits
from planetrack.geometry.homography import quad_from_square, warp_points
from planetrack.geometry.quad import NEXT, is_view_of

MAX_REACH = 32
LEAN = 6
LINES_A_SIDE = 3
# Mean score of a line through clutter, and what a whole side is worth against the prior, in log-likelihood.
CLUTTER = 0.12
SIDE_WORTH = 14.0
_INSIDE_POINTS = np.dstack(np.meshgrid(*[np.linspace(0.1, 0.9, 7)] * 2)).reshape(-1, 2)
_BOW_BASIS = np.column_stack([np.ones(SAMPLES), LEAN_SHARE, 4 * ALONG * (1 - ALONG)])


@dataclass(frozen=True, eq=False)
class OutlineMatch:
    """At most one edge for each probe, near a given quad."""

    rows: Constraints
    edges: Edges
    in_view: np.ndarray  # (4,) share of each side that lies in the picture.
    tolerance_px: np.ndarray  # (4,) how far off an edge may lie and still be the outline.
    usual: np.ndarray
    depth_px: np.ndarray  # (4,) frame pixels to a unit of the quad, across each side.

    @property
    def sharpness(self) -> float:
        """How well the edges fit the blur that they were measured with."""
        return float(-np.log(1.02 - self.edges.quality) @ (self.rows.weight > 0.3))

    def distances(self, quad: np.ndarray) -> np.ndarray:
        """How far outside the outline at this quad each edge lies, in pixels."""
        return misfits(quad, self.rows) * self.edges.sigma_px

    def on(self, quad: np.ndarray) -> np.ndarray:
        return np.abs(self.distances(quad)) < self.tolerance_px[self.edges.side]

    def support(self, quad: np.ndarray) -> np.ndarray:
        """(4,) how much of each side is seen where this quad puts it, 0 to 1."""
        return np.bincount(self.edges.side, self.rows.weight * self.on(quad), 4) / (SAMPLES * self.usual)


@dataclass(frozen=True, eq=False)
class Outline:
    """Immutable; `taught` returns the outline with what one more frame showed."""

    shape: OutlineShape
    usable: np.ndarray  # (4, SAMPLES) the probes that lie on the outline.
    usual: np.ndarray  # (4,) how well each side showed in the reference frame, 0 to 1.
    recent: np.ndarray  # (4, SAMPLES, 3 regions, 3 channels) colours when last seen.
    lasting: np.ndarray  # The same, averaged over many frames.
    closed: bool  # Whether there is enough of it to track by, or to overrule the texture.
    plain: bool  # Whether its surface has one colour from the edges inwards.
    steadiness: np.ndarray  # (4, 3) how far each region keeps its colour: a bezel or paper does, a background not.

    @staticmethod
    def learn(frame: Frame, quad: np.ndarray) -> "Outline":
        shape, unknown = learn_shape(frame, quad), np.zeros((4, SAMPLES, 3, 3))
        usable = shape.present[:, None].repeat(SAMPLES, 1)
        outline = Outline(shape, usable, np.ones(4), unknown, unknown, False, False, np.zeros((4, 3)))
        _, edges, _, _ = outline._edges(frame, quad, np.zeros((4, 2)), 0.0)
        edges = edges[best_per_sample(edges, edges.quality * (np.abs(edges.steps) < 1.2))]
        present = shape.present & (np.bincount(edges.side, minlength=4) >= 4)
        # A straight side goes on where it does not show; a curve is known only where it does.
        usable = present[:, None].repeat(SAMPLES, 1) & (not shape.rounded)
        usable[edges.side, edges.sample] = present[edges.side]
        usual = np.bincount(edges.side, edges.quality, 4) / SAMPLES
        colours, steadiness = _spread(edges, unknown), np.zeros((4, 3))
        for side in np.flatnonzero(present):
            own = edges[edges.side == side]
            # A colour that runs all around the target is likely to belong to it.
            steadiness[side] = 0.2 + 0.6 * _alike(edges.colours, np.median(own.colours, axis=0), LASTING).mean(0)
        steadiness[:, BAND] = np.where(outline.shape.band != 0, steadiness[:, BAND] + 0.2, 0)
        plain = not outline.shape.band.all() and _is_plain(edges)
        closed = bool((usual > 0.5).sum() >= 3)
        return Outline(
            replace(shape, present=present),
            usable,
            np.clip(usual / 0.9, 0.65, 1),
            colours,
            colours,
            closed,
            plain,
            steadiness,
        )

    def locate(self, frame: Frame, prior: Belief, smear: np.ndarray) -> np.ndarray | None:
        """The quad whose sides best balance the edges in the frame against the prior. `smear` is (4, 2) motion blur."""
        probes, edges, step_px, reach = self._edges(frame, prior.quad, smear, 3 * prior.error_px)
        score = self._score(edges)
        votes = line_votes(edges, score, reach, LEAN)
        in_view = frame.contains(probes.points).mean(1)
        lines = [_lines(votes[side], edges[edges.side == side], score[edges.side == side], probes) for side in range(4)]
        found = [(side, line) for side in range(4) for line in lines[side]]
        if not found:
            return None
        # Each line stands for two points on it; row 0 stands for no line at all.
        side = np.array([side for side, _ in found]).repeat(2)
        sample, offset_px, support = (
            np.concatenate(column) for column in zip(*(line for _, line in found), strict=True)
        )
        normal = probes.normal[side]
        seen = probes.points[side, sample] + offset_px[:, None] * normal
        sigma = (0.25 + 0.1 / support) * step_px[side]
        rows = Constraints(probes.plane[side, sample], seen, normal / sigma[:, None], np.ones(len(side)))
        misfit, jacobian = linearise(prior.quad, rows)
        misfit, jacobian = (
            np.r_[0, 0, misfit].reshape(-1, 2),
            np.vstack([np.zeros((2, 8)), jacobian.T]).reshape(-1, 2, 8),
        )
        worth = np.r_[0, SIDE_WORTH * (support - CLUTTER * np.maximum(in_view[side], 0.5))[::2]]
        choices = np.array(list(product(*([0, *np.flatnonzero(side[::2] == each) + 1] for each in range(4)))))
        misfit, jacobian = misfit[choices].reshape(-1, 8, 1), jacobian[choices].reshape(-1, 8, 8)
        leverage = prior.covariance @ jacobian.transpose(0, 2, 1)
        pull = np.linalg.solve(jacobian @ leverage + np.eye(8), misfit)
        # Heavy-tailed, so that clear edges overrule a prior that is simply wrong.
        best = np.argmax(worth[choices].sum(1) - 6 * np.log1p((pull * misfit).sum((1, 2)) / 12))
        quad = prior.quad + (leverage[best] @ pull[best]).reshape(4, 2)
        return quad if choices[best].any() and is_view_of(quad, prior.quad) else None

    def measure(self, frame: Frame, quad: np.ndarray, smear: np.ndarray) -> OutlineMatch:
        """The outline's sub-pixel place at each probe, for a quad that is right within a pixel or two."""
        probes, edges, step_px, _ = self._edges(frame, quad, smear, 0.0)
        ramp_px = _ramps(quad, probes, smear)
        score = self._score(edges)
        rows = best_per_sample(edges, score / (1 + (edges.steps / 2) ** 2))
        edges, score = edges[rows], score[rows]
        side, sample = edges.side, edges.sample
        seen = probes.points[side, sample] + edges.offset_px[:, None] * probes.normal[side]
        tangent = np.gradient(probes.points, axis=1)[side, sample]
        direction = tangent[:, ::-1] * [1, -1] / (np.hypot(*tangent.T) * edges.sigma_px)[:, None]
        in_view = frame.contains(probes.points, 2 + ramp_px[:, None] / 2).mean(1) * self.shape.present
        tolerance_px = 0.7 * step_px + 0.15 * ramp_px
        return OutlineMatch(
            Constraints(probes.plane[side, sample], seen, direction, score),
            edges,
            in_view,
            tolerance_px,
            self.usual,
            probes.depth_px.mean(1),
        )

    def taught(self, match: OutlineMatch, quad: np.ndarray) -> "Outline":
        """Learn from a frame in which the target is known to be at this quad."""
        on, side = match.on(quad), match.edges.side
        # A side that is there from end to end is the outline, whatever has become of its colours.
        whole = (np.bincount(side, match.edges.quality * on, 4) > 0.6 * SAMPLES) & (not self.plain)
        familiar = (match.rows.weight > 0.3) & (match.support(quad) > 2 * CLUTTER * match.in_view)[side]
        edges = match.edges[on & (whole[side] | familiar)]
        at = edges.side, edges.sample
        lasting = self.lasting.copy()
        kept = _alike(edges.colours, lasting[at], LASTING)
        lasting[at] += (0.01 + 0.05 * kept[..., None]) * (edges.colours - lasting[at])
        recent = _spread(edges, self.recent)
        change = np.zeros((4, 3))
        np.add.at(change, edges.side, kept - self.steadiness[edges.side])
        # Quick to learn that a colour changes, slow to believe that it never will.
        steadiness = self.steadiness + np.where(change < 0, 0.1, 0.01) * change / SAMPLES * (self.steadiness > 0)
        # A band that does not keep its colour was the background's.
        false_band = (self.shape.band > 0) & (steadiness[:, BAND] < 0.45)
        steadiness[false_band, BAND] = 0
        shape = replace(
            self.shape, band=np.where(false_band, 0, self.shape.band), offsets=self.shape.offsets + _bowing(match, quad)
        )
        return replace(self, shape=shape, recent=recent, lasting=lasting, steadiness=steadiness)

    @property
    def colour_blind(self) -> "Outline":
        """The same shape, known by its edges alone: for when the light or the white balance has jumped."""
        return replace(self, steadiness=np.zeros((4, 3)))

    def relit(self, match: OutlineMatch, quad: np.ndarray) -> "Outline | None":
        """The outline under new light, if the edges at this quad show a change of colour that light could cause."""
        edges = match.edges[match.on(quad)]
        before = self.lasting[edges.side, edges.sample]
        steadiest = self.steadiness.sum(0).argmax()
        colour, change = np.median(before[:, steadiest], axis=0), np.median(edges.colours - before, axis=0)
        if _alike(colour + change[steadiest], colour, RELIT) < 0.3:
            return None
        # A frame is lit, and mirrors its surroundings, differently on each side.
        changes = np.tile(change, (4, 1, 1, 1))
        for side in np.flatnonzero(np.bincount(edges.side, minlength=4) > SAMPLES / 2) if self.framed else ():
            own = np.median((edges.colours - before)[edges.side == side], axis=0)
            if _alike(colour + own[steadiest], colour + change[steadiest], RELIT) > 0.3:
                changes[side] = own
        colours = self.lasting + changes
        return replace(self, recent=colours, lasting=colours, plain=self.plain and _is_plain(edges))

    @property
    def framed(self) -> bool:
        return np.count_nonzero(self.shape.band) >= 3

    @property
    def own_colour(self) -> np.ndarray:
        """The (3,) colour that is most surely the target's, as the picture shows it."""
        return np.median(self.lasting[self.usable, self.steadiness.sum(0).argmax()], axis=0) / self.shape.gain

    def filling(self, frame: Frame, quad: np.ndarray) -> float:
        """Share of a quad's inside that has this outline's own colour."""
        points = warp_points(quad_from_square(quad), _INSIDE_POINTS)
        level = frame.level_for(4)
        x, y = np.maximum(warp_points(level_from_frame(level), points[frame.contains(points, 4)]), 0).astype(int).T
        return float(
            np.sum(_alike(opponent(frame.colour(level)[y, x]), self.own_colour, LASTING) > 0.3) / max(len(x), 1)
        )

    def familiar(self, inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
        """How much edges with these (N, 3) colours on their two sides look like any part of the outline, 0 to 1."""
        score, seen = np.zeros(len(inside)), self.shape.gain * np.stack([inside, outside], axis=1)[:, None]
        for side in np.flatnonzero(self.shape.present):
            for regions in ([INSIDE, BAND], [BAND, OUTSIDE]) if self.shape.band[side] else ([INSIDE, OUTSIDE],):
                weights = (self.steadiness[side, regions] / self.steadiness[side].max()) ** 3
                alike = _alike(seen, self.lasting[side, 4::8][:, regions], 1.6 * LASTING)
                score = np.maximum(score, (alike * weights).max((1, 2)))
        return np.minimum(1.5 * score, 1)

    def _edges(
        self, frame: Frame, quad: np.ndarray, smear: np.ndarray, reach_px: float
    ) -> tuple[Probes, Edges, np.ndarray, int]:
        probes = Probes.at(quad, self.shape.offsets)
        ramp_px = _ramps(quad, probes, smear)
        step_px = np.maximum(
            ramp_px / 6, max(finest_step_px(quad), min(reach_px / MAX_REACH, 3 * finest_step_px(quad)))
        )
        reach = int(np.clip(reach_px / step_px.min(), 8, MAX_REACH)) if reach_px else 4
        band_px = self.shape.band * probes.depth_px.mean(1)
        ramp_px = np.maximum(ramp_px, 1.5 * step_px)
        edges = find_edges(
            frame,
            probes,
            step_px=step_px,
            reach=reach,
            ramp_px=ramp_px,
            band_px=band_px,
            gain=self.shape.gain,
            exact=not reach_px,
        )
        return probes, edges[self.usable[edges.side, edges.sample]], step_px, reach

    def _score(self, edges: Edges) -> np.ndarray:
        """How much each edge looks like the outline, 0 to 1."""
        if not self.steadiness.any():
            return edges.quality
        at = edges.side, edges.sample
        steadiness = self.steadiness[edges.side]
        lasting, recent = (
            _alike(edges.colours, self.lasting[at], LASTING),
            _alike(edges.colours, self.recent[at], RECENT),
        )
        known = (np.maximum(lasting, recent) * (steadiness / steadiness.max(1, keepdims=True)) ** 3).max(1)
        same = (recent * steadiness).sum(1) / steadiness.sum(1)
        # A band that shows both its edges cannot be a neighbour of the true place, which shares only one.
        contrast = np.linalg.norm(edges.colours[:, [INSIDE, OUTSIDE]] - edges.colours[:, [BAND]], axis=2).min(1)
        two_edged = np.where(self.shape.band[edges.side] == 0, 1, 1 - 0.35 / (1 + (contrast / 6) ** 2))
        # On a plain surface, an edge with another shade just behind it is the far edge of a neighbour, as on a box.
        nearest = (
            0.1 + 0.9 * np.minimum(1.4 * _alike(edges.deeper, edges.colours[:, INSIDE], PLAIN), 1) if self.plain else 1
        )
        return edges.quality * two_edged * nearest * (0.08 + 0.92 * known) * (0.65 + 0.35 * same)


# Tolerances of brightness, in grey levels and as a share of it, and then of hue in the same two terms.
LASTING = np.array([14.0, 0.19, 3.5, 0.025])
RECENT = np.array([5.0, 0.04, 2.5, 0.015])
RELIT = np.array([12.0, 0.2, 7.0, 0.05])
PLAIN = np.array([2.5, 0.018, 5.0, 0.03])


def _alike(colours: np.ndarray, known: np.ndarray, tolerance: np.ndarray) -> np.ndarray:
    """1 for the same colour, falling to 0. Brightness may differ more than hue, since exposure scales all channels."""
    level, seen = np.abs(known[..., 0]), np.abs(colours[..., 0])
    gain = np.clip((seen + 8) / (level + 8), 0.6, 1.6)
    off = np.square((seen - level) / (tolerance[0] + tolerance[1] * np.maximum(level, seen)))
    hue = np.square(colours[..., 1] - gain * known[..., 1]) + np.square(colours[..., 2] - gain * known[..., 2])
    return 1 / (1 + (off + hue / np.square(tolerance[2] + tolerance[3] * level)) / 4) ** 2


def _bowing(match: OutlineMatch, quad: np.ndarray) -> np.ndarray:
    """(4, SAMPLES) a step towards how the sides bow in this frame, as they do through a wide lens. The corners stay."""
    distances, edges = match.distances(quad), match.edges
    weight = np.zeros((4, SAMPLES))
    weight[edges.side, edges.sample] = match.rows.weight / (1 + (distances / match.tolerance_px[edges.side]) ** 2) ** 2
    off = np.zeros((4, SAMPLES, 1))
    off[edges.side, edges.sample, 0] = distances
    weighted = _BOW_BASIS.T * weight[:, None]
    bow_px = np.linalg.solve(weighted @ _BOW_BASIS + 0.5 * np.eye(3), weighted @ off)[:, 2, 0]
    # Only a side that is seen from end to end can tell, and a bow within the noise is left alone.
    told = (weight.reshape(4, 4, -1).mean(2).min(1) > 0.2) & (match.tolerance_px < 2 * match.tolerance_px.min())
    return np.outer(0.3 * told * (bow_px - np.clip(bow_px, -0.25, 0.25)) / match.depth_px, _BOW_BASIS[:, 2])


def _is_plain(edges: Edges) -> bool:
    return np.count_nonzero(_alike(edges.deeper, edges.colours[:, INSIDE], PLAIN) > 0.5) > 0.8 * len(edges.side)


def _spread(edges: Edges, otherwise: np.ndarray) -> np.ndarray:
    """For every probe, the colours of the nearest of these edges on its side, if the side has any."""
    apart = np.abs(np.arange(SAMPLES)[:, None] - edges.sample) + SAMPLES * (np.arange(4)[:, None, None] != edges.side)
    if not len(edges.side):
        return otherwise
    return np.where((apart.min(2) < SAMPLES)[..., None, None], edges.colours[apart.argmin(2)], otherwise)


def _ramps(quad: np.ndarray, probes: Probes, smear: np.ndarray) -> np.ndarray:
    across = ((smear + smear[NEXT]) / 2 * probes.normal).sum(1)
    return np.hypot(across, SHARP_RAMP * finest_step_px(quad))


def _lines(
    votes: np.ndarray, edges: Edges, score: np.ndarray, probes: Probes
) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """One side's strongest lines, each as two samples, its offsets there in pixels, and its support (twice)."""
    strength, reach, lines = votes.max(0), votes.shape[1] // 2, []
    least = max(CLUTTER * 0.8, 0.4 * strength.max())
    for _ in range(LINES_A_SIDE):
        middle = int(strength.argmax())
        if strength[middle] < least:
            break
        line = middle - reach + (votes[:, middle].argmax() - LEAN) * LEAN_SHARE
        near = np.abs(edges.steps - line[edges.sample]) < 1.6
        weight, sample, offset_px = score[near], edges.sample[near], edges.offset_px[near]
        if len(weight) >= 3:
            weight = weight / weight.sum()
            centre = weight @ sample
            variance = weight @ (sample - centre) ** 2 + 0.25
            ends = np.clip(np.rint(centre + np.sqrt(variance) * np.array([-1, 1])), 0, SAMPLES - 1).astype(int)
            slope = weight @ ((sample - centre) * offset_px) / variance
            lines.append((ends, weight @ offset_px + slope * (ends - centre), np.full(2, strength[middle])))
        strength[max(middle - 2, 0) : middle + 3] = 0
    return lines
