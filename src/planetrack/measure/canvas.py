"""A small front view of the target, in which two frames can be compared pixel by pixel."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from planetrack.geometry.homography import quad_from_square
from planetrack.geometry.quad import side_lengths, signed_area
from planetrack.measure.frame import Frame, level_from_frame


@dataclass(frozen=True)
class Canvas:
    size: tuple[int, int]  # (width, height), the margin included.
    # How far the canvas reaches past each side, as a share of the quad; negative stays inside it.
    margin: tuple[float, float] = (0.0, 0.0)

    @staticmethod
    def shaped_like(quad: np.ndarray, pixels: float, *, margin: float = 0.0, multiple: int = 1) -> "Canvas":
        """A canvas with the quad's proportions, on which the quad covers about this many pixels."""
        lengths = side_lengths(quad)
        aspect = np.sqrt((lengths[0] + lengths[2]) / (lengths[1] + lengths[3]))
        side = np.sqrt(pixels) * (1 + 2 * margin) / multiple
        width, height = (max(round(side * stretch), 2, 32 // multiple) * multiple for stretch in (aspect, 1 / aspect))
        return Canvas((width, height), (margin, margin))

    @cached_property
    def square_from_canvas(self) -> np.ndarray:
        (width, height), (margin_x, margin_y) = self.size, self.margin
        step_x, step_y = (1 + 2 * margin_x) / width, (1 + 2 * margin_y) / height
        return np.array([[step_x, 0, step_x / 2 - margin_x], [0, step_y, step_y / 2 - margin_y], [0, 0, 1]])

    def padded(self, pixels: int) -> "Canvas":
        """The same view with this many more pixels all round."""
        (width, height), (margin_x, margin_y) = self.size, self.margin
        step_x, step_y = np.diag(self.square_from_canvas)[:2]
        return Canvas(
            (width + 2 * pixels, height + 2 * pixels), (margin_x + pixels * step_x, margin_y + pixels * step_y)
        )

    def frame_from_canvas(self, quad: np.ndarray) -> np.ndarray:
        return quad_from_square(quad) @ self.square_from_canvas

    def step_px(self, quad: np.ndarray) -> float:
        """Frame pixels to a canvas pixel, on average."""
        return float(np.sqrt(abs(signed_area(quad)) * self.square_from_canvas[0, 0] * self.square_from_canvas[1, 1]))

    def view(self, frame: Frame, quad: np.ndarray, *, colour: bool = False) -> np.ndarray:
        """The frame on this canvas, grey or RGB, if the target is at `quad`. Past the picture, its border repeats."""
        level = frame.level_for(self.step_px(quad))
        return cv2.warpPerspective(
            frame.colour(level) if colour else frame.grey(level),
            level_from_frame(level) @ self.frame_from_canvas(quad),
            self.size,
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
