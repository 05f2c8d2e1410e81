"""Smoothing a finished track by as much as the user asks."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from planetrack.geometry.quad import is_view_of
from planetrack.support.errors import InputError
from planetrack.support.ranges import ranges_of
from planetrack.trackers.base import Estimate

MAX_SMOOTHING_FRAMES = 100


def checked_smoothing(frames: float | None) -> float | None:
    if frames is not None and not (isinstance(frames, int | float) and 0 <= frames <= MAX_SMOOTHING_FRAMES):
        raise InputError(f"the smoothing must be a number of frames from 0 to {MAX_SMOOTHING_FRAMES}, not {frames!r}")
    return frames


def smoothed(track: Mapping[int, Estimate], sigma_frames: float) -> dict[int, Estimate]:
    """Each corner on a parabola through its neighbours, weighed by a Gaussian and by their confidence.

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
