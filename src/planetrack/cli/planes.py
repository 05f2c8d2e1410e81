"""The planes that the arguments of `planetrack track` describe."""

from argparse import Namespace
from dataclasses import dataclass, field, fields
from pathlib import Path

from planetrack.geometry.region import checked_polygon
from planetrack.shot.edits import corner_key
from planetrack.shot.marks import DrawnHoldout, PointKey
from planetrack.shot.plane import DEFAULT_NAME, Plane
from planetrack.shot.quad_file import load_quads
from planetrack.support.errors import InputError
from planetrack.support.ranges import Range

Framed = tuple[int, list[float]]
OF_SAVED_TRACKS = ("delete_key", "drag", "move_quad", "not_lost", "again", "clear")


@dataclass
class Asked:
    """What was said of one plane. The quad whose frame was not named is under None."""

    quads: dict[int | None, list[float]] = field(default_factory=dict)
    delete_key: list[int] = field(default_factory=list)
    holdout: list[str] = field(default_factory=list)
    picture: Path | None = None
    region: list[float] | None = None
    plane_size: tuple[float, float] | None = None
    corner: list[Framed] = field(default_factory=list)
    point: list[Framed] = field(default_factory=list)
    drag: list[Framed] = field(default_factory=list)
    move_quad: Framed | None = None
    draw_holdout: list[tuple[str, int, list[float]]] = field(default_factory=list)
    lost: list[Range] = field(default_factory=list)
    not_lost: list[Range] = field(default_factory=list)
    again: Range | None = None
    smoothing: float | None = None
    clear: list[str] = field(default_factory=list)

    def add(self, frame: int | None, quad: list[float]) -> None:
        if self.quads.setdefault(frame, quad) != quad:
            raise InputError("a plane has two quads" + ("" if frame is None else f" on frame {frame}"))

    @property
    def keys(self) -> dict[int, list[float]]:
        return {frame: quad for frame, quad in self.quads.items() if frame is not None}

    @property
    def is_of_one_plane(self) -> bool:
        """Whether it says where a plane is, which cannot hold for several."""
        return any((self.quads, self.picture, self.delete_key, self.corner, self.point, self.drag, self.move_quad))

    @property
    def point_keys(self) -> list[PointKey]:
        points = [PointKey(frame=frame, place=(u, v), position=(x, y)) for frame, (u, v, x, y) in self.point]
        return [*points, *(corner_key(frame, corner, (x, y)) for frame, (corner, x, y) in self.corner)]

    @property
    def drawn_holdouts(self) -> list[DrawnHoldout]:
        """One without a name is named for its first point, so that it is a polygon of its own."""
        drawings = []
        for name, frame, numbers in self.draw_holdout:
            positions = tuple((x, y) for x, y in checked_polygon(numbers, "holdout").tolist())
            own = name or "{:g},{:g} on {}".format(*positions[0], frame)
            drawings.append(DrawnHoldout(name=own, frame=frame, positions=positions))
        return drawings


def asked_planes(arguments: Namespace) -> dict[str | None, Asked]:
    """By name. What comes before any `--plane` is a plane of no name or, if it places none, holds for all."""
    planes: dict[str | None, Asked] = {}
    for said in (arguments, *arguments.planes):
        plane = planes.setdefault(getattr(said, "name", None), Asked())
        for name in (each.name for each in fields(Asked)[1:]):
            if (value := getattr(said, name, None)) not in (None, []):
                setattr(plane, name, value)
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
    if len(planes) > 1 and not common.is_of_one_plane:
        del planes[None]
        for owner, plane in planes.items():
            plane.holdout += [holdout for holdout in common.holdout if holdout != owner]
            for name in ("draw_holdout", "lost", "not_lost", "clear"):
                getattr(plane, name).extend(getattr(common, name))
            for name in ("region", "plane_size", "smoothing", "again"):
                if getattr(plane, name) is None:
                    setattr(plane, name, getattr(common, name))
    return planes


def new_planes(arguments: Namespace) -> list[Plane]:
    planes = asked_planes(arguments)
    for name in OF_SAVED_TRACKS:
        if any(getattr(plane, name) for plane in planes.values()):
            flag = f"--{name.replace('_', '-')}"
            raise InputError(f"{flag} is for a saved track: give its .json file in place of the footage")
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
            point_keys=plane.point_keys,
            drawn_holdouts=plane.drawn_holdouts,
            marked_lost=plane.lost,
            smoothing=plane.smoothing,
        )
        for name, plane in planes.items()
    ]
