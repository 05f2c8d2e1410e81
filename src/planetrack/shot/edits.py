"""Changes to a track that need no tracking. Each gives a whole track, in which some frames may wait to be tracked."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from planetrack.footage.reader import Footage
from planetrack.geometry.homography import UNIT_SQUARE, homography_between, quad_from_square, warp_points
from planetrack.geometry.lens import distorted, undistorted
from planetrack.geometry.quad import checked_quad, corner_error, is_view_of
from planetrack.geometry.region import checked_polygon
from planetrack.shot.assembly import assembled, keys_of, points_of
from planetrack.shot.key_fit import through_points
from planetrack.shot.marks import (
    Point,
    PointKey,
    checked_drawings,
    checked_point_keys,
    checked_smoothing,
    checked_stretches,
)
from planetrack.shot.plane import checked_keys, rebased
from planetrack.shot.repair import FAR_PX, contradicts
from planetrack.shot.samples import Samples, as_unknown, is_waiting, moved_on_plane, places_in, samples_of
from planetrack.shot.track import Track, checked_track, saved_options
from planetrack.support.errors import InputError
from planetrack.support.options import Options
from planetrack.support.ranges import Range
from planetrack.trackers.base import given

# Until a key that contradicts the track has been tracked from, this many frames on each side of it are in doubt.
DOUBTED_FRAMES = 12
CHECKS: dict[str, Any] = {
    "region": lambda polygon: None if polygon is None else checked_polygon(polygon),
    "holdouts": tuple,
    "drawn_holdouts": checked_drawings,
    "marked_lost": checked_stretches,
    "smoothing": checked_smoothing,
    "lens": lambda lens: lens,
}


def pending_keys(track: Track) -> set[int]:
    """The frames of the keys that may have yet to be tracked from."""
    waiting = {result.frame for result in track if is_waiting(result)}
    return {frame for frame in (*track.keys, *points_of(track)) if waiting & {frame - 1, frame + 1}}


def tracking_settings(track: Track) -> object:
    """The settings that affect the measurements, besides the keys, as a value that can be compared."""
    region = None if track.region is None else track.region.tolist()
    return replace(saved_options(track), fill_gaps=0), region, track.holdouts, track.drawn_holdouts, track.lens


def with_keys(
    track: Track,
    clip: Footage,
    add: Mapping[int, ArrayLike] | None = None,
    remove: Iterable[int] = (),
    points: Iterable[PointKey] = (),
) -> Track:
    """With whole keys added or moved, all the keys of some frames removed, and then keys of single points added."""
    add, removed, points = dict(add or {}), set(remove), checked_point_keys(points)
    if unknown := removed - track.keys.keys() - points_of(track).keys():
        raise InputError(f"{track.name!r} has no key on frame {min(unknown)}")
    kept = {frame: quad for frame, quad in track.keys.items() if frame not in removed}
    if not (keys := checked_keys(kept | add, clip, clip.info.first_frame, None)):
        raise InputError(f"{track.name!r} must keep at least one key")
    replaced = {(key.frame, key.place) for key in points}
    others = [k for k in track.point_keys if k.frame not in {*removed, *add} and (k.frame, k.place) not in replaced]
    plan = replace(track, keys=keys, point_keys=(*others, *points))
    if track.reference_frame not in keys:
        region = None if track.region is None else undistorted(track.lens, track.region)
        plan = rebased(plan, min(keys), keys_of(track)[track.reference_frame], region)
    samples = {frame: replace(each, doubted=False) for frame, each in samples_of(track).items()}
    plan = _with_points_checked(plan, samples, {key.frame for key in points})
    changed = {f for f, quad in plan.keys.items() if not np.array_equal(track.keys.get(f, ()), quad)}

    new = keys_of(plan)
    for frame in changed | (removed - new.keys()):
        samples |= _moved_with_key(samples, frame, new)
    lifted = [each for each in track.marked_lost if any(each[0] <= frame <= each[1] for frame in changed)]
    plan = replace(plan, marked_lost=tuple(each for each in plan.marked_lost if each not in lifted))
    span = range(min([*samples, *new]), max([*samples, *new]) + 1)
    unknown = {f for f in span if f not in samples or any(first <= f <= last for first, last in lifted)}
    samples |= as_unknown(samples, unknown, new)
    return _with_doubted_frames(plan, samples, pending_keys(track) | changed | {key.frame for key in points})


def with_settings(track: Track, **changes: Any) -> Track:
    """With other `CHECKS` fields, or other options. What was measured stays."""
    options = {field.name: changes.pop(field.name) for field in fields(Options) if field.name in changes}
    if unknown := changes.keys() - CHECKS.keys():
        raise InputError(f"a track has no setting called {min(unknown)!r}")
    settings = {**track.settings, **asdict(replace(saved_options(track), **options))} if options else track.settings
    plan = replace(track, settings=settings, **{name: CHECKS[name](value) for name, value in changes.items()})
    if plan.lens is None:
        plan = replace(plan, plane_size=None)
    return assembled(plan, samples_of(plan))


def without_results(track: Track, stretch: Range) -> Track:
    """With a stretch that waits to be tracked again."""
    samples, [(first, last)] = samples_of(track), checked_stretches([stretch])
    if not (frames := [frame for frame in samples if first <= frame <= last]):
        raise InputError("frames {} to {} are not in the track, which runs from {} to {}".format(*stretch, *track.span))
    return assembled(track, samples | as_unknown(samples, frames, keys_of(track)))


def with_samples(track: Track, found: Samples) -> Track:
    """With what a stopped run had found, where the track has nothing. Frames that it had already keep their results."""
    samples, keys = samples_of(track), keys_of(track)
    found = {frame: each for frame, each in found.items() if frame not in samples or samples[frame].is_unknown}
    if not found:
        return track
    samples |= found
    samples |= as_unknown(samples, set(range(min(samples), max(samples))) - samples.keys(), keys)
    return _with_doubted_frames(replace(track, partial=True), samples, found.keys() & {*keys, *points_of(track)})


def move_quad(track: Track, frame: int, quad: ArrayLike) -> Track:
    """A track that reports another quad of the same plane in every frame, given its corners on one. Nothing is tracked.

    The old quad becomes the region, unless there is one, so that tracking again follows the same surface.
    """
    old = quad_at(checked_track(track), frame)
    new = undistorted(track.lens, checked_quad(quad, track.footage.size))
    places = places_in(old, new)
    keys = {at: warp_points(quad_from_square(key), places) for at, key in keys_of(track).items()}
    if not is_view_of(new, old) or not all(is_view_of(key, old) for key in keys.values()):
        raise InputError("the quad must stay on the plane, short of its horizon, with its corners in the same order")

    def replaced(points: Iterable[Point]) -> tuple[Point, ...]:
        return tuple((u, v) for u, v in places_in(places, np.array(list(points), float)).tolist())

    width, height = np.hypot(*((places[[1, 3]] - places[0]) * (track.plane_size or 1)).T).tolist()
    plan = replace(
        track,
        keys={at: distorted(track.lens, key) for at, key in keys.items()},
        region=track.keys[track.reference_frame] if track.region is None else track.region,
        plane_size=track.plane_size and (width, height),
        point_keys=tuple(replace(key, place=replaced([key.place])[0]) for key in track.point_keys),
        shapes=tuple(replace(shape, places=replaced(shape.places)) for shape in track.shapes),
    )
    samples = samples_of(track)
    return assembled(
        plan, {at: replace(it, estimate=moved_on_plane(it.estimate, places)) for at, it in samples.items()}
    )


def point_key(track: Track, frame: int, point: ArrayLike, position: ArrayLike) -> PointKey:
    """The key which says that what the track puts at `point` in a frame belongs at `position`."""
    points = undistorted(track.lens, np.array([point], float))
    [place] = places_in(quad_at(checked_track(track), frame), points).round(9).tolist()
    return checked_point_keys([PointKey(frame=frame, place=place, position=np.asarray(position, float).tolist())])[0]


def corner_key(frame: int, corner: float, position: ArrayLike) -> PointKey:
    """A key of one corner alone, counted from 1."""
    if corner not in (1, 2, 3, 4):
        raise InputError(f"a corner is 1, 2, 3 or 4, not {corner:g}")
    place = UNIT_SQUARE[int(corner) - 1].tolist()
    return checked_point_keys([PointKey(frame=frame, place=place, position=np.asarray(position, float).tolist())])[0]


def in_reference(track: Track, quad: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Where points on the plane, in a frame that has this quad, are in the reference frame."""
    reference_from_frame = homography_between(undistorted(track.lens, quad), keys_of(track)[track.reference_frame])
    return distorted(track.lens, warp_points(reference_from_frame, undistorted(track.lens, points)))


def quad_at(track: Track, frame: int) -> np.ndarray:
    """The track's quad in a frame, undistorted."""
    if (corners := track.at(frame).corners) is None:
        raise InputError(f"the plane is lost in frame {frame}: key all four corners there, or use another frame")
    return undistorted(track.lens, corners)


def _with_points_checked(plan: Track, samples: Samples, frames: set[int]) -> Track:
    """Refuse new points that would fold the quad. On a frame with a whole key, they move that key."""
    keys, whole, keyed_points = dict(plan.keys), keys_of(plan), points_of(plan)
    for frame in frames:
        shown = whole[frame] if frame in whole else quad_at(plan, frame)
        if (quad := through_points(shown, keyed_points[frame])) is None:
            raise InputError(f"the points on frame {frame} would fold the quad: key all four corners there")
        if frame in whole:
            keys[frame] = distorted(plan.lens, quad)
        elif samples[frame].estimate.quad is None:
            raise InputError(f"the plane was not found in frame {frame}: key all four corners there")
    return replace(plan, keys=keys, point_keys=tuple(key for key in plan.point_keys if key.frame not in keys))


def _moved_with_key(samples: Samples, key: int, keys: dict[int, np.ndarray]) -> Samples:
    """The frames that were tracked from a key. They move with it, or are unknown if it has gone or moved far."""
    own = {frame: each for frame, each in samples.items() if each.key == key}
    old = own[key].estimate.quad if key in own else None
    if key not in keys or old is None or corner_error(old, keys[key]) > FAR_PX:
        return as_unknown(samples, own, keys)
    # The move fades towards the frames of other keys, so that it leaves no step.
    seams = sorted({key, *(frame for frame, each in samples.items() if frame not in own and each.is_tracked)})
    shares = np.interp(list(own), seams, np.equal(seams, key))[:, None, None]
    places = UNIT_SQUARE + shares * (places_in(old, keys[key]) - UNIT_SQUARE)
    moved = {
        frame: replace(each, estimate=moved_on_plane(each.estimate, at))
        for (frame, each), at in zip(own.items(), places, strict=True)
    }
    return moved | {key: replace(own[key], estimate=given(keys[key]))}


def _with_doubted_frames(plan: Track, samples: Samples, frames: Iterable[int]) -> Track:
    """The track, with the frames in doubt around those of these keys that contradict it."""
    keys, keyed_points = keys_of(plan), points_of(plan)
    for key in {*keys, *keyed_points} & {*frames} & samples.keys():
        quad = keys[key] if key in keys else through_points(samples[key].estimate.quad, keyed_points[key])
        if quad is not None and contradicts(quad, samples[key]):
            for frame in samples.keys() & range(key - DOUBTED_FRAMES, key + DOUBTED_FRAMES + 1):
                samples[frame] = replace(samples[frame], doubted=True)
    return assembled(plan, samples)
