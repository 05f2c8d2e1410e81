"""What every kind of render has in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Self

import numpy as np

from planetrack.footage.ahead import ReadAhead
from planetrack.footage.description import SEQUENCE_RATE
from planetrack.footage.reader import Footage, Picture
from planetrack.render.colour import SRGB, for_display, from_fraction, space_of
from planetrack.render.options import RenderOptions
from planetrack.render.placement import Placement
from planetrack.shot.track import Track
from planetrack.support.errors import FootageError, InputError
from planetrack.trackers.base import LOST
from planetrack.trackers.result import Result

RENDER_AHEAD_FRAMES = 2


class Render(ABC):
    """One kind of picture for each frame of a track. It serves one thread at a time. Close it, or use `with`.

    Attributes:
        size: (width, height) of its pictures.
        pixel_aspect: Of its pictures.
        encoding: How the footage is stored.
        span: The first and last frame of `frames`.
        space: The footage's colour space.
        inputs: The files that it reads, which no output may replace.
    """

    # It makes float32 data, such as a matte, to which no colour curve applies.
    is_data = False
    # It keeps the footage's own depth and colours. Otherwise it draws on an 8-bit view.
    is_precise = True
    # It changes the footage only in places. `_draw` must then draw on a copy of the picture's image.
    is_retouch = False
    # It resamples the footage. `_draw` must then take a float image too, and keep values outside 0 to 1.
    is_warp = False
    # Whether `_draw` looks at the footage.
    reads_footage = True
    # Whether it draws all of `tracks`, over all their frames.
    takes_several = False

    def __init__(self, tracks: Sequence[Track], options: RenderOptions) -> None:
        self.tracks, self.options, track = tracks, options, tracks[0]
        self.track, self.placement = track, Placement(track)
        info = track.footage
        self.size, self.pixel_aspect = info.size, info.pixel_aspect
        with ExitStack() as self._resources:
            self.footage = footage = self._resources.enter_context(
                Footage(
                    track.footage_path(), precise=self.is_precise, deinterlace=False, rate=options.rate or info.rate
                )
            )
            first, last = min(each.span[0] for each in tracks), max(each.span[1] for each in tracks)
            if footage.info.size != info.size or footage.info.first_frame > first or footage.last_frame < last:
                raise FootageError(f"{info.path} is no longer the footage that was tracked")
            start, end = options.frames
            self.span = (
                self.result(first if start is None else start).frame,
                self.result(last if end is None else end).frame,
            )
            if self.span[0] > self.span[1]:
                raise InputError("frames {} to {} run backwards: give the earlier one first".format(*self.span))
            self.encoding, self.space = footage.encoding, space_of(footage, options.colorspace)
            self.rate = footage.info.rate or SEQUENCE_RATE
            self.inputs: list[Path] = [file for each in tracks for file in each.files()]
            self._prepare()
            self._resources = self._resources.pop_all()

    def frame(self, number: int) -> np.ndarray:
        """Any one frame: (H, W, 3 or 4) as from `Footage(precise=True)`, or float32 data."""
        time = self.result(number).time
        return self._draw(self.footage.frame(number) if self.reads_footage else Picture(number, time, None))

    def preview(self, number: int) -> np.ndarray:
        """The same as (H, W, 3 or 4) uint8 sRGB, for a display."""
        image = self.frame(number)
        if self.is_data:
            return from_fraction(np.dstack([image] * 3) if image.ndim == 2 else image, np.dtype(np.uint8))
        return for_display(image, self.space if self.is_precise else SRGB, np.dtype(np.uint8))

    def result(self, frame: int) -> Result:
        """That of the first plane which has the frame. Between two planes' frames, it is lost."""
        spans = np.array([each.span for each in self.tracks])
        if (holding := np.flatnonzero((spans[:, 0] <= frame) & (frame <= spans[:, 1]))).size:
            return self.tracks[holding[0]].at(frame)
        if not spans.min() <= frame <= spans.max():
            raise InputError(f"there is no frame {frame}: the track runs from {spans.min()} to {spans.max()}")
        return Result.from_estimate(LOST, self.track.keys[self.track.reference_frame], frame, None, size=self.size)

    def frames(self, convert: Callable[[Picture], Picture] | None = None) -> ReadAhead[tuple[Picture, np.ndarray]]:
        """Every frame in order, drawn a little ahead in another thread. The `Picture` gives its number and time.

        Args:
            convert: Changes each of the footage's pictures before it is drawn.
        """
        first, last = self.span
        pictures: Iterator[Picture]
        if self.reads_footage:
            pictures = self.footage.frames(first, last)
        else:
            pictures = (Picture(each.frame, each.time, None) for each in self.track if first <= each.frame <= last)
        drawn = ((picture, self._draw(convert(picture) if convert else picture)) for picture in pictures)
        return self._resources.enter_context(closing(ReadAhead(drawn, RENDER_AHEAD_FRAMES)))

    def notes(self) -> list[str]:
        """What the user should know of how it was made."""
        return []

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _prepare(self) -> None:  # noqa: B027
        """Check the options, and open what is needed."""

    @abstractmethod
    def _draw(self, picture: Picture) -> np.ndarray:
        """The picture's image may be drawn on."""

    def _image(self, picture: Picture) -> np.ndarray:
        """The picture's image, or black for a frame that a sequence skips."""
        if picture.image is not None:
            return picture.image
        like = self.footage.frame(self.footage.info.first_frame).image
        assert like is not None
        return np.zeros_like(like)

    def _found_frame(self, frame: int | None, purpose: str) -> int:
        """A frame that the user chose, or else the reference frame. It must have the plane."""
        if not np.isfinite(self.track.corners).any():
            raise InputError(f"{self.track.name!r} is lost in every frame")
        if frame is None:
            return self.placement.nearest_found(self.track.reference_frame)
        if self.track.at(frame).corners is None:
            raise InputError(f"the plane is lost in frame {frame}: choose another {purpose}")
        return frame
