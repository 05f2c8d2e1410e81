"""When to follow, when to search, and when to look back."""

from collections import deque
from dataclasses import replace

import numpy as np

from planetrack.evidence.frame import Frame
from planetrack.geometry.quad import share_in_picture, signed_area
from planetrack.options import Options
from planetrack.trackers.auto.bearing import Bearing
from planetrack.trackers.auto.follower import Follower
from planetrack.trackers.auto.search import Search
from planetrack.trackers.base import LOST, Estimate, Method, Status

SEARCH_EVERY = {"file": 6, "causal": 2, "live": 1}
LOOK_BACK_BYTES = 160_000_000
LOOK_BACK_FRAMES = 120
# Frames tracked running before looking back, so that the find is confirmed and its speed is known.
SETTLED = 3


class Auto(Method):
    def __init__(self, reference: Frame, quad: np.ndarray, options: Options) -> None:
        self._mode = options.mode
        # Everything below works on clockwise corners.
        self._order = [0, 1, 2, 3] if signed_area(quad) > 0 else [0, 3, 2, 1]
        self._first = self._last_whole = self._last_sure = Follower.start(reference, quad[self._order])
        self._follower: Follower | None = self._first
        self._search: Search | None = None
        self._bearing = Bearing.of(self._first)
        self._unsure = self._sure = 0
        kept = min(LOOK_BACK_BYTES // reference.image.nbytes, LOOK_BACK_FRAMES) if options.mode == "file" else 0
        self._doubtful: deque[tuple[Frame, Estimate]] = deque(maxlen=kept)
        self._revisions: dict[int, Estimate] = {}

    def update(self, frame: Frame) -> Estimate:
        follower = self._follower and self._follower.step(frame)
        if follower is None or follower.estimate.status is not Status.TRACKED:
            follower = self._recovered(frame, follower) or follower
        self._follower = follower
        estimate = LOST if follower is None else follower.estimate
        if follower is not None and estimate.status is Status.TRACKED:
            self._last_sure, self._search, self._unsure = follower, None, 0
            self._sure += 1
            if share_in_picture(follower.quad, frame.size) > 0.9:
                self._last_whole = follower
        else:
            self._sure = 0
        if self._sure >= SETTLED and follower is not None and self._doubtful:
            self._look_back(follower)
        elif self._doubtful or not self._sure:
            self._doubtful.append((Frame(frame.image, frame.index), estimate))
        return self._in_users_order(estimate)

    def revisions(self) -> dict[int, Estimate]:
        revisions, self._revisions = self._revisions, {}
        return revisions

    def _recovered(self, frame: Frame, follower: Follower | None) -> Follower | None:
        if self._search is None:
            views = [self._first] if self._last_whole is self._first else [self._first, self._last_whole]
            self._search, self._bearing = Search(self._last_sure, views), Bearing.of(self._last_sure)
        self._bearing = self._bearing.step(frame)
        self._unsure += 1
        found = self._search.nearby(frame, self._bearing) if follower is None else None
        if found is None and self._unsure % SEARCH_EVERY[self._mode] == 0:
            found = self._search.everywhere(frame, self._bearing)
        if found is not None and follower is not None and found.estimate.status is not Status.TRACKED:
            return None
        return found

    def _look_back(self, latest: Follower) -> None:
        follower: Follower | None = latest.reversed()
        while self._doubtful and follower is not None:
            frame, estimate = self._doubtful.pop()
            follower = follower.step(frame)
            if follower is not None and follower.estimate.confidence > estimate.confidence:
                self._revisions[frame.index] = self._in_users_order(follower.estimate)
        self._doubtful.clear()

    def _in_users_order(self, estimate: Estimate) -> Estimate:
        return estimate if estimate.quad is None else replace(estimate, quad=estimate.quad[self._order])
