"""Dense optical flow between two views of the target, with a weight for each vector."""

from typing import Protocol

import cv2
import numpy as np

from planetrack.geometry.homography import translation

_WINDOW = (11, 11)
# Grey levels of contrast under which a patch is taken for noise.
_NOISE = 3.0


class Flow(Protocol):
    def __call__(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """(H, W, 2) float32 offsets from each pixel of one (H, W) uint8 image to its place in the other."""


class DisFlow:
    """OpenCV's dense inverse search, started from the best overall shift, since its own reach is short."""

    def __init__(self) -> None:
        self._dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        self._dis.setFinestScale(1)
        self._dis.setVariationalRefinementIterations(0)

    def __call__(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        small = [cv2.pyrDown(cv2.pyrDown(view)).astype(np.float32) - 128 for view in (source, target)]
        height, width = small[0].shape
        middle = small[0][height // 6 : -height // 6, width // 6 : -width // 6]
        reach = min(width, height) // 3
        around = cv2.copyMakeBorder(small[1], reach, reach, reach, reach, cv2.BORDER_CONSTANT)
        x, y = cv2.minMaxLoc(cv2.matchTemplate(around, middle, cv2.TM_CCORR))[3]
        shift = 4 * np.array([x - reach - width // 6, y - reach - height // 6], np.float32)
        shifted = cv2.warpAffine(target, translation(*-shift)[:2], target.shape[::-1], borderValue=(128,))
        return cv2.add(self._dis.calc(source, shifted, None), (*shift.tolist(), 0, 0))  # type: ignore[call-overload]


def even_contrast(view: np.ndarray) -> np.ndarray:
    """The same view with local brightness and contrast levelled, so that exposure and glare do not read as motion."""
    grey = view.astype(np.float32)
    detail = grey - cv2.blur(grey, (21, 21))
    contrast = cv2.sqrt(cv2.blur(detail * detail, (21, 21)) + _NOISE**2)
    return cv2.convertScaleAbs(cv2.max(detail / contrast + 3.2, 0), alpha=40)


def flow_weights(source: np.ndarray, target: np.ndarray, flow: np.ndarray, points: np.ndarray) -> np.ndarray:
    """How far to believe the vectors at (N, 2) integer points, 0 to 1: how well the patches that each joins correlate.

    Flat patches, occluders and changed content all correlate poorly.
    """
    matched = cv2.remap(target, flow, None, cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP).astype(np.float32)
    known = source.astype(np.float32)
    x, y = points.T
    a, b, aa, bb, ab = (
        cv2.blur(image, _WINDOW)[y, x] for image in (known, matched, known * known, matched * matched, known * matched)
    )
    floor = _NOISE**2 * 4
    correlation = (ab - a * b) / np.sqrt((aa - a * a + floor) * (bb - b * b + floor))
    return np.clip(correlation, 0, 1) ** 4
