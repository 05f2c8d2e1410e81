"""`planetrack batch`."""

import time
from argparse import Namespace
from collections import Counter

from planetrack.batch.report import ShotReport
from planetrack.batch.run import SUMMARY_FILE, run_batch
from planetrack.cli.arguments import chosen_options
from planetrack.cli.report import print_line
from planetrack.cli.worker_arguments import chosen_workers
from planetrack.support.errors import PlanetrackError
from planetrack.support.texts import printable


def run(arguments: Namespace) -> None:
    output, start = arguments.output or arguments.jobs.parent / f"{arguments.jobs.stem}-tracks", time.perf_counter()
    reports = run_batch(
        arguments.jobs,
        output,
        workers=chosen_workers(arguments),
        export=arguments.export,
        preview=arguments.preview,
        redo=arguments.redo,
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


def _show(report: ShotReport, done: int, total: int) -> None:
    if not report.skipped:
        print_line(printable(f"[{done}/{total}] {report.name}: {report.error or report.verdict}"))
