"""An image as the planes of a movie's frame. Where it is still the footage, they hold the footage's own codes.

RGB cannot hold video levels below black or above white, and a round trip through it would soften subsampled colour.
"""

from dataclasses import dataclass

import av
import cv2
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorRange, ColorTrc

from planetrack.footage.description import Encoding
from planetrack.footage.planes import BT709_MATRIX, bit_depth, matrix_of, plane_rows, rgb_from_yuv_matrix
from planetrack.footage.reader import Picture


@dataclass(frozen=True, kw_only=True)
class ColourTags:
    """FFmpeg's numbers, as in `Encoding`."""

    colorspace: int = BT709_MATRIX
    color_range: int = ColorRange.MPEG
    color_primaries: int = ColorPrimaries.BT709
    color_trc: int = ColorTrc.BT709


@dataclass(frozen=True, eq=False)
class Retouched:
    """An image that differs from a picture of the footage only in places."""

    image: np.ndarray
    original: Picture
    encoding: Encoding


def holds_yuv_planes(encoding: Encoding, tags: ColourTags) -> bool:
    layout = encoding.pixel_format
    return layout.startswith("yuv") and not layout.endswith("be") and encoding.colorspace == tags.colorspace


def yuv_frame(content: np.ndarray | Retouched, layout: str, tags: ColourTags) -> av.VideoFrame:
    """An odd side gains a pixel. FFmpeg's own conversion is slower, and takes 65283 for the white of 16 bits."""
    image = _even(content.image if isinstance(content, Retouched) else content)
    frame = av.VideoFrame(image.shape[1], image.shape[0], layout)
    dtype = np.dtype(np.uint8 if bit_depth(frame) == 8 else np.uint16)
    planes = [plane_rows(frame, index, dtype)[:, : plane.width] for index, plane in enumerate(frame.planes)]
    from_rgb = np.linalg.inv(_to_rgb(len(planes), frame, tags.colorspace, tags.color_range))
    left, top, right, bottom, changed = 0, 0, frame.width, frame.height, None
    if isinstance(content, Retouched):
        assert content.original.image is not None
        _copy_stored(content, planes, from_rgb)
        after, before = (it.reshape(len(it), -1) for it in (image, _even(content.original.image)))
        differs = cv2.compare(after, before, cv2.CMP_NE)
        x, y, width, height = cv2.boundingRect(differs)
        left, right = x // image.shape[2] & ~1, (x + width - 1) // image.shape[2] + 2 & ~1
        top, bottom = y & ~1, y + height + 1 & ~1
        changed = differs.reshape(image.shape)[top:bottom, left:right]
    if right > left:
        colours = image[top:bottom, left:right, : len(planes)].astype(dtype, copy=False)
        matrix = from_rgb[:-1] * ([65535 / np.iinfo(image.dtype).max] * len(planes) + [1])
        mask = None if changed is None else cv2.transform(changed, np.ones((1, changed.shape[2])))
        for plane, channel in zip(planes, cv2.split(cv2.transform(colours, matrix)), strict=True):
            down, across = frame.height // plane.shape[0], frame.width // plane.shape[1]
            part = plane[top // down : bottom // down, left // across : right // across]
            where = True if mask is None else cv2.resize(mask, part.shape[::-1], interpolation=cv2.INTER_AREA) > 0
            np.copyto(part, cv2.resize(channel, part.shape[::-1], interpolation=cv2.INTER_AREA), where=where)
    frame.colorspace, frame.color_range = tags.colorspace, tags.color_range
    frame.color_primaries, frame.color_trc = tags.color_primaries, tags.color_trc
    return frame


def _copy_stored(content: Retouched, planes: list[np.ndarray], from_rgb: np.ndarray) -> None:
    """The footage's own planes: upright, and at the depth, range and subsampling of the new ones."""
    stored = content.original.stored
    assert stored is not None
    new_from_old = from_rgb @ _to_rgb(len(planes), stored, matrix_of(stored), stored.color_range)
    dtype = np.dtype(np.uint8 if bit_depth(stored) == 8 else np.uint16)
    for index, plane in enumerate(planes):
        old = plane_rows(stored, index, dtype)[:, : stored.planes[index].width]
        old = np.rot90(old, content.encoding.rotation // 90)[:, :: -1 if content.encoding.mirrored else 1]
        gain, offset = new_from_old[index, [index, -1]]
        if not np.allclose([gain, offset], [1, 0], atol=1e-6):
            old = cv2.addWeighted(old, gain, old, 0, offset, dtype=cv2.CV_8U if plane.itemsize == 1 else cv2.CV_16U)
        if old.shape != plane.shape and _even(old).shape == plane.shape:
            old = _even(old)
        plane[:] = old if old.shape == plane.shape else cv2.resize(old, plane.shape[::-1])


def _to_rgb(count: int, frame: av.VideoFrame, matrix: int, colour_range: int) -> np.ndarray:
    return np.vstack([rgb_from_yuv_matrix(count, bit_depth(frame), matrix, colour_range), np.eye(count + 1)[-1]])


def _even(image: np.ndarray) -> np.ndarray:
    below, beside = image.shape[0] % 2, image.shape[1] % 2
    return cv2.copyMakeBorder(image, 0, below, 0, beside, cv2.BORDER_REPLICATE) if below or beside else image
