"""What kind of surface the plane is, and its black and white, from a few views of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import cv2
import numpy as np

from planetrack.render.canvas import Canvas, View, blurred, grey, largest, pieces
from planetrack.render.matte.key import key_colour_of
from planetrack.render.matte.rim import Rim

# Views are compared in cells of the canvas. One that has detail has changed if its correlation is below this.
CELL_PX, MIN_DETAIL, MIN_CORRELATION = 12, 0.015, 0.5
# A surface is playing if this share of its cells changes: in most views, in a few, or in a few if it has a bezel.
PLAYING_IN_MOST, PLAYING_IN_FEW, PLAYING_IN_BEZEL = 0.4, 0.6, 0.06
# Something in front would change the margin too: more than this share of it, by more than this tone.
MAX_MARGIN_SHARE, MARGIN_TONE = 0.3, 0.1
# A cell is in shadow if its mean and its contrast both differ by this log ratio from the view's usual change.
# No shadow falls on a screen, so this share of such cells in two views makes a framed picture a print.
SHADOW_CHANGE, MIN_SHADOW_SHARE = 0.2, 0.05
# A shadow's edge can change this share of the cells.
MAX_CHANGE_BY_SHADOW = 0.25
# Tones, as shares of the scene's white. A dark screen shows nothing brighter than reflections.
MAX_BEZEL, MAX_DARK_SCREEN = 0.4, 0.5
# A dark screen's brightest tone is less than this many times its darkest.
MAX_DARK_CONTRAST = 4.0
# A screen is on if this share of its pixels have channels that differ by this share of the scene's white.
MIN_LOGO_SHARE, VIVID_SHARE = 0.003, 0.35
# A plateau is an even area, such as paper: this share of the plane, within this tone, and tinted by at most this share.
MIN_PLATEAU_SHARE, PLATEAU_TONE, MAX_TINT = 0.12, 0.02, 0.25
# A plateau is white above this share of the white around it, and black below this share of white.
MIN_WHITE_SHARE, MAX_BLACK_SHARE = 0.65, 0.3
# A picture shows its white if its tones pile up at a ceiling: this share within this tone, and hardly any above.
MIN_CEILING_SHARE, CEILING_TONE, MAX_CEILING_TINT = 0.033, 0.03, 0.3
# A camera rolls highlights off, so a ceiling above this tone says nothing of the surface.
ROLL_OFF_TONE = 0.9
# Otherwise white is this many times the brightest that the plane or the scene shows.
HEADROOM = 1.5
MIN_PRINT_WHITE, MIN_SCREEN_WHITE = 0.1, 0.5


@dataclass(frozen=True, eq=False, kw_only=True)
class Surface:
    # "print", "still" for a screen with one picture, "playing", "dark" for one that is off, "green" or "blue".
    kind: str
    white: np.ndarray  # (3,) tones.
    black: np.ndarray
    unlit: np.ndarray  # Of a dark screen, where it reflects least.

    @property
    def is_screen(self) -> bool:
        return self.kind != "print"

    @property
    def keeps_picture(self) -> bool:
        return self.kind in ("print", "still")

    @property
    def is_key(self) -> bool:
        return self.kind in ("green", "blue")

    @classmethod
    def of(cls, views: Sequence[View], clean: View, canvas: Canvas, asked: str) -> "Surface":
        """`asked` is one of the options' surfaces, and `clean` is the view to compare the others with."""
        assert clean.moment.image is not None
        scene = canvas.space.tone(clean.moment.image[::6, ::6, :3])
        scene = scene[None, largest(scene) > 0.004]  # Without black bars.
        scene = scene if scene.size else np.array([[[0] * 3, [1] * 3]], np.float32)
        scene_white, scene_peak = np.quantile(grey(scene), (0.98, 0.997))
        samples = [_sampled(view, canvas.plane(3)) for view in (clean, *views)]
        samples = [each for each in samples if len(each)] or [np.zeros((1, 3), np.float32)]
        is_dim = _is_dark(samples, np.quantile(largest(scene), 0.98))
        is_dark = is_dim and not any(_has_logo(view, canvas, scene_white) for view in views)
        kind = _kind(views, clean, canvas, asked, is_dark, scene_white)

        colours = samples[0] if kind == "print" else np.concatenate(samples)
        if kind == "print":
            # A print is in the light of its surroundings, which may be much dimmer than the scene's lamps and sky.
            around = np.quantile(grey(clean.tone)[clean.seen], 0.98) if clean.seen.any() else scene_white
            white = _white(colours, max(around, MIN_WHITE_SHARE * scene_white), MIN_PRINT_WHITE)
        elif kind in ("still", "playing"):
            white = _white(colours, scene_white, MIN_SCREEN_WHITE)
        else:
            white = np.full(3, max(min(HEADROOM * scene_peak, 1), scene_white, MIN_SCREEN_WHITE))
        black = None if kind == "dark" else _plateau(colours, -1)
        if black is None or black.max() > MAX_BLACK_SHARE * white.max():
            # Flare lifts every channel, so the weakest channel of the darkest pixels bounds it.
            darkest = np.concatenate([scene[0, grey(scene)[0] <= np.quantile(grey(scene), 0.05)], colours[::4]])
            black = np.full(3, min(np.quantile(-largest(-darkest), 0.003), MAX_BLACK_SHARE / 2 * white.max()))
        return cls(kind=kind, white=white, black=black, unlit=np.quantile(colours, 0.005, axis=0))


def _sampled(view: View, where: np.ndarray) -> np.ndarray:
    """(N, 3) tones, without grain."""
    return blurred(view.tone, 1)[::3, ::3][(where & view.seen)[::3, ::3]]


def _white(colours: np.ndarray, around: float, least: float) -> np.ndarray:
    """A plateau or a ceiling, if it is bright beside the white `around` the plane. Otherwise a neutral guess."""
    levels, peaks = grey(colours[None])[0], np.quantile(colours, 0.995, axis=0)
    high, highest = np.quantile(levels, (0.99, 0.999))
    is_ceiling = (np.abs(levels - high) < CEILING_TONE).mean() > MIN_CEILING_SHARE and highest < high + CEILING_TONE
    white = _plateau(colours, 1)
    if white is None and is_ceiling and high < ROLL_OFF_TONE and np.ptp(peaks) < MAX_CEILING_TINT * peaks.max():
        white = peaks
    if white is not None and white.max() >= MIN_WHITE_SHARE * around:
        return white
    return np.full(3, max(min(HEADROOM * max(highest, around), 1), peaks.max(), least))


def _plateau(tones: np.ndarray, way: int) -> np.ndarray | None:
    """The brightest (1) or darkest (-1) of (N, 3) tones, if many are like it and it is nearly grey."""
    levels = way * grey(tones[None])[0]
    alike = tones[np.abs(levels - np.quantile(levels, 0.97)) < PLATEAU_TONE]
    if len(alike) < MIN_PLATEAU_SHARE * len(tones):
        return None
    tone = np.median(alike, axis=0)
    return tone if np.ptp(tone) < max(MAX_TINT * tone.max(), 0.06) else None


def _kind(views: Sequence[View], clean: View, canvas: Canvas, asked: str, is_dark: bool, scene_white: float) -> str:
    if asked not in ("auto", "screen"):
        return asked
    if asked == "auto" and (key := key_colour_of(views, canvas)):
        return key
    changed, shadowed = np.transpose([_compared(view, clean, canvas) for view in views])
    bezel = Rim(canvas).bezel(clean)
    if asked == "auto" and (bezel is None or bezel.max() >= MAX_BEZEL * scene_white):
        wholly = sum(_keeps_margin(view, clean, canvas) for view in compress(views, changed > PLAYING_IN_FEW))
        return "playing" if np.median(changed) > PLAYING_IN_MOST or wholly >= 2 else "print"
    if is_dark:
        return "dark"
    most = np.quantile(changed, 0.9)
    if asked == "auto" and (shadowed > MIN_SHADOW_SHARE).sum() >= 2 and most < MAX_CHANGE_BY_SHADOW:
        return "print"
    return "playing" if most > PLAYING_IN_BEZEL else "still"


def _keeps_margin(view: View, clean: View, canvas: Canvas) -> bool:
    margin = ~canvas.plane(-canvas.margin // 2) & view.seen & clean.seen
    differs = np.abs(blurred(view.grey - clean.grey, 2)) > MARGIN_TONE
    return bool((differs & margin).sum() < MAX_MARGIN_SHARE * margin.sum())


def _is_dark(samples: Sequence[np.ndarray], scene_white: float) -> bool:
    darkest, low, high, brightest = np.transpose([np.quantile(largest(it), (0.005, 0.05, 0.7, 0.97)) for it in samples])
    # What is reflected lies behind the camera, and may be much brighter than a dim scene.
    reflected = MAX_DARK_SCREEN * max(scene_white, min(HEADROOM * scene_white, 0.8))
    if np.quantile(brightest, 0.75) < min(reflected, MAX_DARK_CONTRAST * np.median(darkest)):
        return True
    # A hand in front is brighter than any reflection, so the greater part of the screen is enough if it is even.
    return bool(high.max() < min(MAX_DARK_SCREEN / 1.5 * scene_white, 1.5 * low.min()))


def _has_logo(view: View, canvas: Canvas, scene_white: float) -> bool:
    """Whether something bright and vivid lies wholly inside the plane. A reflection seldom does."""
    tone, plane = blurred(view.tone, 1), canvas.plane(2)
    vivid = plane & view.seen & (largest(tone) + largest(-tone) > VIVID_SHARE * scene_white)
    return bool((vivid & ~pieces(vivid, ~canvas.plane(4))).sum() > MIN_LOGO_SHARE * plane.sum())


def _compared(view: View, clean: View, canvas: Canvas) -> tuple[float, float]:
    """The shares of the cells with detail whose picture has changed, and whose picture is the same but shadowed."""
    cells = [max(side // CELL_PX, 1) for side in canvas.plane_size]

    def mean(values: np.ndarray) -> np.ndarray:
        return cv2.resize(values[canvas.inside], cells, interpolation=cv2.INTER_AREA)

    now, before = (blurred(each.grey, 2) for each in (view, clean))
    variances = [np.maximum(mean(each * each) - mean(each) ** 2, 0) for each in (now, before)]
    covariance = mean(now * before) - mean(now) * mean(before)
    seen = mean((view.seen & clean.seen).astype(np.float32)) > 0.99
    detailed = seen & (np.maximum(*variances) > MIN_DETAIL**2)
    # Half the blank cells count too, or one finger on a blank page would be all of the change.
    total = max(detailed.sum(), seen.sum() / 2, 1)

    # Light and focus change a cell's contrast only moderately, so detail that all but vanishes has changed.
    scale = np.sqrt(np.maximum(variances[0] * variances[1], np.maximum(*variances) ** 2 / 16))
    under_reflection = (variances[1] > MIN_DETAIL**2) & (covariance > MIN_CORRELATION * variances[1])
    changed = detailed & (covariance < MIN_CORRELATION * scale) & ~under_reflection

    same = seen & (np.minimum(*variances) > MIN_DETAIL**2 / 4) & (covariance > 0.8 * scale)
    if not same.any():
        return changed.sum() / total, 0.0
    gains = np.log([(mean(now)[same] + 1e-3) / (mean(before)[same] + 1e-3), covariance[same] / variances[1][same]])
    gains -= np.median(gains, axis=1, keepdims=True)
    shadowed = (np.abs(gains).min(0) > SHADOW_CHANGE) & (gains.prod(0) > 0)
    return changed.sum() / total, shadowed.sum() / total
