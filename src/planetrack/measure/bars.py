"""The black bars of letterboxed or pillarboxed footage. They are no part of the scene, and their edges never move."""

import numpy as np

from planetrack.measure.frame import Frame

# In grey levels. Compression lifts a bar a little, and rings for a few lines beside the picture.
BLACK, RINGING_PX = 12, 3
MIN_BAR_PX = 6


class Bars:
    """Those that a reference frame shows: two opposite ones of one width, with a picture all along between them."""

    def __init__(self, reference: Frame) -> None:
        grey = reference.grey(0)
        self._mask: np.ndarray | None = None
        self._rows, self._columns = _width(grey), _width(grey.T)
        if self._rows or self._columns:
            self._mask = np.ones(grey.shape, bool)
            self._mask[self._rows : len(grey) - self._rows, self._columns : grey.shape[1] - self._columns] = False

    def held_out(self, frame: Frame) -> Frame:
        """The frame without the bars, if it still has them."""
        if self._mask is None:
            return frame
        inner = frame.grey(0)[self._rows - RINGING_PX] if self._rows else frame.grey(0)[:, self._columns - RINGING_PX]
        return frame.without(self._mask) if inner.mean() < BLACK else frame


def _width(grey: np.ndarray) -> int:
    """Of the bars above and below an image, or 0."""
    if grey[0].max() > 2 * BLACK:
        return 0
    is_lit = np.count_nonzero(grey > BLACK, axis=1) > grey.shape[1] / 8
    top, bottom = int(is_lit.argmax()), int(is_lit[::-1].argmax())
    width = max(top, bottom)
    if not MIN_BAR_PX <= width < len(grey) / 2 - RINGING_PX or abs(top - bottom) > RINGING_PX:
        return 0
    # A lone bright thing in the dark has black all round it too, but does not reach from side to side.
    beside = grey[[width + RINGING_PX, -1 - width - RINGING_PX]] > BLACK
    ends = beside[:, : grey.shape[1] // 16].any() and beside[:, -(grey.shape[1] // 16) :].any()
    return width if ends else 0
