"""Warping a picture without aliasing.

The picture is blurred along each of its axes by as much as that axis shrinks. In perspective the shrinking varies, so
a few such copies are warped and blended, from the near end to the far.
"""

import math
from collections import OrderedDict

import cv2
import numpy as np

from planetrack.geometry.homography import resizing, translation
from planetrack.geometry.picture import picture_edges
from planetrack.render.warp import Warp, Window

# The filter is a Gaussian this wide in the output's pixels: about as sharp as a good lens, and free of moire.
FILTER_SIGMA_PX = 0.55
# With fewer texels than this to a pixel, interpolation blurs by an amount that changes as the picture slides.
MIN_TEXELS_PER_PX = 1.4
# The blur of a texel's own area, and that which halving leaves, as variances in square texels.
TEXEL_VARIANCE = 1 / 12
RESIZING_VARIANCE = 0.2
HALVING_SIGMA = 0.7
# Copies are kept and used again, so their blurs go in steps: this many to a doubling, which the eye cannot see.
STEPS_PER_OCTAVE = 6
# Neighbouring copies differ by at most this many octaves of area.
COPY_SPACING = 1.3
MAX_COPIES = 5
MAX_SIDE_TEXELS = 4096
MAX_KEPT_BYTES = 80_000_000
PROBES = 9


class Texture:
    """A float32 picture of up to four channels, premultiplied if one is alpha. Beyond its edges it is 0.

    Args:
        image: The picture.
        filmed: It has been through a camera, so it is blurred only where it shrinks.
    """

    def __init__(self, image: np.ndarray, *, filmed: bool = False) -> None:
        self._image, self._filmed = image, filmed
        self.size = (image.shape[1], image.shape[0])
        self._resized: dict[tuple[int, int], np.ndarray] = {}
        self._copies: OrderedDict[tuple[int, int], tuple[np.ndarray, np.ndarray]] = OrderedDict()

    def warped(self, warp: Warp, window: Window, *, rough: bool = False) -> np.ndarray:
        """A window of the warp's target. `rough` is quicker, and good enough for what will be blurred."""
        interpolation = cv2.INTER_LINEAR if rough else cv2.INTER_CUBIC

        def sampled(shrinking: np.ndarray) -> np.ndarray:
            copy, copy_from_image = self._copy(shrinking)
            return warp.sample(copy, window, copy_from_image, interpolation=interpolation)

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
        halvings = np.floor(np.log2(texels_per_px / MIN_TEXELS_PER_PX))
        fewest = 0 if self._filmed else np.minimum(np.ceil(np.log2(size / MAX_SIDE_TEXELS)), 0)
        halvings = np.clip(halvings, fewest, np.floor(np.log2(size)))
        copy = self._halved(*halvings.astype(int).tolist())
        scale = copy.shape[1::-1] / size
        variance = np.square(FILTER_SIGMA_PX * texels_per_px * scale) - RESIZING_VARIANCE * (halvings > 0)
        variance -= FILTER_SIGMA_PX**2 if self._filmed else TEXEL_VARIANCE
        sigmas = np.sqrt(np.clip(variance, 1e-4, 16))
        if self._filmed:
            return _blur(copy, sigmas) if sigmas.max() > 0.2 else copy, resizing(*scale)
        border = math.ceil(2.5 * sigmas.max()) + 1
        framed = cv2.copyMakeBorder(copy, border, border, border, border, cv2.BORDER_CONSTANT)
        return _blur(framed, sigmas), translation(border, border) @ resizing(*scale)

    def _halved(self, across: int, down: int) -> np.ndarray:
        """The picture halved so many times along each axis. A negative count doubles it."""
        if across == down == 0:
            return self._image
        if (across, down) in self._resized:
            return self._resized[across, down]
        size = np.ceil(self.size / 2.0 ** np.array([across, down])).astype(int).tolist()
        if min(across, down) < 0:
            smaller = self._halved(max(across, 0), max(down, 0))
            # Only the latest enlargement is kept, since they are large and quick to make.
            self._resized = {counts: copy for counts, copy in self._resized.items() if min(counts) >= 0}
            copy = cv2.resize(smaller, size, interpolation=cv2.INTER_LINEAR)
        else:
            steps = np.array([across >= down, down >= across], int)
            larger = _blur(self._halved(*(np.array([across, down]) - steps).tolist()), HALVING_SIGMA * steps + 0.01)
            copy = cv2.resize(larger, size, interpolation=cv2.INTER_LINEAR)
        self._resized[across, down] = copy
        return copy


def _blur(image: np.ndarray, sigmas: np.ndarray) -> np.ndarray:
    kernels = (cv2.getGaussianKernel(2 * int(2.5 * sigma + 0.5) + 1, sigma, cv2.CV_32F) for sigma in sigmas)
    return cv2.sepFilter2D(image, -1, next(kernels), next(kernels), borderType=cv2.BORDER_REPLICATE)


def _grid_from_probes(size: tuple[int, int]) -> np.ndarray:
    return translation(*picture_edges(size)[0]) @ np.diag([size[0] / (PROBES - 1), size[1] / (PROBES - 1), 1])


def _grid(size: tuple[int, int]) -> np.ndarray:
    """(PROBES, PROBES, 2) points, evenly over a picture from edge to edge."""
    return np.stack(np.meshgrid(*(np.linspace(-0.5, side - 0.5, PROBES) for side in size)), axis=-1)


def _shrinking(warp: Warp, points: np.ndarray) -> np.ndarray:
    """(..., 2): the log2 of how many of the source's columns, and of its rows, a pixel crosses at these points."""
    here, right, below = warp.points(np.stack([points, points + np.array([0.1, 0]), points + np.array([0, 0.1])]))
    return np.log2(np.maximum(np.hypot(right - here, below - here) / 0.1, 1e-4))
