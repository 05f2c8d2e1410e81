"""Laying a rectangular picture on a quad: its outer edges go to the corners, with the top left on corner 1."""

import numpy as np

from planetrack.geometry.homography import UNIT_SQUARE, quad_from_square
from planetrack.geometry.quad import signed_area

# How much a shape's skew, and a focal length's distance from the middle one, count beside the views' disagreement.
SKEW_WEIGHT, FOCAL_WEIGHT = 0.2, 0.002


def picture_edges(size: tuple[int, int]) -> np.ndarray:
    """The (4, 2) outer corners of a picture of (width, height), clockwise from the top left."""
    return UNIT_SQUARE * size - 0.5


def unmirrored_order(reference: np.ndarray) -> list[int]:
    """The order that makes a quad's corners run clockwise from its first, so that a picture on it is not mirrored."""
    return [0, 1, 2, 3] if signed_area(reference) > 0 else [0, 3, 2, 1]


def true_aspect(quads: np.ndarray, centre: np.ndarray, focals_px: np.ndarray) -> float:
    """A rectangle's width over its height, from (N, 4, 2) views of it through a pinhole, in square pixels.

    Of the focal lengths given, it takes the one that best makes the views one rigid shape with right angles. Where
    the views cannot tell, it leans to the middle one.
    """
    axes = np.array([quad_from_square(quad - centre)[:, :2] for quad in quads])
    scales = np.stack([focals_px, focals_px, np.ones_like(focals_px)], axis=1)
    across, down = np.moveaxis(axes / scales[:, None, :, None], -1, 0)
    widths, heights = np.linalg.norm(across, axis=-1), np.linalg.norm(down, axis=-1)
    shapes = np.stack([np.log(widths / heights), (across * down).sum(-1) / widths / heights])
    medians = np.median(shapes, axis=-1)
    cost = np.abs(shapes - medians[..., None]).mean(-1).sum(0) + SKEW_WEIGHT * np.abs(medians[1])
    cost += FOCAL_WEIGHT * np.square(np.log(focals_px / np.median(focals_px)))
    return float(np.exp(medians[0, cost.argmin()]))
