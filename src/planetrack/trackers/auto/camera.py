"""Where a lost plane should be, from how the camera has turned since it was last seen."""

from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from planetrack.geometry.homography import square_grid, warp_points
from planetrack.geometry.rigid import rays, turn_towards
from planetrack.measure.features import Features, dense_flow
from planetrack.measure.frame import Frame
from planetrack.trackers.auto.motion_filter import MotionFilter

# Two pictures of one scene share at least this much of their colours, and of their features.
MIN_RESEMBLANCE, MIN_SURVIVAL = 0.55, 0.3
_GRID = square_grid(5, 3, inset=0.15)


def is_cut(before: Frame, features: Features) -> bool:
    """Whether the features' frame is of another scene than the one before."""
    return features.survival < MIN_SURVIVAL and _resemblance(before, features.frame) < MIN_RESEMBLANCE


@dataclass(frozen=True, eq=False)
class CameraMotion:
    """A rough guide only: the surroundings are seldom as far away as the plane, which may also move by itself."""

    corners: np.ndarray  # (4, 3) lines of sight.
    focal_px: float
    principal_point: np.ndarray
    origin: Frame  # Where it started.
    cut: bool = False  # True from a cut until the picture looks like the origin again.

    @staticmethod
    def start(motion: MotionFilter, frame: Frame) -> "CameraMotion":
        corners = rays(motion.gaussian.quad - motion.principal_point, motion.focal_px)
        return CameraMotion(corners, motion.focal_px, motion.principal_point, frame)

    @property
    def quad(self) -> np.ndarray | None:
        """None while any of it is beside or behind the camera."""
        if self.corners[:, 2].min() < 0.3:
            return None
        return self.focal_px * self.corners[:, :2] / self.corners[:, 2:] + self.principal_point

    def step(self, previous: Frame, features: Features) -> "CameraMotion":
        jumped = is_cut(previous, features)
        cut = (self.cut or jumped) and _resemblance(self.origin, features.frame) < MIN_RESEMBLANCE
        if jumped:
            return replace(self, cut=cut)
        points = _GRID * previous.size
        if features.moves.scene is None:
            moved = points + np.median(dense_flow(previous, features.frame, points), axis=0)
        else:
            moved = warp_points(features.moves.scene, points)
        before, after = self._rays(points), self._rays(moved)
        left, _, right = np.linalg.svd(before.T @ after)
        return replace(
            self, corners=self.corners @ left @ np.diag([1, 1, np.linalg.det(left @ right)]) @ right, cut=cut
        )

    def deviation(self, quad: np.ndarray) -> tuple[float, float]:
        """How far a quad lies from the expected direction, and is turned from the expected roll, in radians."""
        (expected_sight, expected), (seen_sight, found) = _faced(self.corners), _faced(self._rays(quad))
        away = np.arccos(np.clip(expected_sight @ seen_sight, -1, 1))
        return float(away), float(abs(np.angle(np.vdot(expected, found))))

    def squash(self, quad: np.ndarray) -> float:
        """How much a quad is foreshortened beside the expected view, from 0 to 1."""
        (_, expected), (_, found) = _faced(self.corners), _faced(self._rays(quad))
        # An affine map of the complex plane has a part that turns and a part that squashes.
        (turn, squash, _), *_ = np.linalg.lstsq(np.column_stack([expected, expected.conj(), np.ones(4)]), found)
        return float(abs(squash / turn))

    def _rays(self, points: np.ndarray) -> np.ndarray:
        return rays(points - self.principal_point, self.focal_px)


def _faced(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of four lines of sight, and those as complex numbers once that faces the camera."""
    sight = corners.sum(0) / np.linalg.norm(corners.sum(0))
    return sight, (corners @ turn_towards(sight))[:, :2] @ [1, 1j]


def _resemblance(frame: Frame, other: Frame) -> float:
    """How far two pictures have the same colours, wherever they lie: near 1 within a shot, and low across a cut."""
    return float(np.minimum(*(each.derived("palette", partial(_palette, each)) for each in (frame, other))).sum())


def _palette(frame: Frame) -> np.ndarray:
    planes = frame.grey(level := frame.chroma_level(0)), *frame.chroma(level)
    small = cv2.merge([cv2.resize(each, (96, 64), interpolation=cv2.INTER_NEAREST) for each in planes])
    # Mostly hue, since exposure changes within a shot.
    counts = cv2.calcHist([small], [0, 1, 2], None, [4, 24, 24], [0, 256, 30, 222, 30, 222])
    return counts / (counts.sum() + 1)
