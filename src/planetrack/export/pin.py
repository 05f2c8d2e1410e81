"""A track as every host wants it: a clockwise quad on every frame, under the host's frame numbers."""

import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from planetrack.footage.description import FootageInfo
from planetrack.geometry.homography import homography_between, warp_points
from planetrack.geometry.picture import picture_edges
from planetrack.geometry.quad import is_convex
from planetrack.shot.csv_file import decimal_text
from planetrack.support.errors import InputError

# Our corners run top left, top right, bottom right, bottom left. Hosts have two other orders.
FROM_BOTTOM_LEFT = [3, 2, 1, 0]
IN_READING_ORDER = [0, 1, 3, 2]
PIXEL_DECIMALS = 4
UNIT_DECIMALS = 8
# With the prefix and a checksum, it fits Blender's 63 bytes.
MAX_NAME_LENGTH = 40


@dataclass(frozen=True, eq=False, kw_only=True)
class Pin:
    host: str
    name: str  # Safe as an identifier in every host.
    footage: FootageInfo
    start: int  # The host's number for the footage's first frame.
    frames: range  # In the host's numbers.
    quads: np.ndarray  # (N, 4, 2) in our pixels. A lost frame holds the last good quad.
    found: np.ndarray  # (N,) boolean.
    reference: np.ndarray  # (4, 2), where stabilising holds the plane.
    stabilize: bool
    insert_size: tuple[int, int] | None
    insert_aspect: float
    rate: float
    shapes: Mapping[str, np.ndarray]  # Each (N, K, 2). Empty unless they are what is exported.

    def picture_corners(self, *, inverse: bool) -> np.ndarray:
        """(N, 4, 2): the picture's corners carried along with the plane or, with `inverse`, against it."""
        edges, carried = picture_edges(self.footage.size), []
        for index, quad in enumerate(self.quads):
            ends = (quad, self.reference) if inverse else (self.reference, quad)
            carried.append(warp_points(homography_between(*ends), edges))
            if not is_convex(carried[-1]):
                frame = self.frames[index] - self.start + self.footage.first_frame
                raise InputError(
                    f"a corner pin cannot carry the whole picture in frame {frame}, where the plane's horizon "
                    "crosses the picture: use `planetrack render`"
                )
        return np.array(carried)


def held_quads(corners: np.ndarray, found: np.ndarray) -> np.ndarray:
    """Each lost frame is given the last good one, or else the first."""
    latest = np.maximum.accumulate(np.where(found, np.arange(len(found)), found.argmax()))
    return corners[latest]


def identifier(name: str) -> str:
    """Prefixed, so that it is never empty, a number or a keyword. A name that has to be changed gains a checksum."""
    plain = re.sub(r"[^A-Za-z0-9_]+", "_", name)[:MAX_NAME_LENGTH]
    words = [plain] if plain == name else [plain.strip("_"), f"{zlib.crc32(name.encode()):08x}"]
    return "_".join(["planetrack", *filter(None, words)])


def y_up(points: np.ndarray, height: int) -> np.ndarray:
    """Our pixels as measured from the picture's bottom left edge."""
    return (points + 0.5) * (1, -1) + (0, height)


def unit_y_up(points: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The same, with the picture spanning 0 to 1."""
    return y_up(points, size[1]) / size


def pixels(value: float) -> str:
    return decimal_text(value, PIXEL_DECIMALS)


def unit(value: float) -> str:
    return decimal_text(value, UNIT_DECIMALS)


def python_points(points: np.ndarray, decimals: int) -> str:
    pairs = (f"({decimal_text(x, decimals)}, {decimal_text(y, decimals)})" for x, y in points.tolist())
    return f"[{', '.join(pairs)}]"


def python_keys(pin: Pin, quads: np.ndarray, decimals: int) -> str:
    """A dictionary from each frame to whether the plane is found, and its corners."""
    rows = zip(pin.frames, pin.found.tolist(), quads, strict=True)
    lines = (f"    {frame}: ({found:d}, {python_points(quad, decimals)}),\n" for frame, found, quad in rows)
    return f"{{\n{''.join(lines)}}}"
