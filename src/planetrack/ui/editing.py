"""Routes that place, track and correct planes. Each edit answers with the whole new state."""

import numpy as np
from fastapi import APIRouter, Response

from planetrack.detect.proposal import propose_quads, snap_quad
from planetrack.errors import InputError
from planetrack.ui.desk import Body, TheSession, reply
from planetrack.ui.state import whole_state

routes = APIRouter()
Point = tuple[float, float]


class Named(Body):
    plane: str


class Renamed(Named):
    name: str


class Drawn(Body):
    frame: int
    points: list[Point]


class Key(Named):
    frame: int
    points: list[Point] | None = None  # None deletes.


class Settings(Named):
    method: str
    motion: str
    fill_gaps: int


class Run(Named):
    frames: tuple[int | None, int | None] = (None, None)


@routes.post("/add")
def add_plane(session: TheSession, body: Drawn) -> Response:
    with session.editing() as project:
        project.add(body.frame, body.points)
    return reply(whole_state(session))


@routes.post("/key")
def set_key(session: TheSession, body: Key) -> Response:
    with session.editing() as project:
        draft, clip = project[body.plane], project.clip
        if body.points is None:
            project.put(draft.without_key(clip, body.frame))
        else:
            project.put(draft.with_key(clip, body.frame, body.points))
    return reply(whole_state(session))


@routes.post("/region")
def set_region(session: TheSession, body: Key) -> Response:
    with session.editing() as project:
        project.put(project[body.plane].with_region(body.frame, body.points))
    return reply(whole_state(session))


@routes.post("/settings")
def set_settings(session: TheSession, body: Settings) -> Response:
    with session.editing() as project:
        project.put(project[body.plane].with_settings(**body.model_dump(exclude={"plane"})))
    return reply(whole_state(session))


@routes.post("/rename")
def rename_plane(session: TheSession, body: Renamed) -> Response:
    with session.editing() as project:
        project.rename(body.plane, body.name.strip())
    return reply(whole_state(session))


@routes.post("/remove")
def remove_plane(session: TheSession, body: Named) -> Response:
    with session.editing() as project:
        project.remove(body.plane)
    return reply(whole_state(session))


@routes.post("/undo")
def undo(session: TheSession) -> Response:
    with session.editing() as project:
        project.undo()
    return reply(whole_state(session))


@routes.post("/redo")
def redo(session: TheSession) -> Response:
    with session.editing() as project:
        project.redo()
    return reply(whole_state(session))


@routes.post("/snap")
def snap(session: TheSession, body: Drawn) -> Response:
    return snapped(session.image(body.frame), body.points)


def snapped(image: np.ndarray, points: list[Point]) -> Response:
    if (quad := snap_quad(image, points)) is None:
        raise InputError("there is no edge near some side of the quad, so it was left as it is")
    return reply(quad.tolist())


@routes.post("/propose")
def propose(session: TheSession, body: Drawn) -> Response:
    with session.proxies.paused():
        quads = propose_quads(session.image(body.frame), [value for point in body.points for value in point])
    if not quads:
        raise InputError("nothing four-sided was found there: click another spot on it, or place its corners")
    return reply([quad.tolist() for quad in quads])


@routes.post("/track")
def track(session: TheSession, body: Run) -> Response:
    session.track(body.plane, body.frames)
    return reply({})


@routes.post("/stop")
def stop(session: TheSession) -> Response:
    session.stop()
    return reply({})
