"""Writing images as an H.264 or ProRes movie."""

import math
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorRange, ColorTrc

from planetrack.footage.fields import Field, flagged
from planetrack.render.writers.metadata import Metadata
from planetrack.render.writers.sound import Sound, SoundCopy
from planetrack.render.writers.yuv import ColourTags, Retouched, yuv_frame
from planetrack.support.outputs import check_suffix

CONTAINERS = {".mp4": "mp4", ".mov": "mov", ".mkv": "matroska"}
# Fine enough to keep the timing of footage whose frame rate varies.
MIN_TICKS_PER_S = 10_000
PRORES_HQ, PRORES_4444 = "3", "4"
PRORES_TRANSFERS = (ColorTrc.UNSPECIFIED, ColorTrc.BT709, ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)
# A faster preset would drop the deblocking filter and B-frames, and double the file's size.
DELIVERY_H264 = {"crf": "16", "preset": "veryfast"}
# For looking at a track: a third of the time.
QUICK_H264 = DELIVERY_H264 | {"preset": "ultrafast"}
# FFmpeg's AVFieldOrder, as its own encoders set it.
FIELD_ORDERS = {"top": 4, "bottom": 5}


def write_movie(
    path: Path,
    frames: Iterable[tuple[np.ndarray | Retouched, float | None]],
    *,
    size: tuple[int, int],
    rate: Fraction,
    pixel_aspect: Fraction = Fraction(1),
    h264: Mapping[str, str] = DELIVERY_H264,
    tags: ColourTags | None = None,
    ten_bits: bool = False,
    full_chroma: bool = False,
    sound: Sound | None = None,
    metadata: Metadata | None = None,
    first_field: Field | None = None,
) -> None:
    """Encode RGB or RGBA images, each with its time in seconds, or with None to follow `rate`.

    A .mov is ProRes 422 HQ, or 4444 for alpha or `full_chroma`. The others are H.264 4:2:0, of 8 bits or
    `ten_bits`. An odd side gains a pixel on the right or at the bottom. The default tags are BT.709.
    Write inside `atomic_output`, which also turns a failure into an OutputError.
    """
    container_format, tags = CONTAINERS[check_suffix(path, CONTAINERS)], tags or ColourTags()
    if container_format == "mov":
        tags = replace(tags, color_range=ColorRange.MPEG)  # ProRes has no other.
    tick = Fraction(1, rate.numerator * math.ceil(MIN_TICKS_PER_S / rate.numerator))
    frames, metadata = iter(frames), metadata or Metadata()
    h264 = {**h264, "x264-params": ":".join(metadata.x264_parameters())} if metadata.x264_parameters() else h264
    first, pts, duration = next(frames), -1, round(1 / (rate * tick))
    try:
        with av.open(path.absolute(), "w", format=container_format) as container, ExitStack() as resources:
            example = first[0].image if isinstance(first[0], Retouched) else first[0]
            stream = _add_video(container, example.shape[2] == 4, rate, h264, tags, ten_bits, full_chroma)
            stream.metadata.update(metadata.tags)
            if first_field:
                stream.codec_context.options["flags"] = "+ildct+ilme"
                stream.codec_context.field_order = FIELD_ORDERS[first_field]
            _describe(stream, (size[0] + size[0] % 2, size[1] + size[1] % 2), tick, pixel_aspect, tags)
            audio = None if sound is None else SoundCopy(sound, container, resources)
            for index, (image, time) in enumerate(chain([first], frames)):
                frame = yuv_frame(image, stream.codec_context.pix_fmt or "", tags)
                frame = flagged(frame, first_field) if first_field else frame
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
    if container_format != "matroska":
        metadata.add_boxes(path)


def _add_video(
    container: OutputContainer,
    has_alpha: bool,
    rate: Fraction,
    h264: Mapping[str, str],
    tags: ColourTags,
    ten_bits: bool,
    full_chroma: bool,
) -> av.VideoStream:
    if container.format.name == "mov":
        layout = "yuva444p10le" if has_alpha else "yuv444p10le" if full_chroma else "yuv422p10le"
        # The quicker encoder writes only the transfer tags that Apple's own does.
        codec = "prores_aw" if tags.color_trc in PRORES_TRANSFERS else "prores_ks"
        options = {"profile": PRORES_HQ if "422" in layout else PRORES_4444, "vendor": "apl0"}
        stream = container.add_stream(codec, rate, options)
    else:
        layout = "yuv420p10le" if ten_bits else "yuv420p"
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
