"""For how much of each frame's time the shutter is open, judged by which blur fits fast frames best."""

from dataclasses import dataclass

import numpy as np

from planetrack.evidence.frame import Frame
from planetrack.geometry.quad import extent
from planetrack.trackers.auto.target import Lock, Target

SHUTTERS = np.array([0.04, 0.2, 0.4, 0.65, 1.0])
# Slower frames than this, as a share of the target's size, are blurred too little to tell.
MIN_SPEED = 0.03


@dataclass(frozen=True)
class Exposure:
    shutter: float = 0.5
    scores: tuple[float, ...] = (0.0,) * len(SHUTTERS)
    speed_px: float = 0.0  # A frame must be faster than this to be worth the test.

    @property
    def known(self) -> bool:
        return any(self.scores)

    def taught(self, target: Target, frame: Frame, lock: Lock, move: np.ndarray) -> "Exposure":
        """`move` is how far the corners go in a whole frame's time."""
        quad = lock.fit.quad
        speed_px = float(np.hypot(*move.mean(0)))
        if (lock.texture is None and lock.solid_sides < 3) or speed_px < max(self.speed_px, MIN_SPEED * extent(quad)):
            return Exposure(self.shutter, self.scores, 0.98 * self.speed_px)
        fits = []
        if lock.texture is not None:
            fits.append([target.texture.likeness(frame, quad, each * move.mean(0), fine=True) for each in SHUTTERS])
        if lock.solid_sides >= 2 and lock.texture_share < 0.7:
            fits.append([target.outline.measure(frame, quad, each * move).sharpness for each in SHUTTERS])
        scores = 0.7 * np.array(self.scores) + speed_px * sum(np.array(fit) / max(*fit, 0.2) for fit in fits)
        best = int(np.clip(scores.argmax(), 1, len(SHUTTERS) - 2))
        near = slice(best - 1, best + 2)
        finer = np.linspace(SHUTTERS[best - 1], SHUTTERS[best + 1], 25)
        shutter = finer[np.polyval(np.polyfit(SHUTTERS[near], scores[near], 2), finer).argmax()]
        return Exposure(float(shutter), tuple(scores), 1.25 * speed_px)
