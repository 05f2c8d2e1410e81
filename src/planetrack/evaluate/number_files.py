"""Text files that hold a row of numbers on each line, as labels and results do."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import numpy as np

from planetrack.shot.csv_file import CORNER_COLUMNS
from planetrack.support.errors import InputError
from planetrack.support.texts import NUMBER, QUAD_FORM, is_title, read_text

# About a million frames of one plane, or nine hours.
MAX_BYTES = 100_000_000
# Frames and planes are numbered up to this.
MAX_NUMBER = 1_000_000_000
# With its space, so that a spreadsheet's #N/A is not taken for one.
COMMENT = "# "
PLAIN = str.maketrans(',;|"()[]\N{MINUS SIGN}', "        -")


def read_rows(path: Path, columns: Collection[int]) -> np.ndarray:
    """An (N, one of `columns`) array. Empty lines, `#` comments and words above the numbers are passed over."""
    lines = [line.partition(COMMENT)[0] for line in read_text(path, MAX_BYTES).translate(PLAIN).splitlines()]
    start = next((at for at, line in enumerate(lines) if not is_title(line.split(), min(columns))), None)
    if start is None:
        return np.empty((0, max(columns)))
    for at, line in enumerate(lines[:start], 1):
        named = [word for word in line.lower().replace("_", "").split() if word in CORNER_COLUMNS]
        if len(named) == len(CORNER_COLUMNS) and named != CORNER_COLUMNS:
            raise InputError(f"{path}, line {at}: the columns must be in the order {QUAD_FORM}")
    with suppress(ValueError):
        if (rows := np.loadtxt(lines[start:], comments=None, ndmin=2)).shape[1] in columns:
            return rows
    for at, words in enumerate(map(str.split, lines[start:]), start + 1):
        if bad := [word for word in words if not NUMBER.fullmatch(word) and word.lower() != "nan"]:
            raise InputError(f"{path}, line {at}: {bad[0][:40]!r} is not a number")
        if words and len(words) not in columns:
            hint = ": write decimals with a point, and nothing else on the line" * (len(words) > max(columns))
            wanted = " or ".join(map(str, columns))
            raise InputError(f"{path}, line {at}: found {len(words)} numbers, not {wanted}{hint}")
        columns = [len(words)] if words else columns
    raise InputError(f"cannot read the numbers in {path}")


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
