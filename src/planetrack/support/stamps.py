"""Telling whether a file, or planetrack itself, has changed since something was made from it."""

import hashlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

PACKAGE = Path(__file__).parents[1]


class Stamp(NamedTuple):
    """A cheap proxy for a file's contents."""

    path: str
    size: int
    modified_ns: int


def stamp_of(file: Path) -> Stamp:
    status = file.stat()
    return Stamp(str(file), status.st_size, status.st_mtime_ns)


def digest_of(*things: object) -> str:
    """Of values that their `repr` describes in full."""
    return hashlib.sha256(repr(things).encode()).hexdigest()


@cache
def code_digest() -> str:
    """Of the code and the weights that decide a result. It is the same on every machine."""
    files = sorted(file for file in PACKAGE.rglob("*.*") if file.suffix in (".py", ".safetensors"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
