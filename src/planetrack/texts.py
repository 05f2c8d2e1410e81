"""Numbers as people type them, on the command line or in a small file."""

import re
from pathlib import Path

from planetrack.errors import InputError

# Far more than any calibration or list of keys, and little enough to refuse a movie given by mistake at once.
MAX_TEXT_BYTES = 4_000_000
QUAD_FORM = "x1,y1,x2,y2,x3,y3,x4,y4"
SEPARATORS = re.compile(r"[\s,;()\[\]{}]+")
NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?", re.IGNORECASE)


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(f"cannot read {path}: it is over {MAX_TEXT_BYTES // 1_000_000} MB")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise InputError(f"cannot read {path}: save it as UTF-8 text") from error


def words_of(text: str) -> list[str]:
    """What stands between commas, spaces, semicolons and brackets."""
    # Documents and web pages set a true minus sign.
    return [word for word in SEPARATORS.split(text.replace("\N{MINUS SIGN}", "-")) if word]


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
