"""Which of a movie's packets holds each frame, and where decoding must start to reach it."""

from array import array
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import av
import numpy as np

from planetrack.footage.packets import Packets

NO_TIME = -(2**63)
# In these, each packet is one frame. Others have packets that show nothing (VP8) or two frames (MPEG-4 part 2).
ONE_FRAME_A_PACKET = {"h264", "hevc", "av1", "libdav1d", "vp9", "mpeg2video", "ffv1", "qtrle", "png"}


class FrameIndex:
    """Built from the packets' timestamps where those can be trusted, and otherwise by decoding the movie once."""

    def __init__(self, path: Path, first: av.VideoFrame) -> None:
        with closing(Packets(path)) as packets:
            self.pts, self.dts, self.position, is_key, discarded, corrupt = _packet_table(packets).T
            self.cut_short = packets.cut_short
            self._keys = np.flatnonzero(is_key)
            codec = packets.stream.codec_context
            # Two fields may come as two packets.
            whole_frames = codec.codec.intra_only or (codec.name in ONE_FRAME_A_PACKET and not first.interlaced_frame)
            if (
                whole_frames
                and packets.has_timestamps
                and first.pts is not None
                and not corrupt.any()
                and self._is_ordered()
            ):
                order = np.argsort(self.pts)
                order = order[(discarded[order] == 0) & (self.pts[order] >= first.pts)]
            else:
                order = np.fromiter(_decoded_order(path), np.int64)
            while len(order) > 1 and packets.may_follow_hole(self.pts_of(order[-1])):
                order = order[:-1]
        self.packet_of_frame = order
        self.frame_of_packet = np.full(len(self.pts), -1)  # -1 for a packet that is never shown.
        self.frame_of_packet[order] = np.arange(len(order))

    def __len__(self) -> int:
        return len(self.packet_of_frame)

    def pts_of(self, packet: int) -> int | None:
        return None if self.pts[packet] == NO_TIME else int(self.pts[packet])

    def start_for(self, frame: int) -> int:
        """The packet to decode from. In an open GOP, a frame stored after a keyframe may be shown before it."""
        before = self._keys[: np.searchsorted(self._keys, self.packet_of_frame[frame], side="right")]
        return next((int(key) for key in before[::-1] if 0 <= self.frame_of_packet[key] <= frame), 0)

    def keyframe_for(self, frame: int) -> int:
        """The first frame that comes of decoding towards this one."""
        packet = self.start_for(frame)
        return max(0, int(self.frame_of_packet[packet])) if packet else 0

    def _is_ordered(self) -> bool:
        """Whether timestamps give the order. Joined recordings start theirs again."""
        decoding = self.dts[self.dts != NO_TIME]
        distinct = NO_TIME not in self.pts and len(np.unique(self.pts)) == len(self.pts)
        return distinct and bool((np.diff(decoding) >= 0).all() and (np.diff(self.pts[self._keys]) > 0).all())


def _packet_table(packets: Packets) -> np.ndarray:
    """A row for each packet: its pts, dts and place in the file, and whether it is a key, discarded or corrupt."""
    rows, stream = array("q"), packets.stream
    entries = stream.index_entries
    listed = "mov" in packets.container.format.name and 0 < stream.frames == len(entries)
    if listed and stream.codec_context.codec.intra_only and not packets.falls_short():
        # ProRes runs to gigabytes a minute, and its header tells all: no frame is stored out of order.
        for entry in entries:
            rows.extend((entry.timestamp, entry.timestamp, entry.pos, True, entry.is_discard, False))
    else:
        with suppress(av.FFmpegError):  # Reading forwards reports it, at its frame.
            for packet in packets:
                stamps = (NO_TIME if stamp is None else stamp for stamp in (packet.pts, packet.dts, packet.pos))
                rows.extend((*stamps, packet.is_keyframe, packet.is_discard, packet.is_corrupt))
    return np.array(rows).reshape(-1, 6)


def decode_numbered(packets: Packets, numbered: Iterator[tuple[int, av.Packet]]) -> Iterator[tuple[int, av.VideoFrame]]:
    """Each picture with the number of its packet, which rides through the decoder in place of the timestamp."""
    for number, packet in numbered:
        packet.pts = number
        yield from ((picture.pts or 0, picture) for picture in packets.decode(packet))
    yield from ((picture.pts or 0, picture) for picture in packets.decode(None))


def _decoded_order(path: Path) -> Iterator[int]:
    with closing(Packets(path)) as packets, suppress(av.FFmpegError):
        packets.stream.codec_context.options = {"skip_loop_filter": "all"}
        yield from (number for number, _ in decode_numbered(packets, enumerate(packets)))
