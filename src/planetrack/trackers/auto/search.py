"""Searching the whole picture for the plane, by keypoints and by line segments: when, and how."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from planetrack.detect.keypoints import Keypoints, keypoint_proposals, scene_proposal, view_keypoints
from planetrack.detect.segments import segment_proposals
from planetrack.geometry.quad import extent
from planetrack.measure.features import Features, Moves
from planetrack.measure.frame import Frame
from planetrack.support.threads import one_blas_thread
from planetrack.trackers.auto.config import Config
from planetrack.trackers.auto.state import State

# A clockwise quad, and whether it is only an outline, which fits four ways round.
Proposal = tuple[np.ndarray, bool]
# So many searches run in consecutive frames after a loss, as between photographs.
EAGER_SEARCHES = 3
# The most frames through which a background search catches up.
MAX_BACKLOG = 300


@dataclass(frozen=True, eq=False)
class View:
    """A frame in which the quad was known and in the picture."""

    frame: Frame
    quad: np.ndarray

    @cached_property
    def keypoints(self) -> Keypoints:
        return view_keypoints(self.frame, self.quad)


class Search:
    """Searches within the call, so the results do not depend on timing."""

    def __init__(self, reference: View, config: Config) -> None:
        self._views, self._config = [reference], config
        self._failures = self._next_index = 0

    def remember(self, view: View) -> None:
        """Take this as the latest view, beside the reference."""
        self._views = [self._views[0], view]

    def rest(self) -> None:
        """The plane is held again."""
        self._failures = self._next_index = 0

    def proposals(self, before: State, features: Features, *, lost: bool) -> Iterable[Proposal]:
        """For the features' frame, if a search is due. One that is only in doubt is searched for ever more seldom."""
        if (index := features.frame.index) < self._next_index:
            return ()
        self._failures += 1
        wait = self._config.search_frames * (1 if lost else min(self._failures, 8))
        self._next_index = index + (1 if lost and self._failures < EAGER_SEARCHES else wait)
        return _searched(features.frame, self._views, before, self._failures - 1)

    def close(self) -> None:
        """No more frames will come."""


class BackgroundSearch(Search):
    """Searches on another thread, and moves its proposals with the features through the frames that came meanwhile."""

    def __init__(self, reference: View, config: Config) -> None:
        super().__init__(reference, config)
        self._worker = ThreadPoolExecutor(1, "planetrack-search")
        self._job: Future[list[Proposal]] | None = None
        self._since = deque[Moves](maxlen=MAX_BACKLOG)

    def rest(self) -> None:
        super().rest()
        self._job = None

    def proposals(self, before: State, features: Features, *, lost: bool) -> Iterable[Proposal]:
        found: list[Proposal] = []
        if self._job is not None:
            self._since.append(features.moves)
            if not self._job.done():
                return ()
            found = self._job.result()
            for each in self._since:
                found = [(each.moved(quad), is_outline) for quad, is_outline in found]
        self._job = None
        self._since.clear()
        if lost:
            self._next_index = 0
        if due := super().proposals(before, features, lost=lost):
            self._job = self._worker.submit(one_blas_thread()(list), due)
        return found

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)


def _searched(frame: Frame, views: list[View], state: State, failures: int) -> Iterator[Proposal]:
    """What seldom pays for this kind of target is tried in only some of the searches."""
    outline = state.outline
    textured = state.history.reference > 0.2 and not views[0].keypoints.faint
    if textured or not outline.closed or failures % 4 == 2:
        smallest_px = extent(views[-1].quad) * (0.55 if failures % 4 == 1 else 1)
        yield from (
            (quad, False) for quad in keypoint_proposals(frame, [each.keypoints for each in views], smallest_px)
        )
    view = views[-1 - failures // 4 % len(views)]
    if failures % 4 == 0 and (quad := scene_proposal(frame, view.frame, view.quad)) is not None:
        yield quad, False
    if outline.closed and (not textured or failures % 3 == 1):
        # Brightness and colour each find what the other misses.
        colour = None if failures % 2 else outline.own_colour
        yield from ((quad, True) for quad in segment_proposals(frame, outline.familiar, colour))
