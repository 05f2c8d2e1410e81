"""Frames of an insert's render, one at a time."""

import threading
from typing import Any

import numpy as np

from planetrack.render.base import Render
from planetrack.render.rendering import open_render
from planetrack.shot.track import Track
from planetrack.support.blas import one_blas_thread


class Previews:
    """Opening a render surveys the shot, so the latest stays open while its track and options are the same."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._render: Render | None = None
        self._opened_for: object = None

    def draw(self, track: Track, frame: int, options: dict[str, Any]) -> np.ndarray:
        with self._lock, one_blas_thread():
            if self._render is None or self._opened_for != (track, options):
                self.close()
                self._render, self._opened_for = open_render(track, "insert", **options), (track, options)
            return self._render.preview(frame)

    def close(self) -> None:
        with self._lock:
            if self._render is not None:
                self._render.close()
            self._render = None
