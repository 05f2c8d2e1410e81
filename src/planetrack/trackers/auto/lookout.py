"""When to search for a lost target: every few frames, or all the time in the background."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from time import perf_counter

from planetrack.blas import one_blas_thread
from planetrack.evidence.frame import Frame
from planetrack.trackers.auto.bearing import Bearing
from planetrack.trackers.auto.follower import Follower
from planetrack.trackers.auto.search import Search

# A search in the background that falls this many frames behind is of no more use.
MAX_BACKLOG = 16
# A search slows the thread that tracks, so a track that is only in doubt has this many frames to recover first.
GRACE_FRAMES = 4
# After this long, a newer frame is a better bet than the remaining proposals; and a step in catching up makes do.
SEARCH_PATIENCE_S, STEP_PATIENCE_S = 0.06, 0.005


class Lookout:
    """Searches within the call, so the results do not depend on timing."""

    def __init__(self, every: int) -> None:
        self._every = every
        self._waited = 0

    def look(self, search: Search, bearing: Bearing, *, lost: bool) -> Follower | None:
        """A track in the bearing's frame, if one is found. `lost` is False while there is still a guess."""
        self._waited += 1
        found = search.nearby(bearing) if lost else None
        if found is None and self._waited % self._every == 0:
            found = search.everywhere(bearing)
        return found

    def rest(self) -> None:
        """The target is tracked again."""
        self._waited = 0

    def close(self) -> None:
        """No more frames will come."""


class BackgroundLookout(Lookout):
    """Searches on another thread, which then follows its find through the frames that came meanwhile."""

    def __init__(self) -> None:
        super().__init__(every=1)
        self._worker = ThreadPoolExecutor(1, "planetrack-search")
        self._job: Future[Follower | None] | None = None
        self._backlog: deque[Frame] = deque(maxlen=MAX_BACKLOG)

    def look(self, search: Search, bearing: Bearing, *, lost: bool) -> Follower | None:
        self._waited += 1
        if not lost and self._waited <= GRACE_FRAMES:
            return None
        self._backlog.append(bearing.frame)
        if self._job is not None and not self._job.done():
            return None
        found = _caught_up(None if self._job is None else self._job.result(), self._backlog)
        self._job, self._backlog = None, deque(maxlen=MAX_BACKLOG)
        if found is None:
            self._job = self._worker.submit(_searched, search, bearing, self._backlog)
        return found

    def rest(self) -> None:
        super().rest()
        if self._job is not None:
            self._job.cancel()
        self._job, self._backlog = None, deque(maxlen=MAX_BACKLOG)

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)


@one_blas_thread()
def _searched(search: Search, bearing: Bearing, backlog: deque[Frame]) -> Follower | None:
    deadline = perf_counter() + SEARCH_PATIENCE_S
    found = search.nearby(bearing) or search.everywhere(bearing, deadline=deadline)
    search.prepare()
    return _caught_up(found, backlog)


def _caught_up(follower: Follower | None, backlog: deque[Frame]) -> Follower | None:
    while follower is not None and backlog:
        frame = backlog.popleft()
        follower = (
            follower.step(frame, deadline=perf_counter() + STEP_PATIENCE_S)
            if frame.index == follower.frame.index + 1
            else None
        )
    return follower
