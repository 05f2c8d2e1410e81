"""What the renders that put something on the plane share: its survey, its fields, and where it shows."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from planetrack.footage.fields import Field
from planetrack.footage.limits import is_same_shape
from planetrack.footage.reader import Picture
from planetrack.geometry.homography import UNIT_SQUARE
from planetrack.geometry.quad import share_in_picture
from planetrack.networks.devices import check_device
from planetrack.render.base import Render
from planetrack.render.canvas import Canvas, View, blurred
from planetrack.render.look.survey import Survey
from planetrack.render.matte.finder import OcclusionFinder
from planetrack.render.matte.key import Key, Keyed
from planetrack.render.matte.outline import ScreenShape, rounded, screen_shape
from planetrack.render.placement import Exposure, Moment
from planetrack.render.sources import Companion, matte_values
from planetrack.render.texture import FILTER_SIGMA_PX, Texture
from planetrack.support.errors import InputError

# As a share of a frame's time, where the shot's own is not measured.
USUAL_SHUTTER = 0.5
MIN_SURVEYED_SHARE = 0.5
MAX_OUTLINE_PX = 1024
# A key is pulled this far past the quad, where the screen's own edge decides.
KEY_REACH_PX = 4.0


@dataclass(frozen=True, eq=False)
class Cover:
    """Where the surface shows, over an exposure's window."""

    share: np.ndarray  # Of each pixel, from 0 to 1.
    area: np.ndarray  # The same, were nothing in front.
    keyed: Keyed | None = None
    garbage: np.ndarray | None = None  # The garbage matte: where the key applies.


class Covering(Render):
    """Draws each moment that a frame holds: one, or two if it is interlaced."""

    def _prepare(self) -> None:
        options, self._matte = self.options, None
        self._clear_frame = self._found_frame(options.clear_frame, "as the clear frame")
        if options.matte is not None:
            self._matte = self._open(Companion(options.matte, self.track, is_matte=True))
            if not is_same_shape(own := self._matte.info.size, self.size):
                raise InputError("the matte is {} x {}, and the footage {} x {}".format(*own, *self.size))
        self._is_automatic = options.occlusion and (options.matte is None or options.matte_mode != "replace")
        if self._is_automatic:
            check_device(options.device)

    @cached_property
    def survey(self) -> Survey:
        quads = {
            frame: quad for frame in self.track.frames.tolist() if (quad := self.placement.quad(frame)) is not None
        }
        frames = [frame for frame, quad in quads.items() if share_in_picture(quad, self.size) > MIN_SURVEYED_SHARE]
        picture = self.footage.frame(self._clear_frame)
        clear = self.placement.moment(picture.frame, self._image(picture))
        assert clear is not None
        canvas = Canvas.like(clear.quad, self.placement.lens, self.space.working)
        flag = None if self.encoding.rotation else self.encoding.first_field
        return Survey(canvas, self._moment_at, np.array(frames or [clear.frame]), clear, flag, self.options)

    @abstractmethod
    def _draw_moment(self, moment: Moment, result: np.ndarray) -> None: ...

    def _background(self, picture: Picture) -> np.ndarray:
        """A new image to draw on."""
        return self._image(picture).copy()

    def _draw(self, picture: Picture) -> np.ndarray:
        result = self._background(picture)
        if (moment := self.placement.moment(picture.frame, self._image(picture))) is None:
            return result
        if (first := self._first_field) is None:
            self._draw_moment(moment, result)
            return result
        for own_rows, field in self._fields(moment, first):
            assert field.image is not None
            drawn = self._background(replace(picture, image=field.image))
            self._draw_moment(field, drawn)
            result[own_rows] = drawn[own_rows]
        return result

    @property
    def _first_field(self) -> Field | None:
        return self.survey.first_field if self.options.match or self.options.fields else None

    def _first_moment_at(self, frame: int) -> Moment | None:
        moment = self._moment_at(frame)
        return moment.field(self._first_field) if moment and self._first_field else moment

    def _fields(self, moment: Moment, first: Field) -> Iterator[tuple[slice, Moment]]:
        """A track is of the first field. The second comes half a frame later."""
        second: Field = "bottom" if first == "top" else "top"
        for field, quad in ((first, moment.quad), (second, self.placement.halfway(moment.frame))):
            yield np.s_[int(field == "bottom") :: 2], replace(moment.field(field), quad=quad)

    def _open(self, companion: Companion) -> Companion:
        self._resources.enter_context(closing(companion))
        self.inputs += companion.files
        return companion

    def _moment_at(self, frame: int) -> Moment | None:
        if self.placement.quad(frame) is None or (image := self.footage.frame(frame).image) is None:
            return None
        return self.placement.moment(frame, image)

    @property
    def _shutter(self) -> float:
        if self.options.shutter is not None:
            return self.options.shutter
        return self.survey.shutter if self.options.match else USUAL_SHUTTER

    def _defocus_px(self, frame: int) -> float:
        """The blur to add to a sharp picture."""
        if self.options.defocus is not None or not self.options.match:
            return self.options.defocus or 0.0
        return max(self.survey.defocus_px(frame) ** 2 - FILTER_SIGMA_PX**2, 0) ** 0.5

    def _sight(self, moment: Moment) -> tuple[View | None, np.ndarray | None]:
        """The plane from the front, if anything needs it, and what stands in front of it there."""
        if self._finder:
            return self._finder.sight(moment)
        return self.survey.canvas.view(moment) if self.options.match or self._is_automatic else None, None

    def _exposure(self, moment: Moment, defocus_px: float, shutter: float) -> Exposure | None:
        margin_px = 3 * defocus_px + (2 * KEY_REACH_PX if self._key else 0)
        return self.placement.exposure(moment, shutter, self.options.grow, margin_px, self._bounds)

    def _cover(
        self, moment: Moment, view: View | None, hidden: np.ndarray | None, exposure: Exposure, defocus_px: float
    ) -> Cover:
        window, keyed, garbage = exposure.window, None, None
        area = blurred(exposure.layer(self._outline, rough=True), defocus_px).clip(0, 1)
        share = area
        if self._key and view and moment.image is not None:
            keyed = self._key.pull(view, self.space.working.light(window.of(moment.image)[..., :3]), window)
            garbage = np.minimum(6 * blurred(area, KEY_REACH_PX / 1.5), 1) ** 2 if self.options.shape is None else area
            share = garbage * keyed.screen
        if self._finder and hidden is not None:
            # A plane that hardly moves shows no shutter, although a finger in front of it is blurred.
            shutter = max(self._shutter, USUAL_SHUTTER) if self.options.shutter is None else self.options.shutter
            share = share * (visible := self._finder.visible(moment, window, shutter))
            garbage = None if garbage is None else garbage * visible
        if self._matte is not None:
            own = window.of(cv2.resize(matte_values(self._matte.image(moment.frame)), self.size))
            share = np.maximum(share, area * own) if self.options.matte_mode == "add" else share * own
            if garbage is not None and self.options.matte_mode != "add":
                garbage = garbage * own
        return Cover(share, area, keyed, garbage)

    @cached_property
    def _key(self) -> Key | None:
        if not self._is_automatic or not self.survey.surface.is_key:
            return None
        return Key(self.survey.surface.kind, self.survey.usual, self.survey.canvas)

    @cached_property
    def _finder(self) -> OcclusionFinder | None:
        if not self._is_automatic or (self._key and not self.track.matte_clicks):
            return None
        options = self.options.for_segmenter()
        return OcclusionFinder(
            self.survey, self.track.matte_clicks, self._first_moment_at, options, automatic=not self._key
        )

    @cached_property
    def _polygon(self) -> np.ndarray | None:
        return None if self.options.shape is None else self.placement.places_of(self.options.shape)

    @cached_property
    def _bounds(self) -> np.ndarray:
        """The (4, 2) rectangle that is drawn on, where the quad is the unit square."""
        polygon = self._polygon
        if polygon is not None:
            return polygon.min(0) + UNIT_SQUARE * np.ptp(polygon, axis=0)
        before, after = self._screen.reach if self._screen else (0, 0)
        return UNIT_SQUARE * (1 + before + after) - before

    @cached_property
    def _screen(self) -> ScreenShape | None:
        """Its real outline, unless the user has given one or a key finds it."""
        options = self.options
        if not options.match or options.corner_radius is not None or options.shape or self._key:
            return None
        survey = self.survey
        return None if survey.bezel is None else screen_shape(survey.views, survey.bezel, survey.canvas)

    @cached_property
    def _outline_size(self) -> tuple[int, int]:
        size = np.array(self.placement.true_size()) * np.ptp(self._bounds, axis=0)
        width, height = np.maximum(size * min(MAX_OUTLINE_PX / size.max(), 2), 16).astype(int).tolist()
        return width, height

    @cached_property
    def _outline(self) -> Texture:
        return Texture(self._shape())

    def _shape(self) -> np.ndarray:
        """From 0 to 1, over the bounds."""
        size, radius, notch = self._outline_size, self.options.corner_radius, None
        if self._polygon is not None:
            fine = np.zeros((4 * size[1], 4 * size[0]), np.uint8)
            points = (self._polygon - self._bounds[0]) / np.ptp(self._bounds, axis=0) * fine.shape[::-1] - 0.5
            cv2.fillPoly(fine, [np.rint(16 * points).astype(np.int32)], 255, shift=4)
            return cv2.resize(fine, size, interpolation=cv2.INTER_AREA) / np.float32(255)
        if self._screen:
            radius, notch = self._screen.radius, self._screen.notch
        outline = rounded(size, (radius or 0) * min(size))
        return outline if notch is None else outline * cv2.resize(notch, size)

    @cached_property
    def _fade(self) -> Texture | None:
        if not self.options.feather:
            return None
        size = self._outline_size
        return Texture(rounded(size, (self.options.corner_radius or 0) * min(size), self.options.feather * min(size)))


class Matte(Covering):
    is_data = True

    def _background(self, picture: Picture) -> np.ndarray:
        return np.zeros(self.size[::-1], np.float32)

    def _draw_moment(self, moment: Moment, result: np.ndarray) -> None:
        defocus_px = self._defocus_px(moment.frame)
        if exposure := self._exposure(moment, defocus_px, self._shutter):
            share = self._cover(moment, *self._sight(moment), exposure, defocus_px).share
            exposure.window.of(result)[:] = (share * exposure.layer(self._fade) if self._fade else share).clip(0, 1)
