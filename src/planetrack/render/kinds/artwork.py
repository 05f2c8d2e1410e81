"""The picture or movie that is inserted, as textures in the footage's linear light."""

from concurrent.futures import Executor, Future
from functools import partial

import cv2
import numpy as np

from planetrack.geometry.quad import side_lengths
from planetrack.render.canvas import blurred, grey
from planetrack.render.colour import Space, premultiplied_light, space_of
from planetrack.render.look.survey import Survey
from planetrack.render.sources import Companion
from planetrack.render.texture import Texture

# A picture is the plane's own, painted on, if its tones are mostly this near and its detail correlates this well.
PAINT_TONE, PAINT_CORRELATION = 0.02, 0.5


class Artwork:
    """Attributes:
    is_paint: It is the plane's own picture, as from `unwarp`, so it has been through the light and the lens.
    black: The light of a still's darkest part.
    """

    def __init__(self, source: Companion, colorspace: str | None, target: Space, loader: Executor) -> None:
        self.source, self._loader = source, loader
        self._light = partial(premultiplied_light, source=space_of(source.footage, colorspace), target=target)
        self.is_paint, self.black = False, 0.0
        self._padding, self._adds_alpha = [0, 0], False
        self._images: dict[int, Future[np.ndarray]] = {}
        self._texture: tuple[int, Texture] | None = None

    def compare(self, survey: Survey) -> None:
        """Set the attributes, from the picture beside the plane in the clear frame."""
        clear, canvas = survey.clear, survey.canvas
        small = cv2.resize(self.source.image(clear.moment.frame), canvas.plane_size, interpolation=cv2.INTER_AREA)
        light = np.maximum(self._light(small)[..., :3], 0)
        self.black = float(np.quantile(grey(light), 0.002)) if self.source.is_still else 0.0
        ours, theirs = blurred(grey(np.sqrt(light)), 1), blurred(clear.grey[canvas.inside], 1)
        seen = clear.seen[canvas.inside]
        alike = seen & (np.abs(ours - theirs) < PAINT_TONE)
        first, second = ((each - blurred(each, 4))[alike] for each in (ours, theirs))
        correlates = first @ second > PAINT_CORRELATION * np.linalg.norm(first) * np.linalg.norm(second)
        self.is_paint = bool(alike.sum() > seen.sum() / 2 and correlates)

    def fit(self, fit: str, aspect: float, *, clear_bars: bool) -> None:
        """Pad it to "contain" or crop it to "cover" a plane of this width over height. Bars are clear or black."""
        size = np.array(self.source.info.size)
        ratio = aspect / float(self.source.info.pixel_aspect) / np.divide(*size)
        scales = (np.maximum if fit == "contain" else np.minimum)([ratio, 1 / ratio], 1)
        self._padding = np.trunc(size * (scales - 1) / 2).astype(int).tolist()
        self._adds_alpha = clear_bars and fit == "contain"

    def texture(self, frame: int, following: int, filmed_quad: np.ndarray) -> Texture:
        """For one frame. The following one's picture is decoded meanwhile.

        Args:
            filmed_quad: Where paint was unwarped from, which says how much detail it holds.
        """
        wanted, number = {self.source.number(each): each for each in (frame, following)}, self.source.number(frame)
        self._images = {
            key: self._images.get(key) or self._loader.submit(self._fitted, each) for key, each in wanted.items()
        }
        if self._texture is None or self._texture[0] != number:
            image, detail = self._images[number].result(), None
            if self.is_paint:
                detail = np.maximum(image.shape[1::-1] / side_lengths(filmed_quad).reshape(2, 2).min(0), 1)
            moving = not self.source.is_still
            texture = Texture(image, light=self._light, moving=moving, texels_per_detail=detail, bleeds=True)
            self._texture = number, texture
        return self._texture[1]

    def _fitted(self, frame: int) -> np.ndarray:
        image, (across, down) = self.source.image(frame), self._padding
        if self._adds_alpha and image.shape[2] == 3:
            image = cv2.cvtColor(image, cv2.COLOR_RGB2RGBA)
        if max(across, down) > 0:
            return cv2.copyMakeBorder(image, down, down, across, across, cv2.BORDER_CONSTANT)
        return image[-down : len(image) + down, -across : image.shape[1] + across]
