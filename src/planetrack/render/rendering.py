"""Rendering a track to a file, or opening a render to draw single frames."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from planetrack.blas import one_blas_thread
from planetrack.errors import InputError
from planetrack.outputs import PathLike, atomic_output, check_outputs, check_suffix
from planetrack.render.base import Render
from planetrack.render.images import CODECS, Numbering, write_png
from planetrack.render.insert import Insert, Matte
from planetrack.render.movie import CONTAINERS
from planetrack.render.options import KINDS, RenderOptions, kind_named
from planetrack.render.overlay import Overlay
from planetrack.render.plot import plot_track
from planetrack.render.views import Stabilize, StMap, Unwarp
from planetrack.render.writing import Progress, write_as_images, write_as_movie
from planetrack.shot.delivery import delivered, delivery_notes
from planetrack.shot.track import Track, check_deliverable, checked_track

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
            write_as_movie(render, scratch, progress)
        return path
    numbering = Numbering.of(path)
    with numbering.output() as scratches, open_render(track, kind, **options) as render:
        check_outputs({*numbering.existing(), *map(numbering.file, track.frames.tolist())}, render.inputs)
        write_as_images(render, scratches, progress)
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
        write_as_movie(render, scratch, progress)
