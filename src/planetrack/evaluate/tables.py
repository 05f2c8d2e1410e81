"""An evaluation's tables, which the terminal and the web report both show."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from planetrack.evaluate import ORACLE
from planetrack.evaluate.clear_mot import MATCH_PX
from planetrack.evaluate.evaluation import Evaluation, Summary, precision
from planetrack.evaluate.redrawn import Move, describe_moves, label_name
from planetrack.support.texts import printable

CLEAR_COLUMNS = {
    **{"mota": "MOTA", "motp_px": "MOTP, px", "recall": "Recall", "precision": "Precision"},
    **{"false_positives": "False", "misses": "Missed", "switches": "Switches", "fragmentations": "Breaks"},
    **{"mostly_tracked": "Mostly tracked", "mostly_lost": "Mostly lost"},
}
RELIABILITY_COLUMNS = ["Held", "Wrong", "Sure", "Jitter"]
GAP = "  "


@dataclass(frozen=True)
class Table:
    title: str
    groups: list[tuple[str, list[str]]]  # A heading over each group of columns, and those columns' own.
    rows: list[list[str]]  # The first cell names the row, and the others are figures.

    def text(self) -> str:
        rows = [[printable(cell) for cell in row] for row in self.rows]
        columns = iter(zip(*rows, strict=True))
        heads, headings, widths = [name for _, names in self.groups for name in names], [], []
        for heading, names in self.groups:
            own = [max(len(name), *map(len, next(columns))) for name in names]
            heading, gaps = printable(heading), len(GAP) * (len(own) - 1)
            own[0] += max(len(heading) - sum(own) - gaps, 0) + (len(GAP) if heading else 0)
            headings.append(heading.rjust(sum(own) + gaps))
            widths += own
        lines = [
            GAP.join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in [heads, *rows]
        ]
        return "\n".join(filter(None, [printable(self.title), GAP.join(headings).rstrip(), *lines]))


def overall_table(evaluation: Evaluation) -> Table:
    modes = {entry.name: entry.options.mode for entry in evaluation.entries if entry.options}
    summaries = {name: evaluation.summary(name) for name in evaluation.names}
    first, limits = summaries[evaluation.names[0]], _limit_heads(evaluation)
    rows = [
        [name, *_cells(evaluation, summary.pooled), *_cells(evaluation, summary.by_sequence)]
        + _reliability_cells(evaluation, summary)
        + ([modes.get(name, ""), _figure(evaluation.speeds.get(name), "")] if modes else [])
        for name, summary in summaries.items()
    ]
    groups = [("", ["Tracker"]), ("Pooled", limits), ("By sequence", limits)]
    groups += [("", RELIABILITY_COLUMNS)] * evaluation.dataset.rules.has_status
    counts = f"{first.sequences:,} sequence{'s' * (first.sequences != 1)}, {first.count:,} scored quads"
    return Table(f"{evaluation.dataset.name}: {counts}", groups + [("", ["Mode", "Frames/s"])] * bool(modes), rows)


def clear_mot_table(evaluation: Evaluation) -> Table | None:
    counts = {name: evaluation.summary(name).clear_mot for name in evaluation.names if name != ORACLE}
    figures = {name: each.figures() for name, each in counts.items() if each}
    rows = [[name, *(_figure(own[column]) for column in CLEAR_COLUMNS)] for name, own in figures.items()]
    groups = [("", ["Tracker", *CLEAR_COLUMNS.values()])]
    return Table(f"CLEAR-MOT, matching within {MATCH_PX} px", groups, rows) if rows else None


def challenge_table(evaluation: Evaluation, *, by_sequence: bool = False) -> Table | None:
    title = f"Each challenge, {'by sequence' if by_sequence else 'pooled'}"
    groups = {f"{name} ({len(members)})": members for name, members in evaluation.challenges.items()}
    return _comparison(evaluation, title, "Challenge (sequences)", groups, by_sequence) if groups else None


def sequence_table(evaluation: Evaluation) -> Table:
    groups = {each.name: [each.name] for each in evaluation.dataset.sequences}
    return _comparison(evaluation, "Each sequence", "Sequence", groups, False)


def moves_table(moves: Iterable[Move], several_planes: bool) -> Table:
    rows = [
        [label_name(move.sequence, move.plane, several_planes)]
        + [f"{value:.2f}" for value in (move.distance_px, *move.corners_px)]
        for move in sorted(moves, key=lambda move: -move.distance_px)
    ]
    return Table("How far the labels moved, px", [("", ["Label", "RMS"]), ("Corner", ["1", "2", "3", "4"])], rows)


def remarks(evaluation: Evaluation) -> list[str]:
    """What a reader must know before quoting the figures."""
    moved = [describe_moves(list(evaluation.moves), evaluation.first_labels)] if evaluation.moves else []
    return [*moved, *evaluation.notes] + [
        f"{name} failed on {sequence}, whose frames all count as missed: {why}."
        for name, failures in evaluation.failures.items()
        for sequence, why in failures.items()
    ]


def evaluation_text(evaluation: Evaluation) -> str:
    """The main table comes last, where a terminal leaves it in view."""
    tables = [
        evaluation.moves and moves_table(evaluation.moves, evaluation.dataset.rules.several_planes),
        sequence_table(evaluation),
        challenge_table(evaluation),
        challenge_table(evaluation, by_sequence=True),
        clear_mot_table(evaluation),
        overall_table(evaluation),
    ]
    parts = [*(table.text() for table in tables if table), "\n".join(map(printable, remarks(evaluation)))]
    return "\n\n".join(filter(None, parts))


def _comparison(
    evaluation: Evaluation, title: str, head: str, groups: dict[str, list[str]], by_sequence: bool
) -> Table:
    rows = []
    for label, members in groups.items():
        summaries = [evaluation.summary(name, members) for name in evaluation.names]
        rows.append([label, _figure(summaries[0].count)])
        for summary in summaries:
            rows[-1] += _cells(evaluation, summary.by_sequence if by_sequence else summary.pooled)
            rows[-1] += [] if by_sequence else _reliability_cells(evaluation, summary)
    heads = _limit_heads(evaluation) + RELIABILITY_COLUMNS * (evaluation.dataset.rules.has_status and not by_sequence)
    return Table(title, [("", [head, "Scored"]), *((name, heads) for name in evaluation.names)], rows)


def _reliability_cells(evaluation: Evaluation, summary: Summary) -> list[str]:
    if summary.reliability is None:
        return ["-"] * len(RELIABILITY_COLUMNS) * evaluation.dataset.rules.has_status
    *figures, jitter_px = summary.reliability.figures().values()
    return [*map(_figure, figures), "-" if jitter_px is None else f"{jitter_px:.2f}"]


def _limit_heads(evaluation: Evaluation) -> list[str]:
    return [f"p@{limit}" for limit in evaluation.dataset.rules.limits_px]


def _cells(evaluation: Evaluation, curve: np.ndarray | None) -> list[str]:
    return [_figure(precision(curve, limit)) for limit in evaluation.dataset.rules.limits_px]


def _figure(value: float | None, absent: str = "-") -> str:
    return absent if value is None else f"{value:,}" if isinstance(value, int) else f"{value:.1f}"
