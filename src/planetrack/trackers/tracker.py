"""Tracking one frame at a time, from images that the caller supplies."""

import logging
import math
from collections import deque
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from planetrack.geometry.lens import distorted, undistorted
from planetrack.geometry.pose import Pose, read_only
from planetrack.geometry.pose_filter import FRAME_S, PoseFilter, checked_plane_size
from planetrack.geometry.quad import checked_quad, corner_error, extent, is_view_of
from planetrack.geometry.region import checked_polygon, in_square
from planetrack.measure.frame import Frame
from planetrack.support.errors import InputError
from planetrack.support.options import Options
from planetrack.support.outputs import PathLike
from planetrack.support.threads import one_blas_thread
from planetrack.trackers.base import LOST, Estimate, given
from planetrack.trackers.calibration import LensLike, lens_for
from planetrack.trackers.finder import Finder
from planetrack.trackers.images import checked_mask, picture_from, rgb_copy
from planetrack.trackers.methods import check_flow
from planetrack.trackers.optics import Optics
from planetrack.trackers.picture_tracker import PictureTracker
from planetrack.trackers.plane_tracker import PlaneTracker, refuse_masks
from planetrack.trackers.result import Prediction, Result, reported_homography
from planetrack.trackers.woft.flow import Flow

log = logging.getLogger(__name__)

# A velocity is a difference over at least this time, since a shorter one is mostly noise, and at most the second.
MIN_BASELINE_S, MAX_BASELINE_S = 0.025, 0.5


class Tracker:
    """Follows the plane inside `quad` from `first_image` through the images given to `update`.

    Images are uint8 arrays: (H, W, 3) in **RGB** order (OpenCV reads BGR), (H, W, 4) RGBA or (H, W) grey. They are
    copied, so a caller may reuse its buffer.

    Args:
        first_image: Frame 0, which is the reference frame.
        quad: Four (x, y) corners in order around the target, or the same eight numbers in a row.
        picture: In place of a quad, a front view of the target, or its file. Results are lost while it is not
            found. It is the reference: `region` is in its pixels, and homographies start from them.
        region: The polygon to track, if not the quad, as (x, y) points on the same plane.
        holdout: An (H, W) mask, nonzero where pixels are to be ignored. It holds until `update` is given another.
        lens: A `Lens`, a calibration file, or OpenCV's (camera matrix, distortion).
        plane_size: The target's real (width, height). With a lens, results then have a pose, if it fits.
        time: When the first image was taken, in seconds. With times, results have velocities.
        mode: "causal" gives the same results every time. "live" searches for a target in the background.
        flow: For woft and woftsam, an optical flow to use in place of ours.
        options: Any other field of `Options`, such as `method` or `motion`.

    Attributes:
        result: The latest result, which at first is the quad itself.
        pose_problem: Why the latest result has no pose, if its corners contradict `plane_size` or the lens.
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
        self._closed, self._warned = False, set[str]()
        self._first = self._latest = frame = self._frame(image, time, holdout)
        polygon = None if region is None else checked_polygon(region)
        if quad is not None:
            self._reference = undistorted(self.lens, checked_quad(quad, size))
            self._region = None if polygon is None else in_square(self._reference, undistorted(self.lens, polygon))
            self._tracker: PlaneTracker | PictureTracker = self._start(frame, self._reference)
            estimate = given(self._reference)
        else:
            assert picture is not None
            finder = Finder(picture_from(picture), self._optics, self._plane_size)
            self._reference = finder.corners
            self._region = None if polygon is None else in_square(self._reference, polygon)
            self._tracker = PictureTracker(finder, self._start, background=mode == "live")
            estimate = self._tracker.update(frame)
        self._forget_motion()
        self.result = self._result(estimate, 0, frame.time)

    @one_blas_thread()
    def update(self, image: ArrayLike, time: float | None = None, *, holdout: ArrayLike | None = None) -> Result:
        """Find the plane in the next image, taken at `time` seconds. Losing it is a status, not an exception."""
        self._check_open()
        before, frame = self._latest.time, self._frame(rgb_copy(image), time, holdout)
        step_s = FRAME_S if before is None or frame.time is None or frame.time <= before else frame.time - before
        self._latest = frame
        self.result = self._result(self._tracker.update(frame), self.result.frame + 1, frame.time, step_s)
        return self.result

    def predict(self, time: float) -> Prediction | None:
        """Where the plane will be at a time on the images' clock, such as when a drawing will be shown.

        It extrapolates the latest result, and may be called from any thread. None while the plane is lost, or if the
        time is so far off that the quad would fold.
        """
        result, time = self.result, _checked_time(time)
        if result.time is None:
            raise InputError("a prediction needs the time of each image: give it to Tracker and to update")
        if result.corners is None:
            return None
        seconds = time - result.time
        corners = result.corners if result.velocity is None else result.corners + seconds * result.velocity
        if not is_view_of(quad := undistorted(self.lens, corners), result.corners):
            return None
        homography, pose = reported_homography(self._reference, quad), result.pose and result.pose.after(seconds)
        return Prediction(time=time, corners=read_only(corners), homography=read_only(homography), pose=pose)

    @one_blas_thread()
    def reseed(self, quad: ArrayLike, image: ArrayLike | None = None) -> Result:
        """Start again from the target's corners in the latest image, or in another, such as the one that was clicked.

        The result replaces the latest. Frame numbers carry on, and homographies still start from the first reference.
        """
        self._check_open()
        corners = undistorted(self.lens, checked_quad(quad, self._optics.size))
        if not is_view_of(corners, self._reference):
            raise InputError("the corners run the other way round the target: give them in the same order as at first")
        frame = self._latest if image is None else self._frame(rgb_copy(image), None, None)
        self._restart(frame, corners)
        self.result = self._result(given(corners), self.result.frame, frame.time)
        return self.result

    @one_blas_thread()
    def reset(self) -> None:
        """Forget all that was learned since the start. The plane is lost until its picture or first view is found."""
        self._check_open()
        if isinstance(self._tracker, PictureTracker):
            self._tracker.reset()
            self._forget_motion()
        else:
            self._restart(self._first, self._reference)
        self.result = self._result(LOST, self.result.frame, self.result.time)

    def close(self) -> None:
        """Stop any work in the background."""
        if not self._closed:
            self._tracker.close()
        self._closed = True

    def __enter__(self) -> "Tracker":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _check_open(self) -> None:
        if self._closed:
            raise InputError("the tracker is closed")

    def _frame(self, image: np.ndarray, time: float | None, holdout: ArrayLike | None) -> Frame:
        if (size := image.shape[1::-1]) != self._optics.size:
            raise InputError("the image is {} x {}, but the first was {} x {}".format(*size, *self._optics.size))
        time = None if time is None else _checked_time(time)
        if holdout is not None:
            refuse_masks(self.options, "a holdout")
            self._held_out = self._optics.mask(checked_mask(holdout, self._optics.size))
        frame = self._optics.frame(image, self._held_out)
        frame.time = time
        return frame

    def _start(self, frame: Frame, quad: np.ndarray) -> PlaneTracker:
        return PlaneTracker(frame, quad, self._region, self._optics, self.options, self._flow)

    def _restart(self, frame: Frame, quad: np.ndarray) -> None:
        if isinstance(self._tracker, PictureTracker):
            self._tracker.seed(frame, quad)
        else:
            old, self._tracker = self._tracker, self._start(frame, quad)
            old.close()
        self._forget_motion()

    def _forget_motion(self) -> None:
        self._recent: deque[tuple[float, np.ndarray]] = deque(maxlen=64)  # Times and undistorted quads.
        self._poses: PoseFilter | None = None

    def _result(self, estimate: Estimate, frame: int, time: float | None, step_s: float = 0.0) -> Result:
        quad, velocity, undistorted_velocity = estimate.quad, None, None
        if (earlier := self._earlier(quad, time)) is not None:
            assert quad is not None and time is not None
            seconds, before = time - earlier[0], earlier[1]
            undistorted_velocity = (quad - before) / seconds
            velocity = (distorted(self.lens, quad) - distorted(self.lens, before)) / seconds
        size, pose = self._optics.size, self._pose(estimate, step_s, undistorted_velocity)
        return Result.from_estimate(
            estimate, self._reference, frame, time, size=size, lens=self.lens, pose=pose, velocity=velocity
        )

    def _earlier(self, quad: np.ndarray | None, time: float | None) -> tuple[float, np.ndarray] | None:
        """Note a quad, and give the time and quad to take its velocity from. A loss or a jump leaves none."""
        recent = self._recent
        if quad is None or time is None:
            recent.clear()
            return None
        if recent and not (
            0 <= time - recent[-1][0] < MAX_BASELINE_S and corner_error(quad, recent[-1][1]) < extent(quad)
        ):
            recent.clear()
        recent.append((time, quad))
        return next((each for each in reversed(recent) if time - each[0] >= MIN_BASELINE_S), None)

    def _pose(self, estimate: Estimate, step_s: float, velocity: np.ndarray | None) -> Pose | None:
        if self._poses is None and self.lens and self._plane_size and estimate.quad is not None:
            self._poses = PoseFilter(self.lens, self._plane_size, estimate.quad)
        pose = self._poses.update(estimate.quad, estimate.confidence, step_s, velocity) if self._poses else None
        self.pose_problem = problem = self._poses.problem if self._poses else None
        if problem and problem not in self._warned:
            self._warned.add(problem)
            log.warning("no pose is given while %s", problem)
        return pose


def _checked_time(time: object) -> float:
    if not isinstance(time, Real) or not math.isfinite(time):
        raise InputError(f"a time must be a number of seconds, not {time!r:.40}")
    return float(time)
