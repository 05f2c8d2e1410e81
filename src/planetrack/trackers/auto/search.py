"""Finding a lost target: propose places, verify each, and choose among them."""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property
from time import perf_counter

import numpy as np

from planetrack.evidence.frame import Frame
from planetrack.evidence.keypoints import Keypoints, keypoint_proposals, view_keypoints
from planetrack.evidence.segments import segment_proposals
from planetrack.geometry.quad import extent, is_view_of, share_in_picture
from planetrack.trackers.auto.bearing import Bearing
from planetrack.trackers.auto.follower import Follower
from planetrack.trackers.auto.sighting import Sighting, Verifier
from planetrack.trackers.auto.twins import may_be_twin, twins_among

# A target with this many keypoints is found by them.
MANY_KEYPOINTS = 60
# What is slow and seldom pays is tried in one search out of so many: the grain of a plain surface, a target that has
# come back smaller, and the outline of one with many keypoints.
GRAIN_EVERY, SMALLER_EVERY, OUTLINE_EVERY = 8, 4, 3
SMALLER = 0.55
# How far off a proposal may be, as a share of its size.
TEXTURE_LOOSENESS, OUTLINE_LOOSENESS = 0.04, 0.012
MIN_SHARE_EXPECTED = 0.4


class Search:
    """One search for one loss. `views` are moments at which the target was seen whole, the last of them the latest."""

    def __init__(self, last: Follower, views: list[Follower]) -> None:
        self._last, self._views = last, views
        self._count = 0

    def nearby(self, bearing: Bearing) -> Follower | None:
        """A quick look where the target is expected, as after something has passed in front of it."""
        quad, verifier, frame = bearing.quad, self._verifier(bearing), bearing.frame
        if quad is None or not is_view_of(quad, self._last.quad):
            return None
        if share_in_picture(quad, frame.size) < MIN_SHARE_EXPECTED:
            return None
        if not self._last.target.is_distrusted:
            quad = self._last.target.texture.shifted(frame, quad, verifier.smear[0])
        return self._chosen(bearing, [verifier.sighting(quad, TEXTURE_LOOSENESS)])

    def everywhere(self, bearing: Bearing, *, deadline: float = math.inf) -> Follower | None:
        """Search the whole of the bearing's frame. Past the deadline, no proposal but the first is verified."""
        self._count += 1
        sightings = []
        for sighting in self._sightings(bearing, self._count):
            sightings.append(sighting)
            if perf_counter() > deadline:
                break
        return self._chosen(bearing, sightings)

    def prepare(self) -> None:
        """Do now what a find would otherwise wait for."""
        _ = self._twins

    def _verifier(self, bearing: Bearing) -> Verifier:
        return Verifier(self._last, self._views[-1], bearing)

    @cached_property
    def _keypoints(self) -> list[Keypoints]:
        return [view_keypoints(view.frame, view.quad) for view in self._views]

    @cached_property
    def _twins(self) -> list[np.ndarray]:
        return twins_among(
            (view.quad, sighting.lock.fit.quad)
            for view in self._views
            for sighting in self._sightings(Bearing.of(view), count=1, skipped=view.quad)
            if sighting is not None
        )

    def _sightings(self, bearing: Bearing, count: int, skipped: np.ndarray | None = None) -> Iterator[Sighting | None]:
        """The verdict on each proposal of the `count`th search, but for those at the place of the quad `skipped`."""
        target, verifier, frame = self._last.target, self._verifier(bearing), bearing.frame

        def others(quads: list[np.ndarray]) -> list[np.ndarray]:
            return [q for q in quads if skipped is None or np.hypot(*(q - skipped).mean(0)) > 0.3 * extent(skipped)]

        plain = (
            target.outline.closed
            and target.outline.colours.plain
            and (target.is_distrusted or self._keypoints[0].faint)
        )
        if not target.is_distrusted and (not plain or count % GRAIN_EVERY == GRAIN_EVERY - 2):
            extent_px = extent(self._views[-1].quad) * (1 if count % SMALLER_EVERY else SMALLER)
            quads = others(keypoint_proposals(frame, self._keypoints, extent_px))
            sightings = [verifier.sighting(quad, TEXTURE_LOOSENESS) for quad in quads]
            if any(sightings):
                yield from filter(None, sightings)
                return
        rich = not plain and target.is_trusted and len(self._keypoints[0].points) >= MANY_KEYPOINTS
        if target.outline.closed and not (rich and count % OUTLINE_EVERY):
            # A side of a proposal may be either edge of a frame.
            looseness = OUTLINE_LOOSENESS + 0.6 * float(np.abs(target.outline.shape.band).mean())
            for quad in others(self._outline_proposals(frame, count)):
                yield verifier.sighting(verifier.turned(quad), looseness)

    def _outline_proposals(self, frame: Frame, count: int) -> list[np.ndarray]:
        """Brightness and colour take turns, as each finds what the other misses."""
        outline = self._last.target.outline
        return segment_proposals(frame, outline.familiar, outline.own_colour if count % 2 else None)

    def _chosen(self, bearing: Bearing, sightings: Iterable[Sighting | None]) -> Follower | None:
        for sighting in sorted(filter(None, sightings), key=lambda sighting: -sighting.merit):
            if not any(may_be_twin(self._last.target, bearing.frame, sighting.lock, twin) for twin in self._twins):
                return self._last.found_at(bearing.frame, sighting.target, sighting.lock)
        return None
