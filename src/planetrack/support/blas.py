"""Keeping OpenBLAS to one thread while the library works, in a process whose settings are the caller's."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import Any

# The limit is the whole process's, so of calls that overlap the first sets it and the last takes it away.
_lock, _limit, _calls = Lock(), ExitStack(), 0


def keep_one_blas_thread() -> None:
    """For good, in a process that is ours alone. Before NumPy is loaded, this spares the 10 ms of finding OpenBLAS."""
    global _calls
    if os.environ.setdefault("OPENBLAS_NUM_THREADS", "1") == "1" and "numpy" not in sys.modules:
        _calls += 1


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Our matrices are tiny, and OpenBLAS's idle threads spin on the cores that decode and track. Also a decorator."""
    global _calls
    with _lock:
        if not _calls:
            _limit.enter_context(_pools().limit(limits=1))
        _calls += 1
    try:
        yield
    finally:
        with _lock:
            _calls -= 1
            if not _calls:
                _limit.close()


@cache
def _pools() -> Any:
    """NumPy's and OpenCV's, which every caller has loaded. Those on OpenMP share their limit with the networks."""
    from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

    return ThreadpoolController().select(threading_layer="pthreads")
