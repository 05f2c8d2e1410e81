"""What the tracker measured in each frame, before keys, smoothing and marks are applied."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from planetrack.geometry.homography import quad_from_square, warp_points
from planetrack.geometry.lens import undistorted
from planetrack.geometry.quad import is_view_of, share_in_picture
from planetrack.shot.track import Track
from planetrack.trackers.base import LOST, Estimate, Status
from planetrack.trackers.result import Result


@dataclass(frozen=True, eq=False, slots=True)
class Sample:
    """One frame's measurement."""

    estimate: Estimate  # In undistorted pixels.
    time: float | None = None
    revised: bool = False
    key: int | None = None  # The frame of the key that it was tracked from.
    doubted: bool = False  # A key nearby contradicts it, and has not been tracked from yet.
    advantage: float = 0.0  # Its correlation with the reference, less that of the old track's quad: -2 to 2.

    @property
    def is_tracked(self) -> bool:
        return self.estimate.status is Status.TRACKED

    @property
    def is_unknown(self) -> bool:
        """Whether it has yet to be tracked. Its quad is a placeholder."""
        return self.estimate.status is Status.COARSE and self.estimate.confidence == 0


Samples = dict[int, Sample]  # By frame.


def is_waiting(result: Result) -> bool:
    """Whether a frame waits to be tracked."""
    return result.status is Status.COARSE and result.confidence == 0 and not result.filled


def reference_score(sample: Sample, size: tuple[int, int]) -> float:
    """0 to 1: how well a tracked frame would serve as a reference, in a picture of (width, height)."""
    assert sample.estimate.quad is not None
    return round(sample.estimate.confidence * share_in_picture(sample.estimate.quad, size), 2)


def samples_of(track: Track) -> Samples:
    samples = {}
    for result in track:
        seen = result.measured or (
            LOST if result.filled else Estimate(result.status, result.corners, result.confidence)
        )
        samples[result.frame] = Sample(
            seen if seen.quad is None else replace(seen, quad=undistorted(track.lens, seen.quad)),
            result.time,
            result.revised and not result.filled,
            nearest(track.keys, result.frame) if result.from_key is None else result.from_key,
            is_waiting(result),
        )
    return samples


def as_unknown(samples: Samples, frames: Iterable[int], keys: dict[int, np.ndarray]) -> Samples:
    """These frames as unknown: each stays where it was or, if it had no quad, on the nearest key's."""
    unknown = {}
    for frame in frames:
        old = samples.get(frame, Sample(LOST))
        quad = keys[nearest(keys, frame)] if old.estimate.quad is None else old.estimate.quad
        unknown[frame] = Sample(Estimate(Status.COARSE, quad, 0.0), old.time)
    return unknown


def nearest(frames: Iterable[int], frame: int) -> int:
    return min(frames, key=lambda each: abs(each - frame))


def places_in(quad: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Points of a frame as places in a quad's unit square."""
    return warp_points(np.linalg.inv(quad_from_square(quad)), points)


def moved_on_plane(estimate: Estimate, places: np.ndarray) -> Estimate:
    """With its corners at these (4, 2) places. It is lost if they reach past the plane's horizon."""
    if estimate.quad is None:
        return estimate
    quad = warp_points(quad_from_square(estimate.quad), places)
    return replace(estimate, quad=quad) if is_view_of(quad, estimate.quad) else LOST
