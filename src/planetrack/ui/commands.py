"""The command lines that do what the page does."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from planetrack.shot.draft import Draft
from planetrack.shot.project import Project
from planetrack.support.options import Options
from planetrack.support.texts import command_line


def track_command(project: Project, draft: Draft) -> str:
    """It writes a file of its own, since the project's may hold other planes."""
    track, info = draft.track, project.clip.info
    words = ["track", str(info.path)]
    for each in project.with_held_out(draft):
        plane = each.track
        words += _flag("plane", plane.name)
        for frame, quad in plane.keys.items():
            is_quad = each is draft and frame == plane.reference_frame
            words += _flag("quad", _numbers(quad)) if is_quad else _flag("key", f"{frame}:{_numbers(quad)}")
        words += _flags({"region": None if plane.region is None else _numbers(plane.region)})
        words += _flags({"plane_size": plane.plane_size})
        words += [word for holdout in plane.holdouts for word in _flag("holdout", holdout)]
        words += _flags({"smoothing": plane.smoothing or None})
        for key in plane.point_keys:
            words += _flag("point", f"{key.frame}:{','.join(map(str, (*key.place, *key.position)))}")
        for drawn in plane.drawn_holdouts:
            words += _flag("draw-holdout", f"{drawn.name}@{drawn.frame}:{_numbers(np.array(drawn.positions))}")
        words += [word for start, end in plane.marked_lost for word in _flag("lost", f"{start}-{end}")]
    first, last = track.results[0].frame, track.results[-1].frame
    is_part = draft.is_tracked and (first, last) != (info.first_frame, project.clip.last_frame)
    shot = {
        "frame": None if track.reference_frame == info.first_frame else track.reference_frame,
        "range": f"{first}-{last}" if is_part else None,
        "lens": track.lens and "CALIBRATION.yaml",
        "pixel_aspect": None if info.pixel_aspect == 1 else info.pixel_aspect,
    }
    options = {name: value for name, value in asdict(draft.options).items() if value != getattr(Options, name)}
    return _line([*words, *_flags(shot | options), "-o", "track.json"])


def export_command(project: Project, plane: str, output: Path, options: Mapping[str, Any]) -> str:
    return _line(["export", *_source(project, plane), *_flags(options), "-o", str(output)])


def render_command(project: Project, plane: str | None, kind: str, output: Path, options: Mapping[str, Any]) -> str:
    return _line(["render", kind, *_source(project, plane), *_flags(options), "-o", str(output)])


def _source(project: Project, plane: str | None) -> list[str]:
    return [str(project.file), *(_flag("plane", plane) if plane and len(project.drafts) > 1 else [])]


def _flags(options: Mapping[str, Any]) -> list[str]:
    return [word for name, value in options.items() if value is not None for word in _flag(name, value)]


def _flag(name: str, value: Any) -> list[str]:
    name = name.replace("_", "-")
    if isinstance(value, bool):
        return [f"--{name}" if value else f"--no-{name}"]
    text = "x".join(map(str, value)) if isinstance(value, tuple) else str(value)
    return [f"--{name}={text}"] if text.startswith("-") else [f"--{name}", text]


def _numbers(points: np.ndarray) -> str:
    return ",".join(np.format_float_positional(value, 3, trim="-") for value in points.ravel())


def _line(words: list[str]) -> str:
    return command_line(["planetrack", *words])
