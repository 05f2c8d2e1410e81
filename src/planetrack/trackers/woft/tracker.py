"""WOFT: a homography from weighted optical flow (Serych and Matas, WACV 2023), on OpenCV's flow and our own weights."""

import numpy as np

from planetrack.geometry.homography import quad_from_square, warp_points
from planetrack.geometry.quad import corner_error, is_view_of
from planetrack.measure.frame import Frame
from planetrack.support.options import Options
from planetrack.trackers.base import LOST, Estimate, Method, Status
from planetrack.trackers.woft.flow import Flow, dis_flow
from planetrack.trackers.woft.flow_model import shipped_parameters, solve, standard_error, weigh
from planetrack.trackers.woft.flow_vectors import FlowSampler, Template, Vectors

INLIER_PX = 5.0
MIN_INLIER_SHARE = 0.2
MAX_FAILURES = 10
# Flow is smooth even between blank or unrelated pictures, so this share of the vectors must also be inliers of at least
# this weight. Vectors that the model rejects get far less.
MIN_WEIGHTED_SHARE, MIN_WEIGHT = 0.05, 1e-3
# In heavy blur a fit can pass those tests and still be several pixels off. Over this standard error it is coarse.
MAX_ERROR_PX = 2.0
# A pre-warp that was further off than this, in crop pixels, distorts the flow: warp again by the result.
REWARP_PX = 2.0


class FlowAligner:
    """WOFT's steps 1 to 3: pre-warp, weighted flow, weighted least squares and the inlier test."""

    def __init__(self, reference: Frame, quad: np.ndarray, flow: Flow) -> None:
        self.sampler = FlowSampler(quad, flow)
        self.reference = self.sampler.template(reference, quad)
        self._is_moving = False  # Whether the latest target was found over `REWARP_PX` from its pre-warp.

    def align(self, template: Template, frame: Frame, prewarp: np.ndarray) -> Estimate:
        """Where the flow from a template puts the target, searching about the quad `prewarp`."""
        start = prewarp
        if self._is_moving:
            prewarp = self.sampler.rough_quad(template, frame, prewarp)
        self._is_moving = False
        for _ in range(3):
            vectors = self.sampler.vectors(template, frame, prewarp)
            weights = self.weights(vectors)
            if not is_view_of(quad := self.fit(vectors, weights), prewarp):
                return LOST
            distance = np.linalg.norm(warp_points(quad_from_square(quad), self.sampler.plane) - vectors.seen, axis=1)
            inliers = (vectors.equations.usable[:, 0] > 0) & (distance < INLIER_PX)
            count, step_px = int(template.in_picture.sum()) or 1, self.sampler.canvas.step_px(quad)
            share = int(inliers.sum()) / count
            if share < MIN_INLIER_SHARE / 4 or corner_error(quad, prewarp) < REWARP_PX * step_px:
                break
            prewarp = quad
        weighted_share = np.count_nonzero(weights[inliers].max(1) > MIN_WEIGHT) / count
        if share <= MIN_INLIER_SHARE or weighted_share <= MIN_WEIGHTED_SHARE:
            return LOST
        self._is_moving = corner_error(quad, start) >= REWARP_PX * step_px
        if (error_px := standard_error(vectors.equations, weights) * step_px) > MAX_ERROR_PX:
            return Estimate(Status.COARSE, quad, share * MAX_ERROR_PX / error_px / 2)
        return Estimate(Status.TRACKED, quad, share)

    def weights(self, vectors: Vectors) -> np.ndarray:
        """(N, 2) for each vector's two equations."""
        return weigh(shipped_parameters(), vectors.equations)[-1]

    def fit(self, vectors: Vectors, weights: np.ndarray) -> np.ndarray:
        return self.sampler.quad(vectors, solve(vectors.equations, weights))


class Woft(Method):
    def __init__(self, reference: Frame, quad: np.ndarray, options: Options, flow: Flow = dis_flow) -> None:
        self.aligner = FlowAligner(reference, quad, flow)
        self._reference_quad = self._last_good = quad
        self._previous = reference, quad
        self._failures = 0

    def update(self, frame: Frame) -> Estimate:
        aligner, (previous, previous_quad) = self.aligner, self._previous
        prewarp = self._last_good if self._failures < MAX_FAILURES else self._reference_quad
        estimate = aligner.align(aligner.reference, frame, prewarp)
        if estimate.quad is not None:
            self._last_good, self._failures = estimate.quad, 0
        else:
            self._failures += 1
            estimate = aligner.align(aligner.sampler.template(previous, previous_quad), frame, previous_quad)
            if estimate.quad is not None:
                # Chained flow drifts, and follows whatever covers the target.
                estimate = Estimate(
                    Status.COARSE, estimate.quad, estimate.confidence * MIN_INLIER_SHARE / self._failures
                )
        self._previous = frame, previous_quad if estimate.quad is None else estimate.quad
        return estimate
