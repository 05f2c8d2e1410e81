"""Where a rectangle of known size stands before a calibrated camera.

The camera's axes are OpenCV's: x right, y down, z forwards. The plane's origin is the rectangle's centre; x runs from
corner 1 to corner 2, y from corner 1 to corner 4, and z is their cross product.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

# How far a hand-held camera's rate of turn may change, which is the error of a prediction at constant velocity.
RATE_CHANGE_RAD_S = 0.2


@dataclass(frozen=True, eq=False, slots=True)
class Pose:
    """A point p of the plane lies at `rotation @ p + translation` in the camera's axes. The arrays are read-only."""

    rvec: np.ndarray  # (3,) the rotation as OpenCV's Rodrigues vector.
    translation: np.ndarray  # (3,) in the unit of the plane's size.
    # (6, 6) of the translation, then of a small turn about the camera's axes in radians: the order that ROS uses.
    covariance: np.ndarray
    # Root mean square distance from the tracked corners to the projected ones, in undistorted pixels.
    # None for a predicted pose, and in track files that were saved without it.
    reprojection_error_px: float | None = None
    velocity: np.ndarray | None = None  # (6,) per second, in the covariance's order. Only from timed live images.

    def __post_init__(self) -> None:
        for name in ("rvec", "translation", "covariance", "velocity"):
            if (values := getattr(self, name)) is not None:
                object.__setattr__(self, name, read_only(values))

    @property
    def rotation(self) -> np.ndarray:
        """(3, 3)."""
        return cv2.Rodrigues(self.rvec)[0]

    @property
    def matrix(self) -> np.ndarray:
        """(4, 4) from the plane's axes to the camera's. Its inverse is the camera's pose in the plane's axes."""
        return np.vstack([np.column_stack([self.rotation, self.translation]), [0, 0, 0, 1]])

    @property
    def quaternion(self) -> np.ndarray:
        """(4,) the rotation as x, y, z, w, which is the order of ROS and SciPy."""
        half_angle = np.linalg.norm(self.rvec) / 2
        return np.append(self.rvec / 2 * np.sinc(half_angle / np.pi), np.cos(half_angle))

    @property
    def camera_position(self) -> np.ndarray:
        """(3,) the camera's centre, in the plane's axes."""
        return -self.rotation.T @ self.translation

    def after(self, seconds: float) -> "Pose":
        """The pose this much later at constant velocity, with a covariance that has grown to match."""
        step = np.zeros(6) if self.velocity is None else seconds * self.velocity
        spread = RATE_CHANGE_RAD_S * seconds * np.repeat([np.linalg.norm(self.translation), 1], 3)
        return replace(
            self,
            rvec=cv2.Rodrigues(cv2.Rodrigues(step[3:])[0] @ self.rotation)[0].ravel(),
            translation=self.translation + step[:3],
            covariance=self.covariance + np.diag(spread**2),
            reprojection_error_px=None,
        )

    def as_json(self, *, derived: bool = False) -> dict[str, object]:
        """As in the track file. With `derived`, also the matrix, the quaternion and the velocity."""
        names = ["rvec", "translation", "covariance", "reprojection_error_px"]
        names += ["matrix", "quaternion", "velocity"] * derived
        return {name: np.asarray(value).tolist() for name in names if (value := getattr(self, name)) is not None}


def read_only(values: np.ndarray) -> np.ndarray:
    array = np.array(values, dtype=float)
    array.flags.writeable = False
    return array
