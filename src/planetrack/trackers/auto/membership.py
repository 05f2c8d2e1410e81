"""Which features move with the plane, and not with the scene behind it, an occluder or a screen's picture."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from planetrack.geometry.fit import COLUMNS, constrain
from planetrack.geometry.homography import homography_to, on_quad, project
from planetrack.geometry.matrices import inverse
from planetrack.measure.features import Features, nearest
from planetrack.measure.landmarks import distances_outside
from planetrack.support.compiled import compiled
from planetrack.trackers.auto.config import Config
from planetrack.trackers.auto.evidence import nearness
from planetrack.trackers.auto.plane_map import PlaneMap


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
        self._seen, self._pixel = after.points[: len(after.origins)], 2.0**after.level
        self._before, self.ignores_inside = before.points.take(after.origins, 0), ignores_inside
        self._plane, self._speed = _placed(quad, self._before, self._seen)
        self.distance = distances_outside(self._plane, plane_map.stretch)
        known = after.origins, after.overlay, after.frame.contains(self._seen), membership.odds(config)
        self.weight = _weights(*known, self.distance, ignores_inside, config.outside_reach)

    @cached_property
    def rows(self) -> np.ndarray:
        """The features' part in a fit with other evidence."""
        return self.constraints(self.weight * self._config.feature_weight)

    def constraints(self, weight: np.ndarray) -> np.ndarray:
        """For each feature, a row across and a row down."""
        return _rows(self._plane, self._seen, self._speed, self._pixel, weight)

    def share(self, quad: np.ndarray, slack: float = 1.0) -> tuple[float, float]:
        """The share of the plane's features that agree with this quad, and the most that it could be."""
        return _shares(self.weight, self.agreement(quad, slack))

    def agreement(self, quad: np.ndarray, slack: float = 1.0) -> np.ndarray:
        """How well each went where this quad puts it, 0 to 1."""
        return _agreement(quad, self._plane, self._seen, self._speed, self._pixel, slack * self._config.tolerance_px)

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
        residuals = _residuals(quad, self._plane, self._seen, self._speed, self._pixel)
        least = 0.7 * self._config.slip_px
        return Membership(*_slipped(before.slip, before.worst, origins, residuals, neighbours, least))


@compiled
def _placed(quad: np.ndarray, before: np.ndarray, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's place on the plane, and its speed."""
    (h, _), plane, speed = inverse(homography_to(quad)), np.empty((len(seen), 2)), np.empty(len(seen))
    for i in range(len(seen)):
        u, v, _ = project(h, before[i, 0], before[i, 1])
        plane[i, 0], plane[i, 1] = u, v
        speed[i] = math.sqrt((seen[i, 0] - before[i, 0]) ** 2 + (seen[i, 1] - before[i, 1]) ** 2)
    return plane, speed


@compiled
def _weights(
    origins: np.ndarray,
    overlay: np.ndarray,
    shown: np.ndarray,
    odds: np.ndarray,
    distance: np.ndarray,
    ignores_inside: bool,
    reach: float,
) -> np.ndarray:
    on_plane, good = np.empty(len(origins)), np.empty(len(origins), np.bool_)
    for i in range(len(origins)):
        usable = shown[i] and not overlay[i] and (distance[i] > -0.03 or not ignores_inside)
        on_plane[i] = usable / (1 + math.exp(-odds[origins[i]]))
        good[i] = on_plane[i] > 0.5
    weight = nearness(distance, good, reach)
    for i in range(len(origins)):
        weight[i] *= on_plane[i]
    return weight


@compiled
def _rows(plane: np.ndarray, seen: np.ndarray, speed: np.ndarray, pixel: float, weight: np.ndarray) -> np.ndarray:
    rows = np.empty((2 * len(seen), COLUMNS))
    for i in range(len(seen)):
        sigma = 0.15 * pixel + 0.02 * speed[i]
        constrain(rows, 2 * i, plane[i], seen[i], (1 / sigma, 0.0), weight[i])
        constrain(rows, 2 * i + 1, plane[i], seen[i], (0.0, 1 / sigma), weight[i])
    return rows


@compiled
def _residuals(quad: np.ndarray, plane: np.ndarray, seen: np.ndarray, speed: np.ndarray, pixel: float) -> np.ndarray:
    """In level pixels, and less for a fast feature, whose blur makes its place uncertain."""
    residuals = on_quad(quad, plane)
    for i in range(len(plane)):
        for axis in range(2):
            residuals[i, axis] = (seen[i, axis] - residuals[i, axis]) / (pixel + 0.06 * speed[i])
    return residuals


@compiled
def _agreement(
    quad: np.ndarray, plane: np.ndarray, seen: np.ndarray, speed: np.ndarray, pixel: float, tolerance: float
) -> np.ndarray:
    residuals, agreement = _residuals(quad, plane, seen, speed, pixel), np.empty(len(plane))
    for i in range(len(residuals)):
        agreement[i] = 1 / (1 + ((residuals[i, 0] ** 2 + residuals[i, 1] ** 2) / tolerance**2) ** 2)
    return agreement


@compiled
def _shares(weight: np.ndarray, agreement: np.ndarray) -> tuple[float, float]:
    agreeing = total = 0.0
    for i in range(len(weight)):
        agreeing, total = agreeing + weight[i] * agreement[i], total + weight[i]
    return agreeing / (total + 2), total / (total + 2)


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
