"""What became of each shot."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from planetrack.shot.csv_file import text_cell
from planetrack.shot.track import Track
from planetrack.support.outputs import atomic_output
from planetrack.support.ranges import Range, describe_ranges, ranges_of
from planetrack.trackers.base import Status

# A tracked frame under this confidence has more than one chance in ten of being wrong.
SURE_CONFIDENCE = 0.9


@dataclass(frozen=True)
class PlaneReport:
    name: str
    frames: int
    coarse: tuple[Range, ...]
    lost: tuple[Range, ...]
    doubtful: tuple[Range, ...] = ()  # Tracked, but with low confidence.

    @classmethod
    def of(cls, track: Track) -> "PlaneReport":
        coarse = ranges_of(result.frame for result in track if result.status is Status.COARSE)
        tracked = (result for result in track if result.status is Status.TRACKED)
        doubtful = ranges_of(result.frame for result in tracked if result.confidence < SURE_CONFIDENCE)
        return cls(track.name, len(track), tuple(coarse), tuple(track.lost_ranges), tuple(doubtful))


@dataclass(frozen=True, kw_only=True)
class ShotReport:
    name: str
    track_file: Path | None = None  # None if the shot has none that matches its row.
    planes: tuple[PlaneReport, ...] = ()
    error: str | None = None  # Why it is not finished.
    warnings: tuple[str, ...] = ()
    skipped: bool = False  # An earlier run finished it.

    @property
    def reasons(self) -> list[str]:
        """Why someone should look at it. Empty if it is finished, and every frame is tracked with confidence."""
        doubts = [
            f"{f'{plane.name} ' if self.planes[1:] else ''}{status} in {describe_ranges(ranges)}"
            for plane in self.planes
            for status, ranges in (("lost", plane.lost), ("coarse", plane.coarse), ("doubtful", plane.doubtful))
            if ranges
        ]
        return [*filter(None, [self.error]), *doubts, *self.warnings]

    @property
    def verdict(self) -> str:
        return "failed" if self.error else "check" if self.reasons else "ok"


def save_summary(reports: Sequence[ShotReport], path: Path) -> None:
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow(["shot", "result", "frames", "coarse", "lost", "reasons", "track", "doubtful"])
    for report in reports:
        frames = max((plane.frames for plane in report.planes), default=0)
        coarse, lost, doubtful = (
            sum(last - first + 1 for plane in report.planes for first, last in getattr(plane, kind))
            for kind in ("coarse", "lost", "doubtful")
        )
        name, reasons = text_cell(report.name), text_cell("; ".join(report.reasons))
        table.writerow([name, report.verdict, frames, coarse, lost, reasons, report.track_file or "", doubtful])
    with atomic_output(path) as scratch:
        scratch.write_bytes(text.getvalue().encode("utf-8-sig", "replace"))  # Excel needs the mark to see UTF-8.
