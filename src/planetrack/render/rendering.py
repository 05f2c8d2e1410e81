"""Rendering a track to a file, or opening a render to draw single frames."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from av.video.reformatter import ColorRange, ColorTrc

from planetrack.blas import one_blas_thread
from planetrack.errors import InputError
from planetrack.footage.description import SEQUENCE_RATE
from planetrack.footage.planes import BT709_MATRIX, LUMA_WEIGHTS
from planetrack.footage.reader import Picture
from planetrack.outputs import PathLike, atomic_output, check_outputs, check_suffix
from planetrack.render.base import Render
from planetrack.render.colour import as_fraction, from_fraction, from_linear, to_linear
from planetrack.render.images import CODECS, Numbering, write_images, write_png
from planetrack.render.insert import Insert, Matte
from planetrack.render.movie import CONTAINERS, ColourTags, write_movie
from planetrack.render.options import KINDS, RenderOptions, kind_named
from planetrack.render.overlay import Overlay
from planetrack.render.plot import plot_track
from planetrack.render.sound import Sound
from planetrack.render.views import Stabilize, StMap, Unwarp
from planetrack.shot.delivery import delivered, delivery_notes
from planetrack.shot.track import Track, check_deliverable, checked_track
from planetrack.trackers.result import Result

RENDERS: dict[str, type[Render]] = {
    "insert": Insert,
    "stabilize": Stabilize,
    "unwarp": Unwarp,
    "matte": Matte,
    "stmap": StMap,
    "overlay": Overlay,
}
# These show the track itself, with every coarse frame.
REVIEWS = ("overlay", "plot")
Progress = Callable[[Result], object]


def open_render(track: Track, kind: str, *, keep_coarse: bool = False, **options: Any) -> Render:
    """A render whose frames can be drawn one at a time, in any order.

    Args:
        keep_coarse: Use every coarse frame. Otherwise those that may be far off are treated as lost.
        options: The fields of `RenderOptions`.
    """
    if (kind := kind_named(kind)) not in RENDERS:
        reason = "a plot has no frames" if kind in KINDS else f"unknown render {kind!r}"
        raise InputError(f"{reason}: choose one of {', '.join(RENDERS)}")
    check_deliverable(checked_track(track))
    return RENDERS[kind](delivered(track, keep_coarse=keep_coarse or kind in REVIEWS), RenderOptions(**options))


def render_notes(track: Track, kind: str, *, keep_coarse: bool = False) -> list[str]:
    """Which frames of a render are lost or coarse."""
    return delivery_notes(track, keep_coarse=keep_coarse or kind_named(kind) in REVIEWS)


@one_blas_thread()
def render_track(track: Track, kind: str, path: PathLike, *, progress: Progress | None = None, **options: Any) -> Path:
    """Write one of `KINDS` for every frame of a track, in the format that the name says.

    Args:
        progress: Called with each frame's result once it is drawn. Raise from it to cancel: nothing is then written.
        options: As for `open_render`.

    Returns:
        The file, or a sequence's pattern.
    """
    track, kind, path = checked_track(track), kind_named(kind), Path(path)
    suffix = check_suffix(path, {"plot": [".png"], "stmap": [".exr"]}.get(kind, [*CONTAINERS, *CODECS]))
    if kind == "plot":
        check_outputs([path], track.files())
        check_deliverable(track)
        write_png(path, plot_track(track))
        return path
    if suffix in CONTAINERS:
        with atomic_output(path, sole=True) as scratch, open_render(track, kind, **options) as render:
            check_outputs([path], render.inputs)
            _write_movie(render, scratch, progress)
        return path
    numbering = Numbering.of(path)
    with numbering.output() as scratches, open_render(track, kind, **options) as render:
        check_outputs({*numbering.existing(), *map(numbering.file, track.frames.tolist())}, render.inputs)
        _write_images(render, scratches, progress)
    return numbering.pattern


@one_blas_thread()
def write_preview(track: Track | Sequence[Track], path: PathLike, *, progress: Progress | None = None) -> None:
    """The `overlay` render, as a movie. Several planes of one footage are all drawn, on the first one's frames."""
    check_suffix(path := Path(path), CONTAINERS)
    first, *others = [track] if isinstance(track, Track) else map(checked_track, track)
    if any(other.footage != first.footage for other in others):
        raise InputError("the tracks in one preview must be of the same footage")
    for each in (first, *others):
        check_deliverable(each)
    with atomic_output(path, sole=True) as scratch, Overlay(first, RenderOptions()) as render:
        render.others = others
        check_outputs([path], [file for each in (first, *others) for file in each.files()])
        _write_movie(render, scratch, progress)


def _write_movie(render: Render, path: Path, progress: Progress | None) -> None:
    encoding, track, prores = render.encoding, render.track, path.suffix.lower() == ".mov"
    # Linear floats have no depth to keep, and H.264 of 8 bits plays everywhere.
    deep = prores or (render.is_precise and encoding.bit_depth > 8 and not encoding.is_float)
    first, last = track.results[0].frame, track.results[-1].frame
    times = render.footage.times()
    start_s = 0.0 if times is None else float(times[first - render.footage.info.first_frame])
    ends = first == render.footage.info.first_frame, last == render.footage.last_frame
    frames = (
        (
            image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2RGB),
            None if times is None else float(times[picture.frame - render.footage.info.first_frame]) - start_s,
        )
        for picture, image in _stored(render, np.dtype(np.uint16 if deep else np.uint8), progress)
    )
    write_movie(
        path,
        frames,
        size=render.size,
        rate=track.footage.rate or SEQUENCE_RATE,
        pixel_aspect=render.pixel_aspect,
        tags=_tags(render),
        full_chroma=encoding.bit_depth > 10 or "444" in encoding.pixel_format,
        sound=Sound(track.footage.path, encoding.start_time + start_s, *ends) if encoding.has_audio else None,
    )


def _write_images(render: Render, numbering: Numbering, progress: Progress | None) -> None:
    encoding, exr = render.encoding, numbering.pattern.suffix.lower() == ".exr"
    dtype = np.float32 if exr else np.uint16 if render.is_precise and encoding.bit_depth > 8 else np.uint8
    frames = ((picture.frame, image) for picture, image in _stored(render, np.dtype(dtype), progress))
    # A half float holds 11 bits: enough for 10 of video, but not for the places in an ST map.
    half = not isinstance(render, StMap) and encoding.bit_depth <= (16 if encoding.is_float else 10)
    tags = None if exr or render.is_data else _tags(render)
    write_images(numbering, frames, half=half, pixel_aspect=render.pixel_aspect, tags=tags)


def _stored(render: Render, dtype: np.dtype, progress: Progress | None) -> Iterator[tuple[Picture, np.ndarray]]:
    """The frames in a file's own type. Floats are linear light, and integers are under the curve that is tagged."""
    transfer = _tags(render).color_trc
    for picture, image in render.frames():
        if image.dtype == dtype:
            yield picture, image
        elif render.is_data or np.float32 not in (image.dtype, dtype):
            yield picture, from_fraction(as_fraction(image), dtype)
        else:
            colours = from_linear(to_linear(np.ascontiguousarray(image[..., :3]), transfer), transfer, dtype)
            yield picture, np.dstack([colours, from_fraction(as_fraction(image[..., 3:]), dtype)])
        if progress:
            progress(render.track.at(picture.frame))


def _tags(render: Render) -> ColourTags:
    """The footage's own, with a YUV matrix and range where it is RGB."""
    encoding = render.encoding
    if render.is_data or not render.is_precise:
        return ColourTags()
    tags = ColourTags(**{field.name: getattr(encoding, field.name) for field in fields(ColourTags)})
    if encoding.is_float:
        tags = replace(tags, color_trc=ColorTrc.BT709)
    if tags.colorspace not in LUMA_WEIGHTS or not encoding.pixel_format.startswith("yuv"):
        return replace(tags, colorspace=BT709_MATRIX, color_range=ColorRange.MPEG)
    return replace(tags, color_range=tags.color_range or ColorRange.MPEG)
