"""Which features move with the plane, and not with the scene behind it, an occluder or a screen's picture."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from planetrack.geometry.fit import Constraints
from planetrack.geometry.homography import project, quad_from_square, warp_points
from planetrack.measure.features import Features, nearest
from planetrack.support.compiled import compiled
from planetrack.trackers.auto.config import Config
from planetrack.trackers.auto.evidence import nearness
from planetrack.trackers.auto.plane_map import PlaneMap

_AXES = np.eye(2)[None]


@dataclass(frozen=True, eq=False)
class Membership:
    """A row for each feature of one frame. Lengths are in pixels of the features' level."""

    slip: np.ndarray  # (N, 2) how far each has lately moved over the plane.
    worst: np.ndarray  # (N,) the largest slip that it has had, slowly forgotten.

    @staticmethod
    def unknown(features: Features, config: Config) -> "Membership":
        return Membership(np.zeros_like(features.points), np.full(len(features.points), 0.7 * config.slip_px))

    def odds(self, config: Config) -> np.ndarray:
        """Log-odds that each moves with the plane."""
        return -3 * np.log(self.worst / config.slip_px + 0.3)


class PlaneFlow:
    """The features that were followed into a frame, placed on the plane by its quad in the frame before."""

    def __init__(
        self,
        before: Features,
        after: Features,
        quad: np.ndarray,
        membership: Membership,
        plane_map: PlaneMap,
        config: Config,
        *,
        ignores_inside: bool,
    ) -> None:
        self._after, self._quad, self._membership, self._config = after, quad, membership, config
        self._before, self._seen = before.points[after.origins], after.points[: len(after.origins)]
        self._pixel, self._speed = 2**after.level, np.hypot(*(self._seen - self._before).T)
        # Residuals are in level pixels, and less for a fast feature, whose blur makes its place uncertain.
        self._scale = self._pixel + 0.06 * self._speed
        self._plane = warp_points(cv2.invert(quad_from_square(quad))[1], self._before)
        self.distance = plane_map.distance(self._plane)
        usable = ~after.overlay[: len(after.origins)] & after.frame.contains(self._seen)
        on_plane = usable / (1 + np.exp(-membership.odds(config)[after.origins]))
        self.ignores_inside = ignores_inside
        on_plane *= (self.distance > -0.03) | (not ignores_inside)
        self.weight = on_plane * nearness(self.distance, on_plane > 0.5, config.outside_reach)

    @cached_property
    def rows(self) -> tuple[Constraints, np.ndarray]:
        """The features' part in a fit, and which of its rows lie outside the quad."""
        rows = self.constraints(self.weight * self._config.feature_weight)
        return rows, (self.distance > 0).repeat(2)

    def constraints(self, weight: np.ndarray) -> Constraints:
        sigma = 0.15 * self._pixel + 0.02 * self._speed
        return Constraints.of_points(self._plane, self._seen, _AXES / sigma[:, None, None], weight)

    def share(self, quad: np.ndarray) -> tuple[float, float]:
        """The share of the plane's features that agree with this quad, and the most that it could be."""
        total = float(self.weight.sum())
        return self.weight @ self.agreement(quad) / (total + 2), total / (total + 2)

    def agreement(self, quad: np.ndarray, slack: float = 1.0) -> np.ndarray:
        """How well each went where this quad puts it, 0 to 1."""
        return _agreement(self._residuals(quad), slack * self._config.tolerance_px)

    def consensus(self, weight: np.ndarray) -> np.ndarray | None:
        """The quad, moved as most of the features of highest weight have."""
        rows = (
            np.flatnonzero(weight > max(0.45 * np.sort(weight)[-6:][0], 0.02)) if len(weight) >= 4 else np.zeros(0, int)
        )
        if len(rows) < 4:
            return None
        before, seen = self._before[rows], self._seen[rows]
        tolerance = self._pixel + 0.05 * float(np.abs(seen - before).mean())
        estimate = cv2.estimateAffine2D if len(rows) >= 12 else cv2.estimateAffinePartial2D
        affine, _ = estimate(before, seen, ransacReprojThreshold=tolerance, maxIters=100, refineIters=0)
        return None if affine is None else self._quad @ affine[:, :2].T + affine[:, 2]

    def membership(self, quad: np.ndarray) -> Membership:
        """For the new frame's features, now that the plane is known to be at this quad."""
        origins, points = self._after.origins, self._after.points
        if not len(origins):
            return Membership.unknown(self._after, self._config)
        before, neighbours = self._membership, nearest(points[len(origins) :], self._seen)
        least = 0.7 * self._config.slip_px
        return Membership(*_slipped(before.slip, before.worst, origins, self._residuals(quad), neighbours, least))

    def _residuals(self, quad: np.ndarray) -> np.ndarray:
        return _residuals(quad_from_square(quad), self._plane, self._seen, self._scale)


@compiled
def _residuals(frame_from_plane: np.ndarray, plane: np.ndarray, seen: np.ndarray, scale: np.ndarray) -> np.ndarray:
    residuals = np.empty((len(plane), 2))
    for i in range(len(plane)):
        x, y, _ = project(frame_from_plane, plane[i, 0], plane[i, 1])
        residuals[i, 0], residuals[i, 1] = (seen[i, 0] - x) / scale[i], (seen[i, 1] - y) / scale[i]
    return residuals


@compiled
def _agreement(residuals: np.ndarray, tolerance: float) -> np.ndarray:
    agreement = np.empty(len(residuals))
    for i in range(len(residuals)):
        agreement[i] = 1 / (1 + ((residuals[i, 0] ** 2 + residuals[i, 1] ** 2) / tolerance**2) ** 2)
    return agreement


@compiled
def _slipped(
    slip: np.ndarray,
    worst: np.ndarray,
    origins: np.ndarray,
    residuals: np.ndarray,
    neighbours: np.ndarray,
    least: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The fields of the next `Membership`. A new feature is doubted as much as its neighbour."""
    count = len(origins) + len(neighbours)
    new_slip, new_worst = np.zeros((count, 2)), np.empty(count)
    for i in range(len(origins)):
        for axis in range(2):
            new_slip[i, axis] = 0.9 * slip[origins[i], axis] + min(max(residuals[i, axis], -3.0), 3.0)
        new_worst[i] = max(0.95 * worst[origins[i]], min(math.hypot(new_slip[i, 0], new_slip[i, 1]), 5.0))
    for i in range(len(neighbours)):
        new_worst[len(origins) + i] = min(max(new_worst[neighbours[i]], least), 2.5)
    return new_slip, new_worst
