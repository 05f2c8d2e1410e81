"""A plane followed from one key, in one direction, to the next key or the end."""

from dataclasses import dataclass, field

from planetrack.measure.frame import Frame
from planetrack.trackers.base import LOST, Estimate
from planetrack.trackers.pursuit import Pursuit


@dataclass(frozen=True, eq=False, slots=True)
class Sample:
    """A frame's result in the making."""

    estimate: Estimate  # In undistorted pixels.
    time: float | None = None
    revised: bool = False
    filled: bool = False

    def revised_to(self, estimate: Estimate) -> "Sample":
        """A better estimate of the same frame. Only a change of status is marked: smoothing moves nearly every one."""
        return Sample(estimate, self.time, self.revised or estimate.status is not self.estimate.status)


Samples = dict[int, Sample]  # By frame.


@dataclass(eq=False)
class Leg:
    plane: str
    key: int
    step: int  # 1 or -1.
    end: int | None  # The last frame to visit; None for the footage's last.
    samples: Samples = field(default_factory=dict)
    pursuit: Pursuit | None = None  # From the key until the leg is finished.
    finished: bool = False
    missing: list[int] = field(default_factory=list)  # Frames that a sequence lacks, which the pursuit never saw.
    unsaved: set[int] = field(default_factory=set)  # Frames whose samples no checkpoint holds yet.

    @property
    def name(self) -> tuple[str, int, int]:
        return self.plane, self.key, self.step

    @property
    def next_frame(self) -> int:
        return self.key + self.step * len(self.samples)

    def record(self, frame: int, sample: Sample) -> None:
        self.samples[frame] = sample
        self.unsaved.add(frame)

    def advance(self, frame: Frame | None, time: float | None) -> None:
        assert self.pursuit is not None
        if frame is None:
            self.missing.append(self.next_frame)
        self.record(self.next_frame, Sample(LOST if frame is None else self.pursuit.update(frame), time))
        self._revise()

    def finish(self) -> None:
        if self.pursuit is not None:
            self.pursuit.close()
            self._revise()
        self.pursuit, self.finished = None, True

    def _revise(self) -> None:
        assert self.pursuit is not None
        for index, estimate in self.pursuit.revisions().items():
            frame = self.key + self.step * index
            for skipped in self.missing:
                frame += self.step * (self.step * skipped <= self.step * frame)
            self.record(frame, self.samples[frame].revised_to(estimate))
