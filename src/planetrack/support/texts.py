"""Text from people: numbers as they type them, on the command line or in a small file, and names made safe to show."""

import math
import os
import re
import shlex
import unicodedata
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

from planetrack.support.errors import InputError

# Far more than any calibration or list of keys, and little enough to refuse a movie given by mistake at once.
MAX_TEXT_BYTES = 4_000_000
QUAD_FORM = "x1,y1,x2,y2,x3,y3,x4,y4"
REGION_FORM = "x1,y1,x2,y2,x3,y3,..."
SEPARATORS = re.compile(r"[\s,;()\[\]{}]+")
TIMES = re.compile(r"[xX*\N{MULTIPLICATION SIGN}]")
NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?", re.IGNORECASE)


def read_text(path: Path, max_bytes: int = MAX_TEXT_BYTES, errors: str = "strict") -> str:
    try:
        if path.stat().st_size > max_bytes:
            raise InputError(f"cannot read {path}: it is over {max_bytes // 1_000_000} MB")
        return path.read_text(encoding="utf-8-sig", errors=errors)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise InputError(f"cannot read {path}: save it as UTF-8 text") from error


def words_of(text: str) -> list[str]:
    """What stands between commas, spaces, semicolons and brackets."""
    # Documents and web pages set a true minus sign.
    return [word for word in SEPARATORS.split(text.replace("\N{MINUS SIGN}", "-")) if word]


def is_title(words: list[str], columns: int) -> bool:
    """Whether a line above rows of so many numbers is a title or a header, and not a row with a slip in it."""
    numbers = sum(NUMBER.fullmatch(word) is not None or word.lower() == "nan" for word in words)
    return not numbers or numbers < min(len(words), max(columns - 1, len(words) / 2 + 0.5))


def loosely(text: str) -> str:
    """Without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text)).casefold()


def parse_numbers(text: str, form: str) -> list[float]:
    for word in (words := words_of(text)):
        if not NUMBER.fullmatch(word):
            raise InputError(f"{word!r} is not a number: give {form}")
    return [float(word) for word in words]


def parse_quad(text: str) -> list[float]:
    numbers = parse_numbers(text, QUAD_FORM)
    if len(numbers) != 8:
        hint = ", with a point for decimals" if len(numbers) > 8 else ""
        raise InputError(f"found {len(numbers)} numbers, not 8: give {QUAD_FORM}{hint}")
    return numbers


def parse_cell(cell: str, column: str = "the cell") -> float:
    """The one number in a table's cell, where a comma may be the decimal point."""
    if re.fullmatch(r"[-+]?[1-9]\d?,\d{3}", cell):
        raise InputError(f"{column} is {cell!r}, which may be thousands or decimals: write no comma")
    if not cell:
        raise InputError(f"{column} is blank")
    if not NUMBER.fullmatch(number := cell.replace(",", ".").replace("\N{MINUS SIGN}", "-")):
        raise InputError(f"{column} must be a number, not {cell!r}")
    return float(number)


def parse_whole(cell: str) -> int:
    """A table may give it decimals, but three of them may as well be thousands."""
    if re.fullmatch(r"[1-9][0-9]{0,2}[.,][0-9]{3}", cell) or not (number := parse_cell(cell)).is_integer():
        raise InputError(f"write a whole number with digits alone, not {cell!r}")
    return int(number)


def parse_frame(text: str) -> int:
    if not re.fullmatch(r"\s*[0-9]{1,15}\s*", text):
        raise InputError(f"{text!r} is not a frame number")
    return int(text)


def parse_range(text: str) -> tuple[int | None, int | None]:
    ends = re.split(r"-|:|\.\.|\N{EN DASH}", text)
    if len(ends) != 2:
        raise InputError("give the first and last frame as A-B")
    first, last = (parse_frame(end) if end.strip() else None for end in ends)
    return first, last


def parse_plane_size(text: str) -> tuple[float, float]:
    numbers = parse_numbers(TIMES.sub(" ", text), "WxH, with no unit")
    if len(numbers) != 2:
        raise InputError("give the width and the height as WxH, with a point for decimals")
    return numbers[0], numbers[1]


def parse_size(text: str) -> tuple[int, int]:
    """A picture's, in pixels."""
    sides = words_of(TIMES.sub(" ", text))
    if len(sides) != 2 or not all(re.fullmatch(r"[0-9]{1,6}(\.0)?", side) for side in sides):
        raise InputError(f"{text!r} is not a size such as 1920x1080")
    return int(float(sides[0])), int(float(sides[1]))


def parse_ratio(text: str) -> Fraction:
    terms = [float(term) if NUMBER.fullmatch(term.strip()) else math.nan for term in re.split("[:/]", text)]
    if len(terms) > 2 or not all(0 < term < math.inf for term in terms):
        raise InputError(f"{text!r} is not a ratio above 0, such as 1.33 or 4:3")
    return Fraction(str(terms[0])) / Fraction(str(terms[1]) if terms[1:] else 1)


def command_line(words: Iterable[str], *, windows: bool = os.name == "nt") -> str:
    """A command to paste into a POSIX shell, or into Windows's Command Prompt."""
    return " ".join(map(_quoted_for_windows, words)) if windows else shlex.join(words)


def _quoted_for_windows(word: str) -> str:
    """`subprocess.list2cmdline` quotes for the program alone, and leaves `&` and `%NAME%` for the shell to obey."""
    if re.fullmatch(r"[-\w./:\\]+", word):
        return word
    pieces = word.split("%") if word.count("%") > 1 else [word]
    escaped = (re.sub(r'(\\+)(?="|$)', r"\1\1", piece).replace('"', '""') for piece in pieces)
    return "^%".join(f'"{piece}"' for piece in escaped)


def printable(text: str) -> str:
    """A name or a cell may hold characters that a terminal would obey."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
