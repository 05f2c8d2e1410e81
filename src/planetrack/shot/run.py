"""Tracking planes through a clip, and correcting their tracks."""

import hashlib
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from planetrack.footage.reader import Footage
from planetrack.geometry.lens import Lens, distorted
from planetrack.shot.checkpoint import Checkpoint, row_of, sample_from
from planetrack.shot.edits import tracking_settings, with_keys, with_settings, without_results
from planetrack.shot.fingerprint import Thumbnailer
from planetrack.shot.holdout import Holdouts, holdout_files, holdout_order
from planetrack.shot.marks import PointKey
from planetrack.shot.plane import Frames, Plane, checked_keys, checked_names, checked_range, plan_of, rebased
from planetrack.shot.samples import Sample
from planetrack.shot.schedule import Schedule
from planetrack.shot.sweep import LensSettledError, OnProgress, Progress, Sweeper
from planetrack.shot.track import Track, checked_track, on_footage, saved_options, warn_if_partial
from planetrack.support.errors import InputError, PlanetrackError
from planetrack.support.options import Options
from planetrack.support.outputs import PathLike
from planetrack.support.ranges import Range
from planetrack.support.threads import one_blas_thread
from planetrack.trackers.base import LOST, Estimate
from planetrack.trackers.calibration import LensLike, lens_for
from planetrack.trackers.finder import Finder, is_whole
from planetrack.trackers.images import picture_from
from planetrack.trackers.methods import check_flow
from planetrack.trackers.optics import Optics
from planetrack.trackers.plane_tracker import refuse_masks
from planetrack.trackers.woft.flow import Flow

log = logging.getLogger(__name__)

# A picture is looked for in every so many frames. The rest are tracked from where it is found.
SEARCH_EVERY = 4
# Once it has been seen whole, a better view is looked for over this many frames, unless its confidence is this high.
BETTER_VIEW_FRAMES, CLEAR_SUPPORT = 48, 0.95


class IncompleteTrackError(PlanetrackError):
    """The footage or a network failed part of the way through. `tracks` hold the frames that were reached."""

    def __init__(self, message: str, tracks: Sequence[Track]) -> None:
        super().__init__(message)
        self.tracks = list(tracks)

    @property
    def track(self) -> Track:
        """The first plane's."""
        return self.tracks[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.tracks)


def track(footage: PathLike | Footage, quad: ArrayLike | None = None, **details: Any) -> Track:
    """Follow one plane through a clip. `details` are the fields of `Plane`, and the keywords of `track_planes`."""
    own = {field.name: details.pop(field.name) for field in fields(Plane) if field.name in details}
    return track_planes(footage, [Plane(quad, **own)], **details)[0]


@one_blas_thread()
def track_planes(
    footage: PathLike | Footage,
    planes: Plane | Sequence[Plane],
    *,
    frames: tuple[int | None, int | None] = (None, None),
    lens: LensLike | None = None,
    progress: OnProgress = None,
    resume: bool = False,
    flow: Flow | None = None,
    **options: Any,
) -> list[Track]:
    """Follow several planes through a clip, both ways from their keys, sharing the decoding and the image features.

    Args:
        footage: A movie, numbered images, or an open `Footage`.
        frames: The first and last frame to track, in the footage's own numbers; None for that end of the footage.
        lens: A `Lens`, a calibration file, or OpenCV's (camera matrix, distortion).
        progress: Called after every frame. To cancel, raise an exception of your own from it.
        resume: Keep a checkpoint every few seconds, and carry on from one that the same call left unfinished.
        flow: For woft and woftsam, an optical flow to use in place of ours.
        options: Any field of `Options`, such as `method`, `motion` or `fill_gaps`.

    Raises:
        IncompleteTrackError: Something failed part of the way through. It holds the frames tracked so far.
        PlanetrackError: The footage, a plane, an option or a model cannot be used.
    """
    planes = [planes] if isinstance(planes, Plane) else planes
    settings, names = Options(**options), checked_names(planes)
    with _opened(footage) as clip:
        span, fitted = checked_range(frames, clip), lens_for(lens, clip.info.size)
        plans = [plan_of(plane, names, clip, span, fitted, settings) for plane in planes]
        pictures = {plane.name: picture_from(plane.picture) for plane in planes if plane.picture is not None}
        job = _job_identity(plans, span, [image.tobytes() for image in pictures.values()]) if resume else None
        with _sweeper(clip, plans, span, tracks := dict[str, Track](), progress, job, flow) as sweeper:
            for index, plan in enumerate(plans):
                if plan.name in pictures:
                    plans[index] = _found(
                        plan, Finder(pictures[plan.name], sweeper.optics, plan.plane_size), sweeper, span
                    )
            sweeper.stops_for_lens = fitted is None and settings.mode == "file"
            if "lens_is_final" not in (notes := sweeper.checkpoint.notes):
                with suppress(LensSettledError):
                    finished = _run(sweeper, plans, span, tracks)
                    if not (sweeper.stops_for_lens and "lens" in notes):
                        return finished
                notes["lens_is_final"] = True
                sweeper.checkpoint.save()  # A run that carries on from here must use the same lens.
            log.info("the shot shows strong lens distortion: tracking it again through that lens")
            lens = Lens(**notes["lens"])
            return track_planes(clip, planes, frames=frames, lens=lens, progress=progress, resume=resume, **options)


@one_blas_thread()
def retrack(
    track: Track,
    *,
    add: Mapping[int, ArrayLike] | None = None,
    remove: Iterable[int] = (),
    points: Iterable[PointKey] = (),
    again: Range | None = None,
    frames: tuple[int | None, int | None] | None = None,
    footage: PathLike | Footage | None = None,
    others: Iterable[Track] = (),
    progress: OnProgress = None,
    resume: bool = False,
    flow: Flow | None = None,
    **changes: Any,
) -> Track:
    """A corrected track. It keeps what the old one knew, and tracks only what a change calls for.

    Args:
        add: Quads by frame. One on a frame that has a key replaces it.
        remove: Frames whose keys go. If the reference frame's does, the earliest key becomes the reference.
        points: Keys of one corner or any other point.
        again: The first and last frame of a stretch to track again.
        frames: The first and last frame to extend the track to; None for that end of the footage.
        footage: The track's footage, if it is already open or has moved.
        others: The planes that this one holds out by name.
        progress, resume, flow: As for `track_planes`. A track does not remember its flow, so give it again.
        changes: New values of `marked_lost`, `smoothing` and `fill_gaps`, which need no tracking. Or of `region`,
            `holdout`, `drawn_holdouts`, `lens` and the other options, with which all is tracked again, or just `again`.
    """
    checked_track(track)
    tracks = {other.name: other for other in others if other.name != track.name}
    with _opened(track.footage_path() if footage is None else footage) as clip:
        plan = track = on_footage(track, clip)
        if "holdout" in changes:
            changes["holdouts"] = Plane(holdout=changes.pop("holdout")).holdouts(list(tracks))
        if "lens" in changes:
            changes["lens"] = lens_for(changes["lens"], clip.info.size)
        if changes:
            plan = with_settings(plan, **changes)
        is_outdated = tracking_settings(plan) != tracking_settings(track)
        remove, points = list(remove), list(points)
        if add or remove or points:
            plan = with_keys(plan, clip, add, remove, points)
        if again is not None or is_outdated:
            plan = without_results(plan, plan.span if again is None else again)
        first, last = plan.span if frames is None else checked_range(frames, clip)
        span = min(first, plan.span[0]), max(clip.last_frame if last is None else last, plan.span[1])
        plan = replace(plan, partial=plan.partial and frames is None)
        warn_if_partial(plan)
        before = [np.c_[it.corners.reshape(-1, 8), it.confidences].tobytes() for it in (plan, *tracks.values())]
        job = _job_identity([replace(plan, results=())], span, before) if resume else None
        with _sweeper(clip, [plan], span, tracks, progress, job, flow) as sweeper:
            return _run(sweeper, [plan], span, tracks)[0]


def _opened(footage: PathLike | Footage) -> "nullcontext[Footage] | Footage":
    return nullcontext(footage) if isinstance(footage, Footage) else Footage(footage)


def _found(plan: Track, finder: Finder, sweeper: Sweeper, span: Frames) -> Track:
    """The plan, with a key where its picture is found. A key that the user gave on that frame stands."""
    frame, quad = _search(plan.name, finder, sweeper, span)
    keys = checked_keys({frame: distorted(plan.lens, quad), **plan.keys}, sweeper.clip, *span)
    return rebased(replace(plan, keys=keys), frame, finder.corners, plan.region)


def _search(name: str, finder: Finder, sweeper: Sweeper, span: Frames) -> tuple[int, np.ndarray]:
    """An early frame that shows a picture well, or else the one that shows most of it; and its quad there."""
    searches = sweeper.checkpoint.notes.setdefault("searches", {})
    start, at, row = searches.get(name, (span[0], span[0], row_of(Sample(LOST))))
    best = sample_from(row).estimate

    def rank(find: Estimate) -> tuple[bool, float]:
        return is_whole(find), find.confidence

    with closing(sweeper.clip.frames(start, span[1])) as pictures:
        for picture in pictures:
            if is_whole(best) and (best.confidence >= CLEAR_SUPPORT or picture.frame > at + BETTER_VIEW_FRAMES):
                break
            if (picture.frame - span[0]) % SEARCH_EVERY == 0 and picture.image is not None:
                if rank(find := finder.find(sweeper.optics.frame(picture.image))) > rank(best):
                    at, best = picture.frame, find
                searches[name] = picture.frame, at, row_of(Sample(best))
                sweeper.checkpoint.save_if_due()
            if sweeper.progress:
                sweeper.progress(Progress(done=picture.frame - span[0] + 1, total=None, plane=name))
    if best.quad is None:
        raise InputError(f"the picture of {name!r} was not found in the footage: crop it to the target's edges")
    return at, best.quad


def _job_identity(plans: Sequence[Track], span: Frames, data: list[bytes]) -> object:
    """All that decides a job's results, besides its files."""
    described = [
        vars(plan)
        | {"keys": [(f, quad.tolist()) for f, quad in plan.keys.items()], "region": np.asarray(plan.region).tolist()}
        for plan in plans
    ]
    return described, span, [hashlib.sha256(each).hexdigest() for each in data]


@contextmanager
def _sweeper(
    clip: Footage,
    plans: Sequence[Track],
    span: Frames,
    tracks: Mapping[str, Track],
    progress: OnProgress,
    job: object,
    flow: Flow | None,
) -> Iterator[Sweeper]:
    """`tracks` are the finished planes that others may hold out. `job` describes the work, if it is to be resumable."""
    options = saved_options(plans[0])
    check_flow(flow, options)
    if options.mode == "live":
        raise InputError("mode 'live' is for a Tracker that is fed in real time: use 'file' or 'causal' on a clip")
    if any(plan.drawn_holdouts for plan in plans):
        refuse_masks(options, "a holdout")
    files = holdout_files(named := [holdout for plan in plans for holdout in plan.holdouts])
    with closing(Holdouts(clip, span, tracks)) as holdouts:
        for holdout in named:
            refuse_masks(options, "a holdout")
            if isinstance(holdout, str) and holdout not in [*tracks, *(plan.name for plan in plans)]:
                raise InputError(f"the plane {holdout!r} is held out, but its track was not given")
            holdouts.open(holdout)
        optics = Optics(clip.info.size, plans[0].lens, float(plans[0].footage.pixel_aspect))
        # A caller's flow is known by the name of its function or class.
        kind: Any = flow if hasattr(flow, "__qualname__") else type(flow)
        checkpoint = Checkpoint(job and (job, kind.__module__, kind.__qualname__), [*clip.info.files(), *files])
        yield Sweeper(
            clip=clip,
            optics=optics,
            options=options,
            flow=flow,
            holdouts=holdouts,
            checkpoint=checkpoint,
            thumbnailer=Thumbnailer(clip, *span),
            progress=progress,
        )
        checkpoint.discard()


def _run(sweeper: Sweeper, plans: Sequence[Track], span: Frames, tracks: dict[str, Track]) -> list[Track]:
    """Track the planes together, except that those which hold others out wait for them."""
    planes = {plan.name: Schedule(plan, span) for plan in plans}
    order = holdout_order({plan.name: plan.holdouts for plan in plans})
    sweeper.tracklets += [each for schedule in planes.values() for each in schedule.tracklets]
    while order.is_active():
        ready = order.get_ready()
        sweeper.run([planes[name] for name in ready])
        if sweeper.failure and all(len(each.samples) <= 1 for each in sweeper.tracklets):
            raise sweeper.failure  # Nothing worth keeping was tracked.
        tracks |= {name: planes[name].track() for name in ready}
        order.done(*ready)
    failure = sweeper.failure
    finished = [
        replace(
            track,
            partial=track.partial or failure is not None,
            fingerprint=sweeper.thumbnailer.fingerprint(*track.span, track.fingerprint),
        )
        for track in (tracks[name] for name in planes)
    ]
    if failure:
        raise IncompleteTrackError(str(failure), finished) from failure
    return finished
