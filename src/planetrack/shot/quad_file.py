"""Quads and keys from a text file: a table with a header, or lines of `[name] [frame] x1 y1 .. x4 y4`."""

import re
import unicodedata
from pathlib import Path

from planetrack.shot.csv_file import CORNER_COLUMNS
from planetrack.support.errors import InputError
from planetrack.support.outputs import PathLike
from planetrack.support.tables import Row, table_lines, table_rows
from planetrack.support.texts import (
    NUMBER,
    QUAD_FORM,
    is_title,
    parse_cell,
    parse_quad,
    parse_whole,
    read_text,
    words_of,
)

HEADINGS = {column: column for column in ("plane", "frame", "status", *CORNER_COLUMNS)} | {"name": "plane"}
# A name ends at its closing quotation mark, or at the first number that stands by itself.
NAMED = re.compile(
    r"""(?:"(?P<quoted>[^"]*[^-+\d\s.,"][^"]*)"|(?P<bare>.*?))(?P<rest>(?:^|[\s,;:=|("\[{])[-+.]?\d.*)"""
)

Quads = dict[str | None, dict[int | None, list[float]]]


def load_quads(path: PathLike) -> Quads:
    """The eight numbers of each quad, by plane and frame. Either is None where the file does not name it."""
    text = unicodedata.normalize("NFC", read_text(Path(path))).replace("\N{MINUS SIGN}", "-")
    text = re.sub(r"(?m)^ *#(?![,;\t]).*", "", text)  # A comment may name the columns, and is still no header.
    quads: Quads = {}
    try:
        lines = table_lines(text, HEADINGS, CORNER_COLUMNS)
        for row in table_rows(lines, HEADINGS) if lines else _typed_rows(text):
            try:
                _add(quads, row)
            except InputError as error:
                raise InputError(f"{row.place}: {error}") from None
    except InputError as error:
        raise InputError(f"{path}, {error}") from None
    if not quads:
        raise InputError(f"{path} holds no quad: write each on a line, as [name] [frame] {QUAD_FORM}")
    return quads


def plain_spelling(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def _add(quads: Quads, row: Row) -> None:
    if row.problem:
        raise InputError(row.problem)
    if (cells := row.cells).get("status", "").lower() == "lost":
        return
    if (name := cells.get("plane")) and name not in quads:
        if other := next((each for each in quads if each and plain_spelling(each) == plain_spelling(name)), None):
            raise InputError(f"{name!r} and {other!r} are nearly the same name: spell each plane one way")
        if plain_spelling(name) == "total":
            raise InputError("a row of totals is not a quad: remove it")
    frame = parse_whole(cells["frame"]) if "frame" in cells else None
    quad = parse_quad(cells["quad"]) if "quad" in cells else [parse_cell(cells.get(x, ""), x) for x in CORNER_COLUMNS]
    if quads.setdefault(name, {}).setdefault(frame, quad) != quad:
        raise InputError("a second quad for the same plane and frame: start each with its frame")


def _typed_rows(text: str) -> list[Row]:
    rows: list[Row] = []
    for at, line in enumerate(text.splitlines(), 1):
        words = words_of(re.sub('[:|"]', " ", line := line.partition("#")[0].strip()))
        if not re.search(r"\w", line) or (not rows and is_title(words, 8)):
            continue
        if not (match := NAMED.fullmatch(line)):
            raise InputError(f"line {at}: found no numbers: give [name] [frame] {QUAD_FORM}")
        name = match["quoted"] or re.sub(r"(?i)\b(frame|key|quad)$", "", match["bare"].strip(' \t,;:=|([{"'))
        numbers = words_of(rest := re.sub('[:=|"]', " ", match["rest"]))
        # Commas are decimal where the other separators alone make a corner, a quad, or a frame and a quad.
        decimals = words_of(re.sub(r"(?<=\d),(?=\d)", ".", rest))
        numbers = decimals if len(decimals) in (2, 8, 9) and all(map(NUMBER.fullmatch, decimals)) else numbers
        frame = numbers.pop(0) if len(numbers) == 9 or re.match(r"\W*\d+\s*:", match["rest"]) else ""
        cells = {"plane": name.strip(" \t,;:"), "frame": frame}
        rows.append(Row(f"line {at}", {key: cell for key, cell in cells.items() if cell} | {"quad": " ".join(numbers)}))
    if corners := [row for row in rows if len(row.cells) == 1 and row.cells["quad"].count(" ") == 1]:
        if not len(corners) == len(rows) == 4:
            raise InputError(f"{corners[0].place}: a corner on each line must make one quad, of four lines")
        rows = [Row(rows[0].place, {"quad": " ".join(row.cells["quad"] for row in rows)})]
    return rows
