"""A picture put on the plane, in the plane's own light."""

from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial

import cv2
import numpy as np

from planetrack.footage.reader import Picture
from planetrack.render.canvas import blurred
from planetrack.render.composite import ALPHA_SLACK, Places, merge, places_of, with_alpha, without_fringe
from planetrack.render.covering import Cover, Covering
from planetrack.render.kinds.artwork import Artwork
from planetrack.render.look.lighting import Lighting, LightMeter
from planetrack.render.matte.outline import ScreenShape
from planetrack.render.placement import Exposure, Moment
from planetrack.render.sources import Companion
from planetrack.support.errors import InputError

# What resampling onto the canvas blurs by, as a variance in the footage's pixels.
RESAMPLING_VARIANCE = 0.2
# Glare that varies by less than this tone is added as one colour.
EVEN_TONE = 0.005


class Insert(Covering):
    is_retouch = True

    def _prepare(self) -> None:
        if self.options.image is None:
            raise InputError("an insert needs an image")
        source = self._open(Companion(self.options.image, self.track, rate=self.footage.info.rate))
        loader = self._resources.enter_context(ThreadPoolExecutor(1, thread_name_prefix="planetrack-insert"))
        self._artwork = Artwork(source, self.options.image_colorspace, self.space, loader)
        self.is_retouch = not self.options.alone
        super()._prepare()
        if self.options.match:
            self._artwork.compare(self.survey)
        if self.options.fit != "stretch":
            is_screen = self.options.match and self.survey.surface.is_screen
            self._artwork.fit(self.options.fit, np.divide(*self._outline_size), clear_bars=not is_screen)

    def notes(self) -> list[str]:
        if not self.options.match:
            return super().notes()
        kinds = {"print": "a print", "still": "a screen", "dark": "a dark screen"}
        kind = self.survey.surface.kind
        what = "paint on the plane's own picture" if self._artwork.is_paint else kinds.get(kind, f"a {kind} screen")
        return [f"Matched as {what}, with a shutter of {self._shutter:.2g}", *super().notes()]

    def _background(self, picture: Picture) -> np.ndarray:
        image = self._image(picture)
        return image.copy() if self.is_retouch else np.zeros((*image.shape[:2], 4), image.dtype)

    def _draw_moment(self, moment: Moment, result: np.ndarray) -> None:
        options, space, artwork = self.options, self.space.working, self._artwork
        filmed = self.placement.quad(self._clear_frame if artwork.source.is_still else moment.frame)
        assert filmed is not None
        texture = artwork.texture(moment.frame, min(moment.frame + 1, self.track.span[1]), filmed)
        view, hidden = self._sight(moment)
        # Paint that was unwarped frame by frame has each frame's own light and blur already.
        is_lit = artwork.is_paint and not artwork.source.is_still
        lighting = Lighting(np.ones(3))
        if view and options.match and not is_lit and not self._key:
            lighting = self._meter.read(view, hidden)
        shutter = 0.0 if is_lit and options.shutter is None else self._shutter
        defocus_px = self._defocus_for(moment, lighting, shutter)
        if (exposure := self._exposure(moment, defocus_px, shutter)) is None:
            return
        cover = self._cover(moment, view, hidden, exposure, defocus_px)
        if cover.keyed:
            lighting = Lighting(np.ones(3), cover.keyed.shading, cover.keyed.reflection)
        layer = blurred(exposure.layer(texture, rough=defocus_px > 0.5), defocus_px)
        light, opacity = self._unpremultiplied(layer, exposure)
        if options.match and options.light:
            light = self._lit(light, lighting, moment, exposure)
        tone = cv2.sqrt(cv2.threshold(light, 0, 0, cv2.THRESH_TOZERO, light)[1], light)
        if options.match and not is_lit and (grain := self.survey.grain):
            cv2.scaleAdd(grain.of(exposure.window.size, moment.frame), options.grain, tone, tone)
        alpha, plate = cover.share * opacity, exposure.window.of(result)
        if options.alone:
            plate[:] = with_alpha(tone, alpha, space, plate.dtype)
        else:
            under = self._under(moment, exposure, plate, cover, opacity, lighting, defocus_px)
            merge(tone, alpha, plate, space, under)

    def _unpremultiplied(self, layer: np.ndarray, exposure: Exposure) -> tuple[np.ndarray, np.ndarray]:
        """The picture's light, and how opaque it is."""
        opacity = np.broadcast_to(np.float32(self.options.opacity), layer.shape[:2])
        if layer.shape[2] == 4:
            alpha = layer[..., 3].clip(0, 1)
            layer, opacity = layer[..., :3] / np.maximum(alpha, ALPHA_SLACK)[..., None], opacity * alpha
        return layer, opacity * exposure.layer(self._fade).clip(0, 1) if self._fade else opacity

    def _lit(self, light: np.ndarray, lighting: Lighting, moment: Moment, exposure: Exposure) -> np.ndarray:
        """Between the plane's black and its white, under its shadows and its reflections."""
        options, surface = self.options, self.survey.surface
        onto = partial(self.survey.canvas.onto, quad=moment.quad, window=exposure.window)
        black, white = (np.zeros(3), np.ones(3)) if self._artwork.is_paint else (surface.black**2, surface.white**2)
        black = np.maximum(black - self._artwork.black, 0) if options.black is None else np.full(3, options.black)
        white = white if options.white is None else np.full(3, options.white)
        veil = lighting.veil if self._artwork.is_paint else max(lighting.veil, 0) * (options.black is None)
        gains = lighting.exposure[:, None] ** 2 * np.column_stack([np.diag(white - black), black + veil])
        glare = None
        if lighting.glare is not None and options.black is None and not self._artwork.is_paint:
            # The black level and the picture's own black already stand for part of the glare.
            glare = np.maximum(lighting.glare - (gains[:, 3] + self._artwork.black).astype(np.float32), 0)
            if np.ptp(np.sqrt(glare + lighting.glare.min()), axis=(0, 1)).max() < EVEN_TONE:
                gains[:, 3], glare = gains[:, 3] + glare.mean((0, 1)), None
        light = cv2.transform(light, gains)
        if lighting.shading is not None:
            light *= onto(lighting.shading**2)
        if lighting.reflection is not None:
            light += onto(lighting.reflection)
        if glare is not None:
            light += onto(cv2.resize(glare, self.survey.canvas.size), step_px=16)
        return light

    def _under(
        self,
        moment: Moment,
        exposure: Exposure,
        plate: np.ndarray,
        cover: Cover,
        opacity: np.ndarray,
        lighting: Lighting,
        defocus_px: float,
    ) -> tuple[Places, np.ndarray] | None:
        """The light behind the insert's soft edge, without the old surface's."""
        space = self.space.working
        if cover.keyed and cover.garbage is not None:
            places = places_of((cover.garbage > ALPHA_SLACK) & (cover.share < 1 - ALPHA_SLACK))
            garbage, share = cover.garbage[places][:, None], cover.share[places][:, None]
            light = garbage * cover.keyed.front[places] + (1 - garbage) * space.light(plate[places][:, :3])
            light /= 1 - share
        elif (self._artwork.is_paint and lighting.old_surface is None) or not (self.options.match or self._finder):
            return None
        else:
            glow = self._screen.glow_px * self.survey.canvas.step_px(moment.quad) if self._screen else 0
            glow_px, reach_px = round(glow) + self.survey.surface.is_screen, 3 + exposure.smear_px + 3 * defocus_px
            places, light = without_fringe(plate, cover.share, cover.area, space, glow_px=glow_px, reach_px=reach_px)
            if lighting.old_surface is not None:
                old = self.survey.canvas.onto(lighting.old_surface, moment.quad, exposure.window)[places]
                share = cover.share[places][:, None]
                # Where the print is most of a pixel, little is left to tell what lies behind it.
                light += (1 + share) * (space.light(plate[places][:, :3]) - share * old - (1 - share) * light)
        own = space.light(plate[places][:, :3])
        return places, own + opacity[places][:, None] * (light - own)

    def _defocus_for(self, moment: Moment, lighting: Lighting, shutter: float) -> float:
        """The blur to add: the survey's, or this frame's own loss of detail if that is more."""
        if self.options.defocus is not None or not self.options.match or not self.survey.surface.keeps_picture:
            return self._defocus_px(moment.frame)
        canvas, clean = self.survey.canvas, self._meter.clean.moment
        step, base = canvas.step_px(moment.quad), self.survey.defocus_px(clean.frame)
        # A plane that has receded looks softer from the front, and so does one that moves.
        explained = max((base**2 + RESAMPLING_VARIANCE) * (1 - (step / canvas.step_px(clean.quad)) ** 2), 0)
        explained += np.square(shutter * moment.velocity).sum(1).mean() / 24
        added = max((lighting.blur_px * step) ** 2 - explained, 0)
        if self._artwork.is_paint:
            return added**0.5
        return max((self._defocus_px(clean.frame) ** 2 + added) ** 0.5, self._defocus_px(moment.frame))

    @cached_property
    def _screen(self) -> ScreenShape | None:
        """Paint has the screen's outline in it already, and must go back exactly where it was."""
        return None if self._artwork.is_paint else super()._screen

    @cached_property
    def _meter(self) -> LightMeter:
        return LightMeter(self.survey, self.survey.clear if self._artwork.is_paint else self.survey.clean)
