"""Routes for the insert, exports and renders."""

import os
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse

from planetrack.errors import InputError
from planetrack.export.exporting import export_track
from planetrack.outputs import check_outputs
from planetrack.render.images import CODECS, Numbering
from planetrack.render.rendering import render_notes
from planetrack.render.thumbnail import thumbnail_png
from planetrack.ui.commands import export_command, render_command
from planetrack.ui.desk import Body, TheSession, reply, typed_path
from planetrack.ui.editing import Named
from planetrack.ui.session import Session
from planetrack.ui.state import whole_state
from planetrack.ui.viewing import Choice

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
    first_frame: int | None = None
    insert_size: Size | None = None
    insert_aspect: float | None = None
    rate: float | None = None
    keep_coarse: bool | None = None


class RenderSettings(Body):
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
    details = {"text": made.text, "steps": made.steps(path), "notes": made.notes}
    return _answer(path, taken, written, export_command(project, order.plane, path, settings), **details)


@routes.post("/render")
def render(session: TheSession, order: RenderOrder) -> Response:
    project, settings = session.project, order.settings.model_dump(exclude_none=True)
    path, track = typed_path(order.output, project.file.parent), project[order.plane].track
    if order.kind == "insert" and session.insert is not None:
        settings = {"image": session.insert} | settings
    if "matte" in settings:
        settings["matte"] = typed_path(settings["matte"], project.file.parent)
    is_numbered = order.kind != "plot" and path.suffix.lower() in CODECS
    taken = any(map(os.path.exists, Numbering.of(path).existing() if is_numbered else [path]))
    if written := order.write and (order.replace or not taken):
        if taken and not is_numbered:
            _check_spares_inputs(session, path)
        session.render(order.plane, order.kind, path, settings)
    command = render_command(project, order.plane, order.kind, path, settings)
    notes = render_notes(track, order.kind, keep_coarse=bool(order.settings.keep_coarse))
    return _answer(path, taken, written, command, notes=notes)


@routes.get("/output")
def get_output(session: TheSession) -> Response:
    """The latest render, and no other file."""
    path = session.output
    if path is None or path.suffix.lower() not in SHOWN or not path.is_file():
        raise InputError("there is no render to show")
    return FileResponse(path, media_type=SHOWN[path.suffix.lower()])


def _check_spares_inputs(session: Session, path: Path) -> None:
    """Those that the page has open, which an export or a render does not know of."""
    check_outputs([path], [session.project.file, *filter(None, [session.insert])])


def _answer(path: Path, taken: bool, written: bool, command: str, **details: Any) -> Response:
    return reply({"path": str(path), "taken": taken, "written": written, "command": command, **details})
