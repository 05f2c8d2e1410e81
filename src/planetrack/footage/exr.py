"""EXR images, through OpenEXR. FFmpeg takes twice as long, and fills a half-written one with black without a word."""

from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
import OpenEXR  # type: ignore[import-not-found]

from planetrack.errors import FootageError
from planetrack.footage.limits import MAX_SIDE_PX, check_size
from planetrack.footage.planes import channels

# Overscan lies outside the picture, but has to be read with it.
MAX_DATA_PIXELS = 2 * MAX_SIDE_PX**2
# What Nuke, Blender and renderers call the layer that holds the picture.
MAIN_LAYERS = ("rgba", "rgb", "combined", "beauty")


def read_exr(path: Path) -> tuple[av.VideoFrame, Fraction]:
    """The display window of the file's first part, and its pixel aspect."""
    try:
        header = dict(OpenEXR.File(str(path), header_only=True).header())
        (display_start, display_end), (data_start, data_end) = np.array(
            [header["displayWindow"], header["dataWindow"]], np.int64
        )
        width, height = (display_end - display_start + 1).tolist()
        check_size((width, height), str(path), FootageError)
        if np.prod(data_end - data_start + 1.0) > MAX_DATA_PIXELS:
            raise FootageError(f"{path} holds too much overscan: crop it to {MAX_DATA_PIXELS:,} pixels")
        file = OpenEXR.File(str(path), separate_channels=True)
        stored = _picture_channels({name: channel.pixels for name, channel in file.channels().items()}, path)
    except (RuntimeError, ValueError, TypeError, IndexError) as error:
        raise FootageError(f"cannot read {path}: it is damaged or cut short") from error

    half = all(plane.dtype == np.float16 for plane in stored)
    picture = av.VideoFrame(width, height, f"gbr{'a' * (len(stored) == 4)}pf{16 if half else 32}le")
    start = np.maximum(display_start, data_start)
    end = np.maximum(start, np.minimum(display_end, data_end) + 1)

    def shared(origin: np.ndarray) -> tuple[slice, ...]:
        return tuple(map(slice, (start - origin)[::-1], (end - origin)[::-1]))

    for target, source in zip(channels(picture), stored, strict=True):
        if (end - start).tolist() != [width, height]:
            target[:] = 0
        target[shared(display_start)] = source[shared(data_start)]
    aspect = Fraction(header["pixelAspectRatio"]).limit_denominator(10_000)
    return picture, aspect or Fraction(1)


def _picture_channels(pixels: dict[str, Any], path: Path) -> list[np.ndarray]:
    """Red, green, blue and any alpha. A lone channel, as a matte has, is grey."""
    layers = [name.removesuffix("R") for name in pixels if name.rpartition(".")[2] == "R"]
    layers.sort(key=lambda layer: (layer != "", layer.rstrip(".").rpartition(".")[2].lower() not in MAIN_LAYERS))
    choices = [[layer + colour for colour in "RGBA"] for layer in layers]
    if "RY" not in pixels:
        choices.append([next(iter(pixels)) if len(pixels) == 1 else "Y"] * 3 + ["A"] * (len(pixels) > 1))
    for names in choices:
        if all(name in pixels for name in names[:3]):
            return [pixels[name] for name in names if name in pixels]
    raise FootageError(f"cannot read {path}: it has no R, G and B channels")
