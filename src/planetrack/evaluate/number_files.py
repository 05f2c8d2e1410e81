"""Text files that hold a row of numbers on each line, as labels and results do."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np

from planetrack.shot.csv_file import CORNER_COLUMNS
from planetrack.support.errors import InputError
from planetrack.support.texts import QUAD_FORM, read_text

# About a million frames of one plane, or nine hours.
MAX_BYTES = 100_000_000
# Frames and planes are numbered up to this.
MAX_NUMBER = 1_000_000_000
# With its space, so that a spreadsheet's #N/A is not taken for one.
COMMENT = "# "
PLAIN = str.maketrans(',;|"()[]\N{MINUS SIGN}', "        -")
WORD = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)", re.IGNORECASE | re.ASCII)


def read_rows(path: Path, columns: Collection[int]) -> np.ndarray:
    """An (N, one of `columns`) array. Empty lines, `#` comments and words above the numbers are passed over."""
    lines = read_text(path, MAX_BYTES).translate(PLAIN).splitlines()
    start = next((at for at, line in enumerate(lines) if _is_row(line.partition(COMMENT)[0].split(), columns)), None)
    if start is None:
        return np.empty((0, max(columns)))
    for at, line in enumerate(lines[:start], 1):
        named = [word for word in line.lower().replace("_", "").split() if word in CORNER_COLUMNS]
        if len(named) == len(CORNER_COLUMNS) and named != CORNER_COLUMNS:
            raise InputError(f"{path}, line {at}: the columns must be in the order {QUAD_FORM}")
    try:
        rows = np.loadtxt([line.partition(COMMENT)[0] for line in lines[start:]], comments=None, ndmin=2)
        if rows.shape[1] not in columns:
            raise ValueError
    except ValueError:
        raise InputError(f"{path}, {_first_fault(lines, start, columns)}") from None
    return rows


def read_column(path: Path, length: int) -> np.ndarray:
    """A number for each of `length` frames."""
    values = read_rows(path, [1])[:, 0]
    if len(values) != length:
        raise InputError(f"{path} has {len(values)} lines, but the labels have {length}")
    return values


def read_corners(path: Path) -> np.ndarray:
    """(N, 8), for one frame or more."""
    rows = read_rows(path, [8])
    if not len(rows):
        raise InputError(f"{path} holds no quads: give eight numbers on a line for each frame")
    return rows


def whole_numbers(values: np.ndarray, least: int, what: str, path: Path) -> np.ndarray:
    if (bad := ~((values >= least) & (values <= MAX_NUMBER) & (values == np.round(values)))).any():
        raise InputError(f"{path}: {what} must be a whole number from {least}, not {values[bad][0]:g}")
    return values.astype(np.int64)


def _is_row(words: list[str], columns: Collection[int]) -> bool:
    """Whether it is meant as one, even if mistyped, and is not a title or a header."""
    numbers = sum(WORD.fullmatch(word) is not None for word in words)
    return numbers > 0 and (numbers == len(words) or numbers >= max(min(columns) - 1, len(words) / 2 + 0.5))


def _first_fault(lines: list[str], start: int, columns: Collection[int]) -> str:
    for at, line in enumerate(lines[start:], start + 1):
        words = line.partition(COMMENT)[0].split()
        if word := next((word for word in words if not WORD.fullmatch(word)), None):
            return f"line {at}: {word[:40]!r} is not a number"
        if words and len(words) not in columns:
            hint = ": write decimals with a point, and nothing else on the line" if len(words) > max(columns) else ""
            return f"line {at}: found {len(words)} numbers, not {' or '.join(map(str, columns))}{hint}"
        columns = [len(words)] if words else columns
    return "its numbers cannot be read"
