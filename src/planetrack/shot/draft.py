"""A plane that is being worked on. It is a valid track at every moment, so it can always be saved."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any

from numpy.typing import ArrayLike

from planetrack.footage.reader import Footage
from planetrack.geometry.region import checked_polygon
from planetrack.shot.assembly import assembled, keys_of
from planetrack.shot.edits import in_reference, move_quad, tracking_settings, with_keys, with_samples, with_settings
from planetrack.shot.fingerprint import fingerprint_of
from planetrack.shot.marks import PointKey, check_name
from planetrack.shot.plane import Plane, checked_keys
from planetrack.shot.samples import Sample, is_waiting, samples_of
from planetrack.shot.track import Track, saved_options
from planetrack.support.errors import InputError
from planetrack.support.options import Options
from planetrack.trackers.base import given
from planetrack.trackers.result import Result


@dataclass(frozen=True, eq=False)
class Draft:
    """Each edit gives a new draft. A frame that a key puts in doubt stays where it was, `coarse` with a confidence of
    0, until it is tracked again.
    """

    track: Track
    has_pending_keys: bool = False  # Its keys were edited, and some frames now wait to be tracked.
    outdated: bool = False  # It was tracked with other settings than it has now.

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
        return sum(map(is_waiting, self.track))

    @property
    def options(self) -> Options:
        return saved_options(self.track)

    def as_plane(self) -> Plane:
        """Its keys and settings, to track it from the start."""
        track = self.track
        names = ("region", "plane_size", "point_keys", "drawn_holdouts", "marked_lost", "smoothing")
        details: dict[str, Any] = {name: getattr(track, name) for name in names}
        return Plane(name=track.name, frame=track.reference_frame, keys=track.keys, holdout=track.holdouts, **details)

    def with_key(self, clip: Footage, frame: int, quad: ArrayLike) -> "Draft":
        """Set a key. Until the plane is tracked it has only one, which moves to this frame."""
        old = self.track
        if self.is_tracked:
            return self._rekeyed(with_keys(old, clip, add={frame: quad}))
        plan = replace(old, keys=checked_keys({frame: quad}, clip, clip.info.first_frame, None), reference_frame=frame)
        track = assembled(plan, {frame: Sample(given(keys_of(plan)[frame]), clip.frame(frame).time)})
        if old.region is not None and frame != old.reference_frame:
            track = replace(track, region=in_reference(track, old.keys[old.reference_frame], old.region))
        return Draft(replace(track, fingerprint=fingerprint_of(clip, *track.span)))

    def with_point(self, clip: Footage, key: PointKey) -> "Draft":
        return self._rekeyed(with_keys(self.track, clip, points=[key]))

    def without_key(self, clip: Footage, frame: int) -> "Draft":
        if self.track.keys.keys() == {frame}:
            raise InputError("a plane must keep one key: delete the plane instead")
        return self._rekeyed(with_keys(self.track, clip, remove=[frame]))

    def with_quad(self, frame: int, quad: ArrayLike) -> "Draft":
        """Report another quad of the same plane, in every frame."""
        return replace(self, track=move_quad(self.track, frame, quad))

    def with_region(self, frame: int, polygon: ArrayLike | None) -> "Draft":
        """Track a polygon, drawn on any frame that has the plane. None goes back to the quad."""
        if polygon is None:
            return self.with_settings(region=None)
        if (quad := self.track.at(frame).corners) is None:
            raise InputError(f"the plane is lost in frame {frame}: draw the region on another")
        return self.with_settings(region=in_reference(self.track, quad, checked_polygon(polygon)))

    def with_settings(self, **settings: Any) -> "Draft":
        """The results stay until the plane is tracked again."""
        track = with_settings(self.track, **settings)
        differs = self.is_tracked and tracking_settings(track) != tracking_settings(self.track)
        return replace(self, track=track, outdated=self.outdated or differs)

    def with_marks(self, **marks: Any) -> "Draft":
        """With new values of fields that do not affect the results."""
        return replace(self, track=replace(self.track, **marks))

    def with_results(self, clip: Footage, results: Iterable[Result]) -> "Draft":
        """With what a run had found when it was stopped, in the frames that had nothing."""
        found = tuple(replace(each, from_key=self.track.reference_frame) for each in results)
        track = with_samples(self.track, samples_of(replace(self.track, results=found)))
        return replace(self, track=replace(track, fingerprint=fingerprint_of(clip, *track.span, track.fingerprint)))

    def renamed(self, old: str, new: str | None) -> "Draft":
        """After this or another plane got a new name or, given None, was deleted."""
        track = self.track
        holdouts = tuple(name for each in track.holdouts if (name := new if each == old else each))
        return self.with_marks(name=new if new and track.name == old else track.name, holdouts=holdouts)

    def _rekeyed(self, track: Track) -> "Draft":
        return replace(self, track=track, has_pending_keys=any(map(is_waiting, track)))
