"""What the weight model is told about each flow vector: how the patches that it joins compare, at three scales.

Nothing here depends on how the flow was computed, so one model serves any flow.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from planetrack.evidence.flow import NOISE, even_contrast

# A patch's side at full, half and quarter size, in the pixels of that size.
PATCH_SIDES = (11, 7, 7)
_REACH = 16
# Patches are gathered in this many batches. All at once they spill from the processor's cache, and take twice as long.
_BATCHES = 5
# Where each image lies in a patch's covariance. "Seen" is the frame, pulled back along the flow.
_KNOWN, _SEEN, _KNOWN_SLOPE, _SEEN_SLOPE, _FLOW = 0, 1, slice(2, 4), slice(4, 6), slice(6, 8)
# Variance of a levelled patch under which it correlates with nothing.
_FLAT = 4 * NOISE**2


@dataclass(frozen=True, eq=False)
class Description:
    features: np.ndarray  # (N, F), each within a few units of zero. The first is the finest patches' correlation.
    axes: np.ndarray  # (N, 2, 2) unit rows: across the patch's main edge, and along it.
    slips: np.ndarray  # (N, 2) how much further along each axis the patches would match best, in pixels.


def describe(source: np.ndarray, target: np.ndarray, flow: np.ndarray, points: np.ndarray) -> Description:
    """Describe the (H, W, 2) flow between two RGB views at (N, 2) integer points."""
    # Cut to what the patches cover, on a pixel of the coarsest scale.
    (left, top), (right, bottom) = np.maximum(points.min(0) - _REACH, 0) // 4 * 4, points.max(0) + _REACH + 1
    window, points = np.s_[top:bottom, left:right], points - (left, top)
    origins = cv2.add(flow[window], (int(left), int(top), 0, 0))
    grey, colour = (_pulled_back(image, origins) for image in (even_contrast(target).astype(np.float32), target))
    images, covariances = [even_contrast(source)[window].astype(np.float32), grey, flow[window]], []
    for level, side in enumerate(PATCH_SIDES):
        known, seen, offsets = images = [cv2.pyrDown(image) for image in images] if level else images
        slopes = [cv2.Sobel(image, -1, dx, 1 - dx, ksize=1, scale=0.5) for image in (known, seen) for dx in (1, 0)]
        covariances.append(_covariance(cv2.merge([known, seen, *slopes, offsets]), points / 2**level, side))
    (xx, xy), (_, yy) = np.moveaxis(covariances[1][:, _KNOWN_SLOPE, _KNOWN_SLOPE], 0, -1)
    angle = np.arctan2(2 * xy, xx - yy) / 2
    axes = np.stack([np.cos(angle), np.sin(angle), -np.sin(angle), np.cos(angle)], 1).reshape(-1, 2, 2)
    features, slips = zip(*(_compared(each, axes) for each in covariances), strict=True)
    return Description(np.column_stack([*features, _light(source[window], colour, points)]), axes, slips[0])


def _pulled_back(image: np.ndarray, flow: np.ndarray) -> np.ndarray:
    return cv2.remap(image, flow, None, cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP)


def _patches(image: np.ndarray, points: np.ndarray, side: int) -> np.ndarray:
    """(N, side * side, C) float32 pixels of an (H, W, C) image. The points lie well inside it."""
    reach, (x, y), width = np.arange(side) - side // 2, np.rint(points).astype(int).T, image.shape[1]
    places = (y * width + x)[:, None] + (reach[:, None] * width + reach).ravel()
    return image.reshape(-1, image.shape[2]).take(places, axis=0).astype(np.float32, copy=False)


def _covariance(image: np.ndarray, points: np.ndarray, side: int) -> np.ndarray:
    """(N, C, C) between an image's channels, over the patch around each point."""
    even, parts = np.full(side**2, side**-2, np.float32), []
    for batch in np.array_split(points, _BATCHES):
        patches = _patches(image, batch, side)
        mean = even @ patches
        parts.append(patches.mT @ (patches * even[0]) - mean[:, None] * mean[..., None])
    return np.concatenate(parts)


def _compared(covariance: np.ndarray, axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One scale's (N, 14) features, centred on what is usual, and its (N, 2) slips."""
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


def _light(source: np.ndarray, seen: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(N, 7) of what levelling hides: true contrast, brightness, and changes of colour unlike the whole view's."""
    patches = _patches(cv2.merge([cv2.pyrDown(source), cv2.pyrDown(seen)]), points / 2, 5)
    even = np.full(25, 1 / 25, np.float32)
    mean = (even @ patches).reshape(-1, 2, 3)
    contrast = np.log(np.abs((even @ np.square(patches)).reshape(-1, 2, 3) - mean**2).mean(2) + 1) / 2 - 2
    change = np.log((mean[:, 1] + 10) / (mean[:, 0] + 10))
    change -= np.median(change, axis=0)
    tint = np.log(20 * change.std(1) + 0.1)
    return np.column_stack([contrast, mean.mean(2) / 64 - 2, 3 * change.mean(1), tint, contrast[:, 1] - contrast[:, 0]])
