"""Workers that are processes on this machine, in a Pebble pool: one may die or be stopped without harm to the rest."""

import multiprocessing
import os
import signal
import sys
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool
from threading import Thread
from typing import Any

from pebble import ProcessExpired, ProcessPool

from planetrack.support.cores import usable_cores
from planetrack.support.errors import PlanetrackError
from planetrack.workers.options import Workers
from planetrack.workers.worker import run_pickled

# A pool breaks when a worker dies with no task, as all do if they cannot start.
MAX_POOLS = 2


class LocalPool:
    def __init__(self, workers: Workers, tasks: int) -> None:
        self.count = min(workers.count or max(usable_cores() // (workers.threads or 1), 1), tasks)
        self._threads, self._pools = workers.threads or max(usable_cores() // self.count, 1), 0
        self._start()

    def submit(self, call: bytes) -> Future[Any]:
        if not self._pool.active:
            if self._pools == MAX_POOLS:
                raise PlanetrackError('no worker can be started: a script must work under if __name__ == "__main__"')
            self.close()
            self._start()
        return self._pool.schedule(_run, (call, self._threads))

    def cancel(self, future: Future[Any]) -> None:
        future.cancel()  # Pebble sends the worker SIGTERM, and SIGKILL after three seconds.

    def death(self, error: BaseException) -> str | None:
        if isinstance(error, ProcessExpired):
            return signal.strsignal(-error.exitcode) if error.exitcode < 0 else f"exit status {error.exitcode}"
        return "before its task" if isinstance(error, BrokenProcessPool) else None

    def close(self) -> None:
        self._pool.stop()
        self._pool.join()

    def _start(self) -> None:
        context: Any = multiprocessing.get_context("spawn")  # A fork would copy locks that our threads hold.
        self._pool, self._pools = ProcessPool(self.count, initializer=_handle_signals, context=context), self._pools + 1


def _handle_signals() -> None:
    # A terminal's hang-up reaches every process, and the parent decides. Pebble ignores Ctrl-C in the same way.
    for name in ("SIGHUP", "SIGBREAK"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    # Pebble's own handler exits at once, which would leave half-written files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    Thread(target=_end_with_parent, name="planetrack-orphan", daemon=True).start()


def _run(call: bytes, threads: int) -> Any:
    try:
        return run_pickled(call, threads)
    except SystemExit as stop:  # The task has tidied up. Pebble would take this for its result, and go on.
        os._exit(stop.code if isinstance(stop.code, int) and stop.code else 1)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
