"""The columns of a list of shots: what they may be called, and how their cells are read."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from planetrack.export.hosts import host_named
from planetrack.footage.address import URL, public_name
from planetrack.shot.csv_file import CORNER_COLUMNS
from planetrack.support.errors import InputError
from planetrack.support.options import METHODS, MOTIONS
from planetrack.support.texts import (
    REGION_FORM,
    loosely,
    parse_cell,
    parse_numbers,
    parse_plane_size,
    parse_quad,
    parse_range,
    parse_ratio,
    parse_size,
)

# A spreadsheet writes a ticked box in its own language.
YES = {"yes", "y", "true", "1", "x", "on", "wahr", "ja", "vrai", "oui", "verdadero", "sí", "vero", "✓", "✔"}
NO = {"no", "n", "false", "0", "off", "falsch", "nein", "faux", "non", "falso"}


def parse_hosts(text: str) -> tuple[str, ...]:
    joined = re.sub(r"(?i)\b(after|cc|power|davinci)\s+", r"\1", text)
    words = [word for word in re.split(r"[\s,;|+/&]+", joined) if word]
    return tuple(sorted({host_named(word) for word in words if loosely(word) != "none"}))


def parse_path(text: str) -> Path:
    """As Windows writes and copies paths too. It may be relative."""
    if URL.match(text):
        raise InputError(f"{public_name(text)} is a URL, not a file")
    if any(character < " " for character in text):
        raise InputError("a path must be one line of text")
    try:
        os.fsencode(text)
    except UnicodeError:
        raise InputError(f"this system cannot spell {text!r} in a file's name: use a UTF-8 locale") from None
    return Path(text.strip('"').replace("\\", "/"))


def parse_holdouts(text: str) -> tuple[str, ...]:
    return tuple(part.strip() for part in re.split(r"[;\n]", text) if part.strip())


def _quad(text: str) -> list[float]:
    if re.fullmatch(r"[0-9][.,][0-9]+e\+[0-9]+", text, re.IGNORECASE):
        raise InputError(f"the spreadsheet has made one number of it, {text}: put spaces between the corners")
    return parse_quad(text)


def _whole(text: str) -> int:
    """A table may give it decimals, but three of them may as well be thousands."""
    if re.fullmatch(r"[1-9][0-9]{0,2}[.,][0-9]{3}", text) or not (number := _number(text)).is_integer():
        raise InputError(f"write a whole number with digits alone, not {text!r}")
    return int(number)


def _number(text: str) -> float:
    return parse_cell(text, "the cell")


def _flag(text: str) -> bool:
    if text.casefold() not in YES | NO:
        raise InputError(f"write yes or no, not {text!r}")
    return text.casefold() in YES


def _one_of(*choices: str) -> Callable[[str], str]:
    def choose(text: str) -> str:
        if choice := next((choice for choice in choices if loosely(choice) == loosely(text)), None):
            return choice
        raise InputError(f"choose one of {', '.join(choices)}, not {text!r}")

    return choose


@dataclass(frozen=True)
class Column:
    read: Callable[[str], Any]
    aliases: str = ""  # Other headings for it, written loosely.


COLUMNS = {
    "shot": Column(str, "name shotname shotcode job"),
    "footage": Column(parse_path, "footagepath clip video movie plate file filename path filepath source input"),
    "output": Column(parse_path, "outputfolder outputfile outputpath"),
    "range": Column(parse_range, "framerange"),
    "first": Column(_whole, "start firstframe startframe"),
    "last": Column(_whole, "end lastframe endframe"),
    "lens": Column(parse_path, "calibration"),
    "quads": Column(parse_path, "quadfile quadsfile"),
    "pixel_aspect": Column(lambda text: parse_ratio(text.replace(",", "."))),
    "plane": Column(str, "planename"),
    "quad": Column(_quad, "corners"),
    **dict.fromkeys(CORNER_COLUMNS, Column(_number)),
    "frame": Column(_whole, "referenceframe refframe keyframe"),
    "picture": Column(parse_path),
    "region": Column(lambda text: parse_numbers(text, REGION_FORM)),
    "holdout": Column(parse_holdouts, "holdouts"),
    "plane_size": Column(parse_plane_size),
    "method": Column(_one_of(*METHODS)),
    "mode": Column(_one_of("file", "causal")),
    "motion": Column(_one_of(*MOTIONS)),
    "fill_gaps": Column(_whole),
    "mask_size": Column(_whole),
    "export": Column(parse_hosts, "exports exportto to host"),
    "preview": Column(_flag),
    "stabilize": Column(_flag, "stabilise"),
    "host_start": Column(_whole),
    "insert_size": Column(parse_size),
    "insert_aspect": Column(_number),
    "rate": Column(_number),
}
HEADINGS = {heading: name for name, column in COLUMNS.items() for heading in (loosely(name), *column.aliases.split())}


def column_for(heading: str) -> str | None:
    """A remark in brackets, such as a unit, is not part of a heading."""
    return HEADINGS.get(loosely(re.sub(r"\([^()]*\)\s*$", "", heading)))


def with_suggestion(heading: str) -> str:
    close = get_close_matches(loosely(heading), COLUMNS, 1, 0.8)
    return f"{heading!r} (did you mean {close[0]}?)" if close and not column_for(heading) else repr(heading)


def read_cell(column: str, text: str) -> Any:
    try:
        return COLUMNS[column].read(text)
    except InputError as error:
        raise InputError(f"{column}: {error}") from None
