"""Correcting a track so that it passes through its keys.

The track's error is taken to be an offset of its corners on the plane that drifts as a Gauss-Markov process. A key
measures it: all of it, or at one place. What is added to each frame is the mean of the error, given those measurements.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from planetrack.geometry.homography import UNIT_SQUARE, quad_from_square, warp_points
from planetrack.geometry.quad import corner_error, extent, is_view_of
from planetrack.shot.repair import FAR_PX
from planetrack.shot.samples import moved_on_plane, places_in
from planetrack.trackers.base import Estimate, given

# An error fades by 1 / e over this many frames: at a confidence of 1, and at 0.
SURE_FRAMES, UNSURE_FRAMES = 6.0, 24.0
# It also fades by that much as the quad's shape changes by this share of its size, since that is another view.
NEW_VIEW = 0.1
# A frame that would move less than this is left exactly as it was.
LEAST_PX = 0.005
# Keys of single points may contradict each other, as five on one frame do. This settles it by least squares.
RIDGE = 1e-9
# Prior variances of the quad's shift, and of its rotation and scale, relative to that of its other deformations.
SHIFT_VARIANCE, TURN_VARIANCE = 100.0, 10.0

KeyedPoints = tuple[np.ndarray, np.ndarray]  # One frame's (N, 2) places on the plane, and their positions in it.


def through_keys(
    track: Mapping[int, Estimate], keys: Mapping[int, np.ndarray], keyed_points: Mapping[int, KeyedPoints]
) -> dict[int, Estimate]:
    """`track` has every frame in order. A key over `FAR_PX` from it changes only its own frame."""
    fitted, exact = dict(track), {frame: given(quad) for frame, quad in keys.items()}
    measured = {frame: _whole(track[frame], quad) for frame, quad in keys.items()}
    measured |= {frame: _partial(track[frame], each) for frame, each in keyed_points.items() if frame not in keys}
    if not keyed_points and not any(values.any() for _, values in measured.values()):
        return fitted | exact
    frames, first = list(track), min(track)
    confidences = np.array([each.confidence for each in track.values()])
    rates = confidences / SURE_FRAMES + (1 - confidences) / UNSURE_FRAMES
    changes = [0.0, *(_change_of_view(one.quad, other.quad) for one, other in pairwise(track.values()))]
    clock = np.cumsum(rates + np.array(changes) / NEW_VIEW) - rates / 2
    # Nothing carries past a whole key, so each stretch between two is a small problem of its own.
    for start, end in pairwise(sorted({first, *keys, frames[-1]})):
        within = {frame: each for frame, each in measured.items() if start <= frame <= end and len(each[1])}
        if not any(values.any() for _, values in within.values()):
            continue
        times = np.concatenate([np.full(len(values), clock[frame - first]) for frame, (_, values) in within.items()])
        rows, values = (np.concatenate(parts) for parts in zip(*within.values(), strict=True))
        gram = np.exp(-np.abs(times[:, None] - times)) * (rows @ rows.T)
        weighted = np.linalg.solve(gram + RIDGE * np.eye(len(gram)), values)[:, None] * rows
        offsets = np.exp(-np.abs(clock[start - first : end - first + 1, None] - times)) @ weighted
        for frame, offset in enumerate(offsets, start):
            if (quad := track[frame].quad) is not None and np.abs(offset).max() * extent(quad) >= LEAST_PX:
                fitted[frame] = moved_on_plane(track[frame], UNIT_SQUARE + offset.reshape(4, 2))
    for frame, each in keyed_points.items():
        if (quad := through_points(fitted[frame].quad, each)) is not None:
            fitted[frame] = replace(fitted[frame], quad=quad)
    return fitted | exact


def through_points(quad: np.ndarray | None, keyed_points: KeyedPoints) -> np.ndarray | None:
    """The likeliest quad that puts places at their positions. None if that would fold it."""
    if quad is None:
        return None
    places, positions = keyed_points
    moved, prior_root = quad, _prior_root(quad, places)
    for _ in range(6):  # Gauss-Newton.
        residuals = positions - warp_points(quad_from_square(moved), places)
        step = np.linalg.lstsq(_jacobian(moved, places) @ prior_root, residuals.ravel(), rcond=1e-6)[0]
        moved = moved + (prior_root @ step).reshape(4, 2)
        if not is_view_of(moved, quad):
            return None
    return moved


def _change_of_view(quad: np.ndarray | None, other: np.ndarray | None) -> float:
    if quad is None or other is None:
        return 0.0
    return corner_error(quad - quad.mean(0), other - other.mean(0)) / min(extent(quad), extent(other))


def _whole(estimate: Estimate, key: np.ndarray) -> Sequence[np.ndarray]:
    """Rows that pick from the eight offsets, and what they measure."""
    if estimate.quad is None or not 0 < corner_error(estimate.quad, key) <= FAR_PX:
        return np.eye(8), np.zeros(8)
    return np.eye(8), (places_in(estimate.quad, key) - UNIT_SQUARE).ravel()


def _partial(estimate: Estimate, keyed_points: KeyedPoints) -> Sequence[np.ndarray]:
    if estimate.quad is None or (key := through_points(estimate.quad, keyed_points)) is None:
        return np.zeros((0, 8)), np.zeros(0)
    prior_root = _prior_root(UNIT_SQUARE, keyed_points[0])
    rows = np.linalg.qr(prior_root @ prior_root @ _jacobian(UNIT_SQUARE, keyed_points[0]).T)[0].T
    return rows, rows @ _whole(estimate, key)[1]


def _prior_root(quad: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(8, 8): the root of the corners' prior covariance. A keyed corner moves alone; any other point moves all four."""
    if (places[:, None] == UNIT_SQUARE).all(2).any(1).all():
        return np.eye(8)
    arms = quad - quad.mean(0)
    shifts = np.tile(np.eye(2), 4) / 2
    turns = np.array([arms.ravel(), (arms[:, ::-1] * [-1, 1]).ravel()]) / np.linalg.norm(arms)
    return np.eye(8) + SHIFT_VARIANCE * shifts.T @ shifts + TURN_VARIANCE * turns.T @ turns


def _jacobian(quad: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(2 N, 8): how the positions of some places move with a quad's corners."""
    step = 1e-6 * extent(quad)
    nudges = step * np.eye(8).reshape(8, 4, 2)
    ahead, behind = ([warp_points(quad_from_square(quad + side * each), places) for each in nudges] for side in (1, -1))
    return (np.array(ahead) - np.array(behind)).reshape(8, -1).T / (2 * step)
