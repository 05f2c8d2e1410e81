"""Finding a lost target: propose places, verify each, and choose among them."""

from functools import cached_property

import numpy as np

from planetrack.evidence.frame import Frame
from planetrack.evidence.keypoints import Keypoints, keypoint_proposals, view_keypoints
from planetrack.evidence.segments import segment_proposals
from planetrack.geometry.fit import Belief
from planetrack.geometry.homography import UNIT_SQUARE, quad_from_square, warp_points
from planetrack.geometry.quad import extent, is_view_of, share_in_picture
from planetrack.trackers.auto.bearing import Bearing
from planetrack.trackers.auto.follower import Follower
from planetrack.trackers.auto.sighting import Sighting, Verifier
from planetrack.trackers.auto.target import DISTRUSTED, TRUSTED, Lock

# A target with this many keypoints is found by them, and needs a search for its outline only now and then.
MANY_KEYPOINTS = 60
# How much of a place must be in the picture to find a copy of the target there, and to be sure that there is none.
MIN_SHARE_TO_FIND, MIN_SHARE_TO_RULE_OUT = 0.35, 0.9


class Search:
    """One search for one loss. `views` are moments at which the target was seen whole, the last of them the latest."""

    def __init__(self, last: Follower, views: list[Follower]) -> None:
        self._last, self._views = last, views
        self._count = 0

    def nearby(self, bearing: Bearing) -> Follower | None:
        """A quick look where the target is expected, as after something has passed in front of it."""
        quad, verifier = bearing.quad, self._verifier(bearing)
        if quad is None or not is_view_of(quad, self._last.quad) or share_in_picture(quad, bearing.frame.size) < 0.4:
            return None
        if self._last.target.trust > DISTRUSTED:
            quad = self._last.target.texture.shifted(bearing.frame, quad, verifier.smear[0])
        return self._chosen(bearing.frame, [verifier.sighting(quad, 0.04)])

    def everywhere(self, bearing: Bearing) -> Follower | None:
        """Search the whole of the bearing's frame."""
        self._count += 1
        return self._chosen(bearing.frame, self._sightings(bearing))

    def prepare(self) -> None:
        """Do now what a find would otherwise wait for."""
        _ = self._twins

    def _verifier(self, bearing: Bearing) -> Verifier:
        return Verifier(self._last, self._views[-1], bearing)

    @cached_property
    def _keypoints(self) -> list[Keypoints]:
        return [view_keypoints(view.frame, view.quad) for view in self._views]

    def _sightings(self, bearing: Bearing, skipped: np.ndarray | None = None) -> list[Sighting | None]:
        """`skipped` is a quad whose own place need not be verified."""
        target, verifier, frame = self._last.target, self._verifier(bearing), bearing.frame
        sightings: list[Sighting | None] = []

        def others(quads: list[np.ndarray]) -> list[np.ndarray]:
            return [q for q in quads if skipped is None or np.hypot(*(q - skipped).mean(0)) > 0.3 * extent(skipped)]

        # The grain of a plain surface takes the longest to look for, and is the least likely to be found.
        faint = target.outline.closed and target.outline.colours.plain
        if target.trust > DISTRUSTED and (not faint or (skipped is None and self._count % 8 == 6)):
            # It may have come back smaller, which takes longer to look for.
            extent_px = extent(self._views[-1].quad) * (0.55 if skipped is None and self._count % 4 == 0 else 1)
            quads = others(keypoint_proposals(frame, self._keypoints, extent_px))
            sightings += [verifier.sighting(quad, 0.04) for quad in quads]
        rich = not faint and target.trust >= TRUSTED and len(self._keypoints[0].points) >= MANY_KEYPOINTS
        if target.outline.closed and not any(sightings) and (not rich or (skipped is None and self._count % 3 == 0)):
            # Brightness and colour take turns, as each finds what the other misses.
            colour = target.outline.own_colour if self._count % 2 else None
            # A side of a proposal may be either edge of a frame.
            looseness = 0.012 + 0.6 * float(np.abs(target.outline.shape.band).mean())
            quads = others(segment_proposals(frame, target.outline.familiar, colour))
            sightings += [verifier.sighting(verifier.turned(quad), looseness) for quad in quads]
        return sightings

    def _chosen(self, frame: Frame, sightings: list[Sighting | None]) -> Follower | None:
        for sighting in sorted(filter(None, sightings), key=lambda sighting: -sighting.merit):
            if not any(self._may_be(twin, frame, sighting.lock) for twin in self._twins):
                return self._last.found_at(frame, sighting.target, sighting.lock)
        return None

    def _may_be(self, twin: np.ndarray, frame: Frame, lock: Lock) -> bool:
        """Whether a sighting may be the lookalike that was once at `twin`, a quad in the target's unit square.

        It is not if the lookalike is beside it again, or if nothing is where the target would then have to be.
        """
        frame_from_square = quad_from_square(lock.fit.quad)
        if self._shows_copy(frame, warp_points(frame_from_square, twin), lock):
            return False
        opposite = warp_points(frame_from_square @ np.linalg.inv(quad_from_square(twin)), UNIT_SQUARE)
        return self._shows_copy(frame, opposite, lock) is not False

    def _shows_copy(self, frame: Frame, quad: np.ndarray, lock: Lock) -> bool | None:
        """None if too little of that place is in the picture to tell."""
        if not is_view_of(quad, lock.fit.quad) or (share := share_in_picture(quad, frame.size)) < MIN_SHARE_TO_FIND:
            return None
        copy = self._last.target.lock(frame, Belief.around(quad, 0.02 * extent(quad)), lock.smear)
        if copy is not None and copy.strength > 0.5 * lock.strength:
            return True
        return False if share > MIN_SHARE_TO_RULE_OUT else None

    @cached_property
    def _twins(self) -> list[np.ndarray]:
        """Lookalikes in the remembered views, as quads in the target's unit square."""
        known = [UNIT_SQUARE]
        for view in self._views:
            square_from_frame = np.linalg.inv(quad_from_square(view.quad))
            for sighting in filter(None, self._sightings(Bearing.of(view), view.quad)):
                twin = warp_points(square_from_frame, sighting.lock.fit.quad)
                if is_view_of(100 * twin, UNIT_SQUARE) and all(
                    np.abs(twin - other).mean(0).max() > 0.5 for other in known
                ):
                    known.append(twin)
        return known[1:]
