"""A plane as the user describes it, before it is tracked."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from planetrack.footage.reader import Footage
from planetrack.geometry.quad import checked_quad, signed_area
from planetrack.shot.marks import DrawnHoldout, PointKey
from planetrack.shot.track import check_name
from planetrack.support.errors import InputError
from planetrack.support.outputs import PathLike
from planetrack.support.ranges import Range

DEFAULT_NAME = "plane1"
MAX_PLANES = 64


@dataclass(frozen=True, eq=False)
class Plane:
    """One surface to track. It needs a quad, a key or a picture. All points are in the footage's own pixels."""

    # Four (x, y) corners in order around the target, or the same eight numbers in a row.
    quad: ArrayLike | None = None
    _: KW_ONLY
    name: str = DEFAULT_NAME
    # The frame that the quad is on, and the reference frame. None for the first that is tracked.
    frame: int | None = None
    # Quads on other frames, which the track passes through. Without a quad, the earliest is the reference.
    keys: Mapping[int, ArrayLike] = field(default_factory=dict)
    # In place of a quad: a front view of the target cropped to its edges, as an RGB array or a file.
    picture: ArrayLike | PathLike | None = None
    # The polygon to track, if not the quad: (x, y) points on the same surface, in the reference frame or the picture.
    region: ArrayLike | None = None
    # What to ignore: matte images, sequences or movies, track files, or the names of other planes.
    holdout: PathLike | Sequence[PathLike] = ()
    # The real distances from corner 1 to corner 2 and from corner 1 to corner 4. With a lens, they give a pose.
    plane_size: tuple[float, float] | None = None
    # Keys of one corner or any other point.
    point_keys: Sequence[PointKey] = ()
    # Polygons to ignore.
    drawn_holdouts: Sequence[DrawnHoldout] = ()
    # Stretches to report as lost, each as its first and last frame.
    marked_lost: Sequence[Range] = ()
    # The standard deviation, in frames, of the window that the track is smoothed over.
    smoothing: float | None = None

    def holdouts(self, names: Sequence[str]) -> tuple[Path | str, ...]:
        """Each holdout as another plane's name, if it is one of `names`, or else as a whole path."""
        given = [self.holdout] if isinstance(self.holdout, str | os.PathLike) else self.holdout
        return tuple(each if isinstance(each, str) and each in names else Path(each).absolute() for each in given)


def checked_keys(keys: Mapping[int, ArrayLike], clip: Footage, first: int, last: int | None) -> dict[int, np.ndarray]:
    """Quads by frame, in order, each on a frame that exists from `first` to `last`."""
    checked: dict[int, np.ndarray] = {}
    for frame, corners in keys.items():
        if not isinstance(frame, int | np.integer):
            raise InputError(f"a key's frame must be a whole number, not {frame!r}")
        end = last if last is not None else first if frame == first else clip.last_frame
        if not first <= frame <= end:
            raise InputError(f"there is no frame {frame} to put a quad on: the frames run from {first} to {end}")
        if any(start <= frame <= stop for start, stop in clip.missing_frames()):
            raise InputError(f"frame {frame} is missing from the sequence: put the quad on another")
        try:
            checked[int(frame)] = checked_quad(corners, clip.info.size)
        except InputError as error:
            raise InputError(f"frame {frame}: {error}" if len(keys) > 1 else str(error)) from None
    if len({signed_area(quad) > 0 for quad in checked.values()}) > 1:
        raise InputError("some keys run clockwise and some anticlockwise: give the corners in the same order on each")
    return dict(sorted(checked.items()))


def checked_names(planes: Sequence[Plane]) -> list[str]:
    if not all(isinstance(plane, Plane) for plane in planes):
        raise InputError("each plane must be a Plane, such as Plane(quad, name='screen')")
    names = [check_name(plane.name) for plane in planes]
    if not 1 <= len(names) <= MAX_PLANES or len(set(names)) != len(names):
        raise InputError(f"give from 1 to {MAX_PLANES} planes, each with a name of its own")
    return names
