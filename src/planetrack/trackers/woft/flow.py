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
    """An RGB view of the target, with what our flow and the features derive from it."""

    def __init__(self, colour: np.ndarray) -> None:
        self.colour = colour

    @cached_property
    def normalised(self) -> np.ndarray:
        return even_contrast(self.colour)

    @cached_property
    def quarter(self) -> np.ndarray:
        """`normalised` at a quarter of its size, with a mean of 0."""
        return cv2.pyrDown(cv2.pyrDown(self.normalised)).astype(np.float32) - 128

    @cached_property
    def _solver(self) -> cv2.DISOpticalFlow:
        """Kept, so that its buffers are made once."""
        solver = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        solver.setVariationalRefinementIterations(0)
        return solver

    def flow_to(self, target: "Crop", level: int = 1) -> np.ndarray:
        """OpenCV's dense inverse search, started from the best overall shift, since its own reach is short.

        `level` is the finest of its pyramid that is used.
        """
        self._solver.setFinestScale(level)
        height, width = self.quarter.shape
        middle, reach = self.quarter[height // 6 : -height // 6, width // 6 : -width // 6], min(width, height) // 3
        around = cv2.copyMakeBorder(target.quarter, reach, reach, reach, reach, cv2.BORDER_CONSTANT)
        x, y = cv2.minMaxLoc(cv2.matchTemplate(around, middle, cv2.TM_CCORR))[3]
        shift = 4 * np.array([x - reach - width // 6, y - reach - height // 6], np.float32)
        size, flags = self.normalised.shape[::-1], cv2.INTER_NEAREST
        shifted = cv2.warpAffine(target.normalised, translation(*-shift)[:2], size, flags=flags, borderValue=(128,))
        return cv2.add(self._solver.calc(self.normalised, shifted, None), (*shift.tolist(), 0, 0))  # type: ignore[call-overload]


def dis_flow(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The default flow."""
    return Crop(source).flow_to(Crop(target))


def even_contrast(view: np.ndarray) -> np.ndarray:
    """An RGB view in grey, with local brightness and contrast normalised, so that glare does not read as motion."""
    grey = cv2.cvtColor(view, cv2.COLOR_RGB2GRAY).astype(np.float32)
    detail = grey - cv2.blur(grey, (21, 21))
    contrast = cv2.sqrt(cv2.blur(detail * detail, (21, 21)) + NOISE**2)
    return cv2.convertScaleAbs(cv2.max(detail / contrast + 3.2, 0), alpha=40)


def run_flow(flow: Flow, source: Crop, target: Crop) -> tuple[np.ndarray, np.ndarray]:
    """(H, W, 2) float32 offsets, and an (H, W) mask of those that are valid. The others are zero."""
    shape = (*source.colour.shape[:2], 2)
    if flow is dis_flow:
        return source.flow_to(target), np.broadcast_to(True, shape[:2])
    field = np.asarray(flow(source.colour.copy(), target.colour.copy()))  # A caller's flow may write to its inputs.
    if field.shape != shape or field.dtype.kind not in "fiu":
        raise InputError(f"the flow must return numbers of shape (H, W, 2), here {shape}, not {field.shape}")
    valid = np.abs(field) < max(shape)
    return np.ascontiguousarray(np.where(valid, field, 0), np.float32), valid.all(2)
