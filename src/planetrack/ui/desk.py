"""What every route needs: the open session, paths as users type them, and replies."""

import json
import os
import threading
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, Request, Response
from pydantic import BaseModel, ConfigDict

from planetrack.errors import InputError
from planetrack.shot.project import Project
from planetrack.ui.session import Session


class Desk:
    """Holds the one session, if footage is open."""

    def __init__(self, project: Project | None) -> None:
        self.session = None if project is None else Session(project)
        self._lock = threading.Lock()

    def open(self, path: Path) -> None:
        with self._lock:
            if (old := self.session) is not None:
                old.check_idle()
            self.session = Session(Project(path))
            if old is not None:
                old.close()

    def close(self) -> None:
        if self.session is not None:
            self.session.close()


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


async def _desk(request: Request) -> Desk:
    return request.app.state.desk


async def _session(request: Request) -> Session:
    session = request.app.state.desk.session
    if session is None:
        raise InputError("open some footage first")
    check_clip(request, session.number)
    return session


def check_clip(request: Request, number: int) -> None:
    """Refuse a request from a page that shows another clip than the open one."""
    if request.headers.get("x-clip", str(number)) != str(number):
        raise InputError("other footage has been opened in another tab")


TheDesk = Annotated[Desk, Depends(_desk)]
TheSession = Annotated[Session, Depends(_session)]


def typed_path(text: str, folder: Path) -> Path:
    """A path as it is typed or pasted: perhaps quoted, from the home folder, or from `folder`."""
    text = text.strip()
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        text = text[1:-1]
    if not text or "\0" in text:
        raise InputError("give a file's name")
    return Path(os.path.normpath(folder / os.path.expanduser(text)))  # noqa: PTH111


def reply(content: Any, code: int = 200) -> Response:
    """JSON in ASCII, which can carry a file name that is not valid UTF-8."""
    return Response(json.dumps(content, separators=(",", ":")), code, media_type="application/json")
