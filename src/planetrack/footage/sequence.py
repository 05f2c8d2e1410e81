"""A folder of numbered images. Frames keep the numbers in their names."""

import re
from collections import deque
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice, pairwise
from pathlib import Path

import av

from planetrack.footage.limits import MAX_SEQUENCE_SPAN
from planetrack.footage.source import DECODER_THREADS, Decoded, Source
from planetrack.footage.still import decode_still
from planetrack.support.errors import FootageError
from planetrack.support.ranges import Range

IMAGE_SUFFIXES = {".bmp", ".dpx", ".exr", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tga", ".tif", ".tiff", ".webp"}
# Shot names hold digits too (`sh010_v2.1001`), so the frame number is the last run of them.
NUMBERED = re.compile(r"(.*?)([0-9]+)([^0-9]*)", re.DOTALL)
# How Nuke, FFmpeg, RV, Houdini and the shell write the number's place.
PATTERN = re.compile(r"(.*)(?:(?<!#)#+|%[0-9]*d|(?<!@)@+|\$F[0-9]?|\*)(.*)", re.DOTALL)


class Sequence(Source):
    """The one sequence in a folder, or the one that a pattern or an image names. With `still`, that image alone."""

    def __init__(self, path: Path, *, still: bool = False) -> None:
        self._files = {0: path} if still else numbered_files(path)
        self.first_frame, last = min(self._files), max(self._files)
        if last - self.first_frame >= MAX_SEQUENCE_SPAN:
            raise FootageError(
                f"the frames of {path} run from {self.first_frame} to {last}: "
                f"renumber them to span at most {MAX_SEQUENCE_SPAN:,} frames"
            )
        self._numbers = range(self.first_frame, last + 1)
        self.expected_frames = len(self._numbers)
        first = decode_still(self._files[self.first_frame])
        self.codec, self.pixel_aspect, self.rate = first.codec, first.pixel_aspect, first.rate
        self.opening = Decoded(self.first_frame, None, first.picture)

    @property
    def last_frame(self) -> int:
        return self._numbers[-1]

    def forwards(self, first: int, last: int | None) -> Generator[Decoded, None, None]:
        return self._each(range(first, (self.last_frame if last is None else min(last, self.last_frame)) + 1))

    def backwards(self, first: int, last: int) -> Generator[Decoded, None, None]:
        return self._each(range(last, first - 1, -1))

    def frame(self, number: int) -> Decoded:
        if number not in self._files:
            return Decoded(number, None, None)
        return Decoded(number, None, decode_still(self._files[number], self.codec).picture)

    def file(self, number: int) -> Path | None:
        return self._files.get(number)

    def missing(self) -> list[Range]:
        return [(before + 1, after - 1) for before, after in pairwise(sorted(self._files)) if after > before + 1]

    def samples(self) -> list[av.VideoFrame]:
        numbers, pictures = sorted(self._files), super().samples()
        for number in sorted({numbers[len(numbers) // 3], numbers[2 * len(numbers) // 3]} - {self.first_frame}):
            with suppress(FootageError):  # A broken frame is reported when it is reached.
                pictures.append(self.frame(number).picture or pictures[0])
        return pictures

    def _each(self, numbers: range) -> Generator[Decoded, None, None]:
        """Images do not depend on one another, so several are decoded at once."""
        if numbers and numbers[0] == self.first_frame:
            yield self.opening
            numbers = numbers[1:]
        with ThreadPoolExecutor(DECODER_THREADS, thread_name_prefix="planetrack-image") as workers:
            started = (workers.submit(self.frame, number) for number in numbers)
            pending = deque(islice(started, DECODER_THREADS - 1))
            for future in started:
                pending.append(future)
                yield pending.popleft().result()
            for future in pending:
                yield future.result()


def is_sequence(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in IMAGE_SUFFIXES


def is_image(path: Path) -> bool:
    return path.is_file() and is_sequence(path)


def is_unnumbered_image(path: Path) -> bool:
    """One with a number may be part of a sequence."""
    return is_image(path) and NUMBERED.fullmatch(path.stem) is None


def is_pattern(path: Path) -> bool:
    """Whether a name such as `shot.####.exr` or `shot.%04d.exr` stands for a sequence. A real file's never does."""
    return is_sequence(path) and not path.exists() and PATTERN.fullmatch(path.stem) is not None


def images_beside(path: Path) -> list[Path]:
    """The images in a folder, or in the folder of a file. Hidden ones, such as macOS's `._*`, are left out."""
    files = (path if path.is_dir() else path.parent).iterdir()
    return sorted(file for file in files if file.suffix.lower() in IMAGE_SUFFIXES and not file.name.startswith("."))


def first_file(path: Path) -> Path:
    """The first image of a sequence, however it was named."""
    files = numbered_files(path)
    return files[min(files)]


def numbered_files(path: Path) -> dict[int, Path]:
    """The images of the one sequence that a folder, a pattern or an image names, by frame."""
    sequences: dict[str, list[tuple[int, Path]]] = {}
    for file in images_beside(path):
        if match := NUMBERED.fullmatch(file.stem):
            pattern = f"{match[1]}#{match[3]}{file.suffix.lower()}"
            sequences.setdefault(pattern, []).append((int(match[2]), file))
    if is_pattern(path) and (match := PATTERN.fullmatch(path.stem)):
        name = re.compile(f"{re.escape(match[1])}([0-9]+){re.escape(match[2])}")
        beside = (file for file in images_beside(path) if file.suffix.lower() == path.suffix.lower())
        found = [(int(digits[1]), file) for file in beside if (digits := name.fullmatch(file.stem))]
        sequences = {path.name: found} if found else {}
    elif not path.is_dir():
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
