"""The colours beside the target's outline, by which it is told from other edges."""

from dataclasses import dataclass, replace

import numpy as np

from planetrack.measure.outline.edges import BEZEL, INSIDE, OUTSIDE, SAMPLES, Edges
from planetrack.support.compiled import compiled

# Tolerances of brightness, in grey levels and as a share of it, and then of hue in the same two terms:
LASTING = np.array([14.0, 0.19, 3.5, 0.025])  # over a whole shot,
RECENT = np.array([5.0, 0.04, 2.5, 0.015])  # from one frame to the next,
RELIT = np.array([12.0, 0.2, 7.0, 0.05])  # across a change of light,
PLAIN = np.array([2.5, 0.018, 5.0, 0.03])  # and between two places on one plain surface.
# A bezel that keeps its colour less than this was the background's.
MIN_BEZEL_STEADINESS = 0.45


@dataclass(frozen=True, eq=False)
class OutlineColours:
    recent: np.ndarray  # (4, SAMPLES, 3 regions, 3 channels) when last seen.
    lasting: np.ndarray  # The same, averaged over many frames.
    # (4, 3) how far each region keeps its colour: a bezel or paper does, a background not. 0 where there is none.
    steadiness: np.ndarray
    plain: bool  # Whether the surface has one colour from its edges inwards.

    @staticmethod
    def learn(edges: Edges, has_bezel: np.ndarray) -> "OutlineColours":
        """From the outline's edges in the reference frame. `has_bezel` says which of the four sides have a bezel."""
        colours, steadiness = _spread(edges, np.zeros((4, SAMPLES, 3, 3))), np.zeros((4, 3))
        for side in np.unique(edges.side):
            # A colour that runs all around the target is likely to belong to it.
            usual = np.median(edges.colours[edges.side == side], axis=0)
            steadiness[side] = 0.2 + 0.6 * alike(edges.colours, usual, LASTING).mean(0)
        steadiness[:, BEZEL] = (steadiness[:, BEZEL] + 0.2) * has_bezel
        return OutlineColours(colours, colours, steadiness, not has_bezel.all() and _is_plain(edges))

    @property
    def has_bezel(self) -> np.ndarray:
        return self.steadiness[:, BEZEL] > 0

    @property
    def framed(self) -> bool:
        return bool(self.has_bezel.sum() >= 3)

    @property
    def own(self) -> np.ndarray:
        """The (3,) colour that is most surely the target's."""
        return np.median(self.lasting[self.steadiness.any(1), :, self._steadiest].reshape(-1, 3), axis=0)

    def score(self, edges: Edges) -> np.ndarray:
        """How much each edge has the colours of its own probe, 0 to 1."""
        at, steadiness = (edges.side, edges.sample), self.steadiness[edges.side]
        lasting, recent = alike(edges.colours, self.lasting[at], LASTING), alike(edges.colours, self.recent[at], RECENT)
        if self.framed:  # Or else a side that had slipped off its frame would soon take the new place for its own.
            recent[:, BEZEL] *= np.minimum(2 * lasting[:, BEZEL], 1)
        known = (np.maximum(lasting, recent) * (steadiness / steadiness.max(1, keepdims=True)) ** 3).max(1)
        same = (recent * steadiness).sum(1) / steadiness.sum(1)
        score = (0.08 + 0.92 * known) * (0.65 + 0.35 * same)
        score *= self.bounded(edges)
        contrasts, before = _contrasts(edges.colours), _contrasts(self.recent)[at]
        # Any gentle slope fits the model of an edge, but a bold edge seldom fades to one within a frame.
        score *= 1 - 0.6 / (1 + (contrasts.max(1) / (0.15 * before.max(1) + 0.1)) ** 4)
        if self.plain:  # An edge with another shade just behind it is the far edge of a neighbour, as on a box.
            score *= 0.1 + 0.9 * np.minimum(1.4 * alike(edges.deeper, edges.colours[:, INSIDE], PLAIN), 1)
        return score

    def bounded(self, edges: Edges) -> np.ndarray:
        """1 where a bezel shows both its edges, and less for a neighbour of the true place, which shares only one."""
        return 1 - 0.65 * self.has_bezel[edges.side] / (1 + (_contrasts(edges.colours).min(1) / 6) ** 2)

    def familiar(self, beside: np.ndarray) -> np.ndarray:
        """How much edges with these (N, 2, 3) colours inside and outside look like any part of the outline, 0 to 1."""
        score = np.zeros(len(beside))
        for side in np.flatnonzero(self.steadiness.any(1)):
            for regions in ([INSIDE, BEZEL], [BEZEL, OUTSIDE]) if self.has_bezel[side] else ([INSIDE, OUTSIDE],):
                weights = (self.steadiness[side, regions] / self.steadiness[side].max()) ** 3
                likeness = alike(beside[:, None], self.lasting[side, 4::8][:, regions], 1.6 * LASTING)
                score = np.maximum(score, (likeness * weights).max((1, 2)))
        return np.minimum(1.5 * score, 1)

    def updated(self, edges: Edges, outer_bezels: np.ndarray) -> "OutlineColours":
        """With edges that are known to be the outline. `outer_bezels` are the sides whose bezel may be background."""
        at, lasting = (edges.side, edges.sample), self.lasting.copy()
        kept = alike(edges.colours, lasting[at], LASTING)
        lasting[at] += (0.01 + 0.05 * kept[..., None]) * (edges.colours - lasting[at])
        change = (np.arange(4)[:, None] == edges.side) @ (kept - self.steadiness[edges.side]) / SAMPLES
        # Quick to learn that a colour changes, slow to believe that it never will.
        steadiness = self.steadiness + np.where(change < 0, 0.1, 0.01) * change * (self.steadiness > 0)
        fickle = outer_bezels & (steadiness[:, BEZEL] < MIN_BEZEL_STEADINESS)
        # If the other sides of a frame keep their colour, this one has slipped off it, and must stay a poor match.
        if not self.framed or np.count_nonzero(fickle & self.has_bezel) > 1:
            steadiness[fickle, BEZEL] = 0
        return replace(self, recent=_spread(edges, self.recent), lasting=lasting, steadiness=steadiness)

    def relit(self, edges: Edges) -> "OutlineColours | None":
        """The colours under new light, if these edges show a change that light could cause."""
        before, steadiest = self.lasting[edges.side, edges.sample], self._steadiest
        colour, change = np.median(before[:, steadiest], axis=0), np.median(edges.colours - before, axis=0)
        if alike(colour + change[steadiest], colour, RELIT) < 0.3:
            return None
        # A frame is lit, and mirrors its surroundings, differently on each side.
        changes = np.tile(change, (4, 1, 1, 1))
        for side in np.flatnonzero(self.framed & (np.bincount(edges.side, minlength=4) > SAMPLES / 2)):
            own = np.median((edges.colours - before)[edges.side == side], axis=0)
            if alike(colour + own[steadiest], colour + change[steadiest], RELIT) > 0.3:
                changes[side] = own
        colours = self.lasting + changes
        return replace(self, recent=colours, lasting=colours, plain=self.plain and _is_plain(edges))

    @property
    def _steadiest(self) -> int:
        return int(self.steadiness.sum(0).argmax())


def alike(colours: np.ndarray, known: np.ndarray, tolerance: np.ndarray) -> np.ndarray:
    """1 for the same colour, falling to 0. Brightness may differ more than hue, since exposure scales all channels."""
    pairs = np.empty((2, *np.broadcast_shapes(colours.shape, known.shape)))
    pairs[0], pairs[1] = colours, known
    return _alike(pairs.reshape(2, -1, 3), tolerance).reshape(pairs.shape[1:-1])


@compiled
def _alike(pairs: np.ndarray, tolerance: np.ndarray) -> np.ndarray:
    likeness = np.empty(pairs.shape[1])
    for i in range(len(likeness)):
        seen, level = abs(pairs[0, i, 0]), abs(pairs[1, i, 0])
        gain = min(max((seen + 8) / (level + 8), 0.6), 1.6)
        off = ((seen - level) / (tolerance[0] + tolerance[1] * max(level, seen))) ** 2
        hue = (pairs[0, i, 1] - gain * pairs[1, i, 1]) ** 2 + (pairs[0, i, 2] - gain * pairs[1, i, 2]) ** 2
        likeness[i] = 1 / (1 + (off + hue / (tolerance[2] + tolerance[3] * level) ** 2) / 4) ** 2
    return likeness


def _contrasts(colours: np.ndarray) -> np.ndarray:
    """(..., 2) sizes of the steps from inside to the bezel, and from the bezel to outside."""
    steps = colours[..., 1:, :] - colours[..., :-1, :]
    return np.sqrt(np.vecdot(steps, steps))


def _is_plain(edges: Edges) -> bool:
    return bool(np.sum(alike(edges.deeper, edges.colours[:, INSIDE], PLAIN) > 0.5) > 0.8 * len(edges.side))


def _spread(edges: Edges, otherwise: np.ndarray) -> np.ndarray:
    """For every probe, the colours of the nearest of these edges on its side, if the side has any."""
    if not len(edges.side):
        return otherwise
    apart = np.abs(np.arange(SAMPLES)[:, None] - edges.sample) + SAMPLES * (np.arange(4)[:, None, None] != edges.side)
    return np.where((apart.min(2) < SAMPLES)[..., None, None], edges.colours[apart.argmin(2)], otherwise)
