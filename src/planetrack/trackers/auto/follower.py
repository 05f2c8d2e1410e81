"""Following a target from one frame to the next, and judging each result."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from planetrack.evidence.drift import scene_drift, target_drift
from planetrack.evidence.frame import Frame
from planetrack.geometry.fit import Belief
from planetrack.geometry.quad import area_in_picture, is_view_of, signed_area
from planetrack.trackers.auto.course import Course
from planetrack.trackers.auto.exposure import Exposure
from planetrack.trackers.auto.motion import Motion
from planetrack.trackers.auto.target import Lock, Target

# A shift of all four corners alike, as a covariance.
_SHIFT = np.tile(np.eye(2), (4, 4))


@dataclass(frozen=True, eq=False)
class Follower:
    """The state of a track after one frame. Immutable: `step` returns the next one."""

    target: Target
    course: Course
    frame: Frame
    usual_strength: float = 1.0
    age: int = 0  # Frames since it started or was found.
    strength: float = 1.0
    exposure: Exposure = Exposure()

    @staticmethod
    def start(frame: Frame, quad: np.ndarray) -> "Follower":
        return Follower(Target.learn(frame, quad), Course(Motion.start(quad, frame.size)), frame)

    @property
    def quad(self) -> np.ndarray:
        return self.course.quad

    def reversed(self) -> "Follower":
        course = self.course
        return replace(self, course=replace(course, motion=course.motion.reversed(), velocity=-course.velocity))

    def found_at(self, frame: Frame, lock: Lock) -> "Follower":
        """The same target, picked up afresh."""
        motion = self.course.motion.placed_at(lock.fit.quad, sigma_px=lock.fit.error_px)
        return Follower(
            self.target, Course(motion, shutter=self.course.shutter), frame, self.usual_strength, exposure=self.exposure
        )

    def step(self, frame: Frame, relit: bool = False) -> "Follower | None":
        """Follow the target into the next frame; None if it is not near."""
        lock = self._best_lock(frame)
        if not relit and (lock is None or lock.strength < 0.6 * self.usual_strength):
            prior = self._prior_at(self.course.motion.coasted.belief.quad if lock is None else lock.fit.quad)
            if is_view_of(prior.quad, self.quad) and (
                target := self.target.relit(frame, prior, self._smear(prior.quad))
            ):
                follower = replace(self, target=target).step(frame, relit=True)
                if follower is not None and follower.strength > 1.3 * (lock.strength if lock else 0.2):
                    return follower
        if lock is None or not (lock.texture is not None or lock.solid_sides):
            return None
        motion = self.course.motion.corrected(lock.fit)
        quad = motion.belief.quad
        if not is_view_of(quad, self.quad) or motion.belief.error_px > 0.2 * np.sqrt(signed_area(quad)):
            return None
        seen, velocity = self.target.is_seen(lock), quad - self.quad
        exposure = self.exposure.taught(self.target, frame, lock) if seen else self.exposure
        return Follower(
            self.target.taught(frame, lock) if seen else self.target,
            Course(motion, seen, exposure.shutter, velocity, (velocity - self.course.velocity) * (self.age > 0)),
            frame,
            self.usual_strength + 0.3 * (lock.strength - self.usual_strength),
            self.age + 1,
            lock.strength,
            exposure,
        )

    def _best_lock(self, frame: Frame) -> Lock | None:
        best = None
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
        ahead = self.course.motion.coasted.belief.quad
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
        scene = scene_drift(self.frame, frame, self.course.velocity.mean(0))
        if scene is not None:
            yield ahead + np.median(scene[1] - scene[0], axis=0) - (ahead - self.quad).mean(0)

    def _prior_at(self, quad: np.ndarray) -> Belief:
        """The prediction, moved to a guess and widened: shake moves all corners alike, and often without warning."""
        ahead = self.course.motion.coasted.belief
        change = quad - ahead.quad
        change = (change - change.mean(0)).ravel()
        shake_px = 0.004 * np.hypot(*self.course.motion.size)
        return Belief(quad, 2 * ahead.covariance + shake_px**2 * _SHIFT + np.outer(change, change) + 0.3**2 * np.eye(8))

    def _smear(self, quad: np.ndarray) -> np.ndarray:
        """How far the corners move during an exposure, if its middle finds them at this quad."""
        move = quad - self.quad
        return self.course.shutter * (move + (move - self.course.velocity) / 2 * (self.age > 0))
