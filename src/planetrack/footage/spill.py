"""Reversing more decoded frames than memory should hold, by way of a nameless temporary file."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from typing import Any

import av

from planetrack.footage.fields import first_field
from planetrack.footage.source import Decoded
from planetrack.support.errors import FootageError

MAX_BYTES = 2_000_000_000
MAX_SHARE_OF_FREE_SPACE = 0.25


def spill_room() -> int:
    """How many bytes may be set aside now."""
    try:
        return int(min(MAX_BYTES, MAX_SHARE_OF_FREE_SPACE * shutil.disk_usage(tempfile.gettempdir()).free))
    except OSError:
        return 0


def reversed_on_disk(frames: Iterable[Decoded]) -> Iterator[Decoded]:
    """The frames from last to first. Each picture is overwritten by the next, so convert it before asking again."""
    # A new frame would lack the decoder's row padding and tags, so one of its own is refilled for each layout met.
    reused: dict[object, av.VideoFrame] = {}
    written = []
    try:
        with tempfile.TemporaryFile() as file:
            for decoded in frames:
                assert decoded.picture is not None
                reused.setdefault(layout := _layout(decoded.picture), decoded.picture)
                written.append((decoded.frame, decoded.time, layout, file.tell()))
                file.writelines(_buffers(decoded.picture))
            for frame, time, layout, offset in reversed(written):
                file.seek(offset)
                for buffer in _buffers(reused[layout]):
                    file.readinto(buffer)
                yield Decoded(frame, time, reused[layout])
    except OSError as error:
        raise FootageError(f"going backwards needs room in {tempfile.gettempdir()} ({error.strerror})") from error


def _layout(picture: av.VideoFrame) -> object:
    strides = tuple(plane.line_size for plane in picture.planes)
    tags = picture.colorspace, picture.color_range, picture.color_trc, first_field(picture)
    return picture.format.name, picture.width, picture.height, strides, tags


def _buffers(picture: av.VideoFrame) -> Any:
    return picture.planes  # They offer the buffer protocol, which PyAV's type stubs leave out.
