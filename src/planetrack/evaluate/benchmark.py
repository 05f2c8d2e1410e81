"""A whole evaluation: run our methods, read the other trackers' results, score them all, and write the reports."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from planetrack.evaluate.dataset import Dataset, Labels, Sequence, Start, listed
from planetrack.evaluate.evaluation import Evaluation
from planetrack.evaluate.layouts import open_dataset
from planetrack.evaluate.redrawn import Move, in_order_of, read_redrawn
from planetrack.evaluate.report import REPORT_FILES, write_reports
from planetrack.evaluate.result_files import Results, read_results, result_file
from planetrack.evaluate.runs import Entry, OnProgress, Record, Run, other_entries, own_entries, run_all
from planetrack.evaluate.scores import Score, score
from planetrack.support.errors import InputError, OutputError, PlanetrackError
from planetrack.support.extras import require_extra
from planetrack.support.options import Options
from planetrack.support.outputs import PathLike, check_outputs, sole_writer
from planetrack.workers.options import Workers

PARTIAL_HINT = "--partial scores only what is there"


def evaluate_dataset(
    dataset: PathLike,
    output: PathLike,
    *,
    methods: Iterable[str] = (),
    results: Iterable[PathLike] = (),
    split: str | None = None,
    sequences: Collection[str] = (),
    first_frames: PathLike | None = None,
    partial: bool = False,
    resume: bool = True,
    workers: Workers | None = None,
    progress: OnProgress | None = None,
    **options: Any,
) -> Evaluation:
    """Score trackers on a benchmark, and write their results, `scores.json`, the plots and `report.html` to `output`.

    Args:
        dataset: The folder of POT, PlanarTrack, MPOT-3K or some clips.
        methods: Ours, to be run. With neither these nor `results`, the default method is.
        results: Folders of other trackers' files, `<sequence>.txt`.
        split, sequences: The part to score. By default it is the one that papers report.
        first_frames: A folder of redrawn labels for our methods to start from.
        partial: Where `results` lack sequences or end early, score only what all have. Otherwise that is an error.
        resume: Keep the results in `output` that the same settings, labels, frames and code made.
        options: Any field of `Options` but `method`. The mode is "causal" unless it is given.

    Raises:
        PlanetrackError: An input or the output cannot be used, or every run failed. Where only some did, they
            count as missed, and are in the evaluation's `failures`.
    """
    require_extra("eval", "scoring")
    folder, folders = Path(output).absolute(), [Path(each) for each in results]
    methods = list(methods) or ([] if folders else [Options.method])
    own = own_entries(methods, options, first_frames is not None, folder / "results")
    others = other_entries(folders, own)
    chosen = _available(open_dataset(dataset, split, sequences), bool(own), others, partial)
    benchmark = _Benchmark(chosen, own, others, partial)
    if first_frames is not None:
        benchmark.read_redrawn(Path(first_frames))
    runs = benchmark.runs()
    # Two runs in one folder could score each other's results.
    with sole_writer(folder / ".lock", f"another evaluation is writing to {folder}: wait for it, or choose another"):
        check_outputs([folder / name for name in REPORT_FILES], [])
        benchmark.records = run_all(runs, workers, resume, progress)
        if runs and all(isinstance(record, str) for record in benchmark.records.values()):
            raise PlanetrackError(f"nothing could be tracked: {benchmark.records[runs[0].result_file]}")
        evaluation = benchmark.scored()
        write_reports(evaluation, folder)
    return evaluation


def _available(dataset: Dataset, needs_frames: bool, others: list[Entry], partial: bool) -> Dataset:
    """Without the sequences that some tracker cannot be scored on, so that all are compared on the same."""
    if needs_frames:
        dataset = dataset.with_frames()
    for entry in others:
        absent = [
            each.name for each in dataset.sequences if not result_file(entry.folder, each, dataset.rules).exists()
        ]
        if len(absent) == len(dataset.sequences):
            raise InputError(f"{entry.folder} holds no results for {dataset.name}, such as {absent[0]}.txt")
        if absent and not partial:
            raise InputError(f"{entry.folder} has no results for {listed(absent)} ({PARTIAL_HINT})")
        dataset = dataset.without(absent, f"results from {entry.name}")
    return dataset


@dataclass
class _Benchmark:
    dataset: Dataset
    own: list[Entry]
    others: list[Entry]
    partial: bool
    records: dict[Path, Record | str] = field(default_factory=dict)
    _redrawn: dict[str, dict[int, Start]] = field(default_factory=dict)
    _moves: list[Move] | None = None
    _notes: list[str] = field(default_factory=list)

    def read_redrawn(self, folder: Path) -> None:
        if any(entry.folder.resolve() == folder.resolve() for entry in self.own):
            raise OutputError(f"cannot write results to {folder}: it is also an input")
        self._moves, reordered = [], []
        for sequence in (each for each in self.dataset.sequences if each.file_in(folder).exists()):
            starts = sequence.labels().starts
            for plane, quad in read_redrawn(folder, sequence, starts).items():
                self._redrawn.setdefault(sequence.name, {})[plane] = Start(starts[plane].frame, quad)
                self._moves.append(Move.between(sequence.name, plane, starts[plane].quad, quad))
                if (in_order_of(starts[plane].quad, quad) != quad).any():
                    reordered.append(sequence.name)
        if not self._moves:
            raise InputError(f"{folder} holds no redrawn labels, such as {self.dataset.sequences[0].name}.txt")
        if reordered:
            self._notes.append(f"The redrawn corners are in another order than the label's: {listed(reordered)}.")
        if self.others:
            self._notes.append("Results made elsewhere are scored as they are, whichever labels they started from.")

    def runs(self) -> list[Run]:
        """Every label is read before anything is tracked, so a bad file is found at once."""
        return [
            Run(
                sequence=sequence.name,
                footage=sequence.footage,
                length=labels.length,
                starts={**labels.starts, **self._redrawn.get(sequence.name, {})},
                rules=self.dataset.rules,
                options=entry.options,
                result_file=sequence.file_in(entry.folder),
            )
            for sequence in (self.dataset.sequences if self.own else ())
            for labels in [sequence.labels()]
            for entry in self.own
            if sequence.footage and entry.options
        ]

    def scored(self) -> Evaluation:
        entries = (*self.own, *self.others)
        scores: dict[str, dict[str, Score]] = {entry.name: {} for entry in entries}
        cut, first_labels = [], 0
        for sequence in self.dataset.sequences:
            labels = sequence.labels()
            results, length = self._results(sequence, labels)
            for name, result in results.items():
                scores[name][sequence.name] = score(labels, result, self.dataset.rules, length)
            if length < labels.length:
                cut.append(f"{sequence.name} ({length} of {labels.length} frames)")
            first_labels += len(labels.starts)
        notes = [*self.dataset.notes, *self._notes]
        if cut:
            notes.append(f"Scored only as far as the frames or the results go: {listed(cut)}.")
        speeds, failures = {}, {}
        for entry in self.own:
            ends = {each.name: self.records[each.file_in(entry.folder)] for each in self.dataset.sequences}
            records = {name: end for name, end in ends.items() if isinstance(end, Record)}
            if failed := {name: end for name, end in ends.items() if isinstance(end, str)}:
                failures[entry.name] = failed
            notes += [f"{name}: {warning}." for name, record in records.items() for warning in record.warnings]
            if seconds := sum(record.seconds for record in records.values()):
                speeds[entry.name] = sum(record.frames for record in records.values()) / seconds
        return Evaluation(
            dataset=self.dataset,
            entries=entries,
            scores=scores,
            speeds=speeds,
            failures=failures,
            notes=tuple(dict.fromkeys(notes)),
            moves=None if self._moves is None else tuple(self._moves),
            first_labels=first_labels,
        )

    def _results(self, sequence: Sequence, labels: Labels) -> tuple[dict[str, Results], int]:
        """Each entry's, and the number of frames that all can be scored on."""
        results, length, rules = {}, labels.length, self.dataset.rules
        for entry in self.own:
            record = self.records[path := sequence.file_in(entry.folder)]
            if isinstance(record, str):
                results[entry.name] = Results.of_one_plane(np.empty((0, 8)))
            else:
                results[entry.name], length = read_results(path, rules), min(length, record.frames)
        for entry in self.others:
            results[entry.name] = read_results(path := result_file(entry.folder, sequence, rules), rules)
            lines = results[entry.name].length
            if lines is not None and (lines > labels.length or (lines < length and not self.partial)):
                hint = f" ({PARTIAL_HINT})" if lines < length else ""
                raise InputError(f"{path} has {lines} lines, not one for each of the {labels.length} frames{hint}")
            length = min(length, lines or length)
        return results, length
