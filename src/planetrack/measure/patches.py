"""Lucas-Kanade alignment of small patches, with gain, shading and blur free.

Positions are in the pixels of one pyramid level. The functions are compiled, and are called from other compiled loops.
"""

import math

import cv2
import numpy as np

from planetrack.measure.frame import Frame
from planetrack.support.compiled import compiled

WINDOW = 12  # The side of the square that is compared.
TEMPLATE = WINDOW + 2  # With a border for the derivatives.
AREA = WINDOW * WINDOW
MAX_ITERATIONS = 7
# Pixels over which the noise of a smoothed level is alike.
NOISE_AREA = 6.0
_HALF = (WINDOW - 1) / 2
_RAMP = np.arange(WINDOW) - _HALF
# Orthonormal over a window: a constant, and slopes in x and y. Light may add any mix of them.
_SHADING = np.array([np.ones(AREA), np.tile(_RAMP, WINDOW), _RAMP.repeat(WINDOW)], np.float32)
_SHADING /= np.linalg.norm(_SHADING, axis=1, keepdims=True)


def smoothed(frame: Frame, level: int) -> np.ndarray:
    """The grey pyramid level that patches are read from."""
    return frame.derived(("smoothed", level), lambda: cv2.GaussianBlur(frame.grey(level), (3, 3), 0))


@compiled
def workspace() -> tuple[np.ndarray, np.ndarray]:
    """Room for one template and for `align`, to be reused from patch to patch."""
    return np.empty((TEMPLATE, TEMPLATE), np.float32), np.empty((5, AREA), np.float32)


@compiled
def read_window(image: np.ndarray, x: float, y: float, side: int, out: np.ndarray) -> None:
    """Fill a flat array with the square about (x, y). Past the image, its border repeats."""
    left, top = math.floor(x - (side - 1) / 2), math.floor(y - (side - 1) / 2)
    right_share, lower_share = np.float32(x - (side - 1) / 2 - left), np.float32(y - (side - 1) / 2 - top)
    last_row, last_column = image.shape[0] - 1, image.shape[1] - 1
    clear = left >= 0 and left + side <= last_column
    for row in range(side):
        above, below = np.uint64(min(max(top + row, 0), last_row)), np.uint64(min(max(top + row + 1, 0), last_row))
        if clear:  # Unsigned indices let the compiler vectorise this loop.
            for column in range(side):
                here, beside = np.uint64(left + column), np.uint64(left + column + 1)
                out[np.uint64(row * side + column)] = _mixed(
                    image, above, below, here, beside, right_share, lower_share
                )
        else:
            for column in range(side):
                here = np.uint64(min(max(left + column, 0), last_column))
                beside = np.uint64(min(max(left + column + 1, 0), last_column))
                out[row * side + column] = _mixed(image, above, below, here, beside, right_share, lower_share)


@compiled
def bilinear(image: np.ndarray, x: float, y: float) -> np.floating:
    """The image at a point. Past it, its border repeats."""
    across = min(max(np.float32(x), np.float32(0)), np.float32(image.shape[1] - 1.001))
    down = min(max(np.float32(y), np.float32(0)), np.float32(image.shape[0] - 1.001))
    i, j = np.uint32(np.int32(down)), np.uint32(np.int32(across))
    return _mixed(image, i, i + np.uint32(1), j, j + np.uint32(1), across - np.float32(j), down - np.float32(i))


@compiled
def _mixed(image: np.ndarray, above: int, below: int, left: int, right: int, across: float, down: float) -> np.floating:
    a, b = np.float32(image[above, left]), np.float32(image[above, right])
    c, d = np.float32(image[below, left]), np.float32(image[below, right])
    upper, lower = a + across * (b - a), c + across * (d - c)
    return upper + down * (lower - upper)


@compiled
def warp_template(
    patch: np.ndarray, linear: tuple[float, float, float, float], blur_x: float, blur_y: float, out: np.ndarray
) -> None:
    """Fill a template from the middle of a stored patch.

    `linear` takes offsets in the template to offsets in the patch, row by row. The motion blur is in template pixels.
    """
    xx, xy, yx, yy = np.float32(linear[0]), np.float32(linear[1]), np.float32(linear[2]), np.float32(linear[3])
    middle = (len(patch) - 1) / 2
    taps = 1 + int(math.hypot(blur_x, blur_y) / 1.4)
    out[:] = 0
    for tap in range(taps):
        along = (tap + 0.5) / taps - 0.5
        left, top = along * blur_x - (TEMPLATE - 1) / 2, along * blur_y - (TEMPLATE - 1) / 2
        for row in range(TEMPLATE):
            start_x = np.float32(middle + xx * left + xy * (top + row))
            start_y = np.float32(middle + yx * left + yy * (top + row))
            for column in range(TEMPLATE):
                value = bilinear(patch, start_x + xx * np.float32(column), start_y + yx * np.float32(column))
                out[row, column] += value * np.float32(1 / taps)


@compiled
def _dots(rows: np.ndarray, i: int, basis: np.ndarray) -> tuple[np.floating, ...]:
    """The dot products of one row with the first four rows of a basis."""
    a = b = c = d = np.float32(0)
    for k in range(AREA):
        value = rows[i, k]
        a, b, c, d = a + value * basis[0, k], b + value * basis[1, k], c + value * basis[2, k], d + value * basis[3, k]
    return a, b, c, d


@compiled
def _unshade(rows: np.ndarray, i: int) -> np.floating:
    """Take from one row what light could add to it, and return the energy that is left."""
    a = b = c = energy = np.float32(0)
    for k in range(AREA):
        a, b, c = a + rows[i, k] * _SHADING[0, k], b + rows[i, k] * _SHADING[1, k], c + rows[i, k] * _SHADING[2, k]
    for k in range(AREA):
        rows[i, k] -= a * _SHADING[0, k] + b * _SHADING[1, k] + c * _SHADING[2, k]
        energy += rows[i, k] * rows[i, k]
    return energy + 1e-3


@compiled
def _project_out(rows: np.ndarray, i: int, energy: float) -> None:
    """Take from each of the first four rows after row i its part along that one."""
    products = _dots(rows, i, rows)
    for later in range(i + 1, 4):
        amount = np.float32(products[later] / energy)
        for k in range(AREA):
            rows[later, k] -= amount * rows[i, k]


@compiled
def prepare(template: np.ndarray, work: np.ndarray) -> tuple[float, float, float, float, float]:
    """Fill `work` with a template's look, its Laplacian and its two gradients, each free of those before it.

    Returns the energies of the look and of the Laplacian, and the gradients' structure tensor (xx, xy, yy).
    """
    for row in range(WINDOW):
        for column in range(WINDOW):
            k, here = row * WINDOW + column, template[row + 1, column + 1]
            left, right = template[row + 1, column], template[row + 1, column + 2]
            above, below = template[row, column + 1], template[row + 2, column + 1]
            work[0, k], work[1, k] = here, left + right + above + below - np.float32(4) * here
            work[2, k], work[3, k] = np.float32(0.5) * (right - left), np.float32(0.5) * (below - above)
    energy = _unshade(work, 0)
    _project_out(work, 0, energy)
    # The added share keeps a faint Laplacian from explaining any blur at all.
    curvature = _unshade(work, 1) + 0.02 * energy
    _project_out(work, 1, curvature)
    xx, yy = _unshade(work, 2), _unshade(work, 3)
    return energy, curvature, xx, _dots(work, 2, work)[3], yy


@compiled
def align(
    image: np.ndarray, x: float, y: float, work: np.ndarray, moments: tuple[float, float, float, float, float]
) -> tuple[float, float, float, float, float]:
    """Where a prepared template lies near (x, y), and how well it correlates there; then the image's gain over it, and
    roughly the variance of the blur that the image has more."""
    energy, curvature, xx, xy, yy = moments
    # Damping keeps a straight edge from sliding along itself.
    damping = 0.015 * (xx + yy) + 1e-3
    xx, yy = xx + damping, yy + damping
    determinant, correlation, gain = xx * yy - xy * xy, 0.0, 1.0
    for iteration in range(MAX_ITERATIONS):
        read_window(image, x, y, WINDOW, work[4])
        total, (look, blurred, along_x, along_y) = _unshade(work, 4), _dots(work, 4, work)
        shift_x, shift_y = (yy * along_x - xy * along_y) / determinant, (xx * along_y - xy * along_x) / determinant
        alike, gain = max(look, 0.0) ** 2 / energy, math.sqrt(total / energy)
        # Unrelated patches can be explained by derivatives alone, so those count only in proportion to the look.
        by_derivatives = blurred**2 / curvature + shift_x * along_x + shift_y * along_y
        correlation = math.sqrt(min((alike + min(by_derivatives, 0.3 * alike)) / total, 1.0))
        length = math.hypot(shift_x, shift_y) / gain
        x, y = x - shift_x / gain / max(length, 1.0), y - shift_y / gain / max(length, 1.0)
        if length < 0.2 or (iteration >= 2 and correlation < 0.5):
            return x, y, correlation, gain, 2 * blurred / curvature / gain
    return x, y, 0.8 * correlation, gain, 2 * blurred / curvature / gain


@compiled
def cornerness(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    """For (N, 2) points: the larger and smaller mean squared gradient about each, and (x, y) of their centroid.

    A point whose window leaves the image has zeros.
    """
    found = np.zeros((len(points), 4))
    for i in range(len(points)):
        if not (WINDOW / 2 <= points[i, 0] < image.shape[1] - WINDOW / 2 - 1):
            continue
        if not (WINDOW / 2 <= points[i, 1] < image.shape[0] - WINDOW / 2 - 1):
            continue
        left, top = int(points[i, 0]) - 4, int(points[i, 1]) - 4
        xx = xy = yy = mean_x = mean_y = np.float32(0)
        for row in range(0, 10, 2):
            y = np.uint64(top + row)
            for column in range(row // 2 % 2, 10, 2):
                x, one = np.uint64(left + column), np.uint64(1)
                dx = np.float32(image[y, x + one]) - np.float32(image[y, x - one])
                dy = np.float32(image[y + one, x]) - np.float32(image[y - one, x])
                xx, xy, yy = xx + dx * dx, xy + dx * dy, yy + dy * dy
                mean_x, mean_y = mean_x + (dx * dx + dy * dy) * column, mean_y + (dx * dx + dy * dy) * row
        spread, total = math.sqrt(xy * xy + (xx - yy) ** 2 / 4), xx + yy + 1e-3
        found[i, 0], found[i, 1] = (total / 2 + spread) / 100, (total / 2 - spread) / 100
        found[i, 2], found[i, 3] = left + mean_x / total, top + mean_y / total
    return found
