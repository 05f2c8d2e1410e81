"""Keeping other sites, and other users of the machine, away from the server."""

from secrets import compare_digest

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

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


class Guard:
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
