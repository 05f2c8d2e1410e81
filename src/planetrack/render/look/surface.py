"""What kind of surface the plane is, and its black and white, from a few views of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from planetrack.render.canvas import Canvas, View, blurred, grey, largest, pieces
from planetrack.render.matte.key import key_colour_of
from planetrack.render.matte.rim import Rim

# Views are compared in cells of the canvas. One that has detail has changed if its correlation is below this.
CELL_PX, MIN_DETAIL, MIN_CORRELATION = 12, 0.015, 0.5
# The share of cells that must change for a surface to be playing: in most views, or in any if it has a bezel.
PLAYING_SHARE, PLAYING_SHARE_IN_BEZEL = 0.4, 0.06
# Tones, as shares of the scene's white. A dark screen shows nothing brighter than reflections.
MAX_BEZEL, MAX_DARK_SCREEN = 0.4, 0.5
# Nor does it show the full range from its brightest to black, as a picture would.
MAX_DARK_CONTRAST = 4.0
# Nor has it this share of pixels whose channels differ by this much of the scene's white.
MIN_LOGO_SHARE, VIVID_SHARE = 0.003, 0.35
# A plateau is this share of the plane, within this tone. It may be tinted by this share.
MIN_PLATEAU_SHARE, PLATEAU_TONE, MAX_TINT = 0.12, 0.02, 0.25
# One that is darker than this share of the scene's white is grey, and one brighter than this share of white is too.
MIN_WHITE_SHARE, MAX_BLACK_SHARE = 0.65, 0.3
# Without one, white is this much brighter than the scene's peak, and at least these tones for a print and a screen.
PRINT_HEADROOM, SCREEN_HEADROOM, MIN_WHITE = 1.4, 1.5, (0.1, 0.5)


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
    def is_key(self) -> bool:
        return self.kind in ("green", "blue")

    @classmethod
    def of(cls, views: Sequence[View], clean: View, canvas: Canvas, asked: str) -> "Surface":
        """`asked` is one of the options' surfaces, and `clean` is the view to compare the others with."""
        assert clean.moment.image is not None
        whole = canvas.space.tone(clean.moment.image[::6, ::6, :3])
        scene = grey(whole)[largest(whole) > 0.004]  # Without black bars.
        scene_black, scene_white, scene_peak = np.quantile(scene, (0.003, 0.98, 0.997)) if scene.size else (0, 1, 1)
        plane = canvas.plane(3)
        shown = [blurred(view.tone, 1)[::3, ::3][(plane & view.seen)[::3, ::3]] for view in (clean, *views)]
        shown = [each for each in shown if len(each)] or [np.zeros((1, 3), np.float32)]
        darkest, brightest = np.array([np.quantile(largest(each), (0.005, 0.97)) for each in shown]).T
        is_dark = np.quantile(brightest, 0.75) < min(
            MAX_DARK_SCREEN * scene_white, MAX_DARK_CONTRAST * np.median(darkest)
        )
        # A hand in front of a dark screen is brighter than any reflection, so look at the greater part of it too.
        middle = np.array([np.quantile(largest(each), (0.05, 0.7)) for each in shown])
        is_dark |= middle[:, 1].max() < min(MAX_DARK_SCREEN / 1.5 * scene_white, 1.5 * middle[:, 0].min())
        is_dark &= not any(_has_colours(view, canvas, scene_white) for view in views)
        kind = _kind(views, clean, canvas, asked, bool(is_dark), scene_white)

        colours = shown[0] if kind == "print" else np.concatenate(shown)
        # A picture's own brightest and darkest are no white and black, unless they are broad and even, as a page is.
        white = _plateau(colours, 1)
        if white is None or kind in ("dark", "green", "blue") or white.max() < MIN_WHITE_SHARE * scene_white:
            headroom = PRINT_HEADROOM if kind == "print" else SCREEN_HEADROOM
            level = max(np.quantile(largest(colours), 0.999), min(headroom * scene_peak, 1), MIN_WHITE[kind != "print"])
            white = np.full(3, level)
        black = None if kind == "dark" else _plateau(colours, -1)
        if black is None or black.max() > MAX_BLACK_SHARE * white.max():
            black = np.full(
                3, min(scene_black, np.quantile(largest(colours), 0.002), MAX_BLACK_SHARE / 2 * white.max())
            )
        return cls(kind=kind, white=white, black=black, unlit=np.quantile(colours, 0.005, axis=0))


def _kind(views: Sequence[View], clean: View, canvas: Canvas, asked: str, is_dark: bool, scene_white: float) -> str:
    if asked not in ("auto", "screen"):
        return asked
    changes = [_changed_share(view, clean, canvas) for view in views]
    bezel = Rim(canvas).bezel(clean)
    has_bezel = asked == "screen" or (bezel is not None and bezel.max() < MAX_BEZEL * scene_white)
    if asked == "auto" and (key := key_colour_of(views, canvas)):
        return key
    if has_bezel:
        return "dark" if is_dark else "playing" if np.quantile(changes, 0.9) > PLAYING_SHARE_IN_BEZEL else "still"
    return "playing" if np.median(changes) > PLAYING_SHARE else "print"


def _has_colours(view: View, canvas: Canvas, scene_white: float) -> bool:
    """Whether something bright and vivid floats on the plane, as a logo does and a reflection seldom does."""
    tone, plane = blurred(view.tone, 1), canvas.plane(2)
    vivid = plane & view.seen & (largest(tone) + largest(-tone) > VIVID_SHARE * scene_white)
    return bool((vivid & ~pieces(vivid, ~canvas.plane(4))).sum() > MIN_LOGO_SHARE * plane.sum())


def _changed_share(view: View, clean: View, canvas: Canvas) -> float:
    """Of the cells that have detail in either view. Blank ones count for something, or one finger would be all."""
    cells = [max(side // CELL_PX, 1) for side in canvas.plane_size]

    def mean(values: np.ndarray) -> np.ndarray:
        return cv2.resize(values[canvas.inside], cells, interpolation=cv2.INTER_AREA)

    first, second = (blurred(each.grey, 2) for each in (view, clean))
    variances = [np.maximum(mean(each * each) - mean(each) ** 2, 0) for each in (first, second)]
    # The ratio of the variances stays moderate under a change of light or of focus.
    scale = np.sqrt(np.maximum(variances[0] * variances[1], np.maximum(*variances) ** 2 / 16))
    seen = mean((view.seen & clean.seen).astype(np.float32)) > 0.99
    detailed = seen & (np.maximum(*variances) > MIN_DETAIL**2)
    shared = mean(first * second) - mean(first) * mean(second)
    lies_under = (variances[1] > MIN_DETAIL**2) & (shared > MIN_CORRELATION * variances[1])  # As under a reflection.
    changed = detailed & (shared < MIN_CORRELATION * scale) & ~lies_under
    return float(changed.sum() / max(detailed.sum(), seen.sum() / 2, 1))


def _plateau(tones: np.ndarray, way: int) -> np.ndarray | None:
    """The brightest (1) or darkest (-1) of (N, 3) tones, if many are like it and it is nearly grey."""
    levels = way * grey(tones[None])[0]
    alike = tones[np.abs(levels - np.quantile(levels, 0.97)) < PLATEAU_TONE]
    if len(alike) < MIN_PLATEAU_SHARE * len(tones):
        return None
    tone = np.median(alike, axis=0)
    return tone if np.ptp(tone) < max(MAX_TINT * tone.max(), 0.06) else None
