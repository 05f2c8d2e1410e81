"""What every worker is, wherever it runs, and the two things that run inside one."""

import logging
import os
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from planetrack.support.errors import PlanetrackError
from planetrack.support.tuning import tune_process

Task = TypeVar("Task")
Value = TypeVar("Value")

MAX_WARNINGS = 1000


@dataclass(frozen=True, eq=False)
class Outcome(Generic[Task, Value]):
    task: Task
    result: Value | None = None  # None if it failed.
    error: str | None = None  # One line on why it failed; None if it did not.
    warnings: tuple[str, ...] = ()  # What planetrack logged meanwhile.


class WorkerDiedError(Exception):
    """The message says how."""


class Worker(Protocol):
    """A process that lasts, so that what one call loads is there for the next."""

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """Call a function there. If the process dies, the future holds an exception."""

    def stop(self) -> None:
        """End the process, whatever it is doing."""


def prepare(threads: int) -> None:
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
    """One line. An error that is not ours is a fault, and its kind is part of the story."""
    text = " ".join(str(error).split())
    return text if isinstance(error, PlanetrackError | WorkerDiedError) else f"{type(error).__name__}: {text}"
