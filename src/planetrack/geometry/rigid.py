"""A rigid quad seen by a pinhole camera, in parameters that change smoothly and apart from one another.

A view is 11 numbers. The first 7 move: the quad's centre in pixels from the principal point (2), the log of its
apparent size, its roll, its tilt against the line of sight (2), and the log of the focal length in pixels. A pan
therefore changes little but the centre. The last 4 are the quad's true shape: log aspect ratio, shear and keystone
(2), all 0 for a square. Corners run clockwise.
"""

import numpy as np

from planetrack.geometry.homography import UNIT_SQUARE, homography_between

CENTRE, SIZE, ROLL, TILT, FOCAL, SHAPE = slice(0, 2), 2, 3, slice(4, 6), 6, slice(7, 11)
MOVING, PARAMETERS = 7, 11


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
    """(..., 4, 2) corners in the plane, of about unit area, for (..., 4) shapes."""
    x, y = (UNIT_SQUARE - 0.5).T
    aspect, shear, keystone_x, keystone_y = (shape[..., i, None] for i in range(4))
    depth, stretch = 1 + keystone_x * x + keystone_y * y, np.exp(aspect / 2)
    return np.stack([(x + shear * y) * stretch / depth, y / stretch / depth], axis=-1)


def project(views: np.ndarray) -> np.ndarray:
    """(N, 4, 2) corners in pixels from the principal point, for (N, 11) views."""
    focal, tilt = np.exp(views[:, FOCAL, None]), views[:, TILT]
    # The tilt is stereographic: close to radians, and regular well past edge-on.
    facing = turn_towards(np.hstack([tilt, 1 - np.square(tilt).sum(1, keepdims=True) / 4]))
    x, y, z = (shape_corners(views[:, SHAPE]) @ facing[:, :2]).transpose(2, 0, 1)
    cos, sin = np.cos(views[:, ROLL, None]), np.sin(views[:, ROLL, None])
    sighted = np.stack([cos * x - sin * y, sin * x + cos * y, z + focal * np.exp(-views[:, SIZE, None])], axis=-1)
    seen = sighted @ turn_towards(np.hstack([views[:, CENTRE], focal])).transpose(0, 2, 1)
    return focal[..., None] * seen[..., :2] / np.maximum(seen[..., 2:], 1e-3)


def project_with_jacobian(view: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One view's corners, (8,), and their (8, 11) derivatives."""
    step = 1e-6
    corners = project(view + step * np.eye(PARAMETERS + 1, PARAMETERS, -1)).reshape(-1, 8)
    return corners[0], (corners[1:] - corners[0]).T / step


def view_of(quad: np.ndarray, log_focal: float, shape: np.ndarray) -> np.ndarray:
    """A view of this shape through this lens that looks much like the quad; exactly like it, if one does."""
    focal = np.exp(log_focal)
    columns = homography_between(shape_corners(shape), quad) / [[focal], [focal], [1.0]]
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
