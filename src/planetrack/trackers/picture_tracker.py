"""Following a target that is known by its picture: search for it, track it, and check every frame against it."""

import math
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from threading import Lock

import numpy as np

from planetrack.geometry.quad import corner_error, extent
from planetrack.measure.frame import Frame
from planetrack.support.errors import InputError
from planetrack.support.threads import one_blas_thread
from planetrack.trackers.base import LOST, Estimate, Status
from planetrack.trackers.finder import Finder, is_whole
from planetrack.trackers.plane_tracker import PlaneTracker

# Shares of the picture's blocks in view that must match: to keep the track, to take it up, and to need no search.
KEEP_MATCH, TAKE_MATCH, CLEAR_MATCH = 0.25, 0.5, 0.75
# With less of the picture in view than this, the check cannot tell.
MIN_IN_VIEW = 0.2
# A track that stops matching may be covered or blurred: it is coarse for this many frames, and then lost.
GRACE_FRAMES, UNCHECKED_CONFIDENCE = 10, 0.3
# After this many lost frames the method is stopped, and the search alone goes on.
GIVE_UP_FRAMES = 90
# Frames between searches while a method runs: when it does not match, and when a better reference might be had.
LOST_SEARCH_FRAMES, BETTER_SEARCH_FRAMES = 5, 30
# A whole view replaces the method's reference if it is this many times as large, or this share of its size away.
BETTER_SCALE, ELSEWHERE = 2.0, 0.03
# A find in the background is tracked through the frames that came meanwhile: at most this many, in each round.
CATCH_UP_FRAMES, MAX_BACKLOG = (6, 3, 2), 12


@dataclass(frozen=True, eq=False)
class _Found:
    tracker: PlaneTracker
    find: Estimate
    beats_held: bool  # It was compared with a track that matched, and is better.


class PictureTracker:
    """`start` begins to follow a quad from a frame. With `background`, no search but the first holds up `update`."""

    def __init__(self, finder: Finder, start: Callable[[Frame, np.ndarray], PlaneTracker], *, background: bool) -> None:
        self._finder, self._start = finder, start
        self._worker = ThreadPoolExecutor(1, "planetrack-picture") if background else None
        self._job: Future[_Found | None] | None = None
        self._backlog = _Backlog()
        self._tracker: PlaneTracker | None = None
        self._reference_px = 0.0  # The extent of the method's reference, or 0 if that is only part of the target.
        self._unmatched = GIVE_UP_FRAMES  # Frames since the picture last matched.
        self._quad: np.ndarray | None = None  # The method's latest.
        self._match = 0.0  # In the latest frame, of the blocks in view.
        self._since_search: int | None = None

    def update(self, frame: Frame) -> Estimate:
        if self._job is not None and self._job.done():
            job, self._job = self._job, None
            if found := job.result():
                self._adopt(found)
        estimate = LOST if self._tracker is None else self._checked(frame, self._tracker.update(frame))
        if self._unmatched > GIVE_UP_FRAMES:
            self._stop_tracker()
        if self._job is not None:
            self._backlog.add(frame)
            return estimate
        is_first, self._since_search = self._since_search is None, (self._since_search or 0) + 1
        if self._since_search < self._search_interval(estimate):
            return estimate
        self._since_search, held = 0, None if self._unmatched else estimate.quad
        if self._worker is not None and not is_first:
            self._backlog = _Backlog()
            self._job = self._worker.submit(self._search, frame, held, self._reference_px, self._backlog)
        elif found := self._search(frame, held, self._reference_px, _Backlog()):
            self._adopt(found)
            return self._checked(frame, found.find)
        return estimate

    def seed(self, frame: Frame, quad: np.ndarray) -> None:
        """Follow a quad that the user gave. It is checked against the picture like any other."""
        tracker = self._start(frame, quad)
        self.reset()
        self._tracker, self._unmatched = tracker, 0

    def reset(self) -> None:
        """Forget the track, and any search that is under way."""
        if self._job is not None:
            self._job.add_done_callback(_discard)
        self._job, self._reference_px, self._unmatched = None, 0.0, GIVE_UP_FRAMES
        self._stop_tracker()

    def close(self) -> None:
        self.reset()
        if self._worker is not None:
            self._worker.shutdown()

    def _checked(self, frame: Frame, estimate: Estimate) -> Estimate:
        before, self._quad = self._quad, estimate.quad
        if estimate.quad is None:
            self._unmatched = max(self._unmatched, GRACE_FRAMES) + 1  # What is found after a loss must match at once.
            return LOST
        matching, in_view = self._finder.check(frame, estimate.quad, before)
        if in_view < MIN_IN_VIEW and not self._unmatched:
            return estimate
        self._match = matching / in_view if in_view >= MIN_IN_VIEW else 0.0
        self._unmatched = 0 if self._match >= (TAKE_MATCH if self._unmatched else KEEP_MATCH) else self._unmatched + 1
        if self._unmatched > GRACE_FRAMES:
            return LOST
        if self._unmatched:
            return Estimate(Status.COARSE, estimate.quad, min(estimate.confidence, UNCHECKED_CONFIDENCE))
        return estimate

    def _search_interval(self, estimate: Estimate) -> float:
        if self._tracker is None:
            return 0
        if self._unmatched or estimate.quad is None:
            return LOST_SEARCH_FRAMES
        has_grown = extent(estimate.quad) > BETTER_SCALE * self._reference_px
        is_good = estimate.status is Status.TRACKED and self._match >= CLEAR_MATCH
        return math.inf if is_good and not has_grown else BETTER_SEARCH_FRAMES

    @one_blas_thread()
    def _search(self, frame: Frame, held: np.ndarray | None, reference_px: float, backlog: "_Backlog") -> _Found | None:
        """A method started on the target, if that beats the `held` quad. It may run on the worker's thread."""
        find = LOST if held is None else self._finder.find_near(frame, held)
        if not is_whole(find):
            find = self._finder.find(frame)
        if find.quad is None or find.status is not Status.TRACKED:
            return None
        if held is not None:
            size = extent(find.quad)
            is_better = size > BETTER_SCALE * reference_px or corner_error(find.quad, held) > ELSEWHERE * size
            if not (is_whole(find) and is_better):
                return None
        try:
            tracker = self._start(frame, find.quad)
        except InputError:
            if is_whole(find):
                raise
            return None  # The region is outside the picture or held out, and may show later.
        for count in CATCH_UP_FRAMES:
            for later in backlog.take(count):
                tracker.update(later)
        return _Found(tracker, find, held is not None)

    def _adopt(self, found: _Found) -> None:
        assert found.find.quad is not None
        if not (self._unmatched or found.beats_held):  # The track has recovered by itself during the search.
            self._retire(found.tracker)
            return
        self._stop_tracker()
        self._tracker, self._reference_px = found.tracker, extent(found.find.quad) * is_whole(found.find)
        self._unmatched = GRACE_FRAMES + 1 if self._unmatched else 0

    def _stop_tracker(self) -> None:
        if self._tracker is not None:
            self._retire(self._tracker)
        self._tracker = self._quad = None

    def _retire(self, tracker: PlaneTracker) -> None:
        if self._worker is None:
            tracker.close()
        else:
            self._worker.submit(tracker.close)  # It may wait for the method's own search.


class _Backlog:
    """The frames that come during a search, thinned evenly so that a slow search needs no more memory."""

    def __init__(self) -> None:
        self._lock, self._frames = Lock(), list[Frame]()
        self._stride, self._count = 1, 0

    def add(self, frame: Frame) -> None:
        with self._lock:
            if self._count % self._stride:
                self._frames.pop()  # It was kept only as the newest.
            self._count += 1
            self._frames.append(frame)
            if len(self._frames) == MAX_BACKLOG and not self._count % self._stride:
                self._frames, self._stride = self._frames[1::2], 2 * self._stride

    def take(self, count: int) -> list[Frame]:
        """At most this many, evenly spaced and ending with the newest. The rest are dropped."""
        with self._lock:
            frames, self._frames, self._stride, self._count = self._frames, [], 1, 0
        return frames[:: -max(math.ceil(len(frames) / count), 1)][::-1]


def _discard(job: Future[_Found | None]) -> None:
    if job.exception() is None and (found := job.result()):
        found.tracker.close()
