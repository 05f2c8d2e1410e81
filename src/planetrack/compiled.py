"""The decorator for loops that Numba compiles. The machine code is cached, so only the first run waits for it."""

from functools import partial
from typing import Any

import numba

compiled: Any = partial(numba.njit, cache=True, nogil=True, fastmath=True, error_model="numpy")
