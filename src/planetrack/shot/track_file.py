"""Reading and writing the JSON track file. A plane is given as the fields of a `Track`, by name."""

import base64
import json
import os
from collections.abc import Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from planetrack.footage.description import FootageInfo
from planetrack.geometry.pose import Pose
from planetrack.shot.fingerprint import Fingerprint
from planetrack.shot.schema import FORMAT, VERSION, FileRecord, FrameRecord, PlaneRecord
from planetrack.support.errors import InputError
from planetrack.trackers.base import Estimate
from planetrack.trackers.result import Result, share_in_view

# The file, its list of planes, a plane and its list of frames open out; each frame then takes one line.
INDENTED_LEVELS = 4


def track_file_text(planes: Sequence[Mapping[str, Any]], path: Path) -> str:
    """The text of a track file that will be kept at `path`."""
    footage, folder = planes[0]["footage"], path.resolve().parent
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
        "planes": [_plane_document(dict(plane), folder) for plane in planes],
    }
    return _laid_out(_validated(document, f"cannot write {path}").model_dump(exclude_unset=True)) + "\n"


def _plane_document(plane: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Optional fields are left out where they are empty. A number is kept even if it is 0."""
    del plane["footage"]
    required = {
        "settings": plane.pop("settings"),
        "keys": [{"frame": frame, "corners": quad} for frame, quad in sorted(plane.pop("keys").items())],
        "frames": [result.as_json() for result in plane.pop("results")],
    }
    plane["holdouts"] = [
        {"kind": "file", "name": _relative(each, folder)} if isinstance(each, Path) else {"kind": "plane", "name": each}
        for each in plane["holdouts"]
    ]
    if plane["region"] is not None:
        plane["region"] = plane["region"].tolist()
    if fingerprint := plane["fingerprint"]:
        thumbnails = {frame: base64.b64encode(levels).decode() for frame, levels in fingerprint.thumbnails}
        plane["fingerprint"] = {"digest": fingerprint.digest, "thumbnails": thumbnails}
    return required | {name: value for name, value in plane.items() if value or type(value) in (int, float)}


def read_planes(path: Path) -> list[dict[str, Any]]:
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
    return [_plane_fields(plane, footage, folder) for plane in record.planes]


def _plane_fields(plane: PlaneRecord, footage: FootageInfo, folder: Path) -> dict[str, Any]:
    fields = vars(plane) | {
        "footage": footage,
        "keys": {key.frame: np.array(key.corners) for key in plane.keys},
        "results": tuple(_result(frame, footage.size) for frame in plane.frames),
        "region": None if plane.region is None else np.array(plane.region),
        "holdouts": tuple(_absolute(it.name, folder) if it.kind == "file" else it.name for it in plane.holdouts),
    }
    if plane.fingerprint is not None:
        thumbnails = ((frame, base64.b64decode(text)) for frame, text in sorted(plane.fingerprint.thumbnails.items()))
        fields["fingerprint"] = Fingerprint(plane.fingerprint.digest, tuple(thumbnails))
    del fields["frames"]
    return fields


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
