"""One plane's results from one frame onwards, in one direction."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from planetrack.measure.frame import Frame
from planetrack.shot.repair import Repair
from planetrack.shot.samples import Sample, Samples, reference_score
from planetrack.shot.track import Track
from planetrack.support.errors import InputError
from planetrack.trackers.base import LOST, given
from planetrack.trackers.plane_tracker import PlaneTracker

# After a stop, tracking restarts on the latest frame whose `reference_score` is at least this share of the median.
RESTART_SHARE = 0.95


@dataclass(eq=False)
class Tracklet:
    plan: Track
    first: int  # The frame that it starts on.
    quad: np.ndarray  # On that frame, undistorted.
    step: int  # 1 or -1.
    end: int | None  # The last frame to visit; None for the footage's last.
    repair: Repair | None = None  # Compares it with an old track, and may end it early.
    samples: Samples = field(default_factory=dict)  # In the order of tracking.
    tracker: PlaneTracker | None = None
    finished: bool = False
    restart: Sample | None = None  # After a stop, the saved result of `next_frame`, which becomes the reference.
    _frames: list[int] = field(default_factory=list)  # The frames that the tracker was given, by `Frame.index`.

    @property
    def next_frame(self) -> int:
        return self.first + self.step * len(self.samples)

    def restore(self, samples: Samples, finished: bool) -> None:
        """Take the results of a stopped run. If they are unfinished, keep those before a good frame to restart on."""
        self.samples, self.finished = samples, finished
        size = self.plan.footage.size
        scores = {frame: reference_score(each, size) for frame, each in samples.items() if each.is_tracked}
        if not finished and scores:
            enough = RESTART_SHARE * np.median(list(scores.values()))
            restart = [frame for frame, score in scores.items() if score >= enough][-1]
            self.samples = {frame: samples[frame] for frame in range(self.first, restart, self.step)}
            self.restart = samples[restart]

    def start(self, tracker_from: Callable[[np.ndarray], PlaneTracker], time: float | None) -> None:
        """If a restart's frame cannot be a reference, as under a holdout, the tracklet goes back to its first."""
        sample = self.restart or Sample(given(self.quad), time)
        assert sample.estimate.quad is not None
        try:
            self.tracker = tracker_from(sample.estimate.quad)
        except InputError as error:
            if not self.samples:
                raise InputError(f"{self.plan.name}, frame {self.first}: {error}") from None
            self.samples, self.restart = {}, None
            return
        self._frames.append(self.next_frame)
        self._record(sample)

    def update(self, frame: Frame | None, time: float | None) -> None:
        """`frame` is None where a sequence lacks one."""
        assert self.tracker is not None
        if frame is not None:
            self._frames.append(self.next_frame)
        self._record(Sample(LOST if frame is None else self.tracker.update(frame), time))

    def finish(self) -> None:
        if self.tracker is not None and not self.finished:
            self.tracker.close()
            self._revise()
        self.finished = True

    def has_arrived(self) -> bool:
        latest = self.next_frame - self.step
        return latest == self.end or (self.repair is not None and self.repair.is_over(self.samples, latest))

    def _record(self, sample: Sample) -> None:
        self.samples[self.next_frame] = sample
        self._revise()

    def _revise(self) -> None:
        """Only a change of status counts as `revised`, since the smoother moves nearly every quad."""
        assert self.tracker is not None
        for index, estimate in self.tracker.revisions().items():
            old = self.samples[frame := self._frames[index]]
            revised = old.revised or estimate.status is not old.estimate.status
            self.samples[frame] = replace(old, estimate=estimate, revised=revised)
