"""Writing images as a numbered PNG, TIFF, EXR or DPX sequence."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from planetrack.footage.planes import channels
from planetrack.render.writers.film_files import dpx_like, write_exr
from planetrack.render.writers.yuv import ColourTags
from planetrack.support.cores import usable_cores
from planetrack.support.errors import OutputError
from planetrack.support.outputs import atomic_output, atomic_sequence

CODECS = {".png": "png", ".tif": "tiff", ".tiff": "tiff", ".exr": "exr", ".dpx": "dpx"}
# Quick settings: the best compression costs several times as much, and saves little on footage.
SETTINGS = {
    "png": {"compression_level": "1", "pred": "up"},
    "tiff": {"compression_algo": "deflate"},
}
# By type, for one, three and four channels.
LAYOUTS = {
    "uint8": {1: "gray", 3: "rgb24", 4: "rgba"},
    "uint16": {1: "gray16le", 3: "rgb48le", 4: "rgba64le"},
}
NUMBER_PLACE = re.compile(r"(.*?)(?:(#+)|%0?([0-9]?)d)([^#%]*)", re.DOTALL)
DEFAULT_DIGITS = 4
ENCODER_THREADS = min(usable_cores(), 4)


@dataclass(frozen=True)
class Numbering:
    """The names of a sequence, from `out.####.png` or `out.%04d.png`. A bare `out.png` stands for the first."""

    folder: Path
    before: str
    digits: int
    after: str

    @classmethod
    def of(cls, path: Path) -> "Numbering":
        if match := NUMBER_PLACE.fullmatch(path.stem):
            digits = len(match[2]) if match[2] else int(match[3] or 1)
            return cls(path.parent, match[1], digits, match[4] + path.suffix)
        return cls(path.parent, f"{path.stem}.", DEFAULT_DIGITS, path.suffix)

    @property
    def pattern(self) -> Path:
        return self.folder / f"{self.before}{'#' * self.digits}{self.after}"

    def file(self, frame: int) -> Path:
        return self.folder / f"{self.before}{frame:0{self.digits}}{self.after}"

    def existing(self) -> list[Path]:
        """The files that have these names now."""
        name = re.compile(f"{re.escape(self.before)}([0-9]+){re.escape(self.after)}", re.IGNORECASE)
        numbers = {int(match[1]) for file in self.folder.glob("*") if (match := name.fullmatch(file.name))}
        return [file for file in map(self.file, sorted(numbers)) if os.path.lexists(file)]

    @contextmanager
    def output(self) -> Iterator["Numbering"]:
        """The same names in a scratch folder, as `atomic_sequence` gives. The folder is made if it alone is missing."""
        is_new = not os.path.lexists(self.folder)
        try:
            self.folder.mkdir(exist_ok=True)
        except OSError as error:
            raise OutputError(f"cannot make the folder {self.folder}: {error.strerror}") from error
        try:
            with atomic_sequence(self.pattern, self.existing) as scratch:
                yield replace(self, folder=scratch)
        finally:
            if is_new:
                with suppress(OSError):
                    self.folder.rmdir()  # Only if it is empty.


def write_images(
    numbering: Numbering,
    frames: Iterable[tuple[int, np.ndarray]],
    *,
    bits: int,
    pixel_aspect: Fraction = Fraction(1),
    tags: ColourTags | None = None,
    originals: Callable[[int], Path | None] = lambda frame: None,
    retouched: bool = False,
) -> None:
    """Write grey, RGB or RGBA images by frame number: integers, or float32 for EXR.

    Args:
        bits: The depth of an EXR or a DPX.
        originals: A frame's file in the footage, if that is an EXR or a DPX like these, whose header is kept.
        retouched: The images are the footage's own, changed in places.
    """
    codec = CODECS[numbering.pattern.suffix.lower()]

    def write(frame: int, image: np.ndarray) -> None:
        file, original = numbering.file(frame), originals(frame)
        if codec == "exr":
            write_exr(file, image, original, retouched=retouched, half=bits == 16, pixel_aspect=pixel_aspect)
        elif codec == "dpx":
            file.write_bytes(dpx_like(_encoded(_dpx_frame(image, bits, original), codec, {}, pixel_aspect), original))
        else:
            file.write_bytes(_encoded(_frame(image, codec), codec, SETTINGS[codec], pixel_aspect, tags))

    with ThreadPoolExecutor(ENCODER_THREADS, thread_name_prefix="planetrack-write") as workers:
        pending: deque[Future[None]] = deque()
        for frame, image in frames:
            pending.append(workers.submit(write, frame, image))
            if len(pending) > ENCODER_THREADS:
                pending.popleft().result()
        for future in pending:
            future.result()


def write_png(path: Path, image: np.ndarray) -> None:
    """One RGB picture."""
    with atomic_output(path) as scratch:
        scratch.write_bytes(_encoded(_frame(image, "png"), "png", {}, Fraction(1)))


def _frame(image: np.ndarray, codec: str) -> av.VideoFrame:
    layout = LAYOUTS[image.dtype.name][1 if image.ndim == 2 else image.shape[2]]
    return av.VideoFrame.from_ndarray(image, format=layout.replace("le", "be") if codec == "png" else layout)


def _dpx_frame(image: np.ndarray, bits: int, original: Path | None) -> av.VideoFrame:
    """From uint16, in the original's byte order. FFmpeg writes alpha only at 16 bits."""
    order = "le" if original and original.read_bytes().startswith(b"XPDS") else "be"
    image = np.dstack([image] * 3) if image.ndim == 2 else image
    if image.shape[2] == 4 or bits == 16:
        return av.VideoFrame.from_ndarray(image, format=LAYOUTS["uint16"][image.shape[2]].replace("le", order))
    frame = av.VideoFrame(image.shape[1], image.shape[0], f"gbrp{bits}{order}")
    for index, plane in enumerate(channels(frame)):
        plane[:] = np.rint(image[..., index] * np.float32((2**bits - 1) / 65535))
    return frame


def _encoded(
    frame: av.VideoFrame, codec: str, settings: dict[str, Any], pixel_aspect: Fraction, tags: ColourTags | None = None
) -> bytes:
    encoder = av.CodecContext.create(codec, "w")
    assert isinstance(encoder, av.VideoCodecContext)
    encoder.width, encoder.height, encoder.pix_fmt = frame.width, frame.height, frame.format.name
    encoder.time_base, encoder.sample_aspect_ratio, encoder.thread_count = Fraction(1), pixel_aspect, 1
    encoder.options = settings
    if tags is not None:
        encoder.color_primaries = frame.color_primaries = tags.color_primaries
        encoder.color_trc = frame.color_trc = tags.color_trc
    return b"".join(bytes(packet) for packet in [*encoder.encode(frame), *encoder.encode(None)])
