"""Tracks to and from the JSON track file."""

import base64
import json
import os
from collections.abc import Sequence
from dataclasses import asdict
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from planetrack.footage.description import FootageInfo
from planetrack.geometry.lens import Lens
from planetrack.geometry.pose import Pose
from planetrack.shot.fingerprint import Fingerprint
from planetrack.shot.schema import FORMAT, VERSION, FileRecord, FingerprintRecord, FrameRecord, PlaneRecord
from planetrack.shot.track import MARKS, Track
from planetrack.support.errors import InputError
from planetrack.trackers.base import Estimate
from planetrack.trackers.result import Result, share_in_view

# The file, its list of planes, a plane and its list of frames open out; each frame then takes one line.
INDENTED_LEVELS = 4


def json_text(tracks: Sequence[Track], path: Path) -> str:
    """The text of a track file that will be kept at `path`."""
    footage, folder = tracks[0].footage, path.resolve().parent
    document = {
        "format": FORMAT,
        "version": VERSION,
        "footage": {
            "path": _relative(footage.path, folder),
            "width": footage.size[0],
            "height": footage.size[1],
            "rate": footage.rate and footage.rate.as_integer_ratio(),
            "pixel_aspect": footage.pixel_aspect.as_integer_ratio(),
            "first_frame": footage.first_frame,
        },
        "planes": [
            {
                "name": track.name,
                "settings": track.settings,
                "reference_frame": track.reference_frame,
                **_present(
                    lens=track.lens and asdict(track.lens),
                    plane_size=track.plane_size,
                    region=None if track.region is None else track.region.tolist(),
                    holdouts=[_holdout(holdout, folder) for holdout in track.holdouts],
                    partial=track.partial,
                    fingerprint=track.fingerprint and _fingerprint_fields(track.fingerprint),
                    **{name: getattr(track, name) for name in MARKS},
                ),
                "keys": [{"frame": frame, "corners": quad} for frame, quad in sorted(track.keys.items())],
                "frames": [result.as_json() for result in track],
            }
            for track in tracks
        ],
    }
    return _laid_out(_validated(document, f"cannot write {path}").model_dump(exclude_unset=True)) + "\n"


def _holdout(holdout: Path | str, folder: Path) -> dict[str, str]:
    if isinstance(holdout, Path):
        return {"kind": "file", "name": _relative(holdout, folder)}
    return {"kind": "plane", "name": holdout}


def _present(**fields: Any) -> dict[str, Any]:
    """Those that are not empty. A number is kept even if it is 0."""
    return {name: value for name, value in fields.items() if value or type(value) in (int, float)}


def _fingerprint_fields(fingerprint: Fingerprint) -> dict[str, Any]:
    thumbnails = {frame: base64.b64encode(levels).decode() for frame, levels in fingerprint.thumbnails}
    return {"digest": fingerprint.digest, "thumbnails": thumbnails}


def read_json(path: Path) -> list[Track]:
    try:
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        if path.suffix.lower() != ".json":
            kind = "a table, which is not read back" if path.suffix.lower() == ".csv" else "not a track file"
            raise InputError(f"{path} is {kind}: give the .json that `planetrack track -o NAME.json` writes") from error
        raise InputError(f"{path} is not a JSON track file: {error}") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f'{path} is not a track file: it lacks "format": "{FORMAT}"')
    if isinstance(version := document.get("version"), int | float) and version > VERSION:
        raise InputError(
            f"{path} is a version {version} track file, and this planetrack reads up to {VERSION}: upgrade"
        )
    record = _validated(document, f"{path} is damaged")
    folder = path.resolve().parent
    footage = FootageInfo(
        path=_absolute(record.footage.path, folder),
        size=(record.footage.width, record.footage.height),
        rate=Fraction(*record.footage.rate) if record.footage.rate else None,
        pixel_aspect=Fraction(*record.footage.pixel_aspect),
        first_frame=record.footage.first_frame,
    )
    return [_track(plane, footage, folder) for plane in record.planes]


def _track(plane: PlaneRecord, footage: FootageInfo, folder: Path) -> Track:
    return Track(
        name=plane.name,
        footage=footage,
        settings=plane.settings,
        reference_frame=plane.reference_frame,
        keys={key.frame: np.array(key.corners) for key in plane.keys},
        results=tuple(_result(frame, footage.size) for frame in plane.frames),
        lens=None if plane.lens is None else Lens(**dict(plane.lens)),
        plane_size=plane.plane_size,
        region=None if plane.region is None else np.array(plane.region),
        holdouts=tuple(_absolute(each.name, folder) if each.kind == "file" else each.name for each in plane.holdouts),
        partial=plane.partial,
        fingerprint=None if plane.fingerprint is None else _fingerprint(plane.fingerprint),
        **{name: getattr(plane, name) for name in MARKS},
    )


def _fingerprint(record: FingerprintRecord) -> Fingerprint:
    thumbnails = ((frame, base64.b64decode(text)) for frame, text in sorted(record.thumbnails.items()))
    return Fingerprint(record.digest, tuple(thumbnails))


def _result(frame: FrameRecord, size: tuple[int, int]) -> Result:
    fields: dict[str, Any] = dict(frame) | {"pose": frame.pose and Pose(**dict(frame.pose))}
    if (seen := frame.measured) is not None:
        fields["measured"] = Estimate(
            seen.status, None if seen.corners is None else np.array(seen.corners), seen.confidence
        )
    if frame.in_view is None:
        fields["in_view"] = share_in_view(None if frame.corners is None else np.array(frame.corners), size)
    return Result(**fields)


def _absolute(relative: str, folder: Path) -> Path:
    return Path(os.path.normpath(folder / relative))


def _validated(document: dict[str, Any], complaint: str) -> FileRecord:
    try:
        return FileRecord.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "planes"
        raise InputError(f"{complaint}: {place}: {first['msg'].removeprefix('Value error, ')}") from error


def _relative(footage: Path, folder: Path) -> str:
    """The way to the footage from a real folder, or its whole path from another drive."""
    footage = footage.parent.resolve() / footage.name
    return (Path(os.path.relpath(footage, folder)) if footage.drive == folder.drive else footage).as_posix()


def _laid_out(value: Any, level: int = 0) -> str:
    is_records = isinstance(value, list | tuple) and all(isinstance(item, dict) for item in value)
    if level >= INDENTED_LEVELS or not (is_records or isinstance(value, dict)) or not value:
        return json.dumps(value, allow_nan=False)
    if isinstance(value, dict):
        brackets, lines = "{}", [f"{json.dumps(key)}: {_laid_out(item, level + 1)}" for key, item in value.items()]
    else:
        brackets, lines = "[]", [_laid_out(item, level + 1) for item in value]
    indent = "\n" + "  " * level
    return brackets[0] + ",".join(f"{indent}  {line}" for line in lines) + indent + brackets[1]
