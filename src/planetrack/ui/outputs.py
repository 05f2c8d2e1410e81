"""Routes for exports, renders, the insert, its composite on one frame, and the clicks that steer its matte."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse

from planetrack.export.exporting import export_track
from planetrack.export.hosts import HOSTS
from planetrack.footage.proxy import full_jpeg
from planetrack.render.rendering import render_notes
from planetrack.render.sources import thumbnail_png
from planetrack.render.writers.images import CODECS, Numbering
from planetrack.shot.delivery import delivery_notes
from planetrack.shot.draft import Draft
from planetrack.shot.marking import with_click
from planetrack.shot.marks import Setting
from planetrack.support.errors import InputError
from planetrack.support.outputs import check_outputs
from planetrack.support.texts import parse_range
from planetrack.ui.commands import export_command, render_command
from planetrack.ui.editing import OnPlane, Point, edited
from planetrack.ui.files import PathChoice
from planetrack.ui.session import ALL_PLANES_KIND, Session
from planetrack.ui.workspace import Body, TheSession, reply, state_reply, typed_path

routes = APIRouter()
Size = tuple[int, int]
# What a browser can show of a render.
SHOWN = {".mp4": "video/mp4", ".png": "image/png"}


class Output(OnPlane):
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


class ExportRequest(Output):
    settings: ExportSettings


class RenderRequest(Output):
    kind: str
    settings: RenderSettings = RenderSettings()


@routes.post("/insert")
def choose_insert(session: TheSession, choice: PathChoice) -> Response:
    thumbnail_png(choice.resolved())
    session.insert = choice.resolved()
    session.announce()
    return state_reply(session)


@routes.get("/insert")
def get_insert(session: TheSession) -> Response:
    if session.insert is None:
        raise InputError("choose a picture to insert first")
    return Response(thumbnail_png(session.insert), media_type="image/png")


@routes.post("/export")
def export(session: TheSession, body: ExportRequest) -> Response:
    project, settings = session.project, body.settings.model_dump(exclude_none=True)
    path, track = typed_path(body.output, project.file.parent), project[body.plane].track
    made = export_track(track, **settings)
    taken = os.path.exists(path)  # noqa: PTH110
    if written := body.write and (body.replace or not taken):
        _check_not_an_input(session, path)
        made.save(path)
    notes = delivery_notes(track, keep_coarse=bool(body.settings.keep_coarse))
    if made.notes != notes:  # The host numbers the frames otherwise than the page's timeline does.
        host, theirs = HOSTS[made.pin.host].title, [note.rpartition(": ")[2] for note in made.notes]
        notes = [f"{note} (in {host}: {frames})" for note, frames in zip(notes, theirs, strict=True)]
    details = {"text": made.text, "steps": made.steps(path), "notes": notes}
    return _answer(path, taken, written, export_command(project, body.plane, path, settings), **details)


@routes.post("/render")
def render(session: TheSession, body: RenderRequest) -> Response:
    project, settings = session.project, render_options(session, body.kind, body.settings)
    path, track = typed_path(body.output, project.file.parent), project[body.plane].track
    is_numbered = body.kind != "plot" and path.suffix.lower() in CODECS
    taken = any(map(os.path.exists, Numbering.of(path).existing() if is_numbered else [path]))
    if written := body.write and (body.replace or not taken):
        if taken and not is_numbered:
            _check_not_an_input(session, path)
        session.render(body.plane, body.kind, path, settings, _saved_settings(body))
    flags = {name: value for name, value in settings.items() if name != "frames"} | {"range": body.settings.range}
    command = render_command(project, None if body.kind == ALL_PLANES_KIND else body.plane, body.kind, path, flags)
    notes = render_notes(track, body.kind, keep_coarse=bool(body.settings.keep_coarse))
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


def _saved_settings(body: RenderRequest) -> dict[str, Setting]:
    """The settings as they are typed, for the track file."""
    typed = body.settings.model_dump(exclude_none=True).items()
    settings = {name: "x".join(map(str, value)) if isinstance(value, tuple) else value for name, value in typed}
    return {"kind": body.kind, "output": body.output, **settings}


def _check_not_an_input(session: Session, path: Path) -> None:
    """The track file and the insert, which an export or a render does not know to be inputs."""
    check_outputs([path], [session.project.file, *filter(None, [session.insert])])


def _answer(path: Path, taken: bool, written: bool, command: str, **details: Any) -> Response:
    return reply({"path": str(path), "taken": taken, "written": written, "command": command, **details})


class Composite(OnPlane):
    frame: int
    settings: RenderSettings = RenderSettings()


class Click(OnPlane):
    frame: int
    position: Point | None = None  # None removes every click.
    in_front: bool = True


@routes.post("/composite")
def composite(session: TheSession, body: Composite) -> Response:
    if session.insert is None:
        raise InputError("choose a picture to insert first")
    session.check_idle()
    options = render_options(session, "insert", body.settings.model_copy(update={"alone": None, "range": None}))
    with session.proxies.paused():
        image = session.previews.draw(session.project[body.plane].track, body.frame, options)
    return Response(full_jpeg(image), media_type="image/jpeg")


@routes.post("/click")
def click(session: TheSession, body: Click) -> Response:
    def change(draft: Draft) -> Draft:
        if body.position is None:
            return draft.with_marks(matte_clicks=())
        return replace(draft, track=with_click(draft.track, body.frame, body.position, in_front=body.in_front))

    return edited(session, body.plane, change)
