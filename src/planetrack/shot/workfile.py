"""Finding the track file that goes with some footage, and the footage that goes with a track file."""

import os
import re
from collections.abc import Iterator
from fractions import Fraction
from itertools import count
from pathlib import Path

from planetrack.footage.reader import Footage
from planetrack.footage.sequence import first_file, is_sequence
from planetrack.shot.track import Track, all_on_footage, load_tracks
from planetrack.support.errors import FootageError, InputError
from planetrack.support.outputs import back_up, check_outputs, check_suffix


class MismatchError(InputError):
    """Footage and a track file that cannot be opened together.

    Attributes:
        file: The track file, if it is valid. The user may then say where its footage is.
        footage: The footage, if it exists. The user may then start a new track file.
    """

    def __init__(self, message: str, file: Path | None = None, footage: Path | None = None) -> None:
        super().__init__(message)
        self.file, self.footage = file, footage


def opened(
    path: Path, file: Path | None, pixel_aspect: Fraction | None, moved: Path | None, afresh: bool
) -> tuple[Path, Footage, list[Track]]:
    """The file to keep the work in, the footage, and the planes so far. The arguments are those of `Project`."""
    if path.suffix.lower() == ".json":
        if file is not None:
            raise InputError("a track file is edited in place: copy it first to keep the original")
        tracks = load_tracks(file := _whole(path))
        try:
            source = tracks[0].footage_path() if moved is None else _whole(moved)
        except FootageError:
            raise MismatchError(f"the footage of {file.name} is no longer at {tracks[0].footage.path}", file) from None
    else:
        Footage(source := _whole(path)).close()  # Report unreadable footage before any other error.
        check_suffix(file := _whole(file or _file_for(source)), [".json"])
        if afresh and file.exists():
            file.replace(back_up(file))
        tracks = _tracks_for(source, file)
        source = tracks[0].footage.path if tracks else source
    saved = tracks[0].footage if tracks else None
    if saved and pixel_aspect not in (None, saved.pixel_aspect):
        raise InputError(f"{file} was made with a pixel aspect of {saved.pixel_aspect}: give another file")
    check_outputs([file], [])
    clip = Footage(source, pixel_aspect=saved.pixel_aspect if saved else pixel_aspect)
    try:
        tracks = all_on_footage(tracks, clip)
    except InputError as error:
        clip.close()
        raise MismatchError(str(error), file, None if moved else source) from None
    clip.info = tracks[0].footage if tracks else clip.info  # Every plane in a file has the one description.
    return file, clip, tracks


def numbered_files(folder: Path, stem: str) -> Iterator[Path]:
    return (folder / f"{stem}{f'-{number}' if number > 1 else ''}.track.json" for number in count(1))


def is_same_footage(saved: Path, given: Path) -> bool:
    return saved.parent.is_dir() and _first_file(saved) == _first_file(given)


def _whole(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100


def _tracks_for(footage: Path, file: Path) -> list[Track]:
    try:
        tracks = load_tracks(file) if os.path.exists(file) else []  # noqa: PTH110
    except InputError as error:
        raise MismatchError(str(error), footage=footage) from None
    if tracks and not is_same_footage(tracks[0].footage.path, footage):
        raise InputError(f"{file} holds tracks of other footage, {tracks[0].footage.path}")
    return tracks


def _first_file(footage: Path) -> Path:
    return (first_file(footage) if is_sequence(footage) else footage).resolve()


def _file_for(footage: Path) -> Path:
    def is_of_other_footage(file: Path) -> bool:
        try:
            return not is_same_footage(load_tracks(file)[0].footage.path, footage)
        except InputError:
            return False

    first = _first_file(footage)
    stem = re.sub(r"[._ -]*[0-9]+$", "", first.stem) or first.parent.name if is_sequence(footage) else footage.stem
    beside = first.parent if is_sequence(footage) else footage.parent
    folder = beside if os.access(beside, os.W_OK) else Path.cwd()
    return next(file for file in numbered_files(folder, stem) if not is_of_other_footage(file))
