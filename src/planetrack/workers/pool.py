"""Running one function over many tasks, so that a task that fails, hangs or loses its worker costs no other."""

import logging
import pickle
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Generic

from planetrack.support.threads import SIGNAL_POLL_S
from planetrack.workers.cluster import ClusterPool
from planetrack.workers.local import LocalPool
from planetrack.workers.options import Workers
from planetrack.workers.worker import Outcome, Task, Value, describe

log = logging.getLogger(__name__)

# A task whose worker dies is given to another. After this many, the task itself is taken to be the cause.
ATTEMPTS = 3
WATCH_EVERY_S = 1.0


@dataclass(frozen=True)
class Watchdog(Generic[Task]):
    """Stops a task that goes too long without calling `heartbeat`. The wait for a worker does not count."""

    folder: Path  # For the heartbeats' files, so it must be one that the workers share.
    limit_s: Callable[[Task], float]


@dataclass
class _Running:
    index: int
    beat_file: Path | None
    beat: bytes | None = None  # The file's content, or None until the task has started.
    silent_s: float = 0.0

    def watch(self) -> None:
        """Called once a second. Counting calls leaves out the time that this process was suspended."""
        before = self.beat
        with suppress(OSError):
            self.beat = self.beat_file.read_bytes() if self.beat_file else None
        self.silent_s = self.silent_s + WATCH_EVERY_S if before is not None and self.beat == before else 0.0


def run_tasks(
    function: Callable[[Task], Value],
    tasks: Sequence[Task],
    workers: Workers | None = None,
    watchdog: Watchdog[Task] | None = None,
) -> Generator[Outcome[Task, Value], None, None]:
    """Yield one outcome for each task, as it finishes. Closing the generator stops the workers.

    A worker takes task after task, so a network that `function` loads is loaded once in each.

    Args:
        function: A top-level function of a module that the workers can import. It may be run again on the same task.
        tasks: Picklable, as the results must be. Paths in them must be absolute: a cluster has its own working folder.

    Raises:
        PlanetrackError: The cluster cannot be joined, or no worker can be started.
    """
    if not tasks:
        return
    workers = workers or Workers()
    with ExitStack() as stack:
        beats = watchdog and stack.enter_context(
            TemporaryDirectory(prefix=".beats-", dir=watchdog.folder, ignore_cleanup_errors=True)
        )
        pool = stack.enter_context(closing((LocalPool if workers.ray is None else ClusterPool)(workers, len(tasks))))
        waiting, deaths, serials = deque(range(len(tasks))), Counter[int](), count()
        running: dict[Future[Any], _Running] = {}
        ended: list[Outcome[Task, Value]] = []
        watched_at = time.monotonic()
        while waiting or running or ended:
            while waiting and len(running) < pool.count:
                run = _Running(waiting.popleft(), Path(beats, str(next(serials))) if beats else None)
                running[pool.submit(pickle.dumps((function, tasks[run.index], run.beat_file)))] = run
            yield from ended  # Only now, so that no worker is idle while the caller handles them.
            ended = []
            for future in wait(running, SIGNAL_POLL_S, FIRST_COMPLETED).done:
                index = running.pop(future).index
                if (error := future.exception()) is None:
                    ended.append(replace(future.result(), task=tasks[index]))
                elif (how := pool.death(error)) is None:
                    ended.append(Outcome(tasks[index], error=describe(error)))
                elif deaths[index] + 1 < ATTEMPTS:
                    log.warning("a task will be tried again, as its worker died (%s)", how)
                    deaths[index] += 1
                    waiting.append(index)
                else:
                    ended.append(Outcome(tasks[index], error=f"its worker died ({how}), on each of {ATTEMPTS} tries"))
            if watchdog and time.monotonic() > watched_at + WATCH_EVERY_S:
                watched_at = time.monotonic()
                for future, run in list(running.items()):
                    run.watch()
                    if run.silent_s > (limit_s := watchdog.limit_s(tasks[run.index])):
                        pool.cancel(future)
                        stalled = f"it made no progress for {limit_s:.0f} s, and was stopped"
                        ended.append(Outcome(tasks[running.pop(future).index], error=stalled))
