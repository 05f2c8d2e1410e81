"""Small copies of a clip's frames, made in the background, for a viewer to show while an exact frame is decoded."""

import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

import cv2
import numpy as np

from planetrack.footage.reader import Footage
from planetrack.footage.spill import spill_room
from planetrack.support.errors import PlanetrackError

# Pictures are halved until their longer side is at most this.
MAX_SIDE_PX = 1024
SMALL_QUALITY, FULL_QUALITY = 80, 94
# After urgent work more is likely, and a decoder that was started in between would compete with it.
QUIET_S = 0.15


def full_jpeg(image: np.ndarray) -> bytes:
    """An RGB image at its own size, with colour for every pixel."""
    chroma = (cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444)
    return _jpeg(image, cv2.IMWRITE_JPEG_QUALITY, FULL_QUALITY, *chroma)


def small_jpeg(image: np.ndarray) -> bytes:
    return _jpeg(reduced(image), cv2.IMWRITE_JPEG_QUALITY, SMALL_QUALITY)


def reduced(image: np.ndarray) -> np.ndarray:
    while max(image.shape[:2]) > MAX_SIDE_PX:
        image = cv2.resize(image, [(side + 1) // 2 for side in image.shape[1::-1]], interpolation=cv2.INTER_AREA)
    return image


def _jpeg(image: np.ndarray, *settings: int) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), settings)[1].tobytes()


class Proxies:
    """Reads the footage once from its start, into a nameless temporary file. It stops when that is full.

    Attributes:
        reached: The first frame that has no proxy yet.
        finished: Whether no more will come.
    """

    def __init__(self, footage: Footage) -> None:
        self._footage, self.reached, self.finished = footage, footage.info.first_frame, False
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._places: dict[int, tuple[int, int]] = {}
        self._changed = threading.Condition()
        self._pauses, self._quiet_until, self._closed = 0, 0.0, False
        self._thread = threading.Thread(target=self._fill, name="planetrack-proxies", daemon=True)
        self._thread.start()

    def get(self, frame: int) -> bytes | None:
        """A JPEG, if there is one yet."""
        with self._changed:
            if frame not in self._places:
                return None
            start, length = self._places[frame]
            self._file.seek(start)
            return self._file.read(length)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leave the processor to more urgent work."""
        with self._changed:
            self._pauses += 1
        try:
            yield
        finally:
            with self._changed:
                self._pauses, self._quiet_until = self._pauses - 1, time.monotonic() + QUIET_S

    def close(self) -> None:
        with self._changed:
            self._closed, self._places = True, {}
            self._changed.notify_all()
        self._thread.join()
        self._file.close()

    def _fill(self) -> None:
        room, end = spill_room(), 0
        # A broken frame is reported when it is asked for, and a full disk only means fewer proxies.
        with suppress(PlanetrackError, OSError), closing(self._footage.frames()) as pictures:
            for picture in pictures:
                data = b"" if picture.image is None else small_jpeg(picture.image)
                with self._changed:
                    while not self._closed and (self._pauses or time.monotonic() < self._quiet_until):
                        self._changed.wait(QUIET_S)
                    if self._closed or end + len(data) > room:
                        break
                    if data:
                        self._file.seek(end)
                        self._file.write(data)
                        self._places[picture.frame], end = (end, len(data)), end + len(data)
                    self.reached = picture.frame + 1
        self.finished = True
