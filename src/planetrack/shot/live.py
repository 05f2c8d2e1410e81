"""Tracking planes in a camera or a stream, as its frames come."""

from collections.abc import Generator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from planetrack.footage.address import DEFAULT_TIMEOUT_S
from planetrack.footage.live import Capture, LiveFootage
from planetrack.footage.sequence import is_image
from planetrack.geometry.lens import undistorted
from planetrack.geometry.region import checked_polygon
from planetrack.shot.holdout import holdout_order, outline_mask, still_mask
from planetrack.shot.plane import Plane, checked_names
from planetrack.support.errors import InputError
from planetrack.support.options import Options
from planetrack.support.outputs import PathLike
from planetrack.trackers.calibration import LensLike
from planetrack.trackers.images import picture_from
from planetrack.trackers.methods import check_flow
from planetrack.trackers.result import Result
from planetrack.trackers.tracker import Tracker
from planetrack.trackers.woft.flow import Flow


@dataclass(frozen=True, eq=False)
class LiveResult:
    capture: Capture  # The frame's number, times and image.
    planes: dict[str, Result]  # By name, in the order given.
    trackers: dict[str, Tracker]  # By name, to `predict`, `reseed` or `reset`. They are the same in every result.

    def as_json(self, predict_s: float | None = None) -> dict[str, Any]:
        """As the command line prints it. `predict_s` adds each plane's prediction for that long after this frame."""
        planes = {}
        for name, result in self.planes.items():
            plane = {key: value for key, value in result.as_json().items() if key not in ("frame", "time", "revised")}
            plane["velocity"] = None if result.velocity is None else result.velocity.tolist()
            if result.pose is not None:
                plane["pose"] = result.pose.as_json(derived=True)
            if problem := self.trackers[name].pose_problem:
                plane["pose_problem"] = problem
            if predict_s is not None:
                prediction = self.trackers[name].predict(self.capture.time + predict_s)
                plane["predicted"] = prediction and prediction.as_json()
            planes[name] = plane
        fields = ("frame", "time", "captured", "dropped", "reconnects")
        return {field: getattr(self.capture, field) for field in fields} | {"planes": planes}


def track_live(
    source: PathLike | int,
    planes: Plane | Sequence[Plane],
    *,
    lens: LensLike | None = None,
    timeout_s: float = DEFAULT_TIMEOUT_S,
    reconnect_s: float | None = None,
    flow: Flow | None = None,
    **options: Any,
) -> Generator[LiveResult, None, None]:
    """Follow planes in a camera or a stream until it ends. Frames that come while one is being tracked are dropped.

    The source is opened when the first result is asked for. To stop early, close the generator or let go of it.

    Args:
        source: A camera's index, or a stream's URL.
        planes: Each has a quad on the first frame, or a picture. It may hold out still mattes and other planes.
        lens: A `Lens`, a calibration file, or OpenCV's (camera matrix, distortion).
        timeout_s: How long to wait for a frame.
        reconnect_s: How long to keep opening the source again after it ends. See `LiveFootage`.
        flow: For woft and woftsam, an optical flow to use in place of ours.
        options: Any field of `Options`, such as `method` or `motion`.

    Raises:
        FootageError: The source cannot be opened, or breaks and does not come back.
        PlanetrackError: A plane, an option or a model cannot be used.
    """
    planes, options = [planes] if isinstance(planes, Plane) else planes, {"mode": "live"} | options
    if (settings := Options(**options)).mode == "file" or settings.fill_gaps:
        raise InputError("a live source cannot be looked back on, so it has no mode 'file' and no gaps are filled")
    check_flow(flow, settings)
    names = checked_names(planes)
    followers = {plane.name: _Follower(plane, names) for plane in planes}
    waiting = holdout_order({name: follower.holdouts for name, follower in followers.items()})
    order: list[str] = []
    while ready := waiting.get_ready():
        order += ready
        waiting.done(*ready)
    with ExitStack() as resources:
        for capture in resources.enter_context(LiveFootage(source, timeout_s=timeout_s, reconnect_s=reconnect_s)):
            for follower in (followers[name] for name in order):
                holdout = follower.holdout(capture, followers)
                if capture.frame == 0:
                    resources.enter_context(follower.start(capture, holdout, lens, options | {"flow": flow}))
                else:
                    follower.tracker.update(capture.image, capture.time, holdout=holdout)
            trackers = {name: followers[name].tracker for name in names}
            results = {name: replace(tracker.result, frame=capture.frame) for name, tracker in trackers.items()}
            yield LiveResult(capture, results, trackers)


class _Follower:
    """One plane and its tracker. What can be checked without a frame is checked before the source is opened."""

    tracker: Tracker

    def __init__(self, plane: Plane, names: Sequence[str]) -> None:
        if plane.keys or plane.frame:
            raise InputError("a live source takes no keys: give a quad on its first frame, or a picture of the target")
        if plane.point_keys or plane.drawn_holdouts or plane.marked_lost or plane.smoothing:
            raise InputError("a live source takes no keys of points, drawn holdouts, lost stretches or smoothing")
        if (plane.quad is None) == (plane.picture is None):
            raise InputError(f"give {plane.name} either a quad or a picture of the target")
        self._plane, self.holdouts = plane, plane.holdouts(names)
        self._picture = None if plane.picture is None else picture_from(plane.picture)
        self._mattes: list[np.ndarray] | None = None
        for path in self.holdouts:
            if isinstance(path, Path) and not is_image(path):
                raise InputError(
                    f"on a live source the holdout {path.name!r} must be one image or another plane's name"
                )

    def start(self, first: Capture, holdout: np.ndarray | None, lens: Any, options: dict[str, Any]) -> Tracker:
        plane = self._plane
        self.tracker = Tracker(
            first.image,
            plane.quad,
            picture=self._picture,
            region=plane.region,
            holdout=holdout,
            lens=lens,
            plane_size=plane.plane_size,
            time=first.time,
            **options,
        )
        return self.tracker

    def holdout(self, capture: Capture, others: dict[str, "_Follower"]) -> np.ndarray | None:
        """What to ignore in a frame that the planes it names have been tracked in. None if it stays as it was."""
        height, width = capture.image.shape[:2]
        masks = [others[name].covered((width, height)) for name in self.holdouts if isinstance(name, str)]
        if self._mattes is None:
            self._mattes = [still_mask(path, (width, height)) for path in self.holdouts if isinstance(path, Path)]
        elif not masks:
            return None
        return np.logical_or.reduce(masks + self._mattes) if self.holdouts else None

    def covered(self, size: tuple[int, int]) -> np.ndarray:
        """Where this plane's region, or else its quad, now lies."""
        result, lens = self.tracker.result, self.tracker.lens
        if result.corners is None or result.homography is None:
            return np.zeros(size[::-1], bool)
        if self._plane.region is None:
            return outline_mask(undistorted(lens, result.corners), np.eye(3), lens, size)
        region = undistorted(lens if self._picture is None else None, checked_polygon(self._plane.region))
        return outline_mask(region, result.homography, lens, size)
