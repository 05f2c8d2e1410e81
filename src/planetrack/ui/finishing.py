"""Routes for the insert, exports and renders."""

import os
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse

from planetrack.export.exporting import export_track
from planetrack.export.hosts import HOSTS
from planetrack.render.rendering import render_notes
from planetrack.render.thumbnail import thumbnail_png
from planetrack.render.writers.images import CODECS, Numbering
from planetrack.shot.delivery import delivery_notes
from planetrack.shot.marks import Setting
from planetrack.support.errors import InputError
from planetrack.support.outputs import check_outputs
from planetrack.support.texts import parse_range
from planetrack.ui.commands import export_command, render_command
from planetrack.ui.desk import Body, TheSession, reply, typed_path
from planetrack.ui.editing import Named
from planetrack.ui.filing import Choice
from planetrack.ui.session import OF_ALL_PLANES, Session
from planetrack.ui.state import whole_state

routes = APIRouter()
Size = tuple[int, int]
# What a browser can show of a render.
SHOWN = {".mp4": "video/mp4", ".png": "image/png"}


class Output(Named):
    output: str
    write: bool = False  # Otherwise the reply only says what would be done.
    replace: bool = False


class ExportSettings(Body):
    to: str
    stabilize: bool | None = None
    full_frame: bool | None = None
    first_frame: int | None = None
    insert_size: Size | None = None
    insert_aspect: float | None = None
    rate: float | None = None
    keep_coarse: bool | None = None


class RenderSettings(Body):
    fit: str | None = None
    surface: str | None = None
    opacity: float | None = None
    feather: float | None = None
    corner_radius: float | None = None
    light: bool | None = None
    black: float | None = None
    white: float | None = None
    defocus: float | None = None
    grain: float | None = None
    alone: bool | None = None
    shape: str | None = None
    strength: float | None = None
    smooth: float | None = None
    colorspace: str | None = None
    range: str | None = None
    matte_mode: str | None = None
    matte: str | None = None
    occlusion: bool | None = None
    clear_frame: int | None = None
    grow: float | None = None
    shutter: float | None = None
    hold: int | None = None
    size: Size | None = None
    warp: str | None = None
    keep_coarse: bool | None = None


class ExportOrder(Output):
    settings: ExportSettings


class RenderOrder(Output):
    kind: str
    settings: RenderSettings = RenderSettings()


@routes.post("/insert")
def choose_insert(session: TheSession, choice: Choice) -> Response:
    thumbnail_png(choice.resolved())
    session.insert = choice.resolved()
    session.announce()
    return reply(whole_state(session))


@routes.get("/insert")
def get_insert(session: TheSession) -> Response:
    if session.insert is None:
        raise InputError("choose a picture to insert first")
    return Response(thumbnail_png(session.insert), media_type="image/png")


@routes.post("/export")
def export(session: TheSession, order: ExportOrder) -> Response:
    project, settings = session.project, order.settings.model_dump(exclude_none=True)
    path, track = typed_path(order.output, project.file.parent), project[order.plane].track
    made = export_track(track, **settings)
    taken = os.path.exists(path)  # noqa: PTH110
    if written := order.write and (order.replace or not taken):
        _check_spares_inputs(session, path)
        made.save(path)
    notes = delivery_notes(track, keep_coarse=bool(order.settings.keep_coarse))
    if made.notes != notes:  # The host numbers the frames otherwise than the page's timeline does.
        host, theirs = HOSTS[made.pin.host].title, [note.rpartition(": ")[2] for note in made.notes]
        notes = [f"{note} (in {host}: {frames})" for note, frames in zip(notes, theirs, strict=True)]
    details = {"text": made.text, "steps": made.steps(path), "notes": notes}
    return _answer(path, taken, written, export_command(project, order.plane, path, settings), **details)


@routes.post("/render")
def render(session: TheSession, order: RenderOrder) -> Response:
    project, settings = session.project, render_options(session, order.kind, order.settings)
    path, track = typed_path(order.output, project.file.parent), project[order.plane].track
    is_numbered = order.kind != "plot" and path.suffix.lower() in CODECS
    taken = any(map(os.path.exists, Numbering.of(path).existing() if is_numbered else [path]))
    if written := order.write and (order.replace or not taken):
        if taken and not is_numbered:
            _check_spares_inputs(session, path)
        session.render(order.plane, order.kind, path, settings, _remembered(order))
    flags = {name: value for name, value in settings.items() if name != "frames"} | {"range": order.settings.range}
    command = render_command(project, None if order.kind == OF_ALL_PLANES else order.plane, order.kind, path, flags)
    notes = render_notes(track, order.kind, keep_coarse=bool(order.settings.keep_coarse))
    return _answer(path, taken, written, command, notes=notes)


@routes.get("/output")
def get_output(session: TheSession) -> Response:
    """The latest render, and no other file."""
    path = session.output
    if path is None or path.suffix.lower() not in SHOWN or not path.is_file():
        raise InputError("there is no render to show")
    return FileResponse(path, media_type=SHOWN[path.suffix.lower()])


def render_options(session: Session, kind: str, settings: RenderSettings) -> dict[str, Any]:
    """As the library takes them."""
    options = settings.model_dump(exclude_none=True)
    if kind == "insert" and session.insert is not None:
        options = {"image": session.insert} | options
    if "matte" in options:
        options["matte"] = typed_path(options["matte"], session.project.file.parent)
    if "range" in options:
        options["frames"] = parse_range(options.pop("range"))
    return options


def _remembered(order: RenderOrder) -> dict[str, Setting]:
    """The settings as they are typed, for the track file."""
    typed = order.settings.model_dump(exclude_none=True).items()
    settings = {name: "x".join(map(str, value)) if isinstance(value, tuple) else value for name, value in typed}
    return {"kind": order.kind, "output": order.output, **settings}


def _check_spares_inputs(session: Session, path: Path) -> None:
    """Those that the page has open, which an export or a render does not know of."""
    check_outputs([path], [session.project.file, *filter(None, [session.insert])])


def _answer(path: Path, taken: bool, written: bool, command: str, **details: Any) -> Response:
    return reply({"path": str(path), "taken": taken, "written": written, "command": command, **details})
