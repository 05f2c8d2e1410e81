"""Passes over a clip, in which every leg that wants a frame gets the same decoded picture."""

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from copy import copy
from dataclasses import dataclass, field, replace

import numpy as np

from planetrack.footage.ahead import ReadAhead
from planetrack.footage.reader import Footage, Picture
from planetrack.geometry.homography import UNIT_SQUARE, warp_points
from planetrack.geometry.lens import Lens, distorted
from planetrack.geometry.region import enclosing_quad
from planetrack.measure.frame import Frame
from planetrack.shot.assembly import result_of
from planetrack.shot.checkpoint import Checkpoint
from planetrack.shot.fingerprint import Sampler
from planetrack.shot.freezing import NumberedFrame
from planetrack.shot.holdout import Holdouts
from planetrack.shot.itinerary import Itinerary
from planetrack.shot.leg import Leg
from planetrack.shot.likeness import Likeness
from planetrack.shot.prepared import Prepared, prepared
from planetrack.support.errors import FootageError, InputError, ModelError, PlanetrackError
from planetrack.support.options import Options
from planetrack.trackers.base import LOST, Estimate, Support
from planetrack.trackers.finder import Finder, is_whole
from planetrack.trackers.optics import Optics
from planetrack.trackers.pursuit import Pursuit
from planetrack.trackers.result import Result
from planetrack.trackers.woft.flow import Flow

# How many pictures are prepared ahead of the tracking, on another core.
VIEWS_AHEAD = 2
LENS_NOTE = "\nlens"  # No plane has this name.
# A picture is looked for in every so many frames. The rest are tracked from where it is found.
SEARCH_EVERY = 4
# Once it has been seen whole, a better view is looked for over this many frames, unless it shows this much already.
BETTER_VIEW_FRAMES, CLEAR_SUPPORT = 48, 0.95


@dataclass(frozen=True, eq=False, kw_only=True)
class Progress:
    """Frames around a key that contradicts the track are visited again, and the total then changes."""

    done: int  # Visits to a frame by a plane, so far.
    total: int | None  # As many as are expected; None where a movie does not state its length, or during a search.
    plane: str
    result: Result | None  # As first found: it may yet be revised or dropped, and has no pose. None during a search.
    image: np.ndarray | None = None  # The frame, not to be written to. None during a search, and through a lens.
    # What the method held on to in this frame, in the footage's own pixels. Call it before returning.
    support: Callable[[], Support | None] = lambda: None


@dataclass(eq=False, kw_only=True)
class Sweeper:
    clip: Footage
    optics: Optics
    options: Options
    flow: Flow | None
    holdouts: Holdouts
    checkpoint: Checkpoint
    sampler: Sampler
    progress: Callable[[Progress], object] | None
    done: int = 0
    legs: list[Leg] = field(default_factory=list)  # All that progress is counted against.
    _likenesses: dict[str, Likeness] = field(default_factory=dict)

    def search(self, name: str, finder: Finder, frames: tuple[int, int | None]) -> tuple[int, np.ndarray]:
        """An early frame that shows a picture well, or else the one that shows most of it; and its quad there."""
        start, at, best = self.checkpoint.notes.get(name, (frames[0], frames[0], LOST))
        with closing(self.clip.frames(start, frames[1])) as pictures:
            for picture in pictures:
                if is_whole(best) and (best.confidence >= CLEAR_SUPPORT or picture.frame > at + BETTER_VIEW_FRAMES):
                    break
                if picture.image is not None and (picture.frame - frames[0]) % SEARCH_EVERY == 0:
                    if _merit(find := finder.find(self.optics.frame(picture.image))) > _merit(best):
                        at, best = picture.frame, find
                    self.checkpoint.notes[name] = picture.frame, at, best
                    self.checkpoint.save_if_due()
                if self.progress:
                    self.progress(Progress(done=picture.frame - frames[0] + 1, total=None, plane=name, result=None))
        if best.quad is None:
            raise InputError(f"the picture of {name!r} was not found in the footage: crop it to the target's edges")
        return at, best.quad

    @property
    def found_lens(self) -> Lens | None:
        """Strong distortion that the tracking has shown so far, if any."""
        return self.checkpoint.notes.get(LENS_NOTE)

    @property
    def total(self) -> int | None:
        count = self.clip.expected_frames
        last, total = self.clip.info.first_frame + count - 1 if count else None, 0
        for leg in self.legs:
            if (end := last if leg.end is None else leg.end) is None:
                return None
            total += len(leg.samples) if leg.finished else abs(end - leg.start) + 1
        return max(total, self.done)

    def follow(self, planes: Mapping[str, Itinerary]) -> PlanetrackError | None:
        """Run all legs, round after round. A failure ends the legs that meet it, and is returned."""
        failure = None
        while legs := [leg for plane in planes.values() for leg in plane.legs]:
            self.legs += [leg for leg in legs if leg not in self.legs]
            error = self._round(legs, planes)
            failure = failure or error
            for plane in planes.values():
                plane.advance()
        return failure

    def _round(self, legs: Sequence[Leg], planes: Mapping[str, Itinerary]) -> PlanetrackError | None:
        """Forwards and then backwards."""
        failure = None
        for leg in legs:
            self.checkpoint.adopt(leg, self._view)
            self.done += len(leg.samples)
        try:
            for step in (1, -1):
                while waiting := [leg for leg in legs if leg.step == step and not leg.finished]:
                    error = self._sweep(waiting, planes)
                    failure = failure or error
        finally:
            for leg in legs:
                if leg.pursuit is not None:
                    leg.pursuit.close()
        return failure

    def _sweep(self, legs: Sequence[Leg], planes: Mapping[str, Itinerary]) -> PlanetrackError | None:
        """From the first frame that any leg wants, for as long as one is under way."""
        step, ends = legs[0].step, [leg.end for leg in legs if leg.end is not None]
        number = step * min(step * leg.next_frame for leg in legs)
        end = step * max(step * end for end in ends) if len(ends) == len(legs) else None
        failure = None
        with closing(self._views(number, end, step)) as views:
            while active := [leg for leg in legs if leg.next_frame == number and not leg.finished]:
                try:
                    if (view := next(views, None)) is not None:
                        self._visit(view, active, planes)
                except (FootageError, ModelError) as error:
                    view, failure = None, error
                    self.checkpoint.stop()
                pursuits = [leg.pursuit for leg in active]
                for leg in active:
                    if view is None or leg.has_arrived:
                        leg.finish()
                if view is None:
                    break
                self.checkpoint.save_if_due()
                for leg, pursuit in zip(active, pursuits, strict=True):
                    self._report(view, leg, pursuit, planes[leg.plane])
                number += step
        return failure

    def _views(self, start: int, end: int | None, step: int) -> Generator[Picture, None, None]:
        """The pictures from one frame to another, undistorted."""
        # A run may have been stopped on the last frame. Reading past it tells whether the footage ends or breaks there.
        past = step > 0 and start > self.clip.info.first_frame and start > self.clip.last_frame
        pictures = self.clip.frames(start - past, end) if step > 0 else self.clip.frames(end, start, backwards=True)
        with closing(pictures):
            if past:
                next(pictures)
            views = prepared(self.sampler.watch(pictures), self.optics, with_features=self.options.method == "auto")
            with closing(ReadAhead(views, VIEWS_AHEAD)) as ahead:
                yield from ahead

    def _visit(self, view: Picture, legs: Sequence[Leg], planes: Mapping[str, Itinerary]) -> None:
        frames = self._frames(view, {leg.plane: planes[leg.plane] for leg in legs})
        for leg in legs:
            plane, frame = planes[leg.plane], frames.get(leg.plane)
            if leg.pursuit is not None:
                leg.advance(frame, view.time)
                if leg.pursuit.lens is not None:
                    self.checkpoint.notes[LENS_NOTE] = leg.pursuit.lens
            else:
                assert frame is not None
                try:
                    leg.begin(Pursuit(frame, leg.quad, plane.region, self.optics, self.options, self.flow), view.time)
                except InputError as error:
                    raise InputError(f"{leg.plane}, frame {leg.start}: {error}") from None
            if frame is not None and leg.repair and leg.repair.disputes(view.frame, leg.samples[view.frame]):
                quads = np.array([leg.samples[view.frame].estimate.quad, leg.repair.rival(view.frame)])
                ours, theirs = warp_points(self.optics.view_from_undistorted, quads)
                leg.rate(view.frame, self._likeness(plane).advantage(frame, ours, theirs))

    def _likeness(self, plane: Itinerary) -> Likeness:
        name, number = plane.plan.name, plane.plan.reference_frame
        if name not in self._likenesses:
            reference = self._frames(replace(self.clip.frame(number), image=self._view(number)), {name: plane})[name]
            quad = warp_points(self.optics.view_from_undistorted, plane.keys[number])
            places = UNIT_SQUARE if plane.region is None else enclosing_quad(plane.region)
            self._likenesses[name] = Likeness(reference, quad, places)
        return self._likenesses[name]

    def _frames(self, picture: Picture, planes: Mapping[str, Itinerary]) -> dict[str, Frame]:
        """The picture as each plane sees it, with its holdouts. All share what is derived from it."""
        if picture.image is None:
            return {}
        shared = picture.measured if isinstance(picture, Prepared) else NumberedFrame(picture.image)
        shared.number, shared.held_out = picture.frame, self.optics.void
        wanted = {name: (plane.plan.holdouts, plane.plan.drawn_holdouts) for name, plane in planes.items()}
        frames = {}
        for holdouts, drawn in set(wanted.values()):
            frames[holdouts, drawn] = frame = copy(shared)
            if (mask := self.holdouts.mask(holdouts, picture.frame, drawn)) is not None:
                frame.held_out = self.optics.mask(mask)
        return {name: frames[each] for name, each in wanted.items()}

    def _view(self, number: int) -> np.ndarray:
        image = self.clip.frame(number).image
        assert image is not None
        return self.optics.view(image)

    def _report(self, view: Picture, leg: Leg, pursuit: Pursuit | None, plane: Itinerary) -> None:
        def support() -> Support | None:
            if pursuit is None or view.image is None or (held := pursuit.support()) is None:
                return None
            lens = self.optics.lens
            return replace(held, landmarks=distorted(lens, held.landmarks), edges=distorted(lens, held.edges))

        self.done += 1
        if self.progress:
            sample, image = leg.samples[view.frame], None if self.optics.distorts else view.image
            result = result_of(plane.plan, view.frame, sample.estimate, sample.time, revised=sample.revised)
            self.progress(
                Progress(done=self.done, total=self.total, plane=leg.plane, result=result, image=image, support=support)
            )


def _merit(find: Estimate) -> tuple[bool, float]:
    return is_whole(find), find.confidence
