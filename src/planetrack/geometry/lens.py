"""A calibrated lens, in OpenCV's and ROS's models.

Undistorted pixels are those of a pinhole camera with the same camera matrix, as from `cv2.undistort`. A plane moves
by a homography only in those.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import ArrayLike

from planetrack.geometry.homography import resizing, warp_points
from planetrack.support.errors import InputError

# How many coefficients each model takes, in OpenCV's order.
MODELS = {"opencv": (0, 4, 5, 8, 12, 14), "fisheye": (4,)}
# A fitted polynomial folds back or explodes outside the picture. Past these slopes it is continued in a straight line.
SLOPE_RANGE = (0.03, 30.0)
# Distortion is smooth: interpolating between points this far apart is off by under 0.01 px.
GRID_STEP_PX = 4
# A calibration fits scaled pictures whose shape differs from its own by up to this share.
MAX_STRETCH = 0.005


@dataclass(frozen=True, kw_only=True)
class Lens:
    size: tuple[int, int]  # (width, height) of the pictures that it describes.
    focal: tuple[float, float]  # (fx, fy) in pixels.
    centre: tuple[float, float]  # (cx, cy), the principal point.
    model: str = "opencv"  # "opencv" is ROS's plumb_bob and rational_polynomial; "fisheye" is its equidistant.
    coefficients: tuple[float, ...] = ()
    estimated: bool = False  # Found from the shot itself, and not calibrated: its focal length may be arbitrary.

    def __post_init__(self) -> None:
        for name, kind in (("size", int), ("focal", float), ("centre", float), ("coefficients", float)):
            object.__setattr__(self, name, tuple(map(kind, np.ravel(getattr(self, name)))))
        if self.model not in MODELS:
            raise InputError(f"unknown lens model {self.model!r}: choose one of {', '.join(MODELS)}")
        if (count := len(self.coefficients)) not in MODELS[self.model]:
            counts = ", ".join(map(str, MODELS[self.model]))
            raise InputError(f"the {self.model} lens model takes {counts} distortion coefficients, not {count}")
        if not np.isfinite([*self.focal, *self.centre, *self.coefficients]).all() or min(*self.focal, *self.size) <= 0:
            raise InputError("a lens's numbers must be finite, and its focal length and size above 0")

    @property
    def matrix(self) -> np.ndarray:
        """The (3, 3) camera matrix."""
        (fx, fy), (cx, cy) = self.focal, self.centre
        return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])

    @property
    def distorts(self) -> bool:
        return self.model == "fisheye" or any(self.coefficients)

    def resized(self, size: tuple[int, int]) -> "Lens":
        """The same lens for scaled copies of its pictures."""
        if size == self.size:
            return self
        scale = np.divide(size, self.size)
        if abs(scale[0] / scale[1] - 1) > MAX_STRETCH:
            raise InputError("the calibration is for {} x {} pictures, but these are {} x {}".format(*self.size, *size))
        centre = warp_points(resizing(*scale), np.array(self.centre))
        return replace(self, size=size, focal=tuple(scale * self.focal), centre=tuple(centre))

    def distort(self, points: ArrayLike) -> np.ndarray:
        """The footage's own pixels from (..., 2) undistorted ones."""
        points = _checked_points(points)
        if not self.distorts:
            return points
        return self._distort_normalised((points - self.centre) / self.focal) * self.focal + self.centre

    def undistort(self, points: ArrayLike) -> np.ndarray:
        """Undistorted pixels from (..., 2) of the footage's own."""
        points = _checked_points(points)
        if not self.distorts:
            return points
        target = (points - self.centre) / self.focal
        (radii, moved, slope), radius = self._profile, _radius(target)
        guess = target / radius * (np.interp(radius, moved, radii) + np.maximum(radius - moved[-1], 0) / slope)
        for _ in range(12):  # Newton's method, from the inverse of the radial part.
            here = self._distort_normalised(guess)
            if not (np.abs(residual := target - here) > 1e-12).any():
                break
            by_x, by_y = ((self._distort_normalised(guess + step) - here) / 1e-7 for step in 1e-7 * np.eye(2))
            move = np.stack([_cross(residual, by_y), _cross(by_x, residual)], -1) / _cross(by_x, by_y)[..., None]
            guess = guess + move * np.minimum(0.2 * _radius(guess) / _radius(move), 1)
        return guess * self.focal + self.centre

    def undistorted_pixels(self) -> np.ndarray:
        """(H, W, 2) float32: where each of the footage's pixels lies once undistorted."""
        return pixel_map(self.undistort, self.size)

    @cached_property
    def _profile(self) -> tuple[np.ndarray, np.ndarray, float]:
        """Radii before and after the lens, in focal lengths, as far as the model behaves; and its slope there."""
        radii = np.tan(np.linspace(0, 1.5, 3000))
        with np.errstate(all="ignore"):
            moved = radii * self._gain(np.maximum(radii, 1e-12))
        slopes = np.diff(moved) / np.diff(radii)
        count = max(int(np.append((slopes > SLOPE_RANGE[0]) & (slopes < SLOPE_RANGE[1]), False).argmin()), 1)
        return radii[: count + 1], moved[: count + 1], float(slopes[count - 1])

    def _gain(self, radius: np.ndarray) -> np.ndarray:
        k = self._padded
        if self.model == "fisheye":
            angle = np.arctan(radius)
            return angle * np.polyval([k[3], k[2], k[1], k[0], 1], angle**2) / radius
        return np.polyval([k[4], k[1], k[0], 1], radius**2) / np.polyval([k[7], k[6], k[5], 1], radius**2)

    @property
    def _padded(self) -> tuple[float, ...]:
        return (*self.coefficients, *[0.0] * (14 - len(self.coefficients)))

    def _distort_normalised(self, points: np.ndarray) -> np.ndarray:
        """The distortion itself, in focal lengths from the principal point."""
        (radii, _, slope), radius = self._profile, _radius(points)
        held = np.minimum(radius, radii[-1])
        near = points * (held / radius)
        moved = near * self._gain(held) + slope * (points - near)
        if self.model == "fisheye":
            return moved
        k, square = self._padded, held**2
        tangential = np.array([k[3], k[2]])
        moved += 2 * near * (near @ tangential)[..., None] + square * tangential
        moved += square * (np.array([k[8], k[10]]) + square * np.array([k[9], k[11]]))
        return warp_points(_sensor_tilt(k[12], k[13]), moved) if any(k[12:]) else moved


def pixel_map(function: Callable[[np.ndarray], np.ndarray], size: tuple[int, int]) -> np.ndarray:
    """(H, W, 2) float32: a smooth function of (..., 2) points at every pixel of a picture, as `cv2.remap` takes it."""
    step = GRID_STEP_PX
    x, y = (np.arange(-1, side // step + 2) * step + (step - 1) / 2 for side in size)
    coarse = function(np.stack(np.meshgrid(x, y), -1)).astype(np.float32)
    fine = cv2.resize(coarse, None, fx=step, fy=step, interpolation=cv2.INTER_LINEAR)
    return np.ascontiguousarray(fine[step : step + size[1], step : step + size[0]])


def undistorted(lens: Lens | None, points: np.ndarray) -> np.ndarray:
    return points if lens is None else lens.undistort(points)


def distorted(lens: Lens | None, points: np.ndarray) -> np.ndarray:
    return points if lens is None else lens.distort(points)


def _checked_points(points: ArrayLike) -> np.ndarray:
    with suppress(ValueError):  # Rows of several lengths.
        if (array := np.asarray(points)).dtype.kind in "fiu" and array.shape[-1:] == (2,):
            return array
    raise InputError("give the points as (x, y) pairs of numbers")


def _radius(points: np.ndarray) -> np.ndarray:
    return np.maximum(np.hypot(points[..., :1], points[..., 1:]), 1e-12)


def _cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def _sensor_tilt(about_x: float, about_y: float) -> np.ndarray:
    turn = cv2.Rodrigues(np.array([0, -about_y, 0.0]))[0] @ cv2.Rodrigues(np.array([-about_x, 0, 0.0]))[0]
    return np.array([[turn[2, 2], 0, -turn[0, 2]], [0, turn[2, 2], -turn[1, 2]], [0, 0, 1]]) @ turn
