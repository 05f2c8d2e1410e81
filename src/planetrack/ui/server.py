"""The web application, served on loopback and closed to other sites and to other users of the machine."""

import mimetypes
import secrets
import socket
from pathlib import Path
from secrets import compare_digest

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from planetrack.evaluate.redrawn import Redrawing
from planetrack.shot.workfile import MismatchError
from planetrack.support.errors import InputError, PlanetrackError
from planetrack.ui import editing, files, outputs, redraw, viewing
from planetrack.ui.state import mismatch_state
from planetrack.ui.workspace import Workspace, reply

# Any port, so that it can be reached through an SSH tunnel.
HOSTS = ("127.0.0.1", "localhost")
MAX_BODY_BYTES = 1_000_000
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob:; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
BAD_REQUEST = 400


class AccessCheck:
    """The page's own files are the same for everyone, so only the API needs the token.

    The token is never a cookie, which a browser would also send to every other port of this machine.
    """

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        refusal = self._refusal(Request(scope))
        app = self._app if refusal is None else JSONResponse({"error": refusal}, 403)
        await app(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> str | None:
        host = request.headers.get("host", "")
        if host.partition(":")[0] not in HOSTS:
            return "this server answers only as 127.0.0.1 or localhost"
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return "requests from other sites are refused"
        if not request.scope["path"].startswith("/api/"):
            return None
        # A video element cannot send a header.
        token = request.headers.get("x-token") or request.query_params.get("token", "")
        if not compare_digest(token.encode(), self._token):
            return "open the whole address that planetrack ui printed"
        if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
            return "the request is too large"
        return None


class Server:
    """It listens from the moment it is made, so `url` can be opened before `run` is called.

    Args:
        work: What the page opens on: footage to track, if any yet, or labels to redraw.
        port: 0 takes any that is free.
    """

    def __init__(self, work: Workspace | Redrawing, port: int = 0) -> None:
        try:
            self._socket = socket.create_server(("127.0.0.1", port))
        except (OSError, OverflowError) as error:
            raise InputError(f"cannot listen on port {port}: it is in use, or not allowed") from error
        # Without it, a small reply waits 40 ms for an acknowledgement.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.workspace = redraw.LabelSession(work) if isinstance(work, Redrawing) else work
        token = secrets.token_urlsafe(24)
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}/#{token}"
        app = AccessCheck(_application(self.workspace), token)
        config = uvicorn.Config(
            app, log_config=None, access_log=False, lifespan="off", ws="none", timeout_graceful_shutdown=1
        )
        self._server = uvicorn.Server(config)

    def run(self) -> None:
        """Serve until Ctrl-C or `stop`. What a running track has found by then is saved."""
        try:
            self._server.run([self._socket])
        finally:
            self.workspace.close()

    def stop(self) -> None:
        self._server.should_exit = True


def _application(workspace: Workspace | redraw.LabelSession) -> FastAPI:
    mimetypes.add_type("text/javascript", ".js")  # Windows's registry often says otherwise, and modules then fail.
    app = FastAPI(openapi_url=None, exception_handlers={PlanetrackError: _refused, RequestValidationError: _malformed})
    app.state.workspace = workspace
    for module in (viewing, files, editing, outputs) if isinstance(workspace, Workspace) else (redraw,):
        app.include_router(module.routes, prefix="/api")
    app.mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True))
    return app


async def _refused(_: Request, error: PlanetrackError) -> Response:
    mismatch = {"mismatch": mismatch_state(error)} if isinstance(error, MismatchError) else {}
    return reply({"error": str(error), **mismatch}, BAD_REQUEST)


async def _malformed(_: Request, error: RequestValidationError) -> Response:
    first = error.errors()[0]
    field = [part for part in first["loc"] if isinstance(part, str)][-1]
    return reply({"error": f"{field.replace('_', ' ')}: {first['msg'].lower()}"}, BAD_REQUEST)
