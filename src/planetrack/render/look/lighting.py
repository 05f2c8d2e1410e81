"""The light on the plane in one frame, relative to the clean view: exposure, shading, reflections and blur."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from planetrack.render.canvas import View, blurred, filled, grey, near
from planetrack.render.look.survey import Survey, exposure

# The clean view is compared under each of these Gaussian blurs, in pixels of the canvas.
BLURS_PX = (0.0, 0.5, 0.8, 1.2, 1.7, 2.4, 3.4, 4.8, 6.8)
# Resampling alone can look like this much blur.
BLUR_TOLERANCE_PX = 0.35
# Beyond this blur the finest detail is mostly grain, so the blur is measured again at half the resolution.
COARSE_BLUR_PX = 1.7
# Beyond this blur the edge is too wide to fill from outside, and the old print's own light is subtracted instead.
WIDE_EDGE_PX = 1.0
MIN_DETAIL = 0.002
MIN_VISIBLE_SHARE = 0.1
BORDER_PX = 2
GAIN_RANGE = (0.05, 3.0)
# Shading is refined at each of these scales, in pixels of the canvas.
SHADING_SIGMAS_PX = (5.0, 2.4, 1.2)
# A refinement counts for half when it is this many times the local mismatch over its scale, or this small.
MISMATCH_RATIO, MIN_SHADING = 3.0, 0.012
# Gloss and focus change the old picture's own contrast by about this share, which must not pass for shading.
GHOST_SHARE = 0.4
TINT_CELLS = 6
# A veil shows only on a picture whose dark parts have less than this share of the light of its bright parts.
MAX_DARK_SHARE = 0.25
# As shares of that light. Below the least, the estimate is noise and would make the insert's blacks flicker.
MIN_VEIL_SHARE, MAX_VEIL_SHARE = 0.007, 0.3
# A reflection on a lit screen counts for half when it adds this much to the tone.
MIN_REFLECTION = 0.02
# A screen's contrast is compared over this window, where its light has more than this variance.
CONTRAST_WINDOW, MIN_VARIANCE = (41, 41), 0.003


@dataclass(frozen=True, eq=False)
class Lighting:
    exposure: np.ndarray  # (3,) gain of tones, all over the plane.
    shading: np.ndarray | None = None  # (H, W, 3) further gain of tones, on the canvas.
    reflection: np.ndarray | None = None  # (H, W, 3) light to add, on the canvas.
    blur_px: float = 0.0  # How much more blurred the view is than the clean one, on the canvas.
    glare: np.ndarray | None = None  # Like `reflection`, but smooth, and at a low resolution.
    veil: float = 0.0  # Light that gloss or flare adds to a print, before the gains. It may be negative.
    # Of a defocused print: the light that it spreads into each pixel of the canvas, for a whole pixel of itself.
    old_surface: np.ndarray | None = None


class LightMeter:
    def __init__(self, survey: Survey, clean: View) -> None:
        self._survey, self.clean, self._plane = survey, clean, survey.canvas.plane(BORDER_PX)
        sigmas = BLURS_PX if survey.surface.keeps_picture else ()
        self._blurs = [np.sqrt(blurred(clean.tone**2, sigma)) for sigma in sigmas]
        self._details = [[_details(grey(tone), step) for tone in self._blurs] for step in (1, 2)]

    def read(self, view: View, hidden: np.ndarray | None) -> Lighting:
        """`hidden` is a boolean map of the canvas: where something stands in front."""
        survey, kind = self._survey, self._survey.surface.kind
        visible = self._plane & view.seen & self.clean.seen
        if hidden is not None:
            visible &= ~near(hidden, 3)
        if not self._blurs or visible.sum() < MIN_VISIBLE_SHARE * self._plane.sum():
            overall = np.full(3, exposure(view, survey.usual, survey.steady).mean())
            if kind != "dark" or not visible.any():
                return Lighting(overall, glare=survey.glass.glare(view) if survey.glass else None)
            added = filled(view.tone, visible) ** 2 - np.square(overall * survey.surface.unlit, dtype=np.float32)
            return Lighting(overall, reflection=np.maximum(blurred(added, 0.8), 0))
        if (blur_px := self._blur(view, visible, 1)) > COARSE_BLUR_PX:
            blur_px = self._blur(view, visible, 2) or blur_px
        above = min(int(np.searchsorted(BLURS_PX, blur_px, "right")), len(BLURS_PX) - 1)
        share = (blur_px - BLURS_PX[above - 1]) / (BLURS_PX[above] - BLURS_PX[above - 1])
        clean = cv2.addWeighted(self._blurs[above - 1], 1 - share, self._blurs[above], share, 0)
        visible &= ~near(~self._plane, round(2 * blur_px))
        if kind != "print":
            overall = exposure(view, self.clean, visible)
            reflection = _reflection(view.tone, cv2.transform(clean, np.diag(overall)), visible)
            return Lighting(overall, reflection=reflection, blur_px=blur_px)
        veil = _veil(view.grey, grey(clean), visible)
        clean = np.sqrt(np.maximum(clean * clean + veil, 0))
        overall = exposure(view, replace(self.clean, tone=clean), visible)
        shading, old_surface = shading_between(view.tone, cv2.transform(clean, np.diag(overall)), visible), None
        if blur_px > WIDE_EDGE_PX:
            plane = cv2.merge([(survey.canvas.plane(1) & self.clean.seen).astype(np.float32)] * 3)
            spread = blurred(self.clean.tone**2 * plane, blur_px) / np.maximum(blurred(plane, blur_px), 1e-6)
            old_surface = (spread + veil) * np.square(shading * overall)
        return Lighting(overall, shading=shading, blur_px=blur_px, veil=veil, old_surface=old_surface)

    def _blur(self, view: View, visible: np.ndarray, step: int) -> float:
        """From the ratio of fine to coarse detail, which neither a change of light nor a slip of the track alters."""
        where = (~near(~visible, 6 * step))[::step, ::step].astype(np.uint8)
        (fine, coarse), *known = (
            [cv2.mean(each, where)[0] for each in details]
            for details in (_details(view.grey, step), *self._details[step - 1])
        )
        if known[0][0] < MIN_DETAIL or not coarse:
            return 0.0
        ratios = np.minimum.accumulate(np.divide(*np.transpose(known)))
        return max(float(np.interp(-fine / coarse, -ratios, BLURS_PX)) ** 2 - BLUR_TOLERANCE_PX**2, 0) ** 0.5


def _details(tone: np.ndarray, step: int) -> tuple[np.ndarray, np.ndarray]:
    """The magnitudes of two bands of the log tone, at every pixel or every second one."""
    fine = blurred(np.log((tone if step == 1 else cv2.pyrDown(tone)) + 0.1), 1.0)
    middle = blurred(fine, 1.7)
    coarse = cv2.blur(cv2.blur(middle, (11, 11)), (11, 11))
    return cv2.absdiff(fine, middle), cv2.absdiff(middle, coarse)


def _veil(tone: np.ndarray, clean: np.ndarray, visible: np.ndarray) -> float:
    """The light to add to the clean view so that the least of its picture is left in the ratio of the two."""
    where = ~near(~visible, 4)[::4, ::4]
    now, before = (cv2.pyrDown(cv2.pyrDown(each * each)) + 1e-3 for each in (tone, clean))
    if where.sum() < 50:
        return 0.0
    dark, bright = np.quantile(before[where], (0.02, 0.9)).tolist()
    veil = 0.0
    for _ in range(3 * (dark < MAX_DARK_SHARE * bright)):  # Gauss-Newton steps, each a weighted median.
        lifted = np.maximum(before + veil, 1e-3)
        residual, slope = ((blurred(each, 1) - blurred(each, 5))[where] for each in (np.log(now / lifted), 1 / lifted))
        steps = residual * slope / (slope * slope + 1e-9)
        step = np.quantile(steps, 0.5, weights=np.abs(slope) + 1e-9, method="inverted_cdf")
        veil = float(np.clip(veil + step, -0.8 * dark, MAX_VEIL_SHARE * bright))
    return veil**3 / (veil**2 + (MIN_VEIL_SHARE * bright) ** 2)


def shading_between(tone: np.ndarray, clean: np.ndarray, visible: np.ndarray) -> np.ndarray:
    """The gain from the clean view to this one: its brightness in detail, and its colour broadly.

    Blur and misalignment move light about but conserve it, so each scale compares the sums of light. Where the two
    views still mismatch, fine scales count for less, or the old picture would show through the insert.
    """
    weights = visible.astype(np.float32)
    now, before = (weights * (grey(each * each) + 1e-4) for each in (tone, clean))
    gain = filled(now, weights, 4) / (filled(before, weights, 4) + 1e-12)
    prior = 0.02 * float(before.mean()) + 1e-12
    expected = gain * before
    mismatch, detail = (
        cv2.blur(np.abs(blurred(each, 0.7) - blurred(each, 1.5)), (9, 9)) / (cv2.blur(expected, (9, 9)) + prior)
        for each in (now - expected, expected)
    )
    # Where the old picture is flat, only grain can mismatch. Anything more is a shadow's own edge.
    mismatch = np.minimum(mismatch, np.maximum(2 * detail, np.median(mismatch[::4, ::4])))
    picture = np.log(blurred(grey(clean), 1.0) + 0.05)
    contrast = cv2.blur(np.abs(picture - cv2.blur(picture, (15, 15))), (15, 15))
    least = np.maximum(GHOST_SHARE * contrast, MIN_SHADING)
    for sigma_px in SHADING_SIGMAS_PX:
        change = np.log((blurred(now, sigma_px) + prior) / (blurred(gain * before, sigma_px) + prior)) / 2
        doubt = np.maximum(MISMATCH_RATIO / sigma_px * mismatch, least)
        gain *= np.exp(2 * change * change * change / (change * change + doubt * doubt))
    gains = cv2.merge([np.sqrt(gain).clip(*GAIN_RANGE)] * 3)

    expected, cells = clean * gains, (TINT_CELLS, TINT_CELLS)
    counted = expected * cv2.merge([weights] * 3)
    above, below = (cv2.resize(each * counted, cells, interpolation=cv2.INTER_AREA) for each in (tone, expected))
    prior = 0.2 * float(below.mean()) + 1e-9
    tint = (above + prior) / (below + prior)
    return gains * cv2.resize(tint / grey(tint)[..., None], gain.shape[::-1])


def _reflection(tone: np.ndarray, clean: np.ndarray, visible: np.ndarray) -> np.ndarray:
    """Light that the clean view lacks. A reflection darkens nothing, so what is darker nearby measures the mismatch."""
    light, before, weights = tone * tone, clean * clean, cv2.merge([visible.astype(np.float32)] * 3)
    # A screen's brightness changes with the angle of view, which alters its contrast. A reflection does not.
    mean_light, mean_before = cv2.blur(light, CONTRAST_WINDOW), cv2.blur(before, CONTRAST_WINDOW)
    covariance = cv2.blur(light * before, CONTRAST_WINDOW) - mean_light * mean_before
    variance = cv2.blur(before * before, CONTRAST_WINDOW) - mean_before * mean_before
    gain = (covariance + MIN_VARIANCE) / (variance + MIN_VARIANCE)
    before *= np.clip(gain, 1, 2)
    brightest = cv2.dilate(before, np.ones((3, 3), np.uint8))
    lost = blurred(np.maximum(grey((before - light) * weights), 0), 1.0)
    mismatch = cv2.merge([cv2.dilate(lost, np.ones((7, 7), np.uint8))] * 3)
    added, floor = np.maximum(blurred((light - brightest) * weights, 1.0) - mismatch, 0), grey(brightest)
    rise = np.square(np.square(np.sqrt(grey(added) + floor) - np.sqrt(floor)))
    return added * cv2.merge([rise / (rise + MIN_REFLECTION**4)] * 3)
