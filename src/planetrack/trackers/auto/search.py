"""Finding a lost target anywhere in a frame: propose places, verify each, and choose among them."""

from dataclasses import dataclass

import numpy as np

from planetrack.evidence.frame import Frame
from planetrack.evidence.keypoints import Keypoints, keypoint_proposals, view_keypoints
from planetrack.evidence.segments import segment_proposals
from planetrack.geometry.fit import Belief
from planetrack.geometry.homography import UNIT_SQUARE, quad_from_square, warp_points
from planetrack.geometry.quad import corner_error, is_view_of, share_in_picture, extent
from planetrack.trackers.auto.bearing import Bearing
from planetrack.trackers.auto.follower import Follower
from planetrack.trackers.auto.target import DISTRUSTED, TRUSTED, Lock, Target

# An outline further than this from the target's true shape is not the target's.
MAX_STRAIN = 15.0


@dataclass(frozen=True, eq=False)
class Sighting:
    target: Target  # Under the present light.
    lock: Lock
    merit: float


def _whole(lock: Lock, target: Target) -> bool:
    """Whether enough of an outline shows to be no chance. A frame's two edges and its colour say more than a bare edge."""
    if target.outline.framed:
        return lock.solid_sides >= 3 and lock.sides.min() > 0.2 and lock.sides.mean() > 0.42
    return lock.solid_sides == 4 and lock.sides.mean() > 0.5


class Search:
    """One search for one loss. `views` are moments at which the target was seen well, the last of them the latest."""

    def __init__(self, last: Follower, views: list[Follower]) -> None:
        self._last, self._views = last, views
        self._keypoints: list[Keypoints] | None = None
        self._twins: list[np.ndarray] | None = None
        self._searches = 0

    def nearby(self, frame: Frame, bearing: Bearing) -> Follower | None:
        """A quick look where the target is expected, as after something has passed in front of it."""
        quad = bearing.quad
        if quad is None or not is_view_of(quad, self._last.quad) or share_in_picture(quad, frame.size) < 0.4:
            return None
        target, smear = self._last.target, self._smear(bearing)
        if target.trust > DISTRUSTED:
            quad = target.texture.shifted(frame, quad, smear[0])
        return self._chosen(frame, [self._verified(frame, quad, bearing, 0.04)])

    def everywhere(self, frame: Frame, bearing: Bearing) -> Follower | None:
        self._searches += 1
        return self._chosen(frame, self._sightings(frame, bearing))

    def _sightings(self, frame: Frame, bearing: Bearing) -> list[Sighting | None]:
        target, sightings = self._last.target, []
        if target.trust > DISTRUSTED:
            if self._keypoints is None:
                self._keypoints = [view_keypoints(view.frame, view.quad) for view in self._views]
            sightings += [
                self._verified(frame, quad, bearing, 0.04) for quad in keypoint_proposals(frame, self._keypoints)
            ]
        if target.outline.closed and not any(sightings):
            # Brightness and colour take turns, as each finds what the other misses.
            colour = target.outline.own_colour if self._searches % 2 else None
            for quad in segment_proposals(frame, target.outline.familiar, colour):
                sightings.append(self._verified(frame, self._turned(frame, quad, bearing), bearing, 0.012))
        return sightings

    def _turned(self, frame: Frame, quad: np.ndarray, bearing: Bearing) -> np.ndarray:
        """An outline fits four ways round. Take the way that suits the target's look, true shape and last roll."""
        turns = [np.roll(quad, shift, 0) for shift in range(4)]
        return max(turns, key=lambda turn: self._plausibility(frame, turn, bearing))

    def _plausibility(self, frame: Frame, quad: np.ndarray, bearing: Bearing) -> float:
        """Log-likelihood, roughly."""
        target = self._last.target
        away, rolled = bearing.surprise(quad)
        strain = self._strain(quad)
        likeness = target.texture.likeness(frame, quad, self._smear(bearing)[0]) if target.trust > 0 else 0.0
        return (
            20 * likeness - 2 * np.log1p(strain / 4) - 2.5 * np.log1p((rolled / 0.6) ** 2) - np.log1p((away / 0.3) ** 2)
        )

    def _verified(self, frame: Frame, quad: np.ndarray, bearing: Bearing, looseness: float) -> Sighting | None:
        target = self._last.target
        if not is_view_of(quad, self._last.quad) or share_in_picture(quad, frame.size) < 0.3:
            return None
        prior, smear = Belief.around(quad, looseness * extent(quad)), self._smear(bearing)
        lock = target.lock(frame, prior, smear)
        if (
            lock is not None
            and lock.texture is None
            and lock.solid_sides >= 2
            and corner_error(lock.fit.quad, quad) > 0.02 * extent(quad)
        ):
            # The search was coarse, to reach that far.
            prior = Belief.around(lock.fit.quad, 0.015 * extent(quad))
            lock = target.lock(frame, prior, smear)
        if lock is None or lock.fit.error_px > 0.015 * extent(quad):
            return None
        if lock.texture is None or lock.texture.support < 0.2 or lock.texture_share < 0.4 or not target.is_seen(lock):
            if lock.sides.mean() > 0.15 and (relit := target.relit(frame, prior, smear)):
                again = relit.lock(frame, prior, smear)
                target, lock = (relit, again) if again and again.strength > lock.strength else (target, lock)
            if not _whole(lock, target) or not self._may_be_target(frame, lock, bearing):
                return None
        return Sighting(target, lock, 10 * lock.strength + self._plausibility(frame, lock.fit.quad, bearing))

    def _may_be_target(self, frame: Frame, lock: Lock, bearing: Bearing) -> bool:
        """Whether an outline, with no texture to vouch for it, could not be another thing's, such as the next face of a box."""
        quad, target, view = lock.fit.quad, self._last.target, self._views[-1]
        if self._strain(quad) > MAX_STRAIN:
            return False
        # What a frame holds may have changed while it was away; so may anything that is still in its place.
        if target.trust < TRUSTED or target.outline.framed or bearing.surprise(quad)[0] < 0.03:
            return True
        usual = target.texture.likeness(view.frame, view.quad, view.course.shutter * view.course.velocity.mean(0))
        return target.texture.richness < 0.5 or target.texture.likeness(frame, quad, lock.smear.mean(0)) > 0.3 * usual

    def _strain(self, quad: np.ndarray) -> float:
        return self._last.course.motion.placed_at(quad, sigma_px=0.006 * extent(quad)).strain

    def _chosen(self, frame: Frame, sightings: list[Sighting | None]) -> Follower | None:
        for sighting in sorted(filter(None, sightings), key=lambda sighting: -sighting.merit):
            if not self._is_twin(frame, sighting.lock):
                return self._last.found_at(frame, sighting.target, sighting.lock)
        return None

    def _is_twin(self, frame: Frame, lock: Lock) -> bool:
        """Whether this is a lookalike that was once seen beside the target.

        It is the target if the lookalike is beside it again, or may be just outside the picture.
        """
        frame_from_square = quad_from_square(lock.fit.quad)
        for twin in self._known_twins():
            beside = self._shows_copy(frame, warp_points(frame_from_square, twin), lock)
            if beside:
                continue
            opposite = warp_points(frame_from_square @ np.linalg.inv(quad_from_square(twin)), UNIT_SQUARE)
            if self._shows_copy(frame, opposite, lock) is not False:
                return True
        return False

    def _shows_copy(self, frame: Frame, quad: np.ndarray, lock: Lock) -> bool | None:
        """None if too little of that place is in the picture to tell."""
        if not is_view_of(quad, lock.fit.quad) or share_in_picture(quad, frame.size) < 0.35:
            return None
        copy = self._last.target.lock(frame, Belief.around(quad, 0.02 * extent(quad)), lock.smear)
        return copy is not None and copy.strength > 0.5 * lock.strength

    def _known_twins(self) -> list[np.ndarray]:
        """Lookalikes in the remembered views, as quads in the target's unit square."""
        if self._twins is None:
            self._twins = []
            for view in self._views:
                square_from_frame = np.linalg.inv(quad_from_square(view.quad))
                for sighting in filter(None, self._sightings(view.frame, Bearing.of(view))):
                    twin = warp_points(square_from_frame, sighting.lock.fit.quad)
                    others = [UNIT_SQUARE, *self._twins]
                    if is_view_of(100 * twin, UNIT_SQUARE) and all(
                        np.abs(twin - other).mean(0).max() > 0.5 for other in others
                    ):
                        self._twins.append(twin)
        return self._twins

    def _smear(self, bearing: Bearing) -> np.ndarray:
        return np.tile(self._last.course.shutter * bearing.velocity, (4, 1))
