"""Writing images as an H.264 or ProRes movie."""

import math
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import cv2
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorPrimaries, ColorRange, ColorTrc

from planetrack.footage.planes import BT709_MATRIX, bit_depth, plane_rows, rgb_from_yuv_matrix
from planetrack.outputs import check_suffix
from planetrack.render.sound import Sound, SoundCopy

CONTAINERS = {".mp4": "mp4", ".mov": "mov", ".mkv": "matroska"}
# Fine enough to keep the timing of footage whose frame rate varies.
MIN_TICKS_PER_S = 10_000
PRORES_HQ, PRORES_4444 = "3", "4"
PRORES_TRANSFERS = (ColorTrc.UNSPECIFIED, ColorTrc.BT709, ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)
# Encoding is the largest cost of a render. This takes a third of the time of "veryfast", and twice the space.
QUICK_H264 = {"crf": "16", "preset": "ultrafast"}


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
    h264: Mapping[str, str] = QUICK_H264,
    tags: ColourTags | None = None,
    full_chroma: bool = False,
    sound: Sound | None = None,
) -> None:
    """Encode RGB or RGBA images, each with its time in seconds, or with None to follow `rate`.

    A .mov is ProRes 422 HQ, or 4444 for alpha or `full_chroma`. The others are H.264 4:2:0, of 8 bits from uint8 and
    10 from uint16. An odd side gains a pixel on the right or at the bottom. The default tags are BT.709.
    Write inside `atomic_output`, which also turns a failure into an OutputError.
    """
    container_format, tags = CONTAINERS[check_suffix(path, CONTAINERS)], tags or ColourTags()
    if container_format == "mov":
        tags = replace(tags, color_range=ColorRange.MPEG)  # ProRes has no other.
    tick = Fraction(1, rate.numerator * math.ceil(MIN_TICKS_PER_S / rate.numerator))
    frames = iter(frames)
    first, pts, duration = next(frames), -1, round(1 / (rate * tick))
    try:
        with av.open(path.absolute(), "w", format=container_format) as container, ExitStack() as resources:
            stream = _add_video(container, first[0], rate, h264, tags, full_chroma)
            _describe(stream, (size[0] + size[0] % 2, size[1] + size[1] % 2), tick, pixel_aspect, tags)
            audio = None if sound is None else SoundCopy(sound, container, resources)
            for index, (image, time) in enumerate(chain([first], frames)):
                frame = _yuv(image, stream, tags)
                pts = max(pts + 1, round((index / rate if time is None else time) / tick))
                frame.pts, frame.time_base, frame.duration = pts, tick, duration
                container.mux(stream.encode(frame))
                if audio:
                    audio.copy_until(float(pts * tick))
            container.mux(stream.encode(None))
            if audio:
                audio.finish(float((pts + duration) * tick))
    except av.FFmpegError as error:
        raise OSError(error.errno, error.strerror) from error


def _add_video(
    container: OutputContainer,
    image: np.ndarray,
    rate: Fraction,
    h264: Mapping[str, str],
    tags: ColourTags,
    full_chroma: bool,
) -> av.VideoStream:
    if container.format.name == "mov":
        layout = "yuva444p10le" if image.shape[2] == 4 else "yuv444p10le" if full_chroma else "yuv422p10le"
        # The quicker encoder writes only the transfer tags that Apple's own does.
        codec = "prores_aw" if tags.color_trc in PRORES_TRANSFERS else "prores_ks"
        options = {"profile": PRORES_HQ if "422" in layout else PRORES_4444, "vendor": "apl0"}
        stream = container.add_stream(codec, rate, options)
    else:
        layout = "yuv420p" if image.dtype == np.uint8 else "yuv420p10le"
        stream = container.add_stream("libx264", rate, dict(h264))
    assert isinstance(stream, av.VideoStream)
    stream.codec_context.pix_fmt = layout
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


def _yuv(image: np.ndarray, stream: av.VideoStream, tags: ColourTags) -> av.VideoFrame:
    """FFmpeg's own conversion is slower, and takes 65283 for the white of 16 bits."""
    codec = stream.codec_context
    assert codec.pix_fmt is not None
    if image.shape[1::-1] != (codec.width, codec.height):
        image = cv2.copyMakeBorder(image, 0, image.shape[0] % 2, 0, image.shape[1] % 2, cv2.BORDER_REPLICATE)
    frame = av.VideoFrame(codec.width, codec.height, codec.pix_fmt)
    count, bits = len(frame.planes), bit_depth(frame)
    to_rgb = rgb_from_yuv_matrix(count, bits, tags.colorspace, tags.color_range) * (np.iinfo(image.dtype).max / 65535)
    from_rgb = np.linalg.inv(np.vstack([to_rgb, np.eye(count + 1)[-1]]))[:count]
    colours: np.ndarray = image[..., :count].astype(np.uint8 if bits == 8 else np.uint16, copy=False)
    for index, channel in enumerate(cv2.split(cv2.transform(colours, from_rgb))):
        size = frame.planes[index].width, frame.planes[index].height
        plane_rows(frame, index, colours.dtype)[:, : size[0]] = cv2.resize(channel, size, interpolation=cv2.INTER_AREA)
    frame.colorspace, frame.color_range = tags.colorspace, tags.color_range
    frame.color_primaries, frame.color_trc = tags.color_primaries, tags.color_trc
    return frame
