"""What the weight model is told about each flow vector: how the patches that it joins compare, at three scales.

Nothing here depends on how the flow was computed, so one model serves any flow.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from planetrack.trackers.woft.flow import NOISE, Crop

# A patch's side at full, half and quarter size, in the pixels of that size.
PATCH_SIDES = (11, 7, 7)
_REACH = 16
# Patches are gathered this many at a time. All at once they spill from the processor's cache, and take twice as long.
_BATCH = 100
# Where each image lies in a patch's covariance. "Seen" is the frame, pulled back along the flow.
_KNOWN, _SEEN, _KNOWN_SLOPE, _SEEN_SLOPE, _FLOW = 0, 1, slice(2, 4), slice(4, 6), slice(6, 8)
# Variance of a levelled patch under which it correlates with nothing.
_FLAT = 4 * NOISE**2


@dataclass(frozen=True, eq=False)
class Description:
    features: np.ndarray  # (N, F), each within a few units of zero. The first is the finest patches' correlation.
    axes: np.ndarray  # (N, 2, 2) unit rows: across the patch's main edge, and along it.
    slips: np.ndarray  # (N, 2) how much further along each axis the patches would match best, in pixels.


class Describer:
    """Describes flows from one view, at (N, 2) integer points. What that view alone decides is worked out once."""

    def __init__(self, source: Crop, points: np.ndarray) -> None:
        # Cut to what the patches cover, on a pixel of the coarsest scale.
        (left, top), (right, bottom) = np.maximum(points.min(0) - _REACH, 0) // 4 * 4, points.max(0) + _REACH + 1
        self._window, self._origin = np.s_[top:bottom, left:right], (int(left), int(top), 0, 0)
        self._scales = []
        points = points - (left, top)
        known: np.ndarray = source.levelled[self._window].astype(np.float32)
        for level, side in enumerate(PATCH_SIDES):
            known = cv2.pyrDown(known) if level else known
            self._scales.append((known, _slopes(known), _places(known, points / 2**level, side)))
        self._colour = cv2.pyrDown(source.colour[self._window])
        self._colour_places = _places(self._colour, points / 2, 5)

    def describe(self, target: Crop, flow: np.ndarray) -> Description:
        """Describe the (H, W, 2) flow to another view."""
        offsets, covariances = flow[self._window], []
        origins = cv2.add(offsets, self._origin)
        seen, colour = (_pulled_back(image, origins) for image in (target.levelled.astype(np.float32), target.colour))
        for level, (known, slopes, places) in enumerate(self._scales):
            if level:
                seen, offsets = cv2.pyrDown(seen), cv2.pyrDown(offsets)
            covariances.append(_covariance(cv2.merge([known, seen, *slopes, *_slopes(seen), offsets]), places))
        (xx, xy), (_, yy) = np.moveaxis(covariances[1][:, _KNOWN_SLOPE, _KNOWN_SLOPE], 0, -1)
        angle = np.arctan2(2 * xy, xx - yy) / 2
        axes = np.stack([np.cos(angle), np.sin(angle), -np.sin(angle), np.cos(angle)], 1).reshape(-1, 2, 2)
        features, slips = _compared(np.concatenate(covariances), np.concatenate([axes] * len(covariances)))
        light = _light(_patches(cv2.merge([self._colour, cv2.pyrDown(colour)]), self._colour_places))
        return Description(
            np.hstack([*features.reshape(len(covariances), len(axes), -1), light]), axes, slips[: len(axes)]
        )


def _pulled_back(image: np.ndarray, flow: np.ndarray) -> np.ndarray:
    return cv2.remap(image, flow, None, cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP)


def _slopes(image: np.ndarray) -> list[np.ndarray]:
    return [cv2.Sobel(image, -1, dx, 1 - dx, ksize=1, scale=0.5) for dx in (1, 0)]


def _places(image: np.ndarray, points: np.ndarray, side: int) -> np.ndarray:
    """(N, side * side) indices of the pixels around points that lie well inside an image."""
    reach, (x, y), width = np.arange(side) - side // 2, np.rint(points).astype(int).T, image.shape[1]
    return (y * width + x)[:, None] + (reach[:, None] * width + reach).ravel()


def _patches(image: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(N, P, C) float32 pixels of an (H, W, C) image, at (N, P) places."""
    return image.reshape(-1, image.shape[2]).take(places, axis=0).astype(np.float32, copy=False)


def _covariance(image: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(N, C, C) between an image's channels, over each patch."""
    even, means, products = np.full(places.shape[1], 1 / places.shape[1], np.float32), [], []
    for start in range(0, len(places), _BATCH):
        patches = _patches(image, places[start : start + _BATCH])
        means.append(even @ patches)
        products.append(patches.mT @ (patches * even[0]))
    mean = np.concatenate(means)
    return np.concatenate(products) - mean[:, None] * mean[..., None]


def _compared(covariance: np.ndarray, axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Patches' (N, 14) features, centred on what is usual, and their (N, 2) slips."""
    across = (axes[..., None] * axes[:, :, None]).reshape(-1, 2, 4)

    def along_axes(first: slice, second: slice) -> np.ndarray:
        return np.vecdot(across, covariance[:, first, second].reshape(-1, 1, 4))

    known, seen, both = covariance[:, _KNOWN, _KNOWN], covariance[:, _SEEN, _SEEN], covariance[:, _KNOWN, _SEEN]
    correlation = both / np.sqrt((known + _FLAT) * (seen + _FLAT))
    known_slope, seen_slope = along_axes(_KNOWN_SLOPE, _KNOWN_SLOPE) + 1, along_axes(_SEEN_SLOPE, _SEEN_SLOPE) + 1
    slope_correlation = along_axes(_KNOWN_SLOPE, _SEEN_SLOPE) / np.sqrt(known_slope * seen_slope)
    # One step of Lucas and Kanade's method, on the mean of the two patches' slopes, at equal contrast.
    gain = np.sqrt((known + 1) / (seen + 1))[:, None]
    difference = covariance[:, _KNOWN] - gain * covariance[:, _SEEN]
    pull = np.vecdot(axes, (difference[:, _KNOWN_SLOPE] + gain * difference[:, _SEEN_SLOPE])[:, None])
    slips = pull / (known_slope + gain**2 * seen_slope)
    unevenness = np.abs(along_axes(_FLOW, _FLOW))
    positive = [
        (known + 1) / 500,
        (known + 1) / (seen + 1),
        4 * (1.001 - both / np.sqrt((known + 1) * (seen + 1))),
        known_slope / 100,
        known_slope / seen_slope,
        3 * (1.001 - slope_correlation),
        10 * np.abs(slips) + 0.2,
        np.sqrt(10 * unevenness + 0.01),
    ]
    return np.column_stack([correlation, np.log(np.column_stack(positive))]), slips


def _light(patches: np.ndarray) -> np.ndarray:
    """(N, 7) of what levelling hides: true contrast, brightness, and changes of colour unlike the whole view's."""
    even = np.full(patches.shape[1], 1 / patches.shape[1], np.float32)
    mean = (even @ patches).reshape(-1, 2, 3)
    contrast = np.log(np.abs((even @ np.square(patches)).reshape(-1, 2, 3) - mean**2).mean(2) + 1) / 2 - 2
    change = np.log((mean[:, 1] + 10) / (mean[:, 0] + 10))
    middle = slice((len(change) - 1) // 2, len(change) // 2 + 1)
    change -= np.sort(change, axis=0)[middle].mean(
        0
    )  # The median. NumPy's own imports its masked arrays, which is slow.
    tint = np.log(20 * change.std(1) + 0.1)
    return np.column_stack([contrast, mean.mean(2) / 64 - 2, 3 * change.mean(1), tint, contrast[:, 1] - contrast[:, 0]])
