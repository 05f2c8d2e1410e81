"""A rigid quad seen by a pinhole camera, in parameters that change smoothly and apart from one another.

A view is 11 numbers. The first 7 move: the quad's centre in pixels from the principal point (2), the log of its
apparent size, its roll, its tilt against the line of sight (2), and the log of the focal length in pixels. A pan
therefore changes little but the centre. The last 4 are the quad's true shape: log aspect ratio, shear and keystone
(2), all 0 for a square. Corners run clockwise.
"""

import numpy as np

from planetrack.geometry.homography import UNIT_SQUARE, homography_between

CENTRE, SIZE, ROLL, TILT, FOCAL, SHAPE = slice(0, 2), 2, 3, slice(4, 6), 6, slice(7, 11)
PARAMETERS = 11

_X, _Y = _CORNERS = (UNIT_SQUARE - 0.5).T
_COMPLEX = np.array([1, 1j])
_NUDGE = 1e-6
_NUDGES = _NUDGE * np.eye(PARAMETERS + 1, PARAMETERS, -1)


def turn_towards(direction: np.ndarray) -> np.ndarray:
    """(..., 3, 3) smallest rotations that take the z axis to (..., 3) directions."""
    unit = direction / np.sqrt(np.square(direction).sum(-1, keepdims=True))
    halfway = unit + np.array([0.0, 0.0, 1.0])
    rotation = np.eye(3) - halfway[..., :, None] * halfway[..., None, :] / halfway[..., 2, None, None]
    rotation[..., 2] = unit
    return rotation


def rays(points: np.ndarray, focal_px: float) -> np.ndarray:
    """(..., 3) unit lines of sight through (..., 2) pixels, counted from the principal point."""
    sight = np.concatenate([points, np.full((*points.shape[:-1], 1), focal_px)], axis=-1)
    return sight / np.linalg.norm(sight, axis=-1, keepdims=True)


def shape_corners(shape: np.ndarray) -> np.ndarray:
    """(..., 4) corners in the plane as x + iy, of about unit area, for (..., 4) shapes."""
    stretch = np.exp(shape[..., :1] / 2)
    return ((_X + shape[..., 1:2] * _Y) * stretch + 1j * _Y / stretch) / (1 + shape[..., 2:] @ _CORNERS)


def project(views: np.ndarray) -> np.ndarray:
    """(..., 8) corners in pixels from the principal point, for (..., 11) views.

    Points and directions are complex numbers here, which keeps the two rotations to a few operations.
    """
    focal, corners = np.exp(views[..., FOCAL, None]), shape_corners(views[..., SHAPE])
    # The tilt is stereographic: close to radians, and regular well past edge-on.
    half_tilt = (views[..., TILT] @ _COMPLEX)[..., None] / 2
    depth = 2 * (corners * half_tilt.conj()).real / (1 + np.abs(half_tilt) ** 2)
    across = (corners - half_tilt * depth) * np.exp(1j * views[..., ROLL, None])
    depth += focal * np.exp(-views[..., SIZE, None])
    # From the line of sight to the camera's axes.
    sight = (views[..., CENTRE] @ _COMPLEX)[..., None] / focal
    length, along = np.sqrt(1 + np.abs(sight) ** 2), (across * sight.conj()).real
    seen = focal * (length * across + sight * (depth - along / (1 + length))) / np.maximum(depth - along, 1e-3)
    return seen.view(float)


def project_with_jacobian(view: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One view's corners, (8,), and their (8, 11) derivatives."""
    corners = project(view + _NUDGES)
    return corners[0], (corners[1:] - corners[0]).T / _NUDGE


def view_of(quad: np.ndarray, log_focal: float, shape: np.ndarray) -> np.ndarray:
    """A view of this shape through this lens that looks much like the quad; exactly like it, if one does."""
    focal = np.exp(log_focal)
    columns = homography_between(shape_corners(shape).view(float).reshape(4, 2), quad) / [[focal], [focal], [1.0]]
    columns /= columns[2, 2]
    lengths = np.linalg.norm(columns, axis=0)
    left, _, right = np.linalg.svd(columns[:, :2] / lengths[:2], full_matrices=False)
    axes = left @ right
    rotation = turn_towards(columns[:, 2]).T @ np.column_stack([axes, np.cross(*axes.T)])
    rolled = rotation @ turn_towards(rotation[2])
    size = focal * np.sqrt(lengths[0] * lengths[1]) / lengths[2]
    tilt = 2 * rotation[2, :2] / (1 + rotation[2, 2])
    return np.array(
        [*focal * columns[:2, 2], np.log(size), np.arctan2(rolled[1, 0], rolled[0, 0]), *tilt, log_focal, *shape]
    )
