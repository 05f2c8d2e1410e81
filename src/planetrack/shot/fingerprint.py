"""Telling whether footage is still what was tracked, from thumbnails of a few of its frames.

A grade or a transcode changes every pixel, so only the thumbnails' local contrast is compared. In a slow shot any
frame looks much like the right one, so each must also match better than its neighbours do.
"""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import product

import cv2
import numpy as np

from planetrack.footage.description import FootageInfo
from planetrack.footage.reader import Footage, Picture
from planetrack.footage.sequence import is_sequence, numbered_files
from planetrack.geometry.quad import MAX_COORDINATE_PX, quad_mask
from planetrack.support.errors import FootageError, InputError
from planetrack.support.ranges import ranges_of

THUMBNAIL_SIZE = (48, 32)  # Part of the track file's format.
THUMBNAILS = 6
# The digest reads this many pieces of the footage's files, however large they are.
DIGEST_PIECES, PIECE_BYTES = 32, 16_384
# A thumbnail is looked for at these distances from its frame. A longer slip still shows as a better match at the end.
SLIPS = range(-16, 17)
# Local contrast is measured over this many of a thumbnail's pixels. Less than the floor, as a share of the whole
# thumbnail's contrast, is noise. With a standard deviation under FLAT_LEVELS, a frame is blank.
CONTRAST_SIGMA, CONTRAST_FLOOR, FLAT_LEVELS = 2.0, 0.15, 1.5
MAX_MISMATCH = 0.3
# Frames that differ by less than this, as a squared distance between their contrasts, differ by noise.
CHANGE_FLOOR = 0.04
# A part of the picture has its share of that floor, but no less than this.
MIN_SHARE = 0.25
# A neighbour is the true frame if it leaves under this share of the mismatch, and at least MIN_GAIN less.
NEIGHBOUR_SHARE, MIN_GAIN = 0.6, 0.003
# A reframing is tried by this much, in a thumbnail's pixels. It shows from about half as much.
REFRAME_PX = 0.25

Contrasts = dict[int, np.ndarray]  # By frame.


@dataclass(frozen=True)
class Fingerprint:
    digest: str  # Of the footage's files. If it matches, no frame need be decoded.
    thumbnails: tuple[tuple[int, bytes], ...] = field(repr=False)  # By frame: grey levels, row by row.


class Thumbnailer:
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
            levels = _thumbnail(picture.image)
            if levels.std() >= FLAT_LEVELS:  # Stretched, so that rounding costs a dark frame no more than a bright one.
                levels = (levels - levels.min()) * (255 / np.ptp(levels))
            self._taken[picture.frame] = levels.round().astype(np.uint8).tobytes()


def fingerprint_of(clip: Footage, first: int, last: int, known: Fingerprint | None = None) -> Fingerprint:
    return Thumbnailer(clip, first, last).fingerprint(first, last, known)


def is_untouched(fingerprint: Fingerprint, footage: FootageInfo) -> bool:
    try:
        return fingerprint.digest == _digest(footage)
    except (OSError, FootageError):
        return False


class FingerprintChecker:
    """Compares fingerprints with one clip, decoding each of its frames once at most."""

    def __init__(self, clip: Footage) -> None:
        self._clip, self._digest, self._contrasts = clip, _digest(clip.info), dict[int, np.ndarray]()

    def confirmed(self, fingerprint: Fingerprint, quads: Iterable[np.ndarray]) -> Fingerprint:
        """The fingerprint for this clip's files. An InputError says how its frames differ.

        Args:
            quads: Where the plane is in the thumbnails' frames.
        """
        if self._digest != fingerprint.digest:
            saved = {
                frame: _contrast(levels)
                for frame, thumbnail in fingerprint.thumbnails
                if (levels := np.frombuffer(thumbnail, np.uint8).reshape(THUMBNAIL_SIZE[::-1])).std() >= FLAT_LEVELS
            }
            self._read_around(saved)
            if fault := _fault(saved, self._contrasts, _area(quads, self._clip.info.size)):
                raise InputError(fault)
            if (last := max((frame for frame, _ in fingerprint.thumbnails), default=0)) > self._clip.last_frame:
                raise InputError(f"it ends at frame {self._clip.last_frame}, before frame {last}")
        return Fingerprint(self._digest, fingerprint.thumbnails)

    def _read_around(self, frames: Iterable[int]) -> None:
        span = range(self._clip.info.first_frame, self._clip.last_frame + 1)
        wanted = {frame + slip for frame in frames for slip in SLIPS if frame + slip in span}
        for first, last in ranges_of(sorted(wanted - self._contrasts.keys())):
            # Broken footage is reported later, by the code that needs its frames.
            with closing(self._clip.frames(first, last)) as pictures, suppress(FootageError):
                for picture in pictures:
                    if picture.image is not None:
                        self._contrasts[picture.frame] = _contrast(_thumbnail(picture.image))


def _area(quads: Iterable[np.ndarray], size: tuple[int, int]) -> np.ndarray:
    """A thumbnail's mask of the quads and their surroundings."""
    area = np.zeros(THUMBNAIL_SIZE[::-1], np.uint8)
    for quad in quads:
        corners = (quad.clip(-MAX_COORDINATE_PX, MAX_COORDINATE_PX) + 0.5) * THUMBNAIL_SIZE / size - 0.5
        area |= quad_mask(corners, THUMBNAIL_SIZE)
    return cv2.dilate(area, np.ones((5, 5), np.uint8)).astype(bool)


def _fault(saved: Contrasts, now: Contrasts, area: np.ndarray) -> str | None:
    """Each frame is compared alone, and then all together by how they differ from one another."""
    frames = [frame for frame in saved if frame in now]
    tests = [(_mismatch, [frame]) for frame in frames] + [(_change_mismatch, frames)]
    slips = []
    for (mismatch, chosen), slip in product(tests, SLIPS):
        if shared := [frame for frame in chosen if frame + slip in now]:
            before = np.array([saved[frame] for frame in shared])
            here, there = (mismatch(before, np.array([now[frame + by] for frame in shared])) for by in (0, slip))
            if _is_better(there, here):
                slips.append((there / here, shared[0], shared[0] + slip))
    if slips:
        return "what was frame {} now looks like frame {}".format(*min(slips)[1:])
    if not frames:
        return None
    before, after = (np.array([each[frame] for frame in frames]) for each in (saved, now))
    if _is_reframed(before, after):
        return "its picture has been moved or scaled"
    if unlike := [frame for frame in frames if _mismatch(saved[frame][None], now[frame][None]) > MAX_MISMATCH]:
        return f"frame {unlike[0]} shows something else"
    # Before a fixed camera, two takes of a small target differ only around it.
    parts = [np.ones_like(area), *[area] * bool(area.any())]
    if any(_change_mismatch(before * part, after * part, part.mean()) > MAX_MISMATCH for part in parts):
        return "things in it move differently"
    return None


def _is_reframed(before: np.ndarray, now: np.ndarray) -> bool:
    """Whether a small shift or zoom matches much better than none. Each side goes half of the way, to blur alike."""
    centre = np.subtract(THUMBNAIL_SIZE, 1) / 2

    def moved(contrasts: np.ndarray, shift: np.ndarray, zoom: float) -> np.ndarray:
        warp = np.column_stack([np.eye(2) * (1 + zoom), shift - zoom * centre])
        return np.array([cv2.warpAffine(each, warp, THUMBNAIL_SIZE)[2:-2, 2:-2] for each in contrasts])

    def mismatch(x: float, y: float, zoom: float) -> float:
        shift, zoom = np.array([x, y]) * REFRAME_PX / 2, zoom * REFRAME_PX / centre[0] / 2
        return _mismatch(moved(before, shift, zoom), moved(now, -shift, -zoom))

    return _is_better(min(mismatch(*way) for way in product((-1, 0, 1), repeat=3)), mismatch(0, 0, 0))


def _is_better(mismatch: float, than: float) -> bool:
    return mismatch < min(NEIGHBOUR_SHARE * than, than - MIN_GAIN, MAX_MISMATCH)


def _mismatch(before: np.ndarray, now: np.ndarray, floor: float = 0.0) -> float:
    """Between (N, H, W) contrasts: 0 if they are the same, and about 1 if they are unrelated."""
    return float(np.square(before - now).sum() / (np.square(before).sum() + np.square(now).sum() + floor * len(now)))


def _change_mismatch(before: np.ndarray, now: np.ndarray, share: float = 1.0) -> float:
    """Without what all the frames have, such as a still background or a vignette, over a `share` of the picture."""
    return _mismatch(before - before.mean(axis=0), now - now.mean(axis=0), CHANGE_FLOOR * max(share, MIN_SHARE))


def _spread(first: int, last: int, count: int = THUMBNAILS) -> list[int]:
    return sorted({round(each) for each in np.linspace(first, last, count).tolist()})


def _thumbnail(image: np.ndarray) -> np.ndarray:
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)
    return cv2.resize(grey, THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA)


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
