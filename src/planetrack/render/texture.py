"""Warping a picture without aliasing: an anisotropic mipmap.

The picture is blurred along each of its axes by as much as that axis shrinks. In strong perspective the shrinking
varies, so a few such copies are warped and blended, from the near end to the far.
"""

import math
from collections import OrderedDict
from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import ArrayLike

from planetrack.geometry.homography import resizing, translation
from planetrack.render.warp import Warp, Window

# The filter is a Gaussian this wide in the output's pixels: about as sharp as a good lens, and free of moire.
FILTER_SIGMA_PX = 0.55
# With fewer texels than this to a pixel, interpolation blurs by an amount that changes as the picture slides.
MIN_TEXELS_PER_PX = 1.4
# The blur of a texel's own area, and that which halving adds, as variances in square texels.
TEXEL_VARIANCE, HALVING_VARIANCE = 1 / 12, 0.2
HALVING_KERNEL = np.array([1, 4, 6, 4, 1]) / 16  # That of cv2.pyrDown.
# A picture is halved this many rows at a time, so that it is never held whole as floats.
BAND_ROWS = 64
# Copies are cached, so their blurs go in steps: this many to a doubling, which the eye cannot see.
STEPS_PER_OCTAVE = 6
# One copy serves a range of this many octaves of area.
COPY_SPACING = 1.1
MAX_COPIES = 5
MAX_SIDE_TEXELS = 4096
MAX_CACHED_BYTES = 80_000_000
# The shrinking is measured on a grid of this many points each way.
PROBES = 9

Light = Callable[[np.ndarray], np.ndarray]
Copy = tuple[np.ndarray, np.ndarray]  # Floats, and the homography to their texels from the picture's.


class Texture:
    """A float32 picture of up to four channels, premultiplied if one is alpha. Beyond its edges it is 0.

    Args:
        image: The picture.
        texels_per_detail: For a picture that has been through a camera: how many texels, across and down, one of the
            camera's pixels spans. It is blurred only where it shrinks by more than that.
        bleeds: Its edges repeat outwards, so that a matte can cut it.
        light: Makes those floats from any rows of the picture, if it is stored otherwise.
        moving: It is one frame of a movie.
    """

    def __init__(
        self,
        image: np.ndarray,
        *,
        texels_per_detail: ArrayLike | None = None,
        bleeds: bool = False,
        light: Light = np.asarray,
        moving: bool = False,
    ) -> None:
        self._image, self._filmed, self._light = image, texels_per_detail is not None, light
        self._detail = np.asarray(1 if texels_per_detail is None else texels_per_detail)
        self._border = cv2.BORDER_REPLICATE if bleeds else cv2.BORDER_CONSTANT
        self._moving = moving
        self.size = (image.shape[1], image.shape[0])
        self._levels: dict[tuple[int, int], Copy] = {}
        self._copies: OrderedDict[tuple[int, int], Copy] = OrderedDict()

    def warped(self, warp: Warp, window: Window, *, rough: bool = False) -> np.ndarray:
        """A window of the warp's target. `rough` is quicker, and good enough for what will be blurred."""
        interpolation = cv2.INTER_LINEAR if rough else cv2.INTER_CUBIC

        def sampled(shrinking: np.ndarray) -> np.ndarray:
            copy, copy_from_image = self._copy(shrinking)
            return warp.sample(copy, window, copy_from_image, interpolation=interpolation, border=self._border)

        probes = _grid(window.size) + window.origin
        places, shrinking = warp.points(probes), _shrinking(warp, probes)
        shown = shrinking[((places >= -0.5) & (places <= np.array(self.size) - 0.5)).all(-1)]
        # A thin sliver can slip between the probes, so the picture's own points are tried too.
        own = warp.inverse().points(_grid(self.size)[:: PROBES // 2, :: PROBES // 2].reshape(-1, 2))
        own = own[((own >= probes[0, 0] - 1) & (own <= probes[-1, -1] + 1)).all(-1)]
        shown = np.concatenate([shown, _shrinking(warp, own)])
        if not len(shown):
            shown = shrinking[PROBES // 2, PROBES // 2][None]
        areas = shown.sum(-1)
        if (count := min(math.ceil(np.ptp(areas) / COPY_SPACING), MAX_COPIES)) <= 1:
            return sampled(shown.mean(0))

        levels = np.linspace(areas.min(), areas.max(), count)
        slope, offset = np.polyfit(areas, shown, 1)
        steps = np.interp(shrinking.sum(-1), levels, range(count)).astype(np.float32)
        probes_from_window = resizing(*(PROBES - 1) / np.array(window.size))[:2] + [[0, 0, 0.5]] * 2
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        steps = cv2.warpAffine(steps, probes_from_window, window.size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        result = sampled(slope * levels[0] + offset)
        for index, level in enumerate(levels[1:]):
            weight = np.clip(steps - index, 0, 1)
            result = cv2.blendLinear(result, sampled(slope * level + offset), 1 - weight, weight)
        return result

    def _copy(self, shrinking: np.ndarray) -> Copy:
        across, down = np.rint(np.clip(shrinking, -12, 12) * STEPS_PER_OCTAVE).astype(int).tolist()
        if (across, down) not in self._copies:
            while sum(copy.nbytes for copy, _ in self._copies.values()) > MAX_CACHED_BYTES:
                self._copies.popitem(last=False)
            self._copies[across, down] = self._filtered(2 ** (np.array([across, down]) / STEPS_PER_OCTAVE))
        self._copies.move_to_end((across, down))
        return self._copies[across, down]

    def _filtered(self, texels_per_px: np.ndarray) -> Copy:
        """For this much shrinking across and down."""
        size = np.array(self.size)
        fewest = 0 if self._filmed else np.minimum(np.ceil(np.log2(size / MAX_SIDE_TEXELS)), 0)
        # One texel to a pixel is enough for a picture that halving has filtered, and for a movie, whose finest detail
        # changes in every frame anyway. A matte's edge would ripple.
        ratios = texels_per_px / self._detail
        is_smooth = self._moving | (ratios >= 2) & (self._border == cv2.BORDER_REPLICATE)
        halvings = np.floor(np.log2(ratios / np.where(is_smooth, 1, MIN_TEXELS_PER_PX)))
        halvings = np.clip(halvings, fewest, np.floor(np.log2(size)))
        copy, copy_from_image = self._level(*halvings.clip(0).astype(int).tolist())
        if halvings.min() < 0:
            times = 2 ** -halvings.clip(max=0)
            copy = cv2.resize(copy, None, fx=times[0], fy=times[1])
            copy_from_image = resizing(*times) @ copy_from_image
        scale = 2**-halvings
        variance = np.square(FILTER_SIGMA_PX * texels_per_px * scale) - HALVING_VARIANCE * (halvings > 0)
        variance -= np.square(FILTER_SIGMA_PX * np.maximum(self._detail * scale, 1)) if self._filmed else TEXEL_VARIANCE
        sigmas = np.sqrt(np.clip(variance, 1e-4, 16))
        if sigmas.max() < 0.2:
            return copy, copy_from_image
        reach = (2.5 * sigmas + 0.5).astype(int)
        copy, shift = self._padded(copy, *reach.tolist())
        kernel = (2 * reach + 1).tolist()
        return cv2.GaussianBlur(copy, kernel, sigmas[0], None, sigmas[1], cv2.BORDER_REPLICATE), shift @ copy_from_image

    def _level(self, across: int, down: int) -> Copy:
        """The picture halved so many times along each axis."""
        if across == down == 0:
            return self._light(self._image), np.eye(3)
        if (across, down) not in self._levels:
            halves = across >= down, down >= across
            before = across - halves[0], down - halves[1]
            image, from_picture = self._level(*before) if any(before) else (self._image, np.eye(3))
            image, shift = self._padded(image, 3 * halves[0], 3 * halves[1])
            halved = _halved(image, np.asarray if any(before) else self._light, *halves)
            self._levels[across, down] = halved, np.diag([0.5 ** halves[0], 0.5 ** halves[1], 1]) @ shift @ from_picture
        return self._levels[across, down]

    def _padded(self, image: np.ndarray, across: int, down: int) -> Copy:
        """With zeros for its edges to spread into, unless it bleeds."""
        if self._border == cv2.BORDER_REPLICATE:
            return image, np.eye(3)
        return cv2.copyMakeBorder(image, down, down, across, across, cv2.BORDER_CONSTANT), translation(across, down)


def _halved(image: np.ndarray, light: Light, across: bool, down: bool) -> np.ndarray:
    """Filtered floats at every second column, row or both, starting with the first."""
    kernels, step, bands = [HALVING_KERNEL if half else np.ones(1) for half in (across, down)], 1 + down, []
    for top in range(0, len(image), BAND_ROWS):
        above = min(top, 2)
        band = light(image[top - above : top + BAND_ROWS + 2])
        if across and down:
            band = cv2.pyrDown(band, borderType=cv2.BORDER_REPLICATE)
        else:
            band = cv2.sepFilter2D(band, -1, kernels[0], kernels[1], borderType=cv2.BORDER_REPLICATE)[
                ::step, :: 1 + across
            ]
        bands.append(band[above // step :][: BAND_ROWS // step])
    return np.concatenate(bands)


def _grid(size: tuple[int, int]) -> np.ndarray:
    """(PROBES, PROBES, 2) points, evenly over a picture from edge to edge."""
    return np.multiply(size, np.mgrid[:PROBES, :PROBES].T / (PROBES - 1)) - 0.5


def _shrinking(warp: Warp, points: np.ndarray) -> np.ndarray:
    """(..., 2): the log2 of how many of the source's columns, and of its rows, a pixel crosses at these points."""
    here, right, below = warp.points(np.stack([points, points + np.array([0.1, 0]), points + np.array([0, 0.1])]))
    return np.log2(np.maximum(np.hypot(right - here, below - here) / 0.1, 1e-4))
