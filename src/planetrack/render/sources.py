"""Pictures that go with the footage, an insert or a matte: a still, a movie or a sequence."""

import logging
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np

from planetrack.footage.proxy import reduced
from planetrack.footage.reader import Footage
from planetrack.footage.sequence import is_image, is_sequence, is_unnumbered_image
from planetrack.render.colour import as_fraction, for_display, space_of
from planetrack.shot.track import Track
from planetrack.support.errors import FootageError, InputError
from planetrack.support.outputs import PathLike

log = logging.getLogger(__name__)

# Matroska rounds times to a millisecond.
TIME_TOLERANCE_S = 0.002


class Companion:
    """Gives the picture for each frame of a track. One image is a still, except a matte with a frame number.

    A sequence that has the track's own frame numbers is read by them. Otherwise an insert starts on the track's first
    frame, plays at its own speed, and holds its last picture. A matte goes frame for frame, and must be long enough.
    """

    def __init__(self, path: PathLike, track: Track, *, is_matte: bool = False, rate: Fraction | None = None) -> None:
        path = Path(path)
        still = is_unnumbered_image(path) if is_matte else is_image(path)
        self.footage = footage = Footage(path, precise=True, still=still)
        self.files = [path] if still else footage.info.files()
        self.info, self.encoding, self._first = footage.info, footage.encoding, track.results[0].frame
        try:
            self._numbers = self._numbers_for(track, is_matte, rate)
        except BaseException:
            footage.close()
            raise

    @property
    def is_still(self) -> bool:
        return bool(self._numbers[0] == self._numbers[-1])

    def number(self, frame: int) -> int:
        """Its own number for the picture that goes with one of the track's frames."""
        return int(self._numbers[frame - self._first])

    def image(self, frame: int) -> np.ndarray:
        if (image := self.footage.frame(self.number(frame)).image) is None:
            raise FootageError(f"frame {self.number(frame)} is missing from {self.info.path}")
        return image

    def close(self) -> None:
        self.footage.close()

    def _numbers_for(self, track: Track, is_matte: bool, rate: Fraction | None) -> np.ndarray:
        first, last, frames = self.info.first_frame, self.footage.last_frame, track.frames
        if first == last:
            return np.full(len(track), first)
        if is_sequence(self.info.path) and is_sequence(track.footage.path) and first <= frames[0] <= frames[-1] <= last:
            return frames
        numbers = frames - frames[0] + first
        if is_matte:
            if last - first + 1 != len(track):
                numbers += frames[0] - track.footage.first_frame
            if numbers[-1] > last:
                raise InputError(f"the matte has {last - first + 1} frames, and {numbers[-1] - first + 1} are needed")
            return numbers
        times, wanted = self.footage.times(), np.array([result.time for result in track], float)
        if rate and not np.isfinite(wanted).all():
            wanted = frames / float(rate)
        if times is not None and np.isfinite(wanted).all():
            times = np.append(times, 2 * times[-1] - times[-2])
            numbers = np.searchsorted(times, wanted - wanted[0] + TIME_TOLERANCE_S) - 1 + first
        if numbers[-1] > last:
            log.warning("the insert ends before frame %d, and holds its last picture", frames[numbers > last][0])
        return np.minimum(numbers, last)


def thumbnail_png(path: Path) -> bytes:
    """The first picture of a still, a movie or a sequence, in 8 bits, with its alpha."""
    with Footage(path, precise=True, still=is_image(path)) as footage:
        image, space = footage.frame(footage.info.first_frame).image, space_of(footage)
    assert image is not None
    shown = for_display(np.nan_to_num(reduced(image)), space, np.dtype(np.uint8))
    return cv2.imencode(".png", shown[..., [2, 1, 0, 3][: shown.shape[2]]])[1].tobytes()


def matte_values(image: np.ndarray) -> np.ndarray:
    """(H, W) float32 from 0 to 1: the alpha where there is one, unless it is only the solid alpha of a grey picture."""
    channel = 0
    if image.shape[2] == 4:
        solid = as_fraction(image[..., 3]).min() > 0.9999
        channel = 0 if solid and image[..., 0].any() and np.array_equal(image[..., 0], image[..., 1]) else 3
    return np.clip(np.nan_to_num(as_fraction(image[..., channel])), 0, 1)
