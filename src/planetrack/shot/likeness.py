"""Which of two quads looks more like the reference: a second opinion that owes nothing to the tracker."""

import cv2
import numpy as np

from planetrack.geometry.homography import UNIT_SQUARE, quad_from_square, warp_points
from planetrack.geometry.quad import extent, is_view_of
from planetrack.measure.frame import Frame, level_from_frame

PATCH_PX = 128
# The patch reaches this share of the quad past its sides, since the outline is all that a screen or a sheet may have.
MARGIN = 0.08
# Detail between these two sizes is compared, in the patch's pixels: neither noise nor shading.
FINE_PX, COARSE_PX = 1.0, 4.0
# Under this share of the patch in view, nothing can be told.
MIN_SHARED = 0.1


class Likeness:
    """`places` are the four corners, in the quad's unit square, of the part of the plane to compare."""

    def __init__(self, reference: Frame, quad: np.ndarray, places: np.ndarray) -> None:
        self._places = warp_points(quad_from_square(places), UNIT_SQUARE * (1 + 2 * MARGIN) - MARGIN)
        self._reference = self._patch(reference, quad)

    def advantage(self, frame: Frame, quad: np.ndarray, rival: np.ndarray) -> float:
        """The quad's correlation with the reference, less its rival's."""
        return self._correlation(self._patch(frame, quad)) - self._correlation(self._patch(frame, rival))

    def _correlation(self, patch: np.ndarray) -> float:
        shared = np.isfinite(patch + self._reference)
        if shared.mean() < MIN_SHARED:
            return 0.0
        one, other = patch[shared], self._reference[shared]
        return float(one @ other / np.sqrt((one @ one) * (other @ other) + 1e-6))

    def _patch(self, frame: Frame, quad: np.ndarray) -> np.ndarray:
        """The rectified plane's detail; NaN outside the picture and under holdouts."""
        outline, size = warp_points(quad_from_square(quad), self._places), (PATCH_PX, PATCH_PX)
        if not (is_view_of(outline, quad) or is_view_of(outline[::-1], quad)):
            return np.full(size, np.nan, np.float32)
        frame_from_patch = quad_from_square(outline) @ np.diag([1 / PATCH_PX, 1 / PATCH_PX, 1])
        level = frame.level_for(extent(outline) / PATCH_PX)
        flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
        warp = level_from_frame(level) @ frame_from_patch
        grey = cv2.warpPerspective(frame.grey(level), warp, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        fine, coarse = (cv2.GaussianBlur(grey.astype(np.float32), (0, 0), sigma) for sigma in (FINE_PX, COARSE_PX))
        hidden = np.zeros(frame.size[::-1], np.uint8) if frame.held_out is None else frame.held_out.view(np.uint8)
        unseen = cv2.warpPerspective(hidden, frame_from_patch, size, flags=cv2.WARP_INVERSE_MAP, borderValue=(1,))
        return np.where(unseen, np.nan, fine - coarse)
