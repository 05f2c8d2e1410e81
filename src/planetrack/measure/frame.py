"""One picture, with what has been derived from it, so that planes and methods can share that work."""

import math
from collections.abc import Callable, Hashable
from copy import copy
from typing import Any, TypeVar

import cv2
import numpy as np

from planetrack.geometry.homography import resizing

T = TypeVar("T")
_AROUND = np.mgrid[-1:2, -1:2].reshape(2, -1).T


class Frame:
    """An (H, W, 3) uint8 RGB image and its position in the order of tracking. The image is never written to."""

    def __init__(self, image: np.ndarray, index: int = 0) -> None:
        self.image = image
        self.index = index
        self.time: float | None = None  # Seconds, where known.
        self.size = image.shape[1], image.shape[0]  # (width, height)
        self._finest = 0
        self.held_out: np.ndarray | None = None  # (H, W) boolean: pixels that are no evidence.
        self._derived: dict[Hashable, Any] = {}

    def without(self, mask: np.ndarray) -> "Frame":
        """The same picture, sharing what is derived from it, with the pixels of an (H, W) boolean mask held out."""
        frame = copy(self)
        frame.held_out = mask if self.held_out is None else mask | self.held_out
        return frame

    def lightened(self, level: int) -> "Frame":
        """The same frame in less room: with nothing derived from it, and no pixels finer than a level."""
        frame = copy(self)
        frame.image, frame._finest, frame._derived = self.colour(level), level, {}
        return frame

    def derived(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute something from this picture once, however many ask for it."""
        if key not in self._derived:
            self._derived[key] = compute()
        return self._derived[key]

    def colour(self, level: int) -> np.ndarray:
        """The image halved `level` times."""
        if level == self._finest:
            return self.image
        return self.derived(("colour", level), lambda: _halved(self.colour(level - 1)))

    def grey(self, level: int) -> np.ndarray:
        if level == self._finest:
            return self.derived("grey", lambda: cv2.cvtColor(self.image, cv2.COLOR_RGB2GRAY))
        return self.derived(("grey", level), lambda: _halved(self.grey(level - 1)))

    def level_for(self, step_px: float) -> int:
        """The level to read when sampling every `step_px`: fine enough to lose little, coarse enough not to alias."""
        deepest = max(min(self.size).bit_length() - 4, 0)
        return max(min(int(math.log2(max(step_px, 1.0)) + 0.35), deepest), self._finest)

    def colours_at(self, points: np.ndarray, step_px: float) -> np.ndarray:
        """(..., N, 3) colours at (..., N, 2) points that lie `step_px` apart. Past the picture, its border repeats."""
        level = self.level_for(step_px)
        places = (
            (points.astype(np.float32, copy=False) + 0.5) * 0.5**level - 0.5
            if level
            else points.astype(np.float32, copy=False)
        )
        sampled = cv2.remap(
            self.colour(level),
            places.reshape(-1, *points.shape[-2:]),
            None,
            cv2.INTER_LINEAR,
            borderMode=cv2.BORDER_REPLICATE,
        )
        return sampled.reshape(*points.shape[:-1], 3)

    def contains(self, points: np.ndarray, margin_px: float | np.ndarray = 0.0) -> np.ndarray:
        """Which of (..., 2) points lie at least a margin inside the picture, and clear of what is held out."""
        x, y = points[..., 0], points[..., 1]
        width, height = self.size
        inside = (np.minimum(x, y) >= margin_px) & (np.minimum(width - x, height - y) >= margin_px + 1)
        if self.held_out is not None:
            around = points[inside][:, None] + np.broadcast_to(margin_px, x.shape)[inside][:, None, None] * _AROUND
            columns, rows = np.rint(around).astype(int).T
            inside[inside] = ~self.held_out[rows, columns].any(0)
        return inside


def level_from_frame(level: int) -> np.ndarray:
    return resizing(0.5**level)


def _halved(image: np.ndarray) -> np.ndarray:
    height, width = image.shape[0] // 2, image.shape[1] // 2
    return cv2.resize(image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
