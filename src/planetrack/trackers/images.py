"""Images and masks as callers supply them."""

import os
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from planetrack.footage.limits import check_size
from planetrack.footage.still import read_still
from planetrack.support.errors import InputError
from planetrack.support.outputs import PathLike


def picture_from(picture: ArrayLike | PathLike) -> np.ndarray:
    """An image or an image file, as (H, W, 3) uint8 RGB."""
    return rgb_copy(read_still(Path(picture)) if isinstance(picture, str | os.PathLike) else picture)


def checked_mask(mask: ArrayLike, size: tuple[int, int]) -> np.ndarray:
    array = np.asarray(mask)
    if array.shape != size[::-1]:
        raise InputError(f"a holdout must be a mask of the image's shape, {size[::-1]}, not {array.shape}")
    return np.ascontiguousarray(array != 0)


def rgb_copy(image: ArrayLike) -> np.ndarray:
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
