"""A method applied to the user's plane: its region, its motion model and the lens."""

import logging
from copy import copy

import numpy as np

from planetrack.geometry.homography import quad_from_square, warp_points
from planetrack.geometry.lens import Lens
from planetrack.geometry.motion_models import nearest_motion
from planetrack.geometry.quad import MIN_WIDTH_PX, area_in_picture, corner_error, is_convex, is_view_of, quad_mask
from planetrack.geometry.region import enclosing_quad, is_quad
from planetrack.measure.frame import Frame
from planetrack.support.errors import InputError
from planetrack.support.options import Options
from planetrack.trackers.base import LOST, Estimate, Status, Support
from planetrack.trackers.methods import start_method
from planetrack.trackers.optics import Optics
from planetrack.trackers.woft.flow import Flow

log = logging.getLogger(__name__)

# A model of motion that leaves the quad further than this from where it was measured is reported as coarse.
MAX_RESIDUAL_PX = 5.0


class PlaneTracker:
    """Quads in and out are in undistorted pixels; frames are those of `optics`.

    Args:
        region: The (N, 2) polygon to track, in the quad's unit square; None for the quad itself.
    """

    def __init__(
        self,
        reference: Frame,
        quad: np.ndarray,
        region: np.ndarray | None,
        optics: Optics,
        options: Options,
        flow: Flow | None = None,
    ) -> None:
        self._quad, self._motion, self._pixel_aspect = quad, options.motion, optics.pixel_aspect
        self._undistorted_from_view = np.linalg.inv(optics.view_from_undistorted)
        self._followed = quad if region is None else warp_points(quad_from_square(quad), enclosing_quad(region))
        in_view = warp_points(optics.view_from_undistorted, self._followed)
        unseen = not is_convex(in_view) or area_in_picture(in_view, reference.size) < MIN_WIDTH_PX**2
        if unseen and (region is not None or options.method != "auto" or not is_convex(in_view)):
            what = "quad" if region is None else "region"
            raise InputError("the {} lies outside the {} x {} picture".format(what, *optics.size))
        if unseen:
            log.warning("the quad lies outside the picture, so it is carried by the nearest surface in it")
        if region is not None and not is_quad(region):
            refuse_masks(options, "a region that is not a convex quad")
            polygon = warp_points(optics.view_from_undistorted @ quad_from_square(quad), region)
            reference = reference.without(~quad_mask(polygon, reference.size))
        if reference.held_out is not None and not unseen:
            shown = quad_mask(in_view, reference.size) & ~reference.held_out
            if np.count_nonzero(shown) < MIN_WIDTH_PX**2:
                raise InputError("the holdout covers the whole target: a matte is white where pixels are to be ignored")
        self._is_plain = region is None and options.motion == "homography" and not optics.distorts
        self._index, self._looks_back = 0, options.mode == "file"
        self._method = start_method(self._counted(reference), in_view, options, flow)

    @property
    def lens(self) -> Lens | None:
        """Strong distortion that the method has found, if any."""
        return self._method.lens

    @property
    def lens_is_settled(self) -> bool:
        return self._method.lens_is_settled

    def update(self, frame: Frame) -> Estimate:
        self._index += 1
        return self._reported(self._method.update(self._counted(frame)))

    def revisions(self) -> dict[int, Estimate]:
        """Better estimates for earlier frames, by how many updates after the key each came."""
        revisions = self._method.revisions() if self._looks_back else {}
        return {index: self._reported(estimate) for index, estimate in revisions.items()}

    def support(self) -> Support | None:
        if (held := self._method.support()) is None:
            return None
        landmarks, edges = (warp_points(self._undistorted_from_view, each) for each in (held.landmarks, held.edges))
        return Support(landmarks, held.agreement, edges)

    def close(self) -> None:
        self._method.close()

    def _counted(self, frame: Frame) -> Frame:
        """The frame with its index from this tracker's reference. What is derived from its pixels stays shared."""
        frame = copy(frame)
        frame.index = self._index
        return frame

    def _reported(self, estimate: Estimate) -> Estimate:
        if estimate.quad is None:
            return estimate
        if self._is_plain:
            return estimate if is_view_of(estimate.quad, self._quad) else LOST
        seen = warp_points(self._undistorted_from_view, estimate.quad)
        frame_from_key = nearest_motion(self._motion, self._followed, seen, self._pixel_aspect)
        quad = warp_points(frame_from_key, self._quad)
        if not is_view_of(quad, self._quad):
            return LOST
        if (residual_px := corner_error(warp_points(frame_from_key, self._followed), seen)) > MAX_RESIDUAL_PX:
            return Estimate(Status.COARSE, quad, estimate.confidence * MAX_RESIDUAL_PX / residual_px / 2)
        return Estimate(estimate.status, quad, estimate.confidence)


def refuse_masks(options: Options, what: str) -> None:
    if options.method == "sam-h":
        raise InputError(f"sam-h follows the target's whole outline, so it cannot use {what}: choose another method")
