"""A clip in every format that planetrack reads, written without the product's own writer or curves."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

RATE = 30
FIRST_NUMBER = 1001
BT709 = {"colorspace": 1, "color_primaries": 1, "color_trc": 1, "color_range": 1}
BT2020 = {"colorspace": 9, "color_primaries": 9, "color_range": 1}
RGB_2020_FROM_709 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
X264 = {"crf": "16", "preset": "veryfast"}
X265 = {"crf": "14", "preset": "ultrafast", "x265-params": "log-level=none"}


def linear(image: np.ndarray) -> np.ndarray:
    level = np.linspace(0, 1, 256)
    return np.where(level <= 0.04045, level / 12.92, ((level + 0.055) / 1.055) ** 2.4).astype(np.float32)[image]


def pq(image: np.ndarray) -> np.ndarray:
    power = (cv2.transform(linear(image), RGB_2020_FROM_709) * (203 / 10_000)) ** 0.15930176
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


def hlg(image: np.ndarray) -> np.ndarray:
    light = cv2.transform(linear(image), RGB_2020_FROM_709) * 0.265
    upper = 0.17883277 * np.log(np.maximum(12 * light - 0.28466892, 1e-6)) + 0.55991073
    return np.where(light <= 1 / 12, np.sqrt(3 * light), upper)


def cineon(image: np.ndarray) -> np.ndarray:
    return (685 + 300 * np.log10(0.0108 + 0.9892 * linear(image))) / 1023


@dataclass(frozen=True)
class Format:
    suffix: str
    codec: str
    pixel_format: str
    options: dict[str, str] = field(default_factory=dict)
    tags: dict[str, Any] = field(default_factory=dict)  # Attributes of the codec.
    grade: Callable[[np.ndarray], np.ndarray] | None = None  # From 8-bit sRGB to floats.
    turned: bool = False
    varying: bool = False

    @property
    def is_movie(self) -> bool:
        return self.suffix in (".mp4", ".mov", ".ts")


FORMATS = {
    "H.264": Format(".mp4", "libx264", "yuv420p", X264, BT709),
    "H.264 phone": Format(".mov", "libx264", "yuv420p", X264, BT709, turned=True, varying=True),
    "H.264 anamorphic": Format(".mp4", "libx264", "yuv420p", X264, BT709 | {"sample_aspect_ratio": Fraction(2)}),
    "H.264 MPEG-TS": Format(".ts", "libx264", "yuv422p", X264 | {"x264-params": "interlaced=1"}, BT709),
    "HEVC": Format(".mp4", "libx265", "yuv420p", X265, BT709),
    "HEVC 10-bit PQ": Format(".mp4", "libx265", "yuv420p10le", X265, BT2020 | {"color_trc": 16}, pq),
    "HEVC 10-bit HLG": Format(".mov", "libx265", "yuv420p10le", X265, BT2020 | {"color_trc": 18}, hlg),
    "ProRes 422 HQ": Format(".mov", "prores_aw", "yuv422p10le", {"profile": "3"}, BT709),
    "ProRes 4444": Format(".mov", "prores_aw", "yuva444p10le", {"profile": "4"}, BT709),
    "JPEG": Format(".jpg", "mjpeg", "yuvj420p", {"qmin": "2", "qmax": "2"}, {"colorspace": 5, "color_range": 2}),
    "PNG": Format(".png", "png", "rgb24", {"compression_level": "1"}),
    "TIFF 16-bit": Format(".tif", "tiff", "rgb48le", {"compression_algo": "raw"}, grade=lambda image: image / 255),
    "DPX 10-bit log": Format(".dpx", "dpx", "gbrp10le", grade=cineon),
    "EXR half": Format(
        ".exr", "exr", "gbrpf32le", {"format": "half", "compression": "zip16"}, grade=lambda image: 4 * linear(image)
    ),
}


def convert(images: Iterable[np.ndarray], form: Format, folder: Path) -> Path:
    """Write 8-bit RGB images into a new folder, and return the footage's path."""
    folder.mkdir(parents=True)
    target = folder / (f"clip{form.suffix}" if form.is_movie else f"sh010_v2.%04d{form.suffix}")
    with av.open(target, "w", options={} if form.is_movie else {"start_number": str(FIRST_NUMBER)}) as container:
        stream = container.add_stream(form.codec, RATE, form.options)
        encoder = stream.codec_context
        encoder.pix_fmt, encoder.thread_type = form.pixel_format, "AUTO"
        for name, value in form.tags.items():
            setattr(encoder, name, value)
        if form.turned:
            stream.set_display_rotation(-90)
        for index, image in enumerate(images):
            frame = _stored(np.ascontiguousarray(np.rot90(image, int(form.turned))), form)
            if index == 0:
                encoder.width, encoder.height = frame.width, frame.height
            frame.pts, frame.time_base = index + form.varying * (index // 5), Fraction(1, RATE)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return target


def _stored(image: np.ndarray, form: Format) -> av.VideoFrame:
    if form.grade is None:
        frame = av.VideoFrame.from_ndarray(image, format="rgb24")
    elif form.codec == "exr":
        return av.VideoFrame.from_ndarray(form.grade(image), format="gbrpf32le")
    else:
        frame = av.VideoFrame.from_ndarray(np.rint(65535 * form.grade(image)).astype(np.uint16), format="rgb48le")
    matrix = {1: "ITU709", 5: "ITU601", 6: "ITU601", 9: "BT2020"}.get(form.tags.get("colorspace", 0))
    return frame.reformat(format=form.pixel_format, dst_colorspace=matrix, dst_color_range=form.tags.get("color_range"))
