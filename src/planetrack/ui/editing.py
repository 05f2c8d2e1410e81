"""Routes that place, track and correct planes. Each edit answers with the whole new state."""

import logging
from collections.abc import Callable
from itertools import count

import numpy as np
from fastapi import APIRouter, Response
from pydantic import Field

from planetrack.detect.placing import quads_at
from planetrack.detect.proposal import snap_quad
from planetrack.shot.draft import Draft
from planetrack.shot.edits import point_key
from planetrack.shot.marks import DrawnHoldout, PointKey, stretches_without
from planetrack.support.errors import InputError, ModelError
from planetrack.trackers.calibration import load_lens
from planetrack.ui.session import Session
from planetrack.ui.workspace import Body, TheSession, reply, state_reply, typed_path

log = logging.getLogger(__name__)
routes = APIRouter()
Point = tuple[float, float]


class OnPlane(Body):
    plane: str


class Rename(OnPlane):
    name: str


class Polygon(Body):
    frame: int
    points: list[Point]


class Key(OnPlane):
    frame: int
    points: list[Point] | None = None  # None deletes.
    before: list[Point] | None = None  # The corners that the tab showed, if it has only moved some.


class Pin(OnPlane):
    frame: int
    position: Point
    place: Point | None = None  # In the quad's unit square. None takes the one that is now at `point`.
    point: Point = (0, 0)


class Holdout(Key):
    name: str | None = None  # None for a new one or, with no points, for all.


class LostRange(OnPlane):
    frames: tuple[int, int]
    lost: bool


class Calibration(OnPlane):
    path: str | None


class Appearance(OnPlane):
    colour: str | None = Field(None, pattern="^#[0-9a-fA-F]{6}$")
    hidden: bool | None = None
    locked: bool | None = None


class UndoStep(Body):
    edits: int | None = None  # How many edits the tab has seen.


class Settings(OnPlane):
    method: str
    motion: str
    fill_gaps: int
    smoothing: float = 0


class Run(OnPlane):
    frames: tuple[int | None, int | None] = (None, None)


@routes.post("/add")
def add_plane(session: TheSession, body: Polygon) -> Response:
    with session.editing() as project:
        project.add(body.frame, body.points)
    return state_reply(session)


def edited(session: Session, name: str, change: Callable[[Draft], Draft]) -> Response:
    """Change one plane, unless it is locked."""
    with session.editing() as project:
        project.put(change(project.unlocked(name)))
    return state_reply(session)


@routes.post("/key")
def set_key(session: TheSession, body: Key) -> Response:
    def change(draft: Draft) -> Draft:
        if body.points is None:
            return draft.without_key(session.project.clip, body.frame)
        points, key = body.points, draft.track.keys.get(body.frame)
        if key is not None and body.before is not None:  # Another tab may have moved the other corners.
            points = [held if new == old else new for new, old, held in zip(points, body.before, key, strict=False)]
        return draft.with_key(session.project.clip, body.frame, points)

    return edited(session, body.plane, change)


@routes.post("/pin")
def set_point(session: TheSession, body: Pin) -> Response:
    def change(draft: Draft) -> Draft:
        if body.place is None:
            key = point_key(draft.track, body.frame, body.point, body.position)
        else:
            key = PointKey(frame=body.frame, place=body.place, position=body.position)
        return draft.with_point(session.project.clip, key)

    return edited(session, body.plane, change)


@routes.post("/quad")
def move_quad(session: TheSession, body: Key) -> Response:
    return edited(session, body.plane, lambda draft: draft.with_quad(body.frame, body.points or []))


@routes.post("/region")
def set_region(session: TheSession, body: Key) -> Response:
    return edited(session, body.plane, lambda draft: draft.with_region(body.frame, body.points))


@routes.post("/holdout")
def set_holdout(session: TheSession, body: Holdout) -> Response:
    def change(draft: Draft) -> Draft:
        drawn = draft.track.drawn_holdouts
        if body.points is None:
            return draft.with_settings(drawn_holdouts=[each for each in drawn if body.name not in (None, each.name)])
        taken = {each.name for each in drawn}
        name = body.name or next(name for number in count(1) if (name := f"holdout{number}") not in taken)
        new = DrawnHoldout(name=name, frame=body.frame, positions=tuple(body.points))
        return draft.with_settings(drawn_holdouts=[*drawn, new])

    return edited(session, body.plane, change)


@routes.post("/lost")
def mark_lost(session: TheSession, body: LostRange) -> Response:
    def change(draft: Draft) -> Draft:
        marked = draft.track.marked_lost
        return draft.with_settings(
            marked_lost=[*marked, body.frames] if body.lost else stretches_without(marked, *body.frames)
        )

    return edited(session, body.plane, change)


@routes.post("/lens")
def set_lens(session: TheSession, body: Calibration) -> Response:
    project = session.project
    lens = None if body.path is None else load_lens(typed_path(body.path, project.file.parent), project.clip.info.size)
    return edited(session, body.plane, lambda draft: draft.with_settings(lens=lens))


@routes.post("/settings")
def set_settings(session: TheSession, body: Settings) -> Response:
    settings = body.model_dump(exclude={"plane"}) | {"smoothing": body.smoothing or None}
    return edited(session, body.plane, lambda draft: draft.with_settings(**settings))


@routes.post("/look")
def set_look(session: TheSession, body: Appearance) -> Response:
    with session.editing() as project:
        project.put(project[body.plane].with_marks(**body.model_dump(exclude={"plane"}, exclude_none=True)))
    return state_reply(session)


@routes.post("/rename")
def rename_plane(session: TheSession, body: Rename) -> Response:
    with session.editing() as project:
        project.rename(body.plane, body.name.strip())
        session.supports[body.name.strip()] = session.supports.pop(body.plane, {})
    return state_reply(session)


@routes.post("/remove")
def remove_plane(session: TheSession, body: OnPlane) -> Response:
    with session.editing() as project:
        project.remove(body.plane)
        session.supports.pop(body.plane, None)
    return state_reply(session)


@routes.post("/undo")
def undo(session: TheSession, body: UndoStep) -> Response:
    with session.editing() as project:
        _check_seen(session, body)
        project.undo()
    return state_reply(session)


@routes.post("/redo")
def redo(session: TheSession, body: UndoStep) -> Response:
    with session.editing() as project:
        _check_seen(session, body)
        project.redo()
    return state_reply(session)


def _check_seen(session: Session, step: UndoStep) -> None:
    if step.edits not in (None, session.edits):
        raise InputError("another tab has just made a change, which shows here now: nothing was undone")


@routes.post("/snap")
def snap(session: TheSession, body: Polygon) -> Response:
    return snapped(session.image(body.frame), body.points)


def snapped(image: np.ndarray, points: list[Point]) -> Response:
    if (quad := snap_quad(image, points)) is None:
        raise InputError("there is no edge near some side of the quad, so it was left as it is")
    return reply(quad.tolist())


@routes.post("/propose")
def propose(session: TheSession, body: Polygon) -> Response:
    try:
        with session.proxies.paused():
            quads = quads_at(session.image(body.frame), [value for point in body.points for value in point])
    except ModelError as error:
        log.info("%s", error)
        raise InputError(
            "One click needs the segmenter, which could not be downloaded or loaded: "
            "check the connection, or choose Four corners"
        ) from error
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
