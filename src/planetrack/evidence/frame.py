"""One picture, with what has been derived from it, so that planes and methods can share that work."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")


class Frame:
    """An (H, W, 3) uint8 RGB image and its position in the order of tracking. The image is never written to."""

    def __init__(self, image: np.ndarray, index: int = 0) -> None:
        self.image = image
        self.index = index
        self._derived: dict[Hashable, Any] = {}

    @property
    def size(self) -> tuple[int, int]:
        """(width, height)."""
        return self.image.shape[1], self.image.shape[0]

    def derived(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute something from this picture once, however many ask for it."""
        if key not in self._derived:
            self._derived[key] = compute()
        return self._derived[key]
