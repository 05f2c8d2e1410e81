"""Filling a hole in a picture with the nearby patch that fits best, blended so that its edge matches."""

import cv2
import numpy as np

from planetrack.render.canvas import filled, grey, near

SEARCH_SIDE_PX = 160
RING_PX = 4
# A patch is no use if it is this many times as busy as the hole's surroundings: it holds some other thing.
MAX_BUSYNESS = 1.6


def healed(tone: np.ndarray, hole: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """(H, W, 3) tones with a boolean hole filled from the `usable` pixels. With no patch that fits, it is smooth."""
    known, shift = usable & ~hole, _best_shift(tone, hole, usable)
    patch = np.zeros_like(tone) if shift is None else np.roll(tone, shift, (0, 1))
    return np.where(hole[..., None], patch + filled(tone - patch, known & near(hole, RING_PX)), tone)


def _best_shift(tone: np.ndarray, hole: np.ndarray, usable: np.ndarray) -> tuple[int, int] | None:
    """Rows and columns by which to move the picture, so that a clean part of it lies over the hole."""
    step = max(max(hole.shape) // SEARCH_SIDE_PX, 1)
    small = cv2.blur(grey(tone), (step, step))[::step, ::step].copy()
    spoilt, hole = near((hole | ~usable)[::step, ::step], 1), near(hole[::step, ::step], 1)
    left, top, width, height = cv2.boundingRect(near(hole, RING_PX).view(np.uint8))
    box = np.s_[top : top + height, left : left + width]
    ring, whole = (near(hole, RING_PX) & ~spoilt)[box].astype(np.float32), near(hole, RING_PX)[box].astype(np.float32)
    if not ring.any():
        return None

    def means(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return cv2.matchTemplate(values.astype(np.float32), weights, cv2.TM_CCORR) / weights.sum()

    own = (small[box] - np.average(small[box], weights=ring)) * ring
    misfit = (
        means(small**2, ring) - means(small, ring) ** 2 - 2 * cv2.matchTemplate(small, own, cv2.TM_CCORR) / ring.sum()
    )
    busyness = np.square(small - cv2.blur(small, (9, 9)))
    excess = means(busyness, whole) - MAX_BUSYNESS * np.average(busyness[box], weights=ring)
    misfit[(means(spoilt, whole) * whole.sum() > 0.5) | (excess > 1e-6)] = np.inf
    row, column = np.unravel_index(misfit.argmin(), misfit.shape)
    return ((top - int(row)) * step, (left - int(column)) * step) if np.isfinite(misfit.min()) else None
