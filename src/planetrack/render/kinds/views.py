"""The footage seen from the plane: stabilised or unwarped. And any warp as an ST map."""

import logging
import math
from fractions import Fraction

import numpy as np

from planetrack.footage.limits import MIN_SIDE_PX
from planetrack.footage.reader import Picture
from planetrack.geometry.homography import homography_between, translation
from planetrack.geometry.quad import is_convex
from planetrack.render.base import Render
from planetrack.render.colour import as_fraction, from_fraction
from planetrack.render.placement import RIM
from planetrack.render.texture import Texture
from planetrack.render.warp import Warp, Window

log = logging.getLogger(__name__)

MAX_ZOOM = 2.0
# Interpolation reads this far around each place.
EDGE_PX = 1.0


class WarpedFootage(Render):
    """The footage, warped. Where there is no picture to show, it is black."""

    is_warp = True
    warp_name: str

    def _prepare(self) -> None:
        self._held = self.placement.quad(self._found_frame(self.options.hold, "to hold"))
        if self.warp_name == "unwarp":
            self.size, self.pixel_aspect = self.options.size or self._natural_size(), Fraction(1)
        self._whole, self._zoom = Window(0, 0, *self.size), np.eye(3)
        crop = self.options.smooth is not None if self.options.crop is None else self.options.crop
        if self.warp_name == "stabilize" and crop:
            self._zoom = self._least_zoom()

    def _draw(self, picture: Picture) -> np.ndarray:
        image = self._image(picture)
        if (warp := self._warp(picture.frame)) is None:
            return np.zeros((*self.size[::-1], image.shape[2]), image.dtype)
        return from_fraction(Texture(as_fraction(image), texels_per_detail=1).warped(warp, self._whole), image.dtype)

    def _warp(self, frame: int) -> Warp | None:
        """A stabilised view keeps its last warp while the plane is lost. The others have none."""
        placement, stabilize = self.placement, self.warp_name == "stabilize"
        if (quad := placement.quad(placement.nearest_found(frame) if stabilize else frame)) is None:
            return None
        if stabilize:
            return Warp(homography_between(self._steadied(frame), quad) @ self._zoom, placement.lens, placement.lens)
        onto = placement.warp_onto(quad, self.size)
        return onto if self.warp_name == "insert" else onto.inverse()

    def _steadied(self, frame: int) -> np.ndarray:
        """Where the plane is held: in one place, or on a weighted straight line through its path nearby."""
        assert self._held is not None
        if (smooth := self.options.smooth) is None:
            return self._held
        frame, reach = self.placement.nearest_found(frame), math.ceil(3 * smooth)
        steps = np.array([step for step in range(-reach, reach + 1) if self.placement.quad(frame + step) is not None])
        quads = np.array([self.placement.quad(frame + step) for step in steps.tolist()]).reshape(-1, 8)
        fitted = np.polyfit(steps, quads, min(len(steps) - 1, 1), w=np.exp(-np.square(steps / smooth) / 4))[-1]
        return fitted.reshape(4, 2) if is_convex(fitted.reshape(4, 2)) else quads[steps == 0].reshape(4, 2)

    def _least_zoom(self) -> np.ndarray:
        """About the picture's centre, so that every frame of the track fills it."""
        size = np.array(self.size)
        scales, rim = np.linspace(1, 1 / MAX_ZOOM, 200), (RIM - 0.5) * size
        points, fits = (size - 1) / 2 + scales[:, None, None] * rim, np.ones(len(scales), bool)
        for warp in filter(None, map(self._warp, self.track.frames.tolist())):
            places = warp.points(points)
            fits &= ((places >= EDGE_PX) & (places <= size - 1 - EDGE_PX)).all((1, 2))
        if not fits.any():
            log.warning("even at %g times the size, the footage's edges show: smooth it less", MAX_ZOOM)
        scale = scales[fits.argmax() if fits.any() else -1]
        return translation(*(1 - scale) * (size - 1) / 2) @ np.diag([scale, scale, 1])

    def _natural_size(self) -> tuple[int, int]:
        """Even sides, which every codec takes, and none longer than the footage's longer side."""
        size = np.array(self.placement.true_size())
        size *= min(max(self.track.footage.size) / size.max(), 1)
        width, height = np.maximum(2 * np.rint(size / 2), MIN_SIDE_PX).astype(int).tolist()
        return width, height


class Stabilize(WarpedFootage):
    warp_name = "stabilize"


class Unwarp(WarpedFootage):
    warp_name = "unwarp"


class StMap(WarpedFootage):
    """Red and green are the place to read, from 0 at the source's left and bottom edges to 1. Alpha is its coverage."""

    is_data, is_warp, reads_footage = True, False, False

    def _prepare(self) -> None:
        self.warp_name = self.options.warp
        super()._prepare()
        self._white = Texture(np.ones(self.track.footage.size[::-1], np.float32))

    def _draw(self, picture: Picture) -> np.ndarray:
        image = np.zeros((*self.size[::-1], 4), np.float32)
        if (warp := self._warp(picture.frame)) is None:
            image[..., :2] = -1
            return image
        places, (width, height) = warp.map(self._whole), self._white.size
        image[..., 0], image[..., 1] = (places[..., 0] + 0.5) / width, 1 - (places[..., 1] + 0.5) / height
        image[..., 3] = self._white.warped(warp, self._whole).clip(0, 1)
        return image
