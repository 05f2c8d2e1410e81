"""Flow vectors on the target, from a template to a frame, as equations for the quad."""

from dataclasses import dataclass

import cv2
import numpy as np

from planetrack.geometry.homography import UNIT_SQUARE, quad_from_square, warp_points
from planetrack.geometry.quad import is_view_of, signed_area
from planetrack.measure.canvas import Canvas
from planetrack.measure.frame import Frame
from planetrack.trackers.woft.flow import MIN_SIDE_PX, SIDE_STEP_PX, Crop, Flow, dis_flow, run_flow
from planetrack.trackers.woft.flow_features import Describer
from planetrack.trackers.woft.flow_model import PLACES, Equations, corner_moves, equation_rows

# The flow is computed on a rectified crop, with room around the target for its motion.
CROP_PIXELS = 200**2
CROP_MARGIN = 0.2
# A rough flow gives a quad if this share of every third vector agree on it, within this many of the crop's pixels.
CONSENSUS_SHARE, CONSENSUS_PX = 0.6, 2.0


@dataclass(frozen=True, eq=False)
class Template:
    view: Crop
    describer: Describer
    in_picture: np.ndarray  # Which of the sampled points the template's frame shows.


@dataclass(frozen=True, eq=False)
class Vectors:
    equations: Equations
    prewarp: np.ndarray  # (4, 2) the quad that the frame was rectified by.
    seen: np.ndarray  # (N, 2) where each vector ends, in the frame's pixels.


class FlowSampler:
    """Measures the flow at the same points of a target in any frame.

    Attributes:
        plane: Those (N, 2) points, in the quad's unit square.
        half_size: Half the quad's (width, height) in the crop's pixels.
    """

    def __init__(self, quad: np.ndarray, flow: Flow) -> None:
        self._flow, pixels = flow, min(CROP_PIXELS, abs(signed_area(quad)))
        width, height = Canvas.shaped_like(quad, pixels, margin=CROP_MARGIN, multiple=SIDE_STEP_PX).size
        self.canvas = Canvas((max(width, MIN_SIDE_PX), max(height, MIN_SIDE_PX)), (CROP_MARGIN, CROP_MARGIN))
        self.half_size = 0.5 / np.diag(self.canvas.square_from_canvas)[:2]
        self._points = warp_points(np.linalg.inv(self.canvas.square_from_canvas), PLACES).round().astype(int)
        self.plane = warp_points(self.canvas.square_from_canvas, self._points)
        self._inset = np.sort(np.log((1 - np.abs(2 * self.plane - 1)) * self.half_size / 20))

    def template(self, frame: Frame, quad: np.ndarray) -> Template:
        view, places = Crop(self.canvas.view(frame, quad, colour=True)), warp_points(quad_from_square(quad), self.plane)
        return Template(view, Describer(view, self._points), frame.contains(places))

    def rough_quad(self, template: Template, frame: Frame, prewarp: np.ndarray) -> np.ndarray:
        """A better pre-warp, by RANSAC on our flow at a quarter of its cost. Failing that, the same pre-warp."""
        starts = self._points[template.in_picture][::3]
        if self._flow is not dis_flow or len(starts) < len(self._points) / 10:
            return prewarp
        field = template.view.flow_to(Crop(self.canvas.view(frame, prewarp, colour=True)), level=2)
        ends = starts + field[starts[:, 1], starts[:, 0]]
        moved, inliers = cv2.findHomography(starts, ends, cv2.RANSAC, CONSENSUS_PX, maxIters=40)
        if moved is None or inliers.mean() < CONSENSUS_SHARE:
            return prewarp
        frame_from_square = (
            self.canvas.frame_from_canvas(prewarp) @ moved @ np.linalg.inv(self.canvas.square_from_canvas)
        )
        return quad if is_view_of(quad := warp_points(frame_from_square, UNIT_SQUARE), prewarp) else prewarp

    def vectors(self, template: Template, frame: Frame, prewarp: np.ndarray) -> Vectors:
        view, (x, y) = Crop(self.canvas.view(frame, prewarp, colour=True)), self._points.T
        field, known = run_flow(self._flow, template.view, view)
        offsets, described = field[y, x], template.describer.describe(view, field)
        seen = warp_points(self.canvas.frame_from_canvas(prewarp), self._points + offsets)
        usable = known[y, x] & template.in_picture & frame.contains(seen)
        clear = frame.contains(seen, 8 * self.canvas.step_px(prewarp))
        parts = (
            equation_rows(2 * self.plane - 1, offsets, described.axes, self.half_size),
            np.vecdot(described.axes, offsets[:, None]),
            described.corrections,
            np.column_stack([described.features, self._inset, clear]),
            usable[:, None],
        )
        equations = Equations(*(part.astype(np.float32) for part in parts))
        return Vectors(equations, prewarp, seen)

    def quad(self, vectors: Vectors, unknowns: np.ndarray) -> np.ndarray:
        """The quad that a solution of the vectors' equations stands for."""
        moved = UNIT_SQUARE + corner_moves(unknowns, self.half_size) / (2 * self.half_size)
        return warp_points(quad_from_square(vectors.prewarp), moved)
