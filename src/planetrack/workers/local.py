"""Workers that are processes on this machine. Each stands alone, so that one's death does not break the others."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from threading import Thread
from typing import Any

from planetrack.support.cores import usable_cores
from planetrack.workers.options import Workers
from planetrack.workers.worker import Worker, WorkerDiedError

# How long a worker that is told to stop may take to remove its half-written files.
GRACE_S = 3.0


@contextmanager
def local_workers(workers: Workers, tasks: int) -> Iterator[tuple[Callable[[], Worker], int, int]]:
    """How to start a worker, how many to start, and the threads of each."""
    count = min(workers.count or max(usable_cores() // (workers.threads or 1), 1), tasks)
    yield LocalWorker, count, workers.threads or max(usable_cores() // count, 1)


class LocalWorker:
    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")  # A fork would copy locks that our threads hold.
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=[theirs], name="planetrack-worker", daemon=True)
        self._process.start()
        theirs.close()
        self._caller = ThreadPoolExecutor(1, thread_name_prefix="planetrack-call")

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        return self._caller.submit(self._call, function, arguments)

    def stop(self) -> None:
        self._process.terminate()
        self._process.join(GRACE_S)
        self._process.kill()
        self._caller.shutdown()
        self._process.join()
        self._pipe.close()

    def _call(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        try:
            self._pipe.send((function, arguments))
            return self._pipe.recv()
        except (EOFError, OSError):
            self._process.join()
            code = self._process.exitcode or 0
            how = signal.strsignal(-code) if code < 0 else f"exit status {code}"
            raise WorkerDiedError(f"its worker died ({how})") from None


def _serve(pipe: Connection) -> None:
    # Ctrl-C and a terminal's hang-up reach every process, and the parent decides.
    for name in ("SIGINT", "SIGHUP", "SIGBREAK"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    Thread(target=_end_with_parent, name="planetrack-orphan", daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while True:
            function, arguments = pipe.recv()
            pipe.send(function(*arguments))


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
