"""Following a target from one frame to the next."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from time import perf_counter

import numpy as np

from planetrack.evidence.drift import scene_drift, target_drift
from planetrack.evidence.frame import Frame
from planetrack.evidence.outline_shape import snapped
from planetrack.geometry.fit import Belief
from planetrack.geometry.quad import area_in_picture, corner_error, extent, is_view_of
from planetrack.trackers.auto.course import Course
from planetrack.trackers.auto.exposure import Exposure
from planetrack.trackers.auto.motion import Motion
from planetrack.trackers.auto.target import Lock, Target

# A lock with this share of the recent strength is as good as can be expected.
USUAL_SHARE = 0.75
# Frames between checks that no side has slipped to the other edge of its frame.
SLIP_CHECK_EVERY = 6
# A frame is measured again if its blur proves to differ by this share from the one assumed.
BLUR_TOLERANCE = 0.3
# A shift of all four corners alike, as a covariance.
_SHIFT = np.tile(np.eye(2), (4, 4))


@dataclass(frozen=True, eq=False)
class Follower:
    """The state of a track after one frame. Immutable: `step` returns the next one."""

    target: Target
    course: Course
    frame: Frame
    exposure: Exposure
    usual_strength: float = 1.0
    lock: Lock | None = None  # None on the frame where it started or was found.
    confirmed: bool = True  # False from a find until a frame has shown the whole target.

    @staticmethod
    def start(frame: Frame, quad: np.ndarray) -> "Follower":
        """On the quad of the real edges near a clockwise one."""
        quad, shape = snapped(frame, quad)
        target = Target.learn(frame, quad, shape)
        return Follower(
            target, Course(Motion.start(quad, frame.size, outlined=target.outline.closed)), frame, Exposure()
        )

    @property
    def quad(self) -> np.ndarray:
        return self.course.quad

    @property
    def secure(self) -> bool:
        """Whether this is surely the target, though blur or a hidden side may leave its corners in some doubt."""
        if self.course.tracked or self.lock is None or not self.course.seen:
            return self.course.tracked
        near = self.course.motion.belief.error_px < 0.03 * extent(self.quad)
        return self.lock.texture_share > 0.5 or (self.lock.solid_sides >= 3 and near)

    def reversed(self) -> "Follower":
        course = self.course
        return replace(self, course=replace(course, motion=course.motion.reversed(), velocity=-course.velocity))

    def found_at(self, frame: Frame, target: Target, lock: Lock) -> "Follower":
        """The same target, picked up afresh, at the speed that its blur shows."""
        velocity = lock.smear / self.exposure.shutter
        motion = self.course.motion.placed_at(lock.fit.quad, sigma_px=lock.fit.error_px).moving(velocity.mean(0))
        course = Course(motion, lock.is_whole, self.exposure.shutter, velocity)
        target = target.taught(frame, lock) if lock.is_whole else target
        return replace(self, target=target, course=course, frame=frame, lock=None, confirmed=lock.is_whole)

    def step(self, frame: Frame, *, deadline: float = math.inf, final: bool = True) -> "Follower | None":
        """Follow the target into the next frame; None if it is not near.

        Past the deadline, by `time.perf_counter`, it makes do with what it has found. A step that is not `final`
        leaves the blur to `reconsidered`.
        """
        follower, lock = self, self._best_lock(frame, deadline)
        if perf_counter() < deadline:
            follower, lock = self._under_present_light(frame, lock)
        if lock is None:
            return None
        if self.frame.index == 0:
            target = follower.target.unblurred(self.frame, self.quad, (lock.fit.quad - self.quad).mean(0))
            if target is not follower.target:
                follower = replace(follower, target=target)
                lock = follower._best_lock(frame, deadline) or lock
        if perf_counter() < deadline and frame.index % SLIP_CHECK_EVERY == 0:
            lock = follower.target.unslipped(frame, lock)
        if perf_counter() < deadline and (final or not self.exposure.known):
            exposure = self.exposure.taught(follower.target, frame, lock, self._move(lock.fit.quad))
            follower = replace(follower, exposure=exposure)
        if perf_counter() < deadline:
            lock = follower._with_blur(
                frame, lock, follower._smear(lock.fit.quad), BLUR_TOLERANCE * (1 if final else 2)
            )
        return follower._advanced(frame, lock)

    def reconsidered(self, second: "Follower", third: "Follower") -> "tuple[Follower, Follower]":
        """The next two steps again, now that the third frame tells how the second was really blurred."""
        if second.lock is None or third.lock is None:
            return second, third
        # The slope, at the second frame, of the cubic through it, the next one and the two before.
        before = second.course.velocity if self.lock is None else self.course.velocity
        move = (2 * third.course.velocity + 5 * second.course.velocity - before) / 6
        exposure = third.exposure.taught(second.target, second.frame, second.lock, move)
        first, last, third = replace(self, exposure=exposure), third.lock, replace(third, exposure=exposure)
        # Texture gains from the exact streak whenever there is one to speak of.
        tolerance = BLUR_TOLERANCE / 2 if second.lock.texture is None else -BLUR_TOLERANCE
        lock = self._with_blur(second.frame, second.lock, exposure.shutter * move, tolerance)
        if lock is second.lock or (better := first._advanced(second.frame, lock)) is None:
            return second, third
        following = replace(better, target=second.target)._advanced(third.frame, last)
        return (second, third) if following is None else (better, following)

    def _advanced(self, frame: Frame, lock: Lock) -> "Follower | None":
        confirmed = self.confirmed or lock.is_whole
        seen = confirmed and self.target.is_seen(lock, lately=self.course.tracked)
        # A guess needs more than chance gives: a stray line, or a few blocks that happen to match.
        if not seen and lock.texture_share < 0.2 and not (lock.solid_sides and lock.outline_share > 0.27):
            return None
        motion = self.course.motion.corrected(lock.fit)
        quad = motion.belief.quad
        if not is_view_of(quad, self.quad) or motion.belief.error_px > 0.2 * extent(quad):
            return None
        velocity = quad - self.quad
        acceleration = (velocity - self.course.velocity) * (self.lock is not None)
        return Follower(
            self.target.taught(frame, lock) if seen or lock.texture_share > 0.5 else self.target,
            Course(motion, seen, self.exposure.shutter, velocity, acceleration),
            frame,
            self.exposure,
            self.usual_strength + 0.3 * (lock.strength - self.usual_strength),
            lock,
            confirmed,
        )

    def _best_lock(self, frame: Frame, deadline: float) -> Lock | None:
        best = None
        for lock in self._locks(frame, deadline):
            repeated = (
                lock
                and best
                and lock.texture
                and corner_error(lock.fit.quad, best.fit.quad) < 0.005 * extent(self.quad)
            )
            if lock is not None and (best is None or self.target.merit(lock) > self.target.merit(best)):
                best = lock
            if best is not None and (repeated or self._is_strong(best)) and not self.target.lacks_outline(best):
                break
        return best

    def _locks(self, frame: Frame, deadline: float) -> Iterator[Lock | None]:
        """An attempt at each guess. A texture that was just seen is tried at all of them first, as that is quicker."""
        textured = self.lock.texture is not None if self.lock else not self.target.is_distrusted
        # The first attempt may be on the view through a window, and haste would keep the track there.
        hasty = self.lock is not None and (self.target.is_trusted or self.target.is_distrusted)
        deadline, left_over = deadline if hasty else math.inf, []
        for prior, off_px in self._priors(frame):
            attempt = self.target.by_texture if textured else self.target.lock
            yield (lock := attempt(frame, prior, self._smear(prior.quad), off_px))
            if textured and lock is None:
                left_over.append(prior)
            if perf_counter() > deadline:
                break
        for prior in left_over:
            yield self.target.by_outline(frame, prior, self._smear(prior.quad))
            if perf_counter() > deadline:
                break

    def _is_strong(self, lock: Lock) -> bool:
        return lock.strength > max(USUAL_SHARE * self.usual_strength, 0.45) or lock.texture_share > 0.6

    def _under_present_light(self, frame: Frame, lock: Lock | None) -> "tuple[Follower, Lock | None]":
        """A faded outline may only have changed colour: a lamp, a cloud, the camera's white balance."""
        if lock is not None and (lock.texture is not None or lock.strength > USUAL_SHARE * self.usual_strength):
            return self, lock
        prior = self._prior_at(self.course.motion.coasted.belief.quad if lock is None else lock.fit.quad)
        smear = self._smear(prior.quad)
        target = self.target.relit(frame, prior, smear) if is_view_of(prior.quad, self.quad) else None
        relit = target and target.lock(frame, prior, smear)
        if target and relit and relit.strength > max(1.2 * lock.strength if lock else 0, 0.7 * self.usual_strength):
            return replace(self, target=target), relit
        return self, lock

    def _with_blur(self, frame: Frame, lock: Lock, smear: np.ndarray, tolerance: float) -> Lock:
        """Measure again if the blur differs from the one assumed, by more than a share of its length."""
        off_px, length_px = (np.hypot(*each.mean(0)) for each in (smear - lock.smear, smear))
        if off_px < 0.01 * extent(lock.fit.quad) + tolerance * length_px:
            return lock
        again = self.target.lock(frame, self._prior_at(lock.fit.quad), smear, off_px=0)
        return again if again is not None and self.target.merit(again) > USUAL_SHARE * self.target.merit(lock) else lock

    def _priors(self, frame: Frame) -> Iterator[tuple[Belief, float]]:
        """Where to look, the likeliest and cheapest first."""
        ahead = self.course.motion.coasted.belief.quad
        if not is_view_of(ahead, self.quad):
            return
        tried: list[np.ndarray] = []
        for quad, off_px in self._guesses(frame, ahead):
            if quad is None or area_in_picture(quad, frame.size) == 0:
                continue
            if all(np.abs(quad - other).max() > 0.02 * extent(ahead) for other in tried):
                tried.append(quad)
                yield self._prior_at(quad), off_px

    def _guesses(self, frame: Frame, ahead: np.ndarray) -> Iterator[tuple[np.ndarray | None, float]]:
        """Quads, each with how far off it most likely is."""
        expected_px = self.course.motion.coasted.belief.error_px
        # Texture reaches only a few per cent of the target's size, so under shake it starts by finding the shift.
        if expected_px < 0.02 * extent(ahead):
            yield ahead, 0.6 * expected_px
        if not self.target.is_distrusted:
            yield self.target.texture.shifted(frame, ahead, self._smear(ahead).mean(0)), 0.006 * extent(ahead)
        yield ahead, np.inf
        yield target_drift(self.frame, frame, self.quad, ahead), np.inf
        scene = scene_drift(self.frame, frame, self.course.velocity.mean(0))
        if scene is not None:
            yield ahead + np.median(scene[1] - scene[0], axis=0) - (ahead - self.quad).mean(0), np.inf

    def _prior_at(self, quad: np.ndarray) -> Belief:
        """The prediction, moved to a guess and widened: shake moves all corners alike, and often without warning."""
        ahead = self.course.motion.coasted.belief
        change = quad - ahead.quad
        change = (change - change.mean(0)).ravel()
        shake_px = 0.004 * np.hypot(*self.frame.size)
        return Belief(quad, 2 * ahead.covariance + shake_px**2 * _SHIFT + np.outer(change, change) + 0.3**2 * np.eye(8))

    def _move(self, quad: np.ndarray) -> np.ndarray:
        """The corners' speed at the middle of the next exposure, if that finds them at this quad."""
        move = quad - self.quad
        return move + (move - self.course.velocity) / 2 * (self.lock is not None)

    def _smear(self, quad: np.ndarray) -> np.ndarray:
        return self.exposure.shutter * self._move(quad)
