"""Motions with less freedom than a homography."""

import numpy as np

from planetrack.geometry.homography import homography_between


def nearest_motion(motion: str, source: np.ndarray, target: np.ndarray, pixel_aspect: float = 1.0) -> np.ndarray:
    """The (3, 3) motion of a kind in `options.MOTIONS` that best takes one (4, 2) quad to another, by least squares.

    A similarity keeps true angles, so it depends on a pixel's width over its height.
    """
    if motion == "homography":
        return homography_between(source, target)
    start, end = source - source.mean(0), target - target.mean(0)
    if motion == "translation":
        linear = np.eye(2)
    elif motion == "similarity":
        before, after = (points @ np.array([pixel_aspect, 1j]) for points in (start, end))
        turn = np.vdot(before, after) / np.vdot(before, before)
        linear = np.array([[turn.real, -turn.imag / pixel_aspect], [turn.imag * pixel_aspect, turn.real]])
    else:
        linear = np.linalg.lstsq(start, end)[0].T
    return np.vstack([np.column_stack([linear, target.mean(0) - linear @ source.mean(0)]), [0, 0, 1]])
