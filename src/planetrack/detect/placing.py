"""Placing a plane with one click.

The segmenter finds things, and on a screen the likeliest thing is often the one in its picture. So its outlines are
joined by the quads that straight edges close around the click, and those that edges bear out come first.
"""

from itertools import combinations, compress

import cv2
import numpy as np
from numpy.typing import ArrayLike

from planetrack.detect.proposal import MAX_PROPOSALS, SAME_QUAD, propose_quads, snap_quad
from planetrack.geometry.homography import resizing, warp_points
from planetrack.geometry.quad import MIN_WIDTH_PX, NEXT, corner_error, extent, is_convex, width

# Edges are found in a picture of at most this size, and the lengths below are in its pixels.
WORKING_SIDE_PX = 1280
MIN_SEGMENT_PX, ON_LINE_PX = 12.0, 2.0
# The sides are chosen from the lines that fill most of the view from the click, among the longest segments.
MAX_LINES, MAX_SEGMENTS = 26, 400
MIN_CORNER_DEG = 35.0
# Edges must run along this share of each side, and this share of the four on average.
MIN_SIDE_SHARE, MIN_MEAN_SHARE = 0.45, 0.7
# Quads closer than this share of their size are edges of one frame or bezel.
BEZEL_SHARE = 0.12


def quads_at(image: np.ndarray, point: ArrayLike) -> list[np.ndarray]:
    """The quads that a click at (x, y) on an RGB image may mean, the likeliest first, each from its top left."""
    outlines = propose_quads(image, point)
    scale = min(WORKING_SIDE_PX / max(image.shape[:2]), 1.0)
    grey = cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    working_from_image = resizing(scale)
    click = warp_points(working_from_image, np.asarray(point, float))
    found = cv2.createLineSegmentDetector().detect(grey)[0]
    segments = np.zeros((0, 2, 2)) if found is None else found.reshape(-1, 2, 2) - click
    segments = segments[np.linalg.norm(segments[:, 1] - segments[:, 0], axis=1) >= MIN_SEGMENT_PX]

    edged = [warp_points(np.linalg.inv(working_from_image), quad + click) for quad in _rims(_closed_quads(segments))]
    edged = [quad if (snapped := snap_quad(image, quad)) is None else snapped for quad in edged]
    borne_out = [quad for quad in outlines if _edged_share(warp_points(working_from_image, quad) - click, segments)]
    quads: list[np.ndarray] = []
    for quad in (*borne_out, *edged, *outlines):
        if all(corner_error(quad, other) > SAME_QUAD * extent(other) for other in quads):
            quads.append(quad)
    return quads[:MAX_PROPOSALS]


def _rims(quads: list[np.ndarray]) -> list[np.ndarray]:
    """A bezel's two edges make many quads that are nearly one. Of the first two such sets, the inner and the outer."""
    rims: list[np.ndarray] = []
    while quads and len(rims) < 4:
        is_alike = [corner_error(quad, quads[0]) < BEZEL_SHARE * extent(quads[0]) for quad in quads]
        alike = list(compress(quads, is_alike))
        rims += [min(alike, key=extent), max(alike, key=extent)]
        quads = list(compress(quads, np.logical_not(is_alike)))
    return rims


def _closed_quads(segments: np.ndarray) -> list[np.ndarray]:
    """Those around the origin whose sides lie along (N, 2, 2) segments, the large and well edged first."""
    lines = _main_lines(segments)
    angles = np.degrees(np.arctan2(lines[:, 1], lines[:, 0]))
    choices = np.array(list(combinations(np.argsort(angles), 4)), int).reshape(-1, 4)
    turns = (angles[choices[:, NEXT]] - angles[choices]) % 360
    sides = lines[choices[(np.abs(turns - 90) < 90 - MIN_CORNER_DEG).all(1)]]
    crossings = np.cross(sides, sides[:, NEXT])
    quads = (np.roll(quad, -quad.sum(1).argmin(), 0) for quad in crossings[..., :2] / crossings[..., 2:])
    rated = [(_edged_share(each, segments), each) for each in quads if is_convex(each) and width(each) > MIN_WIDTH_PX]
    return [quad for share, quad in sorted(rated, key=lambda each: -each[0] * extent(each[1]) ** 0.25) if share]


def _main_lines(segments: np.ndarray) -> np.ndarray:
    """(N, 3) lines ax + by + c = 0, with unit normals that point away from the origin."""
    ends = segments[..., 0] + 1j * segments[..., 1]
    angles = np.abs(np.angle(ends[:, 0] * ends[:, 1].conj()))
    is_free, lines = np.ones(len(segments), bool), []
    for index in np.argsort(-np.abs(ends[:, 1] - ends[:, 0]))[:MAX_SEGMENTS]:
        if is_free[index]:
            line = _line(*segments[index])
            for _ in range(2):  # A side is often in pieces, and one of them gives its direction only roughly.
                points = segments[is_free & _lie_on(line, segments, 2 * ON_LINE_PX) | (ends == ends[index]).all(1)]
                dx, dy, x, y = cv2.fitLine(points.reshape(-1, 2), cv2.DIST_L1, 0, 0.01, 0.01).ravel()
                line = _line(np.array([x, y]), np.array([x + dx, y + dy]))
            is_free &= ~(pieces := is_free & _lie_on(line, segments))
            lines.append((angles[pieces].sum(), line))
    return np.array([line for _, line in sorted(lines, key=lambda each: -each[0])[:MAX_LINES]]).reshape(-1, 3)


def _line(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    line = np.cross([*start, 1.0], [*end, 1.0])
    return line / np.hypot(*line[:2]) * (-1 if line[2] > 0 else 1)


def _lie_on(line: np.ndarray, segments: np.ndarray, within_px: float = ON_LINE_PX) -> np.ndarray:
    return (np.abs(segments @ line[:2] + line[2]) < within_px).all(-1)


def _edged_share(quad: np.ndarray, segments: np.ndarray) -> float:
    """How much of its outline edges run along; 0 if that is too little."""
    shares = []
    for start, end in zip(quad, quad[NEXT], strict=True):
        along = (segments[_lie_on(_line(start, end), segments)] - start) @ (end - start) / np.square(end - start).sum()
        shares.append(min(float(np.ptp(along.clip(0, 1), axis=1).sum()), 1.0))
        if shares[-1] < MIN_SIDE_SHARE:
            return 0.0
    return mean if (mean := sum(shares) / 4) >= MIN_MEAN_SHARE else 0.0
