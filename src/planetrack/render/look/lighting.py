"""The light on the plane in one frame, beside the clean view: what dims the surface, and what lies on top of it."""

from dataclasses import dataclass

import cv2
import numpy as np

from planetrack.render.canvas import View, blurred, filled, grey, near
from planetrack.render.look.survey import Survey, exposure

# The clean view is tried under each of these blurs, in pixels of the canvas.
BLURS_PX = (0.0, 0.5, 0.8, 1.2, 1.7, 2.4, 3.4, 4.8, 6.8)
# A shadow's edge, or where the pixels fall, can pass for this much.
BLUR_DOUBT_PX = 0.35
MIN_DETAIL = 0.002
MIN_SHOWN_SHARE = 0.1
BORDER_PX = 2
GAIN_RANGE = (0.05, 3.0)
# A pixel on an edge of the old picture counts for half at this slope, as a share of its tone: it may be misaligned.
DOUBTFUL_SLOPE = 0.12
# The gain is refined at each of these scales, where the change stands out from a pixel's noise by this much for each
# pixel of the scale, and is at least this large.
DETAIL_SIGMAS_PX, NOISE_DOUBT, MIN_NOISE = (4.0, 2.2, 1.3), 2.0, 0.012
TINT_CELLS = 6
# A reflection on a lit screen must add this much to the tone.
MIN_REFLECTION = 0.035


@dataclass(frozen=True, eq=False)
class Lighting:
    exposure: np.ndarray  # (3,) gain of tones, all over the plane.
    shading: np.ndarray | None = None  # (H, W, 3) gain of tones on the canvas, besides that.
    reflection: np.ndarray | None = None  # (H, W, 3) light to add.
    blur_px: float = 0.0  # How much more blurred the view is than the clean one, on the canvas.


class LightMeter:
    def __init__(self, survey: Survey, clean: View) -> None:
        self._survey, self.clean, self._plane = survey, clean, survey.canvas.plane(BORDER_PX)
        is_fixed = survey.surface.kind in ("print", "still")
        self._blurs = [np.sqrt(blurred(clean.tone**2, sigma)) for sigma in BLURS_PX] if is_fixed else []
        self._details = [_details(grey(tone)) for tone in self._blurs]

    def read(self, view: View, hidden: np.ndarray | None) -> Lighting:
        """`hidden` is where something stands in front."""
        survey, kind = self._survey, self._survey.surface.kind
        shown = self._plane & view.seen & self.clean.seen
        if hidden is not None:
            shown &= ~near(hidden, 3)
        if kind in ("playing", "dark") or shown.sum() < MIN_SHOWN_SHARE * self._plane.sum():
            overall = np.full(3, exposure(view, survey.usual, survey.steady).mean())
            if kind != "dark" or not shown.any():
                return Lighting(overall)
            glass = filled(view.tone, shown) ** 2 - np.square(overall * survey.surface.unlit, dtype=np.float32)
            return Lighting(overall, reflection=np.maximum(blurred(glass, 0.8), 0))
        blur_px = self._blur(view, shown)
        step = min(int(np.searchsorted(BLURS_PX, blur_px, "right")), len(BLURS_PX) - 1)
        share = (blur_px - BLURS_PX[step - 1]) / (BLURS_PX[step] - BLURS_PX[step - 1])
        clean = cv2.addWeighted(self._blurs[step - 1], 1 - share, self._blurs[step], share, 0)
        overall = exposure(view, self.clean, shown)
        clean = cv2.transform(clean, np.diag(overall))
        shown &= ~near(~self._plane, round(2 * blur_px))
        if kind == "print":
            return Lighting(overall, shading=_shading(view.tone, clean, shown), blur_px=blur_px)
        brightest = cv2.dilate(clean, np.ones((5, 5), np.uint8))
        added = np.maximum(view.tone**2 - (brightest + MIN_REFLECTION) ** 2, 0)
        return Lighting(overall, reflection=blurred(added * shown[..., None], 1.5), blur_px=blur_px)

    def _blur(self, view: View, shown: np.ndarray) -> float:
        """By fine detail beside coarse, which neither a change of light nor a slip of the track alters."""
        where = (~near(~shown, 6)).view(np.uint8)
        (fine, coarse), *known = (
            [cv2.mean(each, where)[0] for each in details] for details in (_details(view.grey), *self._details)
        )
        if known[0][0] < MIN_DETAIL or not coarse:
            return 0.0
        ratios = np.minimum.accumulate(np.divide(*np.transpose(known)))
        return max(float(np.interp(-fine / coarse, -ratios, BLURS_PX)) ** 2 - BLUR_DOUBT_PX**2, 0) ** 0.5


def _details(tone: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    fine = blurred(np.log(tone + 0.1), 1.0)
    middle = blurred(fine, 1.7)
    coarse = cv2.blur(cv2.blur(middle, (11, 11)), (11, 11))
    return cv2.absdiff(fine, middle), cv2.absdiff(middle, coarse)


def _shading(tone: np.ndarray, clean: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """Brightness in detail, where it stands out from the noise, and colour broadly."""
    now, before = grey(tone) + 0.005, grey(clean) + 0.005
    slope = cv2.morphologyEx(before, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) / (2 * before + 0.1)
    weights = shown * before**2 / (1 + np.square(slope / DOUBTFUL_SLOPE))
    ratio = np.clip(now / before, *GAIN_RANGE)
    gain, prior = filled(ratio, weights, 3), 0.03 * float(weights.mean()) + 1e-9
    noise = 1.48 * float(np.median(np.abs(ratio - blurred(ratio, 2))[::3, ::3]))
    for sigma_px in DETAIL_SIGMAS_PX:
        detail = blurred((ratio - gain) * weights, sigma_px) / (blurred(weights, sigma_px) + prior)
        gain += detail**3 / (detail**2 + max(NOISE_DOUBT * noise / sigma_px, MIN_NOISE) ** 2)
    gain = gain.clip(*GAIN_RANGE)

    gains, counted = cv2.merge([gain] * 3), cv2.merge([shown.astype(np.float32)] * 3)
    expected, cells = clean * gains, (TINT_CELLS, TINT_CELLS)
    above, below = (
        cv2.resize(each * expected * counted, cells, interpolation=cv2.INTER_AREA) for each in (tone, expected)
    )
    prior = 0.2 * float(below.mean()) + 1e-9
    tint = (above + prior) / (below + prior)
    return gains * cv2.resize(tint / grey(tint)[..., None], gain.shape[::-1])
