"""Live video served on the loopback interface, one client to a server."""

import base64
import re
import socket
import struct
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count, takewhile
from pathlib import Path

import av
import cv2
import numpy as np

from media import encode

RATE = 25
MULTIPART = b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace;boundary=frame\r\n\r\n"
SESSION = b"v=0\r\ns=camera\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:video\r\n"
CHALLENGE = b'HTTP/1.0 401 Unauthorized\r\nWWW-Authenticate: Basic realm="camera"\r\nContent-Length: 0\r\n\r\n'


@dataclass
class Served:
    port: int
    sent: list[float] = field(default_factory=list)  # Unix time of each chunk.


def jpeg_parts(images: Iterable[np.ndarray]) -> list[bytes]:
    """As a network camera sends them."""
    files = (cv2.imencode(".jpg", image[..., ::-1])[1].tobytes() for image in images)
    return [b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(f), f) for f in files]


def transport_chunks(folder: Path, images: Iterable[np.ndarray], settings: str = "keyint=10:bframes=0") -> list[bytes]:
    """H.264 in MPEG-TS, cut into one chunk a frame."""
    path = encode(folder / "stream.ts", images, options={"x264-params": f"{settings}:scenecut=0", "preset": "veryfast"})
    with av.open(path) as container:
        starts = [packet.pos for packet in container.demux(video=0) if packet.size]
    data = path.read_bytes()
    return [data[start:end] for start, end in zip([0, *starts[1:]], [*starts[1:], None], strict=True)]


def rtp_chunks(folder: Path, images: Iterable[np.ndarray]) -> list[bytes]:
    """H.264 as RTP inside an RTSP connection, one chunk a frame."""
    path = encode(folder / "stream.h264", images, options={"g": "10", "tune": "zerolatency"})
    chunks, sequence = [], count()
    with av.open(path) as container:
        for index, packet in enumerate(packet for packet in container.demux() if packet.size):
            units, chunk = [unit.rstrip(b"\0") for unit in bytes(packet).split(b"\0\0\1")[1:]], b""
            for unit in units:
                kind, stamp = 96 | 128 * (unit is units[-1]), index * 90_000 // RATE
                chunk += struct.pack(">cxHBBHII", b"$", 12 + len(unit), 128, kind, next(sequence), stamp, 1) + unit
            chunks.append(chunk)
    return chunks


def _until_play(client: socket.socket) -> None:
    with client.makefile("rb") as requests:
        method = b""
        while method not in (b"PLAY", None):
            request = b"".join(takewhile(bytes.strip, requests))
            method = request.split(b" ")[0] or None
            body = SESSION if method == b"DESCRIBE" else b""
            fields = [b"RTSP/1.0 200 OK", *re.findall(rb"CSeq: \d+", request), b"Session: 1"]
            fields += [b"Transport: RTP/AVP/TCP;unicast;interleaved=0-1", b"Content-Length: %d" % len(body)]
            client.sendall(b"\r\n".join([*fields, b"", body]))


@contextmanager
def serve(
    chunks: Iterable[bytes],
    *,
    header: bytes = b"",
    login: str = "",
    hang: bool = False,
    rtsp: bool = False,
    rate: float = RATE,
    again: Iterable[bytes] | None = None,
) -> Iterator[Served]:
    """Send a chunk a frame and then close, or with `hang` fall silent. With a `header` it speaks HTTP.

    `again` is sent in the same way to a second client.
    """
    done = threading.Event()

    def admits(client: socket.socket) -> bool:
        request = b""
        while header and b"\r\n\r\n" not in request and (more := client.recv(4096)):
            request += more
        return not login or base64.b64encode(login.encode()) in request

    def work(chunks: Iterable[bytes]) -> None:
        while not done.is_set():
            with suppress(OSError), listener.accept()[0] as client:
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if not admits(client):
                    client.sendall(CHALLENGE)
                    continue
                if rtsp:
                    _until_play(client)
                client.sendall(header)
                start = time.monotonic()
                for index, chunk in enumerate(chunks):
                    if done.wait(start + index / rate - time.monotonic()):
                        return
                    served.sent.append(time.time())
                    client.sendall(chunk)
                done.wait(None if hang else 0)
                return

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(0.05)
        served = Served(listener.getsockname()[1])
        thread = threading.Thread(
            target=lambda: [work(each) for each in (chunks, again) if each is not None], daemon=True
        )
        thread.start()
        try:
            yield served
        finally:
            done.set()
            thread.join(5)
