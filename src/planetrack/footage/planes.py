"""The channels of a frame, read from its memory.

FFmpeg's own conversions clip floats at 1, bring white to 65283, and can garble 10-bit 4:2:0.
"""

import re
from collections.abc import Sequence

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange

from planetrack.support.compiled import compiled, compiled_nogil

BT709_MATRIX, UNSPECIFIED_MATRIX, BT601_MATRIX = 1, 2, 6
# The shares of red and blue in luma, by FFmpeg's number for the matrix.
LUMA_WEIGHTS = {
    BT709_MATRIX: (0.2126, 0.0722),
    4: (0.30, 0.11),
    5: (0.299, 0.114),
    BT601_MATRIX: (0.299, 0.114),
    7: (0.212, 0.087),
    9: (0.2627, 0.0593),
}
# Players take untagged footage of this many lines or more for BT.709, and FFmpeg takes all of it for BT.601.
HD_LINES = 720
YUV420 = ("yuv420p", "yuvj420p")
# Formats with one whole number or float for each channel of each pixel, packed in that order or in planes.
PLAIN_RGB = re.compile(r"(gbra?p|rgba?|gray|ya)(9|1[0246]|48|64|f16|f32)[lb]e")


def bit_depth(frame: av.VideoFrame) -> int:
    return max(component.bits for component in frame.format.components)


def is_float(frame: av.VideoFrame) -> bool:
    return "f16" in frame.format.name or "f32" in frame.format.name


def is_deep_rgb(frame: av.VideoFrame) -> bool:
    return PLAIN_RGB.fullmatch(frame.format.name) is not None


def is_deep_yuv(frame: av.VideoFrame) -> bool:
    return frame.format.name.startswith("yuv") and bit_depth(frame) > 8


def has_alpha(frame: av.VideoFrame) -> bool:
    if frame.format.has_palette:
        return bool((plane_rows(frame, 1, np.dtype(np.uint32)) >> 24 < 255).any())
    return len(frame.format.components) in (2, 4)


def matrix_of(frame: av.VideoFrame) -> int:
    """FFmpeg's number for the YUV matrix that the frame is read with."""
    if frame.colorspace != UNSPECIFIED_MATRIX or frame.format.is_rgb:
        return frame.colorspace
    return BT709_MATRIX if frame.height >= HD_LINES else BT601_MATRIX


def channels(frame: av.VideoFrame) -> list[np.ndarray]:
    """(H, W) views of the three colours and any alpha, for deep RGB, grey or 4:4:4. Grey is given three times."""
    dtype, components = _dtype(frame), frame.format.components
    views = []
    for position, component in enumerate(components):
        offset, step = (position, len(components)) if len(frame.planes) == 1 else (0, 1)
        views.append(plane_rows(frame, component.plane, dtype)[:, offset : frame.width * step : step])
    return views if len(views) > 2 else [views[0]] * 2 + views


def frame_from(colours: Sequence[np.ndarray], bits: int) -> av.VideoFrame:
    """The reverse: a new frame of red, green, blue and any alpha, which are floats or integers of the given depth."""
    height, width = colours[0].shape
    depth = f"f{bits}le" if colours[0].dtype.kind == "f" else f"{bits}le" * (bits > 8)
    frame = av.VideoFrame(width, height, f"gbr{'a' * (len(colours) == 4)}p{depth}")
    for target, source in zip(channels(frame), colours, strict=True):
        target[:] = source
    return frame


def interleaved(frame: av.VideoFrame, count: int) -> np.ndarray:
    """A new (H, W, count) array of the stored values, as uint16 or float32. Missing alpha is opaque."""
    dtype, opaque = (np.float32, 1) if is_float(frame) else (np.uint16, 2 ** bit_depth(frame) - 1)
    if len(frame.planes) == 1 and len(frame.format.components) == count:
        return (
            plane_rows(frame, 0, _dtype(frame))[:, : frame.width * count].reshape(frame.height, -1, count).astype(dtype)
        )
    planes: list[np.ndarray] = [plane.astype(dtype, copy=False) for plane in channels(frame)[:count]]
    return cv2.merge(planes + [np.full_like(planes[0], opaque) for _ in range(count - len(planes))])


def rgb_from_yuv(image: np.ndarray, bits: int, matrix: int, colour_range: int) -> np.ndarray:
    """(H, W, 3 or 4) uint16 YUV of the given depth as RGB that reaches 65535."""
    return cv2.transform(image, rgb_from_yuv_matrix(image.shape[2], bits, matrix, colour_range))


def rgb_from_yuv420(frame: av.VideoFrame) -> np.ndarray:
    """uint8 RGB from 8-bit 4:2:0, as exactly as FFmpeg's careful conversion and many times as fast."""
    matrix = rgb_from_yuv_matrix(3, 8, matrix_of(frame), frame.color_range) / 257
    rows = (plane_rows(frame, index, np.dtype(np.uint8)) for index in range(3))
    return _rgb_from_yuv420(*rows, frame.width, matrix.astype(np.float32))


@compiled_nogil
def _rgb_from_yuv420(luma: np.ndarray, blue: np.ndarray, red: np.ndarray, width: int, matrix: np.ndarray) -> np.ndarray:
    """The planes' rows may be padded. Chroma is interpolated as if it lay in the middle of its four pixels."""
    half, near, far = (width + 1) // 2, np.float32(0.75), np.float32(0.25)
    image, blended = np.empty((len(luma), width, 3), np.uint8), np.empty(half + 2, np.float32)
    chroma, codes = np.empty((2, 2 * half), np.float32), np.empty((3, width), np.uint8)
    for y in range(len(luma)):
        for index in range(2):
            plane, full = red if index else blue, chroma[index]
            own, other = plane[y // 2], plane[min(max(y // 2 + 2 * (y % 2) - 1, 0), len(plane) - 1)]
            for x in range(half):
                blended[x + 1] = near * np.float32(own[x]) + far * np.float32(other[x])
            blended[0], blended[half + 1] = blended[1], blended[half]
            for x in range(half):
                full[2 * x] = near * blended[x + 1] + far * blended[x]
                full[2 * x + 1] = near * blended[x + 1] + far * blended[x + 2]
        for channel in range(3):
            by_y, by_u, by_v, offset = matrix[channel]
            for x in range(width):
                value = by_y * np.float32(luma[y, x]) + by_u * chroma[0, x] + by_v * chroma[1, x] + offset
                codes[channel, x] = np.int32(min(max(value + np.float32(0.5), np.float32(0)), np.float32(255)))
        row = image[y].reshape(3 * width)
        for x in range(width):
            row[3 * x], row[3 * x + 1], row[3 * x + 2] = codes[0, x], codes[1, x], codes[2, x]
    return image


def full_range_planes(frame: av.VideoFrame) -> tuple[np.ndarray, ...]:
    """New uint8 Y, Cr and Cb planes that reach from 0 to 255, from 8-bit 4:2:0."""
    is_full = frame.color_range == ColorRange.JPEG or frame.format.name == "yuvj420p"
    return _full_range(*(plane_rows(frame, index, np.dtype(np.uint8)) for index in range(3)), frame.width, is_full)


@compiled_nogil
def _full_range(
    luma: np.ndarray, blue: np.ndarray, red: np.ndarray, width: int, is_full: bool
) -> tuple[np.ndarray, ...]:
    black, luma_gain, chroma_gain = (0, 1.0, 1.0) if is_full else (16, 255 / 219, 255 / 224)
    chroma = (width + 1) // 2, chroma_gain, 128 * (1 - chroma_gain)
    return _scaled(luma, width, luma_gain, -black * luma_gain), _scaled(red, *chroma), _scaled(blue, *chroma)


@compiled
def _scaled(rows: np.ndarray, width: int, gain: float, offset: float) -> np.ndarray:
    out = np.empty((len(rows), width), np.uint8)
    for y in range(len(rows)):
        for x in range(width):
            value = np.float32(gain) * np.float32(rows[y, x]) + np.float32(offset + 0.5)
            out[y, x] = np.int32(min(max(value, np.float32(0)), np.float32(255)))
    return out


def rgb_from_yuv_matrix(count: int, bits: int, matrix: int, colour_range: int) -> np.ndarray:
    """The same conversion as a (count, count + 1) affine map, for three channels or four."""
    red, blue = LUMA_WEIGHTS.get(matrix, LUMA_WEIGHTS[BT709_MATRIX])
    green, top, unit = 1 - red - blue, 2**bits - 1, 2 ** (bits - 8)
    black, luma_span, chroma_span = (
        (0, top, top) if colour_range == ColorRange.JPEG else unit * np.array([16, 219, 224])
    )
    mix = np.eye(4)
    mix[:3, :3] = [
        [1, 0, 2 * (1 - red)],
        [1, -2 * blue * (1 - blue) / green, -2 * red * (1 - red) / green],
        [1, 2 * (1 - blue), 0],
    ]
    mix = (65535 * mix / [luma_span, chroma_span, chroma_span, top])[:count, :count]
    zero = np.array([black, 128 * unit, 128 * unit, 0])[:count]
    return np.column_stack([mix, -mix @ zero])


def _dtype(frame: av.VideoFrame) -> np.dtype:
    kind = f"{'f' if is_float(frame) else 'u'}{-(-bit_depth(frame) // 8)}"
    return np.dtype((">" if frame.format.is_big_endian else "<") + kind)


def plane_rows(frame: av.VideoFrame, index: int, dtype: np.dtype) -> np.ndarray:
    plane = frame.planes[index]
    return np.frombuffer(memoryview(plane), dtype).reshape(plane.height, -1)
