"""The decorator for loops that Numba compiles. The machine code is cached, so only the first run waits for it.

Numba notices a change only to a function's own file. After editing one that others call, touch their files too.
"""

import logging
from functools import cache, partial
from typing import Any

import numba
from numba.core import event

log = logging.getLogger(__name__)

compiled: Any = partial(numba.njit, cache=True, nogil=True, fastmath=True, error_model="numpy")


class _Notice(event.Listener):
    """Says why the first run is slow."""

    def on_start(self, compiling: event.Event) -> None:
        if compiling.data["dispatcher"].__module__.startswith("planetrack."):
            _say_once()

    def on_end(self, compiling: event.Event) -> None:
        pass


@cache
def _say_once() -> None:
    log.info("compiling the tracker for this machine, which is done only once")


event.register("numba:compile", _Notice())
