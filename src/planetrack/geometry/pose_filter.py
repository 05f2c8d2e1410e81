"""Poses along a track.

Four corners of a small or distant rectangle fit two mirrored tilts almost equally well. Both are followed, and the one
whose history fits better is reported. The user's corners are offset from the real ones by a pixel or so; that offset
is estimated from views at different angles. Corners that contradict the size or the lens give no pose.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from planetrack.geometry.homography import UNIT_SQUARE, homography_between, local_linear
from planetrack.geometry.lens import Lens
from planetrack.geometry.pose import Pose
from planetrack.geometry.quad import extent
from planetrack.support.errors import InputError

# Standard deviations along each axis: of a given corner from the real one, and of a tracked corner at full confidence.
CLICK_PX, NOISE_PX = 1.0, 0.2
# How fast the camera may turn about the target, and the time step where none is known.
TURN_RAD_S, FRAME_S = np.radians(75), 1 / 30
# Tracking errors are correlated over time, so a frame counts for this share of an independent measurement.
FRAME_WEIGHT = 0.3
# The log-odds against the other tilt are capped, so that a wrong choice can be undone.
MAX_LOG_ODDS = 30.0
# A view updates the offsets if it is this far from all earlier views, and passes these three limits.
NEW_VIEW_RAD, MAX_VIEWS = np.radians(3), 200
SURE_CONFIDENCE, SURE_LOG_ODDS, SURE_CHI_SQUARED = 0.6, 3.0, 16.0
SAME_POSE_RAD = 0.01
# Gauss-Newton: the most rounds, the longest turn in one, and the turn at which it stops.
ROUNDS, MAX_STEP_RAD, SETTLED_RAD = 4, 0.1, 1e-4
# The test of the fit allows for a rough calibration and size: this share of the quad's extent at each corner.
MODEL_ERROR = 0.004
# A pose fails over this chi-squared, or if swapping the sides lowers it by this much (three standard deviations).
MAX_CHI_SQUARED, SWAPPED_MARGIN = 25.0, 9.0
# Sure frames vote on each of those two faults. With this many net votes it holds for frames that cannot tell, too.
ENOUGH_VOTES, MAX_VOTES = 3, 10

# A point times this, reshaped to (3, 3), is the derivative of its position by a small turn.
_CROSS = np.array([np.cross(np.eye(3), axis).T.ravel() for axis in np.eye(3)])


@dataclass(frozen=True, eq=False)
class _Candidate:
    rotation: np.ndarray
    translation: np.ndarray
    covariance: np.ndarray
    residual: np.ndarray  # (8,) pixels.
    residual_covariance: np.ndarray  # (8, 8)
    by_offset: np.ndarray  # (8, 8) derivatives of the corners' pixels by their offsets in the plane.
    by_pose: np.ndarray  # (8, 6)

    def chi_squared(self, slack_px: float = 0.0) -> float:
        """With two degrees of freedom."""
        return float(self.residual @ np.linalg.solve(self.residual_covariance + slack_px**2 * np.eye(8), self.residual))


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
    """Quads are in undistorted pixels. `key` is the one that the user gave.

    Attributes:
        problem: Why the latest quad was given no pose, if it contradicts the size or the lens.
    """

    def __init__(self, lens: Lens, size: tuple[float, float], key: np.ndarray) -> None:
        self._size, self._unit = size, float(np.sqrt(size[0] * size[1]))
        sides = np.array(size) / self._unit
        self._rectangle, self._swapped = _Rectangle(lens, sides, key), _Rectangle(lens, sides[::-1], key)
        self._last: list[tuple[np.ndarray, float]] = []  # Each candidate's rotation, and the log-odds against it.
        self._since_s = 0.0
        self._misfit_votes = self._swapped_votes = 0
        self.problem: str | None = None

    def update(
        self, quad: np.ndarray | None, confidence: float, seconds: float = FRAME_S, velocity: np.ndarray | None = None
    ) -> Pose | None:
        """The pose in a frame `seconds` after the last. `quad` is None when lost; `velocity` is its (4, 2) px/s."""
        self._since_s, self.problem = self._since_s + seconds, None
        noise_px = NOISE_PX + 2 * (1 / max(confidence, 0.02) - 1) * min(1.0, 2 * (1 - confidence))
        if quad is None or not (candidates := self._rectangle.candidates(quad, noise_px)):
            return None
        costs = np.array([self._cost(candidate) for candidate in candidates])
        odds = np.minimum(costs - costs.min(), MAX_LOG_ODDS)
        self._last = [(candidate.rotation, against) for candidate, against in zip(candidates, odds, strict=True)]
        self._since_s, best, is_sure = 0.0, candidates[odds.argmin()], confidence > SURE_CONFIDENCE
        if problem := self._checked(best, quad, noise_px, is_sure):
            self.problem = problem
            return None
        if is_sure and (len(odds) == 1 or odds.max() > SURE_LOG_ODDS):
            self._rectangle.update_offsets(best, noise_px)
        # The covariance is that of the mixture of both tilts, about the better one.
        covariance = np.zeros((6, 6))
        for candidate, chance in zip(candidates, np.exp(-odds) / np.exp(-odds).sum(), strict=True):
            apart = np.append(candidate.translation - best.translation, _turn(best.rotation, candidate.rotation))
            covariance += chance * (best.covariance + np.outer(apart, apart))
        units = np.repeat([self._unit, 1.0], 3)
        return Pose(
            rvec=cv2.Rodrigues(best.rotation)[0].ravel(),
            translation=best.translation * self._unit,
            covariance=covariance * np.outer(units, units),
            reprojection_error_px=self._rectangle.reprojection_error_px(best, quad),
            velocity=None if velocity is None else units * _pose_velocity(best, velocity, noise_px),
        )

    def _cost(self, candidate: _Candidate) -> float:
        """Minus the log-likelihood of the best path to it, with a Student-t model of the camera's turn."""
        spread = TURN_RAD_S * max(self._since_s, FRAME_S)
        paths = [
            against + 3 * np.log1p(np.square(_turn(rotation, candidate.rotation) / spread).sum() / 4)
            for rotation, against in self._last
        ]
        return FRAME_WEIGHT * candidate.chi_squared() / 2 + min(paths, default=0.0)

    def _checked(self, best: _Candidate, quad: np.ndarray, noise_px: float, is_sure: bool) -> str | None:
        """A steep tilt explains most of a wrong shape, so a small quad shows swapped sides only by comparison."""
        slack_px = MODEL_ERROR * extent(quad)
        own, gain = best.chi_squared(slack_px), 0.0
        if own > SWAPPED_MARGIN or self._swapped_votes:
            rivals = self._swapped.candidates(quad, noise_px)
            rival = min((each.chi_squared(slack_px) for each in rivals), default=np.inf)
            gain = own - rival if rival < MAX_CHI_SQUARED or rival > own else 0.0
        misfit, swapped = own > MAX_CHI_SQUARED, gain > SWAPPED_MARGIN
        if is_sure:
            self._misfit_votes = min(max(self._misfit_votes + (1 if misfit else -1), 0), MAX_VOTES)
            self._swapped_votes = min(max(self._swapped_votes + swapped - (gain < -SWAPPED_MARGIN), 0), MAX_VOTES)
        if swapped or self._swapped_votes >= ENOUGH_VOTES:
            return swapped_sides(self._size)
        if misfit or self._misfit_votes >= ENOUGH_VOTES:
            return "the corners fit no pose: check the plane's size and the calibration"
        return None


def swapped_sides(size: tuple[float, float]) -> str:
    return f"the plane's width and height look swapped: try {size[1]:g}x{size[0]:g}, with corner 1 to 2 first"


class _Rectangle:
    """A rectangle of area 1, and a Gaussian estimate of how far the tracked corners are offset from its own."""

    def __init__(self, lens: Lens, sides: np.ndarray, key: np.ndarray) -> None:
        self._lens, self._corners = lens, (UNIT_SQUARE - 0.5) * sides
        plane_from_pixels = local_linear(homography_between(key, self._corners), key)
        self._offsets = np.zeros(8)
        self._covariance = CLICK_PX**2 * _block_diagonal(plane_from_pixels @ plane_from_pixels.transpose(0, 2, 1))
        self._views = np.zeros((0, 3))  # Unit directions from which the offsets have been updated.

    def candidates(self, quad: np.ndarray, noise_px: float) -> list[_Candidate]:
        """The one or two poses that fit a quad."""
        points = np.column_stack([self._corners + self._offsets.reshape(4, 2), np.zeros(4)])
        _, turns, shifts, _ = cv2.solvePnPGeneric(points, quad, self._lens.matrix, None, flags=cv2.SOLVEPNP_IPPE)
        starts = zip(turns, shifts, strict=True)
        fits = [self._refined(cv2.Rodrigues(turn)[0], shift.ravel(), points, quad, noise_px) for turn, shift in starts]
        found = [each for each in fits if each]
        are_same = len(found) == 2 and np.linalg.norm(_turn(found[0].rotation, found[1].rotation)) < SAME_POSE_RAD
        return found[:1] if are_same else found

    def reprojection_error_px(self, pose: _Candidate, quad: np.ndarray) -> float:
        """Of the rectangle as the user gave it, without the offsets."""
        seen = self._corners @ pose.rotation[:, :2].T + pose.translation
        return float(np.linalg.norm(seen[:, :2] / seen[:, 2:] * self._lens.focal + self._lens.centre - quad) / 2)

    def update_offsets(self, seen: _Candidate, noise_px: float) -> None:
        """A Kalman update, from the two components of the residual that no pose can explain."""
        view = seen.translation @ seen.rotation / np.linalg.norm(seen.translation)
        is_new = len(self._views) < MAX_VIEWS and (self._views @ view <= np.cos(NEW_VIEW_RAD)).all()
        if not is_new or seen.chi_squared() > SURE_CHI_SQUARED:
            return
        self._views = np.vstack([self._views, view])
        unexplained = np.linalg.svd(seen.by_pose)[0][:, 6:].T
        rows, prior = unexplained @ seen.by_offset, self._covariance
        gain = prior @ rows.T @ np.linalg.inv(rows @ prior @ rows.T + (2 * noise_px) ** 2 * np.eye(2))
        self._offsets = self._offsets + gain @ unexplained @ seen.residual
        self._covariance = prior - gain @ rows @ prior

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
            by_offset = _block_diagonal(by_point @ rotation[:, :2])
            residual = (quad - rays * self._lens.focal - self._lens.centre).ravel()
            residual_covariance = by_offset @ self._covariance @ by_offset.T + noise_px**2 * np.eye(8)
            weight = np.linalg.inv(residual_covariance)
            covariance = np.linalg.inv(by_pose.T @ weight @ by_pose + 1e-9 * np.eye(6))
            step = covariance @ (by_pose.T @ weight @ residual)
            if not remaining or np.abs(step[3:]).max() < SETTLED_RAD:
                break
            step *= min(1.0, MAX_STEP_RAD / np.linalg.norm(step[3:]))
            rotation, translation = cv2.Rodrigues(step[3:])[0] @ rotation, translation + step[:3]
        # A large residual means that the corners are noisier than was assumed.
        covariance *= max(residual @ weight @ residual / 4, 1)
        return _Candidate(rotation, translation, covariance, residual, residual_covariance, by_offset, by_pose)


def _pose_velocity(pose: _Candidate, velocity: np.ndarray, noise_px: float) -> np.ndarray:
    """(6,) from the corners' velocity, so that a switch to the other tilt is not taken for motion."""
    # A front view hardly shows a change of tilt, so the rate of turn needs its prior.
    prior = np.diag(np.repeat([0, 2 * (noise_px / FRAME_S / TURN_RAD_S) ** 2], 3))
    return np.linalg.solve(pose.by_pose.T @ pose.by_pose + prior, pose.by_pose.T @ velocity.ravel())


def _turn(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    return cv2.Rodrigues(end @ start.T)[0].ravel()


def _block_diagonal(blocks: np.ndarray) -> np.ndarray:
    """An (8, 8) matrix with (4, 2, 2) blocks on its diagonal."""
    return (np.eye(4)[:, None, :, None] * blocks[:, :, None, :]).reshape(8, 8)
