"""Frames from a camera or a network stream, as they arrive."""

import errno
import math
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from threading import Condition, Event, Thread

import av
import cv2
import numpy as np
from av.container import InputContainer

from planetrack.footage.pixels import RgbConverter
from planetrack.footage.source import video_stream
from planetrack.support.errors import FootageError

SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "http", "https", "tcp", "udp", "rtp")
# Taken too, but PyAV's wheels are built without it.
OPTIONAL_SCHEMES = ("srt",)
# FFmpeg would otherwise study a stream for five seconds before giving its first frame.
STREAM_OPTIONS = {"analyzeduration": "100000", "fpsprobesize": "0"}
RTSP_OPTIONS = {"rtsp_flags": "prefer_tcp"}
# Multipart JPEG and bare streams carry no clock, and FFmpeg makes one up at 25 frames a second.
UNTIMED_FORMATS = {"mpjpeg", "mjpeg", "jpeg_pipe", "h264", "hevc"}
# Once decoding is this far behind, it jumps to the newest keyframe.
MAX_BACKLOG_S = 0.2
MAX_REORDERED_FRAMES = 64
MAX_CLOCK_STEP_S = 30.0
# A camera's first frames are dark while it finds its exposure, and would make a poor reference.
CAMERA_SETTLE_S = 0.5
JPEG_END = b"\xff\xd9"


class DroppedError(FootageError):
    """A fault that opening the source again may mend."""


@dataclass(frozen=True, eq=False)
class Arrival:
    frame: int  # Counts the frames that were never decoded too.
    captured: float  # Unix time.
    clock: float  # Seconds, spaced by the source's clock if it has one.
    image: Callable[[], np.ndarray]  # Converts to RGB, which a dropped frame is spared.


def camera_feed(camera: int | str, stop: Event) -> Generator[Arrival, None, None]:
    """The camera is opened at once, in the calling thread: macOS can ask for permission only from the main one."""
    return _captured(cv2.VideoCapture(camera), stop)


def _captured(capture: cv2.VideoCapture, stop: Event) -> Generator[Arrival, None, None]:
    try:
        if not capture.isOpened():
            raise FootageError(
                "there is no such camera, or it is in use or not permitted: if asked, allow it and try again"
            )
        frame, settled = 0, time.monotonic() + CAMERA_SETTLE_S
        while not stop.is_set():
            grabbed, captured, clock = capture.grab(), time.time(), time.monotonic()
            decoded, image = capture.retrieve() if grabbed else (False, None)
            if not decoded or image is None:
                raise DroppedError("it has stopped giving frames")
            if clock >= settled:
                yield Arrival(frame, captured, clock, partial(cv2.cvtColor, image, cv2.COLOR_BGR2RGB))
                frame += 1
    finally:
        capture.release()


def stream_feed(url: str, timeout_s: float, stop: Event) -> Generator[Arrival, None, None]:
    scheme, _, rest = url.partition("://")
    if scheme.lower() not in SCHEMES + OPTIONAL_SCHEMES:
        raise FootageError(f"a stream's URL must be a string that starts with one of {', '.join(SCHEMES)}, and ://")
    options = STREAM_OPTIONS | (RTSP_OPTIONS if scheme.lower().startswith("rtsp") else {})
    with av.open(f"{scheme.lower()}://{rest}", container_options=options, timeout=timeout_s) as container:
        if scheme.lower().startswith("http") and (container.duration or 0) > 0:
            raise FootageError("it is a recording, not a live stream: download it, and track the file")
        stream = video_stream(container, "the stream")
        # Frame threads would each hold a frame back, and with slice threads H.264 does not flag damaged pictures.
        stream.codec_context.thread_type = "NONE" if stream.codec_context.name == "h264" else "SLICE"
        timed = container.format.name not in UNTIMED_FORMATS
        with closing(_Inbox(container, stream, timeout_s, stop)) as inbox:
            yield from _decoded(stream, inbox, timed=timed)


@dataclass(frozen=True, eq=False)
class _Received:
    packet: av.Packet
    captured: float  # Unix time.
    steady: float  # The same moment, by `time.monotonic`.


def _packets(container: InputContainer, stream: av.VideoStream) -> Generator[av.Packet, None, None]:
    try:
        yield from container.demux(stream)
    except av.InvalidDataError:
        # Multipart JPEG may close with a boundary, after which FFmpeg misses a part. If nothing follows, it has ended.
        if container.format.name != "mpjpeg" or any(packet.size for packet in container.demux(stream)):
            raise


class _Inbox(Thread):
    """Takes packets off the network at once, so that each is stamped when it arrives and none waits unseen."""

    def __init__(self, container: InputContainer, stream: av.VideoStream, timeout_s: float, stop: Event) -> None:
        super().__init__(name="planetrack-receive", daemon=True)
        self._packets, self._timeout_s, self._stopping = _packets(container, stream), timeout_s, stop
        self._waiting: deque[_Received] = deque()
        self._changed, self._ended = Condition(), False
        self._failure: Exception | None = None
        self._is_closed = False
        self.start()

    def run(self) -> None:
        latest = time.monotonic()
        try:
            with closing(self._packets):  # On this thread, and while the container is open.
                for packet in self._packets:
                    if self._is_closed or self._stopping.is_set():
                        break
                    if packet.size:
                        waited_s, latest = time.monotonic() - latest, time.monotonic()
                        self._add(_Received(packet, time.time(), latest))
                        self._check_wait(waited_s)
            self._check_wait(time.monotonic() - latest)
        except (av.FFmpegError, FootageError) as error:
            # FFmpeg reports the orderly end of an HTTP body of no stated length as an I/O error.
            self._failure = None if getattr(error, "errno", None) == errno.EIO else error
        finally:
            with self._changed:
                self._ended = True
                self._changed.notify()

    def close(self) -> None:
        """Wait until the container is no longer being read, so that it may be closed."""
        self._is_closed = True
        self.join()

    def _check_wait(self, seconds: float) -> None:
        """Some demuxers take a read that timed out for the end of the stream."""
        if seconds >= self._timeout_s:
            raise DroppedError(stalled(self._timeout_s))

    def __iter__(self) -> Iterator[tuple[int, _Received]]:
        """Each packet to decode, with the count of those passed over just before it."""
        has_begun = False  # The first picture is the one that a quad is given on, so it is never passed over.
        while not self._stopping.is_set():
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._ended)
                if not self._waiting:
                    break
                skipped = 0
                if has_begun and time.monotonic() - self._waiting[0].steady > MAX_BACKLOG_S:
                    skipped = max((i for i, item in enumerate(self._waiting) if item.packet.is_keyframe), default=0)
                received = [self._waiting.popleft() for _ in range(skipped + 1)][-1]
            has_begun |= received.packet.is_keyframe
            yield skipped, received
        if self._failure:
            raise self._failure

    def _add(self, received: _Received) -> None:
        with self._changed:
            if self._waiting and received.steady - self._waiting[0].steady > self._timeout_s + MAX_BACKLOG_S:
                self._waiting.clear()
                raise FootageError("it cannot be decoded as fast as it comes: lower its size or its frame rate")
            self._waiting.append(received)
            self._changed.notify()


def stalled(timeout_s: float) -> str:
    return f"no frame came for {timeout_s:g} s"


def _decoded(stream: av.VideoStream, inbox: _Inbox, *, timed: bool) -> Iterator[Arrival]:
    """Damaged frames are dropped. Raises DroppedError if the last is one: the sender died while sending it."""
    stamps: dict[int, tuple[float, float]] = {}  # By packet number: when it was captured, and its clock.
    convert, frame, number, damaged = None, 0, 0, -1
    last_own, offset = math.inf, 0.0
    is_jpeg = stream.codec_context.name == "mjpeg"

    def decode(packet: av.Packet | None) -> Iterator[Arrival]:
        nonlocal convert, frame, damaged
        try:
            pictures = stream.decode(packet)
        except av.FFmpegError:  # A network loses data, and a stream is joined between keyframes. The decoder recovers.
            pictures, damaged = [], number
        for picture in pictures:
            if picture.is_corrupt:
                damaged = max(damaged, picture.pts or 0)
            elif picture.pts in stamps:
                convert = convert or RgbConverter(picture, deinterlace=True)
                yield Arrival(frame, *stamps[picture.pts], partial(convert, picture))
            frame += convert is not None

    for number, (skipped, received) in enumerate(inbox):
        if skipped:
            yield from decode(None)
            stream.codec_context.flush_buffers()
            frame += skipped if convert else 0
        packet = received.packet
        clock = received.steady
        if timed and packet.pts is not None and packet.time_base:
            # The stream's clock is tied to ours, since RTSP leaves its first packet untimed and senders start again.
            own = float(packet.pts * packet.time_base)
            if abs(own - last_own) > MAX_CLOCK_STEP_S:
                offset = received.steady - own
            clock, last_own = own + offset, own
        # The JPEG decoder fills in a picture that was cut short, and does not say so.
        if packet.is_corrupt or (is_jpeg and JPEG_END not in bytes(packet)[packet.size // 2 :]):
            damaged = number
        else:
            stamps[number] = received.captured, clock
        stamps.pop(number - MAX_REORDERED_FRAMES, None)
        packet.pts = number  # It comes out on the picture, however frames are reordered.
        yield from decode(packet)
    yield from decode(None)
    if damaged == number:
        raise DroppedError("it ends in the middle of a frame")
