"""The results of a run so far, kept as JSON in the user's cache so that a stopped run can carry on."""

import json
import logging
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from planetrack import __version__
from planetrack.shot.samples import Sample
from planetrack.shot.tracklet import Tracklet
from planetrack.support.cache import cache_folder
from planetrack.support.errors import OutputError
from planetrack.support.outputs import atomic_output, make_folder
from planetrack.support.stamps import digest_of, stamp_of
from planetrack.trackers.base import Estimate, Status

log = logging.getLogger(__name__)

EVERY_S = 2.0
# A save writes all results, so on a very long shot the saves are spaced out to take this share of the time.
MAX_TIME_SHARE = 0.02
KEPT_DAYS = 14


class Checkpoint:
    """For the job that `settings` and the sizes and dates of `files` describe. Without settings, it keeps nothing.

    A job makes the same tracklets in the same order each time, so they are known by their position.

    Attributes:
        notes: Other JSON values to keep.
    """

    def __init__(self, settings: object | None, files: Iterable[Path]) -> None:
        self.notes: dict[str, Any] = {}
        self._saved: list[Any] = []
        self._tracklets: list[Tracklet] = []
        self._due = time.monotonic() + EVERY_S
        self._file = None
        if settings is not None:
            job = digest_of(__version__, settings, [stamp_of(file) for file in sorted(files)])
            self._file = cache_folder() / "resume" / f"{job[:32]}.json"
            with suppress(OSError, ValueError):  # There is none, or a power failure cut it short.
                self.notes, self._saved = json.loads(self._file.read_bytes())
                count = sum(len(rows) for _, rows in self._saved)
                log.info("carrying on from an earlier run, which tracked %d frames", count)

    def add(self, tracklet: Tracklet) -> None:
        """Give a new tracklet the results that were saved for it, and save its results from now on."""
        if len(self._tracklets) < len(self._saved):
            finished, rows = self._saved[len(self._tracklets)]
            samples = {tracklet.first + tracklet.step * index: sample_from(row) for index, row in enumerate(rows)}
            tracklet.restore(samples, finished)
        self._tracklets.append(tracklet)

    def save_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self.save()

    def save(self) -> None:
        if self._file is None:
            return
        start = time.monotonic()
        tracklets = [(each.finished, list(map(row_of, each.samples.values()))) for each in self._tracklets]
        try:
            make_folder(self._file.parent)
            with atomic_output(self._file) as scratch:
                scratch.write_text(json.dumps([self.notes, tracklets + self._saved[len(tracklets) :]]))
        except OutputError as error:
            log.warning("this run cannot be resumed if it stops: %s", error)
            self._file = None
        self._due = start + (EVERY_S and max(EVERY_S, (time.monotonic() - start) / MAX_TIME_SHARE))

    def stop(self) -> None:
        """Save no more, so that tracklets which a failure cut short are not taken for finished next time."""
        self._due = float("inf")

    def discard(self) -> None:
        """Delete it, and those of other jobs that are over `KEPT_DAYS` old."""
        if self._file is not None:
            with suppress(OSError):
                for file in self._file.parent.glob("*.json"):
                    if file == self._file or time.time() - file.stat().st_mtime > KEPT_DAYS * 86_400:
                        file.unlink()


def row_of(sample: Sample) -> list[Any]:
    seen = sample.estimate
    quad = None if seen.quad is None else seen.quad.tolist()
    return [seen.status, quad, float(seen.confidence), sample.time, sample.revised, sample.advantage]


def sample_from(row: list[Any]) -> Sample:
    status, quad, confidence, seconds, revised, advantage = row
    estimate = Estimate(Status(status), None if quad is None else np.array(quad), confidence)
    return Sample(estimate, seconds, revised, advantage=advantage)
