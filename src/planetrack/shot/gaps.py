"""Bridging short lost stretches."""

import numpy as np

from planetrack.geometry.quad import is_view_of
from planetrack.ranges import ranges_of
from planetrack.shot.leg import Sample, Samples
from planetrack.trackers.base import Estimate, Status

# The speed on each side of a gap is measured over up to this many frames.
SPEED_FRAMES = 3
# Of a bridged frame beside a measured one. It falls towards the middle of the gap.
CONFIDENCE = 0.2


def bridged(samples: Samples, longest: int) -> Samples:
    """Coarse samples for each gap of up to `longest` frames: a cubic with the place and the speed at both its ends."""
    quads = {frame: sample.estimate.quad for frame, sample in samples.items() if sample.estimate.quad is not None}
    filled = {}
    for first, last in ranges_of(sorted(samples.keys() - quads.keys())):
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
                filled[frame] = Sample(Estimate(Status.COARSE, quad, confidence), samples[frame].time, True, True)
    return filled


def _speed(quads: dict[int, np.ndarray], frame: int, away: int, unknown: np.ndarray) -> np.ndarray:
    """The corners' move a frame, from the frames on one side of this one."""
    reach = 0
    while reach < SPEED_FRAMES and frame + away * (reach + 1) in quads:
        reach += 1
    return (quads[frame + away * reach] - quads[frame]) / (away * reach) if reach else unknown
