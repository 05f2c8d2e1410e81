"""A picture put on the plane, and the matte that says where it shows."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial

import cv2
import numpy as np

from planetrack.errors import InputError
from planetrack.footage.limits import is_same_shape
from planetrack.footage.reader import Picture
from planetrack.render.base import Render
from planetrack.render.colour import Space, as_fraction, from_fraction, premultiplied_light, space_of
from planetrack.render.occlusion.finder import OcclusionFinder
from planetrack.render.sources import Companion, matte_values
from planetrack.render.texture import Texture
from planetrack.render.warp import Window

# Alpha within this of 0 or of 1 is taken for it, so that pixels outside the insert are not touched at all.
ALPHA_SLACK = 2e-4
# How far an occluder's own colour is spread into its soft edge, as a share of the picture's shorter side.
EDGE_COLOUR_REACH = 0.004
# A pixel that shows less of the plane than this is the occluder's own colour.
SOLID_VISIBLE = 0.02


class Covering(Render):
    """Knows what stands in front of the plane."""

    def _prepare(self) -> None:
        self._matte, self._finder = None, None
        if self.options.matte is not None:
            self._matte = self._open(Companion(self.options.matte, self.track, is_matte=True))
            if not is_same_shape(own := self._matte.info.size, self.size):
                raise InputError("the matte is {} x {}, and the footage {} x {}".format(*own, *self.size))
        elif self.options.occlusion:
            clear = self.footage.frame(self._found_frame(self.options.clear_frame, "as the clear frame"))
            self._finder = OcclusionFinder(
                self._image(clear), clear.frame, self.placement, self.options.for_segmenter()
            )

    @property
    def segmented_frames(self) -> int:
        """How many frames have needed the segmenter so far."""
        return self._finder.segmented_frames if self._finder else 0

    def _open(self, companion: Companion) -> Companion:
        self._resources.enter_context(closing(companion))
        self.inputs += companion.files
        return companion

    def _visible(self, picture: Picture, window: Window) -> np.ndarray | None:
        """From 0 where the plane is covered to 1, over a window. None if nothing covers it."""
        if self._matte is not None:
            return window.of(cv2.resize(matte_values(self._matte.image(picture.frame)), self.size))
        if self._finder is None or picture.image is None:
            return None
        return self._finder.visible(picture.image, picture.frame, window)


class Matte(Covering):
    is_data = True

    def _prepare(self) -> None:
        super()._prepare()
        self.reads_footage = self._finder is not None
        self._white = Texture(np.ones((256, 256), np.float32))

    def _draw(self, picture: Picture) -> np.ndarray:
        matte = np.zeros(self.size[::-1], np.float32)
        if placed := self.placement.layer(self._white, picture.frame, self.options.shutter, self.options.grow):
            window, area = placed
            visible = self._visible(picture, window)
            window.of(matte)[:] = (area if visible is None else area * visible).clip(0, 1)
        return matte


class Insert(Covering):
    is_retouch = True

    def _prepare(self) -> None:
        if self.options.image is None:
            raise InputError("an insert needs an image")
        self._source = self._open(Companion(self.options.image, self.track, rate=self.footage.info.rate))
        self._source_space = space_of(self._source.footage, self.options.image_colorspace)
        self._loader = self._resources.enter_context(ThreadPoolExecutor(1, thread_name_prefix="planetrack-insert"))
        self._textures: dict[int, Future[Texture]] = {}
        super()._prepare()

    def _draw(self, picture: Picture) -> np.ndarray:
        image, frame = self._image(picture).copy(), picture.frame
        if self.placement.quad(frame) is None:
            return image
        if placed := self.placement.layer(self._texture(frame), frame, self.options.shutter, self.options.grow):
            window, layer = placed
            plate = under = window.of(image)
            if (visible := self._visible(picture, window)) is not None:
                if self._finder is not None:
                    under = _without_fringe(plate, visible, layer[..., 3], EDGE_COLOUR_REACH * min(self.size))
                layer *= visible[..., None]
            _merge(layer, under, plate, self.space.working)
        return image

    def _texture(self, frame: int) -> Texture:
        """This frame's picture. The next is got ready meanwhile."""
        wanted = {self._source.number(each): each for each in (frame, min(frame + 1, self.track.results[-1].frame))}
        self._textures = {
            number: self._textures.get(number) or self._loader.submit(self._load, each)
            for number, each in wanted.items()
        }
        return self._textures[self._source.number(frame)].result()

    def _load(self, frame: int) -> Texture:
        light = partial(premultiplied_light, source=self._source_space, target=self.space)
        return Texture(self._source.image(frame), light=light, moving=not self._source.is_still)


def _merge(layer: np.ndarray, under: np.ndarray, result: np.ndarray, space: Space) -> None:
    """Put premultiplied RGBA light over stored pixels, writing only those of `result` that it touches."""
    alpha, light = cv2.extractChannel(layer, 3), cv2.cvtColor(layer, cv2.COLOR_RGBA2RGB)
    touched = alpha > ALPHA_SLACK
    mixed = np.unravel_index(np.flatnonzero(touched & (alpha < 1 - ALPHA_SLACK)), alpha.shape)
    if len(mixed[0]):
        light[mixed] += space.light(under[mixed][:, :3]) * (1 - alpha[mixed][:, None])
    stored = space.stored(light, result.dtype)
    if result.shape[2] == 4:
        stored = np.dstack([stored, from_fraction(alpha + as_fraction(under[..., 3]) * (1 - alpha), result.dtype)])
    cv2.copyTo(stored, touched.view(np.uint8), result)


def _without_fringe(plate: np.ndarray, visible: np.ndarray, alpha: np.ndarray, reach_px: float) -> np.ndarray:
    """An occluder's soft edge holds some of the old surface. Give it the occluder's own colour instead."""
    solid = ((visible < SOLID_VISIBLE) & (alpha > 0.5)).astype(np.float32)
    colours = np.nan_to_num(plate.astype(np.float32))
    weight = cv2.GaussianBlur(solid, (0, 0), reach_px)[..., None]
    spread = cv2.GaussianBlur(colours * solid[..., None], (0, 0), reach_px) / (weight + 1e-6)
    share = (np.minimum(6 * visible, 1) * alpha)[..., None] * np.minimum(50 * weight, 1)
    return (colours + share * (spread - colours)).astype(plate.dtype)
