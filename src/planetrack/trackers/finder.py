"""Finding a target in a frame from a picture of it."""

import cv2
import numpy as np

from planetrack.detect.keypoints import keypoint_proposals, view_keypoints
from planetrack.geometry.fit import Gaussian
from planetrack.geometry.homography import warp_points
from planetrack.geometry.picture import picture_edges
from planetrack.geometry.quad import extent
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


def is_whole(find: Estimate) -> bool:
    """Whether a frame shows the target well enough to track from."""
    return find.status is Status.TRACKED and find.confidence >= WHOLE_SUPPORT


class Finder:
    """`picture` is an (H, W, 3) uint8 RGB front view of the target, cropped to its edges.

    Attributes:
        corners: The picture's outer corners in its own pixels, clockwise from the top left.
    """

    def __init__(self, picture: np.ndarray, optics: Optics) -> None:
        self._undistorted_from_view = np.linalg.inv(optics.view_from_undistorted)
        self.corners = picture_edges(picture.shape[1::-1])
        self._texture = Texture(Frame(picture), self.corners)
        copies = (cv2.resize(picture, None, fx=x, fy=y, interpolation=cv2.INTER_AREA) for x, y in SQUEEZES)
        self._views = [view_keypoints(Frame(copy), picture_edges(copy.shape[1::-1])) for copy in copies]
        if len(self._views[0].points) < MIN_KEYPOINTS:
            raise InputError("the picture of the target has too little detail to be found: give a quad instead")

    def find(self, frame: Frame) -> Estimate:
        """The quad is in undistorted pixels. The confidence is the share of the picture's texture that was seen."""
        finds = [self._verified(frame, quad) for quad in keypoint_proposals(frame, self._views)]
        return max(finds, key=lambda find: find.confidence, default=LOST)

    def _verified(self, frame: Frame, quad: np.ndarray) -> Estimate:
        for off in (PROPOSED_OFF, ALIGNED_OFF):  # The second time, the picture is blurred to suit the distance.
            match = self._texture.align(
                frame, Gaussian.around(quad, PROPOSED_OFF * extent(quad)), NO_BLUR, off_px=off * extent(quad)
            )
            if match is None:
                return LOST
            quad, support, error_px = match.fit.quad, match.support, match.fit.error_px
        if support < MIN_SUPPORT:
            return LOST
        quad = warp_points(self._undistorted_from_view, quad)
        return Estimate(Status.TRACKED if error_px < TRACKED_ERROR_PX else Status.COARSE, quad, support)
