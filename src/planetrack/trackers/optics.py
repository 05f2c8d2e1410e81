"""The pictures that methods see: undistorted, so that a plane moves in them by a homography."""

import cv2
import numpy as np

from planetrack.geometry.homography import warp_points
from planetrack.geometry.lens import Lens, pixel_map
from planetrack.geometry.picture import picture_edges
from planetrack.measure.frame import Frame

# An undistorted view grows to hold the whole picture, up to this many times its sides,
MAX_GROWTH = 1.4
# then shrinks its content, down to this scale. Only a fisheye's rim is then cut off.
MIN_SCALE = 0.6
# Methods sample a target at a fixed resolution, so a larger view would cost time and add nothing.
MAX_VIEW_WIDTH_PX = 2560


class Optics:
    """Without a lens that distorts, a view is the picture itself.

    Attributes:
        size: The footage's (width, height).
        pixel_aspect: An undistorted pixel's width over its height.
        view_from_undistorted: (3, 3).
        void: The view's pixels that lie outside the picture, if any.
    """

    def __init__(self, size: tuple[int, int], lens: Lens | None = None, pixel_aspect: float = 1.0) -> None:
        self.size, self.lens = size, lens
        self.pixel_aspect = pixel_aspect if lens is None else lens.focal[1] / lens.focal[0]
        self.view_from_undistorted = np.eye(3)
        self._sources: tuple[np.ndarray, np.ndarray] | None = None
        self.void: np.ndarray | None = None
        if lens is not None and lens.distorts:
            self.view_from_undistorted, view_size = _view(lens)
            back = np.linalg.inv(self.view_from_undistorted)
            x, y = cv2.split(pixel_map(lambda points: lens.distort(warp_points(back, points)), view_size))
            self._sources = cv2.convertMaps(x, y, cv2.CV_16SC2)  # To 1/32 px, and a third faster.
            self.void = self.mask(np.zeros(size[::-1], bool))

    @property
    def distorts(self) -> bool:
        return self._sources is not None

    def view(self, image: np.ndarray) -> np.ndarray:
        return self._remapped(image, cv2.INTER_LINEAR, cv2.BORDER_REPLICATE)

    def frame(self, image: np.ndarray, held_out: np.ndarray | None = None) -> Frame:
        """The view of one of the footage's images, without what lies outside the picture or in a result of `mask`."""
        frame = Frame(self.view(image))
        frame.held_out = self.void if held_out is None else held_out
        return frame

    def mask(self, held_out: np.ndarray) -> np.ndarray:
        """A boolean mask of the footage's pixels, in the view. What lies outside the picture is set."""
        return self._remapped(held_out.view(np.uint8), cv2.INTER_NEAREST, cv2.BORDER_CONSTANT).view(bool)

    def _remapped(self, image: np.ndarray, interpolation: int, border: int) -> np.ndarray:
        if self._sources is None:
            return image
        return cv2.remap(image, *self._sources, interpolation, borderMode=border, borderValue=(1,))


def _view(lens: Lens) -> tuple[np.ndarray, tuple[int, int]]:
    """A view centred on the principal point, as the methods assume, and its size."""
    corners = picture_edges(lens.size)
    border = np.linspace(corners, np.roll(corners, 1, 0), 16).reshape(-1, 2)
    needed = 2 * np.abs(lens.undistort(border) - lens.centre).max(0)
    room = MAX_GROWTH * np.array(lens.size)
    scale = float(np.clip((room / needed).min(), MIN_SCALE, 1))
    sides = np.minimum(scale * needed, room)
    shrink = max(min(MAX_VIEW_WIDTH_PX / sides.max(), 1), 0.5 / scale)  # Any smaller would alias.
    width, height = np.ceil(sides * shrink).astype(int).tolist()
    scale *= shrink
    x, y = (np.array([width, height]) - 1) / 2 - scale * np.array(lens.centre)
    return np.array([[scale, 0, x], [0, scale, y], [0, 0, 1]]), (width, height)
