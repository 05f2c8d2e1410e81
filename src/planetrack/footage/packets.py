"""One pass over a movie's compressed frames, which notices where the file was cut short."""

import math
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import av

from planetrack.footage.limits import fraction
from planetrack.footage.source import DECODER_THREADS, open_video

# A Matroska file's last packet does not always say how long it lasts.
LENGTH_TOLERANCE_FRAMES = 3
LENGTH_TOLERANCE_S = 0.1
# MPEG-TS is made of cells of one size: plain, with a Blu-ray or AVCHD timecode, or with error correction.
TRANSPORT_CELL_BYTES = (188, 192, 204)
TRANSPORT_SYNC = b"G"
# Where timestamps are uneven, FFmpeg guesses a rate fine enough to hold them all: 120 for a phone's 30.
MAX_RATE_OVER_AVERAGE = 3
# Video within these limits is decoded faster than it is tracked, so the decoder leaves the tracker its own core.
LIGHT_PIXELS, LIGHT_BITS_PER_S = 1_000_000, 6_000_000
COLOUR_TAGS, UNSPECIFIED = ("colorspace", "color_primaries", "color_trc"), 2


class Packets:
    """An open movie and its decoder."""

    def __init__(self, path: Path, threads: int | None = None) -> None:
        self.container, self.stream = open_video(path)
        codec = self.stream.codec_context
        is_light = codec.width * codec.height <= LIGHT_PIXELS and (self.container.bit_rate or 0) <= LIGHT_BITS_PER_S
        codec.thread_type, codec.thread_count = "AUTO", threads or max(DECODER_THREADS - is_light, 1)
        guessed, average = fraction(self.stream.guessed_rate), fraction(self.stream.average_rate)
        if guessed and average and guessed > MAX_RATE_OVER_AVERAGE * average:
            guessed = average.limit_denominator(1001)
        self.rate = guessed or average
        self.duration_s = (self.container.duration or 0) / av.time_base
        # AVI holds no timestamps, and those that FFmpeg makes up follow the stored order.
        self.has_timestamps = not (self.container.format.name == "avi" and self.stream.codec_context.has_b_frames)
        self.cut_short = False  # Known once the packets have run out.
        self._bytes = path.stat().st_size or math.inf
        self._tags = {tag: getattr(codec, tag) for tag in COLOUR_TAGS if getattr(codec, tag) != UNSPECIFIED}
        self._torn_cell = self.container.format.name == "mpegts" and _ends_inside_cell(path)
        self._last_dts: int | None = None

    def __iter__(self) -> Iterator[av.Packet]:
        """The whole packets of the picture stream, from where the file stands."""
        earliest_s, reached_s, waiting = 0.0, 0.0, None
        for packet in self.container.demux():
            if packet.size == 0:
                continue
            if packet.is_corrupt and (packet.pos or 0) + packet.size >= self._bytes:
                self.cut_short = True
                return
            if packet.pts is not None and (tick_s := float(packet.time_base or 0)):
                # An audio encoder's delay comes before time 0, and counts in the stated length.
                earliest_s = min(earliest_s, packet.pts * tick_s)
                reached_s = max(reached_s, (packet.pts + (packet.duration or 0)) * tick_s)
            if packet.stream_index != self.stream.index:
                continue
            # A transport stream does not say how long a picture is, so the last one of a torn file is not trusted.
            ready, waiting = (waiting, packet) if self._torn_cell else (packet, None)
            if ready is not None:
                self._last_dts = ready.dts
                yield ready
        self.cut_short = self._torn_cell or self.falls_short(reached_s - earliest_s)

    def decode(self, packet: av.Packet | None) -> list[av.VideoFrame]:
        """The pictures that a packet releases. None releases the rest."""
        pictures = self.stream.decode(packet)
        # ProRes gives the tags in a frame's header, which are often blank where the container's are not.
        for picture, (tag, value) in product(pictures, self._tags.items()):
            if getattr(picture, tag) == UNSPECIFIED:
                setattr(picture, tag, value)
        return pictures

    def may_follow_hole(self, pts: int | None) -> bool:
        """Frames are stored out of order, so those shown after the last one was decoded may follow one that is gone."""
        if not self.cut_short or not self.stream.codec_context.has_b_frames:
            return False
        return self._last_dts is None or pts is None or pts > self._last_dts

    def close(self) -> None:
        self.container.close()

    def falls_short(self, reached_s: float = 0.0) -> bool:
        """Whether the file ends before its header says that it should. Stated frame counts cannot tell."""
        if "matroska" not in self.container.format.name or not self.rate:
            return any(entry.pos + entry.size > self._bytes for entry in self.stream.index_entries[-1:])
        return self.duration_s - reached_s > max(LENGTH_TOLERANCE_S, float(LENGTH_TOLERANCE_FRAMES / self.rate))


def _ends_inside_cell(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 1024))
        tail = file.read(1024)
    # The timecode comes before a cell's sync byte, and the error correction after it.
    starts = {cell: len(tail) - (188 if cell == 192 else cell) for cell in TRANSPORT_CELL_BYTES}
    return not any(tail[start::-cell].startswith(TRANSPORT_SYNC * 3) for cell, start in starts.items())
