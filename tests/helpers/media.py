"""Real media files, made on the spot and without the product's own writer."""

from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from planetrack.footage.reader import Footage, Picture

LEVEL_STEP = 6
AUDIO_RATE = 8000


def numbered_image(number: int, size: tuple[int, int] = (96, 64)) -> np.ndarray:
    """A picture whose top left tells its number, over noise that keeps every compressed frame large."""
    image = np.random.default_rng(number).integers(0, 256, (*size[::-1], 3), np.uint8)
    image[:32, :32] = LEVEL_STEP * (number + 2)
    return image


def number_of(picture: Picture) -> int:
    return round(picture.image[8:24, 8:24].mean() / LEVEL_STEP) - 2


def read_all(path: Path | str) -> list[Picture]:
    with Footage(path) as footage:
        return list(footage)


def write_images(folder: Path, images: Mapping[str, np.ndarray]) -> Path:
    """Save RGB, RGBA or grey images by name."""
    folder.mkdir(exist_ok=True)
    for name, image in images.items():
        stored = image if image.ndim == 2 else image[..., [2, 1, 0, 3][: image.shape[2]]]
        (folder / name).write_bytes(cv2.imencode(Path(name).suffix, stored)[1].tobytes())
    return folder


def encode(
    path: Path,
    images: Iterable[np.ndarray],
    *,
    codec: str = "libx264",
    pixel_format: str = "yuv420p",
    matrix: str | None = None,
    rate: Fraction = Fraction(25),
    ticks: Iterable[int] | None = None,
    audio_s: float = 0.0,
    options: dict[str, str] | None = None,
    container_options: dict[str, str] | None = None,
    configure: Callable[[av.VideoStream], object] = lambda stream: None,
) -> Path:
    """Write a movie with no colour tags. `ticks` are the frames' times, in frames."""
    images = list(images)
    with av.open(path.absolute(), "w", options=container_options) as container:
        options, (height, width) = ({"crf": "12"} if codec == "libx264" else {}) | (options or {}), images[0].shape[:2]
        stream = container.add_stream(codec, rate, options, width=width, height=height, pix_fmt=pixel_format)
        configure(stream)
        sound = container.add_stream("aac", AUDIO_RATE, layout="mono") if audio_s else None
        for image, tick in zip(images, ticks or range(len(images)), strict=True):
            frame = av.VideoFrame.from_ndarray(image, format="rgb24")
            frame = frame.reformat(format=pixel_format, dst_colorspace=matrix)
            frame.pts, frame.time_base = tick, 1 / rate
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
        if sound:
            silence = np.zeros((1, round(audio_s * AUDIO_RATE)), np.float32)
            samples = av.AudioFrame.from_ndarray(silence, format="fltp", layout="mono")
            samples.sample_rate, samples.pts = AUDIO_RATE, 0
            container.mux(sound.encode(samples) + sound.encode(None))
    return path


def cut_short(path: Path, share: float) -> Path:
    data = path.read_bytes()
    path.write_bytes(data[: round(share * len(data))])
    return path
