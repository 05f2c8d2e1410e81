"""A movie of the footage with its track drawn on."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import islice
from pathlib import Path

import numpy as np

from planetrack.errors import FootageError
from planetrack.footage.reader import Footage
from planetrack.outputs import PathLike, check_outputs
from planetrack.render.movie import write_movie
from planetrack.render.overlay import draw_result
from planetrack.shot.track import Track
from planetrack.trackers.result import Result

SEQUENCE_RATE = Fraction(24)


def write_preview(track: Track, path: PathLike, *, progress: Callable[[Result], object] | None = None) -> None:
    """Read the track's footage again and write it, with the results drawn on, as .mp4, .mov or .mkv."""
    info = track.footage
    check_outputs([Path(path)], info.files())
    with Footage(info.path) as footage:
        if footage.info.size != info.size or footage.info.first_frame > track.results[0].frame:
            raise FootageError(f"{info.path} is no longer the footage that was tracked")
        frames = _drawn(footage, track, progress or (lambda _: None))
        write_movie(Path(path), frames, size=info.size, rate=info.rate or SEQUENCE_RATE, pixel_aspect=info.pixel_aspect)


def _drawn(
    footage: Footage, track: Track, progress: Callable[[Result], object]
) -> Iterator[tuple[np.ndarray, float | None]]:
    width, height = footage.info.size
    pictures = islice(footage, track.results[0].frame - footage.info.first_frame, None)
    # The track comes first, so that footage which breaks just after it is never read that far.
    for result, picture in zip(track, pictures, strict=False):
        image = np.zeros((height, width, 3), np.uint8) if picture.image is None else picture.image
        draw_result(image, result)
        yield image, picture.time
        progress(result)
