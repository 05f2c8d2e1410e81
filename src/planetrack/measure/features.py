"""Features followed from frame to frame all over the picture, and the motion that most of them share."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import cv2
import numpy as np

from planetrack.geometry.homography import project, warp_points
from planetrack.geometry.quad import extent
from planetrack.measure.frame import Frame
from planetrack.measure.patches import AREA, align, cornerness, smoothed, template_at, workspace
from planetrack.support.compiled import compiled, compiled_nogil

# Features are followed on the pyramid level that is at most this wide, with about one in each of this many cells.
MAX_WIDTH_PX = 860
CELLS = 120
# Dense flow, which gives each feature a second start, is computed on a copy this wide.
DENSE_WIDTH_PX = 160
# Grey levels a pixel. Compression noise on a blank surface is fainter, and sticks to the picture.
MIN_GRADIENT = 0.55
MIN_CORRELATION = 0.8
DETECT_EVERY = 5
# A feature is fixed to the picture once the scene has moved this far past it, in pixels of its level.
OVERLAY_SHIFT_PX = 1.5


@dataclass(frozen=True, eq=False)
class Moves:
    """How the features moved into one frame."""

    starts: np.ndarray  # (N, 2) in the frame before.
    steps: np.ndarray  # (N, 2)
    scene: np.ndarray | None  # (3, 3) this frame from that one, for most of the picture.

    def moved(self, quad: np.ndarray) -> np.ndarray:
        """A quad of the frame before, moved as the features on it did, or else as the scene did."""
        on_quad = np.abs(self.starts - quad.mean(0)).max(1) < 0.6 * extent(quad)
        by_scene = quad if self.scene is None else warp_points(self.scene, quad)
        if np.count_nonzero(on_quad) < 3:
            return by_scene
        return by_scene + np.median(self.steps[on_quad], axis=0) - (by_scene - quad).mean(0)


_STILL = Moves(np.zeros((0, 2)), np.zeros((0, 2)), None)


@dataclass(frozen=True, eq=False)
class Features:
    """The features of one frame. The first `len(origins)` were followed from the frame before, and the rest are new."""

    frame: Frame
    points: np.ndarray  # (N, 2) frame pixels.
    velocities: np.ndarray  # (N, 2) their last moves, in pixels a frame period.
    passed_px: np.ndarray  # (N,) how far the scene has moved while each stood still.
    origins: np.ndarray  # Their rows in the features of the frame before.
    survival: float = 1.0  # The share of that frame's features that were followed.
    moves: Moves = _STILL
    age: int = 0  # How many frames they have been followed through.

    @staticmethod
    def detect(frame: Frame) -> "Features":
        points = _corners(frame, np.zeros((0, 2)))
        return Features(frame, points, np.zeros_like(points), np.zeros(len(points)), np.zeros(0, int))

    @property
    def level(self) -> int:
        return _level(self.frame)

    @cached_property
    def overlay(self) -> np.ndarray:
        """(N,) which are fixed to the picture, as a timecode or a watermark is."""
        return self.passed_px > OVERLAY_SHIFT_PX * 2**self.level

    def followed(self, frame: Frame, gap: int = 1) -> "Features":
        """These features in a frame `gap` periods later. Planes that have seen the same frames share the work."""
        # What is kept with the frame must not refer to it, or neither would be freed in good time.
        key = "features", self.age, gap, self.points.tobytes(), self.velocities.tobytes(), self.passed_px.tobytes()
        return Features(frame, *frame.derived(key, lambda: self._into(frame, gap)))

    def scene_move(self, points: np.ndarray) -> np.ndarray:
        """How far the scene moved (N, 2) points into this frame; 0 if that is not known."""
        return np.zeros_like(points) if self.moves.scene is None else warp_points(self.moves.scene, points) - points

    def _into(self, frame: Frame, gap: int) -> tuple[Any, ...]:
        """The fields of the next frame's features, after the first."""
        level = self.level
        images = [smoothed(each, level + up) for each in (self.frame, frame) for up in (0, 1)]
        pixel, speeds = 2.0**level, self.velocities * gap
        found = _follow(*images, pixel, self.points, speeds)
        if len(doubted := _doubted(found, speeds, pixel)) > len(found) / 8:
            points = self.points.take(doubted, 0)
            _improve(found, doubted, _follow(*images, pixel, points, dense_flow(self.frame, frame, points)))
        origins, before, points, moves = _kept(found, self.points)
        scene, passed_px = _scene_motion(before, points, self.passed_px[origins], pixel)
        followed, survival = Moves(before, moves, scene), len(origins) / max(len(self.points), 1)
        if (self.age + 1) % DETECT_EVERY == 0 or survival < 0.8:
            new = _corners(frame, points)
            speeds = moves[nearest(new, points)] if len(points) else np.zeros_like(new)
            points, moves = np.vstack([points, new]), np.vstack([moves, speeds])
            passed_px = np.concatenate([passed_px, np.zeros(len(new))])
        return points, moves / gap, passed_px, origins, survival, followed, self.age + 1


@compiled
def nearest(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each of (N, 2) points, the row of the nearest of (M, 2) others, of which there must be some."""
    rows = np.zeros(len(points), np.int64)
    for i in range(len(points)):
        least = 1e30
        for j in range(len(others)):
            distance = (points[i, 0] - others[j, 0]) ** 2 + (points[i, 1] - others[j, 1]) ** 2
            if distance < least:
                least, rows[i] = distance, j
    return rows


def _level(frame: Frame) -> int:
    return frame.nearest_level(math.ceil(math.log2(max(frame.size) / MAX_WIDTH_PX)))


def _small(frame: Frame) -> np.ndarray:
    width, height = frame.size
    size = [max(round(side * DENSE_WIDTH_PX / max(width, height)), 32) for side in (width, height)]
    grey = frame.grey(frame.level_for(max(width, height) / DENSE_WIDTH_PX / 1.3))
    small = cv2.resize(grey, size, interpolation=cv2.INTER_LINEAR)
    # Dense flow allows for a change of level, but not of gain.
    return cv2.convertScaleAbs(small, alpha=min(110 / (cv2.mean(small)[0] + 1), 8))


def dense_flow(previous: Frame, frame: Frame, points: np.ndarray) -> np.ndarray:
    """The coarse (N, 2) moves of points of the previous frame."""
    before, after = (each.derived("small", partial(_small, each)) for each in (previous, frame))
    field = frame.derived(("dense flow", before.tobytes()), lambda: _dense_field(before, after))
    columns, rows = (np.clip(points / frame.size, 0, 0.999) * field.shape[1::-1]).astype(int).T
    return field[rows, columns].astype(float) * max(frame.size) / DENSE_WIDTH_PX


def _dense_field(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    solver = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    solver.setFinestScale(1 if min(before.shape) >= 48 else 0)
    return solver.calc(before, after, np.zeros(0))


def _corners(frame: Frame, taken: np.ndarray) -> np.ndarray:
    """The best corner of each cell that holds none of the points `taken`."""
    level, (width, height) = _level(frame), frame.size
    cell = max(math.sqrt(width * height / CELLS), 8.0)
    full = np.zeros((int(height / cell) + 1, int(width / cell) + 1), bool)
    full[tuple((taken / cell).astype(int).T[::-1])] = True
    return (_best_corners(smoothed(frame, level), full, cell / 2**level) + 0.5) * 2**level - 0.5


@compiled_nogil
def _best_corners(image: np.ndarray, full: np.ndarray, cell: float) -> np.ndarray:
    points, count = np.empty((full.size, 2)), 0
    for row in range(full.shape[0]):
        for column in range(full.shape[1]):
            best = 0.0, 0.0, 0.0, 0.0
            for k in range(0 if full[row, column] else 16):
                found = cornerness(image, (column + (k // 4 + 0.5) / 4) * cell, (row + (k % 4 + 0.5) / 4) * cell)
                if found[1] > best[1]:
                    best = found
            if best[1] > max(MIN_GRADIENT**2, 0.04 * best[0]):
                points[count, 0], points[count, 1], count = best[2], best[3], count + 1
    return points[:count]


@compiled_nogil
def _follow(
    before: np.ndarray,
    coarse_before: np.ndarray,
    after: np.ndarray,
    coarse_after: np.ndarray,
    pixel: float,
    points: np.ndarray,
    starts: np.ndarray,
) -> np.ndarray:
    """For each point: its move (2) near a start, and its correlation on the fine and on the coarse level; 0 if lost.

    Points and moves are in frame pixels, and `pixel` is the size of the finer images' own.
    """
    found, (work, pixels) = np.zeros((len(points), 4)), workspace()
    for i in range(len(points)):
        x, y = (points[i, 0] + 0.5) / pixel - 0.5, (points[i, 1] + 0.5) / pixel - 0.5
        to_x, to_y = x + starts[i, 0] / pixel, y + starts[i, 1] / pixel
        moments = template_at(coarse_before, x / 2 - 0.25, y / 2 - 0.25, work, pixels)
        u, v, wide, _, _ = align(coarse_after, to_x / 2 - 0.25, to_y / 2 - 0.25, moments, work, pixels)
        if wide > 0.7:
            to_x, to_y = 2 * u + 0.5, 2 * v + 0.5
        moments = template_at(before, x, y, work, pixels)
        _, _, xx, xy, yy = moments
        to_x, to_y, correlation, _, _ = align(after, to_x, to_y, moments, work, pixels)
        is_corner = xx * yy - xy * xy > (xx + yy) * max(0.2 * AREA * MIN_GRADIENT**2, 0.015 * (xx + yy))
        inside = 5 <= to_x < after.shape[1] - 6 and 5 <= to_y < after.shape[0] - 6
        if is_corner and inside and correlation > MIN_CORRELATION:
            found[i, 0], found[i, 1] = (to_x - x) * pixel, (to_y - y) * pixel
            found[i, 2], found[i, 3] = correlation, wide
    return found


@compiled
def _doubted(found: np.ndarray, starts: np.ndarray, pixel: float) -> np.ndarray:
    """The rows of those that were lost, or were found far from their starts."""
    rows, count = np.empty(len(found), np.int64), 0
    for i in range(len(found)):
        if not found[i, 2] or max(abs(found[i, 0] - starts[i, 0]), abs(found[i, 1] - starts[i, 1])) > 2.5 * pixel:
            rows[count], count = i, count + 1
    return rows[:count]


@compiled
def _improve(found: np.ndarray, rows: np.ndarray, again: np.ndarray) -> None:
    """Take what a second start gave for some rows, where it is clearly better.

    In a repeating pattern both starts match, and the feature's own speed is the better guide.
    """
    for i in range(len(rows)):
        if again[i, 2] + again[i, 3] - 0.04 > found[rows[i], 2] + found[rows[i], 3]:
            for k in range(4):
                found[rows[i], k] = again[i, k]


@compiled
def _kept(found: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, ...]:
    """Of those that were found: their rows, where they were and are, and their moves."""
    rows, count = np.empty(len(found), np.int64), 0
    for i in range(len(found)):
        rows[count], count = i, count + (found[i, 2] > 0)
    before, after, moves = np.empty((count, 2)), np.empty((count, 2)), np.empty((count, 2))
    for i in range(count):
        for axis in range(2):
            before[i, axis], moves[i, axis] = points[rows[i], axis], found[rows[i], axis]
            after[i, axis] = before[i, axis] + moves[i, axis]
    return rows[:count], before, after, moves


def _scene_motion(
    before: np.ndarray, after: np.ndarray, passed_px: np.ndarray, pixel: float
) -> tuple[np.ndarray | None, np.ndarray]:
    """The homography that most features follow, and how far it has now moved past each that stands still."""
    if len(before) < 8:
        return None, passed_px
    affine, inliers = cv2.estimateAffine2D(
        before, after, ransacReprojThreshold=1.5 * pixel, maxIters=100, refineIters=0
    )
    if affine is None or np.count_nonzero(inliers) < max(7, len(before) / 5):
        return None, passed_px
    (a, b, x), (c, d, y) = affine.tolist()
    scene = np.array([[a, b, x], [c, d, y], [0, 0, 1]])
    return (
        (scene, _passed(scene, before, after, inliers, passed_px, pixel))
        if 0.5 < a * d - b * c < 2
        else (None, passed_px)
    )


@compiled
def _passed(
    scene: np.ndarray, before: np.ndarray, after: np.ndarray, inliers: np.ndarray, passed_px: np.ndarray, pixel: float
) -> np.ndarray:
    shift, still, count, panning = np.empty(len(before)), np.empty(len(before), np.bool_), 0, True
    for i in range(len(before)):
        x, y, _ = project(scene, before[i, 0], before[i, 1])
        shift[i] = math.hypot(x - before[i, 0], y - before[i, 1])
        still[i] = math.hypot(after[i, 0] - before[i, 0], after[i, 1] - before[i, 1]) < 0.03 * pixel + 0.04 * shift[i]
        count += still[i]
    # A camera moves the whole picture. Something that passes a locked-off camera leaves one side of it still.
    for axis in range(2):
        low, high, scene_low, scene_high = 1e9, -1e9, 1e9, -1e9
        for i in range(len(before)):
            low, high = min(low, before[i, axis]), max(high, before[i, axis])
            if inliers[i, 0]:
                scene_low, scene_high = min(scene_low, before[i, axis]), max(scene_high, before[i, axis])
        panning &= scene_high - scene_low > 0.85 * (high - low) and count < 0.4 * len(before)
    for i in range(len(before)):
        shift[i] = (passed_px[i] + shift[i] * panning) * still[i]
    return shift
