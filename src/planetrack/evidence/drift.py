"""Rough motion from one frame to the next, by sparse flow on small copies."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from planetrack.evidence.frame import Frame, level_from_frame
from planetrack.geometry.homography import quad_from_square, square_grid, warp_points

SMALL_WIDTH_PX = 320
_GRID, _ON_TARGET = square_grid(11, 7, inset=0.07), square_grid(7, 7)


def scene_drift(previous: Frame, frame: Frame, guess: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Points all over the previous frame and their places in this one, for those that move together."""
    points = _GRID * previous.size
    found = _agreeing(previous, frame, points, points + guess, cv2.estimateAffine2D)
    return None if found is None else found[1:]


def resemblance(frame: Frame, other: Frame) -> float:
    """How far two pictures have the same colours, wherever they lie: near 1 within a shot, and low across a cut."""
    return float(np.minimum(*(each.derived("palette", partial(_palette, each)) for each in (frame, other))).sum())


def _palette(frame: Frame) -> np.ndarray:
    small = cv2.resize(frame.image, (96, 64), interpolation=cv2.INTER_NEAREST)
    # Mostly hue, since exposure changes within a shot.
    counts = cv2.calcHist(
        [cv2.cvtColor(small, cv2.COLOR_RGB2YCrCb)], [0, 1, 2], None, [4, 24, 24], [0, 256, 30, 222, 30, 222]
    )
    return counts / (counts.sum() + 1)


def target_drift(previous: Frame, frame: Frame, quad: np.ndarray, guess: np.ndarray) -> np.ndarray | None:
    """Where whatever lay in and along a quad has moved to, starting the search at the quad `guess`."""
    points, guesses = (warp_points(quad_from_square(corners), _ON_TARGET) for corners in (quad, guess))
    inside = previous.contains(points)
    found = _agreeing(previous, frame, points[inside], guesses[inside], cv2.estimateAffinePartial2D)
    return None if found is None else quad @ found[0][:, :2].T + found[0][:, 2]


def _agreeing(
    previous: Frame, frame: Frame, points: np.ndarray, guesses: np.ndarray, estimate: Callable[..., tuple]
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    if len(points) < 8:
        return None
    level = frame.level_for(max(frame.size) / SMALL_WIDTH_PX)
    shrink = level_from_frame(level)
    start, end = (warp_points(shrink, each).astype(np.float32) for each in (points, guesses))
    reached, found, _ = cv2.calcOpticalFlowPyrLK(
        previous.grey(level),
        frame.grey(level),
        start,
        end,
        winSize=(16, 16),
        maxLevel=3,
        criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.05),
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        minEigThreshold=1e-5,
    )
    points, moved = points[found.ravel() > 0], warp_points(np.linalg.inv(shrink), reached[found.ravel() > 0])
    if len(points) < 8:
        return None
    matrix, inliers = estimate(points, moved, ransacReprojThreshold=2.5 * 2**level, maxIters=200)
    if matrix is None or inliers.sum() < max(6, len(points) // 5) or not 0.5 < np.linalg.det(matrix[:, :2]) < 2:
        return None
    return matrix, points[inliers.ravel() > 0], moved[inliers.ravel() > 0]
