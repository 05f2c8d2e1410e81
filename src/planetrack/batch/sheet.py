"""A list of shots as rows of text, from a table or from JSON."""

import json
import logging
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from planetrack.batch.columns import COLUMNS, HEADINGS
from planetrack.support.errors import InputError
from planetrack.support.tables import Line, Row, column_of, columns_of, named_cells, table_lines, table_rows
from planetrack.support.texts import loosely, read_text

log = logging.getLogger(__name__)

MAX_ROWS = 20_000


def read_rows(path: Path) -> list[Row]:
    if (suffix := path.suffix.lower()) in (".xlsx", ".xlsm", ".xls", ".ods", ".numbers"):
        raise InputError(f"cannot read {path}: save the sheet as CSV UTF-8")
    text = read_text(path)
    try:
        if suffix in (".json", ".jsonl", ".ndjson"):
            return rows_of(_records(text))
        if lines := table_lines(text, HEADINGS, ["footage"]):
            return _rows_under_header(lines)
        raise InputError("found no header: name the columns in a row above the shots, such as footage,quad")
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: line {error.lineno}, column {error.colno} is not valid JSON: {error.msg}") from None
    except RecursionError:
        raise InputError(f"{path}: it is nested too deeply to be a list of shots") from None


def rows_of(records: Sequence[Any]) -> list[Row]:
    """Each record maps headings to values, or they are all lists: a header and its rows."""
    placed = [(f"row {number}", record) for number, record in enumerate(records, 1) if record]
    if placed and all(isinstance(record, list) for _, record in placed):
        return _rows_under_header([(place, list(map(_text, record))) for place, record in placed])
    rows, ignored = [], []
    for place, record in placed:
        try:
            if not isinstance(record, Mapping):
                raise InputError('a shot is an object, such as {"footage": "a.mp4", "quad": [...]}')
            ignored += _ignored(header := list(map(str, record)))
            rows.append(Row(place, named_cells(columns_of(header, HEADINGS), list(map(_text, record.values())))))
        except InputError as error:
            rows.append(Row(place, {}, str(error)))
    return _checked(rows, ignored)


def _rows_under_header(lines: list[Line]) -> list[Row]:
    return _checked(table_rows(lines, HEADINGS), _ignored(lines[0][1]))


def _ignored(header: list[str]) -> list[str]:
    return [each for each, column in zip(header, columns_of(header, HEADINGS), strict=True) if each and not column]


def _checked(rows: Iterable[Row], ignored: list[str]) -> list[Row]:
    if ignored:
        log.warning("ignoring %s in the list", ", ".join(map(_with_suggestion, list(dict.fromkeys(ignored))[:50])))
    if not (filled := [row for row in rows if row.cells or row.problem]):
        raise InputError("the list holds no shot: give each a row, with its footage and its quad")
    if len(filled) > MAX_ROWS:
        raise InputError(f"the list has {len(filled):,} rows: split it into lists of at most {MAX_ROWS:,}")
    return filled


def _with_suggestion(heading: str) -> str:
    close = not column_of(heading, HEADINGS) and get_close_matches(loosely(heading), COLUMNS, 1, 0.8)
    return f"{heading!r} (did you mean {close[0]}?)" if close else repr(heading)


def _records(text: str) -> list[Any]:
    """An array, an object that holds one, or an object on each line."""
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str, object_pairs_hook=_object)
    values, at = [], 0
    while at < len(text):
        value, at = (None, at + 1) if text[at].isspace() else decoder.raw_decode(text, at)
        values += [value] * (value is not None)
    if (
        len(values) == 1
        and isinstance(top := values[0], dict)
        and all(column_of(key, HEADINGS) != "footage" for key in top)
    ):
        values = [value for value in top.values() if isinstance(value, list)]
        if len(values) > 1:
            raise InputError("it holds several lists: keep only that of the shots")
    return values[0] if len(values) == 1 and isinstance(values[0], list) else values


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if twice := [key for key, value in pairs if found[key] != value]:
        raise InputError(f"an object gives {twice[0]!r} twice")
    return found


def _text(value: object, depth: int = 3) -> str:
    """A value as it would be typed in a cell."""
    if isinstance(value, Mapping) and value.keys() == {"x", "y"}:
        value = value["x"], value["y"]
    if isinstance(value, Iterable) and not isinstance(value, str | Mapping):
        return "; ".join(_text(part, depth - 1) for part in value) if depth else "[...]"
    return "" if value is None else "{...}" if isinstance(value, Mapping) else str(value).strip()
