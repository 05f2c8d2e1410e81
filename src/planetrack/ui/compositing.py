"""Routes for the real composite of the frame in view, and for the clicks that steer its matte."""

from dataclasses import replace

from fastapi import APIRouter, Response

from planetrack.footage.proxy import full_jpeg
from planetrack.shot.marking import with_click
from planetrack.support.errors import InputError
from planetrack.ui.desk import TheSession, reply
from planetrack.ui.editing import Named, Point
from planetrack.ui.finishing import RenderSettings, render_options
from planetrack.ui.state import whole_state

routes = APIRouter()


class Composite(Named):
    frame: int
    settings: RenderSettings = RenderSettings()


class Click(Named):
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
    with session.editing() as project:
        draft = project.unlocked(body.plane)
        if body.position is None:
            project.put(draft.with_marks(matte_clicks=()))
        else:
            project.put(
                replace(draft, track=with_click(draft.track, body.frame, body.position, in_front=body.in_front))
            )
    return reply(whole_state(session))
