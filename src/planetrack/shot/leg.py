"""A plane followed from one frame, in one direction."""

from dataclasses import dataclass, field, replace

import numpy as np

from planetrack.measure.frame import Frame
from planetrack.shot.repair import Repair
from planetrack.shot.samples import Sample, Samples
from planetrack.trackers.base import LOST, given
from planetrack.trackers.pursuit import Pursuit

LegName = tuple[str, int, int, int]


@dataclass(eq=False)
class Leg:
    plane: str
    start: int
    quad: np.ndarray  # On that frame, undistorted.
    step: int  # 1 or -1.
    end: int | None  # The last frame to visit; None for the footage's last.
    turn: int = 0  # How many rounds of legs the plane had before this one.
    repair: Repair | None = None  # Where there is an old track, which may make the leg needless before its end.
    samples: Samples = field(default_factory=dict)
    pursuit: Pursuit | None = None  # From the start until the leg is finished.
    finished: bool = False
    missing: list[int] = field(default_factory=list)  # Frames that a sequence lacks, which the pursuit never saw.
    unsaved: set[int] = field(default_factory=set)  # Frames whose samples no checkpoint holds yet.

    @property
    def name(self) -> LegName:
        return self.plane, self.turn, self.start, self.step

    @property
    def next_frame(self) -> int:
        return self.start + self.step * len(self.samples)

    @property
    def has_arrived(self) -> bool:
        latest = self.next_frame - self.step
        return latest == self.end or (self.repair is not None and self.repair.is_over(self.samples, latest))

    def begin(self, pursuit: Pursuit, time: float | None) -> None:
        self.pursuit = pursuit
        self._record(self.start, Sample(given(self.quad), time))

    def advance(self, frame: Frame | None, time: float | None) -> None:
        assert self.pursuit is not None
        if frame is None:
            self.missing.append(self.next_frame)
        self._record(self.next_frame, Sample(LOST if frame is None else self.pursuit.update(frame), time))
        self._revise()

    def rate(self, frame: int, advantage: float) -> None:
        self._record(frame, replace(self.samples[frame], advantage=advantage))

    def finish(self) -> None:
        if self.pursuit is not None:
            self.pursuit.close()
            self._revise()
        self.pursuit, self.finished = None, True

    def _record(self, frame: int, sample: Sample) -> None:
        self.samples[frame] = sample
        self.unsaved.add(frame)

    def _revise(self) -> None:
        assert self.pursuit is not None
        for index, estimate in self.pursuit.revisions().items():
            frame = self.start + self.step * index
            for skipped in self.missing:
                frame += self.step * (self.step * skipped <= self.step * frame)
            self._record(frame, self.samples[frame].revised_to(estimate))
