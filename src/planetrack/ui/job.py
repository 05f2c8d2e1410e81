"""Long work in a thread, with progress, that can be stopped."""

import logging
import threading
import time
from collections.abc import Callable
from itertools import count
from typing import Any

from planetrack.shot.sweep import Progress
from planetrack.support.errors import PlanetrackError
from planetrack.trackers.result import Result

log = logging.getLogger(__name__)
_numbers = count(1)


class Stopped(Exception):
    pass


class Job:
    """`work` starts once the job before it has ended, and reports to `tracked` or `rendered`.

    Attributes:
        kind: "track", "retrack" or "render".
        state: "running" or "stopping", and then "done", "stopped" or "failed".
    """

    def __init__(self, kind: str, plane: str, work: Callable[["Job"], None], after: "Job | None") -> None:
        self.number, self.kind, self.plane = next(_numbers), kind, plane
        self.state, self.error, self.done = "running", "", 0
        self.total: int | None = None
        self.results: list[Result] = []
        self.latest: Progress | None = None
        self._started = time.perf_counter()
        self._ended: float | None = None
        self._skipped = 0  # Frames that came from a checkpoint, which the rate leaves out.
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(work, after), name=f"planetrack-{kind}")
        self._thread.start()

    @property
    def is_active(self) -> bool:
        return self._ended is None

    def stop(self) -> None:
        self._stop.set()

    def wait(self) -> None:
        self._thread.join()

    def tracked(self, progress: Progress) -> None:
        if not self.done:
            self._skipped = progress.done - 1
        self.done, self.total = progress.done, progress.total
        if progress.result is not None and progress.plane == self.plane:
            self.results.append(progress.result)
            self.latest = progress
        self._raise_if_stopped()

    def rendered(self, _: Result) -> None:
        self.done += 1
        self._raise_if_stopped()

    def as_json(self) -> dict[str, Any]:
        return {
            "number": self.number,
            "kind": self.kind,
            "plane": self.plane,
            "state": ("stopping" if self._stop.is_set() else "running") if self.is_active else self.state,
            "error": self.error,
            "done": self.done,
            "total": self.total,
            "rate": (self.done - self._skipped) / ((self._ended or time.perf_counter()) - self._started),
        }

    def _raise_if_stopped(self) -> None:
        if self._stop.is_set():
            raise Stopped

    def _run(self, work: Callable[["Job"], None], after: "Job | None") -> None:
        try:
            if after is not None:
                after.wait()
            self._raise_if_stopped()
            work(self)
            self.state = "done"
        except Stopped:
            self.state = "stopped"
        except PlanetrackError as error:
            self.state, self.error = "failed", str(error)
        except Exception as error:  # Otherwise the page would wait for ever after a bug.
            log.exception("the %s failed", self.kind)
            self.state, self.error = "failed", f"an unexpected error, shown in full in the terminal: {error!r}"
        finally:
            self.latest, self._ended = None, time.perf_counter()
