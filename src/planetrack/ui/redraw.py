"""Routes for redrawing a benchmark's first-frame labels, in place of those for tracking.

The page is the same. It sees each label as a clip of one frame, with one plane that has a key there.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response

from planetrack.evaluate.redrawn import Redrawing
from planetrack.footage.proxy import full_jpeg
from planetrack.support.errors import InputError
from planetrack.ui.editing import Key, Polygon, snapped
from planetrack.ui.state import CHOICES
from planetrack.ui.workspace import Body, check_clip, reply

routes = APIRouter()


class LabelSession:
    """Holds the work for the server's threads.

    Attributes:
        revision: Changes whenever a label does, or another is opened.
    """

    def __init__(self, work: Redrawing) -> None:
        self.work, self.lock, self.revision = work, threading.RLock(), 1

    @contextmanager
    def editing(self) -> Iterator[Redrawing]:
        with self.lock:
            self.revision += 1
            yield self.work

    def close(self) -> None:
        """Wait for an edit that is being saved."""
        with self.lock:
            pass


class LabelIndex(Body):
    index: int


async def _session(request: Request) -> LabelSession:
    return request.app.state.workspace


TheSession = Annotated[LabelSession, Depends(_session)]


@routes.get("/state")
def get_state(session: TheSession) -> Response:
    with session.lock:
        return reply(_state(session.work) | {"revision": session.revision})


@routes.get("/status")
def get_status(session: TheSession) -> Response:
    return reply({"revision": session.revision, "job": None, "results": [], "proxied": 0})


@routes.get("/frames/{frame}")
def get_frame(session: TheSession, request: Request) -> Response:
    with session.lock:
        check_clip(request, session.work.index)
        return Response(full_jpeg(session.work.image), media_type="image/jpeg")


@routes.post("/label")
def open_label(session: TheSession, body: LabelIndex) -> Response:
    with session.editing() as work:
        if body.index not in range(len(work.labels)):
            raise InputError(f"there is no label {body.index}")
        work.open(body.index)
    return get_state(session)


@routes.post("/key")
def set_corners(session: TheSession, body: Key) -> Response:
    with session.editing() as work:
        if body.plane != work.labels[work.index].name:
            raise InputError(f"{body.plane} is no longer the open label, so it was left as it was")
        work.put(body.points)
    return get_state(session)


@routes.post("/snap")
def snap(session: TheSession, body: Polygon) -> Response:
    return snapped(session.work.image, body.points)


@routes.post("/undo")
def undo(session: TheSession) -> Response:
    with session.editing() as work:
        work.undo()
    return get_state(session)


@routes.post("/redo")
def redo(session: TheSession) -> Response:
    with session.editing() as work:
        work.redo()
    return get_state(session)


def _state(work: Redrawing) -> dict[str, Any]:
    label, moves = work.labels[work.index], work.moves()
    frame, file = work.frame, label.sequence.file_in(work.folder)
    quad = work.redrawn.get(work.index, label.start.quad).tolist()
    plane = {"name": label.name, "reference": frame, "keys": {frame: quad}, "original": label.start.quad.tolist()}
    return {
        "choices": CHOICES,
        "clip": {
            "number": work.index,
            "name": label.name,
            "size": work.image.shape[1::-1],
            "aspect": 1,
            "first": frame,
            "last": frame,
            "file": str(file),
            "fileName": f"{file.parent.name}/{file.name}",
        },
        "planes": [plane | {"results": [{"frame": frame, "status": "tracked", "confidence": 1, "quad": quad}]}],
        "canUndo": bool(work.past),
        "canRedo": bool(work.future),
        "redraw": {
            "dataset": work.dataset.name,
            "summary": " ".join([work.summary(), *work.dataset.notes]),
            "labels": [
                {"name": each.name, "moved": moves[index].distance_px if index in moves else None}
                for index, each in enumerate(work.labels)
            ],
        },
    }
