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


@dataclass(frozen=True)
class PlaneReport:
    name: str
    frames: int
    coarse: tuple[Range, ...]
    lost: tuple[Range, ...]

    @classmethod
    def of(cls, track: Track) -> "PlaneReport":
        coarse = ranges_of(result.frame for result in track if result.status is Status.COARSE)
        return cls(track.name, len(track), tuple(coarse), tuple(track.lost_ranges))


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
        """Why someone should look at it. Empty if it is finished, and every frame of every plane is `tracked`."""
        doubts = [
            f"{f'{plane.name} ' if self.planes[1:] else ''}{status} in {describe_ranges(ranges)}"
            for plane in self.planes
            for status, ranges in (("lost", plane.lost), ("coarse", plane.coarse))
            if ranges
        ]
        return [*filter(None, [self.error]), *doubts, *self.warnings]

    @property
    def verdict(self) -> str:
        return "failed" if self.error else "check" if self.reasons else "ok"


def save_summary(reports: Sequence[ShotReport], path: Path) -> None:
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow(["shot", "result", "frames", "coarse", "lost", "reasons", "track"])
    for report in reports:
        planes = report.planes
        counts = [
            max((plane.frames for plane in planes), default=0),
            *(sum(b - a + 1 for plane in planes for a, b in getattr(plane, kind)) for kind in ("coarse", "lost")),
        ]
        reasons, file = "; ".join(report.reasons), str(report.track_file or "")
        table.writerow([text_cell(report.name), report.verdict, *counts, text_cell(reasons), file])
    with atomic_output(path) as scratch:
        scratch.write_bytes(text.getvalue().encode("utf-8-sig", "replace"))  # Excel needs the mark to see UTF-8.
