"""Carrying the footage's audio over into a new movie."""

import math
from collections import deque
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import av
from av.container import OutputContainer

COMMON_CODECS = {"aac", "mp3", "ac3", "eac3", "alac"}
PCM_CODECS = {"pcm_s16le", "pcm_s16be", "pcm_s24le", "pcm_s24be", "pcm_s32le", "pcm_s32be", "pcm_f32le"}
# What each container can hold and players accept. Anything else becomes AAC.
KEPT_CODECS = {
    "mp4": COMMON_CODECS | {"opus", "flac"},
    "mov": COMMON_CODECS | PCM_CODECS | {"pcm_f32be"},
    "matroska": COMMON_CODECS | PCM_CODECS | {"opus", "flac", "vorbis", "mp2", "dts", "truehd", "pcm_u8", "pcm_f64le"},
}
AAC_RATE, AAC_BITS_PER_CHANNEL = 48_000, 128_000


@dataclass(frozen=True)
class Sound:
    path: Path
    start_s: float  # On the file's clock, at the first frame written.
    from_start: bool  # Whether that is the footage's first frame.
    to_end: bool  # Whether the last frame written is its last, so that any sound after it is kept too.


class SoundCopy:
    """Every audio stream, copied packet by packet in step with the pictures."""

    def __init__(self, sound: Sound, container: OutputContainer, resources: ExitStack) -> None:
        self._sound, self._container = sound, container
        source = resources.enter_context(av.open(sound.path))
        self._targets: dict[int, av.AudioStream] = {}
        self._encoded = set()
        streams = [stream for stream in source.streams.audio if stream.codec_context is not None]
        for stream in streams:
            if stream.codec_context.codec.canonical_name in KEPT_CODECS[container.format.name]:
                target = container.add_stream_from_template(stream)
            else:
                channels = stream.codec_context.channels
                target = container.add_stream("aac", AAC_RATE, layout=f"{channels}c")
                target.codec_context.bit_rate = AAC_BITS_PER_CHANNEL * channels
                self._encoded.add(stream.index)
            target.metadata.update({key: value for key, value in stream.metadata.items() if key == "language"})
            self._targets[stream.index] = target
        self._packets = (packet for packet in source.demux(*streams) if packet.pts is not None) if streams else iter(())
        self._waiting: deque[av.Packet] = deque()

    def copy_until(self, time_s: float) -> None:
        while (packet := self._waiting.pop() if self._waiting else next(self._packets, None)) is not None:
            assert packet.pts is not None and packet.time_base
            shift = round(self._sound.start_s / packet.time_base)
            if (packet.pts - shift) * packet.time_base >= time_s:
                self._waiting.append(packet)
                return
            # A decoder needs the packet before the first that is heard.
            if packet.pts - shift + (packet.duration or 0) * (1 + self._sound.from_start) > 0:
                self._write(packet, shift)

    def finish(self, end_s: float) -> None:
        self.copy_until(math.inf if self._sound.to_end else end_s)
        for index in self._encoded:
            self._container.mux(self._targets[index].encode(None))

    def _write(self, packet: av.Packet, shift: int) -> None:
        assert packet.pts is not None
        target = self._targets[index := packet.stream_index]
        packet.pts, packet.dts = packet.pts - shift, None if packet.dts is None else packet.dts - shift
        if index not in self._encoded:
            packet.stream = target
            self._container.mux(packet)
            return
        for samples in packet.decode():
            assert isinstance(samples, av.AudioFrame)
            self._container.mux(target.encode(samples))
