"""One plane's way through a clip: the legs that its keys call for, and the track that they add up to."""

import logging
from dataclasses import replace
from itertools import pairwise

import numpy as np

from planetrack.geometry.lens import undistorted
from planetrack.geometry.pose import Pose
from planetrack.geometry.pose_filter import PoseFilter
from planetrack.geometry.region import in_square
from planetrack.shot.blend import blended
from planetrack.shot.gaps import bridged
from planetrack.shot.leg import Leg, Sample, Samples
from planetrack.shot.track import Track
from planetrack.trackers.base import LOST, Estimate, Status, given
from planetrack.trackers.result import Result

log = logging.getLogger(__name__)

# Chi-squared, with two degrees of freedom, that the corners should not usually exceed against their pose.
MAX_POSE_MISFIT = 25.0

Span = tuple[int | None, int | None]  # The keys on either side of some frames; None past the outer ones.


class Itinerary:
    """What is left to do for a plane.

    Args:
        plan: The track to be, with its keys and settings but no results.
        frames: The first and last frame to track; None for the footage's last.
        old: The same plane under other keys. Whatever lies between the same keys is taken from it.
    """

    def __init__(self, plan: Track, frames: tuple[int, int | None], old: Track | None = None) -> None:
        self.plan = plan
        self.keys = {frame: undistorted(plan.lens, quad) for frame, quad in sorted(plan.keys.items())}
        self._reference = self.keys[plan.reference_frame]
        self.region = None if plan.region is None else in_square(self._reference, undistorted(plan.lens, plan.region))
        self.legs: list[Leg] = []  # Those that must be tracked.
        self._old = {} if old is None else _samples_of(old)
        self._spans: list[tuple[Span, list[Samples]]] = []
        old_spans = [] if old is None else list(pairwise([None, *sorted(old.keys), None]))
        kept = {None} | {f for f, quad in plan.keys.items() if old and np.array_equal(old.keys.get(f, ()), quad)}
        for before, after in pairwise([None, *self.keys, None]):
            if (before, after) in old_spans and {before, after} <= kept:
                continue
            legs = []
            if before is not None:
                known = (before, None) in old_spans and before in kept
                legs.append(self._leg(before, 1, frames[1] if after is None else after, known))
            if after is not None and after != frames[0]:
                known = (None, after) in old_spans and after in kept
                legs.append(self._leg(after, -1, frames[0] if before is None else before, known))
            self._spans.append(((before, after), legs))

    def track(self) -> Track:
        """The track as far as its legs got."""
        samples = dict(self._old)
        for (before, after), legs in self._spans:
            if before is not None and after is not None:
                samples |= {frame: leg[frame] for leg in legs for frame in (before, after) if frame in leg}
                samples |= blended(legs[0], legs[1], before, after)
            elif legs:
                samples |= legs[0]
        samples |= {f: Sample(given(quad), samples.get(f, Sample(LOST)).time) for f, quad in self.keys.items()}
        samples = {frame: samples.get(frame, Sample(LOST)) for frame in range(min(samples), max(samples) + 1)}
        if longest := self.plan.settings.get("fill_gaps"):
            samples |= bridged(samples, int(longest))
        poses = self._poses(samples)
        return replace(self.plan, results=tuple(self.result(f, each, poses.get(f)) for f, each in samples.items()))

    def _leg(self, key: int, step: int, end: int | None, known: bool) -> Samples:
        """A leg's samples, to be filled in. If it is `known`, the old track ran from this key with no other ahead."""
        if known:
            return self._old
        self.legs.append(Leg(self.plan.name, key, step, end))
        return self.legs[-1].samples

    def result(self, frame: int, sample: Sample, pose: Pose | None = None) -> Result:
        details = {"revised": sample.revised, "filled": sample.filled, "pose": pose}
        result = Result.from_estimate(
            sample.estimate,
            self._reference,
            frame,
            sample.time,
            size=self.plan.footage.size,
            lens=self.plan.lens,
            **details,
        )
        return (
            replace(result, corners=self.plan.keys[frame]) if frame in self.keys and result.confidence == 1 else result
        )

    def _poses(self, samples: Samples) -> dict[int, Pose | None]:
        """There and back again, so that every pose gains from what the whole clip shows."""
        if self.plan.lens is None or self.plan.plane_size is None:
            return {}
        poses, misfits = {}, []
        solver = PoseFilter(self.plan.lens, self.plan.plane_size, self._reference)
        for frame in [*samples, *reversed(samples)]:
            estimate = samples[frame].estimate
            poses[frame] = solver.update(estimate.quad, estimate.confidence)
            if estimate.status is Status.TRACKED:
                misfits.append(solver.misfit)
        if np.median(misfits) > MAX_POSE_MISFIT:
            log.warning(
                "the corners of %r fit no pose well: check the plane's size and the calibration", self.plan.name
            )
        return poses


def _samples_of(track: Track) -> Samples:
    """What was measured: bridged frames are lost again."""
    samples = {}
    for result in track:
        if result.corners is None or result.filled:
            samples[result.frame] = Sample(LOST, result.time)
        else:
            estimate = Estimate(result.status, undistorted(track.lens, result.corners), result.confidence)
            samples[result.frame] = Sample(estimate, result.time, result.revised)
    return samples
