"""A movie file. Frames are numbered from 0 in the order shown."""

import math
import os
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av

from planetrack.errors import FootageError
from planetrack.footage.source import Decoded, Source, open_video

# Each decoding thread holds frames of its own, and more than this outrun any tracker.
MAX_DECODER_THREADS = 4
# A Matroska file's last packet does not always say how long it lasts.
LENGTH_TOLERANCE_FRAMES = 3
LENGTH_TOLERANCE_S = 0.1


class Movie(Source):
    def __init__(self, path: Path) -> None:
        self._container, self._stream = open_video(path)
        self._stream.thread_type = "AUTO"
        self._stream.thread_count = min(os.cpu_count() or 1, MAX_DECODER_THREADS)
        self.rate = self._stream.guessed_rate or self._stream.average_rate or None
        self.pixel_aspect = self._stream.sample_aspect_ratio or Fraction(1)
        self._bytes = self._container.size or math.inf
        self._duration_s = (self._container.duration or 0) / av.time_base
        self.expected_frames = self._stream.frames or round(self._duration_s * (self.rate or 0)) or None

    def decode(self) -> Iterator[Decoded]:
        start = None
        for number, picture in enumerate(self._pictures()):
            if picture.pts is None or self._stream.time_base is None:
                time = float(number / self.rate) if self.rate else None
            else:
                start = picture.pts if start is None else start
                time = float((picture.pts - start) * self._stream.time_base)
            yield Decoded(number, time, picture)

    def close(self) -> None:
        self._container.close()

    def _pictures(self) -> Iterator[av.VideoFrame]:
        reached_s, last_dts, torn = 0.0, None, False
        for packet in self._container.demux():
            if packet.size == 0:
                continue
            if torn := packet.is_corrupt and (packet.pos or 0) + packet.size >= self._bytes:
                break
            if packet.pts is not None and packet.time_base is not None:
                reached_s = max(reached_s, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            if packet.stream.index == self._stream.index:
                yield from self._stream.decode(packet)
                last_dts = packet.dts
        held = self._stream.decode(None)
        if not torn and not self._falls_short(reached_s):
            yield from held
            return
        # Frames are stored out of order, so those shown later than the last one was decoded may follow a hole.
        yield from (picture for picture in held if last_dts is not None and (picture.pts or 0) <= last_dts)
        raise FootageError("the file is cut short")

    def _falls_short(self, reached_s: float) -> bool:
        """Whether the file ends before its header says that it should. Stated frame counts cannot tell."""
        if "matroska" not in self._container.format.name or not self.rate:
            return any(entry.pos + entry.size > self._bytes for entry in self._stream.index_entries[-1:])
        return self._duration_s - reached_s > max(LENGTH_TOLERANCE_S, float(LENGTH_TOLERANCE_FRAMES / self.rate))
