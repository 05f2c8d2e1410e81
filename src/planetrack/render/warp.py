"""Where each pixel of one picture is found in another."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from planetrack.geometry.homography import translation, warp_points
from planetrack.geometry.lens import Lens, distorted, pixel_map, undistorted
from planetrack.geometry.picture import picture_edges

# Where pixels that no camera could have seen are sent.
NOWHERE_PX = -30_000.0


@dataclass(frozen=True)
class Window:
    """A rectangle of whole pixels. `right` and `bottom` are just outside it."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def around(cls, points: np.ndarray, margin_px: float, size: tuple[int, int]) -> "Window | None":
        """The part of a picture near (N, 2) points, if there is any."""
        low, high = np.clip([points.min(0) - margin_px, points.max(0) + margin_px + 2], 0, size).astype(int).tolist()
        return cls(*low, *high) if low[0] < high[0] and low[1] < high[1] else None

    @property
    def size(self) -> tuple[int, int]:
        return self.right - self.left, self.bottom - self.top

    @property
    def origin(self) -> np.ndarray:
        return np.array([self.left, self.top], float)

    @property
    def from_picture(self) -> np.ndarray:
        """The homography to its own pixels."""
        return translation(-self.left, -self.top)

    def of(self, image: np.ndarray) -> np.ndarray:
        """A view of these pixels."""
        return image[self.top : self.bottom, self.left : self.right]


@dataclass(frozen=True, eq=False)
class Warp:
    """A homography between undistorted pixels, with the lens of the picture on either side."""

    source_from_target: np.ndarray  # Scaled so that the plane's points have a positive last coordinate.
    source_lens: Lens | None = None
    target_lens: Lens | None = None

    def inverse(self) -> "Warp":
        return Warp(np.linalg.inv(self.source_from_target), self.target_lens, self.source_lens)

    def points(self, target: np.ndarray) -> np.ndarray:
        """The source's pixels for (..., 2) of the target's."""
        return self._from_undistorted(undistorted(self.target_lens, target))

    def map(self, window: Window) -> np.ndarray:
        """(H, W, 2) float32: the source's pixel for each in a window of the target."""
        if self.source_lens is not None:
            return pixel_map(lambda points: self.points(points + window.origin), window.size)
        if self.target_lens is not None:
            pixels = window.of(_undistorted_pixels(self.target_lens))
        else:
            columns, rows = np.arange(window.left, window.right), np.arange(window.top, window.bottom)
            pixels = cv2.merge(np.meshgrid(columns.astype(np.float32), rows.astype(np.float32)))
        mapped = cv2.perspectiveTransform(pixels, self.source_from_target)
        if self._meets_horizon(window):
            mapped[self._depths(pixels) <= 0] = NOWHERE_PX
        return mapped

    def sample(
        self,
        image: np.ndarray,
        window: Window,
        image_from_source: np.ndarray | None = None,
        *,
        interpolation: int = cv2.INTER_LINEAR,
        border: int = cv2.BORDER_CONSTANT,
    ) -> np.ndarray:
        """A window of the target, unfiltered. The image is the source, or a copy that is scaled and moved."""
        scaling = np.eye(3) if image_from_source is None else image_from_source
        if self.source_lens or self.target_lens or self._meets_horizon(window):
            places = cv2.transform(self.map(window), scaling[:2])
            return cv2.remap(image, places, None, interpolation, borderMode=border)
        matrix = scaling @ self.source_from_target @ translation(window.left, window.top)
        flags = interpolation | cv2.WARP_INVERSE_MAP
        return cv2.warpPerspective(image, matrix, window.size, flags=flags, borderMode=border)

    def _from_undistorted(self, points: np.ndarray) -> np.ndarray:
        ahead = self._depths(points)[..., None] > 0
        mapped = np.clip(np.where(ahead, warp_points(self.source_from_target, points), 0), NOWHERE_PX, -NOWHERE_PX)
        return np.where(ahead, distorted(self.source_lens, mapped), NOWHERE_PX)

    def _depths(self, points: np.ndarray) -> np.ndarray:
        return points @ self.source_from_target[2, :2] + self.source_from_target[2, 2]

    def _meets_horizon(self, window: Window) -> bool:
        corners = undistorted(self.target_lens, picture_edges(window.size) + window.origin)
        return bool(self._depths(corners).min() <= 0)


@lru_cache(maxsize=1)
def _undistorted_pixels(lens: Lens) -> np.ndarray:
    return lens.undistorted_pixels()
