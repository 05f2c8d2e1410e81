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
LINE_HEIGHT_PX = 42
# Lines are placed to 1/16 px, so that the drawing adds no jitter of its own.
SUBPIXEL_BITS = 4
# Thirds of the unit square, as (4, 2, 2) line ends. A slip shows against them sooner than against the outline.
GRID = np.array([ends for t in (1 / 3, 2 / 3) for ends in ([[t, 0], [t, 1]], [[0, t], [1, t]])])
OUTLINE = np.stack([UNIT_SQUARE, UNIT_SQUARE[NEXT]], axis=1)
# Through a lens a line is a curve, drawn through this many points.
CURVE_POINTS = 17

Words = list[tuple[str, tuple[int, int, int]]]  # Each with its colour.


class Overlay(Render):
    is_precise, takes_several = False, True

    def _draw(self, picture: Picture) -> np.ndarray:
        image, frame = self._image(picture), picture.frame
        if len(self.tracks) == 1:
            draw_result(image, self.track.at(frame), self.placement.lens)
            return image
        lines = [[(f"frame {frame}", WHITE)]]
        for track in self.tracks:
            if track.results[0].frame <= frame <= track.results[-1].frame:
                _draw_quad(image, result := track.at(frame), track.lens, track.name)
                lines.append([(track.name, WHITE), _verdict(result)])
        _draw_caption(image, lines)
        return image


def draw_result(image: np.ndarray, result: Result, lens: Lens | None = None) -> None:
    """Draw the outline, a grid, a dot on corner 1 and a caption into an RGB image."""
    _draw_quad(image, result, lens)
    _draw_caption(image, [[(f"frame {result.frame}", WHITE), _verdict(result)]])


def _draw_quad(image: np.ndarray, result: Result, lens: Lens | None, name: str = "") -> None:
    if result.corners is None:
        return
    scale, colour = _scale(image), COLOURS[result.status]
    frame_from_square = quad_from_square(undistorted(lens, result.corners))
    for ends, thickness in ((GRID, 0.6), (OUTLINE, 2)):
        lines = warp_points(frame_from_square, np.linspace(ends[:, 0], ends[:, 1], CURVE_POINTS if lens else 2, axis=1))
        draw_lines(image, distorted(lens, lines), colour, max(1, round(thickness * scale)))
    radius = round(6 * scale * 2**SUBPIXEL_BITS)
    cv2.circle(image, _fixed_point(result.corners[0]).tolist(), radius, colour, -1, cv2.LINE_AA, SUBPIXEL_BITS)
    if name:
        _draw_words(image, [(name, colour)], result.corners[0] + np.array([8, -8 - LINE_HEIGHT_PX]) * scale)


def draw_lines(image: np.ndarray, lines: np.ndarray, colour: tuple[int, int, int], thickness_px: int) -> None:
    """`lines` is (N, K, 2): each is drawn through its K points."""
    cv2.polylines(image, list(_fixed_point(lines)), False, colour, thickness_px, cv2.LINE_AA, SUBPIXEL_BITS)


def _fixed_point(points: np.ndarray) -> np.ndarray:
    return np.round(points * 2**SUBPIXEL_BITS).astype(np.int32)


def _scale(image: np.ndarray) -> float:
    return max(min(image.shape[:2]) / NOMINAL_SIDE_PX, 0.5)


def _verdict(result: Result) -> tuple[str, tuple[int, int, int]]:
    text = result.status if result.corners is None else f"{result.status} {result.confidence:.2f}"
    return text, COLOURS[result.status]


def _draw_caption(image: np.ndarray, lines: list[Words]) -> None:
    for row, words in enumerate(lines):
        _draw_words(image, words, np.array([0, row * round(LINE_HEIGHT_PX * _scale(image))]))


def _draw_words(image: np.ndarray, words: Words, top_left: np.ndarray) -> None:
    """On a darkened band, so that they can be read over anything."""
    scale, (left, top) = _scale(image), top_left.round().astype(np.int32).tolist()
    gap, font_scale, thickness = round(12 * scale), 0.75 * scale, max(1, round(1.4 * scale))
    widths = [cv2.getTextSize(word, FONT, font_scale, thickness)[0][0] + gap for word, _ in words]
    bottom, right = top + round(LINE_HEIGHT_PX * scale), left + gap + sum(widths)
    image[max(top, 0) : max(bottom, 0), max(left, 0) : max(right, 0)] //= 4
    for place, (word, colour) in enumerate(words):
        origin = (left + gap + sum(widths[:place]), top + round(2.4 * gap))
        cv2.putText(image, word, origin, FONT, font_scale, colour, thickness, cv2.LINE_AA)
