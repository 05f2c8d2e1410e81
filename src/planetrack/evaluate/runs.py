"""Running our methods on sequences, and keeping their results so that a stopped evaluation can be resumed.

Beside each result lies a record of what made it. A result is used again only if its record fits both the file and the
run, so one that was made with other settings, labels, frames or code, or was edited since, is made again.
"""

import hashlib
import json
import logging
import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from planetrack.evaluate import DEFAULT_MODE, ORACLE
from planetrack.evaluate.dataset import Rules, Start
from planetrack.evaluate.result_files import results_text
from planetrack.footage.reader import Footage
from planetrack.footage.sequence import images_beside
from planetrack.geometry.quad import checked_quad
from planetrack.shot.plane import MAX_PLANES, Plane
from planetrack.shot.run import track_planes
from planetrack.support.errors import InputError, OutputError
from planetrack.support.options import Options
from planetrack.support.outputs import atomic_output, make_folder
from planetrack.support.stamps import code_digest, digest_of, stamp_of
from planetrack.trackers.base import Status
from planetrack.workers.options import Workers
from planetrack.workers.pool import run_tasks

log = logging.getLogger(__name__)
RECORDS = ".records"
# Called with the number of runs that are done, and the number in all.
OnProgress = Callable[[int, int], object]


@dataclass(frozen=True)
class Entry:
    """A tracker to compare: one of our methods, or a folder of results that were made elsewhere."""

    name: str
    folder: Path  # Of its result files.
    options: Options | None = None  # None for results that were made elsewhere.


def own_entries(methods: Iterable[str], settings: Mapping[str, Any], redrawn: bool, folder: Path) -> list[Entry]:
    """Each is named for what sets it apart, as in `sam-h-1024`, so that runs with other settings do not replace it."""
    entries = []
    for method in dict.fromkeys(methods):
        options = Options(**{"mode": DEFAULT_MODE, **settings, "method": method}).portable()
        if options.mode == "causal" and options.fill_gaps:
            raise InputError("filling gaps looks ahead, so it needs the mode 'file'")
        marks = [
            options.mode != DEFAULT_MODE and options.mode,
            options.motion != Options.motion and options.motion,
            options.mask_size,
            options.fill_gaps and f"gaps{options.fill_gaps}",
            options.sam_model != Options.sam_model and Path(options.sam_model).name,
            options.dino_model != Options.dino_model and Path(options.dino_model).name,
            redrawn and "redrawn",
        ]
        name = "-".join([method, *(str(mark) for mark in marks if mark)])
        entries.append(Entry(name, folder / name, options))
    return entries


def other_entries(folders: list[Path], own: list[Entry]) -> list[Entry]:
    """Each is named for its folder or, where that would be ambiguous, for its whole path."""
    folders = list(dict.fromkeys(folder.resolve() for folder in folders))
    uses = Counter([ORACLE, *(entry.name for entry in own), *(folder.name for folder in folders)])
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"there is no folder of results {folder}")
        if any(entry.folder.resolve() == folder for entry in own):
            raise OutputError(f"cannot write results to {folder}: it is also an input")
    return [Entry(folder.name if uses[folder.name] == 1 else str(folder), folder) for folder in folders]


@dataclass(frozen=True, eq=False, kw_only=True)
class Run:
    """One method on one sequence. It holds only each plane's first label, so a method cannot see the truth."""

    sequence: str
    footage: Path
    length: int  # The labels' frames. The footage may have fewer.
    starts: Mapping[int, Start]
    rules: Rules
    options: Options
    result_file: Path

    def fingerprint(self) -> str:
        """Of all that decides the result, besides the code."""
        models = [Path(model) for model in (self.options.sam_model, self.options.dino_model)]
        files = images_beside(self.footage) if self.footage.is_dir() else [self.footage]
        files += sorted(file for folder in models if folder.is_absolute() for file in folder.glob("*"))
        starts = [(plane, start.frame, start.quad.tolist()) for plane, start in self.starts.items()]
        # A file that cannot be read is for the reader to report.
        stamps = [stamp_of(file) for file in files if os.path.exists(file)]  # noqa: PTH110
        return digest_of(self.options, self.rules, self.length, starts, stamps)


@dataclass(frozen=True, kw_only=True)
class RunOutput:
    text: str  # The result file.
    frames: int  # How many were tracked through.
    seconds: float
    code: str  # The worker's `code_digest`.


def track_sequence(run: Run) -> RunOutput:
    code, began = code_digest(), time.perf_counter()
    with Footage(run.footage) as clip:
        first = clip.info.first_frame
        length = min(run.length, clip.last_frame - first + 1)
        rows = {plane: np.tile([np.nan] * 8 + [0], (length, 1)) for plane in run.starts}
        # Planes that appear together share a pass. None is tracked back from where it is given.
        by_frame: dict[int, list[Plane]] = {}
        for plane, start in run.starts.items():
            if start.frame < length:
                rows[plane][start.frame] = *start.quad.flat, 1
                if _is_trackable(plane, start, clip):
                    by_frame.setdefault(start.frame, []).append(Plane(start.quad, name=str(plane)))
        for frame, planes in by_frame.items():
            span = first + frame, first + length - 1 if length == run.length else None
            for at in range(0, len(planes), MAX_PLANES):
                for track in track_planes(clip, planes[at : at + MAX_PLANES], frames=span, **asdict(run.options)):
                    tracked = [result.status is Status.TRACKED for result in track]
                    rows[int(track.name)][track.frames - first] = np.c_[track.corners.reshape(-1, 8), tracked]
    seconds = time.perf_counter() - began
    return RunOutput(text=results_text(rows, run.rules), frames=length, seconds=seconds, code=code)


def _is_trackable(plane: int, start: Start, clip: Footage) -> bool:
    """A plane whose quad is refused counts as lost, and the others are still tracked."""
    try:
        checked_quad(start.quad, clip.info.size)
    except InputError as error:
        log.warning("plane %d counts as lost, since its first label was refused: %s", plane, error)
        return False
    return True


@dataclass(frozen=True, kw_only=True)
class Record:
    fingerprint: str
    code: str
    result_sha256: str
    frames: int
    seconds: float
    warnings: list[str]


def run_all(
    runs: list[Run], workers: Workers | None, resume: bool, progress: OnProgress | None
) -> dict[Path, Record | str]:
    """By result file, its record or else why the run failed."""
    fingerprints = {run.result_file: run.fingerprint() for run in runs}
    for folder in {path.parent for path in fingerprints}:
        make_folder(folder / RECORDS)
    done: dict[Path, Record | str] = {
        path: record for path, fingerprint in fingerprints.items() if resume and (record := _kept(path, fingerprint))
    }
    if done:
        log.info("%d of %d results are kept from an earlier run", len(done), len(runs))
    report = progress or (lambda *_: None)
    report(len(done), len(runs))
    with closing(run_tasks(track_sequence, [each for each in runs if each.result_file not in done], workers)) as ends:
        for outcome in ends:
            path = outcome.task.result_file
            if outcome.result is None:
                done[path] = str(outcome.error)
                log.warning("%s failed on %s: %s", outcome.task.options.method, outcome.task.sequence, outcome.error)
            else:
                done[path] = _keep(path, fingerprints[path], outcome.result, list(outcome.warnings))
            report(len(done), len(runs))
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


def _keep(path: Path, fingerprint: str, output: RunOutput, warnings: list[str]) -> Record:
    record = Record(
        fingerprint=fingerprint,
        code=output.code,
        result_sha256=hashlib.sha256(output.text.encode()).hexdigest(),
        frames=output.frames,
        seconds=output.seconds,
        warnings=warnings,
    )
    for file, text in ((path, output.text), (_record_file(path), json.dumps(asdict(record)))):
        with atomic_output(file) as scratch:
            scratch.write_bytes(text.encode())
    return record
