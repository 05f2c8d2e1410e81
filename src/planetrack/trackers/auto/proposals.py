"""Where the plane may have moved since the frame before, the likeliest and cheapest places first."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from planetrack.geometry.fit import Gaussian, fit_quad
from planetrack.geometry.homography import quad_from_square, square_grid, warp_points
from planetrack.geometry.quad import corner_error, extent, is_view_of, share_in_picture
from planetrack.measure.features import Features, dense_flow
from planetrack.support.compiled import compiled
from planetrack.trackers.auto.hypotheses import Hypothesis, Refiner, best_of
from planetrack.trackers.auto.membership import PlaneFlow
from planetrack.trackers.auto.state import State

_ON_QUAD = square_grid(6, 6, inset=-0.05)


class Nearby:
    """Iterating gives the fits of each proposal in turn."""

    def __init__(self, state: State, features: Features, flow: PlaneFlow, refiner: Refiner) -> None:
        self._state, self._features, self._flow, self._refiner = state, features, flow, refiner
        self._predicted, self._tried = state.forecast.predicted.gaussian, list[np.ndarray]()

    def __iter__(self) -> Iterator[list[Hypothesis]]:
        state, flow, refiner, ahead = self._state, self._flow, self._refiner, self._predicted.quad
        foreseen, most = flow.share(ahead, 1.5)
        start = ahead if foreseen > 0.8 * most or (moved := self._by_features(flow.weight)) is None else moved
        fits = self.refined(start)
        # A moving picture can score well by itself, so an outline that has faded is always looked for.
        if refiner.outline.closed and (not fits or best_of(fits).cues.missing_outline > refiner.config.missing_outline):
            fits += self.refined(refiner.located(*self.guess(start)))
        # A side that was covered, or has slipped to its bezel's other edge, may lie further off than the filter thinks.
        elif refiner.outline.clean and refiner.frame.index % 4 == 0 and (best := best_of(fits)).cues.weakest_side < 0.4:
            reach_px = (0.01 + np.abs(refiner.outline.shape.bezel).max() / 2) * extent(best.quad)
            wider = Gaussian(best.quad, 4 * best.fit.covariance + reach_px**2 * np.eye(8))
            fits += refiner.refined(refiner.located(wider, best.blur), wider, best.blur)
        yield fits
        yield self.refined(ahead)
        yield self.refined(self._by_features(flow.weight * (flow.distance > 0)))
        guesses = [start]
        missed = not fits or best_of(fits).cues.missing_reference > 0.25
        if missed and share_in_picture(ahead, refiner.frame.size) > 0.3:
            guesses.insert(0, refiner.plane_map.texture.shifted(refiner.frame, ahead, self.guess(ahead)[1].mean(0)))
        for quad in (ahead, self._by_dense_flow(), state.quad + self._features.scene_move(state.quad)):
            if quad is not None and is_view_of(quad, ahead):
                guesses += [quad] * all(corner_error(quad, other) > 0.02 * extent(ahead) for other in guesses)
        for quad in guesses:
            yield self.refined(refiner.aligned(*self.guess(quad)))
            yield self.refined(refiner.located(*self.guess(quad)))
        yield refiner.relit(*self.guess(start))

    def refined(self, quad: np.ndarray | None) -> list[Hypothesis]:
        """The fits near a quad, unless it has been tried."""
        if quad is None or not is_view_of(quad, self._state.quad):
            return []
        if any(corner_error(quad, other) < 0.004 * extent(quad) + 0.5 for other in self._tried):
            return []
        fits = self._refiner.refined(quad, *self.guess(quad))
        self._tried += [quad, *(each.quad for each in fits[:1])]
        return fits

    def guess(self, quad: np.ndarray) -> tuple[Gaussian, np.ndarray]:
        """The prediction, moved to this quad and widened; and the (4, 2) motion blur that the move would give."""
        shake_px = self._refiner.config.shake * math.hypot(*self._refiner.frame.size)
        covariance = _widened(self._predicted.covariance, quad - self._predicted.quad, shake_px)
        return Gaussian(quad, covariance), self._state.shutter.share * self._state.move_to(quad)

    def _by_features(self, weight: np.ndarray) -> np.ndarray | None:
        if (quad := self._flow.consensus(weight)) is None or not is_view_of(quad, self._state.quad):
            return None
        # Only the features that the consensus explains may bend it.
        fit = fit_quad(self._flow.constraints(weight * self._flow.agreement(quad, 4)), self.guess(quad)[0], rounds=3)
        return quad if fit is None or not is_view_of(fit.quad, quad) else fit.quad

    def _by_dense_flow(self) -> np.ndarray | None:
        quad, frame = self._state.quad, self._refiner.frame
        points = warp_points(quad_from_square(quad), _ON_QUAD)
        if len(points := points[frame.contains(points)]) < 8:
            return None
        moved = points + dense_flow(self._state.frame, frame, points)
        affine, _ = cv2.estimateAffine2D(points, moved, ransacReprojThreshold=0.04 * extent(quad), maxIters=100)
        return None if affine is None else quad @ affine[:, :2].T + affine[:, 2]


@compiled
def _widened(covariance: np.ndarray, change: np.ndarray, shake_px: float) -> np.ndarray:
    """A covariance of corners, with room for a shake of all four alike, and for what a (4, 2) change has besides."""
    bend, widened = np.empty(8), np.empty((8, 8))
    for i in range(8):
        axis = i % 2
        bend[i] = change[i // 2, axis] - (change[0, axis] + change[1, axis] + change[2, axis] + change[3, axis]) / 4
    for i in range(8):
        for j in range(8):
            widened[i, j] = 4 * covariance[i, j] + shake_px**2 * (i % 2 == j % 2) + bend[i] * bend[j] + 0.1 * (i == j)
    return widened
