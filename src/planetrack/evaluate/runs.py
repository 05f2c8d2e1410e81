"""Running attempts, and keeping their results so that a broken run can be resumed.

Beside each result lies a record of what made it. A result is used again only if its record fits both the file and the
attempt, so one that was made with other settings, labels, frames or code, or was edited since, is made again.
"""

import hashlib
import json
import logging
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path

from planetrack.evaluate.attempt import Attempt, Tracked, run_attempt
from planetrack.support.outputs import atomic_output, make_folder
from planetrack.support.stamps import code_digest
from planetrack.workers.options import Workers
from planetrack.workers.pool import run_tasks

log = logging.getLogger(__name__)

RECORDS = ".records"
# Called with the number of attempts that are done, and the number in all.
OnProgress = Callable[[int, int], object]


@dataclass(frozen=True, kw_only=True)
class Record:
    fingerprint: str
    code: str
    result_sha256: str
    frames: int
    seconds: float
    warnings: list[str]


def run_attempts(
    attempts: list[Attempt], workers: Workers | None, resume: bool, progress: OnProgress | None
) -> dict[Path, Record | str]:
    """By result file, its record or else why the attempt failed."""
    fingerprints = {attempt.result_file: attempt.fingerprint() for attempt in attempts}
    for folder in {path.parent for path in fingerprints}:
        make_folder(folder / RECORDS)
    done: dict[Path, Record | str] = {
        path: record for path, fingerprint in fingerprints.items() if resume and (record := _kept(path, fingerprint))
    }
    if done:
        log.info("%d of %d results are kept from an earlier run", len(done), len(attempts))
    report = progress or (lambda *_: None)
    report(len(done), len(attempts))
    with closing(run_tasks(run_attempt, [each for each in attempts if each.result_file not in done], workers)) as ends:
        for outcome in ends:
            path = outcome.task.result_file
            if outcome.result is None:
                done[path] = str(outcome.error)
                log.warning("%s failed on %s: %s", outcome.task.options.method, outcome.task.sequence, outcome.error)
            else:
                done[path] = _keep(path, fingerprints[path], outcome.result, list(outcome.warnings))
            report(len(done), len(attempts))
    return done


def _record_file(result_file: Path) -> Path:
    return result_file.parent / RECORDS / f"{result_file.stem}.json"


def _kept(path: Path, fingerprint: str) -> Record | None:
    try:
        record = Record(**json.loads(_record_file(path).read_bytes()))
        wanted = fingerprint, code_digest(), hashlib.sha256(path.read_bytes()).hexdigest()
    except (OSError, TypeError, ValueError):
        return None
    return record if (record.fingerprint, record.code, record.result_sha256) == wanted else None


def _keep(path: Path, fingerprint: str, tracked: Tracked, warnings: list[str]) -> Record:
    record = Record(
        fingerprint=fingerprint,
        code=tracked.code,
        result_sha256=hashlib.sha256(tracked.text.encode()).hexdigest(),
        frames=tracked.frames,
        seconds=tracked.seconds,
        warnings=warnings,
    )
    for file, text in ((path, tracked.text), (_record_file(path), json.dumps(asdict(record)))):
        with atomic_output(file) as scratch:
            scratch.write_bytes(text.encode())
    return record
