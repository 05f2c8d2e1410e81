"""The thin band just outside the plane. Whatever covers a screen lies across its rim, however the screen plays."""

import cv2
import numpy as np

from planetrack.geometry.quad import NEXT, extent
from planetrack.render.canvas import Canvas, View, grey, largest

# Depths outside the plane and inside it, as shares of its extent. The first ones may hold the screen's own glow.
OUTSIDE = (0.006, 0.011, 0.016, 0.022)
INSIDE = 0.014
MIN_DEPTH_UNIT_PX = 200
# A bezel is this share of the rim, all of one tone to within this much.
BEZEL_SHARE, BEZEL_TONE = 0.6, 0.075
# An even one is broken by less: by this many times its own spread, and at least this tone. A candidate needs more.
SPREADS, MIN_BREAK_TONE, CANDIDATE_RATIO = 8.0, 0.025, 1.8
DARK_BEZEL_TONE, MIN_SHADOW_GAIN = 0.3, 0.7
# An occluder has the same tone on both sides of the plane's edge, to within this.
CONTINUOUS_TONE = 0.1
MIN_BREAK_SHARE, MIN_BREAK_PX = 0.008, 7
# Depths, in pixels, on both sides of the plane's own edge.
ACROSS_PX = (7.5, 2.5, -2.5, -7.5)


class Rim:
    """Sample points once round the plane, clockwise, at several depths on a canvas."""

    def __init__(self, canvas: Canvas) -> None:
        corners, unit = canvas.corners, max(extent(canvas.corners), MIN_DEPTH_UNIT_PX)
        counts, outwards = 2 * canvas.plane_size, np.array([[0, -1], [1, 0], [0, 1], [-1, 0]])
        sides = [
            np.linspace(start, end, count, endpoint=False)
            for start, end, count in zip(corners, corners[NEXT], counts, strict=True)
        ]
        places, normals = np.concatenate(sides), np.repeat(outwards, counts, 0)
        self._across = (places + np.array(ACROSS_PX)[:, None, None] * normals).astype(np.float32)
        depths = unit * np.array([*OUTSIDE, -INSIDE])[:, None, None]
        self._places = (places + depths * normals).astype(np.float32)
        self.outside, self.inside = self._places[2], self._places[-1]

    def at(self, mask: np.ndarray, *, inside: bool = False) -> np.ndarray:
        """A boolean map of the canvas, along the rim."""
        places = self.inside if inside else self.outside
        return cv2.remap(mask.astype(np.uint8), places[None], None, cv2.INTER_NEAREST)[0] > 0

    def bezel(self, view: View) -> np.ndarray | None:
        """Its (3,) tone, if most of the rim is alike."""
        tones, seen = self._tones(view)[:-1], self.at(view.seen)
        if not seen.any():
            return None
        usual = np.median(tones[:, seen], axis=1)
        shares = (largest(np.abs(tones[:, seen] - usual[:, None])) < BEZEL_TONE).mean(1)
        return usual[shares.argmax()] if shares.max() > BEZEL_SHARE else None

    def breaks(self, view: View, expected: View | np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        """Where the rim is unlike a view, or a bezel of about a (3,) tone; and the runs of that which go on inside."""
        tones, seen = self._tones(view), self.at(view.seen)
        if not seen.any():
            return seen, []
        if isinstance(expected, View):
            usual = self._tones(expected)[:-1]
        else:  # The exposure may have changed, and a hand may cover half of the rim.
            samples = tones[:-1, seen][:, ::2]
            nearest = np.argsort(largest(np.abs(samples - expected)).min(0))[: samples.shape[1] // 2 + 1]
            usual = np.median(samples[:, nearest], axis=1)[:, None]
        # A hand's shadow may darken a bezel by some share, and take away all that a black one reflects.
        least = np.where(largest(usual) < DARK_BEZEL_TONE, 0, MIN_SHADOW_GAIN)
        usual = usual * np.clip(grey(tones[:-1]) / (grey(usual) + 1e-4), least, 1)[..., None]
        # A thin bezel shows at only some depths, and a fingertip's edge may be as dark as it at one.
        residuals = np.sort(largest(np.abs(tones[:-1] - usual)), axis=0)[:2].mean(0)
        tolerance = np.clip(SPREADS * np.quantile(residuals[seen][::4], 0.3), MIN_BREAK_TONE, BEZEL_TONE)
        broken = seen & (residuals > min(CANDIDATE_RATIO * tolerance, BEZEL_TONE))
        crossing = broken & (largest(np.abs(tones[-1] - tones[1:3].mean(0))) < CONTINUOUS_TONE)
        order = np.roll(np.arange(len(broken)), -broken.argmin())
        runs = (run[broken[run]] for run in np.split(order, np.flatnonzero(np.diff(broken[order])) + 1))
        shortest = max(MIN_BREAK_SHARE * len(broken), MIN_BREAK_PX)
        return seen & (residuals > tolerance), [run[crossing[run]] for run in runs if crossing[run].sum() >= shortest]

    def step(self, view: View) -> np.ndarray:
        """How much the tone rises inwards at the plane's edge, beyond its slope on either side."""
        rises = np.diff(cv2.remap(view.grey, self._across, None, cv2.INTER_LINEAR), axis=0)
        return rises[1] - np.maximum(np.maximum(rises[0], rises[2]), 0)

    def _tones(self, view: View) -> np.ndarray:
        return cv2.blur(cv2.remap(view.tone, self._places, None, cv2.INTER_LINEAR), (3, 1))
