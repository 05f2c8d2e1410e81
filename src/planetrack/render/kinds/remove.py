"""Taking a logo, a tag or a marker off the plane: one clean patch, relit in every frame from what surrounds it."""

from dataclasses import replace

import cv2
import numpy as np

from planetrack.footage.reader import Footage
from planetrack.geometry.homography import UNIT_SQUARE, quad_from_square, warp_points
from planetrack.geometry.quad import is_view_of, side_lengths
from planetrack.render.canvas import MAX_EXTENT_PX, Canvas, blurred, filled, grey, near
from planetrack.render.colour import premultiplied_light, space_of
from planetrack.render.composite import merge
from planetrack.render.covering import Covering
from planetrack.render.kinds.heal import healed
from planetrack.render.look.lighting import shading_between
from planetrack.render.placement import Moment
from planetrack.render.texture import Texture
from planetrack.render.warp import Window
from planetrack.support.errors import InputError
from planetrack.support.outputs import PathLike

# In pixels of the clear frame: how far the patch reaches past what is removed, how soft its edge is, and how wide the
# ring beyond is whose light it takes.
OVERLAP_PX, SOFT_PX, RING_PX = 3, 1.0, 10
MAX_SEARCH_PX = 400
# Where the ring's change of light is this far from the usual, as a log ratio of tones, something is passing over it.
ODD_CHANGE = 0.6
PEDESTAL = 0.01


class Remove(Covering):
    is_retouch = True

    def _prepare(self) -> None:
        self.options = replace(self.options, surface="print", corner_radius=self.options.corner_radius or 0)
        super()._prepare()
        clear = self._moment_at(self._clear_frame)
        if clear is None or clear.image is None:
            raise InputError(f"frame {self._clear_frame} is missing: choose another as the clear frame")
        quad = warp_points(quad_from_square(clear.quad), self._bounds)
        if not is_view_of(quad, clear.quad):
            raise InputError(f"the shape is not in view in frame {clear.frame}: choose another as the clear frame")
        sides = np.clip(np.rint(side_lengths(quad).reshape(2, 2).max(0)), 2, max(self.size)).astype(int)
        overlap = OVERLAP_PX + round(self.options.grow)
        kept = overlap + RING_PX
        margin = kept if self.options.image else min(int(1.2 * sides.min()), MAX_SEARCH_PX) + 2 * kept
        canvas = Canvas((int(sides[0]), int(sides[1])), margin, self.placement.lens, self.space.working)
        hole = near(np.pad(cv2.resize(self._shape(), canvas.plane_size) > 0.1, margin), overlap)
        original, tone = self._before_and_after(clear, canvas, quad, hole)

        crop = np.s_[margin - kept : canvas.size[1] - margin + kept, margin - kept : canvas.size[0] - margin + kept]
        self._original, self._patch = (
            Texture(each[crop] ** 2, texels_per_detail=1, bleeds=True) for each in (original, tone)
        )
        self._outline = Texture(blurred(hole[crop].astype(np.float32), SOFT_PX))
        self._whole = Texture(np.ones(hole[crop].shape, np.float32))
        self._bounds = self._bounds + (2 * UNIT_SQUARE - 1) * kept / sides * np.ptp(self._bounds, axis=0)
        self.options = replace(self.options, grow=0)

    def _before_and_after(
        self, clear: Moment, canvas: Canvas, quad: np.ndarray, hole: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The clear frame's tones on the canvas, as they are and with the hole filled."""
        assert clear.image is not None
        light, warp, whole = canvas.space.light(clear.image[..., :3]), canvas.warp(quad), Window(0, 0, *canvas.size)

        def rectified(light: np.ndarray) -> np.ndarray:
            return np.sqrt(np.maximum(Texture(light, texels_per_detail=1, bleeds=True).warped(warp, whole), 0))

        original = rectified(light)
        if self.options.image is None:
            return original, healed(original, hole, warp.sample(np.ones(light.shape[:2], np.uint8), whole) > 0)
        paint = self._paint(self.options.image)
        return original, rectified(paint if paint.shape[2] == 3 else paint[..., :3] + (1 - paint[..., 3:]) * light)

    def _paint(self, path: PathLike) -> np.ndarray:
        """The painted frame's premultiplied light."""
        with Footage(path, precise=True, still=True) as painted:
            if painted.info.size != self.size:
                sizes = (*painted.info.size, *self.size)
                raise InputError("the painted frame is {} x {}, and the footage {} x {}".format(*sizes))
            name = self.options.image_colorspace
            is_like_footage = name is None and painted.encoding.is_float == self.encoding.is_float
            space, image = self.space if is_like_footage else space_of(painted, name), painted.frame(0).image
            self.inputs.append(painted.info.path)
        assert image is not None
        return premultiplied_light(image, space, self.space)

    def _draw_moment(self, moment: Moment, result: np.ndarray) -> None:
        defocus_px = self.options.defocus
        if defocus_px is None:
            defocus_px = max(self._defocus_px(moment.frame) ** 2 - self._defocus_px(self._clear_frame) ** 2, 0) ** 0.5
        if (exposure := self._exposure(moment, defocus_px, self._shutter)) is None:
            return
        view, hidden = self._sight(moment)
        alpha, plate = self._cover(moment, view, hidden, exposure, defocus_px).share, exposure.window.of(result)
        tone, original = (
            np.sqrt(np.maximum(blurred(exposure.layer(each), defocus_px), 0)) for each in (self._patch, self._original)
        )
        visible = exposure.layer(self._whole) > 0.5
        if hidden is not None:
            visible &= self.survey.canvas.onto(near(hidden, 2).view(np.uint8), moment.quad, exposure.window) == 0
        if self.options.light and (ring := visible & (exposure.layer(self._outline) < 0.02)).any():
            now = self.space.working.tone(plate[..., :3])
            tone = _relit(tone * _shadows(now, original, visible, ring)[..., None], now, ring)
        if self.options.match and (grain := self.survey.grain):
            tone = cv2.scaleAdd(grain.of(exposure.window.size, moment.frame), self.options.grain, tone)
        merge(tone, alpha * self.options.opacity, plate, self.space.working)


def _shadows(now: np.ndarray, original: np.ndarray, visible: np.ndarray, ring: np.ndarray) -> np.ndarray:
    """The gain that the removed thing itself shows. It is kept to the ring's range, in case that thing changes."""
    size = np.ceil(np.multiply(ring.shape[::-1], min(MAX_EXTENT_PX / ring.size**0.5, 1))).astype(int).tolist()
    now, original, where = (
        cv2.resize(each, size, interpolation=cv2.INTER_AREA) for each in (now, original, visible.astype(np.float32))
    )
    gain = cv2.resize(grey(shading_between(now, original, where > 0.5)), ring.shape[::-1])
    return gain.clip(*np.quantile(gain[ring], (0.01, 0.99)).astype(np.float32))


def _relit(patch: np.ndarray, plate: np.ndarray, ring: np.ndarray) -> np.ndarray:
    """With the gain that makes it meet the plate all round, spread smoothly inwards."""
    change = np.log(blurred(grey(plate), 1) + PEDESTAL) - np.log(blurred(grey(patch), 1) + PEDESTAL)
    weights = ring / (1 + ((change - np.median(change[ring])) / ODD_CHANGE) ** 8)
    wanted, own = (filled(each, weights, 1) + PEDESTAL for each in (plate, patch))
    return (patch + PEDESTAL) * wanted / own - PEDESTAL
