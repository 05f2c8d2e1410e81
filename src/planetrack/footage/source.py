"""What a movie and an image sequence have in common."""

from abc import ABC, abstractmethod
from collections.abc import Generator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition

from planetrack.footage.limits import check_size
from planetrack.support.cores import usable_cores
from planetrack.support.errors import FootageError
from planetrack.support.ranges import Range

# Each decoding thread holds frames of its own, and more than this outrun any tracker.
DECODER_THREADS = min(usable_cores(), 4)
# A stream with less than this share of another's frames holds stills, as the larger one of a motion photo does.
STILLS_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class Decoded:
    frame: int
    time: float | None
    picture: av.VideoFrame | None  # None for a number that a sequence skips.


class Source(ABC):
    """Frames as the decoder gives them. Every pass opens the files anew, so several may run at once."""

    first_frame: int = 0
    codec: str = ""
    rate: Fraction | None = None
    time_base: Fraction | None = None
    start_time: float = 0.0
    pixel_aspect: Fraction = Fraction(1)  # As stored, before any rotation.
    has_audio: bool = False
    expected_frames: int | None = None  # For progress only: containers get it wrong.
    opening: Decoded  # The first frame.

    @property
    @abstractmethod
    def last_frame(self) -> int: ...

    @abstractmethod
    def forwards(self, first: int, last: int | None) -> Generator[Decoded, None, None]:
        """Raises FootageError, or one of PyAV's errors, at the frame that is broken."""

    @abstractmethod
    def backwards(self, first: int, last: int) -> Generator[Decoded, None, None]:
        """The same frames, from `last` down to `first`."""

    @abstractmethod
    def frame(self, number: int) -> Decoded: ...

    @abstractmethod
    def file(self, number: int) -> Path | None: ...

    def times(self) -> np.ndarray | None:
        return None

    def missing(self) -> list[Range]:
        return []

    def damage(self) -> str | None:
        """What is known to be wrong after the last frame."""
        return None

    def samples(self) -> list[av.VideoFrame]:
        """A few pictures that stand for the whole shot, the same whichever part of it is read."""
        return [self.opening.picture] if self.opening.picture else []

    def close(self) -> None:  # noqa: B027
        """Release any open file."""


def open_video(path: Path, options: dict[str, str] | None = None) -> tuple[InputContainer, av.VideoStream]:
    """Open a movie or an image, and choose its real picture stream."""
    try:
        # FFmpeg would read `take:1.mp4` as a protocol were it not absolute.
        container = av.open(path.absolute(), container_options=options)
    except av.FFmpegError as error:
        reason = error.strerror if isinstance(error, OSError) else "it is damaged, or is not a movie or an image"
        raise FootageError(f"cannot read {path}: {reason}") from error
    try:
        return container, video_stream(container, str(path))
    except FootageError:
        container.close()
        raise


def video_stream(container: InputContainer, name: str) -> av.VideoStream:
    # FFmpeg offers cover art as a video stream, and plays any text file as "ansi" video.
    streams = [
        stream
        for stream in container.streams.video
        if stream.codec_context is not None
        and stream.codec_context.name != "ansi"
        and not stream.disposition & Disposition.attached_pic
    ]
    if not streams:
        raise FootageError(f"cannot read {name}: it holds no video that can be decoded")
    most = max(stream.frames for stream in streams)
    moving = [stream for stream in streams if not 0 < stream.frames < STILLS_SHARE * most]
    stream = max(moving, key=lambda stream: stream.codec_context.width * stream.codec_context.height)
    if (codec := stream.codec_context).width:
        check_size((codec.width, codec.height), name, FootageError)
    return stream
