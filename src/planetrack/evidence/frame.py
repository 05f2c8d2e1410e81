"""One picture, with what has been derived from it, so that planes and methods can share that work."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import cv2
import numpy as np

from planetrack.geometry.homography import resizing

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

    def colour(self, level: int) -> np.ndarray:
        """The image halved `level` times."""
        if level == 0:
            return self.image
        return self.derived(("colour", level), lambda: _halved(self.colour(level - 1)))

    def grey(self, level: int) -> np.ndarray:
        return self.derived(("grey", level), lambda: cv2.cvtColor(self.colour(level), cv2.COLOR_RGB2GRAY))

    def level_for(self, step_px: float) -> int:
        """The level to read when sampling every `step_px`: fine enough to lose little, coarse enough not to alias."""
        deepest = max(min(self.size).bit_length() - 4, 0)
        return min(int(np.log2(max(step_px, 1.0)) + 0.35), deepest)

    def contains(self, points: np.ndarray, margin_px: float | np.ndarray = 0.0) -> np.ndarray:
        """Which of (..., 2) points lie at least a margin inside the picture."""
        x, y = points[..., 0], points[..., 1]
        width, height = self.size
        return (x >= margin_px) & (y >= margin_px) & (x <= width - 1 - margin_px) & (y <= height - 1 - margin_px)


def level_from_frame(level: int) -> np.ndarray:
    return resizing(0.5**level)


def _halved(image: np.ndarray) -> np.ndarray:
    height, width = image.shape[0] // 2, image.shape[1] // 2
    return cv2.resize(image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
