"""Writing RGB images as an H.264 movie."""

import math
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter

from planetrack.errors import OutputError
from planetrack.outputs import atomic_output, check_suffix

CONTAINERS = {".mp4": "mp4", ".mov": "mov", ".mkv": "matroska"}
BT709_MATRIX = 1
# Fine enough to keep the timing of footage whose frame rate varies.
MIN_TICKS_PER_S = 10_000


def write_movie(
    path: Path,
    frames: Iterable[tuple[np.ndarray, float | None]],
    *,
    size: tuple[int, int],
    rate: Fraction,
    pixel_aspect: Fraction = Fraction(1),
    crf: int = 18,
) -> None:
    """Encode images, each with its time in seconds, or with None to follow `rate`.

    4:2:0 needs even sides, so an odd one gains a pixel on the right or at the bottom. The movie is tagged as BT.709.
    """
    container_format = CONTAINERS[check_suffix(path, CONTAINERS)]
    pad_x, pad_y = size[0] % 2, size[1] % 2
    tick = Fraction(1, rate.numerator * math.ceil(MIN_TICKS_PER_S / rate.numerator))
    reformatter, pts = VideoReformatter(), -1
    with atomic_output(path) as scratch:
        try:
            with av.open(scratch, "w", format=container_format) as container:
                stream = container.add_stream("libx264", rate, {"crf": str(crf), "preset": "veryfast"})
                assert isinstance(stream, av.VideoStream)
                _describe(stream, (size[0] + pad_x, size[1] + pad_y), tick, pixel_aspect)
                for index, (image, time) in enumerate(frames):
                    if pad_x or pad_y:
                        image = cv2.copyMakeBorder(image, 0, pad_y, 0, pad_x, cv2.BORDER_REPLICATE)
                    frame = reformatter.reformat(
                        av.VideoFrame.from_ndarray(image, format="rgb24"),
                        format="yuv420p",
                        dst_colorspace=Colorspace.ITU709,
                        dst_color_range=ColorRange.MPEG,
                    )
                    pts = max(pts + 1, round((index / rate if time is None else time) / tick))
                    frame.pts, frame.time_base, frame.duration = pts, tick, round(1 / (rate * tick))
                    container.mux(stream.encode(frame))
                container.mux(stream.encode(None))
        except av.FFmpegError as error:
            raise OutputError(f"cannot write {path}: {error.strerror}") from error


def _describe(stream: av.VideoStream, size: tuple[int, int], tick: Fraction, pixel_aspect: Fraction) -> None:
    codec = stream.codec_context
    codec.width, codec.height = size
    codec.pix_fmt = "yuv420p"
    codec.time_base = stream.time_base = tick
    codec.sample_aspect_ratio = pixel_aspect
    codec.thread_type = "AUTO"
    codec.colorspace, codec.color_range = BT709_MATRIX, ColorRange.MPEG
    codec.color_primaries, codec.color_trc = ColorPrimaries.BT709, ColorTrc.BT709
