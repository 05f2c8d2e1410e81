"""A result drawn over its frame, for review."""

import cv2
import numpy as np

from planetrack.footage.reader import Picture
from planetrack.geometry.homography import UNIT_SQUARE, quad_from_square, warp_points
from planetrack.geometry.lens import Lens, distorted, undistorted
from planetrack.geometry.quad import NEXT
from planetrack.render.base import Render
from planetrack.trackers.base import Status
from planetrack.trackers.result import Result

COLOURS = {Status.TRACKED: (70, 235, 130), Status.COARSE: (255, 190, 60), Status.LOST: (255, 95, 95)}
WHITE = (255, 255, 255)
FONT = cv2.FONT_HERSHEY_SIMPLEX
# Sizes below are for a picture whose shorter side is this long.
NOMINAL_SIDE_PX = 720
# Lines are placed to 1/16 px, so that the drawing adds no jitter of its own.
SUBPIXEL_BITS = 4
# Thirds of the unit square, as (4, 2, 2) line ends. A slip shows against them sooner than against the outline.
GRID = np.array([ends for t in (1 / 3, 2 / 3) for ends in ([[t, 0], [t, 1]], [[0, t], [1, t]])])
OUTLINE = np.stack([UNIT_SQUARE, UNIT_SQUARE[NEXT]], axis=1)
# Through a lens a line is a curve, drawn through this many points.
CURVE_POINTS = 17


class Overlay(Render):
    is_precise = False

    def _draw(self, picture: Picture) -> np.ndarray:
        image = self._image(picture)
        draw_result(image, self.track.at(picture.frame), self.placement.lens)
        return image


def draw_result(image: np.ndarray, result: Result, lens: Lens | None = None) -> None:
    """Draw the outline, a grid, a dot on corner 1 and a caption into an RGB image."""
    scale, colour = max(min(image.shape[:2]) / NOMINAL_SIDE_PX, 0.5), COLOURS[result.status]
    if result.corners is not None:
        frame_from_square = quad_from_square(undistorted(lens, result.corners))
        for ends, thickness in ((GRID, 0.6), (OUTLINE, 2)):
            lines = warp_points(
                frame_from_square, np.linspace(ends[:, 0], ends[:, 1], CURVE_POINTS if lens else 2, axis=1)
            )
            draw_lines(image, distorted(lens, lines), colour, max(1, round(thickness * scale)))
        radius = round(6 * scale * 2**SUBPIXEL_BITS)
        cv2.circle(image, _fixed_point(result.corners[0]).tolist(), radius, colour, -1, cv2.LINE_AA, SUBPIXEL_BITS)
    status = result.status if result.corners is None else f"{result.status} {result.confidence:.2f}"
    _draw_caption(image, [(f"frame {result.frame}", WHITE), (status, colour)], scale)


def draw_lines(image: np.ndarray, lines: np.ndarray, colour: tuple[int, int, int], thickness_px: int) -> None:
    """`lines` is (N, K, 2): each is drawn through its K points."""
    cv2.polylines(image, list(_fixed_point(lines)), False, colour, thickness_px, cv2.LINE_AA, SUBPIXEL_BITS)


def _fixed_point(points: np.ndarray) -> np.ndarray:
    return np.round(points * 2**SUBPIXEL_BITS).astype(np.int32)


def _draw_caption(image: np.ndarray, words: list[tuple[str, tuple[int, int, int]]], scale: float) -> None:
    gap, font_scale, thickness = round(12 * scale), 0.75 * scale, max(1, round(1.4 * scale))
    widths = [cv2.getTextSize(word, FONT, font_scale, thickness)[0][0] + gap for word, _ in words]
    image[: 3 * gap + gap // 2, : gap + sum(widths)] //= 4
    for place, (word, colour) in enumerate(words):
        origin = (gap + sum(widths[:place]), round(2.4 * gap))
        cv2.putText(image, word, origin, FONT, font_scale, colour, thickness, cv2.LINE_AA)
