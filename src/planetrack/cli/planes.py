"""The planes that the arguments of `planetrack track` describe."""

from argparse import Namespace
from dataclasses import dataclass, field
from pathlib import Path

from planetrack.errors import InputError
from planetrack.shot.plane import DEFAULT_NAME, Plane
from planetrack.shot.quad_file import load_quads


@dataclass
class Asked:
    """What was said of one plane. The quad whose frame was not named is under None."""

    quads: dict[int | None, list[float]] = field(default_factory=dict)
    delete_key: list[int] = field(default_factory=list)
    holdout: list[str] = field(default_factory=list)
    picture: Path | None = None
    region: list[float] | None = None
    plane_size: tuple[float, float] | None = None

    def add(self, frame: int | None, quad: list[float]) -> None:
        if self.quads.setdefault(frame, quad) != quad:
            raise InputError("a plane has two quads" + ("" if frame is None else f" on frame {frame}"))

    @property
    def keys(self) -> dict[int, list[float]]:
        return {frame: quad for frame, quad in self.quads.items() if frame is not None}


def asked_planes(arguments: Namespace) -> dict[str | None, Asked]:
    """By name. What comes before any `--plane` is a plane of no name or, if it places none, holds for all."""
    planes: dict[str | None, Asked] = {}
    for said in (arguments, *arguments.planes):
        plane = planes.setdefault(getattr(said, "name", None), Asked())
        for name in ("delete_key", "holdout", "picture", "region", "plane_size"):
            setattr(plane, name, getattr(said, name, None) or getattr(plane, name))
        if quad := getattr(said, "quad", None):
            plane.add(None, quad)
        for frame, quad in getattr(said, "key", []):
            plane.add(frame, quad)
    for owner, quads in (load_quads(arguments.quads) if arguments.quads else {}).items():
        if owner is None and len(arguments.planes) == 1:
            owner = arguments.planes[0].name
        for frame, quad in quads.items():
            planes.setdefault(owner, Asked()).add(frame, quad)
    common = planes[None]
    if len(planes) > 1 and not (common.quads or common.picture or common.delete_key):
        del planes[None]
        for owner, plane in planes.items():
            plane.holdout += [holdout for holdout in common.holdout if holdout != owner]
            plane.region, plane.plane_size = plane.region or common.region, plane.plane_size or common.plane_size
    return planes


def new_planes(arguments: Namespace) -> list[Plane]:
    planes = asked_planes(arguments)
    if any(plane.delete_key for plane in planes.values()):
        raise InputError("--delete-key is for a saved track: give its .json file in place of the footage")
    if arguments.frame is not None and not any({None, arguments.frame} & each.quads.keys() for each in planes.values()):
        raise InputError("--frame says where --quad is: give that too")
    return [
        Plane(
            plane.quads.get(None),
            name=DEFAULT_NAME if name is None else name,
            frame=arguments.frame if {None, arguments.frame} & plane.quads.keys() else None,
            keys=plane.keys,
            picture=plane.picture,
            region=plane.region,
            holdout=plane.holdout,
            plane_size=plane.plane_size,
        )
        for name, plane in planes.items()
    ]
