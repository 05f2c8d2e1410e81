"""Where a rectangle of known size stands before a calibrated camera.

The camera's axes are OpenCV's: x right, y down, z forwards. The plane's origin is the rectangle's centre; x runs from
corner 1 to corner 2, y from corner 1 to corner 4, and z is their cross product.
"""

from dataclasses import dataclass

import cv2
import numpy as np


@dataclass(frozen=True, eq=False, slots=True)
class Pose:
    """A point p of the plane lies at `rotation @ p + translation` in the camera's axes."""

    rvec: np.ndarray  # (3,) the rotation as OpenCV's Rodrigues vector.
    translation: np.ndarray  # (3,) in the unit of the plane's size.
    # (6, 6) of the translation, then of a small turn about the camera's axes in radians: the order that ROS uses.
    covariance: np.ndarray

    def __post_init__(self) -> None:
        for name in self.__slots__:
            object.__setattr__(self, name, read_only(getattr(self, name)))

    @property
    def rotation(self) -> np.ndarray:
        """(3, 3)."""
        return cv2.Rodrigues(self.rvec)[0]

    @property
    def camera_position(self) -> np.ndarray:
        """(3,) the camera's centre, in the plane's axes."""
        return -self.rotation.T @ self.translation


def read_only(values: np.ndarray) -> np.ndarray:
    array = np.array(values, dtype=float)
    array.flags.writeable = False
    return array
