"""One picture, with what has been derived from it, so that planes and methods can share that work."""

import math
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import cv2
import numpy as np

from planetrack.geometry.homography import resizing
from planetrack.support.compiled import compiled, compiled_inner

T = TypeVar("T")
# Full-range uint8 luma, and the red and blue differences at half its size, about 128.
Planes = tuple[np.ndarray, ...]
_NO_MASK = np.zeros((0, 0), bool)


class Frame:
    """An (H, W, 3) uint8 RGB image, or a video frame's planes. Neither is ever written to.

    Attributes:
        index: Its position in the order of tracking.
        time: In seconds, if known.
        size: (width, height).
        held_out: (H, W) boolean: pixels that are no evidence.
    """

    def __init__(self, image: np.ndarray | Planes, index: int = 0) -> None:
        self.index = index
        self.time: float | None = None
        self.held_out: np.ndarray | None = None
        self._hold(image, 0)
        height, width = (image[0] if isinstance(image, tuple) else image).shape[:2]
        self.size, self._deepest = (width, height), max(min(width, height).bit_length() - 4, 0)

    def _hold(self, image: np.ndarray | Planes, level: int) -> None:
        self._finest, self._is_planar = level, isinstance(image, tuple)
        self._derived: dict[Hashable, Any] = (
            {("grey", level): image[0], ("chroma", level + 1): image[1:]}
            if isinstance(image, tuple)
            else {("colour", level): image}
        )

    def __copy__(self) -> "Frame":
        """The copy shares what is derived from the picture."""
        frame = object.__new__(type(self))
        frame.__dict__.update(self.__dict__)
        return frame

    @property
    def image(self) -> np.ndarray:
        """In RGB. From planes the hues are only roughly true, as the footage's own matrix is not used."""
        return self.colour(self._finest)

    @property
    def mask(self) -> np.ndarray:
        """`held_out` for compiled loops: empty if there is none."""
        return _NO_MASK if self.held_out is None else self.held_out

    def without(self, mask: np.ndarray) -> "Frame":
        """The same picture, with the pixels of an (H, W) boolean mask held out."""
        frame = self.__copy__()
        frame.held_out = mask if self.held_out is None else mask | self.held_out
        return frame

    def lightened(self, level: int) -> "Frame":
        """The same frame in 1.5 bytes for each pixel of a level, with nothing finer and nothing derived."""
        frame = self.__copy__()
        frame._hold((self.grey(level), *self.chroma(level + 1)), level)
        return frame

    def derived(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute something from this picture once, however many ask for it."""
        if key not in self._derived:
            self._derived[key] = compute()
        return self._derived[key]

    def colour(self, level: int) -> np.ndarray:
        """The image halved `level` times."""

        def converted() -> np.ndarray:
            grey = self.grey(level)
            chroma = [cv2.resize(each, grey.shape[::-1]) for each in self.chroma(self.chroma_level(level))]
            return cv2.cvtColor(cv2.merge([grey, *chroma]), cv2.COLOR_YCrCb2RGB)

        return self.derived(
            ("colour", level), converted if self._is_planar else lambda: _halved(self.colour(level - 1))
        )

    def grey(self, level: int) -> np.ndarray:
        if level == self._finest:
            return self.derived(("grey", level), lambda: cv2.cvtColor(self.image, cv2.COLOR_RGB2GRAY))
        return self.derived(("grey", level), lambda: _halved(self.grey(level - 1)))

    def chroma(self, level: int) -> tuple[np.ndarray, ...]:
        """The red and the blue difference, on a level from `chroma_level`."""
        if level > self._finest + 1:
            return self.derived(("chroma", level), lambda: tuple(map(_halved, self.chroma(level - 1))))
        return self.derived(("chroma", level), lambda: _differences(self.colour(level)))

    def chroma_level(self, level: int) -> int:
        """The nearest level that has chroma. As in video, the finest has none."""
        return max(level, self._finest + 1)

    def level_for(self, step_px: float) -> int:
        """The level to read when sampling every `step_px`: fine enough to lose little, coarse enough not to alias."""
        return self.nearest_level(int(math.log2(max(step_px, 1.0)) + 0.35))

    def nearest_level(self, level: int) -> int:
        """Of those that exist."""
        return max(min(level, self._deepest), self._finest)

    def contains(self, points: np.ndarray, margin_px: float = 0.0) -> np.ndarray:
        """Which of (..., 2) points lie at least a margin inside the picture, and clear of what is held out."""
        flat = np.ascontiguousarray(points, float).reshape(-1, 2)
        return _contains(self.size, self.mask, flat, float(margin_px)).reshape(points.shape[:-1])


@compiled_inner
def is_visible(size: tuple[int, int], mask: np.ndarray, x: float, y: float, margin_px: float) -> bool:
    """`Frame.contains` for one point."""
    if not (margin_px <= x <= size[0] - 1 - margin_px and margin_px <= y <= size[1] - 1 - margin_px):
        return False
    for point in range(9 if len(mask) else 0):
        if mask[int(y + 0.5 + (point // 3 - 1) * margin_px), int(x + 0.5 + (point % 3 - 1) * margin_px)]:
            return False
    return True


@compiled
def _contains(size: tuple[int, int], mask: np.ndarray, points: np.ndarray, margin_px: float) -> np.ndarray:
    visible = np.empty(len(points), np.bool_)
    for i in range(len(points)):
        visible[i] = is_visible(size, mask, points[i, 0], points[i, 1], margin_px)
    return visible


def level_from_frame(level: int) -> np.ndarray:
    return resizing(0.5**level)


def _halved(image: np.ndarray) -> np.ndarray:
    height, width = image.shape[0] // 2, image.shape[1] // 2
    return cv2.resize(image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)


def _differences(image: np.ndarray) -> tuple[np.ndarray, ...]:
    return tuple(cv2.split(cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb))[1:])
