"""The columns of a list of shots: what they may be called, and how their cells are read."""

import os
import re
from collections.abc import Callable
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
    parse_whole,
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


# How each column's cells are read.
COLUMNS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(["shot", "plane"], str),
    **dict.fromkeys(["footage", "output", "lens", "quads", "picture"], parse_path),
    **dict.fromkeys(["frame", "first", "last", "fill_gaps", "mask_size", "host_start"], parse_whole),
    **dict.fromkeys([*CORNER_COLUMNS, "insert_aspect", "rate"], parse_cell),
    **dict.fromkeys(["preview", "stabilize"], _flag),
    "quad": _quad,
    "range": parse_range,
    "pixel_aspect": lambda text: parse_ratio(text.replace(",", ".")),
    "region": lambda text: parse_numbers(text, REGION_FORM),
    "holdout": parse_holdouts,
    "plane_size": parse_plane_size,
    "method": _one_of(*METHODS),
    "mode": _one_of("file", "causal"),
    "motion": _one_of(*MOTIONS),
    "export": parse_hosts,
    "insert_size": parse_size,
}
ALIASES = {
    "shot": "name shotname shotcode job",
    "footage": "footagepath clip video movie plate file filename path filepath source input",
    "output": "outputfolder outputfile outputpath",
    "range": "framerange",
    "first": "start firstframe startframe",
    "last": "end lastframe endframe",
    "frame": "referenceframe refframe keyframe",
    "quad": "corners",
    "plane": "planename",
    "holdout": "holdouts",
    "export": "exports exportto to host",
    "stabilize": "stabilise",
    "lens": "calibration",
}
HEADINGS = {heading: name for name in COLUMNS for heading in (loosely(name), *ALIASES.get(name, "").split())}


def read_cell(column: str, text: str) -> Any:
    try:
        return COLUMNS[column](text)
    except InputError as error:
        raise InputError(f"{column}: {error}") from None
