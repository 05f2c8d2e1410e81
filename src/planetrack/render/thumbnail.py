"""A small view of an insert, for showing on a screen."""

from pathlib import Path

import cv2
import numpy as np

from planetrack.footage.proxy import reduced
from planetrack.footage.reader import Footage
from planetrack.footage.sequence import is_image
from planetrack.render.colour import SRGB, as_fraction, from_fraction


def thumbnail_png(path: Path) -> bytes:
    """The first picture of a still, a movie or a sequence, in 8 bits, with its alpha."""
    with Footage(path, precise=True, still=is_image(path)) as footage:
        image = footage.frame(footage.info.first_frame).image
    assert image is not None
    image, byte = np.nan_to_num(reduced(image)), np.dtype(np.uint8)
    shown = from_fraction(as_fraction(image), byte)
    if image.dtype == np.float32:
        shown[..., :3] = SRGB.stored(image[..., :3], byte)
    return cv2.imencode(".png", shown[..., [2, 1, 0, 3][: shown.shape[2]]])[1].tobytes()
