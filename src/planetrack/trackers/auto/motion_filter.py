"""Where a rigid plane can be next: a Kalman filter over its pose, the lens and its true shape."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from planetrack.geometry import rigid
from planetrack.geometry.fit import Fit, Gaussian
from planetrack.geometry.matrices import applied, inverse, mapped, product, solved, transposed
from planetrack.geometry.rigid import project_with_jacobian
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

_STEP = np.eye(STATE)
_STEP[MOVING, SPEED] = np.eye(7)
_STEP[SPEED, SPEED][rigid.FOCAL] *= ZOOM_KEPT
_STEP[SLACK, SLACK] *= SLACK_KEPT
_LOOSE_SHAPE = np.diag(np.r_[np.zeros(7), LOOSE**2, np.zeros(15)])
_LOOSE_SLACK = np.diag(np.r_[np.zeros(18), np.full(8, 3.0**2)])
_SPEED, _SLACK = SPEED.start, SLACK.start  # Compiled loops take no slices.
# How far a view may stray from the usual one. The lens runs from 100 degrees across to under 3.
_BOUNDS = np.r_[1e9, 1e9, 7, 1e9, 2, 2, 2, 6, 3, 0.9, 0.9, np.full(15, 1e9)]


class _Point(NamedTuple):
    """A state, with its corners and their derivatives."""

    state: np.ndarray
    corners: np.ndarray  # (8,) from the principal point.
    jacobian: np.ndarray  # (8, STATE)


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
        return MotionFilter(
            size, _Point(state, *_linearised(state)), covariance, np.zeros(7), covariance, np.zeros(STATE)
        ).placed_at(quad, sigma_px=0.2, give=_LOOSE_SHAPE)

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
        return np.array([(self.size[0] - 1) / 2, (self.size[1] - 1) / 2])

    @cached_property
    def gaussian(self) -> Gaussian:
        _, corners, jacobian = self.point
        return Gaussian(corners.reshape(4, 2) + self.principal_point, mapped(jacobian, self.covariance))

    def placed_at(self, quad: np.ndarray, sigma_px: float, give: np.ndarray = _LOOSE_SLACK) -> "MotionFilter":
        """The same plane and lens at a new place, with unknown speed.

        `give` is the covariance that may be added if no rigid view fits.
        """
        accelerations, centred = _in_pixels(UNKNOWN, math.hypot(*self.size)), quad - self.principal_point
        state, covariance = np.zeros(STATE), np.zeros((STATE, STATE))
        state[VIEW] = rigid.view_of(centred, self.state[rigid.FOCAL], self.state[rigid.SHAPE])
        lasting = slice(rigid.FOCAL, rigid.PARAMETERS)
        covariance[lasting, lasting] = self.covariance[lasting, lasting]
        covariance += np.diag(np.r_[1e3, 1e3, 1, 1, 1, 1, 0.1, np.zeros(4), 2 * accelerations, np.full(8, 0.2)] ** 2)
        placed = replace(self, point=_Point(state, *_linearised(state)), process_noise=accelerations**2)
        priors = np.stack([covariance, covariance + give])
        return placed._conditioned(priors, np.eye(8) / sigma_px, centred.ravel() / sigma_px, rounds=8)

    def moving(self, velocity: np.ndarray) -> "MotionFilter":
        """With a first guess at the (2,) speed of the centre."""
        state = self.state.copy()
        state[SPEED][rigid.CENTRE] = velocity
        return replace(self, point=self.point._replace(state=state))

    def reversed(self) -> "MotionFilter":
        """The same moment, with time running the other way."""
        flip = np.ones(STATE)
        flip[SPEED] = -1
        point = self.point._replace(state=self.state * flip)
        return replace(self, point=point, covariance=self.covariance * np.outer(flip, flip))

    @cached_property
    def predicted(self) -> "MotionFilter":
        """One frame later, with nothing measured."""
        state = _STEP @ self.state
        return replace(self, point=_Point(state, *_linearised(state)), covariance=self._priors[0])

    def corrected(self, fit: Fit, looseness: float = 1.0) -> "MotionFilter":
        """One frame later, with this measurement."""
        rows, values = _whitened(fit.information, fit.gradient, (fit.quad - self.principal_point).ravel())
        motion = self.predicted._conditioned(self._priors, rows, values, rounds=3)
        # A filter that stays far from its measurements has the wrong shape or lens, and must give way.
        residuals = values - rows @ motion.point.corners
        looseness = max(looseness, self.looseness * (1.6 if residuals @ residuals > MAX_RESIDUAL else 0.95))
        noise = _adapted(self.process_noise, motion.state - self.predicted.state, math.hypot(*self.size))
        return replace(motion, looseness=min(looseness, MAX_LOOSENESS), process_noise=noise)

    def smoothed(self, following: "MotionFilter") -> "MotionFilter":
        """This moment in the light of the next one, itself smoothed (Rauch, Tung and Striebel)."""
        (state, corners, jacobian), later = self.point, (following.covariance, following.prior_covariance)
        step, covariance = _smoothed(self.covariance, *later, following.correction)
        point = _Point(state + step, corners + jacobian @ step, jacobian)
        return replace(self, point=point, covariance=covariance, correction=self.correction + step)

    @cached_property
    def _priors(self) -> np.ndarray:
        return _priors(self.state, self.covariance, self.process_noise, self.looseness, math.hypot(*self.size))

    def _conditioned(self, priors: np.ndarray, rows: np.ndarray, values: np.ndarray, rounds: int) -> "MotionFilter":
        """Condition this state, under the likeliest prior covariance, on `rows @ corners = values` with unit noise."""
        *point, covariance, mode, correction, distance = _conditioned(
            *self.point, priors, rows, values, rounds, max(self.size)
        )
        return MotionFilter(
            self.size, _Point(*point), covariance, self.process_noise, priors[mode], correction, distance
        )


@compiled
def _in_pixels(accelerations: np.ndarray, diagonal_px: float) -> np.ndarray:
    out = accelerations.copy()
    out[0], out[1] = out[0] * diagonal_px, out[1] * diagonal_px
    return out


@compiled
def _linearised(state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    corners, by_view = project_with_jacobian(state[: rigid.PARAMETERS])
    jacobian = np.zeros((8, STATE))
    for i in range(8):
        corners[i], jacobian[i, _SLACK + i] = corners[i] + state[_SLACK + i], 1
        for j in range(rigid.PARAMETERS):
            jacobian[i, j] = by_view[i, j]
    return corners, jacobian


@compiled
def _priors(
    state: np.ndarray, covariance: np.ndarray, process_noise: np.ndarray, looseness: float, diagonal_px: float
) -> np.ndarray:
    """The covariance one frame later, under each noise mode."""
    moved, calm, priors = (
        mapped(_STEP, covariance),
        _in_pixels(CALM, diagonal_px),
        np.empty((len(NOISE_MODES), STATE, STATE)),
    )
    slack_px, lasting = (0.02 + 0.002 * math.hypot(state[_SPEED], state[_SPEED + 1])) * looseness, 0.0
    for i in range(_SLACK, STATE):  # Slack that lasts means that the shape is wrong.
        lasting = max(lasting, min(abs(state[i]) / math.exp(state[rigid.SIZE]), 0.03))
    for mode in range(len(NOISE_MODES)):
        for i in range(STATE):
            for j in range(STATE):
                priors[mode, i, j] = moved[i, j]
                # An acceleration changes a parameter and its speed alike.
                if i < _SLACK and j < _SLACK and i % _SPEED == j % _SPEED < len(CALM):
                    priors[mode, i, j] += (process_noise[i % _SPEED] + calm[i % _SPEED] ** 2) * NOISE_MODES[
                        mode, i % _SPEED
                    ]
            if len(CALM) <= i < _SPEED:
                priors[mode, i, i] += (SHAPE_DRIFT + 20 * lasting**2) ** 2
            elif i >= _SLACK:
                priors[mode, i, i] += slack_px**2 * NOISE_MODES[mode, -1]
    return priors


@compiled
def _whitened(information: np.ndarray, gradient: np.ndarray, corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A fit as `rows @ corners = values` with unit noise, by Cholesky's factors of its information."""
    rows, values, solved = np.zeros((8, 8)), np.zeros(8), gradient.copy()
    for i in range(8):
        for j in range(i, 8):
            left = information[i, j]
            for k in range(i):
                left -= rows[k, i] * rows[k, j]
            rows[i, j] = math.sqrt(max(left, 0.0) + 1e-5) if j == i else left / rows[i, i]
            values[i] += rows[i, j] * corners[j]
        for k in range(i):
            solved[i] -= rows[k, i] * solved[k]
        solved[i] /= rows[i, i]
        values[i] += solved[i]
    return rows, values


@compiled
def _conditioned(
    start: np.ndarray,
    corners: np.ndarray,
    jacobian: np.ndarray,
    priors: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    rounds: int,
    width_px: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, int, np.ndarray, float]:
    """An iterated extended Kalman update: the new point, its covariance, the mode, the step, and its distance."""
    state, step, remaining = start.copy(), np.zeros(STATE), rounds
    while True:
        by_state = product(rows, jacobian)
        innovation, moved = applied(rows, corners), applied(by_state, step)
        for i in range(8):
            innovation[i] = values[i] - innovation[i] + moved[i]
        mode, inverted, distance = _likeliest(priors, by_state, innovation)
        gain = transposed(product(inverted, product(by_state, priors[mode])))
        correction = applied(gain, innovation)
        for i in range(STATE):
            usual = 7.0 if i == rigid.SIZE else math.log(3 * width_px) if i == rigid.FOCAL else 0.0
            state[i] = min(max(start[i] + correction[i], usual - _BOUNDS[i]), usual + _BOUNDS[i])
            step[i] = correction[i] - step[i]
        # What the linear step misses goes into the slack, so the corners land where meant even if no view explains it.
        meant, missed_px = applied(jacobian, step), 0.0
        reached, next_jacobian = _linearised(state)
        for i in range(8):
            meant[i] += corners[i]
            state[_SLACK + i] += meant[i] - reached[i]
            missed_px = max(missed_px, abs(meant[i] - reached[i]))
        remaining -= 1
        if missed_px < 0.1 or remaining == 0:
            # Joseph's form. The covariance is true only to the derivatives that it was computed with.
            kept, measured = product(gain, by_state), product(gain, transposed(gain))
            for i in range(STATE):
                kept[i, i] -= 1
            covariance = mapped(kept, priors[mode])
            for i in range(STATE):
                for j in range(STATE):
                    covariance[i, j] += measured[i, j]
            return state, meant, jacobian, covariance, mode, correction, distance
        corners, jacobian = meant, next_jacobian
        for i in range(STATE):
            step[i] = state[i] - start[i]


@compiled
def _likeliest(priors: np.ndarray, by_state: np.ndarray, innovation: np.ndarray) -> tuple[int, np.ndarray, float]:
    """The noise mode that best explains an innovation, and its information; the squared distance under the first."""
    best, least, kept, first = 0, 1e300, np.zeros((8, 8)), 0.0
    for mode in range(len(priors)):
        covariance, distance = mapped(by_state, priors[mode]), 0.0
        for i in range(8):
            covariance[i, i] += 1
        inverted, log_determinant = inverse(covariance)
        weighted = applied(inverted, innovation)
        for i in range(8):
            distance += innovation[i] * weighted[i]
        if mode == 0:
            first = distance
        cost = distance + log_determinant + MODE_COST * mode
        if cost < least:
            best, least, kept = mode, cost, inverted
    return best, kept, first


@compiled
def _smoothed(
    covariance: np.ndarray, later: np.ndarray, later_prior: np.ndarray, correction: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The state's step and its new covariance, from the next moment's covariance, its prior one and its correction."""
    gain, gained = transposed(solved(later_prior, product(_STEP, covariance))[0]), np.empty((STATE, STATE))
    for i in range(STATE):
        for j in range(STATE):
            gained[i, j] = later[i, j] - later_prior[i, j]
    smoothed = mapped(gain, gained)
    for i in range(STATE):
        for j in range(STATE):
            smoothed[i, j] += covariance[i, j]
    return applied(gain, correction), smoothed


@compiled
def _adapted(process_noise: np.ndarray, correction: np.ndarray, diagonal_px: float) -> np.ndarray:
    """The variances of the accelerations after one more correction: quick to rise, and slow to fall."""
    adapted = _in_pixels(UNKNOWN, diagonal_px)
    for i in range(len(adapted)):
        twin = (1, 0, 2, 3, 5, 4, 6)[i]  # The two axes of the centre, and of the tilt, are taken alike.
        change = correction[_SPEED + i] ** 2 + correction[_SPEED + twin] ** 2 - process_noise[i]
        adapted[i] = min(process_noise[i] + (0.4 if change > 0 else 0.2) * change, (4 * adapted[i]) ** 2)
    return adapted
