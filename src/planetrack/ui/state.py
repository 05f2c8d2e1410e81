"""A session as the page reads it."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from planetrack.export.hosts import HOSTS
from planetrack.footage.description import SEQUENCE_RATE
from planetrack.render.options import CHOICES as RENDER_CHOICES
from planetrack.render.options import KINDS
from planetrack.shot.draft import Draft
from planetrack.shot.project import Project
from planetrack.shot.workfile import MismatchError
from planetrack.support.options import METHODS, MOTIONS
from planetrack.trackers.result import Result
from planetrack.ui.commands import track_command
from planetrack.ui.session import Session

CHOICES = {
    "methods": METHODS,
    "motions": MOTIONS,
    "hosts": {name: asdict(host) for name, host in HOSTS.items()},
    "renders": KINDS,
    "settings": RENDER_CHOICES,
}


def session_state(session: Session | None) -> dict[str, Any]:
    if session is None:
        return {"choices": CHOICES, "revision": 0, "clip": None, "planes": [], "folder": str(Path.cwd())}
    project, info = session.project, session.project.clip.info
    with session.lock:
        return {
            "choices": CHOICES,
            "revision": session.revision,
            "folder": str(project.file.parent),
            "clip": {
                "number": session.number,
                "name": info.path.name,
                "size": info.size,
                "aspect": float(info.pixel_aspect),
                "rate": float(info.rate or SEQUENCE_RATE),
                "first": info.first_frame,
                "last": project.clip.last_frame,
                "damage": project.clip.damage(),
                "file": str(project.file),
                "fileName": project.file.name,
            },
            "planes": [_plane(project, draft) for draft in project.drafts],
            "edits": session.edits,
            "canUndo": bool(project.past),
            "canRedo": bool(project.future),
            "insert": session.insert and str(session.insert),
        }


def status(session: Session | None, job_number: int, seen: int) -> dict[str, Any]:
    """What changes by itself. Of a running job's results, the page has `seen` those of `job_number` so far."""
    if session is None:
        return {"revision": 0, "job": None, "results": []}
    with session.lock:
        job = session.job
        fresh = job.results[seen if job.number == job_number else 0 :] if job and job.is_active else []
        return {
            "job": job and job.as_json(),
            "revision": session.revision,
            "results": [result_state(result) for result in fresh],
            "overtaken": _overtaken(session.project),
            "proxied": session.proxies.reached,
            "output": session.output and str(session.output),
        }


def mismatch_state(error: MismatchError) -> dict[str, Any]:
    return {"message": str(error), "canLocate": error.file is not None, "canRestart": error.footage is not None}


def _overtaken(project: Project) -> str | None:
    return ("changed" if project.file.exists() else "removed") if project.is_overtaken else None


def _plane(project: Project, draft: Draft) -> dict[str, Any]:
    track = draft.track
    return {
        "name": track.name,
        "settings": asdict(draft.options),
        "reference": track.reference_frame,
        "keys": {frame: quad.tolist() for frame, quad in track.keys.items()},
        "region": None if track.region is None else track.region.tolist(),
        "pins": [asdict(key) for key in track.point_keys],
        "clicks": [asdict(click) for click in track.matte_clicks],
        "hasHoldouts": bool(track.drawn_holdouts),
        "markedLost": track.marked_lost,
        "smoothing": track.smoothing or 0,
        "lens": track.lens and ("found from the shot" if track.lens.estimated else "calibrated"),
        "colour": track.colour,
        "hidden": track.hidden,
        "locked": track.locked,
        "render": track.render_settings,
        "outdated": draft.outdated,
        "tracked": draft.is_tracked,
        "partial": track.partial,
        "stale": draft.stale_frames,
        "results": [result_state(result) for result in track],
        "command": track_command(project, draft),
    }


def result_state(result: Result) -> dict[str, Any]:
    corners = None if result.corners is None else result.corners.round(4).tolist()
    return {"frame": result.frame, "status": result.status, "confidence": round(result.confidence, 3), "quad": corners}
