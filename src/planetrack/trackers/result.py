"""Where a plane is in one frame, as a caller sees it."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from planetrack.geometry.homography import homography_between
from planetrack.geometry.lens import Lens, distorted
from planetrack.geometry.pose import Pose, read_only
from planetrack.geometry.quad import area_in_picture
from planetrack.trackers.base import Estimate, Status

# h33 is 0 when the reference frame's origin maps to infinity, and dividing by it nearby would lose the precision.
MIN_RELATIVE_H33 = 1e-9
# Corners further off than this are held here, where single precision can still measure the quad.
MAX_REACH_PX = 1e7


@dataclass(frozen=True, eq=False, kw_only=True, slots=True)
class Result:
    """The arrays are read-only, and None exactly when the status is LOST."""

    frame: int  # The footage's own number.
    time: float | None  # Seconds, where known.
    status: Status
    confidence: float  # 0 to 1.
    corners: np.ndarray | None  # (4, 2) as (x, y) pixels, in the order of the quad that was given.
    # (3, 3), from the reference frame's pixels to this frame's. Through a lens, both are undistorted pixels.
    homography: np.ndarray | None
    in_view: float = 0.0  # The share of the quad's area that is inside the picture, covered or not. 0 when lost.
    revised: bool = False  # Its status changed on looking back, from frames tracked after it or from the next key.
    filled: bool = False  # Not measured, but bridged from the frames on both sides.
    pose: Pose | None = None  # Given a lens and the plane's size.
    from_key: int | None = None  # The frame of the key that it was tracked from, where a track has several.
    measured: Estimate | None = None  # What the tracker found, where keys, smoothing or marks have changed that.
    velocity: np.ndarray | None = None  # (4, 2) of the corners in pixels a second, from a Tracker that is given times.

    def __post_init__(self) -> None:
        for name in ("corners", "homography", "velocity"):
            if (values := getattr(self, name)) is not None:
                object.__setattr__(self, name, read_only(values))

    def as_json(self) -> dict[str, Any]:
        """Plain lists and numbers, as a frame stands in the track file."""
        record: dict[str, Any] = {
            "frame": self.frame,
            "time": self.time,
            "status": self.status,
            "confidence": self.confidence,
            "in_view": self.in_view,
            "revised": self.revised,
            "corners": None if self.corners is None else self.corners.tolist(),
            "homography": None if self.homography is None else self.homography.tolist(),
        }
        if self.filled:
            record["filled"] = True
        if self.pose is not None:
            record["pose"] = self.pose.as_json()
        if self.from_key is not None:
            record["from_key"] = self.from_key
        if (seen := self.measured) is not None:
            corners = None if seen.quad is None else seen.quad.tolist()
            record["measured"] = {"status": seen.status, "confidence": float(seen.confidence), "corners": corners}
        return record

    @classmethod
    def from_estimate(
        cls,
        estimate: Estimate,
        reference_quad: np.ndarray,
        frame: int,
        time: float | None,
        *,
        size: tuple[int, int],
        lens: Lens | None = None,
        **details: Any,
    ) -> "Result":
        """Both quads are in undistorted pixels. `size` is the picture's, and `details` are the optional fields."""
        corners = homography = None
        if estimate.quad is not None:
            corners = distorted(lens, estimate.quad)
            homography = reported_homography(reference_quad, estimate.quad)
        return cls(
            frame=frame,
            time=time,
            status=estimate.status,
            confidence=float(estimate.confidence),
            corners=corners,
            homography=homography,
            in_view=share_in_view(corners, size),
            **details,
        )


@dataclass(frozen=True, eq=False, kw_only=True, slots=True)
class Prediction:
    """Where a plane will be at a time, if it keeps its velocity. The fields are those of a `Result`."""

    time: float
    corners: np.ndarray
    homography: np.ndarray
    pose: Pose | None

    def as_json(self) -> dict[str, Any]:
        record = {"time": self.time, "corners": self.corners.tolist(), "homography": self.homography.tolist()}
        return record | ({} if self.pose is None else {"pose": self.pose.as_json(derived=True)})


def share_in_view(corners: np.ndarray | None, size: tuple[int, int]) -> float:
    """Of the straight-sided quad through some corners, in a picture of (width, height)."""
    if corners is None:
        return 0.0
    if all(-0.5 <= x <= size[0] - 0.5 and -0.5 <= y <= size[1] - 0.5 for x, y in corners.tolist()):
        return 1.0
    # A lens may dent a quad.
    hull = cv2.convexHull(corners.clip(-MAX_REACH_PX, MAX_REACH_PX).astype(np.float32))
    area = cv2.contourArea(hull)
    return round(min(max(area_in_picture(hull, size) / area, 0.0), 1.0), 4) if area else 0.0


def reported_homography(reference_quad: np.ndarray, quad: np.ndarray) -> np.ndarray:
    """Scaled so that h33 is 1 or, where h33 vanishes, so that the largest entry is 1 in size."""
    homography = np.eye(3) if (quad == reference_quad).all() else homography_between(reference_quad, quad)
    largest = np.abs(homography).max()
    return homography / (homography[2, 2] if abs(homography[2, 2]) > MIN_RELATIVE_H33 * largest else largest)
