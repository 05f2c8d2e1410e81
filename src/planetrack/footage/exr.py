"""Checks on an EXR file that FFmpeg does not make: it fills a half-written one with black, and says nothing."""

import mmap
import struct
from pathlib import Path

from planetrack.errors import FootageError

TILED, DEEP_OR_MULTIPART = 0x200, 0x1800


def check_exr(path: Path) -> None:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        try:
            window, whole = _inspect(data)
        except struct.error:
            window, whole = (0, 0), False
    if not whole:
        raise FootageError(f"{path.name} is cut short")
    if window != (0, 0):
        raise FootageError(f"the display window of {path.name} starts at {window}: move it to (0, 0)")


def _inspect(data: mmap.mmap) -> tuple[tuple[int, int], bool]:
    """The origin of the display window, and whether the file holds its last chunk of pixels."""
    [flags], place, window = struct.unpack_from("<I", data, 4), 8, (0, 0)
    # Each attribute is a name, a type, a size and a value. An empty name ends them.
    while (name_end := data.find(b"\0", place)) > place:
        value = data.find(b"\0", name_end + 1) + 5
        if data[place:name_end] == b"displayWindow":
            window = struct.unpack_from("<ii", data, value)
        place = max(name_end, value + struct.unpack_from("<I", data, value - 4)[0])
    if flags & DEEP_OR_MULTIPART:
        return window, True
    # The table of the chunks' offsets runs up to the first chunk. A writer fills it in last.
    place, first, last = place + 1, len(data), 0
    while place < first:
        [offset] = struct.unpack_from("<Q", data, place)
        place, first, last = place + 8, min(first, offset), max(last, offset)
    size_at = min(last, len(data)) + (16 if flags & TILED else 4)
    return window, first > 0 and size_at + 4 + struct.unpack_from("<I", data, size_at)[0] <= len(data)
