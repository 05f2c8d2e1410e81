"""When to follow, when to search, and when to look back."""

import math
from dataclasses import replace
from time import perf_counter

import numpy as np

from planetrack.evidence.frame import Frame
from planetrack.geometry.homography import quad_from_square, warp_points
from planetrack.geometry.quad import area_in_picture, is_convex, share_in_picture, signed_area
from planetrack.options import Options
from planetrack.trackers.auto.bearing import Bearing
from planetrack.trackers.auto.follower import Follower
from planetrack.trackers.auto.hindsight import Hindsight
from planetrack.trackers.auto.lookout import BackgroundLookout, Lookout
from planetrack.trackers.auto.search import Search
from planetrack.trackers.base import LOST, Estimate, Method, Status

# Frames between searches of the whole picture. On a file, the frames in between are filled by looking back.
SEARCH_EVERY = {"file": 5, "causal": 2}
# On a live stream, no further attempt on a frame starts after this long.
LIVE_PATIENCE_S = 0.011
WIDENINGS = (1.5, 2.2, 3.3, 5.0)


class Auto(Method):
    def __init__(self, reference: Frame, quad: np.ndarray, options: Options) -> None:
        # Everything below follows a clockwise quad of its own choosing. The user's corners ride on its plane.
        first = Follower.start(reference, quad if signed_area(quad) > 0 else quad[::-1])
        self._by_surroundings = first.target.is_featureless
        if self._by_surroundings:
            first = _on_surroundings(first)
        self._corners = warp_points(np.linalg.inv(quad_from_square(first.quad)), quad)
        self._first = self._last_whole = self._last_sure = first
        self._follower: Follower | None = self._first
        self._search: Search | None = None
        self._bearing = Bearing.of(self._first)
        self._patience_s = LIVE_PATIENCE_S if options.mode == "live" else math.inf
        self._lookout = BackgroundLookout() if options.mode == "live" else Lookout(SEARCH_EVERY[options.mode])
        self._hindsight = Hindsight(self._first) if options.mode == "file" else None

    def update(self, frame: Frame) -> Estimate:
        follower = self._follower and self._follower.step(
            frame, deadline=perf_counter() + self._patience_s, final=self._hindsight is None
        )
        if follower is None or not follower.secure:
            follower = self._recovered(frame, follower) or follower
        if self._hindsight is not None:
            follower = self._hindsight.add(frame, follower)
        self._follower = follower
        if follower is not None and follower.secure:
            self._last_sure, self._search = follower, None
            self._lookout.rest()
            if share_in_picture(follower.quad, frame.size) > 0.9:
                self._last_whole = follower
        return self._at_users_corners(LOST if follower is None else follower.course.estimate)

    def revisions(self) -> dict[int, Estimate]:
        revisions = {} if self._hindsight is None else self._hindsight.revisions()
        return {index: self._at_users_corners(estimate) for index, estimate in revisions.items()}

    def close(self) -> None:
        self._lookout.close()
        if self._hindsight is not None:
            self._hindsight.finish()

    def _recovered(self, frame: Frame, follower: Follower | None) -> Follower | None:
        if self._search is None:
            views = [self._first] if self._last_whole is self._first else [self._first, self._last_whole]
            self._search, self._bearing = Search(self._last_sure, views), Bearing.of(self._last_sure)
        self._bearing = self._bearing.step(frame)
        found = self._lookout.look(self._search, self._bearing, lost=follower is None)
        return found if follower is None or (found is not None and found.course.tracked) else None

    def _at_users_corners(self, estimate: Estimate) -> Estimate:
        if estimate.quad is None:
            return estimate
        quad = warp_points(quad_from_square(estimate.quad), self._corners)
        if not is_convex(quad):
            return LOST
        if self._by_surroundings:  # Nothing says that they lie in the target's plane, or that it is not covered.
            in_view = area_in_picture(quad, self._first.frame.size) > 0
            return Estimate(Status.COARSE, quad, estimate.confidence / 2) if in_view else LOST
        return replace(estimate, quad=quad)


def _on_surroundings(first: Follower) -> Follower:
    """For a patch with nothing to follow, as on a blank wall: the smallest wider patch that has something."""
    centre = first.quad.mean(0)
    for scale in WIDENINGS:
        quad = centre + scale * (first.quad - centre)
        if is_convex(quad) and not (wider := Follower.start(first.frame, quad)).target.is_featureless:
            return wider
    return first
