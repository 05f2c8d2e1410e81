"""Help with placing a quad: from one click on the target, or from rough corners."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import ArrayLike

from planetrack.detect.segmentation import masks_holding
from planetrack.geometry.homography import quad_from_square, warp_points
from planetrack.geometry.mask_outline import mask_outline, outline_corners
from planetrack.geometry.picture import unmirrored_order
from planetrack.geometry.quad import MIN_WIDTH_PX, checked_quad, corner_error, extent, is_convex, quad_mask, width
from planetrack.measure.frame import Frame
from planetrack.measure.outline.shape import learn_shape, snapped
from planetrack.support.errors import InputError
from planetrack.support.options import Options

# One point on a busy picture selects a detail of it. So the click is given four more points, at each of these
# distances across and down, as shares of the picture's shorter side.
SPREADS = (0.0, 0.025, 0.05, 0.085, 0.125, 0.18)
AROUND = np.array([[0, 0], [1, 1], [1, -1], [-1, 1], [-1, -1]])
# A mask must overlap the quad of its own outline by this much to count as four-sided.
MIN_OVERLAP = 0.88
# A mask that the network itself rates lower is passed over.
MIN_QUALITY = 0.3
# Quads closer than this share of their size are one.
SAME_QUAD = 0.012
MAX_PROPOSALS = 5


def propose_quads(image: np.ndarray, point: ArrayLike, options: Options | None = None) -> list[np.ndarray]:
    """The four-sided things that a click at (x, y) on an RGB image may mean, the likeliest first.

    Each runs clockwise from its top left. Where one has a frame or a bezel, the inner edge comes before the outer.
    """
    frame, click = Frame(image), np.asarray(point, float)
    if click.shape != (2,) or not frame.contains(click[None], -0.5)[0]:
        raise InputError("the point must lie in the picture")
    outlines = [found for mask in _masks(frame, click, options or Options()) if (found := _four_sided(*mask, click))]
    proposals: list[np.ndarray] = []
    for _, outline in sorted(outlines, key=lambda each: -each[0])[:MAX_PROPOSALS]:
        for quad in _rims(frame, snapped(frame, outline)[0]):
            if all(corner_error(quad, other) > SAME_QUAD * extent(other) for other in proposals):
                proposals.append(quad)
    return proposals[:MAX_PROPOSALS]


def _masks(frame: Frame, click: np.ndarray, options: Options) -> Iterator[tuple[np.ndarray, float]]:
    """Masks, with the network's quality for each."""
    for spread in SPREADS:
        for mask, quality in masks_holding(frame, click + spread * min(frame.size) * AROUND, options):
            if quality > MIN_QUALITY:
                # Outer points may stray off a small target, so the further out they stand, the less their mask counts.
                yield mask, quality * (1 - 2 * spread)


def _four_sided(mask: np.ndarray, quality: float, click: np.ndarray) -> tuple[float, np.ndarray] | None:
    """A score and the quad, if the mask is one that holds the click."""
    quad = outline_corners(mask_outline(mask))
    if len(quad) != 4 or not is_convex(quad) or width(quad) < 2 * MIN_WIDTH_PX:
        return None
    inside = quad_mask(quad, mask.shape[::-1])
    overlap = (inside & mask).sum() / (inside | mask).sum()
    if overlap < MIN_OVERLAP or cv2.pointPolygonTest(quad.astype(np.float32), click.tolist(), False) < 0:
        return None
    return quality * (overlap - MIN_OVERLAP), np.roll(quad, -quad.sum(1).argmin(), 0)


def _rims(frame: Frame, quad: np.ndarray) -> list[np.ndarray]:
    """The quad and, if a second edge runs all the way round beside it, that one too: the smaller first."""
    top, right, bottom, left = band = learn_shape(frame, quad).bezel
    if abs(np.sign(band).sum()) < 4:
        return [quad]
    square = np.array([[-left, -top], [1 + right, -top], [1 + right, 1 + bottom], [-left, 1 + bottom]])
    return sorted([quad, snapped(frame, warp_points(quad_from_square(quad), square))[0]], key=extent)


def snap_quad(image: np.ndarray, corners: ArrayLike) -> np.ndarray | None:
    """The corners moved onto the edges near them, in their own order. None unless all four sides have an edge."""
    frame = Frame(image)
    quad = checked_quad(corners, frame.size)
    order = unmirrored_order(quad)
    moved = snapped(frame, quad[order])[0][order]
    return None if np.array_equal(moved, quad) else moved
