"""Landmarks: small patches with known places on a plane, and where a frame shows them.

A grid of cells spreads them out. It is centred on the quad, and its cells grow with the distance from it.
"""

import math
from dataclasses import dataclass

import numpy as np

from planetrack.geometry.fit import COLUMNS, constrain
from planetrack.geometry.homography import homography_to, project
from planetrack.geometry.matrices import inverse
from planetrack.measure.frame import is_visible
from planetrack.measure.patches import AREA, NOISE_AREA, WINDOW, Moments, align, cornerness, warped_template, workspace
from planetrack.support.compiled import compiled, compiled_inner, compiled_nogil

PATCH = 36  # The side of a stored patch: a window, with room to turn and to be blurred.
MIN_CORRELATION, FULL_CORRELATION = 0.75, 0.9
# A patch is never known better than this, in grey levels: fainter detail is the codec's.
NOISE_LEVELS = 0.8
# Out to each of these distances from the quad, in quad sizes, cells are so many times as large as within it.
RINGS, RING_SCALES = (-0.03, 0.12, 0.6), (1.0, 1.2, 2.5, 5.0)
CELLS = 1 << 13
TURNS = 6

LANDMARK = np.dtype(
    [
        ("plane", float, 2),  # In the quad's unit square.
        ("patch_from_plane", float, (2, 2)),
        ("distance", float),  # Outside the quad, in quad sizes; negative inside.
        ("blur", float),  # The length of its own motion blur, in its pixels.
        ("drift", float),  # How far off the quad may have been when it was added, in quad sizes; 0 in the reference.
        ("odds", float),  # Log-odds that it moves with the plane.
        ("contrast", np.float32),  # These two are its match's, when it was last tried.
        ("cornerness", np.float32),
        ("added", np.int32),  # The number of its keyframe.
        ("agreed", np.int32),  # The number of the latest keyframe when it last agreed.
        ("misses", np.int32),  # Frames running in which it was tried and did not agree.
        ("unfound", np.int32),  # And in which it was not found anywhere.
        ("patch", np.int32),  # Where its patch is stored.
        ("inside", bool),  # Whether its window is clear of the quad's sides.
    ],
    align=True,
)
MATCH = np.dtype(
    [
        ("seen", float, 2),  # Frame pixels.
        ("axis", float, 2),  # The unit direction in which it is placed best.
        ("sigma", float, 2),  # Its standard deviations along and across that, in frame pixels.
        ("pixel", float),  # The size of the level's pixels.
        ("correlation", float),
        ("log_gain", float),
        ("defocus", float),  # The variance of the blur that the frame has more than the landmark, in level pixels.
        ("area", float),  # Of its cell, against one within the quad.
        ("contrast", float),  # Its mean squared gradient, in grey levels a pixel.
        ("quality", float),  # 0 where it was not found, up to 1.
        ("on_plane", float),  # The chance that it moves with the plane.
        ("cornerness", float),  # 1 for a corner, and less for an edge, which matches anywhere along itself.
        ("index", np.int32),  # Of the landmark.
        ("cell", np.int32),
        ("last", bool),  # False if a later landmark was tried in its place.
    ],
    align=True,
)
Grid = tuple[float, float, float, float]  # The origin, and the cells' size in the quad and far off, in level pixels.


@dataclass(frozen=True, eq=False)
class Matches:
    """The landmarks that were tried in one frame, a row each."""

    table: np.ndarray  # Of MATCH.
    landmarks: np.ndarray  # Of LANDMARK.
    tolerance: float  # How far off a landmark half agrees, in level pixels.

    def __getitem__(self, field: str) -> np.ndarray:
        return self.table[field]

    def rows(self, weight: np.ndarray, scatter_px: float) -> np.ndarray:
        """Two constraints for each landmark. `scatter_px` is what no homography explains."""
        return _rows(self.landmarks, self.table, weight, float(scatter_px))

    def agreement(self, quad: np.ndarray, slack: float = 1.0) -> np.ndarray:
        """How well each was found where this quad puts it, 0 to 1. `slack` multiplies the tolerance."""
        return _agreement(quad, self.landmarks, self.table, slack * self.tolerance)

    def residuals(self, quad: np.ndarray) -> np.ndarray:
        """Squared distances from where this quad puts them, in tolerances."""
        return _residuals(quad, self.landmarks, self.table, self.tolerance)


@compiled
def cut_patches(image: np.ndarray, points: np.ndarray, landmarks: np.ndarray, patches: np.ndarray) -> None:
    """Store each landmark's patch, about its point, which lies between pixels. Past the image, its border repeats."""
    for i in range(len(points)):
        left, top, patch = int(points[i, 0]) + 1 - PATCH // 2, int(points[i, 1]) + 1 - PATCH // 2, landmarks[i]["patch"]
        for row in range(PATCH):
            y = min(max(top + row, 0), image.shape[0] - 1)
            for column in range(PATCH):
                patches[patch, row, column] = image[y, min(max(left + column, 0), image.shape[1] - 1)]


@compiled
def distance_outside(u: float, v: float, stretch: float) -> float:
    """How far outside the quad a point of its unit square lies, in quad sizes; negative inside.

    `stretch` is the square root of the quad's aspect ratio.
    """
    return max((abs(u - 0.5) - 0.5) * stretch, (abs(v - 0.5) - 0.5) / stretch)


@compiled
def distances_outside(plane: np.ndarray, stretch: float) -> np.ndarray:
    distances = np.empty(len(plane))
    for i in range(len(plane)):
        distances[i] = distance_outside(plane[i, 0], plane[i, 1], stretch)
    return distances


@compiled_nogil
def best_points(
    image: np.ndarray,
    tried: np.ndarray,
    plane_from_level: np.ndarray,
    stretch: float,
    grid: Grid,
    full: np.ndarray,
    min_gradient: float,
) -> np.ndarray:
    """For each cell that is not `full`, the best place for a landmark near the (N, 2) points: its x, y and merit."""
    best = np.zeros((CELLS, 3))
    for i in range(len(tried)):
        u, v, depth = project(plane_from_level, tried[i, 0], tried[i, 1])
        if depth <= 0 or full[_cell(tried[i, 0], tried[i, 1], distance_outside(u, v, stretch), grid)]:
            continue
        strong, weak, x, y = cornerness(image, tried[i, 0], tried[i, 1])
        # A corner is worth most, but an edge fixes one direction. A patch's middle lies between pixels.
        x, y, merit = math.floor(x) + 0.5, math.floor(y) + 0.5, weak + 0.03 * strong
        u, v, depth = project(plane_from_level, x, y)
        cell = _cell(x, y, distance_outside(u, v, stretch), grid)
        shown = WINDOW / 2 <= x < image.shape[1] - 1 - WINDOW / 2 and WINDOW / 2 <= y < image.shape[0] - 1 - WINDOW / 2
        if strong > 4 * min_gradient**2 and shown and depth > 0 and not full[cell] and merit > best[cell, 2]:
            best[cell, 0], best[cell, 1], best[cell, 2] = x, y, merit
    return best


@compiled_nogil
def match_landmarks(
    image: np.ndarray,
    size: tuple[int, int],
    held_out: np.ndarray,
    pixel: float,
    quad: np.ndarray,
    blur: np.ndarray,
    grid: Grid,
    landmarks: np.ndarray,
    patches: np.ndarray,
    turn: int,
    is_sure: bool,
    table: np.ndarray,
) -> int:
    """In each cell, align the landmarks in order until one is found. Fill `table`, and return its length.

    `pixel` is the size of the image's pixels, and `blur` how far the quad's corners move during the exposure.
    Those long missing from the surroundings take turns, from 0 to `TURNS`. With a turn of -1, none outside is tried.
    If the track `is_sure`, all that are long missing take turns, and between those they are entered as not found.
    """
    count, (work, pixels), margin = 0, workspace(), WINDOW / 2
    level_from_plane, later_from_plane = _on_level(quad, blur, 0.0, pixel), _on_level(quad, blur, 0.25, pixel)
    determinant = math.exp(inverse(level_from_plane)[1])
    full, tried = np.zeros(CELLS, np.bool_), np.full(CELLS, -1, np.int16)
    for i in range(len(landmarks)):
        landmark = landmarks[i]
        resting = landmark["distance"] >= RINGS[1] and landmark["misses"] > 3 and i % TURNS != turn
        if resting or (turn < 0 and landmark["distance"] >= 0):
            continue
        u, v = landmark["plane"][0], landmark["plane"][1]
        if not 0.45 < _area_in_patch(level_from_plane, u, v, landmark["patch_from_plane"]) / determinant < 2.1:
            continue  # It belongs to another level, as most do.
        x, y, depth = project(level_from_plane, u, v)
        shown = margin <= x < image.shape[1] - 1 - margin and margin <= y < image.shape[0] - 1 - margin
        cell = _cell(x, y, landmark["distance"], grid) if depth > 0 and shown else -1
        if cell < 0 or full[cell]:
            continue
        xx, xy, yx, yy = linear = _patch_from_level(level_from_plane, x, y, depth, landmark["patch_from_plane"])
        if xx * xx + xy * xy + yx * yx + yy * yy >= 7:
            continue
        if not is_visible(size, held_out, (x + 0.5) * pixel - 0.5, (y + 0.5) * pixel - 0.5, (margin - 1) * pixel):
            continue
        row = table[count]
        row["pixel"], row["index"], row["cell"], row["last"] = pixel, i, cell, True
        row["area"] = min(RING_SCALES[cell // 2048], grid[3] / grid[2]) ** 2
        row["on_plane"] = 1 / (1 + math.exp(-landmark["odds"]))
        if is_sure and landmark["unfound"] > TURNS and i % TURNS != turn:
            _enter_missing(row, landmark)
        else:
            later_x, later_y, _ = project(later_from_plane, u, v)
            blur_px = 4 * math.sqrt((later_x - x) ** 2 + (later_y - y) ** 2) + 1e-6
            added = 4 * min(math.sqrt(max(blur_px**2 - landmark["blur"] ** 2, 0.0)), 1.5 * WINDOW) / blur_px
            patch = patches[landmark["patch"]]
            moments = warped_template(patch, linear, added * (later_x - x), added * (later_y - y), work, pixels)
            x, y, correlation, gain, defocus = align(image, x, y, moments, work, pixels)
            row["correlation"], row["log_gain"], row["defocus"] = correlation, math.log(gain), defocus
            _rate(row, moments, blur_px)
        row["seen"][0], row["seen"][1] = (x + 0.5) * pixel - 0.5, (y + 0.5) * pixel - 0.5
        if tried[cell] >= 0:
            table[tried[cell]]["last"] = False
        tried[cell], count = count, count + 1
        full[cell] = row["correlation"] > MIN_CORRELATION + 0.1 and landmark["odds"] > -1
    return count


@compiled
def _on_level(quad: np.ndarray, blur: np.ndarray, later: float, pixel: float) -> np.ndarray:
    """A level's pixels from the plane, this share of an exposure after its middle."""
    corners = np.empty((4, 2))
    for k in range(8):
        corners[k // 2, k % 2] = (quad[k // 2, k % 2] + later * blur[k // 2, k % 2] + 0.5) / pixel - 0.5
    return homography_to(corners)


@compiled_inner
def _enter_missing(row: np.ndarray, landmark: np.ndarray) -> None:
    row["correlation"] = row["quality"] = row["log_gain"] = row["defocus"] = 0
    row["contrast"], row["cornerness"] = landmark["contrast"], landmark["cornerness"]
    row["axis"][0], row["axis"][1], row["sigma"][0], row["sigma"][1] = 1, 0, WINDOW, WINDOW


@compiled_inner
def _rate(row: np.ndarray, moments: Moments, blur: float) -> None:
    """Fill in how well a match is placed, by its correlation, its template and the length of its motion blur."""
    (energy, _, xx, xy, yy), correlation = moments, row["correlation"]
    spread = math.sqrt(xy**2 + (xx - yy) ** 2 / 4) + 1e-9
    # What little an edge seems to say along itself is noise.
    strong = (xx + yy) / 2 + spread + 1e-3
    weak = max((xx + yy) / 2 - spread - 0.03 * strong, 1e-4 * strong)
    noise = NOISE_AREA * (energy / AREA * (1.002 - correlation**2) + NOISE_LEVELS**2)
    least, across = 0.03**2 + (0.015 * blur) ** 2, min(max(0.5 + (xx - yy) / (4 * spread), 0.0), 1.0)
    row["axis"][0], row["axis"][1] = math.sqrt(across), math.copysign(math.sqrt(1 - across), xy)
    row["sigma"][0] = row["pixel"] * math.sqrt(noise / strong + least)
    row["sigma"][1] = row["pixel"] * math.sqrt(noise / weak + least)
    row["contrast"], row["cornerness"] = strong / AREA, 0.4 + 0.6 * min(2.5 * row["sigma"][0] / row["sigma"][1], 1.0)
    row["quality"] = min(max(correlation - MIN_CORRELATION, 0.0) / (FULL_CORRELATION - MIN_CORRELATION), 1.0)


@compiled
def gathered(table: np.ndarray, landmarks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A copy of the table, and its rows' landmarks. A match whose gain is not the plane's is rejected.

    A faint shade has the look of a bold edge, but not the gain that the rest of the plane has.
    """
    weighted, total, own, tried = 0.0, 1e-9, np.empty(len(table), MATCH), np.empty(len(table), LANDMARK)
    for i in range(len(table)):
        weighted, total = weighted + table[i]["quality"] * table[i]["log_gain"], total + table[i]["quality"]
    for i in range(len(table)):
        own[i], tried[i] = table[i], landmarks[table[i]["index"]]
        own[i]["quality"] *= abs(table[i]["log_gain"] - weighted / total) < 1.3
    return own, tried


@compiled
def _cell(x: float, y: float, distance: float, grid: Grid) -> int:
    ring = (distance > RINGS[0]) + (distance > RINGS[1]) + (distance > RINGS[2])
    side = min(grid[2] * RING_SCALES[ring], grid[3])
    return math.floor((x - grid[0]) / side) % 64 + 64 * (math.floor((y - grid[1]) / side) % 32) + 2048 * ring


@compiled_inner
def _area_in_patch(h: np.ndarray, u: float, v: float, basis: np.ndarray) -> float:
    """The patch's pixels in one of the level's, at this place, times the determinant of the homography."""
    return (h[2, 0] * u + h[2, 1] * v + h[2, 2]) ** 3 * (basis[0, 0] * basis[1, 1] - basis[0, 1] * basis[1, 0])


@compiled_inner
def _patch_from_level(
    h: np.ndarray, x: float, y: float, depth: float, basis: np.ndarray
) -> tuple[float, float, float, float]:
    """Offsets in a patch from those in the level, about the point (x, y), row by row."""
    a, b, c, d = h[0, 0] - x * h[2, 0], h[0, 1] - x * h[2, 1], h[1, 0] - y * h[2, 0], h[1, 1] - y * h[2, 1]
    k = depth / (a * d - b * c)
    xx, xy = k * (basis[0, 0] * d - basis[0, 1] * c), k * (basis[0, 1] * a - basis[0, 0] * b)
    return xx, xy, k * (basis[1, 0] * d - basis[1, 1] * c), k * (basis[1, 1] * a - basis[1, 0] * b)


@compiled
def _agreement(quad: np.ndarray, landmarks: np.ndarray, table: np.ndarray, tolerance: float) -> np.ndarray:
    agreement = _residuals(quad, landmarks, table, tolerance)
    for i in range(len(table)):
        agreement[i] = table[i]["quality"] / (1 + agreement[i] ** 2)
    return agreement


@compiled
def _residuals(quad: np.ndarray, landmarks: np.ndarray, table: np.ndarray, tolerance: float) -> np.ndarray:
    frame_from_plane, squares = homography_to(quad), np.empty(len(table))
    for i in range(len(table)):
        row = table[i]
        x, y, _ = project(frame_from_plane, landmarks[i]["plane"][0], landmarks[i]["plane"][1])
        x, y, least = row["seen"][0] - x, row["seen"][1] - y, (tolerance * row["pixel"]) ** 2
        along, across = x * row["axis"][0] + y * row["axis"][1], y * row["axis"][0] - x * row["axis"][1]
        squares[i] = along**2 / (4 * row["sigma"][0] ** 2 + least) + across**2 / (4 * row["sigma"][1] ** 2 + least)
    return squares


@compiled
def _rows(landmarks: np.ndarray, table: np.ndarray, weight: np.ndarray, scatter_px: float) -> np.ndarray:
    rows = np.empty((2 * len(table), COLUMNS))
    for k in range(len(rows)):
        row, across = table[k // 2], k % 2
        x, y = (-row["axis"][1], row["axis"][0]) if across else (row["axis"][0], row["axis"][1])
        sigma = math.sqrt(row["sigma"][across] ** 2 + scatter_px**2)
        constrain(rows, k, landmarks[k // 2]["plane"], row["seen"], (x / sigma, y / sigma), weight[k // 2])
    return rows
