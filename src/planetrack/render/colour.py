"""Between a picture's stored values and linear light, in which 1 is the white of paper."""

from functools import cache

import cv2
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorTrc

from planetrack.footage.description import Encoding
from planetrack.footage.tone import PAPER_WHITE_NITS, pq_nits

# ITU-R BT.2408 puts paper white at 75% of an HLG signal, which is this share of its peak in the scene.
HLG_WHITE = 0.265
# ITU-R BT.2087.
BT2020_FROM_BT709 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
STEPS = 2**16


def to_linear(image: np.ndarray, transfer: int) -> np.ndarray:
    """float32 light from colours stored under one of FFmpeg's transfer tags. Floats are light already."""
    if image.dtype == np.float32:
        return image
    table = _light(transfer, np.iinfo(image.dtype).max + 1)
    return cv2.LUT(image, table).reshape(image.shape) if image.dtype == np.uint8 else table.take(image)


def from_linear(light: np.ndarray, transfer: int, dtype: np.dtype) -> np.ndarray:
    """The reverse, clipped to what integers can hold."""
    if dtype == np.float32:
        return light
    rows, peak = light.reshape(len(light), -1), float(_light(transfer, STEPS)[-1])
    # Even steps of light are too coarse in the shadows for deep pictures. Those of its square root are not.
    power = 1 if dtype == np.uint8 and peak < 1.001 else 2
    rows = rows if power == 1 else cv2.sqrt(np.clip(rows, 0, peak))
    steps: np.ndarray = cv2.addWeighted(rows, (STEPS - 1) / peak ** (1 / power), rows, 0, 0, dtype=cv2.CV_16U)
    return _codes(transfer, dtype, power).take(steps, mode="clip").reshape(light.shape)


def as_fraction(values: np.ndarray) -> np.ndarray:
    """float32 from 0 to 1, for values that are not light, such as alpha."""
    return values if values.dtype == np.float32 else values * np.float32(1 / np.iinfo(values.dtype).max)


def from_fraction(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return values if dtype == np.float32 else (np.clip(values, 0, 1) * np.iinfo(dtype).max + 0.5).astype(dtype)


def premultiplied_light(image: np.ndarray, source: Encoding, target: Encoding) -> np.ndarray:
    """An RGB or RGBA picture as float32 light in another's primaries. By custom, only floats come premultiplied."""
    if image.dtype == np.float32:
        light = np.nan_to_num(image, posinf=float(np.finfo(np.float16).max), neginf=0)
    else:
        light = to_linear(image, source.color_trc)
        if image.shape[2] == 4:
            light[..., 3] = 1
            light *= as_fraction(image[..., 3:])
    wide = [encoding.color_primaries == ColorPrimaries.BT2020 for encoding in (source, target)]
    if wide[0] == wide[1]:
        return light
    matrix = np.eye(image.shape[2])
    matrix[:3, :3] = BT2020_FROM_BT709 if wide[1] else np.linalg.inv(BT2020_FROM_BT709)
    return cv2.transform(light, matrix)


@cache
def _light(transfer: int, steps: int) -> np.ndarray:
    signal = np.linspace(0, 1, steps)
    if transfer == ColorTrc.SMPTE2084:
        light = pq_nits(signal) / PAPER_WHITE_NITS
    elif transfer == ColorTrc.ARIB_STD_B67:
        high = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        light = np.where(signal <= 0.5, signal**2 / 3, high) / HLG_WHITE
    elif transfer == ColorTrc.LINEAR:
        light = signal
    else:  # One curve for all standard-range pictures, so that an sRGB still keeps its values in BT.709 video.
        light = np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
    return light.astype(np.float32)


@cache
def _codes(transfer: int, dtype: np.dtype, power: int) -> np.ndarray:
    """Stored values for even steps of a root of light."""
    light = _light(transfer, STEPS)
    signal = np.interp(np.linspace(0, 1, STEPS) ** power * light[-1], light, np.linspace(0, 1, STEPS))
    return from_fraction(signal, dtype)
