"""A render's frames as a movie or a sequence that keeps all it can of the footage."""

from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from av.video.reformatter import ColorRange

from planetrack.footage.planes import BT709_MATRIX, LUMA_WEIGHTS
from planetrack.footage.reader import Picture
from planetrack.render.base import Render
from planetrack.render.colour import SRGB, as_fraction, for_display, from_fraction
from planetrack.render.kinds.views import StMap
from planetrack.render.writers.images import CODECS, Numbering, write_images
from planetrack.render.writers.metadata import Metadata
from planetrack.render.writers.movie import DELIVERY_H264, QUICK_H264, write_movie
from planetrack.render.writers.sound import Sound
from planetrack.render.writers.yuv import ColourTags, Retouched, holds_yuv_planes, unclipped
from planetrack.trackers.result import Result

Progress = Callable[[Result], object]
Frames = Iterator[tuple[Picture, np.ndarray]]


def write_as_movie(render: Render, path: Path, progress: Progress | None) -> None:
    encoding, footage, tags = render.encoding, render.footage, _tags(render)
    # Linear floats have no depth to keep, and H.264 of 8 bits plays everywhere.
    ten_bits = path.suffix.lower() == ".mov" or (render.is_precise and encoding.bit_depth > 8 and not encoding.is_float)
    (first, last), times, is_yuv = render.span, footage.times(), holds_yuv_planes(encoding, tags)
    start_s = 0.0 if times is None else float(times[first])
    keeps_levels = is_yuv and render.is_warp

    def content(picture: Picture, image: np.ndarray) -> np.ndarray | Retouched:
        if is_yuv and render.is_retouch and picture.image is not None:
            return Retouched(image, picture, encoding)
        if not keeps_levels:
            image = _converted(image, render, np.dtype("u2" if ten_bits else "u1"))
        return image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)

    frames = render.frames(partial(unclipped, encoding=encoding) if keeps_levels else None)
    ends = first == footage.info.first_frame, last == footage.last_frame
    write_movie(
        path,
        (
            (content(picture, image), None if times is None else float(times[picture.frame]) - start_s)
            for picture, image in _reported(frames, render, progress)
        ),
        size=render.size,
        rate=render.rate,
        pixel_aspect=render.pixel_aspect,
        h264=DELIVERY_H264 if render.is_precise else QUICK_H264,
        tags=tags,
        ten_bits=ten_bits,
        full_chroma=encoding.bit_depth > 10 or "444" in encoding.pixel_format,
        sound=Sound(footage.info.path, encoding.start_time + start_s, *ends) if encoding.has_audio else None,
        metadata=Metadata.of(footage, first, render.rate, same_light=_shows_footage(render)),
        first_field=encoding.first_field if render.is_retouch and not encoding.rotation else None,
    )


def write_as_images(render: Render, numbering: Numbering, progress: Progress | None) -> None:
    encoding, codec = render.encoding, CODECS[numbering.pattern.suffix.lower()]
    dtype: np.dtype
    if codec == "exr":
        # A half float holds 11 bits: enough for 10 of video, but not for the places in an ST map.
        half = not isinstance(render, StMap) and encoding.bit_depth <= (16 if encoding.is_float else 10)
        dtype, bits = np.dtype(np.float32), 16 if half else 32
    else:
        dtype = np.dtype("u2" if codec == "dpx" or (render.is_precise and encoding.bit_depth > 8) else "u1")
        bits = 10 if encoding.bit_depth <= 10 or encoding.is_float else 12 if encoding.bit_depth <= 12 else 16
    frames = _reported(render.frames(), render, progress)
    like_footage = codec == encoding.codec and _shows_footage(render)
    write_images(
        numbering,
        ((picture.frame, _converted(image, render, dtype)) for picture, image in frames),
        bits=bits,
        pixel_aspect=render.pixel_aspect,
        tags=None if render.is_data else _tags(render),
        originals=lambda frame: render.footage.file(frame) if like_footage else None,
        retouched=render.is_retouch,
    )


def _shows_footage(render: Render) -> bool:
    return render.is_precise and not render.is_data


def _reported(frames: Frames, render: Render, progress: Progress | None) -> Frames:
    for picture, image in frames:
        yield picture, image
        if progress:
            progress(render.result(picture.frame))


def _converted(image: np.ndarray, render: Render, dtype: np.dtype) -> np.ndarray:
    """In a file's own type. Floats are premultiplied light. Integers are straight, under the tagged curve."""
    if image.dtype == dtype:
        return image
    if (image.dtype, dtype) == (np.uint8, np.uint16):
        return np.multiply(image, 257, dtype=np.uint16)
    if render.is_data or np.float32 not in (image.dtype, dtype):
        return from_fraction(as_fraction(image), dtype)
    space, alpha = render.space if render.is_precise else SRGB, as_fraction(image[..., 3:])
    if dtype != np.float32:
        return for_display(image, space, dtype)
    light = space.light(np.ascontiguousarray(image[..., :3]))
    return np.dstack([light * alpha, alpha]) if alpha.size else light


def _tags(render: Render) -> ColourTags:
    """The footage's own, with a YUV matrix and range where it is RGB."""
    encoding = render.encoding
    if not _shows_footage(render) or encoding.is_float:
        return ColourTags()
    tags = ColourTags(**{field.name: getattr(encoding, field.name) for field in fields(ColourTags)})
    if tags.colorspace not in LUMA_WEIGHTS or not encoding.pixel_format.startswith("yuv"):
        return replace(tags, colorspace=BT709_MATRIX, color_range=ColorRange.MPEG)
    return replace(tags, color_range=tags.color_range or ColorRange.MPEG)
