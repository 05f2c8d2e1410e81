"""The corners of a mask that is roughly a quad: its outline, the four strongest lines in that, and their crossings.

A line is (a, b, c) with ax + by = c, where (a, b) is a unit normal that points out of the mask.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from planetrack.geometry.quad import quad_mask, sides, signed_area

# Shorter contours are specks.
MIN_CONTOUR_POINTS = 20
# A point's direction comes from its neighbours this many steps either way.
DIRECTION_STEPS = 4
DISTANCE_CELLS = 100
ANGLE_CELLS = 359
# A point votes for lines within this many cells, about as many degrees, of its own direction.
VOTE_SPREAD_CELLS = 10
SMOOTHING_CELLS = 4.0
MIN_PEAK_SEPARATION_CELLS = 10
REFIT_DISTANCE_PX = 15.0
REFIT_ANGLE_DEG = 15.0
MIN_LINE_LENGTH_PX = 5.0
# A corner may lie off the outline, being rounded or hidden, but not by more than this.
MAX_CORNER_DISTANCE_PX = 80.0


@dataclass(frozen=True, eq=False)
class Contour:
    points: np.ndarray  # (N, 2) on the mask's edge.
    normals: np.ndarray  # (N, 2) unit vectors that point out of the mask.

    def distances_to(self, others: np.ndarray) -> np.ndarray:
        """How far each of (K, 2) points is from a non-empty outline."""
        return np.hypot(others[:, :1] - self.points[:, 0], others[:, 1:] - self.points[:, 1]).min(1)


def mask_within(quad: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The pixels whose centres lie in a convex quad: the mask whose outline is that quad.

    `quad_mask` also takes those that a side only touches, and a segmenter prompted so learns to spill over the edge.
    """
    mask = quad_mask(quad, size)
    columns, rows = np.arange(size[0]), np.arange(size[1])[:, None]
    for (x, y), (dx, dy) in zip(quad, sides(quad) * np.sign(signed_area(quad)), strict=True):
        mask &= dx * (rows - y) >= dy * (columns - x)
    return mask


def mask_outline(mask: np.ndarray) -> Contour:
    """The outer edge of a (height, width) mask, less the parts that only follow the picture's border."""
    contours, _ = cv2.findContours((mask != 0).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    loops = [contour[:, 0].astype(float) for contour in contours if len(contour) > MIN_CONTOUR_POINTS]
    if not loops:
        return Contour(np.empty((0, 2)), np.empty((0, 2)))
    points = np.concatenate(loops)
    steps = np.concatenate([np.roll(loop, -DIRECTION_STEPS, 0) - np.roll(loop, DIRECTION_STEPS, 0) for loop in loops])
    lengths = np.hypot(*steps.T)
    kept = (lengths > 0) & (points > 0).all(1) & (points < np.array(mask.shape[::-1]) - 1).all(1)
    # OpenCV walks an outer contour anticlockwise on the screen.
    normals = steps[kept, ::-1] * (-1, 1) / lengths[kept, None]
    # Contour points are centres of the last pixels inside, so the edge is on average half a step further out.
    return Contour(points[kept] + normals * np.abs(normals).max(1, keepdims=True) / 2, normals)


def outline_lines(outline: Contour) -> np.ndarray:
    """Up to four lines, (K, 3), clockwise on the screen."""
    if not len(outline.points):
        return np.empty((0, 3))
    fits = (_refit(line, outline) for line in _strongest_lines(outline))
    lines = np.array([line for line in fits if line is not None]).reshape(-1, 3)
    ranks = np.argsort(np.arctan2(lines[:, 1], lines[:, 0]))
    lines = lines[ranks]
    # With a side out of sight, the weakest peak is often a rounded corner, which would count that corner twice.
    # Such a line passes close to where its neighbours meet.
    neighbours_meet = _corners(np.roll(lines, 1, 0), np.roll(lines, -1, 0))
    cuts_corner = np.abs((neighbours_meet * lines[:, :2]).sum(1) - lines[:, 2]) <= REFIT_DISTANCE_PX
    return lines[~(cuts_corner & (ranks == len(lines) - 1))]


def outline_corners(outline: Contour) -> np.ndarray:
    """Up to four corners, (K, 2), clockwise on the screen."""
    lines = outline_lines(outline)
    if not len(lines):
        return np.empty((0, 2))
    corners = _corners(lines, np.roll(lines, -1, 0))
    return corners[outline.distances_to(corners) <= MAX_CORNER_DISTANCE_PX]


def _corners(lines: np.ndarray, following: np.ndarray) -> np.ndarray:
    """Where each line meets the one that follows it clockwise, or NaN if the two make no convex corner."""
    crossings = np.cross(lines * (1, 1, -1), following * (1, 1, -1))
    turn_sines = crossings[:, 2:]
    return crossings[:, :2] / np.where(turn_sines > 1e-6, turn_sines, np.nan)


def _strongest_lines(outline: Contour) -> list[np.ndarray]:
    """The four highest peaks of a Hough table about the outline's centroid, highest first."""
    centre = outline.points.mean(0)
    offsets = outline.points - centre
    cell_px = max(np.hypot(*offsets.T).max(), 1.0) / (DISTANCE_CELLS - 1)
    angles = np.arange(ANGLE_CELLS) * (2 * np.pi / ANGLE_CELLS)
    normals = np.stack([np.cos(angles), np.sin(angles)], 1)

    spread = np.arange(-VOTE_SPREAD_CELLS, VOTE_SPREAD_CELLS + 1)
    own_angles = np.arctan2(outline.normals[:, 1], outline.normals[:, 0]) / angles[1]
    columns = (np.round(own_angles).astype(int)[:, None] + spread) % ANGLE_CELLS
    rows = np.round(np.einsum("nkd,nd->nk", normals[columns], offsets) / cell_px).astype(int)
    weights = np.broadcast_to(1 - 0.5 * np.abs(spread) / VOTE_SPREAD_CELLS, rows.shape)
    # An edge that faces the centroid is an occluder's: no side of a convex target does. A lone side passes through
    # the centroid, give or take its roughness.
    valid = rows * cell_px > -REFIT_DISTANCE_PX
    cells = rows[valid].clip(0) * ANGLE_CELLS + columns[valid]
    votes = np.bincount(cells, weights[valid], DISTANCE_CELLS * ANGLE_CELLS).reshape(DISTANCE_CELLS, ANGLE_CELLS)
    return [np.array([*normals[col], row * cell_px + normals[col] @ centre]) for row, col in _peaks(votes)]


def _peaks(votes: np.ndarray) -> np.ndarray:
    """(row, column) of up to four highest maxima of a table that is cyclic along its rows."""
    margin = int(4 * SMOOTHING_CELLS) + MIN_PEAK_SEPARATION_CELLS
    wrapped = np.pad(votes.astype(np.float32), ((0, 0), (margin, margin)), "wrap")
    smooth = cv2.GaussianBlur(wrapped, (0, 0), SMOOTHING_CELLS, borderType=cv2.BORDER_REFLECT)
    highest_near = cv2.dilate(smooth, np.ones((2 * MIN_PEAK_SEPARATION_CELLS + 1,) * 2, np.uint8))
    heights = np.where(smooth == highest_near, smooth, 0)[:, margin:-margin]
    peaks: list[tuple[int, int]] = []
    while len(peaks) < 4 and heights.max() > 0:
        row, column = np.unravel_index(heights.argmax(), heights.shape)
        peaks.append((int(row), int(column)))
        # A symmetric mask gives neighbouring cells of equal height, which are one peak.
        near = np.arange(-MIN_PEAK_SEPARATION_CELLS, MIN_PEAK_SEPARATION_CELLS + 1)
        heights[np.ix_((row + near).clip(0, DISTANCE_CELLS - 1), (column + near) % ANGLE_CELLS)] = 0
    return np.array(peaks)


def _refit(line: np.ndarray, outline: Contour) -> np.ndarray | None:
    """The total least squares line through the points that agree with this one, or None if they are too few."""
    near = np.abs(outline.points @ line[:2] - line[2]) <= REFIT_DISTANCE_PX
    points = outline.points[near & (outline.normals @ line[:2] >= np.cos(np.radians(REFIT_ANGLE_DEG)))]
    if len(points) < 2:
        return None
    centre = points.mean(0)
    normal, direction = np.linalg.eigh((points - centre).T @ (points - centre))[1].T
    if np.ptp(points @ direction) < MIN_LINE_LENGTH_PX:
        return None
    normal = normal if normal @ line[:2] > 0 else -normal
    return np.array([*normal, normal @ centre])
