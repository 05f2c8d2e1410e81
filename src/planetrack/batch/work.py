"""What a worker does with one shot."""

import logging
from dataclasses import asdict, dataclass

from planetrack.batch.job import Job
from planetrack.batch.receipt import Receipt, save_receipt, track_digest
from planetrack.batch.report import PlaneReport
from planetrack.export.exporting import export_track
from planetrack.footage.reader import Footage
from planetrack.shot.run import IncompleteTrackError, track_planes
from planetrack.shot.track import Track, load_tracks, save_tracks
from planetrack.support.errors import InputError, PlanetrackError
from planetrack.workers.worker import heartbeat


@dataclass(frozen=True, eq=False)
class Order:
    job: Job
    tracking: str  # The digest of its inputs, from before the work began.
    is_tracked: bool  # Its track file stands, and only the other files are to be made.
    weight: int  # A rough measure of the work: the bytes of footage to track.
    opening_s: float  # How long its footage may take to give the first frame.


@dataclass(frozen=True)
class Done:
    track: str  # The digest of the track file that the other files were made from.
    planes: tuple[PlaneReport, ...]
    cut_short: str | None  # Why the track does not reach the end.
    undelivered: str | None  # Why one of the other files was not made.


def work(order: Order) -> Done:
    """Footage that breaks part of the way through still leaves the frames before that."""
    job, cut_short, undelivered = order.job, None, None
    # Going without a checkpoint is no reason to look at a shot.
    logging.getLogger("planetrack.shot.checkpoint").setLevel(logging.ERROR)
    if not order.is_tracked:
        try:
            tracks = _track(job)
        except IncompleteTrackError as error:
            tracks, cut_short = error.tracks, str(error)
        save_tracks(tracks, job.track_file, backup=False)  # One that was edited has been kept already.
    digest = track_digest(job)
    if not order.is_tracked:  # If the batch stops now, the next must not take this file for someone's correction.
        save_receipt(job, Receipt(track=digest))
    tracks = _saved(job)  # Not those in hand, so that a later run exports exactly the same numbers.
    try:
        _deliver(job, tracks)
    except PlanetrackError as error:
        undelivered = str(error)
    return Done(digest, tuple(map(PlaneReport.of, tracks)), cut_short, undelivered)


def _track(job: Job) -> list[Track]:
    with Footage(job.footage, pixel_aspect=job.pixel_aspect) as footage:
        return track_planes(
            footage,
            job.planes,
            frames=job.frames,
            lens=job.lens,
            resume=True,
            progress=heartbeat,
            **asdict(job.options),
        )


def _saved(job: Job) -> list[Track]:
    try:
        tracks = load_tracks(job.track_file)
    except InputError as error:
        raise InputError(f"{error} (delete it, to track the shot again)") from None
    # Only the files of the planes in the list are known to be free to write.
    if job.hosts and {track.name for track in tracks} != {plane.name for plane in job.planes}:
        raise InputError(f"{job.track_file} now holds other planes than the list: use `planetrack export` on it")
    return tracks


def _deliver(job: Job, tracks: list[Track]) -> None:
    save_tracks(tracks, job.table_file, backup=False)
    for track in tracks:
        for host in job.hosts:
            heartbeat()
            export_track(track, host, **job.export_settings).save(job.export_file(track.name, host))
    if job.preview:
        from planetrack.render.rendering import write_preview

        write_preview(tracks, job.preview_file, progress=heartbeat)
