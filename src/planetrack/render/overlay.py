"""A result drawn over its frame, for review."""

import cv2
import numpy as np

from planetrack.geometry.homography import quad_from_square, warp_points
from planetrack.geometry.quad import NEXT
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


def draw_result(image: np.ndarray, result: Result) -> None:
    """Draw the outline, a grid, a dot on corner 1 and a caption into an RGB image."""
    scale, colour = max(min(image.shape[:2]) / NOMINAL_SIDE_PX, 0.5), COLOURS[result.status]
    if result.corners is not None:
        outline = np.stack([result.corners, result.corners[NEXT]], axis=1)
        grid = warp_points(quad_from_square(result.corners), GRID)
        for lines, thickness in ((grid, 0.6), (outline, 2)):
            pixels = max(1, round(thickness * scale))
            cv2.polylines(image, list(_fixed_point(lines)), False, colour, pixels, cv2.LINE_AA, SUBPIXEL_BITS)
        radius = round(6 * scale * 2**SUBPIXEL_BITS)
        cv2.circle(image, _fixed_point(result.corners[0]).tolist(), radius, colour, -1, cv2.LINE_AA, SUBPIXEL_BITS)
    status = result.status if result.corners is None else f"{result.status} {result.confidence:.2f}"
    _draw_caption(image, [(f"frame {result.frame}", WHITE), (status, colour)], scale)


def _fixed_point(points: np.ndarray) -> np.ndarray:
    return np.round(points * 2**SUBPIXEL_BITS).astype(np.int32)


def _draw_caption(image: np.ndarray, words: list[tuple[str, tuple[int, int, int]]], scale: float) -> None:
    gap, font_scale, thickness = round(12 * scale), 0.75 * scale, max(1, round(1.4 * scale))
    widths = [cv2.getTextSize(word, FONT, font_scale, thickness)[0][0] + gap for word, _ in words]
    image[: 3 * gap + gap // 2, : gap + sum(widths)] //= 4
    for place, (word, colour) in enumerate(words):
        origin = (gap + sum(widths[:place]), round(2.4 * gap))
        cv2.putText(image, word, origin, FONT, font_scale, colour, thickness, cv2.LINE_AA)
