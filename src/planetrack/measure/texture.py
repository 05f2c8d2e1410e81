"""Sub-pixel alignment of the target's own picture, block by block, from coarse to fine.

Every frame is compared with the reference frame, so nothing drifts. The reference is first blurred to look as it
would at this distance and speed.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from planetrack.geometry.fit import DIRECTION, Fit, Gaussian, fit_quad
from planetrack.geometry.homography import UNIT_SQUARE, quad_from_square, warp_points
from planetrack.geometry.quad import corner_error, is_view_of, signed_area
from planetrack.measure.blocks import SIDE_MEANS, Level
from planetrack.measure.canvas import Canvas
from planetrack.measure.filters import MAX_REACH, band_pass, levelled
from planetrack.measure.frame import Frame

FINEST_PIXELS = 256**2
# Too short a blur locks onto one end of the real one, whereas too long a one only costs a little detail.
BLUR_SLACK = 1.04


@dataclass(frozen=True, eq=False)
class TextureMatch:
    fit: Fit
    support: float  # Share of the target's textured blocks that were found where the fit puts them.
    in_view: float  # Share of those blocks that lie in the picture.
    chance: float  # Share of those in the picture that an unrelated one can match: more, the fewer they are.


class Texture:
    def __init__(self, reference: Frame, quad: np.ndarray, blur: np.ndarray | None = None) -> None:
        """`blur` is the reference frame's own (2,) motion blur."""
        blur = np.zeros(2) if blur is None else blur
        self._own_blur_px = float(np.hypot(*blur))
        width, height = Canvas.shaped_like(quad, min(FINEST_PIXELS, abs(signed_area(quad))), multiple=32).size
        fine_block = 16 if width * height > 160**2 else 8
        levels = [
            Level(reference, quad, blur, (width // shrink, height // shrink), block)
            for shrink, block in ((4, 8), (2, 8), (1, fine_block))
        ]
        self._levels = [level for level in levels[:-1] if len(level.centres) >= 12] + levels[-1:]

    def align(self, frame: Frame, prior: Gaussian, blur: np.ndarray, *, off_px: float) -> TextureMatch | None:
        """Refine a quad that is within a few per cent of the target's size, and most likely within `off_px`.

        `blur` is the (2,) motion blur.
        """
        quad, blur = prior.quad, BLUR_SLACK * blur
        # A level is no use if it is finer than the picture, or if motion smears it beyond its filters' reach.
        least_px = max(0.55, max(np.hypot(*blur), self._own_blur_px) / MAX_REACH)
        levels = [self._levels[0], *(level for level in self._levels[1:] if level.canvas.step_px(quad) > least_px)]
        # Start at the finest level that reaches that far. If that finds little, start again at the coarsest.
        first = max(sum(level.canvas.step_px(quad) > off_px for level in levels) - 1, 0)
        best = _through(levels[first:], frame, prior, blur)
        if first and (best is None or best.support < 0.4 * best.in_view):
            best = max(best, _through(levels, frame, prior, blur), key=lambda match: match.support if match else 0)
        return best

    def shifted(self, frame: Frame, quad: np.ndarray, blur: np.ndarray) -> np.ndarray:
        """The quad, moved by up to half its size to where the target's picture correlates best."""
        level = self._levels[0]
        reach = max(level.canvas.size) // 2
        # An affine stand-in for the quad: a steep plane's surroundings may reach past its horizon.
        linear = quad.T @ SIDE_MEANS
        centre = warp_points(quad_from_square(quad), np.full(2, 0.5))
        around = band_pass(level.view(frame, centre + (UNIT_SQUARE - 0.5) @ linear.T, reach))
        scores = cv2.matchTemplate(levelled(around), level.comparison(quad, blur).levelled, cv2.TM_CCORR)
        # Of equal matches in a repeating pattern, take the nearest.
        distance = np.square(np.linspace(-1, 1, 2 * reach + 1, dtype=np.float32))
        x, y = cv2.minMaxLoc((scores * (1 - 0.2 * (distance + distance[:, None])))[1:-1, 1:-1])[3]
        before, here, after = np.array([scores[y + 1, x : x + 3], scores[y : y + 3, x + 1]]).T
        peak = np.clip((after - before) / (2 * np.maximum(2 * here - before - after, 1e-6)), -1, 1) + np.array(
            [x + 1, y + 1]
        )
        return quad + linear @ level.canvas.square_from_canvas[:2, :2] @ (peak - reach)


def _through(levels: list[Level], frame: Frame, prior: Gaussian, blur: np.ndarray) -> TextureMatch | None:
    quad, best = prior.quad, None
    for level in levels:
        match = _aligned(level, frame, prior, quad, blur, last=level is levels[-1])
        if match is None or match.support < 0.12 * match.in_view:
            if best is None and level is levels[0]:
                continue  # A fine pattern may have nothing to show at the coarsest level.
            break
        if best is not None and match.fit.error_px > best.fit.error_px and match.support < 0.7 * best.support:
            break  # Only noise is left at this scale.
        quad, best = match.fit.quad, match
    return best if best is not None and best.support > best.chance * best.in_view else None


def _aligned(
    level: Level, frame: Frame, prior: Gaussian, quad: np.ndarray, blur: np.ndarray, last: bool
) -> TextureMatch | None:
    comparison, step_px = level.comparison(quad, blur), level.canvas.step_px(quad)
    usable = level.textured & level.in_picture(frame, quad)
    for _ in range(5):
        rows, correlation = comparison.measure(frame, quad, usable)
        fit = fit_quad(rows, prior, quad, rounds=3) if len(correlation) >= 4 else None
        if fit is None or not is_view_of(fit.quad, quad):
            return None
        moved, quad = corner_error(fit.quad, quad), fit.quad
        if moved < (0.3 if last else 0.7) * step_px:
            break
    assert fit is not None
    sharpness = np.hypot(rows[:, DIRECTION], rows[:, DIRECTION + 1])
    fitting = np.abs(fit.residuals) < np.maximum(0.4 * step_px * sharpness, 2)
    count = max(int(level.textured.sum()), 8)
    support = np.count_nonzero(fitting[::2] & fitting[1::2] & (correlation > 0.72)) / count
    return TextureMatch(fit, float(support), int(usable.sum()) / count, min(2 / count**0.5, 0.33))
