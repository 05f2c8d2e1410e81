"""One track between two keys, from a leg that left each of them.

A leg is exact at its own key, and how far it misses the other tells how far it may be believed. If the keys merely
mark slightly different points of the surface, that difference is spread evenly over the frames between them.
"""

from dataclasses import replace

import numpy as np

from planetrack.geometry.homography import UNIT_SQUARE, quad_from_square, warp_points
from planetrack.geometry.quad import corner_error, is_convex
from planetrack.shot.leg import Sample, Samples
from planetrack.trackers.base import LOST, Estimate, Status

# Two legs this close hold the same place.
AGREE_PX = 2.5
# Share of the frames on which both legs must keep one offset, for it to be the keys' own.
STEADY_SHARE = 0.9
# It is looked for only if both track this share of the frames, and is at most this share of the quad's size.
MIN_SHARED, MAX_OFFSET = 0.1, 0.5
# The error of a leg at full confidence, and the extra error of a coarse one.
BEST_PX, COARSE_PX = 0.2, 5.0

Estimates = dict[int, Estimate]


def blended(forward: Samples, backward: Samples, first: int, last: int) -> Samples:
    """The frames strictly between the keys at `first` and `last`. A leg holds the far key's frame, if it got there."""
    frames = range(first, last + 1)
    shares = {frame: (frame - first) / (last - first) for frame in frames}
    ahead, behind = ({f: leg[f].estimate if f in leg else LOST for f in frames} for leg in (forward, backward))
    if (offset := _steady_offset(ahead, behind)) is not None:
        inverse = _within(offset, UNIT_SQUARE)
        ahead = {frame: _shifted(ahead[frame], offset, shares[frame]) for frame in frames}
        behind = {frame: _shifted(behind[frame], inverse, 1 - shares[frame]) for frame in frames}
    misses = _apart(ahead[last], behind[last]), _apart(ahead[first], behind[first])
    ahead, behind = _doubted(ahead, behind, frames[::-1]), _doubted(behind, ahead, frames)
    # A leg that never arrived is believed no more than the other.
    known = max((miss for miss in misses if miss is not None), default=0.0)
    miss_ahead, miss_behind = (known if miss is None else miss for miss in misses)
    samples = {}
    for frame in frames[1:-1]:
        variance_ahead = shares[frame] * (_error_px(ahead[frame]) ** 2 + miss_ahead**2)
        variance_behind = (1 - shares[frame]) * (_error_px(behind[frame]) ** 2 + miss_behind**2)
        estimate = _mixed(ahead[frame], behind[frame], variance_ahead / (variance_ahead + variance_behind))
        unreached = Sample(LOST, backward.get(frame, Sample(LOST)).time)
        samples[frame] = forward.get(frame, unreached).revised_to(estimate)
    return samples


def _within(quad: np.ndarray, other: np.ndarray) -> np.ndarray:
    """One quad's corners in another's unit square."""
    return warp_points(np.linalg.inv(quad_from_square(quad)), other)


def _steady_offset(ahead: Estimates, behind: Estimates) -> np.ndarray | None:
    """Where the later key's corners lie in the earlier one's unit square, if both legs held the same surface."""
    pairs = [
        (one.quad, other.quad)
        for one, other in zip(ahead.values(), behind.values(), strict=True)
        if one.quad is not None and other.quad is not None and one.status is other.status is Status.TRACKED
    ]
    if len(pairs) < max(MIN_SHARED * len(ahead), 2):
        return None
    offset = np.median([_within(*pair) for pair in pairs], axis=0)
    steady = [corner_error(warp_points(quad_from_square(one), offset), other) < AGREE_PX for one, other in pairs]
    overlaps = is_convex(offset) and np.abs(offset - UNIT_SQUARE).max() < MAX_OFFSET
    return offset if overlaps and steady[0] and steady[-1] and np.mean(steady) >= STEADY_SHARE else None


def _shifted(estimate: Estimate, offset: np.ndarray, share: float) -> Estimate:
    if estimate.quad is None:
        return estimate
    quad = warp_points(quad_from_square(estimate.quad), UNIT_SQUARE + share * (offset - UNIT_SQUARE))
    return replace(estimate, quad=quad) if is_convex(quad) else LOST


def _apart(one: Estimate, other: Estimate) -> float | None:
    return None if one.quad is None or other.quad is None else corner_error(one.quad, other.quad)


def _doubted(leg: Estimates, other: Estimates, homewards: range) -> Estimates:
    """A leg that missed the far key is only a guess, back to where the two legs last agreed."""
    doubted = dict(leg)
    if (_apart(leg[homewards[0]], other[homewards[0]]) or 0) > 2 * AGREE_PX:
        for frame in homewards:
            if (apart := _apart(leg[frame], other[frame])) is not None and apart < AGREE_PX:
                break
            if leg[frame].quad is not None:
                doubted[frame] = Estimate(Status.COARSE, leg[frame].quad, leg[frame].confidence / 2)
    return doubted


def _error_px(estimate: Estimate) -> float:
    return BEST_PX / max(estimate.confidence, 0.01) ** 2 + COARSE_PX * (estimate.status is not Status.TRACKED)


def _mixed(one: Estimate, other: Estimate, share: float) -> Estimate:
    """Two estimates of a frame, with this share of the second."""
    if one.quad is None or other.quad is None:
        return other if one.quad is None else one
    quad = one.quad + share * (other.quad - one.quad)
    heavier = other if share > 0.5 else one
    if not is_convex(quad):
        return Estimate(Status.COARSE, heavier.quad, heavier.confidence / 2)
    if (one.status is Status.TRACKED) != (other.status is Status.TRACKED):
        sure = one if one.status is Status.TRACKED else other
        if (_apart(one, other) or 0) > 2 * AGREE_PX:
            return sure
        heavier = sure
    estimate = replace(heavier, quad=quad)
    if (_apart(estimate, heavier) or 0) > AGREE_PX:
        return Estimate(Status.COARSE, quad, heavier.confidence / 2)
    return estimate
