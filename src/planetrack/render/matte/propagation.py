"""Carrying an occluder's mask from one frame to its neighbour, on the canvas, in a few milliseconds.

Each pixel near the mask gets log-odds of being covered, from optical flow, from colour models, and from frames whose
labels are known. A Potts model that prefers to cut along edges then labels it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from planetrack.render.canvas import blurred, largest
from planetrack.support.compiled import compiled_nogil

# Distances are in pixels of the canvas, and colours in levels of luma, with the chromas scaled by this.
CHROMA_GAIN = 2.0
# How far outside the carried mask, and inside it, a label may change in one frame.
GROWTH_PX, SHRINKAGE_PX = 24, 14
# Beyond this, it stays if the flow and the colour agree with it.
NEAR_PX = 4
# Patches match to within this many levels, plus this share of their gradient for the track's jitter.
MATCH_LEVELS, MATCH_SLOPE = 5.0, 0.35
# The local colour model samples the previous frame this far around, at this step, with this bandwidth.
LOCAL_REACH_PX, LOCAL_STEP_PX, LOCAL_LEVELS = 12, 4, 12.0
# The global one is a histogram with these bins of luma and the two chromas, and another of fine detail.
BINS, DETAIL_BINS = (16, 64, 64), 16
# They learn the surface from this far around the occluder. The rest of it counts for this share.
SURROUND_PX, FAR_SHARE = 40, 0.15
UNSEEN_COUNT = 0.3
# A pixel has changed, or has no match, at these differences. An edge is at rest while under this share of it changes.
CHANGED_LEVELS, UNMATCHED_LEVELS, RESTING_SHARE = 14.0, 40.0, 0.02
# The most that each cue adds to the log-odds. First the label that the flow carries, and more if its patch matches.
CARRIED_ODDS, MOVED_ODDS = 1.0, 4.0
LOCAL_ODDS, COLOUR_ODDS, DETAIL_ODDS = 2.0, 1.75, 2.2
# A match in place: with the previous frame, with the occluder in a key frame, and with the surface in one.
STILL_ODDS, FRONT_ODDS, BACK_ODDS = 2.5, 2.5, 4.5
# Where the surface is not changing: for being unlike it, and for being roughly like it.
UNLIKE_ODDS, LIKE_ODDS = 1.5, 3.0
# The cost of a cut between two like pixels, and between any two; and the contrast that halves the first.
CUT_COST, MIN_CUT_COST, CUT_LEVELS = 4.0, 0.5, 8.0
SWEEPS = 2
CERTAIN = 100.0


class Colours:
    """One view of the canvas, as propagation reads it. `tone` is (H, W, 3), from 0 to about 1."""

    def __init__(self, tone: np.ndarray, gain: float) -> None:
        scales = 255 * gain * np.array([1, CHROMA_GAIN, CHROMA_GAIN])
        matrix = np.column_stack([np.diag(scales), [0, *(128 - scales[1:] / 2)]])
        self.values = blurred(cv2.transform(cv2.cvtColor(tone, cv2.COLOR_RGB2YCrCb), matrix), 0.6)

    @cached_property
    def grey(self) -> np.ndarray:
        return cv2.convertScaleAbs(cv2.extractChannel(self.values, 0))

    @cached_property
    def bins(self) -> np.ndarray:
        """(H, W) flat indices into a histogram of `BINS`."""
        return _bins(self.values)

    @cached_property
    def detail(self) -> np.ndarray:
        """(H, W) bins of fine contrast. The least nearby is taken, so that an edge gives a smooth side none."""
        luma = cv2.extractChannel(self.values, 0)
        contrast = cv2.erode(cv2.blur(cv2.absdiff(luma, blurred(luma, 1.5)), (5, 5)), np.ones((5, 5), np.uint8))
        return np.minimum(cv2.convertScaleAbs(cv2.sqrt(np.abs(contrast)), alpha=5), DETAIL_BINS - 1)


@dataclass(frozen=True, eq=False)
class Labelled:
    colours: Colours
    mask: np.ndarray  # (H, W) boolean: covered.

    @cached_property
    def depth(self) -> np.ndarray:
        return signed_distance(self.mask)

    @cached_property
    def _edge(self) -> np.ndarray:
        return np.flatnonzero(np.abs(self.depth) < 4)

    def overlooked(self, other: "Labelled") -> bool:
        """Whether most of another frame's occluder is in this one too, unlabelled."""
        alike = largest(cv2.absdiff(self.colours.values, other.colours.values)) < CHANGED_LEVELS
        return bool((alike & other.mask & ~self.mask).sum() > other.mask.sum() / 2)

    def rests_in(self, colours: Colours) -> bool:
        """Whether another view is the same along the mask's edge."""
        ours, theirs = (each.values.reshape(-1, 3)[self._edge] for each in (self.colours, colours))
        return bool((largest(np.abs(ours - theirs)) > CHANGED_LEVELS).sum() <= RESTING_SHARE * len(ours))


class Appearance:
    """What key frames show of the occluder and of the surface. The nearest in time comes first."""

    def __init__(self, keys: Sequence[Labelled], plane: np.ndarray) -> None:
        self.images = np.stack([key.colours.values for key in keys])
        self.depths = np.stack([key.depth for key in keys])
        bins, detail = np.stack([key.colours.bins for key in keys]), np.stack([key.colours.detail for key in keys])
        sides = self.depths > 1.5, plane & (self.depths < -2) & (self.depths > -SURROUND_PX)
        colours = [_histogram(bins[side]) for side in sides]
        # A colour that no key shows is likelier the surface's, which may play.
        colours[1] += FAR_SHARE * _histogram(bins[plane & (self.depths <= -SURROUND_PX)]) + UNSEEN_COUNT
        details = [np.bincount(detail[side], minlength=DETAIL_BINS) + 20 for side in sides]
        details = [counts / counts.sum() for counts in details]
        # Colours are counted, and not normalised: a small patch of the surface may have the occluder's very colour.
        self._colour_odds = COLOUR_ODDS * np.clip(np.log(colours[0] / colours[1]) / 2.5, -1, 1).astype(np.float32)
        self._detail_odds = DETAIL_ODDS * np.clip(np.log(details[0] / details[1]) / 2, -1, 1).astype(np.float32)

    def odds(self, colours: Colours) -> np.ndarray:
        """(H, W) log-odds that each pixel is the occluder's, by its look alone."""
        return self._colour_odds.take(colours.bins) + self._detail_odds.take(colours.detail)


def signed_distance(mask: np.ndarray) -> np.ndarray:
    """Pixels to the mask's edge, positive inside it."""
    inside, outside = (cv2.distanceTransform(side.view(np.uint8), cv2.DIST_L2, 3) for side in (mask, ~mask))
    return np.clip(inside - outside, -1000, 1000) + (np.float32(0.5) - mask)


def propagate(previous: Labelled, colours: Colours, appearance: Appearance) -> tuple[np.ndarray, int]:
    """The boolean mask in a neighbouring frame, and how many of the occluder's pixels the flow could not match."""
    dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    dis.setFinestScale(1)
    return _relabelled(previous, colours, dis.calc(colours.grey, previous.colours.grey, np.zeros(0)), appearance, False)


def refine(key: Labelled, appearance: Appearance) -> np.ndarray:
    """The segmenter's mask, moved onto the edge that the other cues give. `key` is the appearance's first."""
    return _relabelled(key, key.colours, np.zeros((*key.mask.shape, 2), np.float32), appearance, True)[0]


def _relabelled(
    previous: Labelled, colours: Colours, flow: np.ndarray, appearance: Appearance, is_same: bool
) -> tuple[np.ndarray, int]:
    """A frame's match with itself says nothing, so with `is_same` that is left out."""
    keys = appearance.images[int(is_same) :], appearance.depths[int(is_same) :]
    odds, unmatched = _log_odds(
        colours.values, previous.colours.values, previous.depth, flow, appearance.odds(colours), *keys, is_same
    )
    return cv2.medianBlur((_potts(odds, colours.values) > 0).view(np.uint8), 5).view(bool), unmatched


def _histogram(bins: np.ndarray) -> np.ndarray:
    """Smoothed, flat, and with a floor for colours that were never seen."""
    counts = np.bincount(bins, minlength=np.prod(BINS)).astype(np.float32)
    smooth = cv2.blur(counts.reshape(BINS[0], -1), (1, 3)).reshape(-1, BINS[2])
    return blurred(smooth, 1.0).ravel() + 2e-5 * max(len(bins), 500)


@compiled_nogil
def _bins(values: np.ndarray) -> np.ndarray:
    bins = np.zeros(values.shape[:2], np.intp)
    for y in range(values.shape[0]):
        for x in range(values.shape[1]):
            for channel, count in enumerate(BINS):
                bins[y, x] = bins[y, x] * count + min(max(int(values[y, x, channel] * count / 256), 0), count - 1)
    return bins


@compiled_nogil
def _gap(first: np.ndarray, y: int, x: int, second: np.ndarray, v: int, u: int) -> float:
    """The squared distance between two pixels' colours."""
    return (
        (first[y, x, 0] - second[v, u, 0]) ** 2
        + (first[y, x, 1] - second[v, u, 1]) ** 2
        + (first[y, x, 2] - second[v, u, 2]) ** 2
    )


@compiled_nogil
def _patch_gap(image: np.ndarray, y: int, x: int, other: np.ndarray, v: int, u: int) -> float:
    """The mean of `_gap` over two small patches."""
    gap = 2 * _gap(image, y, x, other, v, u)
    for step in range(-1, 2, 2):
        gap += _gap(image, y + step, x, other, v + step, u) + _gap(image, y, x + step, other, v, u + step)
    return gap / 6


@compiled_nogil
def _match(gap: float, tolerance: float) -> float:
    """From 0 to 1."""
    return 1 / (1 + (gap / tolerance) ** 2)


@compiled_nogil
def _tolerance(image: np.ndarray, y: int, x: int) -> float:
    slope = (_gap(image, y, x - 1, image, y, x + 1) + _gap(image, y - 1, x, image, y + 1, x)) / 4
    return MATCH_LEVELS**2 + MATCH_SLOPE**2 * slope


@compiled_nogil
def _within(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@compiled_nogil
def _local_odds(image: np.ndarray, y: int, x: int, other: np.ndarray, depth: np.ndarray, v: int, u: int) -> float:
    """By kernel densities of the colours on either side of the edge, around (u, v) in another frame."""
    front = back = fronts = backs = 0.0
    for row in range(max(v - LOCAL_REACH_PX, 0), min(v + LOCAL_REACH_PX + 1, depth.shape[0]), LOCAL_STEP_PX):
        for column in range(max(u - LOCAL_REACH_PX, 0), min(u + LOCAL_REACH_PX + 1, depth.shape[1]), LOCAL_STEP_PX):
            weight = 1 / (1 + _gap(image, y, x, other, row, column) / LOCAL_LEVELS**2) ** 2
            if depth[row, column] > 1:
                front, fronts = front + weight, fronts + 1
            elif depth[row, column] < -2:
                back, backs = back + weight, backs + 1
    if min(fronts, backs) == 0:
        return 0.0
    odds = np.log((front / fronts + 0.002) / (back / backs + 0.002))
    return _within(odds, LOCAL_ODDS) * min(fronts, backs) / (min(fronts, backs) + 2)


@compiled_nogil
def _stillness(image: np.ndarray, key: np.ndarray, key_depth: np.ndarray, depth: np.ndarray) -> float:
    """From 0 to 1: how much of the surface around the occluder is as it was in a key frame."""
    alike, count = 0.0, 10.0
    for y in range(1, depth.shape[0] - 1, 4):
        for x in range(1, depth.shape[1] - 1, 4):
            if -2 * GROWTH_PX < depth[y, x] < -6 and key_depth[y, x] < -3:
                alike += _match(_patch_gap(image, y, x, key, y, x), 4 * _tolerance(image, y, x))
                count += 1
    return min(max((alike / count - 0.6) / 0.25, 0), 1)


@compiled_nogil
def _log_odds(
    image: np.ndarray,
    previous: np.ndarray,
    depth: np.ndarray,
    flow: np.ndarray,
    colour_odds: np.ndarray,
    keys: np.ndarray,
    key_depths: np.ndarray,
    is_same: bool,
) -> tuple[np.ndarray, int]:
    """`depth` is the previous mask's signed distance, and `flow` leads from this frame to that one."""
    height, width = depth.shape
    odds, unmatched = np.zeros((height, width), np.float32), 0
    stillness = np.zeros(len(keys))
    for index in range(len(keys)):
        stillness[index] = _stillness(image, keys[index], key_depths[index], depth)
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            v = min(max(int(y + flow[y, x, 1] + 0.5), 1), height - 2)
            u = min(max(int(x + flow[y, x, 0] + 0.5), 1), width - 2)
            carried = depth[v, u]
            unmatched += carried > 2 and _gap(image, y, x, previous, v, u) > UNMATCHED_LEVELS**2
            if carried < -GROWTH_PX or (carried > SHRINKAGE_PX and colour_odds[y, x] > 0):
                odds[y, x] = CERTAIN if carried > 0 else -CERTAIN
                continue
            tolerance = _tolerance(image, y, x)
            moved = _match(_patch_gap(image, y, x, previous, v, u), tolerance)
            if moved > 0.5 and abs(carried) > NEAR_PX and carried * colour_odds[y, x] > 0:
                odds[y, x] = CERTAIN if carried > 0 else -CERTAIN
                continue
            still = 0.0 if is_same else _match(_patch_gap(image, y, x, previous, y, x), tolerance)
            total = colour_odds[y, x] + STILL_ODDS * still * _within(depth[y, x], 1)
            total += (CARRIED_ODDS + MOVED_ODDS * moved) * _within(carried / (5 if is_same else 2.5), 1)
            if abs(carried) < LOCAL_REACH_PX:
                total += _local_odds(image, y, x, previous, depth, v, u)
            front = back = expected = seen = 0.0
            for index in range(len(keys)):
                gap = _patch_gap(image, y, x, keys[index], y, x)
                match = _match(gap, tolerance)
                if key_depths[index, y, x] > 0:
                    front = max(front, match)
                else:
                    back, expected = max(back, match), max(expected, stillness[index])
                    seen = max(seen, _match(gap, 9 * tolerance))
            odds[y, x] = total + FRONT_ODDS * front - BACK_ODDS * back
            odds[y, x] += expected * (UNLIKE_ODDS * (1 - seen) - LIKE_ODDS * seen)
    return odds, unmatched


@compiled_nogil
def _potts(odds: np.ndarray, image: np.ndarray) -> np.ndarray:
    """Log-odds whose signs are the labels of least cost, by min-sum belief propagation along rows and columns."""
    height, width = odds.shape
    belief = odds.copy()
    costs = np.zeros((2, height, width), np.float32)  # Of a cut to the right of each pixel, and below it.
    for axis in range(2):
        for y in range(height - axis):
            for x in range(width - 1 + axis):
                v, u = y + axis, x + 1 - axis
                if min(abs(odds[y, x]), abs(odds[v, u])) < CERTAIN:
                    costs[axis, y, x] = MIN_CUT_COST + CUT_COST / (1 + _gap(image, y, x, image, v, u) / CUT_LEVELS**2)
    messages = np.zeros((2, 2, height, width), np.float32)  # Across each cut: onwards, and backwards.
    for sweep in range(2 * SWEEPS):
        way = sweep % 2
        for row in range(height):
            for column in range(width):
                y, x = (height - 1 - row, width - 1 - column) if way else (row, column)
                for axis in range(2):
                    if costs[axis, y, x] > 0:
                        source, target = (y, x), (y + axis, x + 1 - axis)
                        if way:
                            source, target = target, source
                        message = _within(belief[source] - messages[1 - way, axis, y, x], costs[axis, y, x])
                        belief[target] += message - messages[way, axis, y, x]
                        messages[way, axis, y, x] = message
    return belief
