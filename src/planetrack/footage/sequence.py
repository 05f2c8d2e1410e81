"""A folder of numbered images. Frames keep the numbers in their names."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

from planetrack.errors import FootageError
from planetrack.footage.limits import MAX_SEQUENCE_SPAN
from planetrack.footage.source import Decoded, Source, open_video
from planetrack.ranges import describe_ranges, ranges_of

log = logging.getLogger(__name__)

IMAGE_SUFFIXES = {".bmp", ".dpx", ".exr", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tga", ".tif", ".tiff", ".webp"}
# Shot names hold digits too (`sh010_v2.1001`), so the frame number is the last run of them.
NUMBERED = re.compile(r"(.*?)([0-9]+)([^0-9]*)", re.DOTALL)


class Sequence(Source):
    """The one sequence in a folder, or the sequence that an image belongs to."""

    def __init__(self, path: Path) -> None:
        self._files = _numbered_files(path)
        self.first_frame, last = min(self._files), max(self._files)
        if last - self.first_frame >= MAX_SEQUENCE_SPAN:
            raise FootageError(
                f"the frames of {path} run from {self.first_frame} to {last}: "
                f"renumber them to span at most {MAX_SEQUENCE_SPAN:,} frames"
            )
        self._numbers = range(self.first_frame, last + 1)
        self.expected_frames = len(self._numbers)

    def decode(self) -> Iterator[Decoded]:
        if missing := ranges_of(number for number in self._numbers if number not in self._files):
            log.warning("frames missing from the sequence: %s", describe_ranges(missing))
        for number in self._numbers:
            if number not in self._files:
                yield Decoded(number, None, None)
                continue
            container, stream = open_video(self._files[number])
            with container:
                if stream.codec_context.name == "mjpeg":
                    # It would otherwise pass a half-written image for a whole one.
                    stream.codec_context.options = {"err_detect": "explode"}
                picture = next(container.decode(stream), None)
            if picture is None:
                raise FootageError(f"{self._files[number].name} holds no picture")
            yield Decoded(number, None, picture)


def is_sequence(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in IMAGE_SUFFIXES


def images_beside(path: Path) -> list[Path]:
    """The images in a folder, or in the folder of a file. Hidden ones, such as macOS's `._*`, are left out."""
    files = (path if path.is_dir() else path.parent).iterdir()
    return sorted(file for file in files if file.suffix.lower() in IMAGE_SUFFIXES and not file.name.startswith("."))


def _numbered_files(path: Path) -> dict[int, Path]:
    sequences: dict[str, list[tuple[int, Path]]] = {}
    for file in images_beside(path):
        if match := NUMBERED.fullmatch(file.stem):
            pattern = f"{match[1]}#{match[3]}{file.suffix.lower()}"
            sequences.setdefault(pattern, []).append((int(match[2]), file))
    if not path.is_dir():
        sequences = {pattern: files for pattern, files in sequences.items() if any(path == file for _, file in files)}
    if not sequences:
        raise FootageError(f"found no numbered images, such as shot.0001.png, at {path}")
    if len(sequences) > 1:
        examples = " or ".join(str(files[0][1]) for files in list(sequences.values())[:2])
        raise FootageError(f"{path} holds {len(sequences)} sequences: choose one by naming a frame, such as {examples}")
    [files] = sequences.values()
    by_number: dict[int, Path] = {}
    for number, file in files:
        if by_number.setdefault(number, file) != file:
            raise FootageError(f"{by_number[number]} and {file} are both frame {number}: remove one")
    return by_number
