"""The footage seen from the plane: stabilised or unwarped. And any warp as an ST map."""

from fractions import Fraction

import numpy as np

from planetrack.footage.limits import MIN_SIDE_PX
from planetrack.footage.reader import Picture
from planetrack.geometry.homography import homography_between
from planetrack.render.base import Render
from planetrack.render.colour import as_fraction, from_fraction
from planetrack.render.texture import Texture
from planetrack.render.warp import Warp, Window


class View(Render):
    """The footage, warped. Where there is no picture to show, it is black."""

    warp_name: str

    def _prepare(self) -> None:
        self._held = self.placement.quad(self._found_frame(self.options.hold, "to hold"))
        if self.warp_name == "unwarp":
            self.size, self.pixel_aspect = self.options.size or self._natural_size(), Fraction(1)
        self._whole = Window(0, 0, *self.size)

    def _draw(self, picture: Picture) -> np.ndarray:
        image = self._image(picture)
        if (warp := self._warp(picture.frame)) is None:
            return np.zeros((*self.size[::-1], image.shape[2]), image.dtype)
        return from_fraction(Texture(as_fraction(image), filmed=True).warped(warp, self._whole), image.dtype)

    def _warp(self, frame: int) -> Warp | None:
        """A stabilised view keeps its last warp while the plane is lost. The others have none."""
        placement, stabilize = self.placement, self.warp_name == "stabilize"
        if (quad := placement.quad(placement.nearest_found(frame) if stabilize else frame)) is None:
            return None
        if stabilize:
            assert self._held is not None
            return Warp(homography_between(self._held, quad), placement.lens, placement.lens)
        onto = placement.warp_onto(quad, self.size)
        return onto if self.warp_name == "insert" else onto.inverse()

    def _natural_size(self) -> tuple[int, int]:
        """Even sides, which every codec takes, and none longer than the footage's longer side."""
        size = np.array(self.placement.true_size())
        size *= min(max(self.track.footage.size) / size.max(), 1)
        width, height = np.maximum(2 * np.rint(size / 2), MIN_SIDE_PX).astype(int).tolist()
        return width, height


class Stabilize(View):
    warp_name = "stabilize"


class Unwarp(View):
    warp_name = "unwarp"


class StMap(View):
    """Red and green are the place to read, from 0 at the source's left and bottom edges to 1. Alpha is its coverage."""

    is_data, reads_footage = True, False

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
