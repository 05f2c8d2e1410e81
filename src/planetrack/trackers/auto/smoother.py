"""Better estimates for earlier frames of a file: smoothing along a track, and following it back into a loss."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from planetrack.geometry.quad import corner_error
from planetrack.measure.frame import Frame
from planetrack.trackers.auto.config import Config
from planetrack.trackers.auto.motion_filter import MotionFilter
from planetrack.trackers.auto.state import State, remeasured

# Pictures are kept for following back, up to either limit. Those larger than 2K are kept at half size.
KEPT_PIXELS, KEPT_FRAMES, LARGEST_PIXELS = 100_000_000, 120, 2_400_000
# Frames tracked running before following back, so that the find is confirmed and its speed is known.
SETTLED = 4
# The smoother sees at least this many frames ahead.
LAG = 10
# The distance that a confidence speaks of.
NEAR_PX = 5.0


@dataclass(frozen=True, eq=False)
class Sample:
    """What is kept of one frame's state."""

    index: int
    motion: MotionFilter
    confidence: float
    reliability: float
    shutter: float

    @staticmethod
    def of(state: State) -> "Sample":
        return Sample(state.frame.index, state.motion, state.confidence, state.reliability, state.shutter.share)


@dataclass(frozen=True, eq=False)
class Revision:
    quad: np.ndarray
    confidence: float
    reliability: float
    error_px: float
    both_ways: bool  # Whether the frame has been followed backwards too.

    def fused(self, other: "Revision") -> "Revision":
        """With what the other direction made of the same frame."""
        best, worse = sorted((self, other), key=lambda each: -each.reliability)
        apart_px, confidence, quad = corner_error(self.quad, other.quad), best.confidence, best.quad
        if apart_px < 3 * math.hypot(self.error_px, other.error_px):
            quad = quad + (worse.quad - quad) * best.error_px**2 / (best.error_px**2 + worse.error_px**2)
        if apart_px > NEAR_PX:  # At most one of them is right.
            confidence *= (1 - worse.reliability) / (1 - confidence * worse.reliability)
        return Revision(quad, confidence, best.reliability, best.error_px, True)


class Smoother:
    """`step` follows a state into a neighbouring frame."""

    def __init__(self, first: State, step: Callable[[State, Frame], State], config: Config) -> None:
        self._step, self._config = step, config
        pixels = first.frame.size[0] * first.frame.size[1]
        self._level = next(level for level in count() if pixels <= LARGEST_PIXELS * 4**level)
        kept = KEPT_PIXELS * 4**self._level // pixels
        self._doubtful: deque[Frame] = deque(maxlen=min(kept, KEPT_FRAMES))
        self._run, self._last, self._sure = [Sample.of(first)], first, 0
        self._before = first
        self._known: dict[int, Revision] = {}  # Of the frames that may yet be revised again.
        self._revised: dict[int, Revision] = {}

    def add(self, state: State) -> State:
        """Take note of a frame's state, and return it, perhaps improved."""
        if len(self._run) >= 2:
            self._last, state = remeasured(self._before, self._last, state)
            self._run[-1] = Sample.of(self._last)
        self._before = self._last
        if not state.followed:
            self._offer(self._run)
            self._run = []
        if not state.lost:
            self._run.append(Sample.of(state))
        self._last, self._sure = state, self._sure + 1 if state.confidence > self._config.tracked else 0
        if self._sure >= SETTLED and self._doubtful:
            self._follow_back()
        elif self._doubtful or not self._sure:
            self._doubtful.append(state.frame.lightened(self._level))
        if len(self._run) >= 4 * LAG:
            self._offer(self._run)
            del self._run[:-LAG]
        return state

    def finish(self) -> None:
        """No more frames will come: do what was waiting for them."""
        if self._sure and self._doubtful:
            self._doubtful.pop()
            self._follow_back()
        self._offer(self._run)

    def revisions(self) -> dict[int, Revision]:
        """Those found since the last call, by frame."""
        revised, self._revised = self._revised, {}
        if revised:
            oldest = max(self._known) - KEPT_FRAMES - 4 * LAG
            self._known = {index: each for index, each in self._known.items() if index >= oldest}
        return revised

    def _follow_back(self) -> None:
        self._offer(self._run)
        state = self._last.reversed()
        run = [Sample.of(state)]
        while self._doubtful and not (state := self._step(state, self._doubtful.pop())).lost:
            run.append(Sample.of(state))
        self._doubtful.clear()
        self._offer(run, backwards=True)

    def _offer(self, run: list[Sample], *, backwards: bool = False) -> None:
        """Smooth a run, and revise its frames."""
        run = list(run)
        for at in reversed(range(len(run) - 1)):
            run[at] = replace(run[at], motion=run[at].motion.smoothed(run[at + 1].motion))
        gaussians = [sample.motion.gaussian for sample in run]
        for at, sample in enumerate(run):
            quad = gaussians[at].quad
            # A neighbour that is far less sure, as across a cut, says nothing of how the path curves.
            if (
                0 < at < len(run) - 1
                and max(gaussians[at - 1].error_px, gaussians[at + 1].error_px) < 1 + 4 * gaussians[at].error_px
            ):
                quad = at_mid_exposure(quad, gaussians[at - 1].quad - 2 * quad + gaussians[at + 1].quad, sample.shutter)
            if sample.index > 0:
                error_px = gaussians[at].error_px
                self._revise(sample.index, Revision(quad, sample.confidence, sample.reliability, error_px, backwards))

    def _revise(self, index: int, new: Revision) -> None:
        """A backward pass is fused with what is known. A forward one does not undo that."""
        if (old := self._known.get(index)) is not None:
            if new.both_ways:
                new = new.fused(old)
            elif old.both_ways:
                return
        self._known[index] = self._revised[index] = new


def at_mid_exposure(quad: np.ndarray, acceleration: np.ndarray, shutter: float) -> np.ndarray:
    """A picture shows the mean place during the exposure, which on a curving path is not the middle one."""
    return quad - acceleration * shutter**2 / 24
