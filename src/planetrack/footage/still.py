"""One image file, whatever its name."""

import re
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import ColorTrc

from planetrack.footage.limits import MAX_SIDE_PX, fraction
from planetrack.footage.pixels import RgbConverter
from planetrack.footage.source import open_video
from planetrack.support.errors import FootageError

EXR_SIGNATURE = b"v/1\x01"
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


@dataclass(frozen=True, eq=False)
class Still:
    picture: av.VideoFrame
    codec: str
    pixel_aspect: Fraction = Fraction(1)
    rate: Fraction | None = None


def read_still(path: Path, *, precise: bool = False) -> np.ndarray:
    """The picture as `Footage` would give it."""
    picture = decode_still(path).picture
    return RgbConverter(picture, precise=precise)(picture)


def decode_still(path: Path, likely_codec: str = "") -> Still:
    """Naming the codec can halve the time, since FFmpeg decodes some images once just to learn what they are."""
    signature = b""
    with suppress(OSError), path.open("rb") as file:  # FFmpeg reports a file that cannot be opened.
        signature = file.read(4)
    if signature == EXR_SIGNATURE:
        from planetrack.footage.exr import read_exr

        picture, pixel_aspect, rate = read_exr(path)
        return Still(picture, "exr", pixel_aspect, rate)
    if signature in TIFF_SIGNATURES:
        from planetrack.footage.tiff import read_tiff

        picture, pixel_aspect = read_tiff(path, lambda: _by_ffmpeg(path, "tiff").picture)
        return Still(picture, "tiff", pixel_aspect)
    still = _by_ffmpeg(path, likely_codec)
    # FFmpeg tags every DPX that it writes as linear, whatever curve its values are under.
    if still.codec == "dpx" and still.picture.color_trc == ColorTrc.LINEAR:
        still.picture.color_trc = ColorTrc.UNSPECIFIED
    return still


def _by_ffmpeg(path: Path, likely_codec: str) -> Still:
    if likely_codec:
        with suppress(
            av.FFmpegError, OSError, IndexError
        ):  # Opening the file, below, finds the real codec or the fault.
            decoder = av.CodecContext.create(likely_codec, "r")
            assert isinstance(decoder, av.VideoCodecContext)
            decoder.thread_count, decoder.options = 1, _options(likely_codec)
            return Still(decoder.decode(av.Packet(path.read_bytes()))[0], likely_codec)
    # FFmpeg would read `50%d.png` as a pattern. For other names the option goes unused, and PyAV warns of that.
    is_like_pattern = re.search("%[0-9]*d", str(path.absolute()))
    container, stream = open_video(path, {"pattern_type": "none"} if is_like_pattern else None)
    with container:
        codec = stream.codec_context.name
        stream.codec_context.options = _options(codec)
        try:
            return Still(next(container.decode(stream)), codec, fraction(stream.sample_aspect_ratio) or Fraction(1))
        except (av.FFmpegError, StopIteration) as error:
            raise FootageError(f"cannot read {path}: it holds no picture that can be decoded") from error


def _options(codec: str) -> dict[str, Any]:
    # The JPEG decoder would otherwise pass a half-written image for a whole one.
    return {"max_pixels": str(MAX_SIDE_PX**2)} | ({"err_detect": "explode"} if codec == "mjpeg" else {})
