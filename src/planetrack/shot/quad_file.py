"""Quads and keys from a text file: a table with a header, or lines of `[name] [frame] x1 y1 .. x4 y4`."""

import csv
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from planetrack.shot.csv_file import CORNER_COLUMNS
from planetrack.support.errors import InputError
from planetrack.support.outputs import PathLike
from planetrack.support.texts import NUMBER, QUAD_FORM, parse_cell, parse_numbers, parse_quad, read_text, words_of

NAME_COLUMNS = ("plane", "name")
DELIMITERS = "\t;|,"
# A name, then numbers. The name ends at the first number that stands by itself, or at its closing quote.
ROW = re.compile(
    r"""(?:"(?P<quoted>[^"]*[^-+\d\s.,"][^"]*)"|(?P<bare>.*?))(?P<numbers>(?:^|[\s,;:=|("\[{])[-+.]?\d.*)"""
)
# A line of words above the quads is a title, unless it has as many numbers as this: then it is a mistyped quad.
TITLE_NUMBERS = 7

Row = tuple[int, str | None, float | None, list[float]]  # Line, name, frame and corners.
Quads = dict[str | None, dict[int | None, list[float]]]


def load_quads(path: PathLike) -> Quads:
    """The eight numbers of each quad, by plane and frame. Either is None where the file does not name it."""
    text = unicodedata.normalize("NFC", read_text(Path(path))).replace("\N{MINUS SIGN}", "-")
    lines = [(at, line) for at, line in enumerate(text.splitlines(), 1) if re.match(r"[^#\w]*\w", line)]
    headers = (index for index, (_, line) in enumerate(lines) if set(CORNER_COLUMNS) <= set(_columns(line)))
    header = next(headers, None)
    quads: Quads = {}
    spellings: dict[str, str] = {}
    try:
        for at, name, frame, corners in _plain_rows(lines) if header is None else _table_rows(lines[header:]):
            if name and (other := spellings.setdefault(plain_spelling(name), name)) != name:
                raise InputError(
                    f"line {at}: {name!r} and {other!r} are nearly the same name: spell each plane one way"
                )
            if name and plain_spelling(name) == "total":
                raise InputError(f"line {at}: a row of totals is not a quad: remove it")
            if frame is not None and not frame.is_integer():
                raise InputError(f"line {at}: the frame must be a whole number, not {frame:g}")
            if quads.setdefault(name, {}).setdefault(None if frame is None else int(frame), corners) != corners:
                raise InputError(f"line {at}: a second quad for the same plane and frame: start each with its frame")
    except InputError as error:
        raise InputError(f"{path}, {error}") from None
    if not quads:
        raise InputError(f"{path} holds no quad: write each on a line, as [name] [frame] {QUAD_FORM}")
    return quads


def plain_spelling(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def _delimiter(header: str) -> str:
    return next((delimiter for delimiter in DELIMITERS if header.count(delimiter) >= 7), " ")


def _cells(line: str, delimiter: str) -> list[str]:
    line = " ".join(line.split()) if delimiter == " " else line
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
    except csv.Error as error:
        raise InputError(f"a line cannot be read as a row of a table: {error}") from None


def _columns(header: str) -> list[str]:
    return [re.sub(r"[\W_]", "", cell).lower() for cell in _cells(header, _delimiter(header))]


def _table_rows(lines: list[tuple[int, str]]) -> Iterator[Row]:
    (start, header), delimiter = lines[0], _delimiter(lines[0][1])
    columns = _columns(header)
    if twice := [name for name in (*NAME_COLUMNS, "frame", *CORNER_COLUMNS) if columns.count(name) > 1]:
        raise InputError(f"line {start}: two columns are called {twice[0]}")
    for at, line in lines[1:]:
        if _columns(line) == columns:
            continue
        cells = _cells(line, delimiter)
        if any(cells[len(columns) :]):
            raise InputError(f"line {at}: more cells than the header has columns: write decimals with a point")
        row = dict(zip(columns, cells, strict=False))
        if row.get("status", "").lower() == "lost":
            continue
        name = next((row[column] for column in NAME_COLUMNS if row.get(column)), None)
        frame = _cell_number(row, "frame", at) if row.get("frame") else None
        yield at, name, frame, [_cell_number(row, column, at) for column in CORNER_COLUMNS]


def _cell_number(row: dict[str, str], column: str, at: int) -> float:
    try:
        return parse_cell(row.get(column, ""), column)
    except InputError as error:
        raise InputError(f"line {at}: {error}") from None


def _plain_rows(lines: list[tuple[int, str]]) -> Iterator[Row]:
    started = False
    corners: list[tuple[int, str]] = []  # Lines that hold one corner each.
    for at, line in lines:
        match = ROW.fullmatch(line := line.partition("#")[0].strip())
        if not (started or corners) and _is_title(line):
            continue
        try:
            if match is None:
                raise InputError(f"found no numbers: give [name] [frame] {QUAD_FORM}")
            name = match["quoted"] or re.sub(r"(?i)\b(frame|key|quad)$", "", match["bare"].strip(' \t,;:=|([{"'))
            numbers = _numbers(match["numbers"])
            if len(words_of(numbers)) == 2 and not name:
                corners.append((at, numbers))
                continue
            first, *rest = words_of(numbers)
            framed = len(rest) == 8 or re.match(r"\W*\d+\s*:", match["numbers"])
            frame, numbers = (parse_numbers(first, "a frame")[0], " ".join(rest)) if framed else (None, numbers)
            quad = parse_quad(numbers)
        except InputError as error:
            raise InputError(f"line {at}: {error}") from None
        started = True
        yield at, name.strip(" \t,;:") or None, frame, quad
    if corners:
        if started or len(corners) != 4:
            raise InputError(f"line {corners[0][0]}: a corner on each line must make one quad, of four lines")
        yield corners[0][0], None, None, parse_quad(" ".join(numbers for _, numbers in corners))


def _is_title(line: str) -> bool:
    numbers = [NUMBER.fullmatch(word) is not None for word in words_of(re.sub(r'[:|"]', " ", line))]
    return not all(numbers) and sum(numbers) < TITLE_NUMBERS


def _numbers(text: str) -> str:
    """Numbers with plain separators. Commas are decimal where anything else alone makes a corner or a quad."""
    text = re.sub(r'[()\[\]{}"]', "", re.sub(r"[)\]}]\s*[(\[{]|[:=|]", " ", text))
    groups = re.sub(r"\s*,\s+", ",", text).replace(";", " ").strip(", \t").split()
    sizes = [len(words_of(group)) for group in groups]
    if len(groups) in (2, 8, 9) and max(sizes) <= 2:
        return " ".join(groups).replace(",", ".")
    return " ".join(groups)
