"""Building a track's results from its measurements, keys, marks and smoothing. It needs no footage.

Each frame keeps its measurement beside its result, so a key, a mark or smoothing can be changed or taken back exactly.
"""

import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from planetrack.geometry.lens import distorted, undistorted
from planetrack.geometry.pose import Pose
from planetrack.geometry.pose_filter import PoseFilter
from planetrack.shot.key_fit import KeyedPoints, through_keys
from planetrack.shot.samples import Sample, Samples, as_unknown
from planetrack.shot.smoothing import bridged, smoothed
from planetrack.shot.track import Track
from planetrack.trackers.base import LOST, Estimate
from planetrack.trackers.result import Result

log = logging.getLogger(__name__)


def keys_of(track: Track) -> dict[int, np.ndarray]:
    """The whole keys' quads by frame, undistorted and in order."""
    return {frame: undistorted(track.lens, quad) for frame, quad in sorted(track.keys.items())}


def points_of(track: Track) -> dict[int, KeyedPoints]:
    """The keys of single points, by frame and undistorted."""
    keyed_points = {}
    for frame in sorted({key.frame for key in track.point_keys}):
        own = [key for key in track.point_keys if key.frame == frame]
        positions = undistorted(track.lens, np.array([key.position for key in own], float))
        keyed_points[frame] = np.array([key.place for key in own], float), positions
    return keyed_points


def marked_frames(track: Track, first: int, last: int) -> set[int]:
    """The frames from `first` to `last` that the user marked as lost."""
    return {frame for start, end in track.marked_lost for frame in range(max(start, first), min(end, last) + 1)}


def assembled(plan: Track, samples: Samples) -> Track:
    """The plan, with a result for every frame from the first of its samples and keys to the last."""
    keys = keys_of(plan)
    first, last = min([*samples, *keys]), max([*samples, *keys])
    samples = {frame: samples.get(frame, Sample(LOST)) for frame in range(first, last + 1)}
    keyed_points = {frame: each for frame, each in points_of(plan).items() if frame in samples}
    marked = marked_frames(plan, first, last)
    shown = {frame: LOST if frame in marked else sample.estimate for frame, sample in samples.items()}
    shown = through_keys(smoothed(shown, plan.smoothing) if plan.smoothing else shown, keys, keyed_points)
    doubted = {frame: Sample(shown[frame]) for frame, sample in samples.items() if sample.doubted}
    shown |= {frame: each.estimate for frame, each in as_unknown(doubted, doubted.keys() - keys - marked, keys).items()}
    filled = bridged(shown, int(plan.settings.get("fill_gaps") or 0))
    shown |= filled
    poses, results = _poses(plan, shown), []
    for frame, sample in samples.items():
        result = result_of(
            plan,
            frame,
            shown[frame],
            sample.time,
            revised=sample.revised or frame in filled,
            filled=frame in filled,
            pose=poses.get(frame),
            from_key=sample.key if len(keys) + len(keyed_points) > 1 else None,
            measured=_measured(plan, sample.estimate, LOST if frame in filled else shown[frame]),
        )
        results.append(replace(result, corners=plan.keys[frame]) if frame in keys else result)
    return replace(plan, results=tuple(results))


def result_of(plan: Track, frame: int, estimate: Estimate, time: float | None, **details: Any) -> Result:
    reference = undistorted(plan.lens, plan.keys[plan.reference_frame])
    return Result.from_estimate(estimate, reference, frame, time, size=plan.footage.size, lens=plan.lens, **details)


def _measured(plan: Track, seen: Estimate, shown: Estimate) -> Estimate | None:
    """The measurement in the footage's own pixels, or None if the frame reports it unchanged."""
    if seen.quad is None:
        return None if shown.quad is None else seen
    is_shown = shown.quad is not None and seen.confidence == shown.confidence and (seen.quad == shown.quad).all()
    return None if is_shown else replace(seen, quad=distorted(plan.lens, seen.quad))


def _poses(plan: Track, shown: Mapping[int, Estimate]) -> dict[int, Pose | None]:
    """Filtered forwards and then backwards, so that every pose uses the whole clip."""
    if plan.lens is None or plan.plane_size is None:
        return {}
    poses, problems = {}, {}
    solver = PoseFilter(plan.lens, plan.plane_size, keys_of(plan)[plan.reference_frame])
    for frame in [*shown, *reversed(list(shown))]:
        estimate = shown[frame]
        poses[frame] = solver.update(estimate.quad if estimate.confidence else None, estimate.confidence)
        problems[frame] = solver.problem
    for problem, count in Counter(filter(None, problems.values())).most_common(1):
        log.warning("%r has no pose in %d of %d frames: %s", plan.name, count, len(shown), problem)
    return poses
