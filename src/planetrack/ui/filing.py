"""Routes that open footage and track files, and that say where the work is kept."""

import os
from pathlib import Path
from typing import Literal

from fastapi import APIRouter, Response

from planetrack.ui.desk import Body, TheDesk, TheSession, reply, typed_path
from planetrack.ui.listing import listing
from planetrack.ui.state import whole_state

routes = APIRouter()


class Choice(Body):
    path: str
    folder: str = "."

    def resolved(self) -> Path:
        return typed_path(self.path, Path(self.folder).absolute())


class Kept(Body):
    keep: Literal["ours", "theirs", "both"]


@routes.post("/browse")
def browse(choice: Choice, stills: bool = False) -> Response:
    """A folder's listing, or just the whole path of anything else."""
    path = choice.resolved()
    return reply(listing(path, stills) if os.path.isdir(path) else {"file": str(path)})  # noqa: PTH112


@routes.post("/open")
def open_footage(desk: TheDesk, choice: Choice) -> Response:
    desk.open(choice.resolved())
    return reply(whole_state(desk.session))


@routes.post("/locate")
def locate_footage(desk: TheDesk, choice: Choice) -> Response:
    desk.get_round(choice.resolved())
    return reply(whole_state(desk.session))


@routes.post("/afresh")
def start_afresh(desk: TheDesk) -> Response:
    desk.get_round(None)
    return reply(whole_state(desk.session))


@routes.post("/save-as")
def save_as(session: TheSession, choice: Choice) -> Response:
    with session.lock:
        session.project.save_as(choice.resolved())
        session.announce()
    return reply(whole_state(session))


@routes.post("/keep")
def keep(session: TheSession, body: Kept) -> Response:
    with session.editing() as project:
        project.keep(ours=body.keep != "theirs", theirs=body.keep != "ours")
    return reply(whole_state(session))
