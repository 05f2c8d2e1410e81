"""Tables with a header, as spreadsheets save them: any usual separator, a title on top, empty rows and comments."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from planetrack.support.errors import InputError
from planetrack.support.texts import NUMBER, loosely

HEADER_WITHIN_ROWS = 100
BLANKS = {"", "-", "\N{EN DASH}", "\N{EM DASH}", "n/a", "na", "nan", "null"}

Line = tuple[str, list[str]]  # Its place, such as "line 3", and its cells.
Headings = Mapping[str, str]  # The column for each heading, as `loosely` spells it.


@dataclass(frozen=True)
class Row:
    place: str
    cells: dict[str, str]  # By column, without those that are blank.
    problem: str | None = None


def table_lines(text: str, known: Headings, needed: Collection[str]) -> list[Line]:
    """From the header on; empty if no row names the `needed` columns and two in all. The header picks the separator."""
    headers = [
        (len(columns), -at, separator)
        for separator in ",;\t| "
        for at, (_, cells) in enumerate(islice(_lines(text, separator), HEADER_WITHIN_ROWS))
        if len(columns := {column_of(cell, known) for cell in cells} - {None}) > 1 and columns >= {*needed}
    ]
    if not headers:
        return []
    _, above, separator = max(headers, key=lambda header: header[:2])
    *lines, (place, end) = _lines(f"{text}\nend", separator)
    if end != ["end"]:  # An open quotation mark has swallowed the rows below it.
        raise InputError(f"{place} opens a quotation mark that is never closed")
    return lines[-above:]


def _lines(text: str, separator: str) -> Iterator[Line]:
    reader, start = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), 1
    try:
        for cells in reader:
            yield f"line {start}", [cell.strip() for cell in cells]
            start = reader.line_num + 1
    except csv.Error:  # A cell of over 128 KB.
        yield f"line {start}", []


def column_of(heading: str, known: Headings) -> str | None:
    """A remark in brackets, such as a unit, is not part of a heading."""
    return known.get(loosely(re.sub(r"\([^()]*\)\s*$", "", heading)))


def columns_of(header: Sequence[str], known: Headings) -> list[str | None]:
    """Where a column is there under its own name, an alias of it means something else."""
    own, columns = set(map(loosely, header)), list[str | None]()
    for heading in header:
        if (column := column_of(heading, known)) and loosely(column) in own - {loosely(heading)}:
            column = None
        if column and column in columns:
            raise InputError(f"both {header[columns.index(column)]!r} and {heading!r} may be the {column}: rename one")
        columns.append(column)
    return columns


def table_rows(lines: Sequence[Line], known: Headings) -> Iterator[Row]:
    """The rows under the header, which is the first line."""
    header, columns = lines[0][1], columns_of(lines[0][1], known)
    for place, cells in lines[1:]:
        if not re.search(r"\w", "".join(cells)) or cells[0].startswith("#") or cells == header:
            continue
        if "quad" in columns and len(cells) == len(columns) + 7:  # Typed with commas, and without quotation marks.
            quad = slice(at := columns.index("quad"), at + 8)
            if all(NUMBER.fullmatch(cell.strip(" ()[]")) for cell in cells[quad]):
                cells[quad] = [" ".join(cells[quad])]
        extra = "it has more cells than the header: put quotation marks around a cell that holds the separator"
        yield Row(place, named_cells(columns, cells), extra if any(cells[len(columns) :]) else None)


def named_cells(columns: Sequence[str | None], cells: Sequence[str]) -> dict[str, str]:
    pairs = zip(columns, cells, strict=False)
    return {column: cell for column, cell in pairs if column and cell.casefold() not in BLANKS}
