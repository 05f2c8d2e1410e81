"""SAM-H: the homography from the corners of a SAM 2 mask.

After Serych and Matas, "Segmentation-Guided Homography Estimation for Long-Term Planar Tracking".
"""

import numpy as np

from planetrack.detect.segmentation import MAX_MEMORIES, MEMORY_STRIDE, Segmenter
from planetrack.geometry.mask_outline import Contour, mask_outline, mask_within, outline_corners
from planetrack.geometry.quad import is_view_of, share_in_picture, sides, signed_area
from planetrack.measure.frame import Frame
from planetrack.networks.loading import check_networks
from planetrack.support.options import Options
from planetrack.trackers.base import LOST, Estimate, Method, Status
from planetrack.trackers.sam_h.appearance import Appearance
from planetrack.trackers.sam_h.corner_pose import quad_from_corners

DEFAULT_MASK_SIZE_PX = 512
# A shift of the corners is accepted at once if it scores this well and leads by this much,
SURE_SCORE = 0.9
SURE_MARGIN = 0.2
# or else when it has led for more than this many frames running.
LEADING_FRAMES = 5
# A side counts as half seen where the mask's edge is this far from it.
SUPPORT_DISTANCE_PX = 3.0
SUPPORT_SAMPLES = 16


class SamH(Method):
    """Tracks by outline alone, so it needs no texture, and is as exact as the mask's edge.

    `mask_size` is used where the options name none. Frames may be skipped.
    """

    def __init__(
        self,
        reference: Frame,
        quad: np.ndarray,
        options: Options,
        *,
        mask_size: int = DEFAULT_MASK_SIZE_PX,
        memories: int = MAX_MEMORIES,
    ) -> None:
        check_networks(options)
        self._options = options
        mask = mask_within(quad, reference.size)
        size = options.mask_size or mask_size
        self._segmenter = Segmenter(reference, mask, options, size=size, memories=memories)
        self._quad = quad
        self._index = reference.index
        self._template = Appearance(reference, quad, options)
        self._template_area = _whole_area(reference, quad)
        self._was_ambiguous = False
        # The shift that led in each frame of the current run; None while the order of the corners is known.
        self._leaders: list[int] | None = None

    def resume(self, frame: Frame, quad: np.ndarray) -> None:
        """Carry on from a quad that the caller has verified. No network runs until the next `update`."""
        self._quad, self._index, self._leaders = quad, frame.index, None
        self._segmenter.remember(frame, mask_within(quad, frame.size))
        self._offer_template(frame, quad)

    def update(self, frame: Frame) -> Estimate:
        segment = self._segmenter.segment(frame)
        return self.update_from_mask(frame, segment.mask, segment.score)

    def update_from_mask(self, frame: Frame, mask: np.ndarray | None, score: float = 1.0) -> Estimate:
        """As `update`, but from a frame-sized mask of any origin, or None if the target is absent."""
        if abs(frame.index - self._index) > MEMORY_STRIDE:  # It may have turned in the frames not seen.
            self._lose_corner_order()
        self._index = frame.index
        if mask is None or not mask.any():
            self._lose_corner_order()
            return LOST
        outline = mask_outline(mask)
        corners = outline_corners(outline)
        quad = quad_from_corners(corners, self._quad)
        possible = is_view_of(quad, self._quad)
        if possible:
            self._quad = quad
        if len(corners) < 4 or not possible:
            self._lose_corner_order()
        elif self._leaders is not None:
            self._find_corner_order(frame, self._leaders)
        elif not self._was_ambiguous:
            self._offer_template(frame, quad)
        confidence = score * _support(self._quad, outline)
        if self._leaders is None:
            return Estimate(Status.TRACKED, self._quad, confidence)
        return Estimate(Status.COARSE, self._quad, confidence / 2)

    def _lose_corner_order(self) -> None:
        self._leaders, self._was_ambiguous = [], True

    def _find_corner_order(self, frame: Frame, leaders: list[int]) -> None:
        """An outline is the same under four shifts of its corners. Choose one when the template is clear enough."""
        scores = self._template.shift_scores(frame, self._quad)
        *_, second, best = np.argsort(scores).tolist()
        self._leaders = [*leaders, best] if best in leaders else [best]
        sure = scores[best] > SURE_SCORE and scores[best] - scores[second] >= SURE_MARGIN
        if sure or len(self._leaders) > LEADING_FRAMES:
            self._quad, self._leaders = np.roll(self._quad, -best, 0), None

    def _offer_template(self, frame: Frame, quad: np.ndarray) -> None:
        if (area := _whole_area(frame, quad)) > self._template_area:
            self._template, self._template_area = Appearance(frame, quad, self._options), area


def _whole_area(frame: Frame, quad: np.ndarray) -> float:
    """The quad's area if it lies wholly in the picture, or else 0."""
    return abs(signed_area(quad)) if share_in_picture(quad, frame.size) > 0.999 else 0.0


def _support(quad: np.ndarray, outline: Contour) -> float:
    """0 to 1: how much of the quad's border the mask's edge follows."""
    if not len(outline.points):
        return 0.0
    along = (np.arange(SUPPORT_SAMPLES)[:, None, None] + 0.5) / SUPPORT_SAMPLES
    distances = outline.distances_to((quad + along * sides(quad)).reshape(-1, 2))
    return float(np.mean(1 / (1 + np.square(distances / SUPPORT_DISTANCE_PX))))
