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
from planetrack.ui.state import session_state

MAX_NOTICES = 5


class Notices(logging.Handler):
    """The library's latest warnings, each once, for the page to show."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self.messages:
            self.messages = [*self.messages, message][-MAX_NOTICES:]


class Workspace:
    """Holds the one session, if footage is open.

    Attributes:
        mismatch: Why the footage and the track file that were last asked for do not go together, if they do not.
    """

    def __init__(self) -> None:
        self.session: Session | None = None
        self.mismatch: MismatchError | None = None
        self.notices = Notices()
        self._details: dict[str, Any] = {}  # The arguments of the `open` that raised `mismatch`.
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
                self.session, self.mismatch = Session(Project(path, **details)), None
            except PlanetrackError as error:
                self.notices.messages = before
                if isinstance(error, MismatchError) and "moved" not in details:
                    self.mismatch, self._details = error, details
                raise
            if old is not None:
                old.close()

    def resolve_mismatch(self, moved: Path | None) -> None:
        """Open the mismatch's track file on footage that has moved or, given None, its footage afresh."""
        mismatch = self.mismatch
        if mismatch and mismatch.file and moved:
            self.open(mismatch.file, moved=moved)
        elif mismatch and mismatch.footage and not moved:
            file = mismatch.file or self._details.get("file")
            self.open(mismatch.footage, file=file, pixel_aspect=self._details.get("pixel_aspect"), afresh=True)
        else:
            raise InputError("open the footage or the track file again")

    def close(self) -> None:
        session, self.session = self.session, None
        if session is not None:
            session.close()
        logging.getLogger("planetrack").removeHandler(self.notices)


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


async def _workspace(request: Request) -> Workspace:
    return request.app.state.workspace


async def _session(request: Request) -> Session:
    session = request.app.state.workspace.session
    if session is None:
        raise InputError("open some footage first")
    check_clip(request, session.number)
    return session


def check_clip(request: Request, number: int) -> None:
    """Refuse a request from a page that shows another clip than the open one."""
    if request.headers.get("x-clip", str(number)) != str(number):
        raise InputError("other footage has been opened in another tab")


TheWorkspace = Annotated[Workspace, Depends(_workspace)]
TheSession = Annotated[Session, Depends(_session)]


def typed_path(text: str, folder: Path) -> Path:
    """A path as it is typed or pasted: perhaps quoted, from the home folder, or from `folder`."""
    text = text.strip()
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        text = text[1:-1]
    if not text or "\0" in text:
        raise InputError("give a file's name")
    return Path(os.path.normpath(folder / os.path.expanduser(text)))  # noqa: PTH111


def state_reply(session: Session | None) -> Response:
    return reply(session_state(session))


def reply(content: Any, code: int = 200) -> Response:
    """JSON in ASCII, which can carry a file name that is not valid UTF-8."""
    return Response(json.dumps(content, separators=(",", ":")), code, media_type="application/json")
