"""The decorator for loops that Numba compiles. Their machine code is cached, so only the first run waits for it."""

import logging
import sys
from collections.abc import Callable, Hashable
from functools import cache, cached_property, update_wrapper
from threading import RLock
from typing import Any

import numpy as np

log = logging.getLogger(__name__)

_OPTIONS: Any = {"fastmath": True, "error_model": "numpy", "no_cfunc_wrapper": True}
# From NumPy's flags, those that Numba tells apart: writeable, aligned, and C order or else Fortran order.
_LAYOUT = [flags & (0x501 if flags & 1 else 0x502) for flags in range(0x800)]
_lock = RLock()


class _Loop:
    """A function as `numba.njit` gives it, except that Numba is imported only if there is something to compile."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        update_wrapper(self, function)
        self._function, self._options = function, options
        self._versions: dict[Hashable, Callable[..., Any]] = {}

    def __call__(self, *arguments: Any) -> Any:
        # All that Numba's code takes for granted about its arguments.
        types: Any = tuple(
            [
                (each.dtype, each.ndim, _LAYOUT[each.flags.num & 0x7FF])
                if isinstance(each, np.ndarray)
                else tuple(map(type, each))
                if isinstance(each, tuple)
                else type(each)
                for each in arguments
            ]
        )
        if (version := self._versions.get(types)) is None:
            with _lock:
                version = self._versions[types] = self._versions.get(types) or self._version(types, arguments)
        try:
            return version(*arguments)
        except SystemError as error:  # Numba's own loader wraps a Ctrl-C that comes while it returns an array.
            cause: BaseException | None = error
            while isinstance(cause, SystemError):
                cause = cause.__cause__
            raise cause or error from None

    def _version(self, types: Hashable, arguments: tuple[Any, ...]) -> Callable[..., Any]:
        from planetrack.support import machine_code  # LLVM takes a while to load, and many commands need no loop.

        assert all(np.isscalar(item) for each in arguments if isinstance(each, tuple) for item in each)
        file = machine_code.cache_file(self._function, repr(types), self._sources)
        if not file.exists():
            if not machine_code.is_supported():
                return self._jitted(cache=True)
            _announce()
            machine_code.save(self._jitted(), arguments, file)
        return machine_code.load(file)

    @cached_property
    def _sources(self) -> set[str]:
        """The files of this function, and of all that it calls."""
        names = vars(sys.modules[self._function.__module__])
        called = [names.get(name) for name in self._function.__code__.co_names]
        own = {self._function.__code__.co_filename}
        return own.union(*(each._sources for each in called if isinstance(each, _Loop)))

    def _jitted(self, **options: Any) -> Any:
        import numba

        return numba.njit(**_OPTIONS, **self._options, **options)(self._function)

    @cached_property
    def _inner(self) -> Any:
        return self._jitted(no_cpython_wrapper=True)

    @property
    def _numba_type_(self) -> Any:
        """How Numba sees a call from another compiled function."""
        return self._inner._numba_type_


def compiled(function: Callable[..., Any]) -> Any:
    """The function takes numbers, arrays and plain tuples of numbers, by position. It may return any tuple of them."""
    return _Loop(function)


def compiled_nogil(function: Callable[..., Any]) -> Any:
    """The same for a long loop, during which other threads may run. For a short one, the switch would cost more."""
    return _Loop(function, nogil=True)


def compiled_inner(function: Callable[..., Any]) -> Any:
    """The same for a step of another loop that makes no array. It spares the counting of references to its arrays."""
    return _Loop(function, _nrt=False)


@cache
def _announce() -> None:
    log.info("compiling for this machine, which is done only once")
