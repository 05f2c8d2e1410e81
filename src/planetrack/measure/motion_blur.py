"""The motion blur in a single picture."""

import cv2
import numpy as np

from planetrack.geometry.quad import extent
from planetrack.measure.frame import Frame

PATCH_PX = 256
# Moves under this share of the target's size blur it too little to matter.
MIN_MOVE = 0.03
# How many standard deviations deep the dip must be. Sharp photographs reach about 3.5.
MIN_DEPTH = 4.5


def find_motion_blur(frame: Frame, quad: np.ndarray, move: np.ndarray) -> np.ndarray | None:
    """The (2,) blur about the target, if there is a clear one roughly along `move` and no longer than it.

    A blur cancels waves that fit a whole number of times into it, which leaves a dip in the cepstrum at its end.
    """
    move_px = float(np.hypot(*move))
    if move_px < MIN_MOVE * extent(quad):
        return None
    level = frame.level_for(max(move_px / 70, min(move_px / 15, 2)))
    centre = np.clip(quad.mean(0), 0, np.array(frame.size) - 1) / 2**level
    patch = cv2.getRectSubPix(frame.grey(level), (PATCH_PX, PATCH_PX), centre.tolist(), patchType=cv2.CV_32F)
    spectrum = np.abs(np.fft.fft2((patch - patch.mean()) * cv2.createHanningWindow(patch.shape, cv2.CV_32F)))
    waves = np.dstack(np.meshgrid(*[np.fft.fftfreq(PATCH_PX)] * 2))
    # Short waves hold only noise.
    cepstrum = np.fft.ifft2(np.log(spectrum + 20) * np.exp(-np.square(waves / 0.25).sum(2))).real
    lags = waves * PATCH_PX * 2**level
    length = np.linalg.norm(lags, axis=2)
    spread = cepstrum[(length > 8 * 2**level) & (length < 60 * 2**level)].std()
    possible = (
        (length > max(5 * 2**level, 0.15 * move_px))
        & (length < 1.3 * move_px)
        & (lags @ move > 0.85 * length * move_px)
    )
    deepest = np.argmin(np.where(possible, cepstrum, 0))
    return lags.reshape(-1, 2)[deepest] if possible.any() and cepstrum.flat[deepest] < -MIN_DEPTH * spread else None
