"""The arguments of `planetrack track` that describe planes, and the planes made from them."""

from __future__ import annotations

import argparse
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import planetrack
from planetrack.cli.arguments import checked, framed
from planetrack.support.errors import InputError
from planetrack.support.ranges import Range
from planetrack.support.texts import (
    QUAD_FORM,
    REGION_FORM,
    parse_frame,
    parse_numbers,
    parse_plane_size,
    parse_quad,
    parse_range,
)

Framed = tuple[int, list[float]]
OF_SAVED_TRACKS = ("delete_key", "drag", "move_quad", "not_lost", "again", "clear")
CORNER_FORM, POINT_FORM, DRAG_FORM = "N:C,x,y", "N:u,v,x,y", "N:x,y,X,Y"
DRAWING_FORM = f"[NAME@]N:{REGION_FORM}"
LISTS = ("key", "holdout", "delete_key", "corner", "point", "drag", "draw_holdout", "lost", "not_lost", "clear")
CLEARED = ("region", "holdouts", "lens")


class _OfPlane(argparse.Action):
    """Belongs to the latest `--plane`. Before the first, it is an attribute of the arguments themselves."""

    def __call__(self, parser: Any, arguments: argparse.Namespace, value: Any, flag: str | None = None) -> None:
        plane = arguments.planes[-1] if arguments.planes else arguments
        if self.dest in LISTS:
            value = [*getattr(plane, self.dest, []), value]
        elif getattr(plane, self.dest, None) is not None:
            parser.error(f"{flag} is given twice for one plane: start each plane with --plane NAME")
        setattr(plane, self.dest, value)


class _NewPlane(argparse.Action):
    def __call__(self, parser: Any, arguments: argparse.Namespace, value: Any, flag: str | None = None) -> None:
        arguments.planes = [*arguments.planes, argparse.Namespace(name=value)]


def add_plane_arguments(parser: argparse.ArgumentParser) -> None:
    plane = parser.add_argument_group("a plane", "For several, start each with --plane.")

    def add(flag: str, metavar: str, description: str, parse: Callable[[str], object]) -> None:
        default: list[object] | None = [] if flag[2:].replace("-", "_") in LISTS else None
        plane.add_argument(
            flag, action=_OfPlane, type=checked(parse), default=default, metavar=metavar, help=description
        )

    plane.add_argument("--plane", action=_NewPlane, dest="planes", default=[], metavar="NAME", help="name a plane")
    add("--quad", QUAD_FORM, "the target's corners in pixels, in order around it; they may be negative", parse_quad)
    add("--picture", "IMAGE", "in place of a quad, find this front view of the target", Path)
    add("--key", f"N:{QUAD_FORM}", "the corners on frame N, which the track passes through; may be repeated", _key)
    add("--corner", CORNER_FORM, "key corner C alone on frame N; may be repeated", framed(CORNER_FORM, 3))
    add("--point", POINT_FORM, "key the place (u, v) of the quad's unit square; may be repeated", framed(POINT_FORM, 4))
    add("--region", REGION_FORM, "the polygon to track, if not the quad", lambda text: parse_numbers(text, REGION_FORM))
    add("--holdout", "MATTE", "ignore a matte's white, a track file's planes, or a named plane; may be repeated", str)
    add("--draw-holdout", DRAWING_FORM, "ignore a polygon, which moves between the keys of one name", _drawing)
    add("--lost", "A-B", "report these frames as lost; may be repeated", _stretch)
    add("--smoothing", "FRAMES", "smooth the track over about this many frames on each side", _smoothing)
    add("--plane-size", "WxH", "the target's real size, which with --lens gives the camera's pose", parse_plane_size)

    plane = parser.add_argument_group("a saved track's plane", "These go with a track file in place of the footage.")
    add("--delete-key", "N", "remove the keys on frame N; may be repeated", parse_frame)
    add("--drag", DRAG_FORM, "key any point: what is tracked to (x, y) belongs at (X, Y)", framed(DRAG_FORM, 4))
    add("--move-quad", f"N:{QUAD_FORM}", "report this quad of the same plane instead, in every frame", _key)
    add("--not-lost", "A-B", "take back --lost; may be repeated", _stretch)
    add("--again", "A-B", "track only these frames again", _stretch)
    add("--clear", "WHAT", f"drop one of its {', '.join(CLEARED)}; may be repeated", _cleared)


def _key(text: str) -> tuple[int, list[float]]:
    frame, colon, corners = text.partition(":")
    if not colon:
        raise InputError(f"give the frame, a colon and the corners: N:{QUAD_FORM}")
    return parse_frame(frame), parse_quad(corners)


def _drawing(text: str) -> tuple[str, int, list[float]]:
    name, _, rest = text.rpartition("@")
    return name, *framed(DRAWING_FORM)(rest)


def _stretch(text: str) -> tuple[int, int]:
    first, last = (parse_frame(text),) * 2 if text.strip().isdigit() else parse_range(text)
    if first is None or last is None or last < first:
        raise InputError("give one frame, or the first and then the last as A-B")
    return first, last


def _smoothing(text: str) -> float:
    if len(numbers := parse_numbers(text, "a number of frames")) != 1:
        raise InputError("give one number of frames, with a point for decimals")
    return numbers[0]


def _cleared(text: str) -> str:
    if text not in CLEARED:
        raise InputError(f"choose one of {', '.join(CLEARED)}")
    return text


@dataclass
class PlaneArguments:
    """The arguments given for one plane. In `quads`, that of `--quad` is under None."""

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
        """Whether it places a plane, and so cannot apply to several."""
        return any((self.quads, self.picture, self.delete_key, self.corner, self.point, self.drag, self.move_quad))

    @property
    def point_keys(self) -> list[planetrack.PointKey]:
        points = [planetrack.PointKey(frame=frame, place=(u, v), position=(x, y)) for frame, (u, v, x, y) in self.point]
        return [*points, *(planetrack.corner_key(frame, corner, (x, y)) for frame, (corner, x, y) in self.corner)]

    @property
    def drawn_holdouts(self) -> list[planetrack.DrawnHoldout]:
        """One without a name is named for its first point, so that it is a polygon of its own."""
        from planetrack.geometry.region import checked_polygon

        drawings = []
        for name, frame, numbers in self.draw_holdout:
            positions = tuple((x, y) for x, y in checked_polygon(numbers, "holdout").tolist())
            own = name or "{:g},{:g} on {}".format(*positions[0], frame)
            drawings.append(planetrack.DrawnHoldout(name=own, frame=frame, positions=positions))
        return drawings


def plane_arguments(arguments: Namespace) -> dict[str | None, PlaneArguments]:
    """By name. What comes before any `--plane` is an unnamed plane or, if it places none, applies to all."""
    planes: dict[str | None, PlaneArguments] = {}
    for given in (arguments, *arguments.planes):
        plane = planes.setdefault(getattr(given, "name", None), PlaneArguments())
        for name in (each.name for each in fields(PlaneArguments)[1:]):
            if (value := getattr(given, name, None)) not in (None, []):
                setattr(plane, name, value)
        if quad := getattr(given, "quad", None):
            plane.add(None, quad)
        for frame, quad in getattr(given, "key", []):
            plane.add(frame, quad)
    for owner, quads in (planetrack.load_quads(arguments.quads) if arguments.quads else {}).items():
        if owner is None and len(arguments.planes) == 1:
            owner = arguments.planes[0].name
        for frame, quad in quads.items():
            planes.setdefault(owner, PlaneArguments()).add(frame, quad)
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


def new_planes(arguments: Namespace) -> list[planetrack.Plane]:
    from planetrack.shot.plane import DEFAULT_NAME

    planes = plane_arguments(arguments)
    for name in OF_SAVED_TRACKS:
        if any(getattr(plane, name) for plane in planes.values()):
            flag = f"--{name.replace('_', '-')}"
            raise InputError(f"{flag} is for a saved track: give its .json file in place of the footage")
    if arguments.frame is not None and not any({None, arguments.frame} & each.quads.keys() for each in planes.values()):
        raise InputError("--frame says where --quad is: give that too")
    return [
        planetrack.Plane(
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
