"""Passes over a clip. Each frame is decoded once for all the tracklets that need it, which run on parallel threads."""

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing, nullcontext
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property

import numpy as np

from planetrack.footage.ahead import ReadAhead
from planetrack.footage.reader import Footage, Picture
from planetrack.geometry.homography import UNIT_SQUARE, warp_points
from planetrack.geometry.lens import distorted, undistorted
from planetrack.geometry.region import enclosing_quad, in_square
from planetrack.measure.frame import Frame
from planetrack.shot.assembly import keys_of, result_of
from planetrack.shot.checkpoint import Checkpoint
from planetrack.shot.fingerprint import Thumbnailer
from planetrack.shot.holdout import Holdouts
from planetrack.shot.prepared import prepared
from planetrack.shot.repair import ReferencePatch
from planetrack.shot.schedule import Schedule
from planetrack.shot.track import Track
from planetrack.shot.tracklet import Tracklet
from planetrack.support.cores import usable_cores
from planetrack.support.errors import FootageError, ModelError, PlanetrackError
from planetrack.support.options import Options
from planetrack.support.threads import one_opencv_thread
from planetrack.trackers.base import Support
from planetrack.trackers.optics import Optics
from planetrack.trackers.plane_tracker import PlaneTracker
from planetrack.trackers.result import Result
from planetrack.trackers.woft.flow import Flow

# So many pixels are prepared ahead of the tracking, on another thread: 8 frames at 720p, and never under 2.
PREPARED_PIXELS = 8_000_000


@dataclass(frozen=True, eq=False, kw_only=True)
class Progress:
    """Frames around a key that contradicts the track are visited again, and the total then changes."""

    done: int  # Visits to a frame by a plane, so far.
    total: int | None  # As many as are expected; None where a movie does not state its length, or during a search.
    plane: str
    frame: int | None = None  # None during a search.
    # What the method matched in this frame, in the footage's own pixels. Call it before returning.
    support: Callable[[], Support | None] = lambda: None
    _result: Callable[[], Result | None] = lambda: None
    _image: Callable[[], np.ndarray | None] = lambda: None

    @cached_property
    def result(self) -> Result | None:
        """As first found: it may yet be revised or dropped, and has no pose. None during a search."""
        return self._result()

    @property
    def image(self) -> np.ndarray | None:
        """The frame, not to be written to. None during a search, and through a lens."""
        return self._image()


OnProgress = Callable[[Progress], object] | None


class LensSettledError(Exception):
    """The shot's distortion is known, so tracking any further without it would be wasted."""


@dataclass(eq=False, kw_only=True)
class Sweeper:
    clip: Footage
    optics: Optics
    options: Options
    flow: Flow | None
    holdouts: Holdouts
    checkpoint: Checkpoint
    thumbnailer: Thumbnailer
    progress: OnProgress
    stops_for_lens: bool = False  # Whether to raise LensSettledError.
    done: int = 0
    tracklets: list[Tracklet] = field(default_factory=list)  # All that progress is counted against.
    failure: PlanetrackError | None = None  # The first. It ends the tracklets that meet it, and the others go on.
    _references: dict[str, ReferencePatch] = field(default_factory=dict)

    def run(self, schedules: Sequence[Schedule]) -> None:
        """Track the planes' tracklets, round after round: forwards, and then backwards."""
        while tracklets := [each for schedule in schedules for each in schedule.tracklets]:
            for each in tracklets:
                self.checkpoint.add(each)
                self.done += len(each.samples)
            self.tracklets += [each for each in tracklets if each not in self.tracklets]
            try:
                for step in (1, -1):
                    while waiting := [each for each in tracklets if each.step == step and not each.finished]:
                        self._sweep(waiting)
            finally:
                for each in tracklets:
                    if each.tracker is not None and not each.finished:
                        each.tracker.close()
                    each.tracker = None
            for schedule in schedules:
                schedule.advance()

    def _sweep(self, tracklets: Sequence[Tracklet]) -> None:
        """From the first frame that any of them needs, for as long as one needs the next. All have the same step."""
        step, ends = tracklets[0].step, [each.end for each in tracklets if each.end is not None]
        number = step * min(step * each.next_frame for each in tracklets)
        end = step * max(step * end for end in ends) if len(ends) == len(tracklets) else None
        is_auto, (first, last) = self.options.method == "auto", (number, end)[::step]
        decoded = self.clip.frames(first, last, backwards=step < 0, planar=is_auto)
        views = prepared(self.thumbnailer.watch(decoded), self.optics, with_features=is_auto)
        with (
            one_opencv_thread() if is_auto else nullcontext(),
            closing(decoded),
            closing(ReadAhead(views, max(min(PREPARED_PIXELS // math.prod(self.optics.size), 16), 2))) as pictures,
            ThreadPoolExecutor(usable_cores(), "planetrack-plane") as pool,
        ):
            while active := [each for each in tracklets if each.next_frame == number and not each.finished]:
                try:
                    picture, frame = next(pictures, (None, None))
                    if picture is not None:
                        self._track(picture, frame, active, pool)
                except (FootageError, ModelError) as error:
                    picture, self.failure = None, self.failure or error
                    self.checkpoint.stop()
                active = [each for each in active if picture is None or each.tracker is not None]
                for each in active:
                    if picture is None or each.has_arrived():
                        each.finish()
                if picture is None:
                    break
                self.checkpoint.save_if_due()
                for each in active:
                    self._report(picture, each, is_missing=frame is None)
                number += step

    def _track(self, picture: Picture, shared: Frame | None, tracklets: Sequence[Tracklet], pool: Executor) -> None:
        frames = [shared and self._with_holdouts(shared, picture.frame, each.plan) for each in tracklets]

        def track(tracklet: Tracklet, frame: Frame | None) -> None:
            if tracklet.tracker is not None:
                tracklet.update(frame, picture.time)
            else:
                assert frame is not None
                details = _region(tracklet.plan), self.optics, self.options, self.flow
                tracklet.start(lambda quad: PlaneTracker(frame, quad, *details), picture.time)

        # Only the default method is known to be safe on several threads: a caller's flow may not be.
        is_parallel = len(tracklets) > 1 and self.options.method == "auto"
        done: Iterable[None] = pool.map(track, tracklets, frames) if is_parallel else map(track, tracklets, frames)
        for _, each, frame in zip(done, tracklets, frames, strict=True):
            if each.tracker is None:
                continue
            if each.tracker.lens is not None:
                self.checkpoint.notes["lens"] = asdict(each.tracker.lens)
                if self.stops_for_lens and each.tracker.lens_is_settled:
                    raise LensSettledError
            sample = each.samples[picture.frame]
            if frame is not None and each.repair and each.repair.disputes(picture.frame, sample):
                quads = np.array([sample.estimate.quad, each.repair.old_quad(picture.frame)])
                ours, theirs = warp_points(self.optics.view_from_undistorted, quads)
                advantage = self._reference(each.plan).advantage(frame, ours, theirs)
                each.samples[picture.frame] = replace(sample, advantage=advantage)

    def _with_holdouts(self, frame: Frame, number: int, plan: Track) -> Frame:
        """The frame as one plane sees it. What is derived from its pixels stays shared."""
        if not (plan.holdouts or plan.drawn_holdouts):
            return frame

        def in_view() -> np.ndarray | None:
            mask = self.holdouts.mask(plan.holdouts, number, plan.drawn_holdouts)
            return None if mask is None else self.optics.mask(mask)

        mask = frame.derived((plan.holdouts, plan.drawn_holdouts), in_view)
        return frame if mask is None else frame.without(mask)

    def _reference(self, plan: Track) -> ReferencePatch:
        if plan.name not in self._references:
            image, region = self.clip.frame(plan.reference_frame).image, _region(plan)
            assert image is not None
            self._references[plan.name] = ReferencePatch(
                self._with_holdouts(self.optics.frame(image), plan.reference_frame, plan),
                warp_points(self.optics.view_from_undistorted, keys_of(plan)[plan.reference_frame]),
                UNIT_SQUARE if region is None else enclosing_quad(region),
            )
        return self._references[plan.name]

    def _report(self, picture: Picture, tracklet: Tracklet, *, is_missing: bool) -> None:
        self.done += 1
        if self.progress is None:
            return
        plan, sample, tracker = tracklet.plan, tracklet.samples[picture.frame], tracklet.tracker

        def support() -> Support | None:
            if tracker is None or is_missing or (held := tracker.support()) is None:
                return None
            return replace(held, landmarks=distorted(plan.lens, held.landmarks), edges=distorted(plan.lens, held.edges))

        self.progress(
            Progress(
                done=self.done,
                total=self._total(),
                plane=plan.name,
                frame=picture.frame,
                support=support,
                _result=lambda: result_of(plan, picture.frame, sample.estimate, sample.time, revised=sample.revised),
                _image=lambda: None if self.optics.distorts else picture.image,
            )
        )

    def _total(self) -> int | None:
        count = self.clip.expected_frames
        last, total = self.clip.info.first_frame + count - 1 if count else None, 0
        for each in self.tracklets:
            if (end := last if each.end is None else each.end) is None:
                return None
            total += len(each.samples) if each.finished else abs(end - each.first) + 1
        return max(total, self.done)


def _region(plan: Track) -> np.ndarray | None:
    """The polygon to track, in the quad's unit square."""
    if plan.region is None:
        return None
    return in_square(keys_of(plan)[plan.reference_frame], undistorted(plan.lens, plan.region))
