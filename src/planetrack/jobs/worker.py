"""What every worker is, wherever it runs, and the two things that run inside one."""

import gc
import logging
import os
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from logging.handlers import BufferingHandler
from typing import Any, Generic, Protocol, TypeVar

from planetrack.errors import InputError, PlanetrackError

Task = TypeVar("Task")
Value = TypeVar("Value")

MAX_WORKERS = 4096
MAX_WARNINGS = 1000


@dataclass(frozen=True, kw_only=True)
class Workers:
    """Where tasks run. The command line takes its defaults from here, so this module imports nothing heavy."""

    # How many tasks run at once. None is as many as the cores, here or in the cluster, have room for.
    count: int | None = None
    # For each worker. None is its share of this machine's cores or, on a cluster, one.
    threads: int | None = None
    # The address of a running Ray cluster. None is this machine.
    ray: str | None = None
    # The share of a GPU that each worker reserves on a cluster.
    gpus: float = 0

    def __post_init__(self) -> None:
        for name, number in (("workers", self.count), ("threads", self.threads)):
            if number is not None and number not in range(1, MAX_WORKERS + 1):
                raise InputError(f"the number of {name} must be from 1 to {MAX_WORKERS}, not {number}")
        if not 0 <= self.gpus <= 1:
            raise InputError(f"a worker's share of a GPU must be from 0 to 1, not {self.gpus}")
        if self.gpus and self.ray is None:
            raise InputError("GPUs are reserved only on a Ray cluster: on this machine, choose a device")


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
    # Our decoders, ONNX Runtime and PyTorch follow the first. Our matrices are too small to gain from threads.
    os.environ.update(OMP_NUM_THREADS=str(threads), OPENBLAS_NUM_THREADS="1")
    import cv2
    from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

    cv2.setNumThreads(threads)
    threadpool_limits(1, "blas")  # The caller's script may have imported NumPy already.
    gc.set_threshold(20_000)  # As the command line does.
    logging.getLogger("planetrack").propagate = False


def attempt(function: Callable[[Task], Value], task: Task) -> Outcome[None, Value]:
    """Run one task. Whatever it raises is its own failure, and the worker goes on."""
    log, heard = logging.getLogger("planetrack"), BufferingHandler(MAX_WARNINGS)
    heard.setLevel(logging.WARNING)
    log.addHandler(heard)
    result = error = None
    try:
        result = function(task)
    except Exception as raised:
        error = describe(raised)
    finally:
        log.removeHandler(heard)
    return Outcome(None, result, error, tuple(dict.fromkeys(record.getMessage() for record in heard.buffer)))


def describe(error: BaseException) -> str:
    """One line. An error that is not ours is a fault, and its kind is part of the story."""
    text = " ".join(str(error).split())
    return text if isinstance(error, PlanetrackError | WorkerDiedError) else f"{type(error).__name__}: {text}"
