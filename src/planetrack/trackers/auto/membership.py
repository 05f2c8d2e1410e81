"""Which features move with the plane, and not with the scene behind it, an occluder or a screen's picture."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from planetrack.geometry.fit import Constraints
from planetrack.geometry.homography import quad_from_square, warp_points
from planetrack.measure.features import Features, nearest
from planetrack.trackers.auto.config import Config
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
        self._plane = warp_points(cv2.invert(quad_from_square(quad))[1], self._before)
        self.distance = plane_map.distance(self._plane)
        usable = ~after.overlay[: len(after.origins)] & after.frame.contains(self._seen)
        on_plane = usable / (1 + np.exp(-membership.odds(config)[after.origins]))
        self.ignores_inside = ignores_inside
        on_plane *= (self.distance > -0.03) | (not ignores_inside)
        self.weight = on_plane * nearness(self.distance, on_plane > 0.5, config)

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
        return 1 / (
            1 + np.square(np.square(self._residuals(quad)) @ np.ones(2) / (slack * self._config.tolerance_px) ** 2)
        )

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
        affine, _ = estimate(before, seen, ransacReprojThreshold=tolerance, maxIters=100, refineIters=2)
        return None if affine is None else self._quad @ affine[:, :2].T + affine[:, 2]

    def membership(self, quad: np.ndarray) -> Membership:
        """For the new frame's features, now that the plane is known to be at this quad."""
        origins, points = self._after.origins, self._after.points
        if not len(origins):
            return Membership.unknown(self._after, self._config)
        slip = 0.9 * self._membership.slip[origins] + np.minimum(np.maximum(self._residuals(quad), -3), 3)
        worst = np.maximum(0.95 * self._membership.worst[origins], np.minimum(np.hypot(*slip.T), 5))
        # A new feature is doubted as much as its neighbour.
        new = np.clip(worst[nearest(points[len(origins) :], self._seen)], 0.7 * self._config.slip_px, 2.5)
        return Membership(np.vstack([slip, np.zeros((len(new), 2))]), np.concatenate([worst, new]))

    def _residuals(self, quad: np.ndarray) -> np.ndarray:
        """In level pixels, and less for a fast feature, whose blur makes its place uncertain."""
        scale = self._pixel + 0.06 * self._speed
        return (self._seen - warp_points(quad_from_square(quad), self._plane)) / scale[:, None]


def nearness(distance: np.ndarray, good: np.ndarray, config: Config) -> np.ndarray:
    """A weight that falls with distance from the quad, counted from the nearest few points that are `good`."""
    start = max(float(np.sort(distance[good])[:6][-1]), 0.0) if good.any() else 0.0
    return 1 / (1 + np.square(np.maximum(distance - start, 0) / (config.outside_reach + start))) ** 2
