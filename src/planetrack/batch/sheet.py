"""A list of shots as rows of text, from a table or from JSON, as spreadsheets and scripts save them."""

import csv
import io
import json
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from planetrack.batch.columns import column_for, with_suggestion
from planetrack.shot.quad_file import DELIMITERS
from planetrack.support.errors import InputError
from planetrack.support.texts import NUMBER, loosely, read_text

log = logging.getLogger(__name__)

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
MAX_ROWS = 20_000
HEADER_WITHIN_ROWS = 100
# What people and programs write in a cell that does not apply.
BLANKS = {"", "-", "\N{EN DASH}", "\N{EM DASH}", "n/a", "na", "nan", "null"}
END = "\x04"

Line = tuple[str, list[str]]  # Its place in the list, such as "line 3", and its cells.


@dataclass(frozen=True)
class Row:
    place: str
    cells: dict[str, str]  # By column, without those that are blank.
    problem: str | None = None


def read_rows(path: Path) -> list[Row]:
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        raise InputError(f"cannot read {path}: save the sheet as CSV UTF-8")
    text = read_text(path)
    try:
        return rows_of(_records(text)) if path.suffix.lower() in JSON_SUFFIXES else _counted(_table(text))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def rows_of(records: Sequence[Any]) -> list[Row]:
    """Each record maps headings to values, or they are all lists: the rows of a table."""
    places = [f"row {number}" for number in range(1, len(records) + 1)]
    if records and all(isinstance(record, list) for record in records):
        lines = [(place, list(map(_text, record))) for place, record in zip(places, records, strict=True)]
        return _counted(_under_header(lines, _header_of(lines)))
    ignored: dict[str, None] = {}
    rows = [_record_row(place, record, ignored) for place, record in zip(places, records, strict=True) if record]
    _warn(ignored)
    return _counted(rows)


def _counted(rows: Iterable[Row]) -> list[Row]:
    filled = [row for row in rows if row.cells or row.problem]
    if not filled:
        raise InputError("the list holds no shot: give each a row, with its footage and its quad")
    if len(filled) > MAX_ROWS:
        raise InputError(f"the list has {len(filled):,} rows: split it into lists of at most {MAX_ROWS:,}")
    return filled


def _records(text: str) -> list[Any]:
    """An array, an object that holds one, or an object on each line."""
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str, object_pairs_hook=_object)
    values, at = [], 0
    try:
        while at < len(text):
            if text[at].isspace():
                at += 1
            else:
                value, at = decoder.raw_decode(text, at)
                values.append(value)
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}, column {error.colno} is not valid JSON: {error.msg}") from None
    except RecursionError:
        raise InputError("it is nested too deeply to be a list of shots") from None
    if len(values) != 1 or not isinstance(top := values[0], list | dict):
        return values
    if isinstance(top, list):
        return top
    lists = [key for key, value in top.items() if isinstance(value, list) and value and not column_for(key)]
    if not lists or "footage" in map(column_for, top):
        return values
    if len(lists) > 1:
        raise InputError(f"both {lists[0]!r} and {lists[1]!r} are lists: keep only that of the shots")
    _warn([key for key in top if key != lists[0]])
    return top[lists[0]]


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if found.setdefault(key, value) != value:
            raise InputError(f"an object gives {key!r} twice")
    return found


def _record_row(place: str, record: object, ignored: dict[str, None]) -> Row:
    if not isinstance(record, Mapping):
        return Row(place, {}, 'a shot is an object, such as {"footage": "a.mp4", "quad": [...]}')
    try:
        columns = _columns(headings := list(map(str, record)))
    except InputError as error:
        return Row(place, {}, str(error))
    ignored |= {heading: None for heading, column in zip(headings, columns, strict=True) if not column}
    return Row(place, _cells(columns, [_text(value) for value in record.values()]))


def _text(value: object, depth: int = 3) -> str:
    """A value as it would be typed in a cell."""
    if isinstance(value, Mapping) and value.keys() == {"x", "y"}:
        value = value["x"], value["y"]
    if isinstance(value, Iterable) and not isinstance(value, str | Mapping):
        return "; ".join(_text(part, depth - 1) for part in value) if depth else "[...]"
    return "" if value is None else "{...}" if isinstance(value, Mapping) else str(value)


def _table(text: str) -> Iterator[Row]:
    """The delimiter is the one under which a header shows the most columns that we know."""
    top = "".join(text.splitlines(keepends=True)[:HEADER_WITHIN_ROWS])
    delimiter = max(DELIMITERS, key=lambda each: max(map(_score, _lines(top, each, whole=False)), default=0))
    lines = _lines(text, delimiter, whole=True)
    return _under_header(lines, _header_of(lines))


def _lines(text: str, delimiter: str, *, whole: bool) -> list[Line]:
    reader = csv.reader(io.StringIO(f"{text}\n{END}"), delimiter=delimiter, skipinitialspace=True)
    lines, start = [], 1
    try:
        for cells in reader:
            lines.append((f"line {start}", cells))
            start = reader.line_num + 1
    except csv.Error as error:
        if whole:
            raise InputError(f"line {start} cannot be read as a row of a table: {error}") from None
    if whole and lines[-1][1] != [END]:  # Left open, it would swallow the shots below it.
        raise InputError(f"{lines[-1][0]} opens a quotation mark that is never closed")
    return [line for line in lines if any(line[1]) and line[1] != [END]]


def _score(line: Line) -> int:
    columns = set(map(column_for, line[1])) - {None}
    return len(columns) if "footage" in columns else 0


def _header_of(lines: list[Line]) -> int:
    scores = [_score(line) for line in lines[:HEADER_WITHIN_ROWS]]
    if max(scores, default=0) < 2:
        raise InputError("found no header: name the columns in a row above the shots, such as footage,quad")
    return scores.index(max(scores))


def _under_header(lines: list[Line], header: int) -> Iterator[Row]:
    headings = [heading.strip() for heading in lines[header][1]]
    columns = _columns(headings)
    _warn([heading for heading, column in zip(headings, columns, strict=True) if heading and not column])
    for place, cells in lines[header + 1 :]:
        if not cells or cells[0].lstrip().startswith("#") or list(map(str.strip, cells)) == headings:
            continue
        if "quad" in columns and len(cells) == len(columns) + 7:  # Typed with commas, and without quotation marks.
            quad = slice(at := columns.index("quad"), at + 8)
            if all(NUMBER.fullmatch(cell.strip(" ()[]")) for cell in cells[quad]):
                cells[quad] = [" ".join(cells[quad])]
        extra = any(cell.strip() for cell in cells[len(columns) :])
        problem = "it has more cells than the header: put quotation marks around a cell that holds the separator"
        yield Row(place, _cells(columns, cells), problem if extra else None)


def _columns(headings: Sequence[str]) -> list[str | None]:
    """Where a column is there under its own name, a heading that is only an alias of it means something else."""
    columns, given = list(map(column_for, headings)), set(map(loosely, headings))
    first: dict[str, str] = {}
    for at, (heading, column) in enumerate(zip(headings, columns, strict=True)):
        if column and loosely(column) in given and loosely(heading) != loosely(column):
            columns[at] = None
        elif column in first:
            raise InputError(f"both {first[column]!r} and {heading!r} may be the {column}: rename one of them")
        elif column:
            first[column] = heading
    return columns


def _cells(columns: Sequence[str | None], cells: Sequence[str]) -> dict[str, str]:
    pairs = zip(columns, map(str.strip, cells), strict=False)
    return {column: cell for column, cell in pairs if column and cell.casefold() not in BLANKS}


def _warn(ignored: Iterable[str]) -> None:
    if named := [with_suggestion(heading) for heading in list(ignored)[:50]]:
        log.warning("ignoring %s in the list", ", ".join(named))
