"""Tracking one frame at a time, from images that the caller supplies."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from planetrack.geometry.lens import undistorted
from planetrack.geometry.pose import Pose
from planetrack.geometry.pose_filter import PoseFilter, checked_plane_size
from planetrack.geometry.quad import checked_quad
from planetrack.geometry.region import checked_polygon, in_square
from planetrack.measure.frame import Frame
from planetrack.support.blas import one_blas_thread
from planetrack.support.errors import InputError
from planetrack.support.options import Options
from planetrack.support.outputs import PathLike
from planetrack.trackers.base import Estimate, given
from planetrack.trackers.calibration import LensLike, lens_for
from planetrack.trackers.finder import Finder, is_whole
from planetrack.trackers.images import checked_mask, picture_from, rgb_copy
from planetrack.trackers.methods import check_flow
from planetrack.trackers.optics import Optics
from planetrack.trackers.plane_tracker import PlaneTracker, refuse_masks
from planetrack.trackers.result import Result
from planetrack.trackers.woft.flow import Flow


class Tracker:
    """Follows the plane inside `quad` from `first_image` through the images given to `update`.

    Images are uint8 arrays: (H, W, 3) in **RGB** order (OpenCV reads BGR), (H, W, 4) RGBA or (H, W) grey. They are
    copied, so a caller may reuse its buffer.

    Args:
        first_image: Frame 0, which is the reference frame.
        quad: Four (x, y) corners in order around the target, or the same eight numbers in a row.
        picture: In place of a quad, a front view of the target, or its file. Results are lost until it is found, and
            it is the reference: `region` is in its pixels, and homographies start from them.
        region: The polygon to track, if not the quad, as (x, y) points on the same plane.
        holdout: An (H, W) mask, nonzero where pixels are to be ignored. It holds until `update` is given another.
        lens: A `Lens`, a calibration file, or OpenCV's (camera matrix, distortion).
        plane_size: The target's real (width, height). With a lens, each result then has a pose.
        time: When the first image was taken, in seconds. It is only passed on to the result.
        mode: "causal" gives the same results every time. "live" searches for a lost target in the background.
        flow: For woft and woftsam, an optical flow to use in place of ours.
        options: Any other field of `Options`, such as `method` or `motion`.

    Attributes:
        result: The latest result, which at first is the quad itself.
    """

    @one_blas_thread()
    def __init__(
        self,
        first_image: ArrayLike,
        quad: ArrayLike | None = None,
        *,
        picture: ArrayLike | PathLike | None = None,
        region: ArrayLike | None = None,
        holdout: ArrayLike | None = None,
        lens: LensLike | None = None,
        plane_size: tuple[float, float] | None = None,
        time: float | None = None,
        mode: str = "causal",
        flow: Flow | None = None,
        **options: Any,
    ) -> None:
        self.options, self._flow = Options(mode=mode, **options), flow
        check_flow(flow, self.options)
        if mode == "file" or self.options.fill_gaps:
            raise InputError(
                "a Tracker cannot revise its results: for mode 'file' or to fill gaps, use planetrack.track"
            )
        if (quad is None) == (picture is None):
            raise InputError("give either a quad or a picture of the target")
        image = rgb_copy(first_image)
        size = image.shape[1], image.shape[0]
        self.lens = lens_for(lens, size)
        self._optics = Optics(size, self.lens)
        self._plane_size = checked_plane_size(plane_size, self.lens)
        self._held_out: np.ndarray | None = None
        self._tracker: PlaneTracker | None = None
        self._poses: PoseFilter | None = None
        self._finder = None if picture is None else Finder(picture_from(picture), self._optics)
        self._closed = False
        frame = self._frame(image, holdout)
        polygon = None if region is None else checked_polygon(region)
        if self._finder is not None:
            self._reference = self._finder.corners
            self._region = None if polygon is None else in_square(self._reference, polygon)
            estimate = self._estimate(frame)
        else:
            assert quad is not None
            self._reference = undistorted(self.lens, checked_quad(quad, size))
            self._region = None if polygon is None else in_square(self._reference, undistorted(self.lens, polygon))
            self._tracker = PlaneTracker(frame, self._reference, self._region, self._optics, self.options, self._flow)
            estimate = given(self._reference)
        self.result = self._result(estimate, 0, time)

    @one_blas_thread()
    def update(self, image: ArrayLike, time: float | None = None, *, holdout: ArrayLike | None = None) -> Result:
        """Find the plane in the next image, taken at `time`. Losing it is a status, not an exception."""
        if self._closed:
            raise InputError("the tracker is closed")
        self.result = self._result(self._estimate(self._frame(rgb_copy(image), holdout)), self.result.frame + 1, time)
        return self.result

    def close(self) -> None:
        """Stop any work in the background."""
        if not self._closed and self._tracker is not None:
            self._tracker.close()
        self._closed = True

    def __enter__(self) -> "Tracker":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _frame(self, image: np.ndarray, holdout: ArrayLike | None) -> Frame:
        if (size := image.shape[1::-1]) != self._optics.size:
            raise InputError("the image is {} x {}, but the first was {} x {}".format(*size, *self._optics.size))
        if holdout is not None:
            refuse_masks(self.options, "a holdout")
            self._held_out = self._optics.mask(checked_mask(holdout, self._optics.size))
        return self._optics.frame(image, self._held_out)

    def _estimate(self, frame: Frame) -> Estimate:
        if self._tracker is not None:
            return self._tracker.update(frame)
        assert self._finder is not None
        find = self._finder.find(frame)
        if find.quad is not None and is_whole(find):
            self._tracker = PlaneTracker(frame, find.quad, self._region, self._optics, self.options, self._flow)
        return find

    def _result(self, estimate: Estimate, frame: int, time: float | None) -> Result:
        size, pose = self._optics.size, self._pose(estimate)
        return Result.from_estimate(estimate, self._reference, frame, time, size=size, lens=self.lens, pose=pose)

    def _pose(self, estimate: Estimate) -> Pose | None:
        if self._poses is None and self.lens and self._plane_size and estimate.quad is not None:
            self._poses = PoseFilter(self.lens, self._plane_size, estimate.quad)
        return None if self._poses is None else self._poses.update(estimate.quad, estimate.confidence)
