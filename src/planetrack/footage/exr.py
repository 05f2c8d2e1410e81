"""EXR images, through OpenEXR. FFmpeg takes twice as long, and silently fills a half-written one with black."""

from collections.abc import Collection
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
import OpenEXR  # type: ignore[import-not-found]

from planetrack.footage.limits import MAX_SIDE_PX, check_size
from planetrack.footage.planes import frame_from
from planetrack.support.errors import FootageError

# Overscan lies outside the picture, but has to be read with it.
MAX_DATA_PIXELS = 2 * MAX_SIDE_PX**2
# What Nuke, Blender and renderers call the layer that holds the picture.
MAIN_LAYERS = ("rgba", "rgb", "combined", "beauty")
DEEP_STORAGE = (OpenEXR.deepscanline, OpenEXR.deeptile)
# OpenEXR makes an array for each channel of each deep pixel. This many, enough for RGBA and Z at 2K, take 2 GB.
MAX_DEEP_ARRAYS = 12_000_000
# The x and y of red, green, blue and white, for a file that does not state its own.
BT709_CHROMATICITIES = (0.64, 0.33, 0.3, 0.6, 0.15, 0.06, 0.3127, 0.329)


def read_header(path: Path) -> dict[str, Any]:
    return dict(OpenEXR.File(str(path), header_only=True).header())


def read_exr(path: Path) -> tuple[av.VideoFrame, Fraction, Fraction | None]:
    """The display window of the file's first part, its pixel aspect, and the frame rate if it states one."""
    try:
        header = read_header(path)
        (display_start, display_end), (data_start, data_end) = np.array(
            [header["displayWindow"], header["dataWindow"]], np.int64
        )
        width, height = (display_end - display_start + 1).tolist()
        check_size((width, height), str(path), FootageError)
        if (count := np.prod(data_end - data_start + 1.0)) > MAX_DATA_PIXELS:
            raise FootageError(f"{path} holds too much overscan: crop it to {MAX_DATA_PIXELS:,} pixels")
        if (is_deep := header.get("type") in DEEP_STORAGE) and count * len(header["channels"]) > MAX_DEEP_ARRAYS:
            raise FootageError(f"{path} holds too much deep data to flatten: save it as a flat image")
        file = OpenEXR.File(str(path), separate_channels=True)
        pixels = {name: channel.pixels for name, channel in file.channels().items()}
        if is_deep:
            pixels = _flattened(pixels)
        if {"Y", "RY", "BY"} <= pixels.keys():
            pixels = _rgb_from_luminance_chroma(pixels, header.get("chromaticities", BT709_CHROMATICITIES)) | pixels
        if not (stored := [pixels[name] for name in picture_channels(pixels)]):
            raise FootageError(f"cannot read {path}: it has no R, G and B channels")
    except (RuntimeError, ValueError, TypeError, IndexError) as error:
        raise FootageError(f"cannot read {path}: it is damaged or cut short") from error

    half = all(plane.dtype == np.float16 for plane in stored)
    shown = np.zeros((len(stored), height, width), np.float16 if half else np.float32)
    start = np.maximum(display_start, data_start)
    end = np.maximum(start, np.minimum(display_end, data_end) + 1)

    def shared(origin: np.ndarray) -> tuple[slice, ...]:
        return tuple(map(slice, (start - origin)[::-1], (end - origin)[::-1]))

    for target, source in zip(shown, stored, strict=True):
        target[shared(display_start)] = source[shared(data_start)]
    aspect = Fraction(header["pixelAspectRatio"]).limit_denominator(10_000)
    rate = header.get("framesPerSecond")
    rate = rate if isinstance(rate, Fraction) and rate > 0 else None
    return frame_from(list(shown), 16 if half else 32), aspect or Fraction(1), rate


def _flattened(pixels: dict[str, Any]) -> dict[str, np.ndarray]:
    """Each pixel's samples put over one another, nearest first."""
    some = next(iter(pixels.values()))
    counts = np.array([0 if each is None else len(each) for each in some.flat])
    owner = np.repeat(np.arange(some.size), counts)
    samples = {
        name: np.concatenate([*plane.ravel()[counts > 0], np.empty(0, np.float16)]) for name, plane in pixels.items()
    }
    order = np.lexsort((samples.get("Z", owner), owner))
    opacity = samples["A"][order].astype(float) if "A" in samples else np.ones(len(owner))
    # The light that reaches a sample is the product of what those before it in its pixel let through.
    absorbed = np.cumsum(np.append(0, np.log(np.clip(1 - np.nan_to_num(opacity), 1e-9, 1))))
    reaching = np.exp(absorbed[:-1] - absorbed[(np.cumsum(counts) - counts)[owner]])
    return {
        name: np.bincount(owner, values[order] * reaching, some.size).reshape(some.shape).astype(values.dtype)
        for name, values in samples.items()
    }


def _rgb_from_luminance_chroma(pixels: dict[str, Any], chromaticities: Any) -> dict[str, np.ndarray]:
    """RY is (R - Y) / Y, and BY likewise. Each of their samples lies on the first pixel of those that it serves."""
    x, y = np.reshape(chromaticities, (4, 2)).T
    xyz = np.array([x, y, 1 - x - y])
    red_share, green_share, blue_share = (np.linalg.solve(xyz[:, :3], xyz[:, 3] / y[3]) * y[:3]).tolist()
    luminance = pixels["Y"].astype(np.float32)

    def colour(chroma: np.ndarray) -> np.ndarray:
        down, across = np.divide(luminance.shape, chroma.shape)
        spread, size = np.diag([across, down, 1])[:2], luminance.shape[::-1]
        return luminance * cv2.warpAffine(chroma.astype(np.float32) + 1, spread, size, borderMode=cv2.BORDER_REPLICATE)

    red, blue = colour(pixels["RY"]), colour(pixels["BY"])
    green = (luminance - red_share * red - blue_share * blue) / green_share
    return {name: plane.astype(pixels["Y"].dtype) for name, plane in zip("RGB", (red, green, blue), strict=True)}


def picture_channels(names: Collection[str]) -> list[str]:
    """Those that are red, green, blue and any alpha, if there are any. A lone channel, as a matte has, is grey."""
    layers = [name.removesuffix("R") for name in sorted(names) if name.rpartition(".")[2] == "R"]
    layers.sort(key=lambda layer: (layer != "", layer.rstrip(".").rpartition(".")[2].lower() not in MAIN_LAYERS))
    choices = [[layer + colour for colour in "RGBA"] for layer in layers]
    choices.append([next(iter(names)) if len(names) == 1 else "Y"] * 3 + ["A"] * (len(names) > 1))
    whole = (choice for choice in choices if all(name in names for name in choice[:3]))
    return [name for name in next(whole, []) if name in names]
