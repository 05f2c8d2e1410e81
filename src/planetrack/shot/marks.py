"""What a user marks on a plane, besides its quads. The track file holds these as they are.

A place on the plane is (u, v) in the quad's unit square, where corners 1 to 4 are (0, 0), (1, 0), (1, 1) and (0, 1).
It may lie outside the square. A position is (x, y) in the footage's own pixels.
"""

from dataclasses import dataclass

Point = tuple[float, float]
Polygon = tuple[Point, ...]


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
