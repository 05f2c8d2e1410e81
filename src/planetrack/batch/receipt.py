"""The record, beside a shot's files, of what they were made from. It decides what a rerun must do."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from planetrack import __version__
from planetrack.batch.job import Job
from planetrack.batch.report import PlaneReport
from planetrack.footage.sequence import is_pattern, is_sequence, numbered_files
from planetrack.support.errors import FootageError
from planetrack.support.outputs import atomic_output
from planetrack.support.stamps import Stamp, digest_of, stamp_of


@dataclass(frozen=True, kw_only=True)
class Receipt:
    """The first three are digests, and empty where that step is not finished."""

    tracking: str = ""  # Of all that the track depends on.
    track: str = ""  # Of the track file as it was tracked. If the file differs now, someone has corrected it.
    delivery: str = ""  # Of all that the other files depend on.
    planes: tuple[PlaneReport, ...] = ()
    warnings: tuple[str, ...] = ()


RECEIPT = TypeAdapter(Receipt)


def load_receipt(job: Job) -> Receipt:
    try:
        return RECEIPT.validate_json(job.receipt_file.read_bytes())
    except (OSError, ValidationError):
        return Receipt()


def save_receipt(job: Job, receipt: Receipt) -> None:
    warnings = tuple(warning.encode(errors="replace").decode() for warning in receipt.warnings)
    with atomic_output(job.receipt_file) as scratch:
        scratch.write_bytes(RECEIPT.dump_json(replace(receipt, warnings=warnings)))


def tracking_digest(job: Job) -> str:
    """A file is known by its size and date. The device is left out, so that a batch may finish on another machine."""
    mattes = [holdout for plane in job.planes for holdout in plane.holdouts([each.name for each in job.planes])]
    stills = [job.lens, *(plane.picture for plane in job.planes)]
    files = [file for clip in (job.footage, *mattes) if isinstance(clip, Path) for file in _files(clip)]
    stamps = [_stamp(file) for file in (*files, *stills) if isinstance(file, Path)]
    options = replace(job.options, device="auto")
    return digest_of(__version__, job.footage, job.pixel_aspect, job.planes, job.frames, options, stamps)


def track_digest(job: Job) -> str:
    try:
        with job.track_file.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""


def delivery_digest(job: Job, track: str) -> str:
    return digest_of(track, job.outputs, job.export_settings)


def footage_bytes(job: Job) -> int:
    return sum(_stamp(file).size for file in _files(job.footage))


def _files(clip: Path) -> list[Path]:
    try:
        return sorted(numbered_files(clip).values()) if is_sequence(clip) else [clip]
    except (FootageError, OSError):
        return [] if is_pattern(clip) else [clip]  # A still matte, or footage that its worker will complain of.


def _stamp(file: Path) -> Stamp:
    try:
        return stamp_of(file)
    except OSError as error:
        raise FootageError(f"cannot read {file}: {error.strerror}") from error
