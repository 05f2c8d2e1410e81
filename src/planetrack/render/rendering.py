"""Rendering a track to a file, or opening a render to draw single frames."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from planetrack.render.base import Render
from planetrack.render.covering import Matte
from planetrack.render.kinds.blur import Blur
from planetrack.render.kinds.insert import Insert
from planetrack.render.kinds.overlay import Overlay
from planetrack.render.kinds.plot import plot_track
from planetrack.render.kinds.remove import Remove
from planetrack.render.kinds.views import Stabilize, StMap, Unwarp
from planetrack.render.options import KINDS, RenderOptions, kind_named
from planetrack.render.writers.images import CODECS, Numbering, write_png
from planetrack.render.writers.movie import CONTAINERS
from planetrack.render.writers.writing import Progress, write_as_images, write_as_movie
from planetrack.shot.delivery import delivered, delivery_notes
from planetrack.shot.track import Track, check_deliverable, checked_track, checked_tracks
from planetrack.support.errors import InputError
from planetrack.support.outputs import PathLike, atomic_output, check_outputs, check_suffix
from planetrack.support.threads import one_blas_thread

log = logging.getLogger(__name__)

RENDERS: dict[str, type[Render]] = {
    "insert": Insert,
    "remove": Remove,
    "blur": Blur,
    "stabilize": Stabilize,
    "unwarp": Unwarp,
    "matte": Matte,
    "stmap": StMap,
    "overlay": Overlay,
}
# These use every coarse frame: two show the track itself, and a blur covers more where it is in doubt.
WITH_COARSE = ("overlay", "plot", "blur")
# `blur` and `overlay` take several planes of one footage.
Tracks = Track | Sequence[Track]


def open_render(track: Tracks, kind: str, *, keep_coarse: bool = False, **options: Any) -> Render:
    """A render whose frames can be drawn one at a time, in any order.

    Args:
        keep_coarse: Use every coarse frame. Otherwise those that may be far off are treated as lost.
        options: The fields of `RenderOptions`.
    """
    if (kind := kind_named(kind)) not in RENDERS:
        reason = "a plot has no frames" if kind in KINDS else f"unknown render {kind!r}"
        raise InputError(f"{reason}: choose one of {', '.join(RENDERS)}")
    tracks = checked_tracks(track)
    if len(tracks) > 1 and not RENDERS[kind].takes_several:
        raise InputError(f"{kind} takes one plane at a time")
    for each in tracks:
        check_deliverable(each)
    tracks = [delivered(each, keep_coarse=keep_coarse or kind in WITH_COARSE) for each in tracks]
    return RENDERS[kind](tracks, RenderOptions(**options))


@one_blas_thread()
def preview_frame(track: Tracks, kind: str, frame: int, **options: Any) -> np.ndarray:
    """One frame of a render, as (H, W, 3 or 4) uint8 sRGB for a display.

    Each call surveys the shot. For many frames with the same options, keep an `open_render` and call its `preview`.
    """
    with open_render(track, kind, **options) as render:
        return render.preview(frame)


def render_notes(track: Track, kind: str, *, keep_coarse: bool = False) -> list[str]:
    """Which frames of a render are lost or coarse."""
    return delivery_notes(track, keep_coarse=keep_coarse or kind_named(kind) in WITH_COARSE)


@one_blas_thread()
def render_track(track: Tracks, kind: str, path: PathLike, *, progress: Progress | None = None, **options: Any) -> Path:
    """Write one of `KINDS` for every frame of a track, in the format that the name says.

    Args:
        progress: Called with each frame's result once it is drawn. Raise from it to cancel: nothing is then written.
        options: As for `open_render`.

    Returns:
        The file, or a sequence's pattern.
    """
    kind, path = kind_named(kind), Path(path)
    checked_tracks(track)
    suffix = check_suffix(path, {"plot": [".png"], "stmap": [".exr"]}.get(kind, [*CONTAINERS, *CODECS]))
    if options.get("alone") and suffix in CONTAINERS.keys() - {".mov"}:
        raise InputError("H.264 has no alpha: write the insert alone as .mov, or as a sequence")
    if kind == "plot":
        check_outputs([path], (track := checked_track(track)).files())
        check_deliverable(track)
        write_png(path, plot_track(track))
        return path
    numbering = None if suffix in CONTAINERS else Numbering.of(path)
    output = numbering.output() if numbering else atomic_output(path, sole=True)
    with output as scratch, open_render(track, kind, **options) as render:
        if isinstance(scratch, Path):
            check_outputs([path], render.inputs)
            write_as_movie(render, scratch, progress)
        else:
            names = Numbering.of(path)
            check_outputs(
                {*names.existing(), *map(names.file, range(render.span[0], render.span[1] + 1))}, render.inputs
            )
            write_as_images(render, scratch, progress)
        for note in render.notes():
            log.log(logging.WARNING if kind == "blur" else logging.INFO, "%s", note)
    return numbering.pattern if numbering else path


def write_preview(track: Tracks, path: PathLike, *, progress: Progress | None = None) -> None:
    """The `overlay` render, as a movie. Several planes of one footage are all drawn, on the first one's frames."""
    check_suffix(Path(path), CONTAINERS)
    render_track(track, "overlay", path, progress=progress, frames=checked_tracks(track)[0].span)
