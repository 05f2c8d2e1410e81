"""Dense optical flow between two views of the target: the interface, and the flow that is used unless one is given."""

from functools import cached_property
from typing import Protocol

import cv2
import numpy as np
from numpy.typing import ArrayLike

from planetrack.geometry.homography import translation
from planetrack.support.errors import InputError

# What every flow is promised of its images' sides. RAFT's pyramid needs both.
MIN_SIDE_PX, SIDE_STEP_PX = 128, 8
# Grey levels of contrast under which a patch is taken for noise.
NOISE = 3.0


class Flow(Protocol):
    def __call__(self, source: np.ndarray, target: np.ndarray, /) -> ArrayLike:
        """(H, W, 2) offsets (x, y) in pixels, from each pixel of `source` to its place in `target`; NaN if unknown.

        Both are (H, W, 3) uint8 RGB with the footage's own contrast. H and W are multiples of 8, and at least 128.
        """


class Crop:
    """An RGB view of the target. Our flow and the features both read it levelled, which is done once."""

    def __init__(self, colour: np.ndarray) -> None:
        self.colour = colour

    @cached_property
    def levelled(self) -> np.ndarray:
        return even_contrast(self.colour)


def dis_flow(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """OpenCV's dense inverse search, started from the best overall shift, since its own reach is short."""
    return _levelled_flow(even_contrast(source), even_contrast(target))


def _levelled_flow(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    small = [cv2.pyrDown(cv2.pyrDown(view)).astype(np.float32) - 128 for view in (source, target)]
    height, width = small[0].shape
    middle = small[0][height // 6 : -height // 6, width // 6 : -width // 6]
    reach = min(width, height) // 3
    around = cv2.copyMakeBorder(small[1], reach, reach, reach, reach, cv2.BORDER_CONSTANT)
    x, y = cv2.minMaxLoc(cv2.matchTemplate(around, middle, cv2.TM_CCORR))[3]
    shift = 4 * np.array([x - reach - width // 6, y - reach - height // 6], np.float32)
    shifted = cv2.warpAffine(target, translation(*-shift)[:2], target.shape[::-1], borderValue=(128,))
    dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    dis.setFinestScale(1)
    dis.setVariationalRefinementIterations(0)
    return cv2.add(dis.calc(source, shifted, None), (*shift.tolist(), 0, 0))  # type: ignore[call-overload]


def even_contrast(view: np.ndarray) -> np.ndarray:
    """An RGB view in grey, with local brightness and contrast levelled, so that glare does not read as motion."""
    grey = cv2.cvtColor(view, cv2.COLOR_RGB2GRAY).astype(np.float32)
    detail = grey - cv2.blur(grey, (21, 21))
    contrast = cv2.sqrt(cv2.blur(detail * detail, (21, 21)) + NOISE**2)
    return cv2.convertScaleAbs(cv2.max(detail / contrast + 3.2, 0), alpha=40)


def run_flow(flow: Flow, source: Crop, target: Crop) -> tuple[np.ndarray, np.ndarray]:
    """(H, W, 2) float32 offsets, and an (H, W) mask of those that mean something. The others are zero."""
    if flow is dis_flow:
        field = _levelled_flow(source.levelled, target.levelled)
    else:  # Copies, since a caller's flow may write to them.
        field = np.asarray(flow(source.colour.copy(), target.colour.copy()))
    if field.shape != (shape := (*source.colour.shape[:2], 2)) or field.dtype.kind not in "fiu":
        raise InputError(f"the flow must return numbers of shape (H, W, 2), here {shape}, not {field.shape}")
    near = np.abs(field) < max(shape)
    return np.ascontiguousarray(field if near.all() else np.where(near, field, 0), np.float32), near[..., 0] & near[
        ..., 1
    ]
