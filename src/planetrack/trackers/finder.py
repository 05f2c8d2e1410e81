"""Finding a target in a frame from a picture of it, and checking that a tracked quad still shows that picture."""

import cv2
import numpy as np

from planetrack.detect.keypoints import keypoint_proposals, view_keypoints
from planetrack.geometry.fit import Gaussian
from planetrack.geometry.homography import local_linear, quad_from_square, square_grid, warp_points
from planetrack.geometry.picture import picture_edges
from planetrack.geometry.pose_filter import swapped_sides
from planetrack.geometry.quad import extent
from planetrack.measure.canvas import Canvas
from planetrack.measure.filters import blur_kernel
from planetrack.measure.frame import Frame
from planetrack.measure.texture import Texture
from planetrack.support.errors import InputError
from planetrack.trackers.base import LOST, Estimate, Status
from planetrack.trackers.optics import Optics

MIN_KEYPOINTS = 10
# Keypoints match through about 40 degrees of tilt. Squeezed copies of the picture stand for steeper views.
SQUEEZES = ((1.0, 1.0), (0.55, 1.0), (1.0, 0.55))
# Shares of the picture's texture: enough to rule out chance, and enough for the frame to serve as a reference.
MIN_SUPPORT, WHOLE_SUPPORT = 0.3, 0.75
TRACKED_ERROR_PX = 1.5
# How far off a proposal may be, and then its first alignment, as shares of the target's size.
PROPOSED_OFF, ALIGNED_OFF = 0.04, 0.004
NO_BLUR = np.zeros(2)
# The check compares coarse blocks, so that defocus passes. It leaves out the border, which a lookalike often shares.
BLOCKS, BLOCK_PX, INSET = 6, 12, 0.08
CHECK_CANVAS = Canvas((BLOCKS * BLOCK_PX,) * 2, (-INSET, -INSET))
MIN_CORRELATION = 0.6
# After a move of this many canvas pixels, the shutter is taken to have been open for each of these shares of it.
MIN_BLUR_PX, SHUTTERS = 3.0, (0.5, 1.0)
# A block is textured if its contrast is over this share of the best block's.
MIN_CONTRAST = 0.15
# The aspects of the picture and the plane agree within the first ratio, and contradict each other past the second.
SAME_ASPECT, OTHER_ASPECT = 1.05, 1.15


def is_whole(find: Estimate) -> bool:
    """Whether a frame shows the target well enough to track from."""
    return find.status is Status.TRACKED and find.confidence >= WHOLE_SUPPORT


class Finder:
    """`picture` is an (H, W, 3) uint8 RGB front view of the target, cropped to its edges.

    Frames are those of `optics`, and quads are in undistorted pixels.

    Attributes:
        corners: The picture's outer corners in its own pixels, clockwise from the top left.
    """

    def __init__(self, picture: np.ndarray, optics: Optics, plane_size: tuple[float, float] | None = None) -> None:
        if plane_size is not None:
            shown, given = np.log([picture.shape[1] / picture.shape[0], plane_size[0] / plane_size[1]])
            if abs(shown + given) < np.log(SAME_ASPECT) and abs(shown - given) > np.log(OTHER_ASPECT):
                raise InputError(f"by its picture, {swapped_sides(plane_size)}")
        self._view_from_undistorted = optics.view_from_undistorted
        self.corners, front = picture_edges(picture.shape[1::-1]), Frame(picture)
        self._texture = Texture(front, self.corners)
        copies = (cv2.resize(picture, None, fx=x, fy=y, interpolation=cv2.INTER_AREA) for x, y in SQUEEZES)
        self._views = [view_keypoints(Frame(copy), picture_edges(copy.shape[1::-1])) for copy in copies]
        if len(self._views[0].points) < MIN_KEYPOINTS:
            raise InputError("the picture of the target has too little detail to be found: give a quad instead")
        self._front = CHECK_CANVAS.view(front, self.corners)
        self._blocks, contrast = _blocks(self._front)
        self._textured = contrast > MIN_CONTRAST * contrast.max()
        self._centres = square_grid(BLOCKS, BLOCKS, inset=INSET + (0.5 - INSET) / BLOCKS)

    def find(self, frame: Frame) -> Estimate:
        """Search the whole frame. The confidence is the share of the picture's texture that was seen."""
        finds = [self._aligned(frame, quad) for quad in keypoint_proposals(frame, self._views)]
        return max(finds, key=lambda find: find.confidence, default=LOST)

    def find_near(self, frame: Frame, quad: np.ndarray) -> Estimate:
        """The same, within a few per cent of a quad, which is much quicker."""
        return self._aligned(frame, warp_points(self._view_from_undistorted, quad))

    def check(self, frame: Frame, quad: np.ndarray, before: np.ndarray | None) -> tuple[float, float]:
        """Two shares of the picture's textured blocks: those that match at a quad, and those that are in view.

        `before` is the quad in the previous frame, if any. The picture is also tried with that move's motion blur.
        """
        move = np.zeros(2) if before is None else (quad - before).mean(0) * self._view_from_undistorted[0, 0]
        quad = warp_points(self._view_from_undistorted, quad)
        in_view = frame.contains(warp_points(quad_from_square(quad), self._centres))[self._textured]
        seen, looks = _blocks(CHECK_CANVAS.view(frame, quad))[0], [self._blocks]
        blur = local_linear(np.linalg.inv(CHECK_CANVAS.frame_from_canvas(quad)), quad.mean(0)) @ move
        for share in SHUTTERS if np.hypot(*blur) > MIN_BLUR_PX else ():
            looks.append(_blocks(cv2.filter2D(self._front, cv2.CV_32F, blur_kernel(0, 0, 0, share * blur)))[0])
        matching = in_view & (np.vecdot(seen, looks) > MIN_CORRELATION)[:, self._textured]
        return float(matching.mean(1).max()), float(in_view.mean())

    def _aligned(self, frame: Frame, quad: np.ndarray) -> Estimate:
        for off in (PROPOSED_OFF, ALIGNED_OFF):  # The second time, the picture is blurred to suit the distance.
            match = self._texture.align(
                frame, Gaussian.around(quad, PROPOSED_OFF * extent(quad)), NO_BLUR, off_px=off * extent(quad)
            )
            if match is None:
                return LOST
            quad, support, error_px = match.fit.quad, match.support, match.fit.error_px
        if support < MIN_SUPPORT:
            return LOST
        quad = warp_points(np.linalg.inv(self._view_from_undistorted), quad)
        return Estimate(Status.TRACKED if error_px < TRACKED_ERROR_PX else Status.COARSE, quad, support)


def _blocks(view: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A canvas's band-passed blocks as (BLOCKS², BLOCK_PX²) unit vectors, and their lengths before that."""
    view = view.astype(np.float32)
    detail = cv2.GaussianBlur(view, (0, 0), 1.2) - cv2.GaussianBlur(view, (0, 0), 3.0)
    blocks = detail.reshape(BLOCKS, BLOCK_PX, BLOCKS, BLOCK_PX).swapaxes(1, 2).reshape(BLOCKS**2, -1)
    lengths = np.linalg.norm(blocks := blocks - blocks.mean(1, keepdims=True), axis=1)
    return blocks / (lengths[:, None] + 1e-3), lengths
