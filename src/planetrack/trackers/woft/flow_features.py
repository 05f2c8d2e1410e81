"""What the weight model is told about each flow vector: how the patches that it joins compare, at three scales.

Nothing here depends on how the flow was computed, so one model serves any flow.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from planetrack.geometry.ranks import median
from planetrack.support.compiled import compiled_nogil
from planetrack.trackers.woft.flow import NOISE, Crop

# A patch's side at full, half and quarter size, in the pixels of that size; and that of a colour patch at half size.
PATCH_SIDES, COLOUR_SIDE = (11, 7, 7), 5
_REACH_PX = 20
# The channels of a patch's covariance: the template, the frame warped back along the flow, and then the x and y of the
# template's gradient, the frame's gradient and the flow.
_TEMPLATE, _FRAME, _TEMPLATE_GRADIENT, _FRAME_GRADIENT, _FLOW = 0, 1, 2, 4, 6
# A normalised patch with less variance than this correlates with nothing.
_FLAT = 4 * NOISE**2


@dataclass(frozen=True, eq=False)
class Description:
    features: np.ndarray  # (N, F), each within a few units of zero. The first is the finest patches' correlation.
    axes: np.ndarray  # (N, 2, 2) unit rows: across the patch's main edge, and along it.
    corrections: np.ndarray  # (N, 2) how much further along each axis the patches would match best, in pixels.


class Describer:
    """Describes flows from one view, at (N, 2) integer points. What depends on that view alone is computed once."""

    def __init__(self, source: Crop, points: np.ndarray) -> None:
        # Cut to what the patches cover, on a pixel of the coarsest scale.
        (left, top), (right, bottom) = np.maximum(points.min(0) - _REACH_PX, 0) // 4 * 4, points.max(0) + _REACH_PX + 1
        self._window, self._origin = np.s_[top:bottom, left:right], (int(left), int(top), 0, 0)
        self._centres = [np.rint((points - (left, top)) / 2**level).astype(np.int64) for level in range(3)]
        self._templates: list[np.ndarray] = [source.normalised[self._window].astype(np.float32)]
        for _ in PATCH_SIDES[1:]:
            self._templates.append(cv2.pyrDown(self._templates[-1]))
        self._colour = _colour_moments(cv2.pyrDown(source.colour[self._window]), self._centres[1])
        half = self._templates[1]
        tensor = _covariances(half, half, cv2.merge([half, half]), self._centres[1], PATCH_SIDES[1])[:, 2:4, 2:4]
        angle = np.arctan2(2 * tensor[:, 0, 1], tensor[:, 0, 0] - tensor[:, 1, 1]) / 2
        self._axes = np.stack([np.cos(angle), np.sin(angle), -np.sin(angle), np.cos(angle)], 1).reshape(-1, 2, 2)

    def describe(self, target: Crop, flow: np.ndarray) -> Description:
        """Describe the (H, W, 2) flow to another view."""
        flow = np.ascontiguousarray(flow[self._window])
        sources, flags = cv2.add(flow, self._origin), cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
        grey = target.normalised.astype(np.float32)
        frame, colour = (cv2.remap(image, sources, None, flags) for image in (grey, target.colour))
        features, corrections = [], []
        for level, (template, centres, side) in enumerate(
            zip(self._templates, self._centres, PATCH_SIDES, strict=True)
        ):
            if level:
                frame, flow = cv2.pyrDown(frame), cv2.pyrDown(flow)
            correlation, ratios, correction = _compared(_covariances(template, frame, flow, centres, side), self._axes)
            features += [correlation, np.log(ratios)]
            corrections.append(correction)
        light = _light(self._colour, _colour_moments(cv2.pyrDown(colour), self._centres[1]))
        return Description(np.column_stack([*features, *light]), self._axes, corrections[0])


@compiled_nogil
def _covariances(
    template: np.ndarray, frame: np.ndarray, flow: np.ndarray, centres: np.ndarray, side: int
) -> np.ndarray:
    """(N, 8, 8) between the channels, over the square patch at each centre."""
    covariances, patch = np.empty((len(centres), 8, 8), np.float32), np.empty((8, side * side), np.float32)
    (height, width), half, count = template.shape, np.float32(0.5), np.float32(side * side)
    for i in range(len(centres)):
        left = np.uint64(min(max(centres[i, 0] - side // 2, 1), width - side - 1))
        top = np.uint64(min(max(centres[i, 1] - side // 2, 1), height - side - 1))
        # Unsigned indices spare Numba its test for negative ones.
        at, one = np.uint64(0), np.uint64(1)
        for y in range(top, top + np.uint64(side)):
            for x in range(left, left + np.uint64(side)):
                patch[0, at], patch[1, at] = template[y, x], frame[y, x]
                patch[2, at] = half * (template[y, x + one] - template[y, x - one])
                patch[3, at] = half * (template[y + one, x] - template[y - one, x])
                patch[4, at] = half * (frame[y, x + one] - frame[y, x - one])
                patch[5, at] = half * (frame[y + one, x] - frame[y - one, x])
                patch[6, at], patch[7, at] = flow[y, x, 0], flow[y, x, 1]
                at += one
        for a in range(8):
            mean = np.float32(0)
            for j in range(patch.shape[1]):
                mean += patch[a, j]
            for j in range(patch.shape[1]):
                patch[a, j] -= mean / count
            for b in range(0 if a < _FLOW else _FLOW, a + 1):  # The flow is compared only with itself.
                total = np.float32(0)
                for j in range(patch.shape[1]):
                    total += patch[a, j] * patch[b, j]
                covariances[i, a, b] = covariances[i, b, a] = total / count
    return covariances


@compiled_nogil
def _compared(covariances: np.ndarray, axes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The patches' (N,) correlations, (N, 13) positive features that are about 1, and (N, 2) corrections."""
    count = len(axes)
    correlations, ratios = np.empty(count, np.float32), np.empty((count, 13), np.float32)
    corrections = np.empty((count, 2), np.float32)
    for i in range(count):
        c = covariances[i]
        template, frame, both = c[_TEMPLATE, _TEMPLATE], c[_FRAME, _FRAME], c[_TEMPLATE, _FRAME]
        correlations[i] = both / np.sqrt((template + _FLAT) * (frame + _FLAT))
        gain = np.sqrt((template + 1) / (frame + 1))
        ratios[i, 0], ratios[i, 1] = (template + 1) / 500, gain**2
        ratios[i, 2] = 4 * (1.001 - both / np.sqrt((template + 1) * (frame + 1)))
        for axis in range(2):
            x, y = axes[i, axis, 0], axes[i, axis, 1]
            template_energy = _along(c, _TEMPLATE_GRADIENT, _TEMPLATE_GRADIENT, x, y) + 1
            frame_energy = _along(c, _FRAME_GRADIENT, _FRAME_GRADIENT, x, y) + 1
            agreement = _along(c, _TEMPLATE_GRADIENT, _FRAME_GRADIENT, x, y) / np.sqrt(template_energy * frame_energy)
            # One step of Lucas and Kanade's method, on the mean of the two patches' gradients, at equal contrast.
            step = 0.0
            for channel, scale in ((_TEMPLATE_GRADIENT, 1.0), (_FRAME_GRADIENT, gain)):
                step += scale * x * (c[_TEMPLATE, channel] - gain * c[_FRAME, channel])
                step += scale * y * (c[_TEMPLATE, channel + 1] - gain * c[_FRAME, channel + 1])
            corrections[i, axis] = step / (template_energy + gain**2 * frame_energy)
            ratios[i, 3 + axis], ratios[i, 5 + axis] = template_energy / 100, template_energy / frame_energy
            ratios[i, 7 + axis] = 3 * (1.001 - agreement)
            ratios[i, 9 + axis] = 10 * abs(corrections[i, axis]) + 0.2
            ratios[i, 11 + axis] = np.sqrt(10 * abs(_along(c, _FLOW, _FLOW, x, y)) + 0.01)
    return correlations, ratios, corrections


@compiled_nogil
def _along(covariance: np.ndarray, a: int, b: int, x: float, y: float) -> float:
    """The covariance of two vector channels' components along the unit vector (x, y)."""
    across = covariance[a, b + 1] + covariance[a + 1, b]
    return x * x * covariance[a, b] + x * y * across + y * y * covariance[a + 1, b + 1]


@compiled_nogil
def _colour_moments(image: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """(4, N) for the patch at each centre: its mean red, green and blue, and the mean of their variances."""
    moments, reach = np.zeros((4, len(centres)), np.float32), COLOUR_SIDE // 2
    for i in range(len(centres)):
        for channel in range(3):
            total = squares = np.int64(0)
            for y in range(centres[i, 1] - reach, centres[i, 1] + reach + 1):
                for x in range(centres[i, 0] - reach, centres[i, 0] + reach + 1):
                    level = np.int64(image[y, x, channel])
                    total, squares = total + level, squares + level * level
            moments[channel, i] = total / COLOUR_SIDE**2
            moments[3, i] += (squares / COLOUR_SIDE**2 - (total / COLOUR_SIDE**2) ** 2) / 3
    return moments


def _light(template: np.ndarray, frame: np.ndarray) -> list[np.ndarray]:
    """Seven (N,) features of what normalising hides: contrast, brightness, and colour changes unlike the view's."""
    contrasts = [np.log(np.abs(each[3]) + 1) / 2 - 2 for each in (template, frame)]
    brightness = [each[:3].mean(0) / 64 - 2 for each in (template, frame)]
    change = np.log((frame[:3] + 10) / (template[:3] + 10))
    change -= median(change, 1)[:, None]
    return [*contrasts, *brightness, 3 * change.mean(0), np.log(20 * change.std(0) + 0.1), contrasts[1] - contrasts[0]]
