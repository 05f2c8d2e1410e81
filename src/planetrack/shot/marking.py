"""Adding clicks and shapes to a track. Each function returns a new one."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from planetrack.geometry.homography import quad_from_square, warp_points
from planetrack.geometry.lens import distorted, undistorted
from planetrack.shot.edits import quad_at
from planetrack.shot.marks import MatteClick, Shape, check_name
from planetrack.shot.track import Track
from planetrack.support.errors import InputError

MAX_SHAPE_POINTS = 1000


def with_click(track: Track, frame: int, position: ArrayLike, *, in_front: bool) -> Track:
    """Say that a pixel of a frame is on something in front of the plane, or else on its surface."""
    quad_at(track, frame)
    point = np.asarray(position, float)
    if point.shape != (2,) or not ((point >= -0.5) & (point <= np.array(track.footage.size) - 0.5)).all():
        raise InputError("a click is one x and y inside the picture, which is {} x {}".format(*track.footage.size))
    click = MatteClick(frame=frame, position=(float(point[0]), float(point[1])), in_front=in_front)
    others = (each for each in track.matte_clicks if (each.frame, each.position) != (frame, click.position))
    return replace(track, matte_clicks=(*others, click))


def with_shape(track: Track, name: str, frame: int, positions: ArrayLike) -> Track:
    """Fix a polygon to the plane, given its corners in one frame. It replaces any of that name."""
    points: np.ndarray = np.asarray(positions, float).ravel()
    if len(points) % 2 or not 3 <= len(points) // 2 <= MAX_SHAPE_POINTS or not np.isfinite(points).all():
        raise InputError(f"a shape is from 3 to {MAX_SHAPE_POINTS} pairs of x and y")
    square_from_frame, points = np.linalg.inv(quad_from_square(quad_at(track, frame))), points.reshape(-1, 2)
    points = undistorted(track.lens, points)
    if (points @ square_from_frame[2, :2] + square_from_frame[2, 2]).min() <= 0:
        raise InputError(f"the shape {name!r} reaches past the plane's horizon")
    if np.linalg.matrix_rank(points - points[0], 0.5) < 2:
        raise InputError(f"the shape {name!r} has no area")
    shape = Shape(name=check_name(name), places=tuple(map(tuple, warp_points(square_from_frame, points).tolist())))
    return replace(track, shapes=(*(each for each in track.shapes if each.name != name), shape))


def shape_named(track: Track, name: str) -> Shape:
    for shape in track.shapes:
        if shape.name == name:
            return shape
    names = ", ".join(repr(shape.name) for shape in track.shapes) or "none: add one with `planetrack mark`"
    raise InputError(f"{track.name!r} has no shape {name!r}. It has {names}")


def shape_positions(track: Track, shape: Shape, corners: np.ndarray) -> np.ndarray:
    """(N, 2) pixels, in a frame where the plane has these corners."""
    frame_from_square = quad_from_square(undistorted(track.lens, corners))
    return distorted(track.lens, warp_points(frame_from_square, np.array(shape.places)))
