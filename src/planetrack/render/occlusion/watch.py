"""The cheap test: does the plane still look as it did?

A change inside the plane proves nothing, since a screen may be playing. But whatever covers the plane has come in
over its rim, which is the thin band just outside. So only a change that reaches a broken rim is suspect.
"""

from dataclasses import dataclass

import cv2
import numpy as np

# The plane is watched on a square canvas, with a margin all round.
CANVAS_PX = 224
MARGIN_PX = 28
INSIDE = np.s_[MARGIN_PX:-MARGIN_PX, MARGIN_PX:-MARGIN_PX]
# A place on the rim is whole if any of this many pixels outwards is unchanged: a bezel may be thin, or blurred into.
RIM_DEPTH_PX = 5
# In 8-bit levels, beyond the range of the neighbouring pixels: above noise and compression, below most occluders.
CHANGE_LEVELS = 11
# Light and reflections drift, so unchanged pixels follow the footage by this share a frame.
FOLLOW_RATE = 0.25
# Added to both sides of an exposure's ratio, so that noise in the shadows does not set it.
BLACK_LEVELS = 16
# A shadow, or an exposure that changed while the plane was covered, scales a colour by
# a gain in this range, and a reflection adds up to this much white.
SHADOW_GAINS = (0.4, 1.5)
MAX_REFLECTION_LEVELS = 80
# What is left over, by brightness. Highlights get more room, since clipping changes their hue.
REPLACED_LEVELS = ((150, 200), (20, 60))
SPECK = np.ones((3, 3), np.uint8)
SHORTEST_BREAK = np.ones((1, 5), np.uint8)
# A change must reach in over about a fingertip's area to be suspect, and over more if light could explain it.
MIN_REPLACED_PX, MIN_CHANGED_PX = 30, 100
# A change this near a broken rim, or the picture's edge, has come in there.
ENTRY_PX = 4
# The exposure is followed only while this many of the sampled pixels are steady.
MIN_WITNESSES = 20
# Blur excuses a change over at most this distance.
MAX_SLACK_PX = 7


@dataclass(frozen=True, eq=False)
class Sighting:
    """Boolean maps of the plane's own pixels on the canvas."""

    seen: np.ndarray  # In the picture.
    changed: np.ndarray
    replaced: np.ndarray  # Changed in a way that neither a shadow nor a reflection explains.
    breaks: np.ndarray  # On the border, beside a broken rim.
    whole: np.ndarray  # On the border, beside an unbroken rim.
    ways_in: np.ndarray  # Changed, and near a break or the picture's edge.


class Watch:
    """Keeps a clean plate of the plane and its rim. Canvases are uint8 RGB, with a map of what is in the picture."""

    def __init__(self, canvas: np.ndarray, seen: np.ndarray) -> None:
        self._plate: np.ndarray = canvas.astype(np.float32)
        self._known, self._steady = seen.copy(), seen.copy()
        self._seen, self._watched = seen, np.zeros_like(seen)
        outer = MARGIN_PX - RIM_DEPTH_PX
        self._watched[outer:-outer, outer:-outer] = True

    def look(self, canvas: np.ndarray, seen: np.ndarray, slack_px: float, *, still: bool) -> Sighting:
        """`slack_px` is how far blur may have moved things. A plane must be `still` to tell the exposure."""
        image, self._seen = canvas.astype(np.float32), seen
        witnesses = self._steady & seen & self._watched
        witnesses[MARGIN_PX - 2 : 2 - MARGIN_PX, MARGIN_PX - 2 : 2 - MARGIN_PX] &= still
        sparse = witnesses[::3, ::3]
        if sparse.sum() > MIN_WITNESSES:
            ratios = (image[::3, ::3][sparse] + BLACK_LEVELS) / (self._plate[::3, ::3][sparse] + BLACK_LEVELS)
            gain = np.median(ratios, axis=0)
            self._plate = cv2.transform(self._plate, np.column_stack([np.diag(gain), (gain - 1) * BLACK_LEVELS]))
        if (new := seen & ~self._known).any():
            self._plate[new], self._known = image[new], self._known | new

        side = 2 * min(int(1.5 + slack_px), MAX_SLACK_PX) + 1
        reach, plate = np.ones((side, side), np.uint8), cv2.convertScaleAbs(np.maximum(self._plate, 0))
        excess = cv2.max(cv2.subtract(canvas, cv2.dilate(plate, reach)), cv2.subtract(cv2.erode(plate, reach), canvas))
        changed = seen & (cv2.inRange(excess, np.zeros(3), np.full(3, float(CHANGE_LEVELS))) == 0)
        self._steady = seen & ~changed

        # The rim is compared along its length only: across it, a range would take in both sides of the plane's edge.
        breaks, whole = np.zeros((2, *changed[INSIDE].shape), bool)
        for turns in range(4):
            rims = [np.ascontiguousarray(_rim(array, turns)) for array in (canvas, plate)]
            along = reach[:1]
            away = cv2.max(
                cv2.subtract(rims[0], cv2.dilate(rims[1], along)), cv2.subtract(cv2.erode(rims[1], along), rims[0])
            )
            broken, shown = (away.max(-1) > CHANGE_LEVELS).all(0), _rim(seen, turns).all(0)
            broken = cv2.morphologyEx(broken[None].view(np.uint8), cv2.MORPH_OPEN, SHORTEST_BREAK)[0] > 0
            np.rot90(breaks, turns)[0] |= broken & shown
            np.rot90(whole, turns)[0] |= ~broken & shown

        solid = cv2.morphologyEx(changed[INSIDE].view(np.uint8), cv2.MORPH_OPEN, SPECK) > 0
        replaced = np.zeros_like(solid)
        replaced[solid] = _is_replaced(image[INSIDE][solid], self._plate[INSIDE][solid])
        ways_in = solid & near(breaks | ~seen[INSIDE], ENTRY_PX)
        if ways_in.sum() < MIN_CHANGED_PX and (ways_in & replaced).sum() < MIN_REPLACED_PX:
            ways_in[:] = False
        return Sighting(seen[INSIDE], changed[INSIDE], replaced, breaks, whole, ways_in)

    def learn(self, canvas: np.ndarray, hidden: np.ndarray | None, *, confirmed: bool) -> None:
        """Follow the frame just looked at. If the segmenter has `confirmed` it, all that is not hidden is the plane."""
        following = self._steady & ~near(~self._steady, 1)
        if hidden is not None:
            shown = ~near(hidden, 4)
            following &= np.pad(shown, MARGIN_PX, "edge")
        cv2.accumulateWeighted(canvas, self._plate, FOLLOW_RATE, following.view(np.uint8))
        if confirmed:
            # Never the rim: a hand may be resting there, on its way in.
            taken = self._seen[INSIDE] if hidden is None else shown & self._seen[INSIDE]
            self._plate[INSIDE][taken] = canvas[INSIDE][taken]


def near(mask: np.ndarray, px: int) -> np.ndarray:
    return cv2.dilate(mask.astype(np.uint8), np.ones((2 * px + 1, 2 * px + 1), np.uint8)) > 0


def _is_replaced(colours: np.ndarray, plate: np.ndarray) -> np.ndarray:
    """Which of (N, 3) colours are far from the plate's under the best shadow, and under the best reflection."""
    gain = np.einsum("ij,ij->i", colours, plate) / (np.einsum("ij,ij->i", plate, plate) + 1)
    white = (colours - plate) @ np.full(3, 1 / 3, np.float32)
    misses = (
        colours - plate * gain.clip(*SHADOW_GAINS)[:, None],
        colours - plate - white.clip(0, MAX_REFLECTION_LEVELS)[:, None],
    )
    miss = np.sqrt(np.minimum(*(np.einsum("ij,ij->i", miss, miss) for miss in misses)))
    return miss > np.interp(np.minimum(colours, plate) @ np.full(3, 1 / 3), *REPLACED_LEVELS)


def _rim(canvas: np.ndarray, turns: int) -> np.ndarray:
    """(depth, length, ...) pixels outside one side."""
    return np.rot90(canvas, turns)[MARGIN_PX - RIM_DEPTH_PX : MARGIN_PX, MARGIN_PX:-MARGIN_PX]
