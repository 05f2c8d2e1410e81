"""Where a rigid plane can be next: a Kalman filter over its pose, the lens and its true shape."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from planetrack.geometry import rigid
from planetrack.geometry.fit import Belief, Fit

# The state: a rigid view, the speeds of its moving part, and the corners' slack. The slack is whatever no rigid
# view explains, such as lens distortion and rolling shutter.
VIEW, MOVING, SPEED, SLACK = slice(0, 11), slice(0, 7), slice(11, 18), slice(18, 26)
STATE = 26
SLACK_KEPT = 0.98
# Accelerations a frame to expect at least, and before any has been seen; the centre's are in picture diagonals.
CALM = np.array([4e-4, 4e-4, 4e-4, 6e-4, 8e-4, 8e-4, 2e-4])
UNKNOWN = np.array([8e-3, 8e-3, 6e-3, 1.2e-2, 1.2e-2, 1.2e-2, 5e-4])
# Standard deviations of the shape. Most things with four straight sides are rectangles; a patch of a wall may be any quad.
RECTANGLE, LOOSE = np.array([1.0, 0.003, 0.004, 0.004]), np.array([0.05, 0.05, 0.08, 0.08])
SHAPE_DRIFT = 5e-5
ZOOM_KEPT = 0.97
# A jolt multiplies the variance of the accelerations by one of these rows: none, a shake of the camera, and ever
# larger ones of everything. The filter takes the likeliest, so it never lags behind one.
JOLTS = np.array(
    [[1] * 7, [30, 30, 1, 4, 1, 1, 1], [30, 30, 8, 8, 8, 8, 2], [300, 300, 64, 64, 64, 64, 64], [2000] * 7]
)
SLACK_JOLTS = np.array([1, 1, 4, 30, 1000])

_STEP = np.eye(STATE)
_STEP[MOVING, SPEED] = np.eye(7)
_STEP[SLACK, SLACK] *= SLACK_KEPT
_STEP[SPEED, SPEED][rigid.FOCAL] *= ZOOM_KEPT
_LOOSENING = np.diag(np.r_[np.zeros(7), LOOSE**2, np.zeros(15)])
_PUSH = np.zeros((STATE, 7))
_PUSH[MOVING], _PUSH[SPEED] = np.eye(7), np.eye(7)


@dataclass(frozen=True, eq=False)
class Motion:
    """What is known after one frame. Immutable, so a copy can be run backwards or on another thread."""

    size: tuple[int, int]
    state: np.ndarray
    covariance: np.ndarray
    unrest: np.ndarray  # (7,) variance of recent accelerations.
    foreseen: np.ndarray | None = None  # The covariance before this frame's measurement.
    strain: float = 0.0  # How unlike the learned shape the quad was when placed, as a squared Mahalanobis distance.

    @staticmethod
    def start(quad: np.ndarray, size: tuple[int, int], *, outlined: bool) -> "Motion":
        state, sigma = np.zeros(STATE), np.zeros(STATE)
        state[rigid.FOCAL], sigma[rigid.FOCAL] = np.log(max(size)), 0.5
        sigma[rigid.SHAPE] = RECTANGLE if outlined else RECTANGLE + LOOSE / 2
        return Motion(size, state, np.diag(sigma**2), np.zeros(7)).placed_at(quad, sigma_px=0.2)

    @property
    def focal_px(self) -> float:
        return float(np.exp(self.state[rigid.FOCAL]))

    @property
    def principal_point(self) -> np.ndarray:
        return (np.array(self.size) - 1) / 2

    @cached_property
    def belief(self) -> Belief:
        corners, jacobian = self._observe(self.state)
        return Belief(corners.reshape(4, 2), jacobian @ self.covariance @ jacobian.T + 1e-6 * np.eye(8))

    def placed_at(self, quad: np.ndarray, sigma_px: float = 1.0) -> "Motion":
        """The same plane and lens at a new place, with unknown speed."""
        accelerations = self._in_pixels(UNKNOWN)
        state, covariance = np.zeros(STATE), np.zeros((STATE, STATE))
        state[VIEW] = rigid.view_of(quad - self.principal_point, self.state[rigid.FOCAL], self.state[rigid.SHAPE])
        lasting = slice(rigid.FOCAL, rigid.PARAMETERS)
        covariance[lasting, lasting] = self.covariance[lasting, lasting]
        sigma = np.r_[1e3, 1e3, 1, 1, 1, 1, 0.1, np.zeros(4), 2 * accelerations, np.full(8, 0.2)]
        covariance += np.diag(sigma**2)
        rows = np.eye(8) / sigma_px
        state, covariance, _, strain = self._condition(
            state, np.stack([covariance, covariance + _LOOSENING]), rows, rows @ quad.ravel(), rounds=8
        )
        return Motion(self.size, state, covariance, accelerations**2, strain=strain)

    def reversed(self) -> "Motion":
        """The same moment, with time running the other way."""
        flip = np.ones(STATE)
        flip[SPEED] = -1
        return replace(self, state=self.state * flip, covariance=self.covariance * np.outer(flip, flip))

    @cached_property
    def coasted(self) -> "Motion":
        """One frame later, with nothing measured."""
        return replace(self, state=_STEP @ self.state, covariance=_STEP @ self.covariance @ _STEP.T + self._noises[0])

    def corrected(self, fit: Fit) -> "Motion":
        """One frame later, with this measurement."""
        strengths, axes = np.linalg.eigh(fit.information)
        measured = strengths > 1e-4
        rows = (axes[:, measured] * np.sqrt(strengths[measured])).T
        values = rows @ fit.quad.ravel() + fit.pull @ axes[:, measured] / np.sqrt(strengths[measured])
        ahead = self.coasted
        covariances = ahead.covariance - self._noises[0] + self._noises
        state, covariance, foreseen, _ = self._condition(ahead.state, covariances, rows, values, rounds=3)
        pushed = 2 * np.square(state - ahead.state)[SPEED]
        # Quick to rise and slow to fall; the two axes of the centre and of the tilt are taken alike.
        pushed[rigid.CENTRE], pushed[rigid.TILT] = pushed[rigid.CENTRE].mean(), pushed[rigid.TILT].mean()
        unrest = self.unrest + np.where(pushed > self.unrest, 0.4, 0.2) * (pushed - self.unrest)
        return Motion(self.size, state, covariance, np.minimum(unrest, self._in_pixels(4 * UNKNOWN) ** 2), foreseen)

    def smoothed(self, following: "Motion") -> "Motion":
        """This moment in the light of the next one, itself smoothed (Rauch, Tung and Striebel)."""
        assert following.foreseen is not None
        gain = np.linalg.solve(following.foreseen, _STEP @ self.covariance).T
        state = self.state + gain @ (following.state - _STEP @ self.state)
        covariance = self.covariance + gain @ (following.covariance - following.foreseen) @ gain.T
        return replace(self, state=self._landed(state, self.state), covariance=covariance)

    @cached_property
    def _noises(self) -> np.ndarray:
        """What one frame adds to the covariance, under each jolt."""
        noises = (_PUSH * (JOLTS * (self.unrest + self._in_pixels(CALM) ** 2))[:, None]) @ _PUSH.T
        slack_px = 0.02 + 0.002 * np.hypot(*self.state[SPEED][rigid.CENTRE])
        noises[:, SLACK, SLACK] = SLACK_JOLTS[:, None, None] * slack_px**2 * np.eye(8)
        # Slack that lasts means that the shape is wrong.
        strained = min(np.abs(self.state[SLACK]).max() / np.exp(self.state[rigid.SIZE]), 0.03)
        noises[:, rigid.SHAPE, rigid.SHAPE] = (SHAPE_DRIFT + 20 * strained**2) ** 2 * np.eye(4)
        return noises

    @property
    def _limits(self) -> tuple[np.ndarray, np.ndarray]:
        """Bounds on a view, so that a measurement which fits no rigid one cannot send it off to infinity."""
        log_width = np.log(max(self.size))
        high = np.array([np.inf, np.inf, 14, np.inf, 2, 2, log_width + 3.5, 6, 3, 0.9, 0.9])
        low = -high
        low[rigid.SIZE], low[rigid.FOCAL] = 0, log_width - 1.5
        return low, high

    def _in_pixels(self, accelerations: np.ndarray) -> np.ndarray:
        diagonal = np.hypot(*self.size)
        return accelerations * [diagonal, diagonal, 1, 1, 1, 1, 1]

    def _observe(self, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        corners, by_view = rigid.project_with_jacobian(state[VIEW])
        jacobian = np.zeros((8, STATE))
        jacobian[:, VIEW], jacobian[:, SLACK] = by_view, np.eye(8)
        return (corners.reshape(4, 2) + self.principal_point).ravel() + state[SLACK], jacobian

    def _condition(
        self, mean: np.ndarray, covariances: np.ndarray, rows: np.ndarray, values: np.ndarray, rounds: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
        """Condition the likeliest of several priors on `rows @ corners = values`, each with unit noise."""
        state = mean
        for _ in range(rounds):
            corners, jacobian = self._observe(state)
            by_state = rows @ jacobian
            surprise = values - rows @ corners + by_state @ (state - mean)
            spreads = by_state @ covariances @ by_state.T + np.eye(len(rows))
            inverses = np.linalg.inv(spreads)
            distances = inverses @ surprise @ surprise
            best = int(np.argmin(distances + np.linalg.slogdet(spreads)[1] + 3 * np.arange(len(spreads))))
            gain = covariances[best] @ by_state.T @ inverses[best]
            state, previous = mean + gain @ surprise, state
            state[VIEW] = np.clip(state[VIEW], *self._limits)
            if np.abs(jacobian[:, 2:] @ (state - previous)[2:]).max() < 1:
                break
        kept = np.eye(STATE) - gain @ by_state
        covariance = kept @ covariances[best] @ kept.T + gain @ gain.T
        return self._landed(state, previous), covariance, covariances[best], float(distances[0])

    def _landed(self, state: np.ndarray, linearised_at: np.ndarray) -> np.ndarray:
        """The state with what a linear step missed put into the slack, so that its corners land where meant."""
        corners, jacobian = self._observe(linearised_at)
        state[SLACK] += corners + jacobian @ (state - linearised_at) - self._observe(state)[0]
        return state
