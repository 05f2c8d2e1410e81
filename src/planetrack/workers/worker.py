"""What runs inside a worker, on this machine or on a cluster."""

import logging
import os
import pickle
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Generic, TypeVar

from planetrack.support.errors import PlanetrackError
from planetrack.support.threads import tune_process

Task = TypeVar("Task")
Value = TypeVar("Value")

MAX_WARNINGS = 1000
BEAT_EVERY_S = 0.25

_beat_file: Path | None = None  # Of the task that is running, if a watchdog reads it.
_beaten_at = 0.0


@dataclass(frozen=True, eq=False)
class Outcome(Generic[Task, Value]):
    task: Task
    result: Value | None = None  # None if it failed.
    error: str | None = None  # One line on why it failed; None if it did not.
    warnings: tuple[str, ...] = ()  # What planetrack logged meanwhile.


def run_pickled(call: bytes, threads: int) -> Outcome[None, Any]:
    """The call stays pickled until the threads are limited, since modules read that limit as they are imported."""
    global _beat_file, _beaten_at
    _prepare(threads)
    function, task, _beat_file = pickle.loads(call)
    _beaten_at = 0.0
    heartbeat()
    return attempt(function, task)


def heartbeat(*_: object) -> None:
    """Tell the watchdog that this task is making progress. It serves as any `progress` callback."""
    global _beaten_at
    if _beat_file is not None and (now := time.monotonic()) > _beaten_at + BEAT_EVERY_S:
        _beaten_at = now
        with suppress(OSError):  # On a disk that is not shared, the task never seems to start, and is not watched.
            _beat_file.write_text(repr(now))


@cache
def _prepare(threads: int) -> None:
    """Keep a new worker to its share of the cores."""
    # Our decoders, ONNX Runtime and PyTorch follow the first.
    os.environ.update(OMP_NUM_THREADS=str(threads), OPENBLAS_NUM_THREADS="1")
    tune_process()
    import cv2
    from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

    cv2.setNumThreads(threads)
    threadpool_limits(1, "blas")  # The caller's script may have imported NumPy already.
    logging.getLogger("planetrack").propagate = False


class _Warnings(logging.Handler):
    """Keeps the first distinct ones."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if len(self.messages) < MAX_WARNINGS and record.getMessage() not in self.messages:
            self.messages.append(record.getMessage())


def attempt(function: Callable[[Task], Value], task: Task) -> Outcome[None, Value]:
    """Run one task. Whatever it raises is its own failure, and the worker goes on."""
    log, heard = logging.getLogger("planetrack"), _Warnings()
    log.addHandler(heard)
    result = error = None
    try:
        result = function(task)
    except Exception as raised:
        error = describe(raised)
    finally:
        log.removeHandler(heard)
    return Outcome(None, result, error, tuple(heard.messages))


def describe(error: BaseException) -> str:
    """One line, which names the type of an error that is not ours."""
    text = " ".join(str(error).split())
    return text if isinstance(error, PlanetrackError) else f"{type(error).__name__}: {text}"
