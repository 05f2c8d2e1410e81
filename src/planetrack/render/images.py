"""Writing images as a numbered PNG, TIFF or EXR sequence."""

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from planetrack.cores import usable_cores
from planetrack.errors import OutputError
from planetrack.outputs import atomic_output, atomic_sequence
from planetrack.render.movie import ColourTags

CODECS = {".png": "png", ".tif": "tiff", ".tiff": "tiff", ".exr": "exr"}
# Quick settings: the best compression costs several times as much, and saves little on footage.
SETTINGS = {
    "png": {"compression_level": "1", "pred": "up"},
    "tiff": {"compression_algo": "deflate"},
    "exr": {"compression": "zip16"},
}
# By type, for one, three and four channels.
LAYOUTS = {
    "uint8": {1: "gray", 3: "rgb24", 4: "rgba"},
    "uint16": {1: "gray16le", 3: "rgb48le", 4: "rgba64le"},
    "float32": {1: "grayf32le", 3: "gbrpf32le", 4: "gbrapf32le"},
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
    half: bool = False,
    pixel_aspect: Fraction = Fraction(1),
    tags: ColourTags | None = None,
) -> None:
    """Write grey, RGB or RGBA images by frame number: integers, or float32 for EXR."""
    codec = CODECS[numbering.pattern.suffix.lower()]
    settings = SETTINGS[codec] | ({"format": "half" if half else "float"} if codec == "exr" else {})

    def write(file: Path, image: np.ndarray) -> None:
        file.write_bytes(_encoded(image, codec, settings, pixel_aspect, tags))

    with ThreadPoolExecutor(ENCODER_THREADS, thread_name_prefix="planetrack-write") as workers:
        pending: deque[Future[None]] = deque()
        for frame, image in frames:
            pending.append(workers.submit(write, numbering.file(frame), image))
            if len(pending) > ENCODER_THREADS:
                pending.popleft().result()
        for future in pending:
            future.result()


def write_png(path: Path, image: np.ndarray) -> None:
    """One RGB picture."""
    with atomic_output(path) as scratch:
        scratch.write_bytes(_encoded(image, "png", {}, Fraction(1), None))


def _encoded(
    image: np.ndarray, codec: str, settings: dict[str, str], pixel_aspect: Fraction, tags: ColourTags | None
) -> bytes:
    layout = LAYOUTS[image.dtype.name][1 if image.ndim == 2 else image.shape[2]]
    layout = layout.replace("le", "be") if codec == "png" else layout
    frame, encoder = av.VideoFrame.from_ndarray(image, format=layout), av.CodecContext.create(codec, "w")
    assert isinstance(encoder, av.VideoCodecContext)
    encoder.width, encoder.height, encoder.pix_fmt = frame.width, frame.height, layout
    encoder.time_base, encoder.sample_aspect_ratio, encoder.thread_count = Fraction(1), pixel_aspect, 1
    encoder.options = settings
    if tags is not None:
        encoder.color_primaries = frame.color_primaries = tags.color_primaries
        encoder.color_trc = frame.color_trc = tags.color_trc
    return b"".join(bytes(packet) for packet in [*encoder.encode(frame), *encoder.encode(None)])
