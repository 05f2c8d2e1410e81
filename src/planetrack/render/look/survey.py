"""Measurements of the plane from a few frames all through the shot, so that any frame can be rendered by itself."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from planetrack.footage.fields import COMBED_RATIO, Field, comb_ratio
from planetrack.geometry.homography import homography_between
from planetrack.geometry.lens import distorted
from planetrack.render.canvas import Canvas, View, blurred, largest, near
from planetrack.render.look.blur import Edges, edges_in, shutter_and_defocus
from planetrack.render.look.glass import Glass
from planetrack.render.look.grain import Grain
from planetrack.render.look.surface import Surface
from planetrack.render.matte.rim import Rim
from planetrack.render.options import RenderOptions
from planetrack.render.placement import Moment
from planetrack.render.warp import Warp, Window

SAMPLES = 12
GRAIN_EVERY, GRAIN_SIDE_PX = 4, 320
# Added to both sides of an exposure's ratio, so that noise in the shadows does not set it.
PEDESTAL = 0.01
# A dark bezel changes with what it reflects. To tell the exposure, this share of the margin must exceed this tone.
MIN_WITNESS_SHARE, MIN_WITNESS_TONE = 0.15, 0.25
# Glass over a black bezel has at most this share of the screen's white.
MAX_GLASS_TONE = 0.45
# A channel with less than this share of the strongest one says little of the light's colour.
WEAK_CHANNEL = 0.6
# The clear frame was covered or shaded where this share of the samples agree, to this tone, and it differs.
AGREEING_SHARE, AGREEING_TONE = 0.7, 0.06
# A sample takes the clear frame's place as the clean view if that is this many times as blurred,
# and the sample shows this share of it.
SHARPER_RATIO, MIN_SEEN_SHARE = 1.5, 0.7
# Footage that is flagged as interlaced is taken to be so above this `comb_ratio`.
COMBED_WITH_FLAG = 0.9


class Survey:
    """Args:
        moment_at: Reads a frame. None if it is missing, or the plane is lost in it.
        frames: Those that show the plane well, in order.
        clear: The frame that light is measured from.

    Attributes:
        views: The samples, whose moments have no image.
        clear: The clear frame.
        clean: The plane as it is in the clear frame's exposure, sharp, and with nothing passing over it.
        bezel: The (3,) tone of a screen's even rim, if it has one.
        first_field: None unless the frames hold two moments.
    """

    def __init__(
        self,
        canvas: Canvas,
        moment_at: Callable[[int], Moment | None],
        frames: np.ndarray,
        clear: Moment,
        flag: Field | None,
        options: RenderOptions,
    ) -> None:
        self.canvas, self.clear, self.views = canvas, canvas.view(clear), []
        chosen = sorted({clear.frame, *frames[np.linspace(0, len(frames) - 1, SAMPLES).astype(int)].tolist()})
        edges: list[tuple[Edges, Edges]] = []
        pairs: list[tuple[np.ndarray, np.ndarray]] = []
        combs = [0.0]
        for index, moment in enumerate(filter(None, map(moment_at, chosen))):
            self.views.append(replace(canvas.view(moment), moment=replace(moment, image=None)))
            combs.append(self._combing(moment))
            whole = combs[-1] < (COMBED_WITH_FLAG if flag else COMBED_RATIO)
            edges.append(edges_in(moment if whole else moment.field(flag or "top"), canvas))
            if index % GRAIN_EVERY == 0 and options.grain and (following := moment_at(moment.frame + 1)):
                pairs += self._aligned(moment, following)
        is_combed = max(combs) > COMBED_WITH_FLAG if flag else np.mean(np.greater(combs, COMBED_RATIO)) > 0.25
        self.first_field = flag or "top" if (is_combed if options.fields is None else options.fields) else None
        self.grain = Grain.between(pairs)
        self.surface = Surface.of(self.views, self.clear, canvas, options.surface)
        self.bezel = Rim(canvas).bezel(self.clear) if self.surface.is_screen else None
        # What a screen plays or reflects may be soft or sharp, so only its border tells.
        part = int(self.surface.kind in ("playing", "dark"))
        self.shutter, sigmas = shutter_and_defocus([each[part] for each in edges], options.shutter)
        if self.surface.kind == "playing":  # A dark picture hides the border, but none is sharper than the lens.
            sigmas = np.fmin(sigmas, shutter_and_defocus([each[0] for each in edges], self.shutter)[1])
        self._frames, known = np.array([view.moment.frame for view in self.views]), np.isfinite(sigmas)
        self._sigmas = np.interp(self._frames, self._frames[known], sigmas[known]) if known.any() else 0 * self._frames
        self._steady_sigmas = np.median(sliding_window_view(np.pad(self._sigmas, 1, "edge"), 3), 1)
        self._trusts_clear = options.clear_frame is not None

    def defocus_px(self, frame: int) -> float:
        """Between the samples, passing over any one that stands out."""
        return float(np.interp(frame, self._frames, self._steady_sigmas))

    @cached_property
    def clean(self) -> View:
        if self._trusts_clear:
            return self.clear
        base, plane = self.clear, self.canvas.plane()
        is_whole = [(view.seen & plane).sum() >= MIN_SEEN_SHARE * (base.seen & plane).sum() for view in self.views]
        index = int(np.where(is_whole, self._sigmas, np.inf).argmin())
        if self.defocus_px(base.moment.frame) > SHARPER_RATIO * max(self._sigmas[index], 0.6):
            base = replace(sharpest := self.views[index], tone=sharpest.tone / exposure(sharpest, base, plane))
        usual, agreed = self._usual
        odd = near(agreed & _differs(base.tone, usual.tone), 3) | ~base.seen
        share = blurred(odd.astype(np.float32), 1)
        return replace(base, tone=cv2.blendLinear(base.tone, usual.tone, 1 - share, share), seen=usual.seen | base.seen)

    @cached_property
    def glass(self) -> Glass | None:
        """None unless the plane is a playing screen in a dark bezel."""
        limit = MAX_GLASS_TONE * float(self.surface.white.max())
        if self.surface.kind != "playing" or self.bezel is None or self.bezel.max() > limit:
            return None
        return Glass(self.canvas, self.views, limit)

    @property
    def usual(self) -> View:
        """The median of the samples, in the clear frame's exposure."""
        return self._usual[0]

    @cached_property
    def steady(self) -> np.ndarray:
        """Where the margin holds still with the plane, and can tell the exposure. It may be nowhere."""
        margin = ~self.canvas.plane(-3)
        steady = self._usual[1] & margin & (self.usual.grey > MIN_WITNESS_TONE)
        return steady & (steady.sum() > MIN_WITNESS_SHARE * margin.sum())

    @cached_property
    def _usual(self) -> tuple[View, np.ndarray]:
        """And where most of the samples agree with it."""
        where = self.canvas.plane() ^ (self.surface.kind in ("playing", "dark"))
        tones = [view.tone / exposure(view, self.clear, where) for view in self.views]
        seen = np.array([view.seen for view in self.views])
        stack = np.stack([np.where(each[..., None], tone, np.inf) for tone, each in zip(tones, seen, strict=True)], -1)
        stack.sort()
        counts = seen.sum(0)
        middle = np.take_along_axis(stack, (np.maximum(counts - 1, 0) // 2)[..., None, None], -1)[..., 0]
        middle = np.where(np.isfinite(middle), middle, self.clear.tone).astype(np.float32)
        agreeing = sum(each & ~_differs(tone, middle) for tone, each in zip(tones, seen, strict=True))
        return View(self.clear.moment, middle, counts > 0), agreeing >= np.maximum(AGREEING_SHARE * counts, 1)

    def _window(self, moment: Moment) -> Window | None:
        assert moment.image is not None
        return Window.around(distorted(self.canvas.lens, moment.quad), 16, moment.image.shape[1::-1])

    def _combing(self, moment: Moment) -> float:
        if (window := self._window(moment)) is None or moment.image is None or window.size[1] < 4:
            return 0.0
        return comb_ratio(cv2.convertScaleAbs(self.canvas.space.tone(window.of(moment.image)[:, ::4, :3]), alpha=255))

    def _aligned(self, first: Moment, second: Moment) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Tones of a corner of the plane in two frames. The corner has some of the bezel, in case the plane plays."""
        if (window := self._window(first)) is None or first.image is None or second.image is None:
            return
        width, height = np.minimum(window.size, GRAIN_SIDE_PX).tolist()
        window = replace(window, right=window.left + width, bottom=window.top + height)
        places = Warp(homography_between(first.quad, second.quad), self.canvas.lens, self.canvas.lens).map(window)
        whole = np.rint(places)
        later = cv2.remap(second.image, whole, None, cv2.INTER_NEAREST, None, cv2.BORDER_REFLECT)
        earlier, later = (self.canvas.space.tone(each[..., :3]) for each in (window.of(first.image), later))
        # Interpolation would smooth the grain. So whole pixels are moved, and only coarser detail is moved the rest.
        smooth, pixels = blurred((earlier + later) / 2, 0.7), np.mgrid[:width, :height].T.astype(np.float32)
        moved = cv2.remap(smooth, pixels + places - whole, None, cv2.INTER_CUBIC, None, cv2.BORDER_REFLECT)
        yield earlier, later + moved - smooth


def exposure(view: View, other: View, where: np.ndarray) -> np.ndarray:
    """(3,) float32: how much brighter one view's tones mostly are than another's."""
    where = (where & view.seen & other.seen)[::4, ::4]
    if where.sum() < 20:
        return np.ones(3, np.float32)
    ours, theirs = (each.tone[::4, ::4][where] + PEDESTAL for each in (view, other))
    gains, levels = np.ones(3, np.float32), np.ones(3, np.float32)
    for channel in range(3):
        bright = theirs[:, channel] >= (middle := np.median(theirs[:, channel]))
        gains[channel], levels[channel] = np.median(ours[bright, channel] / theirs[bright, channel]), middle
    trust = np.minimum(levels / (WEAK_CHANNEL * levels.max()), 1) ** 2
    overall = np.average(gains, weights=trust).astype(np.float32)
    return (overall + trust * (gains - overall)).clip(0.02, 50)


def _differs(tone: np.ndarray, other: np.ndarray) -> np.ndarray:
    """In the mean light all around, which a change of focus leaves alone."""
    ours, theirs = (np.sqrt(np.abs(cv2.blur(each * each, (15, 15)))) for each in (tone, other))
    return largest(np.abs(ours - theirs)) > AGREEING_TONE
