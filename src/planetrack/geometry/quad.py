"""Quads: (4, 2) corners in the user's order, clockwise or not. Side i joins corners i and i + 1."""

import math

import cv2
import numpy as np
from numpy.typing import ArrayLike

from planetrack.support.errors import InputError

NEXT = np.array([1, 2, 3, 0])
# Under this width a target has too few pixels for any method to hold.
MIN_WIDTH_PX = 8.0
# Far past any real corner, and small enough for the fixed-point arithmetic that draws polygons.
MAX_COORDINATE_PX = 100_000.0


def sides(quad: np.ndarray) -> np.ndarray:
    """(4, 2) vectors from each corner to the next."""
    return quad[NEXT] - quad


def side_lengths(quad: np.ndarray) -> np.ndarray:
    return np.hypot(*sides(quad).T)


def signed_area(quad: np.ndarray) -> float:
    """Positive for corners that run clockwise on the screen."""
    (x0, y0), (x1, y1), (x2, y2), (x3, y3) = quad.tolist()
    return float((x2 - x0) * (y3 - y1) - (y2 - y0) * (x3 - x1)) / 2


def extent(quad: np.ndarray) -> float:
    """The side of a square of the same area."""
    return abs(signed_area(quad)) ** 0.5


def width(quad: np.ndarray) -> float:
    """Roughly how thick the quad is at its narrowest."""
    return abs(signed_area(quad)) / _longest_side(quad)


def _longest_side(quad: np.ndarray) -> float:
    a, b, c, d = quad.tolist()
    return max(math.dist(a, b), math.dist(b, c), math.dist(c, d), math.dist(d, a))


def is_convex(quad: np.ndarray) -> bool:
    """False also for a quad with a corner that is not finite, or absurdly far away."""
    (x0, y0), (x1, y1), (x2, y2), (x3, y3) = quad.tolist()
    if not math.hypot(x0, y0, x1, y1, x2, y2, x3, y3) <= 3 * MAX_COORDINATE_PX:
        return False
    # Each diagonal parts the other two corners.
    first = ((x2 - x0) * (y1 - y0) - (y2 - y0) * (x1 - x0)) * ((x2 - x0) * (y3 - y0) - (y2 - y0) * (x3 - x0))
    second = ((x3 - x1) * (y0 - y1) - (y3 - y1) * (x0 - x1)) * ((x3 - x1) * (y2 - y1) - (y3 - y1) * (x2 - x1))
    return bool(first < 0 and second < 0)


def is_view_of(quad: np.ndarray, reference: np.ndarray) -> bool:
    """Whether a camera could see the front of the reference quad as this one: convex, not mirrored, not a sliver."""
    area = signed_area(quad) if is_convex(quad) else 0.0
    return area * signed_area(reference) > 0 and abs(area) > _longest_side(quad) * MIN_WIDTH_PX / 4


def corner_error(quad: np.ndarray, other: np.ndarray) -> float:
    """Root mean square of the four corners' distances."""
    return math.dist(quad.ravel().tolist(), other.ravel().tolist()) / 2


def area_in_picture(quad: np.ndarray, size: tuple[int, int]) -> float:
    """How many square pixels of a convex quad lie in a picture of (width, height)."""
    picture = np.array([[0, 0], [size[0], 0], size, [0, size[1]]], np.float32) - 0.5
    return float(cv2.intersectConvexConvex(quad.astype(np.float32), picture)[0])


def share_in_picture(quad: np.ndarray, size: tuple[int, int]) -> float:
    xs, ys = quad.T.tolist()
    if min(xs + ys) >= 0 and max(xs) < size[0] and max(ys) < size[1]:
        return 1.0
    return area_in_picture(quad, size) / abs(signed_area(quad))


def quad_mask(quad: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """A (height, width) boolean mask of the quad in a picture of (width, height)."""
    mask = np.zeros(size[::-1], np.uint8)
    cv2.fillPoly(mask, [np.round(quad * 16).astype(np.int32)], 1, shift=4)
    return mask.astype(bool)


def checked_quad(corners: ArrayLike, size: tuple[int, int]) -> np.ndarray:
    """A user's eight numbers or four (x, y) pairs as a quad that can be tracked in a picture of (width, height)."""
    try:
        quad = np.array(corners, dtype=float)
    except (TypeError, ValueError):
        raise InputError("the quad must be 8 numbers: x1,y1,x2,y2,x3,y3,x4,y4") from None
    if quad.size != 8:
        raise InputError(f"the quad must be 8 numbers (x1,y1,x2,y2,x3,y3,x4,y4), not {quad.size}")
    if quad.shape == (2, 4):
        raise InputError("the quad must be four (x, y) pairs, not a row of x and a row of y")
    quad = quad.reshape(4, 2)
    if not (np.abs(quad) <= MAX_COORDINATE_PX).all():
        raise InputError(f"the quad's numbers must be finite and within {MAX_COORDINATE_PX:,.0f} px")
    if min(cv2.minAreaRect(quad.astype(np.float32))[1]) < MIN_WIDTH_PX:
        raise InputError(f"the quad is too small: it must be at least {MIN_WIDTH_PX:g} px across, in footage pixels")
    if not is_convex(quad):
        raise InputError("the quad is crossed or dented: give the corners in order around the target")
    # It may lie beside the picture, on a plane that reaches into it.
    if area_in_picture(quad + size, (3 * size[0], 3 * size[1])) < MIN_WIDTH_PX**2:
        raise InputError(f"the quad lies far outside the {size[0]} x {size[1]} picture")
    return quad
