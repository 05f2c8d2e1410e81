"""Places where the target's outline may be, from straight segments that have its colours beside them."""

from collections.abc import Callable

import cv2
import numpy as np

from planetrack.geometry.homography import UNIT_SQUARE, warp_points
from planetrack.geometry.quad import corner_error, is_view_of
from planetrack.measure.frame import Frame, level_from_frame
from planetrack.measure.outline.edges import opponent

SEARCH_WIDTH_PX = 640
MAX_SEGMENTS = 260
MAX_LINES = 88
MAX_PLACES = 4
# All lengths are in pixels of the searched picture.
MIN_SEGMENT = 9.0
MIN_SIDE = 14.0
# How far from a segment the colours beside it are read.
ASIDE = 1.4
# The least sine of a corner's turn, and how well one side, and four on average, must be covered.
MIN_TURN, MIN_COVER, MIN_MEAN_COVER = 0.35, 0.08, 0.22


def segment_proposals(
    frame: Frame, familiar: Callable[[np.ndarray, np.ndarray], np.ndarray], colour: np.ndarray | None = None
) -> list[np.ndarray]:
    """Clockwise quads, best first.

    Args:
        familiar: Scores the (N, 3) colours inside and outside edges, 0 to 1.
        colour: Look for the borders of this colour, which may not differ from its surroundings in brightness.
    """
    level = frame.level_for(max(frame.size) / SEARCH_WIDTH_PX)
    image = frame.colour(level)
    if colour is None:
        segments, right, left = frame.derived("segments", lambda: _segments(image, _stretched(frame.grey(level))))
    else:
        segments, right, left = _segments(image, _nearness(image, colour))
    # Each segment is tried both ways, with the inside on its right.
    segments, score = (
        np.vstack([segments, segments[:, ::-1]]),
        familiar(np.vstack([right, left]), np.vstack([left, right])),
    )
    worth = score * np.linalg.norm(segments[:, 1] - segments[:, 0], axis=1)
    kept = np.argsort(-worth)[: min(MAX_SEGMENTS, np.count_nonzero(score > 0.2))]
    if len(kept) < 4:
        return []
    quads = _closed_quads(*_joined(segments[kept], worth[kept]))
    return [warp_points(np.linalg.inv(level_from_frame(level)), quad) for quad in quads]


def _stretched(grey: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(grey, alpha=min(255 / (float(grey.max()) + 1), 4))


def _nearness(image: np.ndarray, colour: np.ndarray) -> np.ndarray:
    """255 at a colour in opponent space, falling to 0 well away from it."""
    scale = np.array([1.0, 4.0, 4.0]) / (1 + colour[0] / 100)
    off = cv2.transform(image.astype(np.float32), np.column_stack([opponent(np.eye(3)).T, -colour]) * scale[:, None])
    return cv2.convertScaleAbs(255 / (1 + cv2.transform(off * off, np.full((1, 3), 1 / 25**2))))


def _segments(image: np.ndarray, grey: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(N, 2, 2) ends, and the (N, 3) colours on their right and left."""
    found = cv2.createLineSegmentDetector(cv2.LSD_REFINE_NONE, quant=1.2).detect(grey)[0]
    segments = np.zeros((0, 2, 2)) if found is None else found.reshape(-1, 2, 2).astype(float)
    segments = segments[np.linalg.norm(segments[:, 1] - segments[:, 0], axis=1) > MIN_SEGMENT]
    run = segments[:, 1] - segments[:, 0]
    along = segments[:, :1] + np.linspace(0.1, 0.9, 7)[:, None] * run[:, None]
    aside = ASIDE * _right_of(run / np.linalg.norm(run, axis=1, keepdims=True))[:, None]
    x, y = np.moveaxis(
        np.clip(np.rint([along + aside, along - aside]), 0, np.array(image.shape[1::-1]) - 1).astype(int), -1, 0
    )
    right, left = opponent(np.median(image[y, x], axis=2))
    return segments, right, left


def _right_of(direction: np.ndarray) -> np.ndarray:
    return direction[..., ::-1] * [-1, 1]


def _joined(segments: np.ndarray, worth: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Lines through the segments that are in line: a point and a direction each, the segments, and which are whose."""
    run = segments[:, 1] - segments[:, 0]
    length = np.linalg.norm(run, axis=1)
    direction = run / length[:, None]
    offsets = segments[None] - segments.mean(1)[:, None, None]
    across, along = (np.abs(np.einsum("ijek,ik->ije", offsets, axis)) for axis in (_right_of(direction), direction))
    in_line = ((across < 1.2 + 0.6 * along / length[:, None, None]) & (along < 4 * length[:, None, None])).all(2)
    in_line &= direction @ direction.T > 0.98
    free, members = np.ones(len(segments), bool), []
    for index in range(len(segments)):
        if free[index]:
            members.append(in_line[index] & free)
            free &= ~in_line[index]
    owns = np.array(members)
    total, first = owns @ worth, direction[owns.argmax(1)]
    # Stripes must not crowd out the lines that run other ways.
    rivals = ((first @ first.T > 0.97) & (total >= total[:, None])).sum(1)
    owns = owns[np.argsort(-total / np.sqrt(rivals))[:MAX_LINES]]
    weights = owns * length**2
    heading = weights @ direction
    origin = weights @ segments.mean(1) / weights.sum(1, keepdims=True)
    return origin, heading / np.linalg.norm(heading, axis=1, keepdims=True), segments, owns * (worth / length)


def _closed_quads(
    origin: np.ndarray, direction: np.ndarray, segments: np.ndarray, owns: np.ndarray
) -> list[np.ndarray]:
    """The quads whose four sides the lines' own segments cover best."""
    turn = _right_of(direction) @ direction.T  # Positive where line j turns right from line i.
    gap = np.einsum("ijk,jk->ij", origin[None] - origin[:, None], _right_of(direction))
    crossing = -gap / np.where(np.abs(turn) < 1e-6, 1e-6, turn)  # How far along line i it meets line j.
    owner, own = np.nonzero(owns)
    start, end = np.vecdot(segments[own] - origin[owner, None], direction[owner, None]).T[..., None]
    covered = (owns[:, own] @ np.clip(crossing[owner], start, end)).astype(np.float32)
    whole = (owns[:, own] @ (end - start)).astype(np.float32)
    # side[i, j, k] is line j, from line i to line k.
    length, cover = (each[None] - each.T[..., None] for each in (crossing.astype(np.float32), covered))
    side = cover / np.maximum(length, MIN_SIDE) * np.sqrt(np.maximum(cover, 0) / whole)
    side *= (turn[..., None] > MIN_TURN) & (turn[None] > MIN_TURN) & (length > MIN_SIDE) & (side > MIN_COVER)
    i, j, k = np.nonzero(side)
    i, j, k = (index[(i < j) & (i < k)] for index in (i, j, k))
    # Only lines that turn from k and into i can close it.
    rows, lasts = np.nonzero((turn[k] > MIN_TURN) & (turn.T[i] > MIN_TURN) & (np.arange(len(origin)) > i[:, None]))
    i, j, k = i[rows], j[rows], k[rows]
    score = side[i, j, k] * side[j, k, lasts] * side[k, lasts, i] * side[lasts, i, j]
    rings = np.column_stack([i, j, k, lasts])[score > MIN_MEAN_COVER**4]
    quads: list[np.ndarray] = []
    for lines in rings[np.argsort(-score[score > MIN_MEAN_COVER**4])[: 5 * MAX_PLACES]]:
        quad = origin[lines] + crossing[lines, np.roll(lines, 1), None] * direction[lines]
        distinct = all(corner_error(np.roll(quad, shift, 0), other) > 6 for other in quads for shift in range(4))
        if distinct and is_view_of(quad, UNIT_SQUARE):
            quads.append(quad)
    return quads[:MAX_PLACES]
