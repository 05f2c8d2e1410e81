"""Bridging short lost stretches."""

from collections.abc import Mapping

import numpy as np

from planetrack.geometry.quad import is_view_of
from planetrack.support.ranges import ranges_of
from planetrack.trackers.base import Estimate, Status

# The speed on each side of a gap is measured over up to this many frames.
SPEED_FRAMES = 3
# Of a bridged frame beside a measured one. It falls towards the middle of the gap.
CONFIDENCE = 0.2


def bridged(track: Mapping[int, Estimate], longest: int) -> dict[int, Estimate]:
    """Coarse quads for each gap of up to `longest` frames: a cubic with the place and the speed at both its ends."""
    quads = {frame: each.quad for frame, each in track.items() if each.quad is not None}
    filled = {}
    for first, last in ranges_of(sorted(track.keys() - quads.keys())):
        before, after = first - 1, last + 1
        if last - first >= longest or before not in quads or after not in quads:
            continue
        length, start = after - before, quads[before]
        move = quads[after] - start
        leaving, arriving = _speed(quads, before, -1, move / length), _speed(quads, after, 1, move / length)
        shares = np.arange(1, length)[:, None, None] / length
        straight = start + shares * move
        bend = shares * (1 - shares) * ((1 - shares) * (length * leaving - move) - shares * (length * arriving - move))
        path = straight + bend if all(is_view_of(quad, start) for quad in straight + bend) else straight
        for frame, quad in enumerate(path, first):
            if is_view_of(quad, start):
                confidence = CONFIDENCE / min(frame - before, after - frame)
                filled[frame] = Estimate(Status.COARSE, quad, confidence)
    return filled


def _speed(quads: dict[int, np.ndarray], frame: int, away: int, unknown: np.ndarray) -> np.ndarray:
    """The corners' move a frame, from the frames on one side of this one."""
    reach = 0
    while reach < SPEED_FRAMES and frame + away * (reach + 1) in quads:
        reach += 1
    return (quads[frame + away * reach] - quads[frame]) / (away * reach) if reach else unknown
