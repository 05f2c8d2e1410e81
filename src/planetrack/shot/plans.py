"""Plans: tracks that have their keys and settings, checked against the footage, and no results yet."""

import logging
from dataclasses import asdict, replace

import numpy as np

from planetrack.footage.reader import Footage
from planetrack.geometry.homography import homography_between, warp_points
from planetrack.geometry.lens import Lens, distorted, undistorted
from planetrack.geometry.pose_filter import checked_plane_size
from planetrack.geometry.region import checked_polygon
from planetrack.shot.marks import checked_drawings, checked_point_keys, checked_stretches
from planetrack.shot.plane import Plane, checked_keys
from planetrack.shot.smoothing import checked_smoothing
from planetrack.shot.track import Track
from planetrack.support.errors import InputError
from planetrack.support.options import Options

log = logging.getLogger(__name__)

Frames = tuple[int, int | None]  # The first and the last; None for the footage's last.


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
        return first, None  # Reading on is what tells a broken movie from a short one.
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
