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
from planetrack.support.compiled import compiled

# Distances are in pixels of the canvas, and colours in levels of luma, with the chromas scaled by this.
CHROMA_GAIN = 2.0
# How far outside the carried mask, and inside it, a label may change in one frame.
GROWTH_PX, SHRINKAGE_PX = 24, 14
# Patches match to within this many levels, plus this share of their gradient for the track's jitter.
MATCH_LEVELS, MATCH_SLOPE = 5.0, 0.35
# The local colour model samples the previous frame this far around, at this step, with this bandwidth.
LOCAL_REACH_PX, LOCAL_STEP_PX, LOCAL_LEVELS = 12, 4, 12.0
# The global one is a histogram with these bins of luma and the two chromas, and another of fine detail.
BINS, DETAIL_BINS = (16, 64, 64), 16
# They learn the surface from this far around the occluder.
SURROUND_PX = 40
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

    def rests_in(self, colours: Colours) -> bool:
        """Whether another view is the same along the mask's edge."""
        ours, theirs = (each.values.reshape(-1, 3)[self._edge] for each in (self.colours, colours))
        return bool((largest(np.abs(ours - theirs)) > CHANGED_LEVELS).sum() <= RESTING_SHARE * len(ours))


class Appearance:
    """What key frames show of the occluder and of the surface. The nearest in time comes first."""

    def __init__(self, keys: Sequence[Labelled], plane: np.ndarray) -> None:
        self.images = np.stack([key.colours.values for key in keys])
        self.depths = np.stack([key.depth for key in keys])
        sides = (
            [key.depth > 1.5 for key in keys],
            [plane & (key.depth < -2) & (key.depth > -SURROUND_PX) for key in keys],
        )
        colours, details = [], []
        for side in sides:
            pairs = [
                (key.colours.bins[where], key.colours.detail[where]) for key, where in zip(keys, side, strict=True)
            ]
            bins, detail = map(np.concatenate, zip(*pairs, strict=True))
            colours.append(_histogram(bins))
            details.append((np.bincount(detail, minlength=DETAIL_BINS) + 20) / (len(detail) + 20 * DETAIL_BINS))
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
    odds, unmatched = _log_odds(
        colours.values,
        previous.colours.values,
        previous.depth,
        dis.calc(colours.grey, previous.colours.grey, None),
        appearance.odds(colours),
        appearance.images,
        appearance.depths,
    )
    return cv2.medianBlur(_potts(odds, colours.values).view(np.uint8), 5).view(bool), unmatched


def _histogram(bins: np.ndarray) -> np.ndarray:
    """Smoothed, flat, and with a floor for colours that were never seen."""
    counts = np.bincount(bins, minlength=np.prod(BINS)).astype(np.float32)
    counts = cv2.blur(counts.reshape(BINS[0], -1), (1, 3)).reshape(-1, BINS[2])
    return blurred(counts, 1.0).ravel() + 2e-5 * max(len(bins), 500)


@compiled
def _bins(values: np.ndarray) -> np.ndarray:
    bins = np.zeros(values.shape[:2], np.intp)
    for y in range(values.shape[0]):
        for x in range(values.shape[1]):
            for channel, count in enumerate(BINS):
                bins[y, x] = bins[y, x] * count + min(max(int(values[y, x, channel] * count / 256), 0), count - 1)
    return bins


@compiled(inline="always")
def _gap(first: np.ndarray, y: int, x: int, second: np.ndarray, v: int, u: int) -> float:
    """The squared distance between two pixels' colours."""
    return (
        (first[y, x, 0] - second[v, u, 0]) ** 2
        + (first[y, x, 1] - second[v, u, 1]) ** 2
        + (first[y, x, 2] - second[v, u, 2]) ** 2
    )


@compiled(inline="always")
def _match(image: np.ndarray, y: int, x: int, other: np.ndarray, v: int, u: int, tolerance: float) -> float:
    """From 0 to 1: how alike two small patches are."""
    gap = 2 * _gap(image, y, x, other, v, u)
    for step in (-1, 1):
        gap += _gap(image, y + step, x, other, v + step, u) + _gap(image, y, x + step, other, v, u + step)
    return 1 / (1 + (gap / (6 * tolerance)) ** 2)


@compiled(inline="always")
def _tolerance(image: np.ndarray, y: int, x: int) -> float:
    slope = (_gap(image, y, x - 1, image, y, x + 1) + _gap(image, y - 1, x, image, y + 1, x)) / 4
    return MATCH_LEVELS**2 + MATCH_SLOPE**2 * slope


@compiled(inline="always")
def _within(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@compiled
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


@compiled
def _stillness(image: np.ndarray, key: np.ndarray, key_depth: np.ndarray, depth: np.ndarray) -> float:
    """From 0 to 1: how much of the surface around the occluder is as it was in a key frame."""
    alike, count = 0.0, 10.0
    for y in range(1, depth.shape[0] - 1, 4):
        for x in range(1, depth.shape[1] - 1, 4):
            if -2 * GROWTH_PX < depth[y, x] < -6 and key_depth[y, x] < -3:
                alike, count = alike + _match(image, y, x, key, y, x, 4 * _tolerance(image, y, x)), count + 1
    return min(max((alike / count - 0.6) / 0.25, 0), 1)


@compiled
def _log_odds(
    image: np.ndarray,
    previous: np.ndarray,
    depth: np.ndarray,
    flow: np.ndarray,
    colour_odds: np.ndarray,
    keys: np.ndarray,
    key_depths: np.ndarray,
) -> tuple[np.ndarray, int]:
    """`depth` is the previous mask's signed distance, and `flow` leads from this frame to that one."""
    height, width = depth.shape
    odds, unmatched = np.empty((height, width), np.float32), 0
    stillness = [_stillness(image, keys[index], key_depths[index], depth) for index in range(len(keys))]
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            v = min(max(int(y + flow[y, x, 1] + 0.5), 1), height - 2)
            u = min(max(int(x + flow[y, x, 0] + 0.5), 1), width - 2)
            carried = depth[v, u]
            unmatched += carried > 2 and _gap(image, y, x, previous, v, u) > UNMATCHED_LEVELS**2
            if not -GROWTH_PX < carried < SHRINKAGE_PX:
                odds[y, x] = CERTAIN if carried > 0 else -CERTAIN
                continue
            tolerance = _tolerance(image, y, x)
            still = _match(image, y, x, previous, y, x, tolerance)
            moved = _match(image, y, x, previous, v, u, tolerance)
            total = colour_odds[y, x] + STILL_ODDS * still * _within(depth[y, x], 1)
            total += (CARRIED_ODDS + MOVED_ODDS * moved) * _within(carried / 2.5, 1)
            if abs(carried) < LOCAL_REACH_PX:
                total += _local_odds(image, y, x, previous, depth, v, u)
            front = back = expected = seen = 0.0
            for index in range(len(keys)):
                match = _match(image, y, x, keys[index], y, x, tolerance)
                if key_depths[index, y, x] > 0:
                    front = max(front, match)
                else:
                    back, expected = max(back, match), max(expected, stillness[index])
                    seen = max(seen, _match(image, y, x, keys[index], y, x, 9 * tolerance))
            odds[y, x] = total + FRONT_ODDS * front - BACK_ODDS * back
            odds[y, x] += expected * (UNLIKE_ODDS * (1 - seen) - LIKE_ODDS * seen)
    odds[0], odds[-1] = odds[1], odds[-2]
    odds[:, 0], odds[:, -1] = odds[:, 1], odds[:, -2]
    return odds, unmatched


@compiled
def _potts(odds: np.ndarray, image: np.ndarray) -> np.ndarray:
    """The labels of least cost, by min-sum belief propagation along rows and columns."""
    height, width = odds.shape
    belief = odds.copy()
    costs = np.zeros((2, height, width), np.float32)  # Of a cut to the right of each pixel, and below it.
    for y in range(height):
        for x in range(width):
            for axis, (v, u) in enumerate(((y, x + 1), (y + 1, x))):
                if v < height and u < width and min(abs(odds[y, x]), abs(odds[v, u])) < CERTAIN:
                    costs[axis, y, x] = MIN_CUT_COST + CUT_COST / (1 + _gap(image, y, x, image, v, u) / CUT_LEVELS**2)
    onward, backward = np.zeros_like(costs), np.zeros_like(costs)  # Messages across each cut.
    for _ in range(SWEEPS):
        for y in range(height):
            for x in range(width):
                for axis, (v, u) in enumerate(((y, x + 1), (y + 1, x))):
                    if costs[axis, y, x] > 0:
                        message = _within(belief[y, x] - backward[axis, y, x], costs[axis, y, x])
                        belief[v, u] += message - onward[axis, y, x]
                        onward[axis, y, x] = message
        for y in range(height - 1, -1, -1):
            for x in range(width - 1, -1, -1):
                for axis, (v, u) in enumerate(((y, x + 1), (y + 1, x))):
                    if costs[axis, y, x] > 0:
                        message = _within(belief[v, u] - onward[axis, y, x], costs[axis, y, x])
                        belief[y, x] += message - backward[axis, y, x]
                        backward[axis, y, x] = message
    return belief > 0
