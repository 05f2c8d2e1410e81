"""A rigid quad seen by a pinhole camera, in parameters that change smoothly and apart from one another.

A view is 11 numbers. The first 7 move: the quad's centre in pixels from the principal point (2), the log of its
apparent size, its roll, its tilt against the line of sight (2), and the log of the focal length in pixels. A pan
therefore changes little but the centre. The last 4 are the quad's true shape: log aspect ratio, shear and keystone
(2), all 0 for a square. Corners run clockwise.
"""

import math

import numpy as np

from planetrack.geometry.homography import UNIT_SQUARE, homography_between
from planetrack.support.compiled import compiled

CENTRE, SIZE, ROLL, TILT, FOCAL, SHAPE = slice(0, 2), 2, 3, slice(4, 6), 6, slice(7, 11)
PARAMETERS = 11

_X, _Y = _CORNERS = (UNIT_SQUARE - 0.5).T.copy()
_NUDGE = 1e-6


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


@compiled
def _project(view: np.ndarray, out: np.ndarray) -> None:
    """Fill (8,) corners in pixels from the principal point. Points and directions are complex numbers here."""
    focal, stretch = math.exp(view[FOCAL]), math.exp(view[7] / 2)
    # The tilt is stereographic: close to radians, and regular well past edge-on.
    half_tilt, sight = complex(view[4], view[5]) / 2, complex(view[0], view[1]) / focal
    roll, length = complex(math.cos(view[ROLL]), math.sin(view[ROLL])), math.sqrt(1 + abs(sight) ** 2)
    for i in range(4):
        x, y = _CORNERS[0, i], _CORNERS[1, i]
        corner = complex((x + view[8] * y) * stretch, y / stretch) / (1 + view[9] * x + view[10] * y)
        depth = 2 * (corner * half_tilt.conjugate()).real / (1 + abs(half_tilt) ** 2)
        across = (corner - half_tilt * depth) * roll
        depth += focal * math.exp(-view[SIZE])
        # From the line of sight to the camera's axes.
        along = (across * sight.conjugate()).real
        seen = focal * (length * across + sight * (depth - along / (1 + length))) / max(depth - along, 1e-3)
        out[2 * i], out[2 * i + 1] = seen.real, seen.imag


@compiled
def project_with_jacobian(view: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One view's corners, (8,), and their (8, 11) derivatives."""
    corners, nudged, jacobian = np.empty(8), np.empty(8), np.empty((8, PARAMETERS))
    _project(view, corners)
    for k in range(PARAMETERS):
        other = view.copy()
        other[k] += _NUDGE
        _project(other, nudged)
        for i in range(8):
            jacobian[i, k] = (nudged[i] - corners[i]) / _NUDGE
    return corners, jacobian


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
