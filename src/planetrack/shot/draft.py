"""A plane that is being worked on. It is a valid track at every moment, so it can always be saved."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from planetrack.errors import InputError
from planetrack.footage.reader import Footage
from planetrack.geometry.homography import homography_between, warp_points
from planetrack.geometry.lens import distorted, undistorted
from planetrack.geometry.region import checked_polygon
from planetrack.options import Options
from planetrack.shot.fingerprint import fingerprint_of
from planetrack.shot.plane import Plane, checked_keys
from planetrack.shot.track import Track, check_name, saved_options
from planetrack.trackers.base import LOST, Estimate, Status, given
from planetrack.trackers.result import Result


@dataclass(frozen=True, eq=False)
class Draft:
    """Each edit gives a new draft. A frame that an edit puts out of date stays where it was, `coarse` with a
    confidence of 0, until it is tracked again.
    """

    track: Track
    # The track before its keys were edited, while the frames around them wait to be tracked again.
    base: Track | None = None

    @classmethod
    def placed(cls, clip: Footage, name: str, frame: int, quad: ArrayLike) -> "Draft":
        """A new plane: a track of one frame."""
        settings = asdict(Options())
        empty = Track(
            name=check_name(name), footage=clip.info, settings=settings, reference_frame=frame, keys={}, results=()
        )
        return cls(empty).with_key(clip, frame, quad)

    @property
    def is_tracked(self) -> bool:
        return len(self.track) > 1

    @property
    def stale_frames(self) -> int:
        return sum(each.status is Status.COARSE and each.confidence == 0 and not each.filled for each in self.track)

    @property
    def options(self) -> Options:
        return saved_options(self.track)

    def as_plane(self) -> Plane:
        """What it takes to track it afresh."""
        track = self.track
        details: dict[str, Any] = {"region": track.region, "holdout": track.holdouts, "plane_size": track.plane_size}
        return Plane(name=track.name, frame=track.reference_frame, keys=track.keys, **details)

    def with_key(self, clip: Footage, frame: int, quad: ArrayLike) -> "Draft":
        """Set a key. Until the plane is tracked it has only one, which moves to this frame."""
        keys = {**self.track.keys, frame: quad} if self.is_tracked else {frame: quad}
        return self._rekeyed(clip, checked_keys(keys, clip, clip.info.first_frame, None), frame)

    def without_key(self, clip: Footage, frame: int) -> "Draft":
        if frame not in self.track.keys:
            raise InputError(f"there is no key on frame {frame}")
        if len(self.track.keys) == 1:
            raise InputError("a plane must keep one key: delete the plane instead")
        return self._rekeyed(clip, {at: quad for at, quad in self.track.keys.items() if at != frame}, frame)

    def with_region(self, frame: int, polygon: ArrayLike | None) -> "Draft":
        """Track a polygon, drawn on any frame that has the plane. None goes back to the quad."""
        track, region = self.track, None
        if polygon is not None:
            if (quad := track.at(frame).corners) is None:
                raise InputError(f"the plane is lost in frame {frame}: draw the region on another")
            region = _carried(track, checked_polygon(polygon), quad, track.keys[track.reference_frame])
        return Draft(_outdated(replace(track, region=region)))

    def with_settings(self, **settings: Any) -> "Draft":
        return Draft(_outdated(replace(self.track, settings=asdict(replace(self.options, **settings)))))

    def with_results(self, clip: Footage, results: Mapping[int, Result]) -> "Draft":
        """What a run had found when it was stopped, laid over what was known."""
        track = _laid_out(self.track, {each.frame: each for each in self.track} | dict(results))
        return Draft(replace(track, partial=True, fingerprint=fingerprint_of(clip, *track.span, track.fingerprint)))

    def renamed(self, old: str, new: str | None) -> "Draft":
        """After this or another plane got a new name or, given None, was deleted."""

        def changed(track: Track) -> Track:
            holdouts = tuple(name for each in track.holdouts if (name := new if each == old else each))
            return replace(track, name=new if new and track.name == old else track.name, holdouts=holdouts)

        return Draft(changed(self.track), None if self.base is None else changed(self.base))

    def key_changes(self) -> dict[str, Any]:
        """The keywords of `retrack` that bring `base` up to date."""
        old, keys = self.track.keys if self.base is None else self.base.keys, self.track.keys
        add = {frame: quad for frame, quad in keys.items() if not np.array_equal(old.get(frame, ()), quad)}
        return {"add": add, "remove": [frame for frame in old if frame not in keys]}

    def _rekeyed(self, clip: Footage, keys: dict[int, np.ndarray], frame: int) -> "Draft":
        """With keys that differ from the present ones on one frame."""
        old = self.track
        track = replace(
            old, keys=keys, reference_frame=old.reference_frame if old.reference_frame in keys else min(keys)
        )
        reference = keys[track.reference_frame]
        if old.region is not None and track.reference_frame != old.reference_frame:
            track = replace(track, region=_carried(old, old.region, old.keys[old.reference_frame], reference))
        results = {each.frame: each for each in old} if self.is_tracked else {}
        if frame in keys:
            time = results[frame].time if frame in results else clip.frame(frame).time
            results[frame] = _result(track, frame, time, given(keys[frame]))
        if not np.array_equal(old.keys.get(old.reference_frame, ()), reference):
            results = {
                at: _result(track, at, each.time, Estimate(each.status, each.corners, each.confidence), each.filled)
                for at, each in results.items()
            }
        track = _laid_out(track, results)
        if not self.is_tracked:
            return Draft(replace(track, fingerprint=fingerprint_of(clip, *track.span)))
        base = old if self.base is None else self.base
        base = _laid_out(base, {each.frame: each for each in base}, frame)
        before = max((at for at in keys if at < frame), default=-np.inf)
        after = min((at for at in keys if at > frame), default=np.inf)
        return Draft(_outdated(track, before, after), base)


def _outdated(track: Track, after: float = -np.inf, before: float = np.inf) -> Track:
    results = (
        replace(each, status=Status.COARSE, confidence=0.0, pose=None)
        if after < each.frame < before and each.frame not in track.keys and each.corners is not None
        else each
        for each in track
    )
    return replace(track, results=tuple(results))


def _laid_out(track: Track, results: Mapping[int, Result], *reach: int) -> Track:
    """The results in order, with lost frames in the gaps and out to `reach`."""
    frames = range(min([*results, *reach]), max([*results, *reach]) + 1)
    return replace(track, results=tuple(results.get(at) or _result(track, at, None, LOST) for at in frames))


def _result(track: Track, frame: int, time: float | None, seen: Estimate, filled: bool = False) -> Result:
    """`seen` is in the footage's own pixels."""
    reference = undistorted(track.lens, track.keys[track.reference_frame])
    estimate = seen if seen.quad is None else replace(seen, quad=undistorted(track.lens, seen.quad))
    return Result.from_estimate(
        estimate, reference, frame, time, size=track.footage.size, lens=track.lens, filled=filled
    )


def _carried(track: Track, points: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Points on the plane, from where it has one quad to where it has another."""
    target_from_source = homography_between(undistorted(track.lens, source), undistorted(track.lens, target))
    return distorted(track.lens, warp_points(target_from_source, undistorted(track.lens, points)))
