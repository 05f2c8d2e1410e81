"""A movie file. Frames are numbered from 0 in the order shown."""

from collections.abc import Generator, Iterator
from contextlib import closing
from fractions import Fraction
from itertools import chain, islice
from pathlib import Path
from threading import Lock

import av
import numpy as np

from planetrack.footage.index import NO_TIME, FrameIndex, decode_numbered
from planetrack.footage.limits import fraction
from planetrack.footage.packets import Packets
from planetrack.footage.source import DECODER_THREADS, Decoded, Source
from planetrack.footage.spill import reversed_on_disk, spill_room
from planetrack.support.errors import FootageError

CUT_SHORT = "the file is cut short"
# Decoded frames kept for going backwards: 69 at 720p, 30 at 1080p and 7 at 4K, in 8-bit 4:2:0.
HELD_BYTES = 96_000_000
HELD_FRAMES = (2, 300)
# After a jump a viewer is likely to step back a little, so this many frames before the target are kept.
JUMP_MARGIN_FRAMES = 4
# A thread that is handed a skipped frame idles for its turn, so a jump gains from more threads than cores.
JUMP_THREADS = 2 * DECODER_THREADS


class Movie(Source):
    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, Lock()
        self._index: FrameIndex | None = None
        self._cursor: Generator[Decoded, None, None] | None = None
        self._recent: dict[int, Decoded] = {}
        packets = Packets(path)
        stream = packets.stream
        self.codec = stream.codec_context.codec.canonical_name
        self.rate, self.time_base = packets.rate, fraction(stream.time_base)
        self.pixel_aspect = fraction(stream.sample_aspect_ratio) or Fraction(1)
        self.has_audio = bool(packets.container.streams.audio)
        self.expected_frames = stream.frames or round(packets.duration_s * (self.rate or 0)) or None
        # The pass that gives the first frame is kept, so that a plain reading opens the file once and needs no index.
        self._begun: Generator[Decoded, None, None] | None = self._from_start(packets)
        opening = next(self._begun, None)
        if opening is None or opening.picture is None:
            raise FootageError(f"cannot read {path}: it holds no frames")
        self.opening, self._first = opening, opening.picture
        self.start_time = self._first.time or 0.0
        self._frame_bytes = sum(plane.buffer_size for plane in self._first.planes)
        self._held_frames = int(np.clip(HELD_BYTES // self._frame_bytes, *HELD_FRAMES))

    @property
    def index(self) -> FrameIndex:
        with self._lock:
            if self._index is None:
                self._index = FrameIndex(self._path, self._first)
            return self._index

    @property
    def last_frame(self) -> int:
        return len(self.index) - 1

    def times(self) -> np.ndarray | None:
        times = [
            self._time(frame, self.index.pts_of(packet)) for frame, packet in enumerate(self.index.packet_of_frame)
        ]
        return None if None in times else np.array(times)

    def file(self, number: int) -> Path:
        return self._path

    def damage(self) -> str | None:
        return CUT_SHORT if self.index.cut_short else None

    def forwards(self, first: int, last: int | None) -> Generator[Decoded, None, None]:
        begun = None if first else self._take_begun()
        frames = self._from_keyframe(first) if first else begun or self._from_start(Packets(self._path))
        with closing(frames):
            every = chain([self.opening], frames) if frames is begun else frames
            yield from islice(every, None if last is None else last - first + 1)

    def backwards(self, first: int, last: int) -> Generator[Decoded, None, None]:
        """Stretch by stretch, each decoded forwards. One that is too long for memory goes through a temporary file."""
        while last >= first:
            keyframe = max(first, self.index.keyframe_for(last))
            start = max(first, last - self._held_frames + 1)
            if keyframe < start and (room := spill_room() // self._frame_bytes) > self._held_frames:
                start = max(keyframe, last - room + 1)
                yield from reversed_on_disk(self._afresh(start, last))
            else:
                # Reaching back into the group before would decode all of it for the sake of its last few frames.
                if start < keyframe and self.index.keyframe_for(start) < start:
                    start = keyframe
                held = list(self._afresh(start, last))
                while held:
                    yield held.pop()
            last = start - 1

    def frame(self, number: int) -> Decoded:
        if number in self._recent:
            return self._recent[number]
        keyframe = self.index.keyframe_for(number)
        reached = next(reversed(self._recent), -2)
        if self._cursor is None or not keyframe - 1 <= reached < number:
            margin = self._held_frames - 1 if number + 1 in self._recent else JUMP_MARGIN_FRAMES
            self._forget()
            self._cursor = self._from_keyframe(max(keyframe, number - margin), JUMP_THREADS)
        try:
            while number not in self._recent:
                decoded = next(self._cursor)
                self._recent[decoded.frame] = decoded
                self._recent.pop(decoded.frame - self._held_frames, None)
        except BaseException:
            self._forget()
            raise
        return self._recent[number]

    def close(self) -> None:
        self._forget()
        self._drop_begun()

    def _afresh(self, first: int, last: int) -> Iterator[Decoded]:
        """Frames that nothing else holds, not even their decoder once the last has been given."""
        with closing(self._from_keyframe(first)) as frames:
            yield from islice(frames, last - first + 1)

    def _take_begun(self) -> Generator[Decoded, None, None] | None:
        with self._lock:
            begun, self._begun = self._begun, None
        return begun

    def _drop_begun(self) -> None:
        if begun := self._take_begun():
            begun.close()

    def _forget(self) -> None:
        if self._cursor:
            self._cursor.close()
        self._cursor, self._recent = None, {}

    def _time(self, frame: int, pts: int | None) -> float | None:
        if pts is None or self._start_pts is None or self.time_base is None:
            return float(frame / self.rate) if self.rate else None
        return float((pts - self._start_pts) * self.time_base)

    def _from_start(self, packets: Packets) -> Generator[Decoded, None, None]:
        with closing(packets):
            for frame, picture in enumerate(_pictures(packets)):
                if frame == 0:
                    self._start_pts = picture.pts if packets.has_timestamps else None
                yield Decoded(frame, self._time(frame, picture.pts), picture)
            if packets.cut_short:
                raise FootageError(CUT_SHORT)

    def _from_keyframe(self, first: int, threads: int | None = None) -> Generator[Decoded, None, None]:
        self._drop_begun()
        index, wanted = self.index, first
        packets, numbered = self._packets_from(index.start_for(first), threads)

        def hurried() -> Iterator[tuple[int, av.Packet]]:
            for number, packet in numbered:
                # On the way to the first frame, only pictures that others are built from need decoding.
                # A packet with no frame of its own may be the second field of the one before, and goes as that did.
                if (frame := index.frame_of_packet[number]) >= 0:
                    packets.stream.codec_context.skip_frame = "NONREF" if frame < first else "DEFAULT"
                yield number, packet

        with closing(packets):
            for number, picture in decode_numbered(packets, hurried()):
                frame = index.frame_of_packet[number]
                if frame > wanted:
                    break
                if frame == wanted:
                    picture.pts = index.pts_of(number)
                    yield Decoded(wanted, self._time(wanted, picture.pts), picture)
                    wanted += 1
        if wanted < len(index):
            raise FootageError("the decoder gives no picture for it")
        if index.cut_short:
            raise FootageError(CUT_SHORT)

    def _packets_from(self, start: int, threads: int | None) -> tuple[Packets, Iterator[tuple[int, av.Packet]]]:
        """The movie from one packet on. Where a seek lands depends on the container, so the landing is checked."""
        index, packets = self.index, Packets(self._path, threads)
        place = (index.pts_of(start), index.position[start])
        for stamp in (index.pts[start], index.dts[start], index.dts[max(0, start - 2)]):
            if start == 0 or NO_TIME in (stamp, place[1]):
                continue
            try:
                packets.container.seek(int(stamp), stream=packets.stream)
            except av.FFmpegError:
                break
            rest = iter(packets)
            landed = next((packet for packet in rest if (packet.pos or 0) >= place[1]), None)
            if landed is not None and (landed.pts, landed.pos) == place:
                return packets, islice(enumerate(chain([landed], rest), start), len(index.pts) - start)
        if start:
            packets.close()
            packets = Packets(self._path, threads)
        return packets, islice(enumerate(packets), start, len(index.pts))


def _pictures(packets: Packets) -> Iterator[av.VideoFrame]:
    for packet in packets:
        yield from packets.decode(packet)
    yield from (picture for picture in packets.decode(None) if not packets.may_follow_hole(picture.pts))
