"""Whether a proposed place really shows the target."""

from dataclasses import dataclass

import numpy as np

from planetrack.evidence.frame import Frame
from planetrack.geometry.fit import Belief
from planetrack.geometry.quad import corner_error, extent, is_view_of, share_in_picture
from planetrack.trackers.auto.bearing import Bearing
from planetrack.trackers.auto.follower import Follower
from planetrack.trackers.auto.motion import Motion
from planetrack.trackers.auto.target import Lock, Target

# An outline further than this from the target's true shape is not the target's.
MAX_STRAIN = 8.0
# Clutter is full of edges, but of none so clean.
MIN_QUALITY = 0.75
GRAZING = np.radians(63)
SHARP = np.zeros((4, 2))


@dataclass(frozen=True, eq=False)
class Sighting:
    target: Target  # Under the present light.
    lock: Lock
    merit: float


@dataclass(frozen=True, eq=False)
class Verifier:
    """Judges places in one frame by what was known when the target was last tracked, and last seen whole."""

    last: Follower
    whole: Follower
    bearing: Bearing

    @property
    def frame(self) -> Frame:
        return self.bearing.frame

    @property
    def smear(self) -> np.ndarray:
        """The target's blur, if it moves with its surroundings."""
        return np.tile(self.last.exposure.shutter * self.bearing.velocity, (4, 1))

    def turned(self, quad: np.ndarray) -> np.ndarray:
        """An outline fits four ways round. Take the way that suits the target's look, true shape and last roll."""
        return max((np.roll(quad, shift, 0) for shift in range(4)), key=self._plausibility)

    def sighting(self, quad: np.ndarray, looseness: float) -> Sighting | None:
        """Verify and sharpen a quad that may be off by a share of its size."""
        if not is_view_of(quad, self.last.quad) or share_in_picture(quad, self.frame.size) < 0.3:
            return None
        target, prior = self.last.target, Belief.around(quad, looseness * extent(quad))
        lock = target.lock(self.frame, prior, self.smear)
        # A camera that follows the target blurs the surroundings alone.
        if lock is not None and lock.strength > 0.2 and np.abs(self.smear).max() > 0.01 * extent(quad):
            sharp = target.lock(self.frame, prior, SHARP)
            # Blur forgives, so it must do clearly better.
            lock = sharp if sharp is not None and sharp.strength > 0.8 * lock.strength else lock
        if lock is None or lock.strength < 0.15:
            return None
        if not _shows_texture(lock, target):
            target, lock = self._by_outline(prior, lock)
            if not _is_whole(lock, target) or not self._is_own(target, lock):
                return None
        if lock.fit.error_px > 0.015 * extent(quad):
            return None
        return Sighting(target, lock, 10 * lock.strength + self._plausibility(lock.fit.quad))

    def _by_outline(self, prior: Belief, lock: Lock) -> tuple[Target, Lock]:
        """The best that the outline can do: on a second, finer look, and under changed light."""
        target, quad = self.last.target, lock.fit.quad
        if lock.solid_sides >= 2 and corner_error(quad, prior.quad) > 0.02 * extent(quad):
            prior = Belief.around(quad, 0.015 * extent(quad))
            lock = _stronger(lock, target.lock(self.frame, prior, lock.smear))
        if lock.solid_sides == 4:  # Without its colours, a side would slip to the other edge of its frame.
            prior = Belief.around(lock.fit.quad, lock.fit.error_px + 0.5)
        relit = target.relit(self.frame, prior, lock.smear) if self.bearing.same_scene else None
        if relit is not None and (better := _stronger(lock, relit.lock(self.frame, prior, lock.smear))) is not lock:
            return relit, better
        return target, lock

    def _is_own(self, target: Target, lock: Lock) -> bool:
        """Whether an outline with no texture to vouch for it is not another thing's, such as a box's next face."""
        quad, course = lock.fit.quad, self.whole.course
        # Other rectangles abound in another shot, or at another size, so there the outline must be all but perfect.
        likely = self.bearing.same_scene and 0.45 < extent(quad) / extent(course.quad) < 2.2
        placed = self._placed(quad)
        if placed.strain > MAX_STRAIN or not (likely or lock.sides.min() > 0.65):
            return False
        # At a grazing angle any rectangle could have the target's shape, and a box's next face has its colour.
        if placed.tilt > max(GRAZING, course.motion.tilt + 0.15) and not target.outline.colours.framed:
            return False
        if target.outline.colours.plain:
            usual = self.whole.target.outline.filling(self.whole.frame, course.quad)
            if target.outline.filling(self.frame, quad) < 0.5 * usual:
                return False
        # What a frame holds may have changed while it was away; so may anything that is still in its place.
        if not target.is_trusted or target.outline.colours.framed or self.bearing.surprise(quad)[0] < 0.03:
            return True
        usual = target.texture.likeness(self.whole.frame, course.quad, course.shutter * course.velocity.mean(0))
        return (
            target.texture.richness < 0.5 or target.texture.likeness(self.frame, quad, lock.smear.mean(0)) > 0.3 * usual
        )

    def _plausibility(self, quad: np.ndarray) -> float:
        """Log-likelihood, roughly."""
        target, (away, rolled) = self.last.target, self.bearing.surprise(quad)
        likeness = target.texture.likeness(self.frame, quad, self.smear[0]) if not target.is_distrusted else 0.0
        surprises = np.log1p([self._placed(quad).strain / 4, (rolled / 0.6) ** 2, (away / 0.3) ** 2])
        return 20 * likeness - float(surprises @ [2, 2.5, 1])

    def _placed(self, quad: np.ndarray) -> Motion:
        return self.last.course.motion.placed_at(quad, sigma_px=0.006 * extent(quad))


def _stronger(lock: Lock, other: Lock | None) -> Lock:
    return other if other is not None and other.strength > lock.strength else lock


def _shows_texture(lock: Lock, target: Target) -> bool:
    """Whether too much of the texture shows for chance. Blur leaves so little that it needs the outline's word too."""
    if lock.texture is None or lock.texture.support < 0.2 or not target.is_seen(lock):
        return False
    borne_out = not target.outline.closed or lock.outline_share > 0.2
    return lock.texture_share > (0.4 if borne_out else 0.55)


def _is_whole(lock: Lock, target: Target) -> bool:
    """Whether too much of an outline shows for chance. A frame's two edges and colour say more than a bare edge."""
    if lock.outline is None or not len(lock.outline.rows) or np.median(lock.outline.edges.quality) < MIN_QUALITY:
        return False
    if target.outline.colours.framed:
        return bool(lock.solid_sides >= 3 and lock.sides.min() > 0.25 and lock.sides.mean() > 0.46)
    return bool(target.outline.closed and lock.solid_sides == 4 and lock.sides.mean() > 0.5)
