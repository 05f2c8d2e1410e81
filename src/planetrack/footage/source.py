"""What a movie and an image sequence have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition

from planetrack.errors import FootageError
from planetrack.footage.limits import check_size


@dataclass(frozen=True, eq=False)
class Decoded:
    frame: int
    time: float | None
    picture: av.VideoFrame | None  # None for a number that a sequence skips.


class Source(ABC):
    first_frame: int = 0
    rate: Fraction | None = None
    pixel_aspect: Fraction = Fraction(1)  # As stored, before any rotation.
    expected_frames: int | None = None  # For progress only: containers get it wrong.

    @abstractmethod
    def decode(self) -> Iterator[Decoded]:
        """Each frame in turn, once. Raises FootageError, or one of PyAV's errors, at the frame that is broken."""

    def close(self) -> None:  # noqa: B027
        """Release any open file."""


def open_video(path: Path) -> tuple[InputContainer, av.VideoStream]:
    """Open a movie or an image, and choose its real picture stream."""
    try:
        # FFmpeg would read `take:1.mp4` as a protocol were it not absolute, and `50%d.png` as a pattern.
        container = av.open(path.absolute(), container_options={"pattern_type": "none"})
    except av.FFmpegError as error:
        reason = error.strerror if isinstance(error, OSError) else "it is damaged, or is not a movie or an image"
        raise FootageError(f"cannot read {path}: {reason}") from error
    try:
        # FFmpeg offers cover art as a video stream, and plays any text file as "ansi" video.
        streams = [
            stream
            for stream in container.streams.video
            if stream.codec_context is not None
            and stream.codec_context.name != "ansi"
            and not stream.disposition & Disposition.attached_pic
        ]
        if not streams:
            raise FootageError(f"cannot read {path}: it holds no video that can be decoded")
        stream = max(streams, key=lambda stream: stream.width * stream.height)
        if stream.width:
            check_size((stream.width, stream.height), str(path), FootageError)
    except FootageError:
        container.close()
        raise
    return container, stream
