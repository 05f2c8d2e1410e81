"""Filters over a finished track: smoothing, and bridging short lost stretches."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from planetrack.geometry.quad import is_view_of
from planetrack.support.ranges import ranges_of
from planetrack.trackers.base import Estimate, Status

# The speed on each side of a gap is measured over up to this many frames.
SPEED_FRAMES = 3
# The confidence of a bridged frame next to a measured one. It falls towards the middle of the gap.
BRIDGED_CONFIDENCE = 0.2


def smoothed(track: Mapping[int, Estimate], sigma_frames: float) -> dict[int, Estimate]:
    """Each corner on a parabola through its neighbours, weighted by a Gaussian and by their confidence.

    A parabola keeps a steady pan or a steady acceleration as it is. Nothing is carried across a lost stretch.
    """
    smooth, reach = dict(track), math.ceil(3 * sigma_frames)
    known = {frame: each.quad for frame, each in track.items() if each.quad is not None and each.confidence}
    for first, last in ranges_of(known):
        frames = np.arange(first, last + 1)
        corners = np.array([known[frame].ravel() for frame in frames.tolist()])
        confidences = np.array([track[frame].confidence for frame in frames.tolist()])
        for index, frame in enumerate(frames.tolist()):
            window = slice(max(index - reach, 0), index + reach + 1)
            away = (frames[window] - frame) / sigma_frames
            root = np.sqrt(confidences[window] * np.exp(-(away**2) / 2))[:, None]
            move = np.linalg.lstsq(root * np.vander(away, 3), root * (corners[window] - corners[index]))[0][-1]
            if is_view_of(quad := known[frame] + move.reshape(4, 2), known[frame]):
                smooth[frame] = replace(track[frame], quad=quad)
    return smooth


def bridged(track: Mapping[int, Estimate], longest: int) -> dict[int, Estimate]:
    """Coarse quads for each gap of up to `longest` frames: a cubic that matches both ends' positions and speeds."""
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
                confidence = BRIDGED_CONFIDENCE / min(frame - before, after - frame)
                filled[frame] = Estimate(Status.COARSE, quad, confidence)
    return filled


def _speed(quads: dict[int, np.ndarray], frame: int, away: int, unknown: np.ndarray) -> np.ndarray:
    """The corners' move a frame, from the frames on one side of this one."""
    reach = 0
    while reach < SPEED_FRAMES and frame + away * (reach + 1) in quads:
        reach += 1
    return (quads[frame + away * reach] - quads[frame]) / (away * reach) if reach else unknown
