"""Which way round an outline is, judged by comparing DINOv2's view of its inside with a template."""

import cv2
import numpy as np

from planetrack.geometry.homography import UNIT_SQUARE, homography_between
from planetrack.measure.frame import Frame
from planetrack.networks.files import DINO
from planetrack.networks.loading import load_network
from planetrack.support.options import Options

CROP_SIZE_PX = 224


class Appearance:
    """How the target looked in one frame. The network is not loaded before the first comparison."""

    def __init__(self, frame: Frame, quad: np.ndarray, options: Options) -> None:
        self._options = options
        self._crop = _rectified(frame, quad)
        self._features: np.ndarray | None = None

    def shift_scores(self, frame: Frame, quad: np.ndarray) -> np.ndarray:
        """(4,) mean cosines of corresponding patches. Score k is that of `np.roll(quad, -k, axis=0)`."""
        if self._features is None:
            self._features = self._describe(self._crop)
        crop = _rectified(frame, quad)
        return np.array([(self._describe(np.rot90(crop, shift)) * self._features).sum(1).mean() for shift in range(4)])

    def _describe(self, crop: np.ndarray) -> np.ndarray:
        network = load_network(self._options.dino_model, DINO, CROP_SIZE_PX, self._options.device)
        (features,) = network.run("describe", image=np.ascontiguousarray(crop))
        return features / np.linalg.norm(features, axis=1, keepdims=True)


def _rectified(frame: Frame, quad: np.ndarray) -> np.ndarray:
    """The inside of the quad as a square, its first corner at the top left and its second at the top right."""
    side = 2 * CROP_SIZE_PX  # Sampled finely and then averaged, against aliasing.
    crop = cv2.warpPerspective(frame.image, homography_between(quad, UNIT_SQUARE * side - 0.5), (side, side))
    return cv2.resize(crop, (CROP_SIZE_PX, CROP_SIZE_PX), interpolation=cv2.INTER_AREA)
