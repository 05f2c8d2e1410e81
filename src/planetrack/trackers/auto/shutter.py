"""For how much of each frame's time the shutter is open, judged by which blur fits fast frames best."""

from dataclasses import dataclass

import numpy as np

from planetrack.geometry.quad import extent
from planetrack.measure.landmarks import Matches
from planetrack.trackers.auto.hypotheses import Hypothesis
from planetrack.trackers.auto.plane_map import blur_length

SHARES = np.array([0.0, 0.2, 0.4, 0.65, 1.0])
# Slower frames than this, as a share of the quad's size, are blurred too little to tell.
MIN_SPEED = 0.02


@dataclass(frozen=True)
class Shutter:
    share: float = 0.5
    scores: tuple[float, ...] = (0.0,) * len(SHARES)
    speed_px: float = 0.0  # A frame must be faster than this to be worth the test.

    @property
    def known(self) -> bool:
        return any(self.scores)

    def updated(self, best: Hypothesis, move: np.ndarray) -> "Shutter":
        """`move` is how far the corners go in a whole frame's time."""
        quad, frame, plane_map, speed_px = best.quad, best.refiner.frame, best.refiner.plane_map, blur_length(move)
        if best.score.right < 0 or speed_px < max(self.speed_px, MIN_SPEED * extent(quad)):
            return Shutter(self.share, self.scores, 0.98 * self.speed_px)
        fits = []
        if best.cues.reference + best.cues.known_outside > 0.25:
            level = plane_map.level_for(frame, quad, 0.4 * move)
            fits.append([_sharpness(plane_map.match(frame, quad, share * move, [level]), quad) for share in SHARES])
        if best.cues.outline > 0.3 and best.cues.reference < 0.5:
            fits.append([best.refiner.outline.measure(frame, quad, share * move).sharpness for share in SHARES])
        if not fits:
            return self
        scores = 0.7 * np.array(self.scores) + speed_px * sum(np.array(fit) / max(*fit, 20) for fit in fits)
        peak = int(np.clip(scores.argmax(), 1, len(SHARES) - 2))
        near, finer = slice(peak - 1, peak + 2), np.linspace(SHARES[peak - 1], SHARES[peak + 1], 25)
        share = finer[np.polyval(np.polyfit(SHARES[near], scores[near], 2), finer).argmax()]
        return Shutter(float(share), tuple(scores), 1.25 * speed_px)


def _sharpness(matches: Matches, quad: np.ndarray) -> float:
    """How well the reference frame's landmarks fit the blur that they were measured with."""
    weight = matches["on_plane"] * matches.agreement(quad, 1.5) * (matches.landmarks["drift"] == 0)
    return float(-np.log(1.02 - matches["correlation"]) @ weight)
