"""Keeping the shots of a list apart: no two write one file, and none writes what any reads."""

import os
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from planetrack.batch.columns import parse_holdouts, parse_path
from planetrack.batch.job import Setting
from planetrack.support.errors import InputError, OutputError
from planetrack.support.tables import Row

INPUT_COLUMNS = ("footage", "lens", "quads", "picture")


class Claims:
    """Even a row that cannot be used protects the files that it names."""

    def __init__(self, list_file: Path | None, rows: Iterable[Row], setting: Setting) -> None:
        self._reasons = {_identity(list_file): "it is the list of shots"} if list_file else {}
        for row in rows:
            for path in _inputs(row):
                self._reasons.setdefault(_identity(setting.whole(path)), f"{row.place} reads it")

    def claim(self, outputs: Iterable[Path], owner: str) -> None:
        """All of them, or none."""
        own: dict[str, str] = {}
        for path in outputs:
            if reason := self._reasons.get(identity := _identity(path)) or own.get(identity):
                raise OutputError(f"cannot write {path}: {reason}")
            own[identity] = f"{owner} writes it already"
        self._reasons |= own


def _inputs(row: Row) -> Iterator[Path]:
    texts = [row.cells[column] for column in INPUT_COLUMNS if column in row.cells]
    for text in (*texts, *parse_holdouts(row.cells.get("holdout", ""))):
        with suppress(InputError):
            yield parse_path(text)


def _identity(path: Path) -> str:
    """Through links, and as Windows and macOS compare names: the outputs may be copied to either."""
    return unicodedata.normalize("NFC", os.path.realpath(path)).casefold()
