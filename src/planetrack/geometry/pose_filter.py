"""Poses along a track.

Four corners of a small or distant rectangle fit two poses almost equally well, one tilted the other's mirror way. Both
are followed, and the one whose whole history fits better is reported. The user's corners also miss the real ones by a
pixel or so; seen from several sides, that miss is measured and taken out.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from planetrack.geometry.homography import UNIT_SQUARE, homography_between, local_linear
from planetrack.geometry.lens import Lens
from planetrack.geometry.pose import Pose
from planetrack.support.errors import InputError

# How far a given corner is taken to be from the real one, along each axis.
CLICK_PX = 1.0
# A tracked corner's own error at full confidence. It grows as the confidence falls.
NOISE_PX = 0.2
# How far the camera may turn about the target from one frame to the next.
TURN_RAD = np.radians(2.5)
# Tracking errors last for many frames, so a view teaches the corners' miss only if it is tilted this far from the rest,
NEW_VIEW_RAD = np.radians(3)
# and each frame counts for this share of an independent measurement when the two poses are compared.
FRAME_WEIGHT = 0.3
MAX_VIEWS = 200
# The log-odds against the other pose are capped, so that a wrong choice can be undone.
MAX_LOG_ODDS = 30.0
# A view teaches the miss only if it is tracked this well, leads the other pose by these log-odds, and fits this well.
LEARN_CONFIDENCE, LEARN_LOG_ODDS, LEARN_MISFIT = 0.6, 3.0, 16.0
# Two poses this close are one.
SAME_POSE_RAD = 0.01
# Refining a pose: the most rounds, the longest turn in one, and a turn too small to be worth taking.
ROUNDS, MAX_STEP_RAD, SETTLED_RAD = 4, 0.1, 1e-4


@dataclass(frozen=True, eq=False)
class _Candidate:
    rotation: np.ndarray
    translation: np.ndarray
    covariance: np.ndarray
    misfit: float  # Chi-squared, with two degrees of freedom.
    by_miss: np.ndarray  # (8, 8) derivatives of the corners' pixels by their miss in the plane.
    by_pose: np.ndarray  # (8, 6)
    residual: np.ndarray  # (8,)


def checked_plane_size(size: object, lens: Lens | None) -> tuple[float, float] | None:
    if size is None:
        return None
    try:
        width, height = np.array(size, float).tolist()
        valid = min(width, height) > 0 and np.isfinite([width, height]).all()
    except (TypeError, ValueError):
        valid = False
    if not valid:
        raise InputError("the plane's size must be a width and a height, both above 0")
    if lens is None:
        raise InputError("a pose needs the camera's calibration as well as the plane's size")
    return width, height


class PoseFilter:
    """Quads are in undistorted pixels. `key` is the one that the user gave."""

    def __init__(self, lens: Lens, size: tuple[float, float], key: np.ndarray) -> None:
        self._lens, self._unit = lens, float(np.sqrt(size[0] * size[1]))
        self._rectangle = (UNIT_SQUARE - 0.5) * size / self._unit
        plane_from_pixels = local_linear(homography_between(key, self._rectangle), key)
        self._miss = np.zeros(8)
        self._miss_covariance = CLICK_PX**2 * _diagonal(plane_from_pixels @ plane_from_pixels.transpose(0, 2, 1))
        self._views = np.zeros((0, 3))
        self._last: list[tuple[np.ndarray, float]] = []  # Each candidate's rotation, and the log-odds against it.
        self._frames_since = 0
        self.misfit = 0.0  # Of the latest pose. It stays large if the size or the lens is wrong.

    def update(self, quad: np.ndarray | None, confidence: float) -> Pose | None:
        """The pose in the next frame; `quad` is None where the target is lost."""
        self._frames_since += 1
        noise_px = NOISE_PX + 2 * (1 / max(confidence, 0.02) - 1) * min(1.0, 2 * (1 - confidence))
        candidates = [] if quad is None else self._candidates(quad, noise_px)
        if not candidates:
            return None
        costs = np.array([self._cost(candidate) for candidate in candidates])
        odds = np.minimum(costs - costs.min(), MAX_LOG_ODDS)
        self._last = [(candidate.rotation, against) for candidate, against in zip(candidates, odds, strict=True)]
        self._frames_since = 0
        best, covariance = candidates[odds.argmin()], np.zeros((6, 6))
        # While the other pose is still plausible, the covariance reaches out to it.
        for candidate, chance in zip(candidates, np.exp(-odds) / np.exp(-odds).sum(), strict=True):
            apart = np.append(candidate.translation - best.translation, _turn(best.rotation, candidate.rotation))
            covariance += chance * (best.covariance + np.outer(apart, apart))
        self.misfit = best.misfit
        if confidence > LEARN_CONFIDENCE and (len(odds) == 1 or odds.max() > LEARN_LOG_ODDS):
            self._learn(best, noise_px)
        units = np.repeat([self._unit, 1.0], 3)
        rvec = cv2.Rodrigues(best.rotation)[0].ravel()
        return Pose(rvec, best.translation * self._unit, covariance * np.outer(units, units))

    def _cost(self, candidate: _Candidate) -> float:
        spread = TURN_RAD * self._frames_since
        ways = [
            against + 3 * np.log1p(np.square(_turn(rotation, candidate.rotation) / spread).sum() / 4)
            for rotation, against in self._last
        ]
        return FRAME_WEIGHT * candidate.misfit / 2 + min(ways, default=0.0)

    def _candidates(self, quad: np.ndarray, noise_px: float) -> list[_Candidate]:
        points = np.column_stack([self._rectangle + self._miss.reshape(4, 2), np.zeros(4)])
        _, turns, shifts, _ = cv2.solvePnPGeneric(points, quad, self._lens.matrix, None, flags=cv2.SOLVEPNP_IPPE)
        found: list[_Candidate] = []
        for turn, shift in zip(turns, shifts, strict=True):
            candidate = self._refined(cv2.Rodrigues(turn)[0], shift.ravel(), points, quad, noise_px)
            if candidate and not (
                found and np.linalg.norm(_turn(found[0].rotation, candidate.rotation)) < SAME_POSE_RAD
            ):
                found.append(candidate)
        return found

    def _refined(
        self, rotation: np.ndarray, translation: np.ndarray, points: np.ndarray, quad: np.ndarray, noise_px: float
    ) -> _Candidate | None:
        for remaining in reversed(range(ROUNDS)):
            turned = points @ rotation.T
            seen = turned + translation
            if not (seen[:, 2] > 1e-6).all():
                return None
            rays, by_point = seen[:, :2] / seen[:, 2:], np.tile(np.eye(2, 3), (4, 1, 1))
            by_point[..., 2] = -rays
            by_point *= np.array(self._lens.focal)[:, None] / seen[:, 2, None, None]
            by_pose = np.concatenate([by_point, by_point @ (turned @ _CROSS).reshape(4, 3, 3)], -1).reshape(8, 6)
            by_miss = _diagonal(by_point @ rotation[:, :2])
            residual = (quad - rays * self._lens.focal - self._lens.centre).ravel()
            weight = np.linalg.inv(by_miss @ self._miss_covariance @ by_miss.T + noise_px**2 * np.eye(8))
            covariance = np.linalg.inv(by_pose.T @ weight @ by_pose + 1e-9 * np.eye(6))
            step = covariance @ (by_pose.T @ weight @ residual)
            if not remaining or np.abs(step[3:]).max() < SETTLED_RAD:
                break
            step *= min(1.0, MAX_STEP_RAD / np.linalg.norm(step[3:]))
            rotation, translation = cv2.Rodrigues(step[3:])[0] @ rotation, translation + step[:3]
        misfit = float(residual @ weight @ residual)
        # Corners that fit no pose at all are worse than they were thought to be.
        return _Candidate(rotation, translation, covariance * max(misfit / 4, 1), misfit, by_miss, by_pose, residual)

    def _learn(self, seen: _Candidate, noise_px: float) -> None:
        """A Kalman update of the corners' miss, from the two numbers that no pose can explain."""
        view = seen.translation @ seen.rotation / np.linalg.norm(seen.translation)
        if (
            seen.misfit > LEARN_MISFIT
            or len(self._views) >= MAX_VIEWS
            or (self._views @ view > np.cos(NEW_VIEW_RAD)).any()
        ):
            return
        self._views = np.vstack([self._views, view])
        unexplained = np.linalg.svd(seen.by_pose)[0][:, 6:].T
        rows, prior = unexplained @ seen.by_miss, self._miss_covariance
        gain = prior @ rows.T @ np.linalg.inv(rows @ prior @ rows.T + (2 * noise_px) ** 2 * np.eye(2))
        self._miss = self._miss + gain @ unexplained @ seen.residual
        self._miss_covariance = prior - gain @ rows @ prior


# A point times this, as a (3, 3), takes a small turn to the point's move.
_CROSS = np.array([np.cross(np.eye(3), axis).T.ravel() for axis in np.eye(3)])


def _turn(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    return cv2.Rodrigues(end @ start.T)[0].ravel()


def _diagonal(blocks: np.ndarray) -> np.ndarray:
    """An (8, 8) matrix with (4, 2, 2) blocks on its diagonal."""
    return (np.eye(4)[:, None, :, None] * blocks[:, :, None, :]).reshape(8, 8)
