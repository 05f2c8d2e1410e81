"""Telling whether footage is still what was tracked, from thumbnails of a few of its frames.

A grade or a transcode changes every pixel, so only the thumbnails' local contrast is compared. In a slow shot any
frame looks much like the right one, so each must also match better than its neighbours do.
"""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field

import cv2
import numpy as np

from planetrack.errors import FootageError, InputError
from planetrack.footage.description import FootageInfo
from planetrack.footage.reader import Footage, Picture
from planetrack.footage.sequence import is_sequence, numbered_files

THUMBNAIL_SIZE = (48, 32)  # Part of the track file's format.
THUMBNAILS = 6
# The digest reads this many pieces of the footage's files, however large they are.
DIGEST_PIECES, PIECE_BYTES = 32, 16_384
# A thumbnail is looked for this many frames to either side. A longer slip still shows as a better match at the end.
SEARCH_FRAMES = 16
# Local contrast is measured over this many of a thumbnail's pixels. Less than the floor, as a share of the whole
# thumbnail's contrast, is noise. With a standard deviation under FLAT_LEVELS, a frame is blank.
CONTRAST_SIGMA, CONTRAST_FLOOR, FLAT_LEVELS = 2.0, 0.15, 1.5
MIN_CORRELATION = 0.7
# A neighbour is the true frame if it leaves under this share of the mismatch, and at least MIN_GAIN less.
NEIGHBOUR_SHARE, MIN_GAIN = 0.6, 0.0002


@dataclass(frozen=True)
class Fingerprint:
    digest: str  # Of the footage's files. While it holds, nothing need be decoded.
    thumbnails: tuple[tuple[int, bytes], ...] = field(repr=False)  # By frame: grey levels, row by row.


class Sampler:
    """Takes thumbnails from pictures that are being decoded anyway, from `first` to `last`; None is the end."""

    def __init__(self, clip: Footage, first: int, last: int | None) -> None:
        self._clip, self._digest, self._taken = clip, _digest(clip.info), dict[int, bytes]()
        last = clip.info.first_frame + (clip.expected_frames or 1) - 1 if last is None else last
        self._wanted = _spread(first, max(first, last))

    def watch(self, pictures: Iterable[Picture]) -> Iterator[Picture]:
        for picture in pictures:
            if picture.frame in self._wanted and picture.frame not in self._taken:
                self._take(picture)
            yield picture

    def fingerprint(self, first: int, last: int, known: Fingerprint | None = None) -> Fingerprint:
        """Of the frames that a track covers. Only where none near has been seen or is `known` is a frame read."""
        self._taken |= dict(known.thumbnails if known else ())
        frames, reach = set(), (last - first) / (THUMBNAILS - 1) / 2
        for frame in _spread(first, last):
            near = [each for each in self._taken if first <= each <= last and abs(each - frame) <= reach]
            if not near:
                with suppress(FootageError, InputError):  # A track may end where its footage breaks.
                    self._take(self._clip.frame(frame))
            frames.add(min((abs(each - frame), each) for each in near or [frame])[1])
        thumbnails = tuple((frame, self._taken[frame]) for frame in sorted(frames & self._taken.keys()))
        return Fingerprint(self._digest, thumbnails)

    def _take(self, picture: Picture) -> None:
        if picture.image is not None:
            self._taken[picture.frame] = _thumbnail(picture.image).tobytes()


def fingerprint_of(clip: Footage, first: int, last: int, known: Fingerprint | None = None) -> Fingerprint:
    return Sampler(clip, first, last).fingerprint(first, last, known)


def is_untouched(fingerprint: Fingerprint, footage: FootageInfo) -> bool:
    try:
        return fingerprint.digest == _digest(footage)
    except (OSError, FootageError):
        return False


def confirmed(fingerprint: Fingerprint, clip: Footage) -> Fingerprint:
    """The fingerprint for this clip's files. An InputError says how its frames differ."""
    if (digest := _digest(clip.info)) != fingerprint.digest:
        faults = [_fault(frame, thumbnail, clip) for frame, thumbnail in fingerprint.thumbnails]
        if any(faults):
            raise InputError(min(filter(None, faults))[1])
    return Fingerprint(digest, fingerprint.thumbnails)


def _fault(frame: int, thumbnail: bytes, clip: Footage) -> tuple[float, str] | None:
    """What is wrong with one frame, after a rank that puts the most telling first."""
    if frame > clip.last_frame:
        return 2, f"it ends at frame {clip.last_frame}"
    saved = np.frombuffer(thumbnail, np.uint8).reshape(THUMBNAIL_SIZE[::-1])
    if saved.std() < FLAT_LEVELS:
        return None
    contrast, mismatches = _contrast(saved), {}
    window = clip.frames(max(frame - SEARCH_FRAMES, clip.info.first_frame), frame + SEARCH_FRAMES)
    with closing(window), suppress(FootageError):  # Whatever reads that far will say where it breaks.
        for picture in window:
            if picture.image is not None:
                mismatches[picture.frame] = 1 - float(np.vdot(contrast, _contrast(_thumbnail(picture.image))))
    if frame not in mismatches:
        return None
    best = min(mismatches, key=mismatches.__getitem__)
    here, least = mismatches[frame], mismatches[best]
    slipped = least < min(NEIGHBOUR_SHARE * here, here - MIN_GAIN)
    if slipped and least < 1 - MIN_CORRELATION:
        return least, f"what was frame {frame} now looks like frame {best}"
    return (1, f"frame {frame} shows something else") if here > 1 - MIN_CORRELATION else None


def _spread(first: int, last: int, count: int = THUMBNAILS) -> list[int]:
    return sorted({round(each) for each in np.linspace(first, last, count).tolist()})


def _thumbnail(image: np.ndarray) -> np.ndarray:
    return cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA)


def _contrast(thumbnail: np.ndarray) -> np.ndarray:
    """Each pixel against its surroundings, as a vector of length 1 or, for a blank frame, 0."""
    levels = thumbnail.astype(float)
    detail = levels - cv2.GaussianBlur(levels, (0, 0), CONTRAST_SIGMA)
    floor = CONTRAST_FLOOR * max(float(levels.std()), FLAT_LEVELS)
    detail /= np.sqrt(cv2.GaussianBlur(detail**2, (0, 0), CONTRAST_SIGMA) + floor**2)
    return detail / max(float(np.linalg.norm(detail)), 1e-6)


def _digest(footage: FootageInfo) -> str:
    """Of the frames' numbers, and of the sizes and evenly spread pieces of the files."""
    files = numbered_files(footage.path) if is_sequence(footage.path) else {0: footage.path}
    numbers = sorted(files)
    digest = hashlib.sha256(repr(numbers).encode())
    chosen = [files[numbers[index]] for index in _spread(0, len(numbers) - 1, DIGEST_PIECES)]
    pieces = DIGEST_PIECES // len(chosen)
    for path in chosen:
        with suppress(OSError), path.open("rb") as file:
            digest.update(b"%d" % (size := path.stat().st_size))
            for piece in range(pieces):
                file.seek(size * (2 * piece + 1) // (2 * pieces))
                digest.update(file.read(PIECE_BYTES))
    return digest.hexdigest()[:32]
