"""One shot's work, gathered from its rows."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from fractions import Fraction
from pathlib import Path
from typing import Any

from planetrack.batch.columns import parse_path, read_cell
from planetrack.export.hosts import HOSTS
from planetrack.footage.sequence import PATTERN, is_sequence
from planetrack.shot.csv_file import CORNER_COLUMNS
from planetrack.shot.plane import DEFAULT_NAME, Plane, checked_names
from planetrack.shot.quad_file import load_quads, plain_spelling
from planetrack.shot.track import SUFFIXES
from planetrack.support.errors import InputError
from planetrack.support.options import Options
from planetrack.support.tables import Row

PLANE_COLUMNS = ("picture", "region", "holdout", "plane_size")
KEY_COLUMNS = ("plane", "frame", "quad", *CORNER_COLUMNS)
# The keywords of `export_track`, by column.
EXPORT_COLUMNS = {name: name for name in ("stabilize", "insert_size", "insert_aspect", "rate")} | {
    "host_start": "first_frame"
}
MAX_NAME_BYTES = 100  # A file's name holds a shot's and a plane's.


class _ClashError(InputError):
    """Two rows of one shot disagree."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Job:
    """Every path is absolute."""

    name: str
    footage: Path
    pixel_aspect: Fraction | None
    planes: tuple[Plane, ...]
    frames: tuple[int | None, int | None]
    lens: Path | None
    options: Options
    stem: Path  # Its files' names start with this.
    hosts: tuple[str, ...]
    export_settings: Mapping[str, Any]
    preview: bool

    def file(self, ending: str) -> Path:
        return self.stem.with_name(self.stem.name + ending)

    def export_file(self, plane: str, host: str) -> Path:
        part = f".{file_name(plane)}" if self.planes[1:] else ""
        return self.file(f"{part}.{host}{HOSTS[host].suffix}")

    @property
    def track_file(self) -> Path:
        return self.file(".json")

    @property
    def table_file(self) -> Path:
        return self.file(".csv")

    @property
    def preview_file(self) -> Path:
        return self.file(".preview.mp4")

    @property
    def receipt_file(self) -> Path:
        return self.stem.with_name(f".{self.stem.name}.receipt")

    @property
    def outputs(self) -> list[Path]:
        exports = [self.export_file(plane.name, host) for plane in self.planes for host in self.hosts]
        return [self.track_file, self.table_file, *exports, *[self.preview_file] * self.preview]


@dataclass(frozen=True)
class Setting:
    """What holds for a whole list."""

    base: Path  # The folder that the list's paths start from.
    output: Path
    defaults: Mapping[str, Any]  # For blank cells: by column, or by field of `Options`.

    def whole(self, path: Path) -> Path:
        return self.base / os.path.expanduser(path)  # noqa: PTH111  # Path's own raises at a name like ~draft.mov.


def shots_of(rows: Sequence[Row]) -> list[tuple[str, list[Row]]]:
    """Rows are one shot if they have the same name or, with no name, the same footage."""
    shots: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in rows:
        kind = next((column for column in ("shot", "footage") if column in row.cells), "")
        shots[kind, unicodedata.normalize("NFC", row.cells.get(kind, row.place))].append(row)
    made = _names_for([text for kind, text in shots if kind == "footage"])
    return [(made[text] if kind == "footage" else text, own) for (kind, text), own in shots.items()]


def _names_for(footage: Sequence[str]) -> dict[str, str]:
    """Each is the footage's name, after as many of its folders' as tell it from the others."""
    parts = {text: _name_parts(text) for text in footage}
    depths = dict.fromkeys(footage, 1)
    while True:
        names = {text: "_".join(parts[text][-depths[text] :]) for text in footage}
        sharing = defaultdict(list)
        for text, name in names.items():
            sharing[name.casefold()].append(text)
        deeper = [text for same in sharing.values() if same[1:] for text in same if depths[text] < len(parts[text])]
        if not deeper:
            return names
        depths |= {text: depths[text] + 1 for text in deeper}


def _name_parts(footage: str) -> list[str]:
    parts = [part for part in re.split(r"[/\\:]", footage.strip('"')) if part.strip(".")] or ["shot"]
    stem = (last := Path(parts.pop())).stem
    if last.suffix and is_sequence(last) and (pattern := PATTERN.fullmatch(stem)):
        stem = (pattern[1] + pattern[2]).strip("._- ")
    return [*parts, stem] if stem else parts or ["shot"]


def file_name(name: str) -> str:
    """A name that any system takes for one file, and for nothing more."""
    safe = re.sub(r'[<>:"/\\|?*\x00-\x1f\ud800-\udfff]|^\.', "_", name)
    if len(safe.encode()) > MAX_NAME_BYTES:
        raise InputError(f"a name is longer than {MAX_NAME_BYTES} letters: shorten it")
    return parse_path(safe).name


def job_of(name: str, rows: Sequence[Row], setting: Setting) -> Job:
    """A cell that describes the shot, or a plane, may be on any one of its rows."""
    shot: dict[str, Any] = {}
    planes: dict[str, dict[str, Any]] = {}
    for row in rows:
        try:
            _gather(row, setting, shot, planes)
        except _ClashError as error:
            same = "name" if "shot" in row.cells else "footage"
            hint = f"rows with the same {same} are one shot, so name each in a 'shot' column if they are not"
            raise InputError(f"{row.place}: {error}: {hint}") from None
        except InputError as error:
            raise InputError(f"{row.place}: {error}") from None
    try:
        return _job(name, {**setting.defaults, **shot}, planes, setting)
    except InputError as error:
        raise InputError(f"{rows[0].place}: {error}") from None


def _gather(row: Row, setting: Setting, shot: dict[str, Any], planes: dict[str, dict[str, Any]]) -> None:
    if row.problem:
        raise InputError(row.problem)
    cells = {column: read_cell(column, text) for column, text in row.cells.items() if column != "shot"}
    cells |= {column: setting.whole(value) for column, value in cells.items() if isinstance(value, Path)}
    if not cells.keys().isdisjoint([*KEY_COLUMNS, *PLANE_COLUMNS]):
        plane = planes.setdefault(cells.get("plane", DEFAULT_NAME), {"quads": {}})
        if quad := _quad(cells):
            _add_quad(plane, cells.get("frame"), quad)
        elif "frame" in cells:
            _agree(plane, "frame", cells["frame"])
    for column, value in cells.items():
        if column not in KEY_COLUMNS:
            _agree(plane if column in PLANE_COLUMNS else shot, column, value)


def _quad(cells: Mapping[str, Any]) -> list[float] | None:
    if cells.keys().isdisjoint(CORNER_COLUMNS):
        return cells.get("quad")
    if "quad" in cells:
        raise InputError("give the corners either as a quad or as x1 to y4, not both")
    if missing := [column for column in CORNER_COLUMNS if column not in cells]:
        raise InputError(f"{missing[0]} is empty")
    return [cells[column] for column in CORNER_COLUMNS]


def _add_quad(plane: dict[str, Any], frame: int | None, quad: list[float]) -> None:
    if plane["quads"].setdefault(frame, quad) != quad:
        raise _ClashError("a second quad for the same shot, plane and frame")


def _agree(settled: dict[str, Any], column: str, value: object) -> None:
    if settled.setdefault(column, value) != value:
        raise _ClashError(f"the column {column.replace('_', ' ')!r} differs from an earlier row's")


def _job(name: str, shot: dict[str, Any], planes: dict[str, dict[str, Any]], setting: Setting) -> Job:
    if "footage" not in shot:
        raise InputError("the footage is empty")
    if "range" in shot and not shot.keys().isdisjoint(["first", "last"]):
        raise InputError("give either a range, or the first and last frame, not both")
    for owner, quads in (load_quads(shot["quads"]) if "quads" in shot else {}).items():
        plane = planes.setdefault(owner or next(iter(planes), DEFAULT_NAME), {"quads": {}})
        for frame, quad in quads.items():
            _add_quad(plane, frame, quad)
    unnamed = planes.get(DEFAULT_NAME, {})
    if len(planes) > 1 and not (unnamed.get("quads") or "picture" in unnamed):  # What places no plane holds for all.
        planes = {own: unnamed | cells for own, cells in planes.items() if own != DEFAULT_NAME}
    made = tuple(_plane(own, list(planes), cells, setting) for own, cells in planes.items())
    if not made or any(plane.quad is None and not plane.keys and plane.picture is None for plane in made):
        raise InputError("a plane has no corners: fill in quad, x1 to y4, quads or picture")
    if len(set(map(plain_spelling, checked_names(made)))) < len(made):
        raise InputError("two planes have nearly the same name: spell each plane one way")
    output = shot.get("output", setting.output)
    names_file = "output" in shot and output.suffix.lower() in SUFFIXES
    return Job(
        name=name,
        footage=shot["footage"],
        pixel_aspect=shot.get("pixel_aspect"),
        planes=made,
        frames=shot.get("range", (shot.get("first"), shot.get("last"))),
        lens=shot.get("lens"),
        options=Options(**{field.name: shot[field.name] for field in fields(Options) if field.name in shot}),
        stem=output.with_suffix("") if names_file else output / file_name(name),
        hosts=shot["export"],
        export_settings={keyword: shot[column] for column, keyword in EXPORT_COLUMNS.items() if column in shot},
        preview=shot["preview"],
    )


def _plane(name: str, names: list[str], cells: dict[str, Any], setting: Setting) -> Plane:
    """The reference is the quad that names no frame or, if they all do, the first in the list."""
    keys = dict(cells["quads"])
    quad = keys.pop(None, None)
    frame = cells.get("frame", None if quad or "picture" in cells else next(iter(keys), None))
    others = [each for each in cells.get("holdout", ()) if each != name]
    holdouts = [each if each in names else setting.whole(parse_path(each)) for each in others]
    own: dict[str, Any] = {column: cells.get(column) for column in ("picture", "region", "plane_size")}
    return Plane(quad, name=name, frame=frame, keys=keys, holdout=holdouts, **own)
