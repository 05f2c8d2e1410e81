"""A plane as the user describes it, and its plan: a `Track` with checked keys and settings, and no results yet."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from planetrack.footage.reader import Footage
from planetrack.geometry.homography import homography_between, warp_points
from planetrack.geometry.lens import Lens, distorted, undistorted
from planetrack.geometry.pose_filter import checked_plane_size
from planetrack.geometry.quad import checked_quad, signed_area
from planetrack.geometry.region import checked_polygon
from planetrack.shot.marks import (
    DrawnHoldout,
    PointKey,
    check_name,
    checked_drawings,
    checked_point_keys,
    checked_smoothing,
    checked_stretches,
)
from planetrack.shot.track import Track
from planetrack.support.errors import InputError
from planetrack.support.options import Options
from planetrack.support.outputs import PathLike
from planetrack.support.ranges import Range

log = logging.getLogger(__name__)

Frames = tuple[int, int | None]  # The first and the last; None for the footage's last.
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


def checked_range(frames: tuple[int | None, int | None], clip: Footage) -> Frames:
    if not isinstance(frames, tuple | list | np.ndarray) or len(frames) != 2:
        raise InputError(f"give the frames as a pair, (first, last), not {frames!r:.40}")
    start = clip.info.first_frame
    first, last = start if frames[0] is None else frames[0], frames[1]
    if last is not None and last < first:
        raise InputError(f"frames {first} to {last} run backwards: give the earlier one first")
    if first != start and not start <= first <= clip.last_frame:
        raise InputError(f"there is no frame {first}: the footage runs from {start} to {clip.last_frame}")
    if last is not None and last > clip.last_frame:
        log.warning("the footage ends at frame %d, so the range stops there and not at %d", clip.last_frame, last)
        return first, None  # Reading to the end reports a movie that is broken, and not just short.
    return first, last


def plan_of(plane: Plane, names: list[str], clip: Footage, span: Frames, lens: Lens | None, options: Options) -> Track:
    """A plane that starts from a picture has no reference frame yet."""
    keys, reference = dict(plane.keys), span[0] if plane.frame is None else plane.frame
    try:
        if plane.picture is not None and (plane.quad is not None or plane.frame is not None):
            raise InputError("give either a quad on a frame or a picture of the target, not both")
        if plane.quad is not None:
            if reference in keys:
                raise InputError(f"frame {reference} has both the quad and a key")
            keys[reference] = plane.quad
        elif plane.picture is None and (not keys or (plane.frame is not None and plane.frame not in keys)):
            raise InputError("give a quad, a key or a picture of the target")
        checked, points = checked_keys(keys, clip, *span), checked_point_keys(plane.point_keys)
        for key in points:
            if not span[0] <= key.frame <= (clip.last_frame if span[1] is None else span[1]):
                raise InputError(f"frame {key.frame} has a point's key, but is not among those to track")
        return Track(
            name=plane.name,
            footage=clip.info,
            settings=asdict(options),
            reference_frame=min(checked) if checked and plane.quad is None and plane.frame is None else int(reference),
            keys=checked,
            results=(),
            lens=lens,
            plane_size=checked_plane_size(plane.plane_size, lens),
            region=None if plane.region is None else checked_polygon(plane.region),
            holdouts=plane.holdouts(names),
            point_keys=points,
            drawn_holdouts=checked_drawings(plane.drawn_holdouts),
            marked_lost=checked_stretches(plane.marked_lost),
            smoothing=checked_smoothing(plane.smoothing),
        )
    except InputError as error:
        raise InputError(f"{plane.name}: {error}" if len(names) > 1 else str(error)) from None


def rebased(plan: Track, frame: int, quad: np.ndarray, region: np.ndarray | None) -> Track:
    """The plan with another key as its reference. `region` lies beside `quad`, both undistorted."""
    if region is not None:
        key_from_old = homography_between(quad, undistorted(plan.lens, plan.keys[frame]))
        region = distorted(plan.lens, warp_points(key_from_old, region))
    return replace(plan, reference_frame=frame, region=region)
