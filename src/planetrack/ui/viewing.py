"""Routes that open footage, and that show it and the work on it."""

import json
import os
from pathlib import Path

from fastapi import APIRouter, Response

from planetrack.footage.proxy import full_jpeg, small_jpeg
from planetrack.ui.desk import Body, TheDesk, TheSession, reply, typed_path
from planetrack.ui.listing import listing
from planetrack.ui.state import result_state, status, whole_state

routes = APIRouter()
NO_CONTENT = 204


class Choice(Body):
    path: str
    folder: str = "."

    def resolved(self) -> Path:
        return typed_path(self.path, Path(self.folder).absolute())


@routes.get("/state")
def get_state(desk: TheDesk) -> Response:
    return reply(whole_state(desk.session))


@routes.get("/status")
def get_status(desk: TheDesk, job: int = 0, seen: int = 0) -> Response:
    return reply(status(desk.session, job, seen))


@routes.post("/browse")
def browse(choice: Choice, stills: bool = False) -> Response:
    """A folder's listing, or just the whole path of anything else."""
    path = choice.resolved()
    return reply(listing(path, stills) if os.path.isdir(path) else {"file": str(path)})  # noqa: PTH112


@routes.post("/open")
def open_footage(desk: TheDesk, choice: Choice) -> Response:
    desk.open(choice.resolved())
    return reply(whole_state(desk.session))


@routes.get("/frames/{frame}")
def get_frame(session: TheSession, frame: int, small: bool = False) -> Response:
    if small:
        return _jpeg(session.proxies.get(frame) or small_jpeg(session.image(frame)))
    return _jpeg(full_jpeg(session.image(frame)))


@routes.get("/live")
def get_live_frame(session: TheSession) -> Response:
    """The frame that the tracker has just seen, which costs no decoding."""
    latest = session.job.latest if session.job else None
    if latest is None or latest.image is None or latest.result is None:
        return Response(status_code=NO_CONTENT)
    response = _jpeg(small_jpeg(latest.image))
    response.headers["X-Result"] = json.dumps(result_state(latest.result))
    return response


def _jpeg(data: bytes) -> Response:
    return Response(data, media_type="image/jpeg")
