"""A real server on loopback, in a thread."""

import json
import threading
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

from planetrack.ui.server import Server
from planetrack.ui.workspace import Workspace


class Client:
    def __init__(self, url: str) -> None:
        self.url, self.address, self.token = url, urlsplit(url).netloc, urlsplit(url).fragment

    def send(self, path, body=None, headers=None):
        """The response, with its `data` read. A header given as None is left out."""
        headers = {"X-Token": self.token, "Content-Type": "application/json"} | (headers or {})
        with closing(HTTPConnection(self.address, timeout=120)) as connection:
            text = None if body is None else json.dumps(body, default=lambda array: array.tolist())
            connection.request("POST" if text else "GET", path, text, {k: v for k, v in headers.items() if v})
            response = connection.getresponse()
            response.data = response.read()
        return response

    def get(self, name):
        return json.loads(self.send(f"/api/{name}").data)

    def post(self, route, /, **body):
        return json.loads(self.send(f"/api/{route}", body).data)

    def finished_job(self):
        while (job := self.get("status")["job"])["state"] in ("running", "stopping"):
            time.sleep(0.02)
        return job


def served(path: Path | str | None = None):
    workspace = Workspace()
    if path:
        workspace.open(Path(path))
    return serving(workspace)


@contextmanager
def serving(work):
    server = Server(work)
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        yield Client(server.url)
    finally:
        server.stop()
        thread.join()
