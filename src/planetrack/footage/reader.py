"""Reading a clip of either kind: all of it, a range in either direction, or any one frame."""

import logging
import os
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from copy import copy
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from threading import Lock
from weakref import WeakSet

import av
import numpy as np

from planetrack.footage.address import URL, public_name
from planetrack.footage.ahead import ReadAhead
from planetrack.footage.description import Encoding, FootageInfo
from planetrack.footage.fields import first_field
from planetrack.footage.limits import check_size, checked_pixel_aspect, checked_rate, is_mistimed
from planetrack.footage.movie import Movie
from planetrack.footage.pixels import RgbConverter
from planetrack.footage.planes import bit_depth, has_alpha, is_float, matrix_of
from planetrack.footage.sequence import Sequence, is_pattern, is_sequence
from planetrack.footage.source import Decoded, Source
from planetrack.support.errors import FootageError, InputError
from planetrack.support.outputs import PathLike
from planetrack.support.ranges import Range, describe_ranges

log = logging.getLogger(__name__)

# Enough pictures to keep the decoder busy while a method starts or meets a slow frame: 17 at 720p, 2 at 4K.
READ_AHEAD_BYTES = 48_000_000
READ_AHEAD_FRAMES = (2, 32)
# Planar pictures go to the tracker, which has a queue of its own.
PLANAR_AHEAD_FRAMES = 4
# Our own outputs, which are easily given in its place.
NOT_FOOTAGE = {
    ".csv": "is a table, not footage, so give the movie or the frames or, to correct a track, its .json file",
    ".json": 'is JSON, not footage, so give the movie or the frames, which a track file names under "footage"',
}


@dataclass(frozen=True, eq=False)
class Picture:
    frame: int  # The footage's own number.
    time: float | None  # Seconds since the first frame. A sequence has none.
    image: np.ndarray | None  # (H, W, 3) uint8 RGB unless `precise`, the caller's to keep; None for a missing frame.
    stored: av.VideoFrame | None = None  # With `precise`, the frame as it was decoded. Do not write to it.


class PlanarPicture(Picture):
    """A picture as uint8 Y, Cr and Cb planes. Its image is made only if it is read."""

    planes: tuple[np.ndarray, ...]
    _convert: Callable[[], np.ndarray]

    def __init__(self, decoded: Decoded, planes: tuple[np.ndarray, ...], convert: Callable[[], np.ndarray]) -> None:
        vars(self).update(frame=decoded.frame, time=decoded.time, planes=planes, _convert=convert)

    @cached_property
    def image(self) -> np.ndarray:
        return self._convert()


class Footage(Iterator[Picture]):
    """A movie, or numbered images given as their folder, a pattern such as `shot.####.exr`, or one of them.

    Iterate over it to read it once from its start, call `frames` for a range in either direction, or call `frame`.
    All three give the same pictures for the same numbers, and raise FootageError at a frame that is broken or changes
    size. Decoding runs ahead in threads, so close it or use it in a `with` block.

    Args:
        path: The footage.
        precise: Give images for rendering, not for tracking: upright RGB, or RGBA if `encoding.has_alpha`, with no tone
            curve. They are uint8 up to 8 bits, uint16 scaled to 65535 up to 16, and float32, untouched, for floats.
        deinterlace: Make the image of an interlaced frame from its first field alone, at full size, as tracking needs.
            `precise` images are always whole.
        pixel_aspect: A pixel's width over its height in the upright picture, in place of what the file says.
        rate: Frames a second, for a sequence. A movie keeps its own.
        still: The path is one image, to be read alone as frame 0, whatever its name.

    Attributes:
        info: Size, rate, pixel aspect and first frame.
        encoding: Codec, bit depth, colour tags and time base.
        expected_frames: The container's own count, which may be wrong: for progress bars. `last_frame` is exact.
    """

    def __init__(
        self,
        path: PathLike,
        *,
        precise: bool = False,
        deinterlace: bool = True,
        pixel_aspect: Fraction | float | None = None,
        rate: Fraction | float | None = None,
        still: bool = False,
    ) -> None:
        if not isinstance(path, str | os.PathLike):
            hint = "for images in memory use a Tracker, and for a camera track_live"
            raise InputError(f"footage is the path of a movie or a sequence, not a {type(path).__name__}: {hint}")
        self._path, self._lock = Path(path), Lock()
        self._passes: WeakSet[ReadAhead[Picture]] = WeakSet()
        self._whole: Iterator[Picture] | None = None
        self._steady = self._intact = True
        self._precise, given_rate = precise, None if rate is None else checked_rate(rate)
        override = None if pixel_aspect is None else checked_pixel_aspect(pixel_aspect)
        self._source = source = _open(self._path, still)
        first = source.opening.picture
        assert first is not None
        self._convert = convert = RgbConverter(first, precise=precise, deinterlace=deinterlace, samples=source.samples)
        try:
            check_size(convert.size, "the picture", FootageError)
        except FootageError:
            source.close()
            raise
        self.expected_frames = source.expected_frames
        self.info = FootageInfo(
            path=self._path.absolute(),
            size=convert.size,
            rate=(given_rate if is_sequence(self._path) else None) or source.rate,
            pixel_aspect=override or (1 / source.pixel_aspect if convert.swaps_axes else source.pixel_aspect),
            first_frame=source.first_frame,
        )
        self.encoding = _encoding(source, first, convert)
        if missing := source.missing():
            log.warning("frames missing from the sequence: %s", describe_ranges(missing))

    @property
    def last_frame(self) -> int:
        """The exact number of the last frame. A movie is scanned once, without decoding where its timestamps allow."""
        return self._source.last_frame

    def times(self) -> np.ndarray | None:
        """Every frame's `Picture.time`, from the same scan as `last_frame`. None for a sequence."""
        return self._source.times()

    def file(self, number: int) -> Path | None:
        """The file that holds a frame. None for one that a sequence skips."""
        return self._source.file(number)

    def missing_frames(self) -> list[Range]:
        """The runs of numbers that a sequence skips."""
        return self._source.missing()

    def damage(self) -> str | None:
        """Why the movie ends at `last_frame` before it should, as far as the scan can tell; None if it is whole."""
        return self._source.damage()

    def frames(
        self, first: int | None = None, last: int | None = None, *, backwards: bool = False, planar: bool = False
    ) -> ReadAhead[Picture]:
        """Frames `first` to `last`, both included, in bounded memory; with `backwards`, from `last` down to `first`.

        The numbers are the footage's own, and default to its ends. A `last` past the end means the end. Each call is
        a pass of its own, which starts decoding at once. To leave one early, `close()` it, or close the footage.
        With `planar`, 8-bit 4:2:0 video comes as `PlanarPicture`.

        Raises:
            InputError: The footage has no frame `first`, or `last` comes before it.
        """
        first = self.info.first_frame if first is None else first
        self._check(first)
        if last is not None and last < first:
            raise InputError(f"frames {first} to {last} run backwards: give the earlier one first")
        if backwards:
            last = self.last_frame if last is None else min(last, self.last_frame)
            pictures = self._pictures(self._source.backwards(first, last), last, -1, planar)
        else:
            pictures = self._pictures(self._source.forwards(first, last), first, 1, planar)
        width, height = self.info.size
        depth = int(np.clip(READ_AHEAD_BYTES // (width * height * self._convert.pixel_bytes), *READ_AHEAD_FRAMES))
        self._passes.add(ahead := ReadAhead(pictures, min(depth, PLANAR_AHEAD_FRAMES) if planar else depth))
        return ahead

    def frame(self, number: int) -> Picture:
        """Any one frame, from any thread. Its neighbours then come quickly, as a viewer needs.

        Raises:
            InputError: The footage has no such frame.
        """
        self._check(number)
        with self._lock, _breaking(self._path, number):
            return self._picture(self._source.frame(number), self._convert)

    def __next__(self) -> Picture:
        self._whole = self._whole or self.frames()
        return next(self._whole)

    def close(self) -> None:
        self._whole = iter(())
        for ahead in list(self._passes):
            ahead.close()
        with self._lock:
            self._source.close()

    def __enter__(self) -> "Footage":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _check(self, number: int) -> None:
        first = self.info.first_frame
        if number != first and not first <= number <= self.last_frame:
            why = f", where {self.damage()}" if self.damage() else ""
            raise InputError(f"there is no frame {number}: {self._path} runs from {first} to {self.last_frame}{why}")

    def _pictures(
        self, frames: Generator[Decoded, None, None], number: int, step: int, planar: bool
    ) -> Generator[Picture, None, None]:
        convert = copy(self._convert)
        with closing(frames):
            while True:
                with _breaking(self._path, number):
                    if (decoded := next(frames, None)) is None:
                        return
                    picture = self._picture(decoded, convert, planar)
                self._watch_rate(picture)
                yield picture
                number += step

    def _watch_rate(self, picture: Picture) -> None:
        if self._steady and picture.time is not None and is_mistimed(picture.frame, picture.time, self.info.rate):
            self._steady = False
            log.warning("the frame rate varies: a program that retimes the clip will number its frames differently")

    def _picture(self, decoded: Decoded, convert: RgbConverter, planar: bool = False) -> Picture:
        if decoded.picture is not None and decoded.picture.is_corrupt and self._intact:
            self._intact = False
            log.warning("frame %d is damaged, and the decoder has guessed at part of it", decoded.frame)
        if (stored := decoded.picture) is None:
            return Picture(decoded.frame, decoded.time, None)
        if (size := convert.size_of(stored)) != self.info.size:
            raise FootageError("the size changes from {} x {} to {} x {}".format(*self.info.size, *size))
        if planar and (planes := convert.planes(stored)):
            return PlanarPicture(decoded, planes, lambda: copy(convert)(stored))
        return Picture(decoded.frame, decoded.time, convert(stored), stored if self._precise else None)


@contextmanager
def _breaking(path: Path, frame: int) -> Iterator[None]:
    try:
        yield
    except (av.FFmpegError, FootageError) as error:
        reason = f"it cannot be decoded ({error.strerror})" if isinstance(error, av.FFmpegError) else error
        raise FootageError(f"{path} breaks at frame {frame}: {reason}") from error


def _open(path: Path, still: bool) -> Source:
    if URL.match(str(path)):
        raise FootageError(f"{public_name(path)} is a stream, not a file: it can only be tracked live")
    try:
        (path.parent if is_pattern(path) else path).stat()
        if path.suffix.lower() in NOT_FOOTAGE and path.is_file():
            raise FootageError(f"cannot read {path}: it {NOT_FOOTAGE[path.suffix.lower()]}")
        return Sequence(path, still=still) if is_sequence(path) else Movie(path)
    except OSError as error:
        raise FootageError(f"cannot read {path}: {error.strerror}") from error
    except av.FFmpegError as error:
        raise FootageError(f"cannot read {path}: its first frame cannot be decoded ({error.strerror})") from error


def _encoding(source: Source, first: av.VideoFrame, convert: RgbConverter) -> Encoding:
    return Encoding(
        codec=source.codec,
        pixel_format=first.format.name,
        bit_depth=bit_depth(first),
        is_float=is_float(first),
        has_alpha=has_alpha(first),
        colorspace=matrix_of(first),
        color_range=first.color_range,
        color_primaries=first.color_primaries,
        color_trc=first.color_trc,
        time_base=source.time_base,
        start_time=source.start_time,
        has_audio=source.has_audio,
        first_field=first_field(first),
        rotation=convert.rotation,
        mirrored=convert.mirrored,
    )
