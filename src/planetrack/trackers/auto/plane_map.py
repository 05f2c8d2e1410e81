"""The map: landmarks at several scales, in the quad and as far past it as the plane proves to go.

Each landmark keeps the look that it had in the keyframe where it was added. In each cell the oldest one that still
matches is used, so nothing drifts while the reference frame's own landmarks show.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np

from planetrack.geometry.homography import local_linear, quad_from_square, square_grid, warp_points
from planetrack.geometry.quad import extent, side_lengths
from planetrack.geometry.ranks import chosen_median, contrast
from planetrack.measure.features import nearest
from planetrack.measure.frame import Frame, level_from_frame
from planetrack.measure.landmarks import (
    CELLS,
    LANDMARK,
    MATCH,
    PATCH,
    RINGS,
    TURNS,
    Grid,
    Matches,
    best_points,
    cut_patches,
    distances_outside,
    gathered,
    match_landmarks,
)
from planetrack.measure.motion_blur import find_motion_blur
from planetrack.measure.patches import WINDOW, smoothed
from planetrack.measure.texture import Texture
from planetrack.support.compiled import compiled
from planetrack.trackers.auto.config import Config

# Where new landmarks are looked for: on the plane in and near the quad, and all over the picture.
_NEAR = np.vstack([square_grid(36, 36, inset=-0.15), square_grid(26, 26, inset=-0.8)])
_PICTURE = square_grid(44, 28, inset=0.02)


class PlaneMap:
    """Landmarks are kept in order of age.

    Attributes:
        keyframes: How many have been added after the reference frame.
        scatter_px: How far the surface departs from a homography, in level pixels.
        stretch: The square root of the quad's aspect ratio.
    """

    def __init__(self, reference: Frame, quad: np.ndarray, config: Config) -> None:
        self._reference, self.reference_quad, self._config = reference, quad, config
        self.keyframes, self.scatter_px = 0, config.least_scatter_px
        self._far_cells, self._staleness = config.most_far_cells, 0.0
        self._softer = 0  # Levels by which defocus, in the reference or now, makes the working level coarser.
        lengths = side_lengths(quad)
        self.stretch = math.sqrt((lengths[0] + lengths[2]) / (lengths[1] + lengths[3]))
        self.landmarks, self._patches = np.zeros(0, LANDMARK), np.zeros((0, PATCH, PATCH), np.uint8)
        # Dark footage has less noise, as well as less contrast.
        levels = contrast(reference.grey(reference.level_for(max(reference.size) / 160)), 0.01)
        self._min_gradient = config.min_gradient * min(max(levels / 150, 0.5), 1.0)
        for level in _existing(reference, range(self.level_for(reference, quad) + 4)):
            points, new = self._candidates(reference, quad, level, np.zeros(CELLS, bool))
            new["odds"] = np.where(new["inside"], config.inside_odds, config.outside_odds)
            self._append(new, smoothed(reference, level), points)

    @cached_property
    def texture(self) -> Texture:
        """The whole of the quad's picture in the reference frame."""
        return Texture(self._reference, self.reference_quad)

    def allow_for_blur(self, move: np.ndarray) -> bool:
        """Look for the reference frame's own motion blur, given the (2,) move to the next frame. Say if it has any."""
        if (blur := find_motion_blur(self._reference, self.reference_quad, move)) is not None:
            self.texture = Texture(self._reference, self.reference_quad, blur)
            scale = np.sqrt(np.abs(np.linalg.det(self.landmarks["patch_from_plane"]))) / extent(self.reference_quad)
            self.landmarks["blur"] = math.hypot(*blur) * scale
        return blur is not None

    def level_for(self, frame: Frame, quad: np.ndarray, blur: np.ndarray | None = None) -> int:
        """The pyramid level to match on. `blur` is how far the (4, 2) corners move while the shutter is open."""
        size_px = min(extent(quad), 0.7 * math.sqrt(frame.size[0] * frame.size[1]))
        level = frame.nearest_level(math.floor(math.log2(size_px / self._config.working_extent_px)))
        return level if blur is None else max(frame.nearest_level(level + self._softer), self.finest_level(frame, blur))

    def is_blurred(self, frame: Frame, quad: np.ndarray, blur: np.ndarray) -> bool:
        """Whether motion blur is longer than half a landmark's window, on the level that the quad's size calls for."""
        return blur_length(blur) > WINDOW / 2 * 2 ** self.level_for(frame, quad)

    def finest_level(self, frame: Frame, blur: np.ndarray) -> int:
        """The finest level that this motion blur leaves of any use."""
        return frame.nearest_level(math.ceil(math.log2(blur_length(blur) / self._config.max_blur_px + 1e-9)))

    def match(
        self,
        frame: Frame,
        quad: np.ndarray,
        blur: np.ndarray,
        levels: Sequence[int],
        *,
        inside_only: bool = False,
        is_sure: bool = False,
    ) -> Matches:
        """Align the landmarks near where a quad puts them. Each level after the first has cells twice as large."""
        landmarks, count, turn = self.landmarks, 0, -1 if inside_only else frame.index % TURNS
        table = np.empty(len(levels) * len(landmarks), MATCH)
        for level in _existing(frame, levels):
            grid = self._grid(frame, quad, level, 2 ** (level - levels[0]))
            view = smoothed(frame, level), frame.size, frame.mask, 2.0**level, quad, blur, grid
            count += match_landmarks(*view, landmarks, self._patches, turn, is_sure, table[count:])
        table, tried = gathered(table[:count], landmarks)
        return Matches(table, tried, max(self._config.tolerance_px, 3 * self.scatter_px))

    def observe(self, matches: Matches, quad: np.ndarray, *, textured: bool, blurred: bool, shown: float) -> None:
        """Learn from a frame in which the plane is known to be at this quad.

        Args:
            textured: Whether the quad was fitted to the reference's landmarks.
            blurred: Whether motion blur is heavy.
            shown: How well the quad's inside and its outline show, from 0 to 1 each, added up.
        """
        config = self._config
        residuals, share = matches.residuals(quad), min(max((shown - 0.3) / 0.5, 0.0), 1.0)
        self._update_odds(matches, residuals)
        self._far_cells = config.most_far_cells + share * (config.least_far_cells - config.most_far_cells)
        if blurred:
            return
        variance, residual = _typical(matches.landmarks, matches.table, residuals, config.max_defocus / 2)
        change = (variance > config.max_defocus) - (variance < config.max_defocus / 6)
        self._softer = min(max(self._softer + change, 0), 2)
        if textured and residual >= 0:
            median_px = math.sqrt(residual) * matches.tolerance
            limited_px = min(max(median_px, config.least_scatter_px), config.most_scatter_px)
            self.scatter_px += 0.3 * (limited_px - self.scatter_px)

    def is_due(self, frame: Frame, move_px: float) -> bool:
        """Count one more frame and its move, and say whether a keyframe should be added."""
        self._staleness += 1 / self._config.keyframe_frames + move_px / self._config.keyframe_move / max(frame.size)
        return self._staleness >= 1

    def add_keyframe(
        self,
        frame: Frame,
        quad: np.ndarray,
        blur: np.ndarray,
        matches: Matches,
        error_px: float,
        features: tuple[np.ndarray, np.ndarray],
    ) -> None:
        """Add a landmark to each cell that has none which agrees.

        Args:
            matches: Of the working level.
            error_px: How far off the quad may be.
            features: (N, 2) pixels, and the log-odds that what lies at each moves with the plane.
        """
        config, working = self._config, self.level_for(frame, quad, blur)
        self.keyframes, self._staleness = self.keyframes + 1, 0.0
        others = sorted({self.finest_level(frame, blur), working + 1, working + 2} - {working})
        other = others[self.keyframes % len(others)]  # They take turns.
        tried = {working: matches, other: self.match(frame, quad, blur, [other])}
        self._update_odds(tried[other], tried[other].residuals(quad))
        self._prune()
        for level in _existing(frame, list(tried)):
            table, full = tried[level].table, np.zeros(CELLS, bool)
            full[table["cell"][(table["pixel"] == 2**level) & (tried[level].agreement(quad) > 0.4)]] = True
            points, new = self._candidates(frame, quad, level, full)
            new["blur"], new["drift"] = blur_length(blur) / 2**level, error_px / extent(quad)
            doubt = np.minimum(features[1][nearest(points * 2**level, features[0])], 0) if len(features[0]) else 0
            new["odds"], new["added"], new["agreed"] = config.new_odds + doubt, self.keyframes, self.keyframes
            kept = (doubt > -1.5) | (new["distance"] < RINGS[1])
            self._append(new.compress(kept), smoothed(frame, level), points[kept])

    def _update_odds(self, matches: Matches, residuals: np.ndarray) -> None:
        config = self._config
        changes = config.agreeing_odds, config.disagreeing_odds, config.odds_limit
        _update_odds(self.landmarks, matches.table, residuals, self.keyframes, *changes)

    def _candidates(
        self, frame: Frame, quad: np.ndarray, level: int, full: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The best point of each cell that is not full, in level pixels, and a landmark for each."""
        image, grid = smoothed(frame, level), self._grid(frame, quad, level)
        level_from_plane = level_from_frame(level) @ quad_from_square(quad)
        plane_from_level = np.linalg.inv(level_from_plane)
        tried = np.concatenate(
            [cv2.perspectiveTransform(_NEAR[None], level_from_plane)[0], _PICTURE * image.shape[::-1]]
        )
        best = best_points(image, tried, plane_from_level, self.stretch, grid, full, self._min_gradient)
        best = best[best[:, 2] > 0]
        points = best[np.argsort(-best[:, 2]), :2]
        points = points[frame.contains((points + 0.5) * 2**level - 0.5, WINDOW / 2 * 2**level)]
        new, plane = np.zeros(len(points), LANDMARK), warp_points(plane_from_level, points)
        new["plane"], new["distance"] = plane, distances_outside(plane, self.stretch)
        new["patch_from_plane"] = local_linear(level_from_plane, plane)
        new["inside"] = new["distance"] * extent(quad) < -WINDOW / 3 * 2**level
        return points, new

    def _append(self, new: np.ndarray, image: np.ndarray, points: np.ndarray) -> None:
        """Their patches take the places of those that were dropped."""
        if (needed := len(self.landmarks) + len(new)) > len(self._patches):
            self._patches = np.concatenate([self._patches, np.empty((needed // 2 + len(new), PATCH, PATCH), np.uint8)])
        new["patch"] = np.flatnonzero(np.bincount(self.landmarks["patch"], minlength=needed) == 0)[: len(new)]
        cut_patches(image, points, new, self._patches)
        self.landmarks = np.concatenate([self.landmarks.view(np.uint8), new.view(np.uint8)]).view(LANDMARK)

    def _prune(self) -> None:
        """Drop landmarks that have stopped agreeing, and past the limit those longest unseen. The reference's stay."""
        landmarks, config = self.landmarks, self._config
        patience = np.where(landmarks["odds"] > config.proven_odds, config.proven_misses, config.unproven_misses)
        kept = landmarks["misses"] < patience
        if len(landmarks) > config.max_landmarks:
            kept[np.argsort(landmarks["agreed"], kind="stable")[: -config.max_landmarks]] = False
        kept |= landmarks["drift"] == 0
        self.landmarks = landmarks.compress(kept)

    def _grid(self, frame: Frame, quad: np.ndarray, level: int, scale: float = 1.0) -> Grid:
        far = max(math.sqrt(frame.size[0] * frame.size[1] / self._far_cells) / 2**level, 1.5 * WINDOW)
        near = max(min(extent(quad) / self._config.cells_across / 2**level, 0.7 * far, 6 * WINDOW), 0.6 * WINDOW)
        (x0, y0), _, (x2, y2), _ = quad.tolist()
        return (x0 + x2) / 2 ** (level + 1), (y0 + y2) / 2 ** (level + 1), near * scale, far * scale


@compiled
def _typical(landmarks: np.ndarray, table: np.ndarray, residuals: np.ndarray, unknown: float) -> tuple[float, float]:
    """Of the reference frame's landmarks: the size of the median defocus on the finest level, and the median residual
    within the quad. If too few were found, they are `unknown` and -1."""
    defocus, finest, own = np.empty(len(table)), np.empty(len(table), np.bool_), np.empty(len(table), np.bool_)
    for i in range(len(table)):
        row, first = table[i], landmarks[i]["drift"] == 0
        defocus[i], finest[i] = row["defocus"], first and row["correlation"] > 0.6 and row["pixel"] == table[0]["pixel"]
        own[i] = first and landmarks[i]["inside"] and row["quality"] > 0.7
    return abs(chosen_median(defocus, finest, 10, unknown)), chosen_median(residuals, own, 10, -1.0)


@compiled
def _update_odds(
    landmarks: np.ndarray,
    table: np.ndarray,
    residuals: np.ndarray,
    keyframe: int,
    agreeing: float,
    disagreeing: float,
    limit: float,
) -> None:
    for i in range(len(table)):
        landmark, quality, near = landmarks[table[i]["index"]], table[i]["quality"], 1 / (1 + residuals[i] ** 2)
        change = quality * (agreeing * near + disagreeing * (1 - near) ** 2)
        landmark["odds"] = min(max(landmark["odds"] + change, -limit), limit)
        landmark["contrast"], landmark["cornerness"] = table[i]["contrast"], table[i]["cornerness"]
        landmark["unfound"] = 0 if quality > 0 else landmark["unfound"] + 1
        if quality * near > 0.2:
            landmark["misses"], landmark["agreed"] = 0, keyframe
        else:
            landmark["misses"] += 1


def blur_length(blur: np.ndarray) -> float:
    """Of the mean of four corners' (4, 2) moves."""
    (x0, y0), (x1, y1), (x2, y2), (x3, y3) = blur.tolist()
    return math.hypot(x0 + x1 + x2 + x3, y0 + y1 + y2 + y3) / 4


def _existing(frame: Frame, levels: Sequence[int]) -> list[int]:
    return [level for level in levels if frame.nearest_level(level) == level]
