"""The colours beside the target's outline, by which it is told from other edges."""

import math
from dataclasses import dataclass, replace

import numpy as np

from planetrack.geometry.ranks import median
from planetrack.measure.outline.edges import BEZEL, INSIDE, OUTSIDE, SAMPLES
from planetrack.support.compiled import compiled, compiled_inner

# Tolerances of brightness, in grey levels and as a share of it, and then of hue in the same two terms:
LASTING = (14.0, 0.19, 3.5, 0.025)  # over a whole shot,
RECENT = (5.0, 0.04, 2.5, 0.015)  # from one frame to the next,
RELIT = (12.0, 0.2, 7.0, 0.05)  # across a change of light,
PLAIN = (2.5, 0.018, 5.0, 0.03)  # and between two places on one plain surface.
# A bezel that keeps its colour less than this was the background's.
MIN_BEZEL_STEADINESS = 0.45
Tolerance = tuple[float, ...]


@dataclass(frozen=True, eq=False)
class OutlineColours:
    recent: np.ndarray  # (4, SAMPLES, 3 regions, 3 channels) when last seen.
    lasting: np.ndarray  # The same, averaged over many frames.
    # (4, 3) how far each region keeps its colour: a bezel or paper does, a background not. 0 where there is none.
    steadiness: np.ndarray
    plain: bool  # Whether the surface has one colour from its edges inwards.

    @staticmethod
    def learn(edges: np.ndarray, has_bezel: np.ndarray) -> "OutlineColours":
        """From the outline's edges in the reference frame. `has_bezel` is (4,)."""
        colours, steadiness = _spread(edges, np.zeros((4, SAMPLES, 3, 3))), np.zeros((4, 3))
        for side in set(edges["side"].tolist()):
            # A colour that runs all around the target is likely to belong to it.
            usual = median(edges["colours"][edges["side"] == side])
            steadiness[side] = 0.2 + 0.6 * similarities(edges["colours"], usual, LASTING).mean(0)
        steadiness[:, BEZEL] = (steadiness[:, BEZEL] + 0.2) * has_bezel
        return OutlineColours(colours, colours, steadiness, not has_bezel.all() and _is_plain(edges))

    @property
    def has_bezel(self) -> np.ndarray:
        return self.steadiness[:, BEZEL] > 0

    @property
    def enclosed(self) -> bool:
        """Whether a bezel runs round most of the target."""
        return self.steadiness[:, BEZEL].tolist().count(0) <= 1

    @property
    def own(self) -> np.ndarray:
        """The (3,) colour that is most surely the target's."""
        return median(self.lasting[self.steadiness.any(1), :, self._steadiest].reshape(-1, 3))

    def score(self, edges: np.ndarray, usable: np.ndarray, *, colour_blind: bool) -> None:
        """Multiply each edge's score by how much it has the colours of its own probe, if that is `usable`."""
        _score(edges, usable, self.recent, self.lasting, self.steadiness, self.enclosed, self.plain, colour_blind)

    def familiar(self, beside: np.ndarray) -> np.ndarray:
        """How much edges with these (N, 2, 3) colours inside and outside look like any part of the outline, 0 to 1."""
        score, tolerance = np.zeros(len(beside)), tuple(1.6 * each for each in LASTING)
        for side in np.flatnonzero(self.steadiness.any(1)):
            for regions in ([INSIDE, BEZEL], [BEZEL, OUTSIDE]) if self.has_bezel[side] else ([INSIDE, OUTSIDE],):
                weights = (self.steadiness[side, regions] / self.steadiness[side].max()) ** 3
                similar = similarities(beside[:, None], self.lasting[side, 4::8][:, regions], tolerance)
                score = np.maximum(score, (similar * weights).max((1, 2)))
        return np.minimum(1.5 * score, 1)

    def updated(self, edges: np.ndarray, outer_bezels: np.ndarray) -> "OutlineColours":
        """With edges that are known to be the outline. `outer_bezels` are the sides whose bezel may be background."""
        lasting, steadiness = self.lasting.copy(), self.steadiness.copy()
        _learn(edges, lasting, steadiness)
        unsteady = outer_bezels & (steadiness[:, BEZEL] < MIN_BEZEL_STEADINESS)
        # If the bezel keeps its colour on the other sides, this one has slipped off it, and must stay a poor match.
        if not self.enclosed or np.count_nonzero(unsteady & self.has_bezel) > 1:
            steadiness[unsteady, BEZEL] = 0
        return OutlineColours(_spread(edges, self.recent.copy()), lasting, steadiness, self.plain)

    def relit(self, edges: np.ndarray) -> "OutlineColours | None":
        """The colours under new light, if these edges show a change that light could cause."""
        before, steadiest = self.lasting[edges["side"], edges["sample"]], self._steadiest
        colour, change = median(before[:, steadiest]), median(edges["colours"] - before)
        if similarities(colour + change[steadiest], colour, RELIT) < 0.3:
            return None
        # A bezel is lit, and mirrors its surroundings, differently on each side.
        changes = np.tile(change, (4, 1, 1, 1))
        for side in np.flatnonzero(self.enclosed & (np.bincount(edges["side"], minlength=4) > SAMPLES / 2)):
            own = median((edges["colours"] - before)[edges["side"] == side])
            if similarities(colour + own[steadiest], colour + change[steadiest], RELIT) > 0.3:
                changes[side] = own
        colours = self.lasting + changes
        return replace(self, recent=colours, lasting=colours, plain=self.plain and _is_plain(edges))

    @property
    def _steadiest(self) -> int:
        return int(self.steadiness.sum(0).argmax())


@compiled_inner
def _similarity(colour: np.ndarray, known: np.ndarray, tolerance: Tolerance) -> float:
    """1 for the same colour, falling to 0. Brightness may differ more than hue, since exposure scales all channels."""
    seen, level = abs(colour[0]), abs(known[0])
    gain = min(max((seen + 8) / (level + 8), 0.6), 1.6)
    off = ((seen - level) / (tolerance[0] + tolerance[1] * max(level, seen))) ** 2
    hue = (colour[1] - gain * known[1]) ** 2 + (colour[2] - gain * known[2]) ** 2
    return 1 / (1 + (off + hue / (tolerance[2] + tolerance[3] * level) ** 2) / 4) ** 2


def similarities(colours: np.ndarray, known: np.ndarray, tolerance: Tolerance) -> np.ndarray:
    """Of (..., 3) colours that broadcast."""
    pairs = np.empty((2, *np.broadcast_shapes(colours.shape, known.shape)))
    pairs[0], pairs[1] = colours, known
    return _similarities(pairs.reshape(2, -1, 3), tolerance).reshape(pairs.shape[1:-1])


@compiled
def _similarities(pairs: np.ndarray, tolerance: Tolerance) -> np.ndarray:
    out = np.empty(pairs.shape[1])
    for i in range(len(out)):
        out[i] = _similarity(pairs[0, i], pairs[1, i], tolerance)
    return out


@compiled_inner
def _contrasts(colours: np.ndarray) -> tuple[float, float]:
    """The smaller and the larger of the steps from inside to the bezel, and from the bezel to outside."""
    inner = outer = 0.0
    for channel in range(3):
        inner += (colours[BEZEL, channel] - colours[INSIDE, channel]) ** 2
        outer += (colours[OUTSIDE, channel] - colours[BEZEL, channel]) ** 2
    return math.sqrt(min(inner, outer)), math.sqrt(max(inner, outer))


@compiled
def _score(
    edges: np.ndarray,
    usable: np.ndarray,
    recent: np.ndarray,
    lasting: np.ndarray,
    steadiness: np.ndarray,
    enclosed: bool,
    plain: bool,
    colour_blind: bool,
) -> None:
    for i in range(len(edges)):
        edge = edges[i]
        side, sample, colours = edge["side"], edge["sample"], edge["colours"]
        (fainter, bolder), steady = _contrasts(colours), steadiness[side]
        # A neighbour of the true place shares only one of a bezel's two edges.
        edge["score"] *= usable[side, sample] * (1 - 0.65 * (steady[BEZEL] > 0) / (1 + (fainter / 6) ** 2))
        if colour_blind or not usable[side, sample]:
            continue
        known = same = 0.0
        for region in range(3):
            long_term = _similarity(colours[region], lasting[side, sample, region], LASTING)
            short_term = _similarity(colours[region], recent[side, sample, region], RECENT)
            if enclosed and region == BEZEL:  # Or a side that slipped off its bezel would soon learn the new place.
                short_term *= min(2 * long_term, 1.0)
            known = max(
                known, max(long_term, short_term) * (steady[region] / max(steady[0], steady[1], steady[2])) ** 3
            )
            same += short_term * steady[region] / (steady[0] + steady[1] + steady[2])
        edge["score"] *= (0.08 + 0.92 * known) * (0.65 + 0.35 * same)
        # Any gentle slope fits the model of an edge, but a bold edge seldom fades to one within a frame.
        edge["score"] *= 1 - 0.6 / (1 + (bolder / (0.15 * _contrasts(recent[side, sample])[1] + 0.1)) ** 4)
        if plain:  # An edge with another shade just behind it is the far edge of a neighbour, as on a box.
            edge["score"] *= 0.1 + 0.9 * min(1.4 * _similarity(edge["deeper"], colours[INSIDE], PLAIN), 1.0)


@compiled
def _learn(edges: np.ndarray, lasting: np.ndarray, steadiness: np.ndarray) -> None:
    change = np.zeros((4, 3))
    for i in range(len(edges)):
        side, sample, colours = edges[i]["side"], edges[i]["sample"], edges[i]["colours"]
        for region in range(3):
            known = lasting[side, sample, region]
            kept = _similarity(colours[region], known, LASTING)
            change[side, region] += (kept - steadiness[side, region]) / SAMPLES
            for channel in range(3):
                known[channel] += (0.01 + 0.05 * kept) * (colours[region, channel] - known[channel])
    for side in range(4):
        for region in range(3):
            if steadiness[side, region] > 0:  # Quick to learn that a colour changes, slow to believe that it lasts.
                steadiness[side, region] += (0.1 if change[side, region] < 0 else 0.01) * change[side, region]


def _is_plain(edges: np.ndarray) -> bool:
    return bool(np.sum(similarities(edges["deeper"], edges["colours"][:, INSIDE], PLAIN) > 0.5) > 0.8 * len(edges))


@compiled
def _spread(edges: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """Give each probe the colours of the nearest of these edges on its side, which are in the probes' order."""
    for i in range(len(edges)):
        edge, first, end = edges[i], 0, SAMPLES
        if i and edges[i - 1]["side"] == edge["side"]:
            first = (edges[i - 1]["sample"] + edge["sample"]) // 2 + 1
        if i + 1 < len(edges) and edges[i + 1]["side"] == edge["side"]:
            end = (edges[i + 1]["sample"] + edge["sample"]) // 2 + 1
        for sample in range(first, end):
            for k in range(9):
                colours[edge["side"], sample, k // 3, k % 3] = edge["colours"][k // 3, k % 3]
    return colours
