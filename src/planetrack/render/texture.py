"""Warping a picture without aliasing.

The picture is blurred along each of its axes by as much as that axis shrinks. In perspective the shrinking varies, so
a few such copies are warped and blended, from the near end to the far.
"""

import math
from collections import OrderedDict
from collections.abc import Callable, Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike

from planetrack.geometry.homography import resizing, translation
from planetrack.geometry.picture import picture_edges
from planetrack.render.warp import Warp, Window

# The filter is a Gaussian this wide in the output's pixels: about as sharp as a good lens, and free of moire.
FILTER_SIGMA_PX = 0.55
# With fewer texels than this to a pixel, interpolation blurs by an amount that changes as the picture slides.
MIN_TEXELS_PER_PX = 1.4
# A movie's finest detail changes in every frame anyway, and each of its frames must be filtered afresh.
MIN_MOVIE_TEXELS_PER_PX = 1.0
# The blur of a texel's own area, and that which halving leaves, as variances in square texels.
TEXEL_VARIANCE = 1 / 12
RESIZING_VARIANCE = 0.2
# With the mean of two texels that follows, this makes the binomial filter 1, 3, 3, 1.
HALVING_KERNEL = np.array([0.25, 0.5, 0.25], np.float32)
NO_KERNEL = np.ones(1, np.float32)
# The picture is filtered this many rows at a time, which stay in the processor's cache. As floats it would not fit.
BAND_ROWS = 48
# Copies are kept and used again, so their blurs go in steps: this many to a doubling, which the eye cannot see.
STEPS_PER_OCTAVE = 6
# Neighbouring copies differ by at most this many octaves of area.
COPY_SPACING = 1.3
MAX_COPIES = 5
MAX_SIDE_TEXELS = 4096
MAX_KEPT_BYTES = 80_000_000
PROBES = 9

Light = Callable[[np.ndarray], np.ndarray]


class Texture:
    """A float32 picture of up to four channels, premultiplied if one is alpha. Beyond its edges it is 0.

    RGB that has not been through a camera is warped to RGBA, whose alpha says where it lies.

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
        self._min_texels = MIN_MOVIE_TEXELS_PER_PX if moving else MIN_TEXELS_PER_PX
        self.size = (image.shape[1], image.shape[0])
        self._resized: dict[tuple[int, int], np.ndarray] = {}
        self._copies: OrderedDict[tuple[int, int], tuple[np.ndarray, np.ndarray]] = OrderedDict()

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
        count = min(math.ceil(np.ptp(areas) / COPY_SPACING + 0.5), MAX_COPIES)
        if count == 1:
            return sampled(shown.mean(0))

        levels = np.linspace(areas.min(), areas.max(), count)
        slope, offset = np.polyfit(areas, shown, 1)
        coarse = np.interp(shrinking.sum(-1), levels, range(count)).astype(np.float32)
        placing = np.linalg.inv(_grid_from_probes(window.size))[:2]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        result = sampled(slope * levels[0] + offset)
        for index, level in enumerate(levels[1:]):
            weight = cv2.warpAffine(
                np.clip(coarse - index, 0, 1), placing, window.size, flags=flags, borderMode=cv2.BORDER_REPLICATE
            )
            result = cv2.blendLinear(result, sampled(slope * level + offset), 1 - weight, weight)
        return result

    def _copy(self, shrinking: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        across, down = np.rint(np.clip(shrinking, -12, 12) * STEPS_PER_OCTAVE).astype(int).tolist()
        if (across, down) not in self._copies:
            while sum(copy.nbytes for copy, _ in self._copies.values()) > MAX_KEPT_BYTES:
                self._copies.popitem(last=False)
            self._copies[across, down] = self._blurred(2 ** (np.array([across, down]) / STEPS_PER_OCTAVE))
        self._copies.move_to_end((across, down))
        return self._copies[across, down]

    def _blurred(self, texels_per_px: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A copy for this much shrinking across and down, and its texels from the picture's."""
        size = np.array(self.size)
        halvings = np.floor(np.log2(texels_per_px / self._detail / self._min_texels))
        fewest = 0 if self._filmed else np.minimum(np.ceil(np.log2(size / MAX_SIDE_TEXELS)), 0)
        halvings = np.clip(halvings, fewest, np.floor(np.log2(size)))
        copy, light = self._halved(*halvings.astype(int).tolist())
        scale = copy.shape[1::-1] / size
        variance = np.square(FILTER_SIGMA_PX * texels_per_px * scale) - RESIZING_VARIANCE * (halvings > 0)
        variance -= np.square(FILTER_SIGMA_PX * np.maximum(self._detail * scale, 1)) if self._filmed else TEXEL_VARIANCE
        sigmas = np.sqrt(np.clip(variance, 1e-4, 16))
        kernels = [cv2.getGaussianKernel(2 * int(2.5 * sigma + 0.5) + 1, sigma, cv2.CV_32F) for sigma in sigmas]
        if self._filmed:
            return _filtered(light(copy), kernels) if sigmas.max() > 0.2 else light(copy), resizing(*scale)
        border = math.ceil(2.5 * sigmas.max()) + 1
        framed = _framed(copy, lambda rows: _with_alpha(light(rows)), kernels, border, self._border)
        return framed, translation(border, border) @ resizing(*scale)

    def _halved(self, across: int, down: int) -> tuple[np.ndarray, Light]:
        """The picture halved so many times along each axis, and how to make floats of it. A negative count doubles."""
        if across == down == 0:
            return self._image, self._light
        if (across, down) in self._resized:
            return self._resized[across, down], np.asarray
        size = np.ceil(self.size / 2.0 ** np.array([across, down])).astype(int).tolist()
        if min(across, down) < 0:
            smaller, light = self._halved(max(across, 0), max(down, 0))
            # Only the latest enlargement is kept, since they are large and quick to make.
            self._resized = {counts: copy for counts, copy in self._resized.items() if min(counts) >= 0}
            copy = cv2.resize(light(smaller), size, interpolation=cv2.INTER_LINEAR)
        else:
            steps = across >= down, down >= across
            copy = _shrunk(*self._halved(across - steps[0], down - steps[1]), steps, size)
        self._resized[across, down] = copy
        return copy, np.asarray


def _shrunk(image: np.ndarray, light: Light, halves: tuple[bool, bool], size: list[int]) -> np.ndarray:
    """Halved across, down or both, to (width, height)."""
    kernels, step = [HALVING_KERNEL if half else NO_KERNEL for half in halves], 1 + halves[1]
    if len(image) % step:  # The bands' edges would fall between the rows of the result.
        return cv2.resize(_filtered(light(image), kernels), size)
    result = _floats_like(image, light, *size)
    for top in range(0, len(image), BAND_ROWS):
        above = min(top, 1)
        band = _filtered(light(image[top - above : top + BAND_ROWS + 1]), kernels)[above : above + BAND_ROWS]
        cv2.resize(band, (size[0], len(band) // step), result[top // step :][: len(band) // step])
    return result


def _framed(image: np.ndarray, light: Light, kernels: Sequence[np.ndarray], border: int, filling: int) -> np.ndarray:
    """Filtered, with a border for its edges to spread into."""
    height, reach = len(image), len(kernels[1]) // 2
    result = _floats_like(image, light, image.shape[1] + 2 * border, height + 2 * border)
    for top in range(0, height, BAND_ROWS):
        bottom = min(top + BAND_ROWS, height)
        first, last = max(top - reach, 0), min(bottom + reach, height)
        # Rows are counted in the picture: the outer bands take in the border too.
        start, stop = top or -border, bottom if bottom < height else height + border
        above, below = max(first - start + reach, 0), max(stop + reach - last, 0)
        band = cv2.copyMakeBorder(light(image[first:last]), above, below, border, border, filling)
        result[start + border : stop + border] = _filtered(band, kernels)[reach:][: stop - start]
    return result


def _with_alpha(light: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(light, cv2.COLOR_RGB2RGBA) if light.shape[2:] == (3,) else light


def _floats_like(image: np.ndarray, light: Light, width: int, height: int) -> np.ndarray:
    return np.empty((height, width, *light(image[:1]).shape[2:]), np.float32)


def _filtered(image: np.ndarray, kernels: Sequence[np.ndarray]) -> np.ndarray:
    return cv2.sepFilter2D(image, -1, kernels[0], kernels[1], borderType=cv2.BORDER_REPLICATE)


def _grid_from_probes(size: tuple[int, int]) -> np.ndarray:
    return translation(*picture_edges(size)[0]) @ np.diag([size[0] / (PROBES - 1), size[1] / (PROBES - 1), 1])


def _grid(size: tuple[int, int]) -> np.ndarray:
    """(PROBES, PROBES, 2) points, evenly over a picture from edge to edge."""
    return np.stack(np.meshgrid(*(np.linspace(-0.5, side - 0.5, PROBES) for side in size)), axis=-1)


def _shrinking(warp: Warp, points: np.ndarray) -> np.ndarray:
    """(..., 2): the log2 of how many of the source's columns, and of its rows, a pixel crosses at these points."""
    here, right, below = warp.points(np.stack([points, points + np.array([0.1, 0]), points + np.array([0, 0.1])]))
    return np.log2(np.maximum(np.hypot(right - here, below - here) / 0.1, 1e-4))
