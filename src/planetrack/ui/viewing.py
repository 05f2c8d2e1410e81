"""Routes that show the footage and the work on it."""

import json

from fastapi import APIRouter, Response

from planetrack.footage.proxy import full_jpeg, small_jpeg
from planetrack.shot.marks import drawn_polygons
from planetrack.ui.state import mismatch_state, result_state, session_state, status
from planetrack.ui.workspace import TheSession, TheWorkspace, reply

routes = APIRouter()
NO_CONTENT = 204


@routes.get("/state")
def get_state(workspace: TheWorkspace) -> Response:
    mismatch = None if workspace.session or workspace.mismatch is None else mismatch_state(workspace.mismatch)
    return reply(session_state(workspace.session) | ({"mismatch": mismatch} if mismatch else {}))


@routes.get("/status")
def get_status(workspace: TheWorkspace, job: int = 0, seen: int = 0) -> Response:
    return reply(status(workspace.session, job, seen) | {"notices": workspace.notices.messages})


@routes.get("/details/{frame}")
def get_details(session: TheSession, frame: int, plane: str) -> Response:
    """A plane's drawn holdouts on a frame, and the tracker's inliers and edge points if this server tracked it."""
    polygons = drawn_polygons(session.project[plane].track.drawn_holdouts, frame)
    support = session.supports.get(plane, {}).get(frame)
    points = support and {name: values.astype(float).round(2).tolist() for name, values in vars(support).items()}
    return reply({"holdouts": {name: each.tolist() for name, each in polygons.items()}, "support": points})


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
