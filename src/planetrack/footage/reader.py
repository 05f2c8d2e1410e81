"""Reading a clip of either kind from start to end."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np

from planetrack.errors import FootageError
from planetrack.footage.ahead import ReadAhead
from planetrack.footage.limits import check_size
from planetrack.footage.movie import Movie
from planetrack.footage.pixels import RgbConverter
from planetrack.footage.sequence import Sequence, images_beside, is_sequence
from planetrack.outputs import PathLike

log = logging.getLogger(__name__)

# Enough pictures to keep the decoder busy while a method starts or meets a slow frame: 17 at 720p, 2 at 4K.
READ_AHEAD_BYTES = 48_000_000
READ_AHEAD_FRAMES = (2, 32)


@dataclass(frozen=True, kw_only=True)
class FootageInfo:
    path: Path  # Absolute.
    size: tuple[int, int]  # (width, height), upright, in stored pixels.
    rate: Fraction | None  # Frames a second. A sequence has none.
    pixel_aspect: Fraction  # A pixel's width over its height.
    first_frame: int

    def files(self) -> list[Path]:
        """The files that no output may replace."""
        return images_beside(self.path) if is_sequence(self.path) and self.path.exists() else [self.path]


@dataclass(frozen=True, eq=False)
class Picture:
    frame: int  # The footage's own number.
    time: float | None  # Seconds since the first frame. A sequence has none.
    image: np.ndarray | None  # (H, W, 3) uint8 RGB, the caller's to keep; None for a frame missing from a sequence.


class Footage(Iterator[Picture]):
    """A movie, a folder of numbered images or one of those images, read once from its start.

    Decoding runs ahead in a thread from the moment of opening, so close it or use it in a `with` block.
    Iterating raises FootageError at a frame that is broken or changes size.
    """

    def __init__(self, path: PathLike) -> None:
        self._path = path = Path(path)
        with ExitStack() as resources:
            try:
                path.stat()
                self._source = Sequence(path) if is_sequence(path) else Movie(path)
            except OSError as error:
                raise FootageError(f"cannot read {path}: {error.strerror}") from error
            resources.callback(self._source.close)
            self.expected_frames = self._source.expected_frames
            pictures = self._pictures()
            first = next(pictures, None)
            if first is None or first.image is None:
                raise FootageError(f"cannot read {path}: it holds no frames")
            depth = int(np.clip(READ_AHEAD_BYTES // first.image.nbytes, *READ_AHEAD_FRAMES))
            self._ahead = ReadAhead(chain([first], pictures), depth)
            resources.callback(self._ahead.close)
            self._resources = resources.pop_all()

    def __next__(self) -> Picture:
        return next(self._ahead)

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> "Footage":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _pictures(self) -> Iterator[Picture]:
        convert, number = None, self._source.first_frame
        try:
            for decoded in self._source.decode():
                image = None
                if decoded.picture is not None:
                    convert = convert or self._describe(decoded.picture)
                    image = convert(decoded.picture)
                    if (size := image.shape[1::-1]) != self.info.size:
                        raise FootageError("the size changes from {} x {} to {} x {}".format(*self.info.size, *size))
                yield Picture(decoded.frame, decoded.time, image)
                number = decoded.frame + 1
        except (av.FFmpegError, FootageError) as error:
            reason = f"it cannot be decoded ({error.strerror})" if isinstance(error, av.FFmpegError) else error
            raise FootageError(f"{self._path} breaks at frame {number}: {reason}") from error

    def _describe(self, first: av.VideoFrame) -> RgbConverter:
        """Set `info` from the first frame, which alone knows the rotation, and return the clip's converter."""
        convert, aspect = RgbConverter(first), self._source.pixel_aspect
        size = (first.height, first.width) if convert.swaps_axes else (first.width, first.height)
        check_size(size, "the picture", FootageError)
        if first.interlaced_frame:
            log.warning("the footage is interlaced: deinterlace it first, or fast motion will track poorly")
        self.info = FootageInfo(
            path=self._path.absolute(),
            size=size,
            rate=self._source.rate,
            pixel_aspect=1 / aspect if convert.swaps_axes else aspect,
            first_frame=self._source.first_frame,
        )
        return convert
