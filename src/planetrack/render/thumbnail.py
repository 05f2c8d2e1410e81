"""A small view of an insert, for showing on a screen."""

from pathlib import Path

import cv2
import numpy as np

from planetrack.footage.proxy import reduced
from planetrack.footage.reader import Footage
from planetrack.footage.sequence import is_image
from planetrack.render.colour import for_display, space_of


def thumbnail_png(path: Path) -> bytes:
    """The first picture of a still, a movie or a sequence, in 8 bits, with its alpha."""
    with Footage(path, precise=True, still=is_image(path)) as footage:
        image, space = footage.frame(footage.info.first_frame).image, space_of(footage)
    assert image is not None
    shown = for_display(np.nan_to_num(reduced(image)), space, np.dtype(np.uint8))
    return cv2.imencode(".png", shown[..., [2, 1, 0, 3][: shown.shape[2]]])[1].tobytes()
