"""Inpainting: a hole is filled with the nearby patch that fits best, blended so that its edge matches."""

import cv2
import numpy as np

from planetrack.render.canvas import blurred, filled, grey, largest, near
from planetrack.render.warp import Window

SEARCH_SIDE_PX = 160
RING_PX = 4
# A patch with this many times the detail of the hole's surroundings, or this far from their tone, is something else.
MAX_DETAIL_RATIO, MAX_TONE_OFFSET = 4.0, 0.08
# A patch that leaves more than this share of the ring's variance unexplained lends only detail finer than this.
MAX_RESIDUAL_SHARE, TEXTURE_PX = 0.3, 2.5


def healed(tone: np.ndarray, hole: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """(H, W, 3) tones with a boolean hole filled from the `usable` pixels. With no patch that fits, it is smooth."""
    ring, shift = usable & ~hole & near(hole, RING_PX), _best_shift(tone, hole, usable)
    patch = np.zeros_like(tone) if shift is None else np.roll(tone, shift, (0, 1))
    if ring.any() and grey(tone - patch)[ring].var() > MAX_RESIDUAL_SHARE * grey(tone)[ring].var():
        patch -= blurred(patch, TEXTURE_PX)
    offset = tone - patch
    if ring.any():
        # A line or a letter that touches the ring must not be smeared across the hole.
        distance = largest(np.abs(offset - np.median(offset[ring], axis=0)))
        ring &= distance <= 3 * np.median(distance[ring]) + MAX_TONE_OFFSET / 2
    return np.where(hole[..., None], patch + filled(offset, ring), tone)


def _best_shift(tone: np.ndarray, hole: np.ndarray, usable: np.ndarray) -> tuple[int, int] | None:
    """Rows and columns by which to move the picture, so that a clean part of it lies over the hole."""
    step = max(max(hole.shape) // SEARCH_SIDE_PX, 1)
    colours = cv2.blur(tone, (step, step))[::step, ::step].copy()
    small, spoilt, hole = grey(colours), near((hole | ~usable)[::step, ::step], 1), near(hole[::step, ::step], 1)
    left, top, width, height = cv2.boundingRect(near(hole, RING_PX).view(np.uint8))
    box = Window(left, top, left + width, top + height)
    whole = box.of(near(hole, RING_PX)).astype(np.float32)
    if not (ring := whole * ~box.of(spoilt)).any():
        return None

    def means(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """For each place of the box in the picture."""
        return cv2.matchTemplate(values.astype(np.float32), weights, cv2.TM_CCORR) / weights.sum()

    own = (box.of(small) - np.average(box.of(small), weights=ring)) * ring
    residual = means(small**2, ring) - means(small, ring) ** 2
    residual -= 2 * cv2.matchTemplate(small, own, cv2.TM_CCORR) / ring.sum()
    detail = np.square(small - cv2.blur(small, (9, 9)))
    # Edges along the ring must not admit a patch full of lettering, so its plainer part sets the limit.
    usual = np.quantile(box.of(cv2.blur(detail, (3, 3)))[ring > 0], 0.3)
    residual[means(detail, whole) > MAX_DETAIL_RATIO * usual + 1e-6] = np.inf
    residual[means(spoilt, whole) * whole.sum() > 0.5] = np.inf
    for channel in cv2.split(colours):
        residual[np.abs(means(channel, whole) - np.median(box.of(channel)[ring > 0])) > MAX_TONE_OFFSET] = np.inf
    row, column = divmod(int(residual.argmin()), residual.shape[1])
    return ((box.top - row) * step, (box.left - column) * step) if np.isfinite(residual.min()) else None
