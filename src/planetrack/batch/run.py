"""Running a list of shots."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from planetrack.batch.claims import Claims
from planetrack.batch.columns import parse_hosts
from planetrack.batch.job import Job, Setting, job_of, shots_of
from planetrack.batch.receipt import (
    Receipt,
    delivery_digest,
    footage_bytes,
    load_receipt,
    save_receipt,
    track_digest,
    tracking_digest,
)
from planetrack.batch.report import ShotReport, save_summary
from planetrack.batch.sheet import read_rows, rows_of
from planetrack.batch.work import Done, Order, work
from planetrack.support.errors import InputError, OutputError, PlanetrackError
from planetrack.support.options import Options
from planetrack.support.outputs import PathLike, back_up, check_outputs, make_folder, sole_writer
from planetrack.workers.options import STALL_LIMIT_S, Workers
from planetrack.workers.pool import Watchdog, run_tasks
from planetrack.workers.worker import Outcome

log = logging.getLogger(__name__)

SUMMARY_FILE = "summary.csv"
LOCK_FILE = ".batch.lock"
# Counting a movie's frames may read all of it, from a disk as slow as this.
SLOW_BYTES_S = 10e6


def run_batch(
    shots: PathLike | Sequence[Mapping[str, Any]],
    output: PathLike,
    *,
    workers: Workers | None = None,
    export: str | Sequence[str] = (),
    preview: bool = False,
    redo: bool = False,
    stall_limit_s: float = STALL_LIMIT_S,
    progress: Callable[[ShotReport, int, int], object] | None = None,
    **options: Any,
) -> list[ShotReport]:
    """Track and export every shot that is not yet finished, and report on all of them, in the list's order.

    A shot that fails has the reason in its report, and stops no other. Workers import the calling script, so keep
    this call under `if __name__ == "__main__":`.

    Args:
        shots: A CSV or JSON file, or rows that map its columns to values.
        output: The folder for the shots' files and the summary.
        export, preview, options: For rows that leave them blank: hosts, whether to draw a preview, and any field of
            `Options`.
        redo: Track finished shots again too.
        stall_limit_s: A shot fails if it goes this long without finishing a frame. A large movie gets longer.
        progress: Called as each shot ends, with how many have and how many there are. Raise from it to cancel.

    Raises:
        PlanetrackError: The list as a whole, the folder or the cluster cannot be used.
    """
    if not stall_limit_s > 0:
        raise InputError("the stall limit must be above 0 seconds, or inf for none")
    if isinstance(shots, Sequence) and not isinstance(shots, str):
        list_file, rows = None, rows_of(shots)
    else:
        list_file, rows = Path(shots), read_rows(Path(shots))
    hosts = parse_hosts(export if isinstance(export, str) else ",".join(export))
    defaults = asdict(Options(**options).portable()) | {"export": hosts, "preview": preview}
    setting = Setting((list_file.parent if list_file else Path()).resolve(), Path(output).resolve(), defaults)
    claims, grouped = Claims(list_file, rows, setting), shots_of(rows)
    claims.claim([summary := setting.output / SUMMARY_FILE], "the summary")
    reports: dict[int, ShotReport] = {}

    def note(index: int, report: ShotReport) -> None:
        reports[index] = report
        if progress:
            progress(report, len(reports), len(grouped))

    with sole_writer(setting.output / LOCK_FILE, f"another batch is writing to {setting.output}"):
        check_outputs([summary], [])
        orders: dict[Order, int] = {}
        for index, (name, own) in enumerate(grouped):
            try:
                job = job_of(name, own, setting)
                claims.claim([*job.outputs, job.receipt_file], own[0].place)
                step = _next_step(job, redo)
            except PlanetrackError as error:
                step = ShotReport(name=name, error=str(error))
            if isinstance(step, Order):
                orders[step] = index
            else:
                note(index, step)
        # A long shot that started last would leave the other workers idle.
        longest_first = sorted(orders, key=lambda order: -order.weight)
        watchdog = Watchdog[Order](setting.output, lambda order: stall_limit_s + order.opening_s)
        try:
            with closing(run_tasks(work, longest_first, workers, watchdog)) as outcomes:
                for outcome in outcomes:
                    note(orders[outcome.task], _settled(outcome))
        finally:  # An earlier run's summary must not speak for one that was stopped.
            unfinished = (ShotReport(name=name, error="the batch stopped before it") for name, _ in grouped)
            save_summary(ordered := [reports.get(index, blank) for index, blank in enumerate(unfinished)], summary)
    return ordered


def _next_step(job: Job, redo: bool) -> Order | ShotReport:
    """The work that is left or, if there is none, the report of the run that did it."""
    receipt, tracking, track = load_receipt(job), tracking_digest(job), track_digest(job)
    is_tracked = bool(track) and receipt.tracking == tracking and not redo
    if is_tracked and receipt.delivery == delivery_digest(job, track) and all(map(Path.is_file, job.outputs)):
        return replace(_report(job, receipt), skipped=True)
    make_folder(job.stem.parent)
    check_outputs([*job.outputs, job.receipt_file], [])
    if not is_tracked and track not in ("", receipt.track):
        log.warning(
            "%s was edited, or is not this batch's: it is kept as %s", job.track_file, back_up(job.track_file).name
        )
    # From here the files may be a mix of old and new, until the receipt says otherwise.
    save_receipt(job, replace(receipt, delivery="") if is_tracked else Receipt(track=track))
    size = footage_bytes(job)
    return Order(job, tracking, is_tracked, 0 if is_tracked else size, size / SLOW_BYTES_S * job.footage.is_file())


def _settled(outcome: Outcome[Order, Done]) -> ShotReport:
    """Record what a worker did."""
    order, job = outcome.task, outcome.task.job
    if (done := outcome.result) is None:
        return ShotReport(name=job.name, error=outcome.error, warnings=outcome.warnings)
    if not job.track_file.is_file():
        return ShotReport(name=job.name, error=f"its worker wrote {job.track_file} to a disk that is not shared")
    before, error = load_receipt(job), done.cut_short or done.undelivered
    receipt = Receipt(
        tracking="" if done.cut_short else order.tracking,
        track=before.track if order.is_tracked else done.track,
        delivery="" if error else delivery_digest(job, done.track),
        planes=done.planes,
        warnings=tuple(dict.fromkeys(before.warnings + outcome.warnings)),
    )
    try:
        save_receipt(job, receipt)
    except OutputError as unsaved:
        error = error or str(unsaved)
    return replace(_report(job, receipt), error=error)


def _report(job: Job, receipt: Receipt) -> ShotReport:
    return ShotReport(name=job.name, track_file=job.track_file, planes=receipt.planes, warnings=receipt.warnings)
