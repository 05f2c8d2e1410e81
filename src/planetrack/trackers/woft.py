"""WOFT: a homography from weighted optical flow (Serych and Matas, WACV 2023), on OpenCV's flow and our own weights."""

from dataclasses import dataclass

import cv2
import numpy as np

from planetrack.evidence.canvas import Canvas
from planetrack.evidence.flow import DisFlow, Flow, even_contrast, flow_weights
from planetrack.evidence.frame import Frame
from planetrack.geometry.fit import Belief, Constraints, fit_quad
from planetrack.geometry.homography import UNIT_SQUARE, quad_from_square, warp_points
from planetrack.geometry.quad import corner_error, is_view_of, signed_area
from planetrack.options import Options
from planetrack.trackers.base import LOST, Estimate, Method, Status

VECTORS = 500
INLIER_PX = 5.0
MIN_INLIER_SHARE = 0.2
MAX_FAILURES = 10
# The flow is computed on a rectified crop, with room around the target for its motion.
CROP_PIXELS = 200**2
CROP_MARGIN = 0.2
# Flow is smooth even between unrelated pictures, so a vector with less weight than this is no inlier.
MIN_WEIGHT = 0.3
# A pre-warp that was further off than this, in crop pixels, distorts the flow: warp again by the result.
REWARP_PX = 2.0


@dataclass(frozen=True, eq=False)
class Template:
    view: np.ndarray
    in_picture: np.ndarray  # Which of the sampled points the template's frame shows.


class FlowAligner:
    """WOFT's steps 1 to 3: pre-warp, weighted flow, weighted least squares and the inlier test."""

    def __init__(self, reference: Frame, quad: np.ndarray, flow: Flow | None = None) -> None:
        self._flow = flow or DisFlow()
        self._canvas = Canvas.shaped_like(quad, min(CROP_PIXELS, abs(signed_area(quad))), margin=CROP_MARGIN)
        spread = np.random.default_rng(0).uniform(0.02, 0.98, (VECTORS, 2))
        self._points = warp_points(np.linalg.inv(self._canvas.square_from_canvas), spread).round().astype(int)
        self._plane = warp_points(self._canvas.square_from_canvas, self._points)
        self.reference = self.template(reference, quad)

    def template(self, frame: Frame, quad: np.ndarray) -> Template:
        in_picture = frame.contains(warp_points(quad_from_square(quad), self._plane))
        return Template(even_contrast(self._canvas.view(frame, quad)), in_picture)

    def align(self, template: Template, frame: Frame, prewarp: np.ndarray) -> Estimate:
        """Where the flow from a template puts the target, searching about the quad `prewarp`."""
        quad, share = prewarp, 0.0
        for _ in range(3):
            start = quad
            quad, share = self._step(template, frame, start)
            if share < MIN_INLIER_SHARE / 4 or corner_error(quad, start) < REWARP_PX * self._canvas.step_px(quad):
                break
        return Estimate(Status.TRACKED, quad, share) if share > MIN_INLIER_SHARE else LOST

    def _step(self, template: Template, frame: Frame, prewarp: np.ndarray) -> tuple[np.ndarray, float]:
        """The fitted quad and its share of inliers."""
        view = even_contrast(self._canvas.view(frame, prewarp))
        flow = self._flow(template.view, view)
        moved = self._points + flow[self._points[:, 1], self._points[:, 0]]
        seen = warp_points(self._canvas.frame_from_canvas(prewarp), moved)
        weight = flow_weights(template.view, view, flow, self._points) * (template.in_picture & frame.contains(seen))
        kept = weight > MIN_WEIGHT
        if kept.sum() < 8:
            return prewarp, 0.0
        plane, seen, weight = self._plane[kept], seen[kept], weight[kept]
        step_px = max(self._canvas.step_px(prewarp), 1)
        # Our weights, unlike learned ones, let some wrong vectors through: start from the consensus.
        consensus, _ = cv2.findHomography(plane, seen, cv2.RANSAC, step_px, maxIters=200)
        start = prewarp if consensus is None else warp_points(consensus, UNIT_SQUARE)
        if not is_view_of(start, prewarp):
            return prewarp, 0.0
        directions = np.broadcast_to(np.eye(2) / (0.15 * step_px), (len(seen), 2, 2))
        fit = fit_quad(Constraints.of_points(plane, seen, directions, weight), Belief.around(start, 100.0), rounds=6)
        if fit is None or not is_view_of(fit.quad, prewarp):
            return prewarp, 0.0
        distance = np.linalg.norm(warp_points(quad_from_square(fit.quad), plane) - seen, axis=1)
        return fit.quad, float((distance < INLIER_PX).sum() / template.in_picture.sum())


class Woft(Method):
    def __init__(self, reference: Frame, quad: np.ndarray, options: Options) -> None:
        self._aligner = FlowAligner(reference, quad)
        self._reference_quad = self._last_good = quad
        self._previous = reference, quad
        self._failures = 0

    def update(self, frame: Frame) -> Estimate:
        aligner, (previous, previous_quad) = self._aligner, self._previous
        prewarp = self._last_good if self._failures < MAX_FAILURES else self._reference_quad
        estimate = aligner.align(aligner.reference, frame, prewarp)
        if estimate.quad is not None:
            self._last_good, self._failures = estimate.quad, 0
        else:
            self._failures += 1
            estimate = aligner.align(aligner.template(previous, previous_quad), frame, previous_quad)
            if estimate.quad is not None:
                # Chained flow drifts, and follows whatever covers the target.
                estimate = Estimate(
                    Status.COARSE, estimate.quad, estimate.confidence * MIN_INLIER_SHARE / self._failures
                )
        self._previous = frame, previous_quad if estimate.quad is None else estimate.quad
        return estimate
