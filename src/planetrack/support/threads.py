"""Keeping OpenBLAS and OpenCV to one thread while the library works, in a process whose settings are the caller's."""

import gc
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import Any

# On Windows, Ctrl-C cannot interrupt a wait for a lock, so a long wait is made of short ones.
SIGNAL_POLL_S = 0.2


class _Shared:
    """A setting of the whole process. Of calls that overlap, the first makes it and the last undoes it."""

    def __init__(self, setting: Callable[[], AbstractContextManager[Any]]) -> None:
        self._setting, self._lock, self._undo, self.calls = setting, Lock(), ExitStack(), 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self.calls:
                self._undo.enter_context(self._setting())
            self.calls += 1
        try:
            yield
        finally:
            with self._lock:
                self.calls -= 1
                if not self.calls:
                    self._undo.close()


@cache
def _pools() -> Any:
    """NumPy's and OpenCV's, which every caller has loaded. Those on OpenMP share their limit with the networks."""
    from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

    return ThreadpoolController().select(threading_layer="pthreads")


@contextmanager
def _opencv_limit() -> Iterator[None]:
    import cv2

    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(threads)


# Context managers and decorators. The libraries' idle threads spin on the cores that decode and track.
one_blas_thread, one_opencv_thread = _Shared(lambda: _pools().limit(limits=1)), _Shared(_opencv_limit)


def tune_process() -> None:
    """Settings for a process that is ours alone: the command's, or a worker's."""
    # Before NumPy is loaded, this spares the 10 ms of finding OpenBLAS.
    if os.environ.setdefault("OPENBLAS_NUM_THREADS", "1") == "1" and "numpy" not in sys.modules:
        one_blas_thread.calls += 1
    # Tracking makes many short-lived objects and few cycles, so looking for those so often is wasted time.
    gc.set_threshold(200_000)
