"""Homographies as (3, 3) arrays, named `a_from_b`. Points are (..., 2) as (x, y), with integers at pixel centres."""

from collections.abc import Sequence

import numpy as np

from planetrack.support.compiled import compiled, compiled_inner

UNIT_SQUARE = np.array([[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]])


def square_grid(across: int, down: int, *, inset: float = 0.0) -> np.ndarray:
    """(across * down, 2) points spread evenly over the unit square, this far in from its sides."""
    return np.dstack(np.meshgrid(*(np.linspace(inset, 1 - inset, count) for count in (across, down)))).reshape(-1, 2)


def warp_points(target_from_source: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Map (..., 2) points. Those on the horizon come back infinite or NaN."""
    mapped = points @ target_from_source[:, :2].T + target_from_source[:, 2]
    with np.errstate(divide="ignore", invalid="ignore"):
        return mapped[..., :2] / mapped[..., 2:]


@compiled_inner
def project(h: np.ndarray, u: float, v: float) -> tuple[float, float, float]:
    """For compiled loops: one mapped point, and its depth, which is positive before the horizon."""
    depth = h[2, 0] * u + h[2, 1] * v + h[2, 2]
    scale = 1 / max(depth, 1e-9)
    return (h[0, 0] * u + h[0, 1] * v + h[0, 2]) * scale, (h[1, 0] * u + h[1, 1] * v + h[1, 2]) * scale, depth


def quad_from_square(quad: np.ndarray) -> np.ndarray:
    """The homography that takes UNIT_SQUARE to a (4, 2) quad, in closed form. NaN if three corners are in line."""
    return np.array(_entries(quad.ravel().tolist())).reshape(3, 3)


def _entries(corners: Sequence[float]) -> tuple[float, ...]:
    x0, y0, x1, y1, x2, y2, x3, y3 = corners
    skew_x, skew_y = x0 - x1 + x2 - x3, y0 - y1 + y2 - y3
    determinant = (x1 - x2) * (y3 - y2) - (x3 - x2) * (y1 - y2)
    if determinant == 0:
        return (np.nan, np.nan, np.nan, np.nan, np.nan, np.nan, np.nan, np.nan, np.nan)
    g = (skew_x * (y3 - y2) - (x3 - x2) * skew_y) / determinant
    h = ((x1 - x2) * skew_y - skew_x * (y1 - y2)) / determinant
    return x1 - x0 + g * x1, x3 - x0 + h * x3, x0, y1 - y0 + g * y1, y3 - y0 + h * y3, y0, g, h, 1.0


_compiled_entries = compiled(_entries)


@compiled
def homography_to(quad: np.ndarray) -> np.ndarray:
    """`quad_from_square` for compiled loops."""
    h, (a, b, c, d) = np.empty((3, 3)), (quad[0], quad[1], quad[2], quad[3])
    for k, entry in enumerate(_compiled_entries((a[0], a[1], b[0], b[1], c[0], c[1], d[0], d[1]))):
        h[k // 3, k % 3] = entry
    return h


@compiled
def on_quad(quad: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Where (N, 2) places of the unit square lie, if its corners are at this quad."""
    h, points = homography_to(quad), np.empty((len(places), 2))
    for i in range(len(places)):
        x, y, _ = project(h, places[i, 0], places[i, 1])
        points[i, 0], points[i, 1] = x, y
    return points


def homography_between(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The homography that takes one convex (4, 2) quad to another."""
    return quad_from_square(target) @ np.linalg.inv(quad_from_square(source))


def translation(dx: float, dy: float) -> np.ndarray:
    return np.array([[1.0, 0.0, dx], [0.0, 1.0, dy], [0.0, 0.0, 1.0]])


def resizing(scale_x: float, scale_y: float | None = None) -> np.ndarray:
    """Pixels of a resized image from those of the original, keeping the half-pixel offset."""
    scale_y = scale_x if scale_y is None else scale_y
    return np.array([[scale_x, 0.0, (scale_x - 1) / 2], [0.0, scale_y, (scale_y - 1) / 2], [0.0, 0.0, 1.0]])


def local_linear(target_from_source: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(..., 2, 2) derivatives of the mapped points by the (..., 2) source points."""
    depth = points @ target_from_source[2, :2] + target_from_source[2, 2]
    mapped = warp_points(target_from_source, points)
    return (target_from_source[:2, :2] - mapped[..., None] * target_from_source[2, :2]) / depth[..., None, None]
