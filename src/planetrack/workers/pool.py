"""Running one function over many tasks, so that no task's failure, and no worker's death, costs another task."""

import logging
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from typing import Any

from planetrack.support.errors import PlanetrackError
from planetrack.support.tuning import SIGNAL_POLL_S
from planetrack.workers.cluster import cluster_workers
from planetrack.workers.local import local_workers
from planetrack.workers.options import Workers
from planetrack.workers.worker import Outcome, Task, Value, Worker, attempt, describe, prepare

log = logging.getLogger(__name__)

# A task whose worker dies is given to another. After this many, the task itself is taken to be the cause.
ATTEMPTS = 3
PATIENCE_S = 30.0


def run_tasks(
    function: Callable[[Task], Value], tasks: Sequence[Task], workers: Workers | None = None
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
    with (local_workers if workers.ray is None else cluster_workers)(workers, len(tasks)) as (start, count, threads):
        crew = _Crew(function, tasks, start, threads)
        try:
            for _ in range(count):
                crew.hire()
            while crew.has_work:
                yield from crew.step()
        finally:
            crew.stop()


class _Crew:
    """A worker is given a task only once it has started, so none waits on a worker that the cluster has no room for."""

    def __init__(self, function: Callable[[Any], Any], tasks: Sequence[Any], start: Callable[[], Worker], threads: int):
        self._function, self._tasks, self._start, self._threads = function, tasks, start, threads
        self._waiting = deque(range(len(tasks)))
        self._calls: dict[Future[Any], tuple[Worker, int | None]] = {}  # No task's index, while the worker starts.
        self._deaths: Counter[int] = Counter()
        self._false_starts = 0

    @property
    def has_work(self) -> bool:
        return bool(self._waiting) or self._is_busy

    @property
    def _is_busy(self) -> bool:
        return any(index is not None for _, index in self._calls.values())

    def hire(self) -> None:
        worker = self._start()
        self._calls[worker.submit(prepare, self._threads)] = worker, None

    def step(self) -> list[Outcome[Any, Any]]:
        """Wait for some worker to answer or to die."""
        warn_at = time.monotonic() + PATIENCE_S
        while not (done := wait(self._calls, SIGNAL_POLL_S, FIRST_COMPLETED).done):
            if not self._is_busy and time.monotonic() > warn_at:
                log.warning("waiting for a worker to start: a cluster may be full")
                warn_at += PATIENCE_S
        outcomes = (self._buried(call) if call.exception() else self._answered(call) for call in done)
        return [outcome for outcome in outcomes if outcome is not None]

    def stop(self) -> None:
        for worker, _ in self._calls.values():
            worker.stop()

    def _answered(self, call: Future[Any]) -> Outcome[Any, Any] | None:
        worker, index = self._calls.pop(call)
        self._false_starts = 0
        if self._waiting:
            following = self._waiting.popleft()
            self._calls[worker.submit(attempt, self._function, self._tasks[following])] = worker, following
        else:
            worker.stop()  # Its room may be needed, by the successor of one that dies.
        return None if index is None else replace(call.result(), task=self._tasks[index])

    def _buried(self, call: Future[Any]) -> Outcome[Any, Any] | None:
        worker, index = self._calls.pop(call)
        worker.stop()
        reason, outcome = describe(call.exception() or Exception()), None
        if index is None:
            self._false_starts += 1
        else:
            self._deaths[index] += 1
            if self._deaths[index] < ATTEMPTS:
                log.warning("a task will be tried again, as %s", reason)
                self._waiting.append(index)
            else:
                outcome = Outcome[Any, Any](self._tasks[index], error=f"{reason}, on each of {ATTEMPTS} tries")
        if self._waiting and self._false_starts < ATTEMPTS:
            self.hire()
        elif self._waiting and not self._calls:
            raise PlanetrackError(f"no worker can be started: {reason}")
        return outcome
