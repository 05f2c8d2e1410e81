"""Where a rigid plane can be next: a Kalman filter over its pose, the lens and its true shape."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from planetrack.geometry import rigid
from planetrack.geometry.fit import Fit, Gaussian
from planetrack.geometry.matrices import inverse
from planetrack.support.compiled import compiled

# The state: a rigid view, the speeds of its moving part, and the corners' slack. The slack is whatever no rigid
# view explains, such as lens distortion and rolling shutter.
VIEW, MOVING, SPEED, SLACK = slice(0, 11), slice(0, 7), slice(11, 18), slice(18, 26)
STATE = 26
SLACK_KEPT = 0.98
MAX_LOOSENESS, MAX_RESIDUAL = 15.0, 8.0
ZOOM_KEPT = 0.97
# Accelerations a frame to expect at least, and before any has been seen; the centre's are in picture diagonals.
CALM = np.array([4e-4, 4e-4, 4e-4, 6e-4, 8e-4, 8e-4, 2e-4])
UNKNOWN = np.array([8e-3, 8e-3, 6e-3, 1.2e-2, 1.2e-2, 1.2e-2, 5e-4])
# Standard deviations of the shape. Most things with four straight sides are rectangles; a patch may be any quad.
RECTANGLE, LOOSE = np.array([1.0, 0.003, 0.004, 0.004]), np.array([0.05, 0.05, 0.08, 0.08])
SHAPE_DRIFT = 5e-5
# A noise mode multiplies the variances of the accelerations and of the slack by one of these rows: none, a shake of the
# camera, and ever larger ones of everything. The filter takes the likeliest, so it never lags behind a jolt.
NOISE_MODES = np.array(
    [[1] * 8, [30, 30, 1, 4, 1, 1, 1, 1], [30, 30, 8, 8, 8, 8, 2, 4], [300, 300, *[64] * 5, 30], [2000] * 8]
)
# What each larger mode must gain in twice the log-likelihood.
MODE_COST = 3.0

_IDENTITY, _STEP = np.eye(STATE), np.eye(STATE)
_STEP[MOVING, SPEED] = np.eye(7)
_STEP[SPEED, SPEED][rigid.FOCAL] *= ZOOM_KEPT
_STEP[SLACK, SLACK] *= SLACK_KEPT
# The covariance that a unit variance adds, for each of the 7 accelerations, the slack, and the shape.
_NOISES = np.zeros((9, STATE, STATE))
for _axis in range(7):
    _NOISES[_axis][np.ix_(*[[_axis, SPEED.start + _axis]] * 2)] = 1
_NOISES[7, SLACK, SLACK], _NOISES[8, rigid.SHAPE, rigid.SHAPE] = np.eye(8), np.eye(4)
_LOOSE_SHAPE = np.diag(np.r_[np.zeros(7), LOOSE**2, np.zeros(15)])
_LOOSE_SLACK = 3.0**2 * _NOISES[7]
_SLACK_COLUMNS = np.eye(8, STATE, SLACK.start)
# How far a view may stray from the usual one. The lens runs from 100 degrees across to under 3.
_BOUNDS = np.r_[np.inf, np.inf, 7, np.inf, 2, 2, 2, 6, 3, 0.9, 0.9, np.full(15, np.inf)]


@compiled
def _likeliest(covariances: np.ndarray, innovation: np.ndarray) -> tuple[int, np.ndarray, float]:
    """The noise mode that best explains an innovation, with its inverse; and the squared distance under the first."""
    best, least, kept, first = 0, 1e300, np.zeros(covariances.shape[1:]), 0.0
    for mode in range(len(covariances)):
        (inverted, log_determinant), distance = inverse(covariances[mode]), 0.0
        for i in range(len(innovation)):
            for j in range(len(innovation)):
                distance += innovation[i] * inverted[i, j] * innovation[j]
        if mode == 0:
            first = distance
        cost = distance + log_determinant + MODE_COST * mode
        if cost < least:
            best, least, kept = mode, cost, inverted
    return best, kept, first


@dataclass(frozen=True, eq=False)
class _Point:
    """A state, with its corners and their derivatives."""

    state: np.ndarray
    corners: np.ndarray  # (8,) from the principal point.
    jacobian: np.ndarray  # (8, STATE)

    @staticmethod
    def at(state: np.ndarray) -> "_Point":
        corners, by_view = rigid.project_with_jacobian(state[VIEW])
        jacobian = _SLACK_COLUMNS.copy()
        jacobian[:, VIEW] = by_view
        return _Point(state, corners + state[SLACK], jacobian)

    def moved_to(self, state: np.ndarray, size: tuple[int, int]) -> "tuple[_Point, float]":
        """Take a linear step, and say by how many pixels it missed.

        The miss goes into the slack, so the corners land where meant even if no rigid view explains them.
        """
        meant = self.corners + self.jacobian @ (state - self.state)
        usual = np.zeros(STATE)
        usual[rigid.SIZE], usual[rigid.FOCAL] = 7, np.log(3 * max(size))
        reached = _Point.at(np.minimum(np.maximum(state, usual - _BOUNDS), usual + _BOUNDS))
        missed = meant - reached.corners
        return _Point(reached.state + missed @ _SLACK_COLUMNS, meant, reached.jacobian), float(np.abs(missed).max())


@dataclass(frozen=True, eq=False)
class MotionFilter:
    """What is known after one frame. Immutable, so a copy can be run backwards or on another thread."""

    size: tuple[int, int]
    point: _Point
    covariance: np.ndarray
    process_noise: np.ndarray  # (7,) variance of recent accelerations.
    prior_covariance: np.ndarray  # The covariance before this frame's measurement.
    correction: np.ndarray  # The linear step that the state took from its forecast.
    shape_distance: float = 0.0  # Squared Mahalanobis distance of a placed quad from the learned shape.
    looseness: float = 1.0  # Multiplies the slack's noise, for a surface or a lens that no rigid view explains well.

    @staticmethod
    def start(quad: np.ndarray, size: tuple[int, int], *, outlined: bool) -> "MotionFilter":
        state, sigma = np.zeros(STATE), np.zeros(STATE)
        state[rigid.FOCAL], sigma[rigid.FOCAL] = np.log(max(size)), 0.45
        sigma[rigid.SHAPE] = RECTANGLE if outlined else RECTANGLE + LOOSE / 2
        covariance = np.diag(sigma**2)
        return MotionFilter(size, _Point.at(state), covariance, np.zeros(7), covariance, np.zeros(STATE)).placed_at(
            quad, sigma_px=0.2, give=_LOOSE_SHAPE
        )

    @property
    def state(self) -> np.ndarray:
        return self.point.state

    @property
    def focal_px(self) -> float:
        return float(np.exp(self.state[rigid.FOCAL]))

    @property
    def tilt(self) -> float:
        """The angle between the plane's normal and the line of sight, in radians."""
        return float(2 * np.arctan(np.hypot(*self.state[rigid.TILT]) / 2))

    @property
    def principal_point(self) -> np.ndarray:
        return np.array([self.size[0] - 1, self.size[1] - 1]) / 2

    @cached_property
    def gaussian(self) -> Gaussian:
        jacobian = self.point.jacobian
        return Gaussian(
            self.point.corners.reshape(4, 2) + self.principal_point, jacobian @ self.covariance @ jacobian.T
        )

    def placed_at(self, quad: np.ndarray, sigma_px: float, give: np.ndarray = _LOOSE_SLACK) -> "MotionFilter":
        """The same plane and lens at a new place, with unknown speed.

        `give` is the covariance that may be added if no rigid view fits.
        """
        accelerations, centred = self._in_pixels(UNKNOWN), quad - self.principal_point
        state, covariance = np.zeros(STATE), np.zeros((STATE, STATE))
        state[VIEW] = rigid.view_of(centred, self.state[rigid.FOCAL], self.state[rigid.SHAPE])
        lasting = slice(rigid.FOCAL, rigid.PARAMETERS)
        covariance[lasting, lasting] = self.covariance[lasting, lasting]
        covariance += np.diag(np.r_[1e3, 1e3, 1, 1, 1, 1, 0.1, np.zeros(4), 2 * accelerations, np.full(8, 0.2)] ** 2)
        placed = replace(self, point=_Point.at(state), process_noise=accelerations**2)
        priors = np.stack([covariance, covariance + give])
        return placed._conditioned(priors, np.eye(8) / sigma_px, centred.ravel() / sigma_px, rounds=8)

    def moving(self, velocity: np.ndarray) -> "MotionFilter":
        """With a first guess at the (2,) speed of the centre."""
        state = self.state.copy()
        state[SPEED][rigid.CENTRE] = velocity
        return replace(self, point=replace(self.point, state=state))

    def reversed(self) -> "MotionFilter":
        """The same moment, with time running the other way."""
        flip = np.ones(STATE)
        flip[SPEED] = -1
        point = replace(self.point, state=self.state * flip)
        return replace(self, point=point, covariance=self.covariance * np.outer(flip, flip))

    @cached_property
    def predicted(self) -> "MotionFilter":
        """One frame later, with nothing measured."""
        return replace(self, point=_Point.at(_STEP @ self.state), covariance=self._ahead[0])

    def corrected(self, fit: Fit, looseness: float = 1.0) -> "MotionFilter":
        """One frame later, with this measurement."""
        strengths, axes = np.linalg.eigh(fit.information)
        measured = strengths > 1e-4
        axes, scales = axes[:, measured], np.sqrt(strengths[measured])
        rows = (axes * scales).T
        values = rows @ (fit.quad - self.principal_point).ravel() + fit.gradient @ axes / scales
        motion = self.predicted._conditioned(self._ahead, rows, values, rounds=3)
        # A filter that stays far from its measurements has the wrong shape or lens, and must give way.
        strained = np.square(values - rows @ motion.point.corners).sum() > MAX_RESIDUAL
        looseness = max(looseness, self.looseness * (1.6 if strained else 0.95))
        accelerations = 2 * np.square(motion.state - self.predicted.state)[SPEED]
        # Quick to rise and slow to fall; the two axes of the centre and of the tilt are taken alike.
        accelerations = (accelerations + accelerations[[1, 0, 2, 3, 5, 4, 6]]) / 2
        process_noise = self.process_noise + np.where(accelerations > self.process_noise, 0.4, 0.2) * (
            accelerations - self.process_noise
        )
        return replace(
            motion,
            looseness=min(looseness, MAX_LOOSENESS),
            process_noise=np.minimum(process_noise, self._in_pixels(4 * UNKNOWN) ** 2),
        )

    def smoothed(self, following: "MotionFilter") -> "MotionFilter":
        """This moment in the light of the next one, itself smoothed (Rauch, Tung and Striebel)."""
        gain = np.linalg.solve(following.prior_covariance, _STEP @ self.covariance).T
        step, point = gain @ following.correction, self.point
        return replace(
            self,
            point=_Point(point.state + step, point.corners + point.jacobian @ step, point.jacobian),
            covariance=self.covariance + gain @ (following.covariance - following.prior_covariance) @ gain.T,
            correction=self.correction + step,
        )

    @cached_property
    def _ahead(self) -> np.ndarray:
        """The covariance one frame later, under each noise mode."""
        state = self.state
        variances = np.empty((len(NOISE_MODES), 9))
        variances[:, :7] = self.process_noise + self._in_pixels(CALM) ** 2
        variances[:, 7] = ((0.02 + 0.002 * np.hypot(*state[SPEED][rigid.CENTRE])) * self.looseness) ** 2
        variances[:, :8] *= NOISE_MODES
        # Slack that lasts means that the shape is wrong.
        strained = min(np.abs(state[SLACK]).max() / np.exp(state[rigid.SIZE]), 0.03)
        variances[:, 8] = (SHAPE_DRIFT + 20 * strained**2) ** 2
        covariance = _STEP @ self.covariance @ _STEP.T
        return covariance + (variances @ _NOISES.reshape(9, -1)).reshape(-1, STATE, STATE)

    def _in_pixels(self, accelerations: np.ndarray) -> np.ndarray:
        diagonal = math.hypot(*self.size)
        return accelerations * [diagonal, diagonal, 1, 1, 1, 1, 1]

    def _conditioned(self, priors: np.ndarray, rows: np.ndarray, values: np.ndarray, rounds: int) -> "MotionFilter":
        """Condition this state, under the likeliest prior covariance, on `rows @ corners = values` with unit noise."""
        point = self.point
        for _ in range(rounds):
            jacobian = point.jacobian
            by_state = rows @ jacobian
            innovation = values - rows @ point.corners + by_state @ (point.state - self.state)
            spreads = by_state @ priors @ by_state.T + _IDENTITY[: len(rows), : len(rows)]
            best, inverted, distance = _likeliest(spreads, innovation)
            gain = priors[best] @ by_state.T @ inverted
            point, missed_px = point.moved_to(self.state + gain @ innovation, self.size)
            if missed_px < 0.1:
                break
        kept = _IDENTITY - gain @ by_state
        covariance = kept @ priors[best] @ kept.T + gain @ gain.T
        # The covariance is true only to the derivatives that it was computed with.
        point = _Point(point.state, point.corners, jacobian)
        return MotionFilter(self.size, point, covariance, self.process_noise, priors[best], gain @ innovation, distance)
