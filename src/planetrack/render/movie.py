"""Writing images as an H.264 or ProRes movie."""

import math
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import cv2
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorPrimaries, ColorRange, ColorTrc, VideoReformatter

from planetrack.errors import OutputError
from planetrack.footage.planes import BT709_MATRIX, rgb_from_yuv_matrix
from planetrack.outputs import atomic_output, check_suffix
from planetrack.render.sound import Sound, SoundCopy

CONTAINERS = {".mp4": "mp4", ".mov": "mov", ".mkv": "matroska"}
# Fine enough to keep the timing of footage whose frame rate varies.
MIN_TICKS_PER_S = 10_000
PRORES_HQ, PRORES_4444 = "3", "4"
# The scaler knows the two numbers for BT.601 by the first.
SCALER_MATRICES = {6: 5}


@dataclass(frozen=True, kw_only=True)
class ColourTags:
    """FFmpeg's numbers, as in `Encoding`."""

    colorspace: int = BT709_MATRIX
    color_range: int = ColorRange.MPEG
    color_primaries: int = ColorPrimaries.BT709
    color_trc: int = ColorTrc.BT709


def write_movie(
    path: Path,
    frames: Iterable[tuple[np.ndarray, float | None]],
    *,
    size: tuple[int, int],
    rate: Fraction,
    pixel_aspect: Fraction = Fraction(1),
    crf: int = 16,
    tags: ColourTags | None = None,
    full_chroma: bool = False,
    sound: Sound | None = None,
) -> None:
    """Encode RGB or RGBA images, each with its time in seconds, or with None to follow `rate`.

    A .mov is ProRes 422 HQ, or 4444 for alpha or `full_chroma`. The others are H.264 4:2:0, of 8 bits from uint8 and
    10 from uint16. An odd side gains a pixel on the right or at the bottom. The default tags are BT.709.
    """
    container_format, tags = CONTAINERS[check_suffix(path, CONTAINERS)], tags or ColourTags()
    tick = Fraction(1, rate.numerator * math.ceil(MIN_TICKS_PER_S / rate.numerator))
    frames = iter(frames)
    first, pts, duration = next(frames), -1, round(1 / (rate * tick))
    with atomic_output(path) as scratch:
        try:
            with av.open(scratch, "w", format=container_format) as container, ExitStack() as resources:
                stream = _add_video(container, first[0], rate, crf, full_chroma)
                _describe(stream, (size[0] + size[0] % 2, size[1] + size[1] % 2), tick, pixel_aspect, tags)
                audio = None if sound is None else SoundCopy(sound, container, resources)
                reformatter = VideoReformatter()
                for index, (image, time) in enumerate(chain([first], frames)):
                    frame = _yuv(image, stream, tags, reformatter)
                    pts = max(pts + 1, round((index / rate if time is None else time) / tick))
                    frame.pts, frame.time_base, frame.duration = pts, tick, duration
                    container.mux(stream.encode(frame))
                    if audio:
                        audio.copy_until(float(pts * tick))
                container.mux(stream.encode(None))
                if audio:
                    audio.finish(float((pts + duration) * tick))
        except av.FFmpegError as error:
            raise OutputError(f"cannot write {path}: {error.strerror}") from error


def _add_video(
    container: OutputContainer, image: np.ndarray, rate: Fraction, crf: int, full_chroma: bool
) -> av.VideoStream:
    if container.format.name == "mov":
        layout = "yuva444p10le" if image.shape[2] == 4 else "yuv444p10le" if full_chroma else "yuv422p10le"
        stream = container.add_stream("prores_aw", rate)
        stream.options = {"profile": PRORES_HQ if "422" in layout else PRORES_4444, "vendor": "apl0"}
    else:
        layout = "yuv420p" if image.dtype == np.uint8 else "yuv420p10le"
        stream = container.add_stream("libx264", rate, {"crf": str(crf), "preset": "veryfast"})
    assert isinstance(stream, av.VideoStream)
    stream.pix_fmt = layout
    return stream


def _describe(
    stream: av.VideoStream, size: tuple[int, int], tick: Fraction, pixel_aspect: Fraction, tags: ColourTags
) -> None:
    codec = stream.codec_context
    codec.width, codec.height = size
    codec.time_base = stream.time_base = tick
    codec.sample_aspect_ratio = pixel_aspect
    codec.thread_type = "AUTO"
    codec.colorspace, codec.color_range = tags.colorspace, tags.color_range
    codec.color_primaries, codec.color_trc = tags.color_primaries, tags.color_trc


def _yuv(image: np.ndarray, stream: av.VideoStream, tags: ColourTags, reformatter: VideoReformatter) -> av.VideoFrame:
    layout = stream.format
    if image.shape[1::-1] != (stream.width, stream.height):
        image = cv2.copyMakeBorder(image, 0, image.shape[0] % 2, 0, image.shape[1] % 2, cv2.BORDER_REPLICATE)
    if layout.name == "yuv420p":
        frame = reformatter.reformat(
            av.VideoFrame.from_numpy_buffer(image, format="rgb24" if image.shape[2] == 3 else "rgba"),
            format=layout.name,
            dst_colorspace=SCALER_MATRICES.get(tags.colorspace, tags.colorspace),
            dst_color_range=tags.color_range,
            threads=1,
        )
    else:  # FFmpeg's own conversion takes 65283 for the white of 16 bits.
        frame, count = av.VideoFrame(stream.width, stream.height, layout.name), len(layout.components)
        deep = image[..., :count] * np.uint16(257 if image.dtype == np.uint8 else 1)
        to_rgb = np.vstack([rgb_from_yuv_matrix(count, 10, tags.colorspace, tags.color_range), np.eye(count + 1)[-1]])
        channels = cv2.split(cv2.transform(deep, np.linalg.inv(to_rgb)[:count]))
        for plane, channel in zip(frame.planes, channels, strict=True):
            rows = np.frombuffer(memoryview(plane), np.uint16).reshape(plane.height, -1)  # type: ignore[arg-type]
            rows[:, : plane.width] = cv2.resize(channel, (plane.width, plane.height), interpolation=cv2.INTER_AREA)
    frame.colorspace, frame.color_range = tags.colorspace, tags.color_range
    frame.color_primaries, frame.color_trc = tags.color_primaries, tags.color_trc
    return frame
