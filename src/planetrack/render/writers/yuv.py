"""Images as the YUV planes of a movie's frame, without losing the plate's own codes.

Integer RGB cannot hold video levels below black or above white, and a round trip through it softens subsampled colour.
"""

from dataclasses import dataclass, replace

import av
import cv2
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorRange, ColorTrc

from planetrack.footage.description import Encoding
from planetrack.footage.planes import BT709_MATRIX, bit_depth, matrix_of, plane_rows, rgb_from_yuv_matrix
from planetrack.footage.reader import Picture
from planetrack.render.warp import Window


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


def unclipped(picture: Picture, encoding: Encoding) -> Picture:
    """With its image as float32 RGB or RGBA in which 0 is black and 1 is white, and levels beyond them are kept."""
    if (stored := picture.stored) is None:
        return picture
    luma, *others = _planes(stored)
    # A subsampled plane of an odd size covers half a sample more than the picture.
    full = (
        cv2.resize(plane, None, fx=round(stored.width / plane.shape[1]), fy=round(stored.height / len(plane)))
        for plane in others
    )
    yuv = cv2.merge([luma, *(plane[: stored.height, : stored.width] for plane in full)])
    to_rgb = _to_rgb(yuv.shape[2], stored, matrix_of(stored), stored.color_range)[:-1] / 65535
    return replace(picture, image=cv2.transform(_upright(yuv, encoding).astype(np.float32, "C"), to_rgb))


def yuv_frame(content: np.ndarray | Retouched, layout: str, tags: ColourTags) -> av.VideoFrame:
    """From integers, or from floats as `unclipped` gives them. An odd side gains a pixel.

    FFmpeg's own conversion is slower, and takes 65283 for the white of 16 bits.
    """
    image = _even(content.image if isinstance(content, Retouched) else content)
    frame = av.VideoFrame(image.shape[1], image.shape[0], layout)
    frame.colorspace, frame.color_range = tags.colorspace, tags.color_range
    frame.color_primaries, frame.color_trc = tags.color_primaries, tags.color_trc
    planes = _planes(frame)
    from_rgb = np.linalg.inv(_to_rgb(len(planes), frame, tags.colorspace, tags.color_range))
    box, changed = Window(0, 0, frame.width, frame.height), None
    if isinstance(content, Retouched):
        assert content.original.image is not None
        _copy_stored(content, planes, from_rgb)
        box, changed = _changes(image, _even(content.original.image))
        if not changed.size:
            return frame
    is_float = image.dtype == np.float32
    matrix = from_rgb[:-1] * ([65535 / (1 if is_float else np.iinfo(image.dtype).max)] * len(planes) + [1])
    colours = box.of(image)[..., : len(planes)]
    codes = cv2.transform(colours.astype(np.promote_types(image.dtype, planes[0].dtype), copy=False), matrix)
    if is_float:
        codes = np.rint(codes.clip(0, 2 ** bit_depth(frame) - 1)).astype(planes[0].dtype)
    for plane, channel in zip(planes, cv2.split(codes), strict=True):
        down, across = frame.height // plane.shape[0], frame.width // plane.shape[1]
        part = plane[box.top // down : box.bottom // down, box.left // across : box.right // across]
        values = cv2.resize(channel, part.shape[::-1], interpolation=cv2.INTER_AREA)
        if changed is None:
            part[:] = values
        else:
            cv2.copyTo(values, cv2.resize(changed, part.shape[::-1], interpolation=cv2.INTER_AREA), part)
    return frame


def _changes(image: np.ndarray, original: np.ndarray) -> tuple[Window, np.ndarray]:
    """A box with even sides around the pixels that differ, and a uint8 mask of them inside it."""
    differs = cv2.compare(image.reshape(len(image), -1), original.reshape(len(image), -1), cv2.CMP_NE)
    (x, y, width, height), count = cv2.boundingRect(differs), image.shape[2]
    box = Window(x // count & ~1, y & ~1, (x + width - 1) // count + 2 & ~1, y + height + 1 & ~1)
    inside = box.of(differs.reshape(image.shape))
    return box, cv2.transform(inside, np.ones((1, count))) if inside.size else inside[..., 0]


def _copy_stored(content: Retouched, planes: list[np.ndarray], from_rgb: np.ndarray) -> None:
    """The footage's own planes: upright, and at the depth, range and subsampling of the new ones."""
    stored = content.original.stored
    assert stored is not None
    new_from_old = from_rgb @ _to_rgb(len(planes), stored, matrix_of(stored), stored.color_range)
    for index, (plane, old) in enumerate(zip(planes, _planes(stored), strict=False)):
        old, (gain, offset) = _upright(old, content.encoding), new_from_old[index, [index, -1]]
        if not np.allclose([gain, offset], [1, 0], atol=1e-6):
            old = cv2.addWeighted(old, gain, old, 0, offset, dtype=cv2.CV_8U if plane.itemsize == 1 else cv2.CV_16U)
        if old.shape != plane.shape and _even(old).shape == plane.shape:
            old = _even(old)
        plane[:] = old if old.shape == plane.shape else cv2.resize(old, plane.shape[::-1])


def _planes(frame: av.VideoFrame) -> list[np.ndarray]:
    dtype = np.dtype(np.uint8 if bit_depth(frame) == 8 else np.uint16)
    return [plane_rows(frame, index, dtype)[:, : plane.width] for index, plane in enumerate(frame.planes)]


def _upright(image: np.ndarray, encoding: Encoding) -> np.ndarray:
    return np.rot90(image, encoding.rotation // 90)[:, :: -1 if encoding.mirrored else 1]


def _to_rgb(count: int, frame: av.VideoFrame, matrix: int, colour_range: int) -> np.ndarray:
    return np.vstack([rgb_from_yuv_matrix(count, bit_depth(frame), matrix, colour_range), np.eye(count + 1)[-1]])


def _even(image: np.ndarray) -> np.ndarray:
    below, beside = image.shape[0] % 2, image.shape[1] % 2
    return cv2.copyMakeBorder(image, 0, below, 0, beside, cv2.BORDER_REPLICATE) if below or beside else image
