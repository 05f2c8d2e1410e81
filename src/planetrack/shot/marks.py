"""What a user marks on a plane, besides its quads. The track file holds these as they are.

A place on the plane is (u, v) in the quad's unit square, where corners 1 to 4 are (0, 0), (1, 0), (1, 1) and (0, 1).
It may lie outside the square. A position is (x, y) in the footage's own pixels.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from planetrack.geometry.quad import MAX_COORDINATE_PX
from planetrack.geometry.region import checked_polygon
from planetrack.support.errors import InputError
from planetrack.support.ranges import Range

Point = tuple[float, float]
Polygon = tuple[Point, ...]
Setting = bool | int | float | str | None

MAX_SMOOTHING_FRAMES = 100


@dataclass(frozen=True, kw_only=True)
class PointKey:
    """Where one place on the plane, such as a single corner, is in one frame."""

    frame: int
    place: Point
    position: Point


@dataclass(frozen=True, kw_only=True)
class DrawnHoldout:
    """A polygon to ignore, as drawn on one frame. Those of the same name are the keys of one moving polygon."""

    name: str
    frame: int
    positions: Polygon


@dataclass(frozen=True, kw_only=True)
class MatteClick:
    frame: int
    position: Point
    in_front: bool  # Whether it is on something in front of the plane, or else on the surface itself.


@dataclass(frozen=True, kw_only=True)
class Shape:
    """A polygon that rides the plane."""

    name: str
    places: Polygon


def check_name(name: str) -> str:
    if not name.strip() or any(character < " " or "\ud800" <= character <= "\udfff" for character in name):
        raise InputError(f"a plane's name must be one line of text, not {name!r}")
    return name


def checked_smoothing(frames: float | None) -> float | None:
    if frames is not None and not (isinstance(frames, int | float) and 0 <= frames <= MAX_SMOOTHING_FRAMES):
        raise InputError(f"the smoothing must be a number of frames from 0 to {MAX_SMOOTHING_FRAMES}, not {frames!r}")
    return frames


def checked_point_keys(keys: Iterable[PointKey]) -> tuple[PointKey, ...]:
    checked = []
    for key in keys:
        if not isinstance(key, PointKey) or not isinstance(key.frame, int | np.integer):
            raise InputError("a point's key must be a PointKey, on a whole frame")
        points = [tuple(map(float, each)) for each in (key.place, key.position)]
        if any(len(each) != 2 or not all(abs(value) <= MAX_COORDINATE_PX for value in each) for each in points):
            raise InputError("a point's place and position must each be two finite numbers")
        (u, v), (x, y) = points
        checked.append(PointKey(frame=int(key.frame), place=(u, v), position=(x, y)))
    return tuple(checked)


def checked_stretches(stretches: Iterable[Range]) -> tuple[Range, ...]:
    """In order, with those that touch made one."""
    checked: list[Range] = []
    for first, last in sorted(map(_checked_stretch, stretches)):
        if checked and first <= checked[-1][1] + 1:
            first, last = checked[-1][0], max(last, checked.pop()[1])
        checked.append((first, last))
    return tuple(checked)


def _checked_stretch(stretch: Range) -> Range:
    match stretch:
        case (int() | np.integer() as first, int() | np.integer() as last) if first <= last:
            return int(first), int(last)
    raise InputError(f"a stretch must be its first frame and then its last, not {stretch!r:.40}")


def stretches_without(stretches: Iterable[Range], first: int, last: int) -> tuple[Range, ...]:
    parts = [part for start, end in stretches for part in ((start, min(end, first - 1)), (max(start, last + 1), end))]
    return tuple((start, end) for start, end in parts if start <= end)


def checked_drawings(drawings: Iterable[DrawnHoldout]) -> tuple[DrawnHoldout, ...]:
    """Of two with the same name and frame, the later stands."""
    checked = {}
    for each in drawings:
        if not isinstance(each, DrawnHoldout) or not isinstance(each.frame, int):
            raise InputError("a drawn holdout must be a DrawnHoldout, on a whole frame")
        positions = tuple((x, y) for x, y in checked_polygon(each.positions, "holdout").tolist())
        checked[each.name, each.frame] = replace(each, positions=positions)
    return tuple(checked.values())


def drawn_polygons(drawings: Iterable[DrawnHoldout], frame: int) -> dict[str, np.ndarray]:
    """Where each is in a frame, by name. It moves evenly between two keys with as many points, and else stays put."""
    keys: dict[str, list[DrawnHoldout]] = {}
    for each in sorted(drawings, key=lambda each: each.frame):
        keys.setdefault(each.name, []).append(each)
    polygons = {}
    for name, own in keys.items():
        before = next((each for each in reversed(own) if each.frame <= frame), own[0])
        after = next((each for each in own if each.frame >= frame), own[-1])
        share = (frame - before.frame) / (after.frame - before.frame) if after is not before else 0.0
        if len(before.positions) == len(after.positions):
            polygons[name] = (1 - share) * np.array(before.positions) + share * np.array(after.positions)
        else:
            polygons[name] = np.array((before if share < 0.5 else after).positions)
    return polygons
