"""Tracking one frame at a time, from images that the caller supplies."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from planetrack.errors import InputError
from planetrack.evidence.frame import Frame
from planetrack.footage.limits import check_size
from planetrack.geometry.quad import checked_quad
from planetrack.options import Options
from planetrack.trackers.methods import start_method
from planetrack.trackers.result import Result


class Tracker:
    """Follows the plane inside `quad` from `first_image` through the images given to `update`.

    Images are uint8 arrays: (H, W, 3) in **RGB** order (OpenCV reads BGR), (H, W, 4) RGBA or (H, W) grey. They are
    copied, so a caller may reuse its buffer.

    Args:
        first_image: The reference frame, which is frame 0.
        quad: Four (x, y) corners in order around the target, or the same eight numbers in a row.
        time: When the first image was taken, in seconds. It is only passed on to the result.
        mode: "causal" gives the same results every time. "live" searches for a lost target in the background.
        options: Any other field of `Options`, such as `method`.

    Attributes:
        result: The latest result, which at first is the quad itself.
    """

    def __init__(
        self,
        first_image: ArrayLike,
        quad: ArrayLike,
        *,
        time: float | None = None,
        mode: str = "causal",
        **options: Any,
    ) -> None:
        self.options = Options(mode=mode, **options)
        if mode == "file":
            raise InputError("a Tracker cannot revise its results: use mode 'causal' or 'live', or planetrack.track")
        reference = Frame(_rgb_copy(first_image))
        self._size = reference.size
        self._quad = checked_quad(quad, self._size)
        self._method = start_method(reference, self._quad.copy(), self.options)
        self._closed = False
        self.result = Result.of_reference(self._quad, 0, time)

    def update(self, image: ArrayLike, time: float | None = None) -> Result:
        """Find the plane in the next image, taken at `time`. Losing it is a status, not an exception."""
        if self._closed:
            raise InputError("the tracker is closed")
        frame = Frame(_rgb_copy(image), self.result.frame + 1)
        if frame.size != self._size:
            raise InputError("the image is {} x {}, but the first was {} x {}".format(*frame.size, *self._size))
        self.result = Result.from_estimate(self._method.update(frame), self._quad, frame.index, time)
        return self.result

    def close(self) -> None:
        """Stop any work in the background."""
        if not self._closed:
            self._closed = True
            self._method.close()

    def __enter__(self) -> "Tracker":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _rgb_copy(image: ArrayLike) -> np.ndarray:
    array = np.asarray(image)
    if array.dtype != np.uint8:
        found = array.dtype if array.ndim else type(image).__name__
        raise InputError(f"an image must be an array of uint8, from 0 to 255, not {found}")
    if array.ndim < 2 or array.shape[2:] not in {(), (1,), (3,), (4,)}:
        raise InputError(f"an image must be (H, W, 3) RGB, (H, W, 4) RGBA or (H, W) grey, not {array.shape}")
    check_size((array.shape[1], array.shape[0]), "the image", InputError)
    if array.shape[2:] == (3,):
        return array.copy(order="C")
    return cv2.cvtColor(array, cv2.COLOR_RGBA2RGB if array.shape[2:] == (4,) else cv2.COLOR_GRAY2RGB)
