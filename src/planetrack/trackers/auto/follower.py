"""Following a target from one frame to the next, and judging each result."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from planetrack.evidence.drift import scene_drift, target_drift
from planetrack.evidence.frame import Frame
from planetrack.geometry.fit import Belief
from planetrack.geometry.quad import area_in_picture, is_view_of, signed_area
from planetrack.trackers.auto.motion import Motion
from planetrack.trackers.auto.target import Lock, Target
from planetrack.trackers.base import Estimate, Status

# Expected corner error up to which a quad is called tracked, for a picture no larger than full HD.
TRACKED_ERROR_PX = 1.6
# A shift of all four corners alike, as a covariance.
_SHIFT = np.tile(np.eye(2), (4, 4))


@dataclass(frozen=True, eq=False)
class Follower:
    """The state of a track after one frame. Immutable: `step` returns the next one."""

    target: Target
    motion: Motion
    frame: Frame
    estimate: Estimate
    velocity: np.ndarray  # (4, 2) the corners' last move.
    shutter: float = 0.5  # Share of a frame's time for which it is exposed.
    usual_strength: float = 1.0
    age: int = 0  # Frames since it started or was found.

    @staticmethod
    def start(frame: Frame, quad: np.ndarray) -> "Follower":
        estimate = Estimate(Status.TRACKED, quad, 1.0)
        return Follower(Target.learn(frame, quad), Motion.start(quad, frame.size), frame, estimate, np.zeros((4, 2)))

    @property
    def quad(self) -> np.ndarray:
        return self.motion.belief.quad

    def reversed(self) -> "Follower":
        return replace(self, motion=self.motion.reversed(), velocity=-self.velocity)

    def found_at(self, frame: Frame, lock: Lock) -> "Follower":
        """The same target, picked up afresh."""
        motion = self.motion.placed_at(lock.fit.quad, sigma_px=lock.fit.error_px)
        estimate = _judged(self.target, lock, lock.fit, frame)
        return replace(self, motion=motion, frame=frame, estimate=estimate, velocity=np.zeros((4, 2)), age=0)

    def step(self, frame: Frame) -> "Follower | None":
        """Follow the target into the next frame; None if it is not near."""
        lock = self._best_lock(frame)
        if lock is None or not (lock.texture is not None or lock.solid_sides):
            return None
        motion = self.motion.corrected(lock.fit)
        quad = motion.belief.quad
        if not is_view_of(quad, self.quad) or motion.belief.error_px > 0.2 * np.sqrt(signed_area(quad)):
            return None
        estimate = _judged(self.target, lock, motion.belief, frame)
        tracked = estimate.status is Status.TRACKED
        return Follower(
            self.target.taught(frame, lock) if tracked or lock.solid_sides >= 3 else self.target,
            motion,
            frame,
            estimate,
            quad - self.quad,
            self._learned_shutter(frame, lock) if tracked else self.shutter,
            self.usual_strength + 0.3 * (lock.strength - self.usual_strength),
            self.age + 1,
        )

    def _best_lock(self, frame: Frame) -> Lock | None:
        best, used = None, np.zeros((4, 2))
        for prior in self._priors(frame):
            lock = self.target.lock(frame, prior, self._smear(prior.quad))
            if lock is not None and (best is None or lock.strength > best.strength):
                best = lock
            if best is not None and best.strength > max(0.8 * self.usual_strength, 0.45):
                break
        if (
            best is not None
            and np.abs(self._smear(best.fit.quad) - best.smear).max() > 4 + 0.25 * np.abs(best.smear).max()
        ):
            # It moved otherwise than expected, and so was blurred otherwise too.
            prior = self._prior_at(best.fit.quad)
            again = self.target.lock(frame, prior, self._smear(prior.quad))
            best = again if again is not None and again.strength > 0.9 * best.strength else best
        return best

    def _priors(self, frame: Frame) -> Iterator[Belief]:
        """Where to look, the likeliest and cheapest first."""
        ahead = self.motion.coasted.belief.quad
        if not is_view_of(ahead, self.quad):
            return
        tried: list[np.ndarray] = []
        for quad in self._guesses(frame, ahead):
            near_px = 0.02 * np.sqrt(signed_area(ahead))
            if (
                quad is not None
                and area_in_picture(quad, frame.size) > 0
                and all(np.abs(quad - old).max() > near_px for old in tried)
            ):
                tried.append(quad)
                yield self._prior_at(quad)

    def _guesses(self, frame: Frame, ahead: np.ndarray) -> Iterator[np.ndarray | None]:
        yield ahead
        if self.target.trust >= 0:
            yield self.target.texture.shifted(frame, ahead, self._smear(ahead).mean(0))
        moved = target_drift(self.frame, frame, self.quad, ahead)
        yield moved
        scene = scene_drift(self.frame, frame, self.velocity.mean(0))
        if scene is not None:
            yield ahead + np.median(scene[1] - scene[0], axis=0) - (ahead - self.quad).mean(0)

    def _prior_at(self, quad: np.ndarray) -> Belief:
        """The prediction, moved to a guess and widened: shake moves all corners alike, and often without warning."""
        ahead = self.motion.coasted.belief
        change = quad - ahead.quad
        change = (change - change.mean(0)).ravel()
        shake_px = 0.004 * np.hypot(*self.motion.size)
        return Belief(quad, 2 * ahead.covariance + shake_px**2 * _SHIFT + np.outer(change, change) + 0.3**2 * np.eye(8))

    def _smear(self, quad: np.ndarray) -> np.ndarray:
        """How far the corners move during an exposure, if its middle finds them at this quad."""
        move = quad - self.quad
        return self.shutter * (move + (move - self.velocity) / 2 * (self.age > 0))

    def _learned_shutter(self, frame: Frame, lock: Lock) -> float:
        """Try the blur of a shorter and a longer exposure, on frames that move fast enough to tell."""
        move = lock.smear / self.shutter
        speed_px = float(np.hypot(*move.mean(0)))
        if speed_px < 0.025 * np.sqrt(signed_area(lock.fit.quad)) or (self.age > 8 and self.age % 3):
            return self.shutter
        shutters = np.clip(self.shutter * np.array([0.7, 1, 1.35]), 0.04, 1)
        if lock.texture is not None:
            scores = [self.target.texture.likeness(frame, lock.fit.quad, s * move.mean(0), fine=True) for s in shutters]
        else:
            scores = [self.target.outline.measure(frame, lock.fit.quad, s * move).sharpness for s in shutters]
        return float(self.shutter + 0.6 * (shutters[np.argmax(scores)] - self.shutter))


def _judged(target: Target, lock: Lock, belief: Belief, frame: Frame) -> Estimate:
    error_px = belief.error_px / max(np.hypot(*frame.size) / 2200, 1)
    by_texture = lock.texture_share > 0.25 and (target.trust >= 0.5 or lock.solid_sides >= 2)
    by_outline = target.outline.closed and lock.solid_sides >= 2 and lock.sides.sum() > 1.2
    sure = (by_texture or by_outline) and error_px < TRACKED_ERROR_PX
    confidence = 1 / (1 + error_px / TRACKED_ERROR_PX)
    return Estimate(
        Status.TRACKED if sure else Status.COARSE, belief.quad, confidence if sure else min(confidence, 0.5) * 0.8
    )
