"""The pictures that methods see: undistorted, so that a plane moves in them by a homography."""

import cv2
import numpy as np

from planetrack.geometry.homography import warp_points
from planetrack.geometry.lens import Lens, pixel_map
from planetrack.geometry.picture import picture_edges
from planetrack.measure.frame import Frame, Planes
from planetrack.measure.patches import interpolate
from planetrack.support.compiled import compiled_nogil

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
        self._sources: list[np.ndarray] = []  # For the luma and the chroma: (H, W, 2) places in the footage's own.
        self.void: np.ndarray | None = None
        if lens is not None and lens.distorts:
            self.view_from_undistorted, view_size = _view(lens)
            back = np.linalg.inv(self.view_from_undistorted)
            luma = pixel_map(lambda points: lens.distort(warp_points(back, points)), view_size)
            blocks = luma[: len(luma) // 2 * 2, : luma.shape[1] // 2 * 2]
            self._sources = [luma, cv2.resize(blocks, None, fx=0.5, fy=0.5) / 2 - 0.25]
            self.void = self.mask(np.zeros(size[::-1], bool))

    @property
    def distorts(self) -> bool:
        return bool(self._sources)

    def frame(self, image: np.ndarray | Planes, held_out: np.ndarray | None = None) -> Frame:
        """The view of one of the footage's images, without what lies outside the picture or in a result of `mask`."""
        frame = Frame(image)
        if self.distorts:
            luma, chroma = self._sources
            frame = Frame((_remapped(frame.grey(0), luma), *(_remapped(each, chroma) for each in frame.chroma(1))))
        frame.held_out = self.void if held_out is None else held_out
        return frame

    def mask(self, held_out: np.ndarray) -> np.ndarray:
        """A boolean mask of the footage's pixels, in the view. What lies outside the picture is set."""
        if not self.distorts:
            return held_out
        codes = cv2.remap(held_out.view(np.uint8), self._sources[0], None, cv2.INTER_NEAREST, borderValue=(1,))
        return codes.view(bool)


@compiled_nogil
def _remapped(plane: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """As `cv2.remap` with a border that repeats, but quicker."""
    height, width, _ = sources.shape
    out, pixels = np.empty((height, width), np.uint8), np.empty(width, np.uint32)
    x, y, values = np.empty(width, np.float32), np.empty(width, np.float32), np.empty(width, np.float32)
    for row in range(height):
        places = sources[row].reshape(2 * width)
        for k in range(width):
            x[k], y[k], values[k] = places[2 * k], places[2 * k + 1], 0.5
        interpolate(plane, x, y, 1.0, values, pixels)
        for k in range(width):
            out[row, k] = np.int32(values[k])
    return out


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
