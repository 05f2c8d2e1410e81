"""The part of a plane that is tracked: any polygon, kept in the unit square of the quad that is reported."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from planetrack.geometry.homography import UNIT_SQUARE, quad_from_square, warp_points
from planetrack.geometry.quad import MAX_COORDINATE_PX, MIN_WIDTH_PX, is_convex
from planetrack.support.errors import InputError

MAX_VERTICES = 10_000
# The box around a polygon stands this share of its size clear of it, so that nothing is taken for the box's outline.
BOX_MARGIN = 0.11


def checked_polygon(points: ArrayLike, noun: str = "region") -> np.ndarray:
    """A user's (x, y) pairs, or the same numbers in a row, as an (N, 2) polygon."""
    try:
        polygon = np.array(points, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"the {noun} must be x,y pairs of numbers") from None
    if polygon.shape[1:] not in {(), (2,)} or polygon.size % 2 or not 3 <= polygon.size // 2 <= MAX_VERTICES:
        raise InputError(f"the {noun} must be from 3 to {MAX_VERTICES:,} x,y pairs")
    if not (np.abs(polygon) <= MAX_COORDINATE_PX).all():
        raise InputError(f"the {noun}'s numbers must be finite and within {MAX_COORDINATE_PX:,.0f} px")
    polygon = polygon.reshape(-1, 2)
    if min(cv2.minAreaRect(polygon.astype(np.float32))[1]) < MIN_WIDTH_PX:
        raise InputError(f"the {noun} is too small: it must be at least {MIN_WIDTH_PX:g} px across")
    return polygon[:-1] if len(polygon) > 3 and (polygon[0] == polygon[-1]).all() else polygon


def in_square(quad: np.ndarray, polygon: np.ndarray) -> np.ndarray:
    """A polygon's vertices in the unit square of a quad on the same plane."""
    square_from_frame = np.linalg.inv(quad_from_square(quad))
    if (polygon @ square_from_frame[2, :2] + square_from_frame[2, 2]).min() <= 0:
        raise InputError("the region reaches past the horizon of the quad's plane: both must lie on the same surface")
    return warp_points(square_from_frame, polygon)


def is_quad(polygon: np.ndarray) -> bool:
    return len(polygon) == 4 and is_convex(polygon)


def enclosing_quad(polygon: np.ndarray) -> np.ndarray:
    """A convex quad itself, or else a box around the polygon."""
    if is_quad(polygon):
        return polygon
    return polygon.min(0) + (UNIT_SQUARE * (1 + 2 * BOX_MARGIN) - BOX_MARGIN) * np.ptp(polygon, axis=0)
