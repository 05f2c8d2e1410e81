"""A tracker's results for one sequence: the benchmarks' own text formats, and our table."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from planetrack.evaluate.dataset import Quads, Rules, Sequence, has_quad
from planetrack.evaluate.number_files import MAX_BYTES, read_rows, whole_numbers
from planetrack.shot.csv_file import CORNER_COLUMNS
from planetrack.shot.quad_file import HEADINGS
from planetrack.support.errors import InputError
from planetrack.support.tables import table_lines, table_rows
from planetrack.support.texts import parse_cell, read_text
from planetrack.trackers.base import Status

CORNERS_FORMAT = ["%.4f"] * 8


@dataclass(frozen=True, eq=False)
class Results:
    quads: Quads  # In order of their keys.
    length: int | None = None  # The frames that the file covers, where its format tells.
    guessed: np.ndarray | None = None  # (length,) booleans: the frames that it does not call tracked.

    @classmethod
    def of_one_plane(cls, rows: np.ndarray) -> "Results":
        """From a row a frame: eight coordinates, and perhaps a ninth number, which is 1 if tracked and 0 if not."""
        return cls(Quads.of_one_plane(rows[:, :8]), len(rows), rows[:, 8] != 1 if rows.shape[1] > 8 else None)


def result_file(folder: Path, sequence: Sequence, rules: Rules) -> Path:
    """Another tracker's file. Where statuses are scored, it may be a table such as `planetrack track` writes."""
    text, table = sequence.file_in(folder), folder / f"{sequence.name}.csv"
    return table if rules.has_status and table.exists() and not text.exists() else text


def read_results(path: Path, rules: Rules) -> Results:
    if not rules.several_planes:
        rows = _table_rows(path) if path.suffix == ".csv" else read_rows(path, [8, 9] if rules.has_status else [8])
        if not len(rows):
            raise InputError(f"{path} holds no quads: give eight numbers on a line for each frame")
        if not np.isin(rows[has_quad(rows[:, :8]), 8:], (0, 1)).all():
            raise InputError(f"{path}: a ninth number must follow the corners, and be 1 if tracked and 0 if not")
        return Results.of_one_plane(rows)
    rows = read_rows(path, [10, 11, 12])
    # Twelve columns are the labels' layout, where the last is the object.
    planes = whole_numbers(rows[:, 11 if rows.shape[1] == 12 else 1], 0, "a plane", path)
    quads = Quads.from_rows(whole_numbers(rows[:, 0], 1, "a frame", path) - 1, planes, rows[:, 2:10])
    _, firsts, counts = np.unique(quads.keys, return_index=True, return_counts=True)
    if len(twice := firsts[counts > 1]):
        raise InputError(f"{path} has plane {quads.planes[twice[0]]} twice in frame {quads.frames[twice[0]] + 1}")
    return Results(quads.where(firsts))


def _table_rows(path: Path) -> np.ndarray:
    rows = []
    if not (lines := table_lines(read_text(path, MAX_BYTES), HEADINGS, CORNER_COLUMNS)):
        raise InputError(f"{path} has no header: give numbers under {','.join(CORNER_COLUMNS)}")
    for row in table_rows(lines, HEADINGS):
        where, cells = f"{path}, {row.place}", row.cells
        if row.problem:
            raise InputError(f"{where}: {row.problem}")
        corners = [parse_cell(cells[name], f"{where}: {name}") if name in cells else np.nan for name in CORNER_COLUMNS]
        rows.append([*corners, cells.get("status", Status.TRACKED).lower() == Status.TRACKED])
    return np.array(rows)


def results_text(planes: Mapping[int, np.ndarray], rules: Rules) -> str:
    """From each plane's (frames, 9) rows: corners, NaN where it is lost or has not begun, and 1 if it is tracked."""
    text = io.StringIO()
    if rules.several_planes:
        numbers = np.stack(list(planes.values()), axis=1)[..., :8]
        frames, which = np.nonzero(np.isfinite(numbers).all(axis=2))
        # The kit drops rows without an eleventh column, the class, which we do not estimate.
        columns = [frames + 1, np.array(list(planes))[which], numbers[frames, which], -np.ones_like(which)]
        np.savetxt(text, np.column_stack(columns), ["%d", "%d", *CORNERS_FORMAT, "%d"], ",")
    else:
        [rows] = planes.values()
        if rules.holds_lost:
            rows = rows[np.maximum.accumulate(np.arange(len(rows)) * has_quad(rows[:, :8]))]
        formats = CORNERS_FORMAT + ["%d"] * rules.has_status
        np.savetxt(text, rows[:, : len(formats)], formats)
    return text.getvalue()
