"""`planetrack batch`."""

import time
from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path

import planetrack
from planetrack.cli.arguments import add_options, add_worker_arguments, chosen_options, chosen_workers
from planetrack.cli.report import print_line
from planetrack.export.hosts import HOSTS
from planetrack.support.errors import PlanetrackError
from planetrack.support.texts import printable
from planetrack.workers.options import STALL_LIMIT_S


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = (
        "A rerun skips the shots that are finished. "
        "A row's own cells come before --export, --preview and the tracking options."
    )
    parser.add_argument(
        "jobs", metavar="JOBS", type=Path, help="CSV or JSON, with the columns footage and quad at least"
    )
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FOLDER", help="where the files go (default: JOBS-tracks, beside the list)"
    )
    parser.add_argument(
        "--export", action="append", default=[], metavar="HOST", help=f"any of {', '.join(HOSTS)}; may be repeated"
    )
    parser.add_argument("--preview", action="store_true", help="also write each shot with its track drawn on")
    parser.add_argument("--redo", action="store_true", help="track finished shots again too")
    parser.add_argument(
        "--stall-limit",
        type=float,
        default=STALL_LIMIT_S,
        metavar="SECONDS",
        help="fail a shot that goes this long without finishing a frame; inf for never (default: %(default)g)",
    )
    add_worker_arguments(parser)
    add_options(parser)


def run(arguments: Namespace) -> None:
    from planetrack.batch.run import SUMMARY_FILE, run_batch

    output, start = arguments.output or arguments.jobs.parent / f"{arguments.jobs.stem}-tracks", time.perf_counter()
    reports = run_batch(
        arguments.jobs,
        output,
        workers=chosen_workers(arguments),
        export=arguments.export,
        preview=arguments.preview,
        redo=arguments.redo,
        stall_limit_s=arguments.stall_limit,
        progress=_show,
        **chosen_options(arguments),
    )
    verdicts, skipped = Counter(report.verdict for report in reports), sum(report.skipped for report in reports)
    print_line(
        f"{len(reports)} shot{'s' * (len(reports) > 1)} in {time.perf_counter() - start:.1f} s"
        f"{f' ({skipped} finished earlier)' if skipped else ''}: "
        f"{verdicts['ok']} ok, {verdicts['check']} to check, {verdicts['failed']} failed"
    )
    if doubtful := [report for report in reports if report.reasons]:
        print_line("Need a look:")
        for report in sorted(doubtful, key=lambda report: not report.error):
            print_line(printable(f"  {report.name}: {'failed: ' if report.error else ''}{'; '.join(report.reasons)}"))
    print_line(f"Wrote {output / SUMMARY_FILE}")
    if verdicts["failed"]:
        raise PlanetrackError(f"{verdicts['failed']} of {len(reports)} shots failed")


def _show(report: "planetrack.ShotReport", done: int, total: int) -> None:
    if not report.skipped:
        print_line(printable(f"[{done}/{total}] {report.name}: {report.error or report.verdict}"))
