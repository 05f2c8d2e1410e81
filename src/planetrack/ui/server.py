"""The web application, and serving it on loopback."""

import mimetypes
import secrets
import socket
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles

from planetrack.evaluate.redrawn import Redrawing
from planetrack.shot.workfile import MismatchError
from planetrack.support.errors import InputError, PlanetrackError
from planetrack.ui import compositing, editing, filing, finishing, redraw, viewing
from planetrack.ui.desk import Desk, reply
from planetrack.ui.guard import Guard
from planetrack.ui.state import obstacle_state

BAD_REQUEST = 400


class Server:
    """It listens from the moment it is made, so `url` can be opened before `run` is called.

    Args:
        work: What the page opens on: footage to track, if any yet, or labels to redraw.
        port: 0 takes any that is free.
    """

    def __init__(self, work: Desk | Redrawing, port: int = 0) -> None:
        try:
            self._socket = socket.create_server(("127.0.0.1", port))
        except (OSError, OverflowError) as error:
            raise InputError(f"cannot listen on port {port}: it is in use, or not allowed") from error
        # Without it, a small reply waits 40 ms for an acknowledgement.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.desk = redraw.Easel(work) if isinstance(work, Redrawing) else work
        token = secrets.token_urlsafe(24)
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}/#{token}"
        app = Guard(_application(self.desk), token)
        config = uvicorn.Config(
            app, log_config=None, access_log=False, lifespan="off", ws="none", timeout_graceful_shutdown=1
        )
        self._server = uvicorn.Server(config)

    def run(self) -> None:
        """Serve until Ctrl-C or `stop`. What a running track has found by then is saved."""
        try:
            self._server.run([self._socket])
        finally:
            self.desk.close()

    def stop(self) -> None:
        self._server.should_exit = True


def _application(desk: Desk | redraw.Easel) -> FastAPI:
    mimetypes.add_type("text/javascript", ".js")  # Windows's registry often says otherwise, and modules then fail.
    app = FastAPI(openapi_url=None, exception_handlers={PlanetrackError: _refused, RequestValidationError: _malformed})
    app.state.desk = desk
    for module in (viewing, filing, editing, finishing, compositing) if isinstance(desk, Desk) else (redraw,):
        app.include_router(module.routes, prefix="/api")
    app.mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True))
    return app


async def _refused(_: Request, error: PlanetrackError) -> Response:
    obstacle = {"obstacle": obstacle_state(error)} if isinstance(error, MismatchError) else {}
    return reply({"error": str(error), **obstacle}, BAD_REQUEST)


async def _malformed(_: Request, error: RequestValidationError) -> Response:
    first = error.errors()[0]
    field = [part for part in first["loc"] if isinstance(part, str)][-1]
    return reply({"error": f"{field.replace('_', ' ')}: {first['msg'].lower()}"}, BAD_REQUEST)
