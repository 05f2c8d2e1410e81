"""Better estimates for earlier frames of a file: smoothing along a track, and following it back into a loss."""

from collections import deque
from dataclasses import replace
from itertools import count

from planetrack.evidence.frame import Frame
from planetrack.trackers.auto.course import Course
from planetrack.trackers.auto.follower import Follower
from planetrack.trackers.base import Estimate

# Pictures are kept for following back, up to either limit.
KEPT_BYTES = 160_000_000
KEPT_FRAMES = 120
# Larger pictures than this (2K) are kept at half size.
LARGEST_BYTES = 7_000_000
# Frames tracked running before following back, so that the find is confirmed and its speed is known.
SETTLED = 5
# The smoother sees at least this many frames ahead.
LAG = 10


class _Run:
    """Consecutive frames of one unbroken track."""

    def __init__(self) -> None:
        self.steps: list[tuple[int, Course]] = []
        self.latest: deque[Follower] = deque(maxlen=2)

    def extended(self, follower: Follower) -> Follower:
        if len(self.latest) == 2:
            self.latest[1], follower = self.latest[0].reconsidered(self.latest[1], follower)
            self.steps[-1] = self.latest[1].frame.index, self.latest[1].course
        self.latest.append(follower)
        self.steps.append((follower.frame.index, follower.course))
        return follower


class Hindsight:
    def __init__(self, first: Follower) -> None:
        self._level = next(level for level in count() if first.frame.image.nbytes <= LARGEST_BYTES * 4**level)
        kept = KEPT_BYTES * 4**self._level // first.frame.image.nbytes
        self._doubtful: deque[Frame] = deque(maxlen=min(kept, KEPT_FRAMES))
        self._run = _Run()
        self._run.extended(first)
        self._sure = 0
        self._best: dict[int, Estimate] = {}  # Of the frames that may yet be revised again.
        self._revised: set[int] = set()

    def add(self, frame: Frame, follower: Follower | None) -> Follower | None:
        """Take note of a frame's result, and return it, perhaps improved."""
        if follower is None or follower.lock is None:
            self._offer(self._run.steps)
            self._run = _Run()
        follower = follower and self._run.extended(follower)
        self._sure = self._sure + 1 if follower is not None and follower.secure else 0
        if follower is not None and self._sure >= SETTLED and self._doubtful:
            self._follow_back(follower)
        elif self._doubtful or not self._sure:
            self._doubtful.append(frame.lightened(self._level))
        if len(self._run.steps) >= 4 * LAG:
            self._offer(self._run.steps)
            del self._run.steps[:-LAG]
        return follower

    def finish(self) -> None:
        """No more frames will come: do what was waiting for them."""
        if self._sure >= 2 and self._doubtful:
            self._doubtful.pop()
            self._follow_back(self._run.latest[-1])
        self._offer(self._run.steps)

    def revisions(self) -> dict[int, Estimate]:
        revisions = {index: self._best[index] for index in self._revised}
        self._revised = set()
        oldest = max(self._best, default=0) - KEPT_FRAMES - 4 * LAG
        if revisions:
            self._best = {index: estimate for index, estimate in self._best.items() if index >= oldest}
        return revisions

    def _follow_back(self, latest: Follower) -> None:
        run = _Run()
        follower = run.extended(latest.reversed())
        while self._doubtful and (earlier := follower.step(self._doubtful.pop(), final=False)):
            follower = run.extended(earlier)
        self._doubtful.clear()
        self._offer(run.steps)

    def _offer(self, run: list[tuple[int, Course]]) -> None:
        """Smooth a run, and keep each of its estimates that is surer than the one before."""
        courses = [course for _, course in run]
        for at in reversed(range(len(run) - 1)):
            courses[at] = replace(courses[at], motion=courses[at].motion.smoothed(courses[at + 1].motion))
        for at, (index, _) in enumerate(run):
            course = courses[at]
            # A neighbour that is far less sure, as across a cut, says nothing of how the path curves.
            errors_px = [each.motion.belief.error_px for each in courses[max(at - 1, 0) : at + 2]]
            if 0 < at < len(run) - 1 and max(errors_px) < 1 + 4 * errors_px[1]:
                course = replace(course, acceleration=courses[at - 1].quad - 2 * course.quad + courses[at + 1].quad)
            if index > 0 and (index not in self._best or course.estimate.confidence > self._best[index].confidence):
                self._best[index] = course.estimate
                self._revised.add(index)
