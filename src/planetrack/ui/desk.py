"""What every route needs: the open session, paths as users type them, and replies."""

import json
import logging
import os
import threading
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, Request, Response
from pydantic import BaseModel, ConfigDict

from planetrack.shot.project import Project
from planetrack.shot.workfile import MismatchError
from planetrack.support.errors import InputError, PlanetrackError
from planetrack.ui.session import Session

MAX_NOTICES = 5


class Notices(logging.Handler):
    """The library's latest warnings, each once, for the page to show."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self.messages:
            self.messages = [*self.messages, message][-MAX_NOTICES:]


class Desk:
    """Holds the one session, if footage is open.

    Attributes:
        obstacle: Why what the server was started on could not be opened, if the user can get round it.
    """

    def __init__(self) -> None:
        self.session: Session | None = None
        self.obstacle: MismatchError | None = None
        self.notices = Notices()
        self._asked: dict[str, Any] = {}  # With what details it was to be opened.
        self._lock = threading.Lock()
        logging.getLogger("planetrack").addHandler(self.notices)

    def open(self, path: Path, **details: Any) -> None:
        """`details` are those of `Project`."""
        with self._lock:
            if (old := self.session) is not None:
                old.check_idle()
                old.project.check_saved()
            before, self.notices.messages = self.notices.messages, []
            try:
                self.session, self.obstacle = Session(Project(path, **details)), None
            except PlanetrackError as error:
                self.notices.messages = before
                if isinstance(error, MismatchError) and "moved" not in details:
                    self.obstacle, self._asked = error, details
                raise
            if old is not None:
                old.close()

    def get_round(self, moved: Path | None) -> None:
        """Open the obstacle's track file on footage that has moved or, given None, its footage afresh."""
        obstacle = self.obstacle
        if obstacle and obstacle.file and moved:
            self.open(obstacle.file, moved=moved)
        elif obstacle and obstacle.footage and not moved:
            file = obstacle.file or self._asked.get("file")
            self.open(obstacle.footage, file=file, pixel_aspect=self._asked.get("pixel_aspect"), afresh=True)
        else:
            raise InputError("open the footage or the track file again")

    def close(self) -> None:
        session, self.session = self.session, None
        if session is not None:
            session.close()
        logging.getLogger("planetrack").removeHandler(self.notices)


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
