"""Routes that list folders, open footage and track files, and choose where the work is saved."""

import os
from pathlib import Path
from typing import Any, Literal

from fastapi import APIRouter, Response

from planetrack.footage.sequence import IMAGE_SUFFIXES, NUMBERED
from planetrack.support.errors import InputError
from planetrack.ui.workspace import Body, TheSession, TheWorkspace, reply, state_reply, typed_path

routes = APIRouter()
# Any other movie can be opened by typing its path.
MOVIE_SUFFIXES = {".avi", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ts", ".webm"}
CALIBRATION_SUFFIXES = {".xml", ".yaml", ".yml"}
MAX_ENTRIES = 2000
# Fewer numbered images than this are listed one by one, as they are likelier to be stills.
MIN_SEQUENCE_FRAMES = 5


class PathChoice(Body):
    path: str
    folder: str = "."

    def resolved(self) -> Path:
        return typed_path(self.path, Path(self.folder).absolute())


class Resolution(Body):
    keep: Literal["ours", "theirs", "both"]


@routes.post("/browse")
def browse(choice: PathChoice, stills: bool = False) -> Response:
    """A folder's listing, or just the whole path of anything else."""
    path = choice.resolved()
    return reply(listing(path, stills) if os.path.isdir(path) else {"file": str(path)})  # noqa: PTH112


@routes.post("/open")
def open_footage(workspace: TheWorkspace, choice: PathChoice) -> Response:
    workspace.open(choice.resolved())
    return state_reply(workspace.session)


@routes.post("/locate")
def locate_footage(workspace: TheWorkspace, choice: PathChoice) -> Response:
    workspace.resolve_mismatch(choice.resolved())
    return state_reply(workspace.session)


@routes.post("/afresh")
def start_afresh(workspace: TheWorkspace) -> Response:
    workspace.resolve_mismatch(None)
    return state_reply(workspace.session)


@routes.post("/save-as")
def save_as(session: TheSession, choice: PathChoice) -> Response:
    with session.lock:
        session.project.save_as(choice.resolved())
        session.announce()
    return state_reply(session)


@routes.post("/keep")
def keep(session: TheSession, body: Resolution) -> Response:
    with session.editing() as project:
        project.keep(ours=body.keep != "theirs", theirs=body.keep != "ours")
    return state_reply(session)


def listing(folder: Path, stills: bool) -> dict[str, Any]:
    """Folders first. A sequence is one entry, whose path is a pattern; with `stills`, its images are listed too."""
    try:
        found = sorted((each.name, each.is_dir()) for each in os.scandir(folder) if not each.name.startswith("."))
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from error
    kinds: dict[str, str] = {}
    sequences: dict[str, list[str]] = {}
    for name, is_folder in found:
        stem, suffix = Path(name).stem, Path(name).suffix
        if is_folder:
            kinds[name] = "folder"
        elif suffix.lower() in MOVIE_SUFFIXES:
            kinds[name] = "movie"
        elif suffix.lower() == ".json":
            kinds[name] = "track"
        elif suffix.lower() in CALIBRATION_SUFFIXES:
            kinds[name] = "calibration"
        elif suffix.lower() in IMAGE_SUFFIXES:
            match = NUMBERED.fullmatch(stem)
            sequences.setdefault(f"{match[1]}####{match[3]}{suffix}" if match else name, []).append(name)
    for pattern, names in sequences.items():
        if len(names) >= MIN_SEQUENCE_FRAMES:
            kinds[pattern] = "sequence"
        if stills or len(names) < MIN_SEQUENCE_FRAMES:
            kinds |= dict.fromkeys(names, "image")
    names = sorted(kinds, key=lambda name: (kinds[name] != "folder", name.casefold()))
    entries = [{"name": name, "kind": kinds[name], "path": str(folder / name)} for name in names[:MAX_ENTRIES]]
    return {"folder": str(folder), "parent": str(folder.parent), "entries": entries, "more": len(names) - len(entries)}
