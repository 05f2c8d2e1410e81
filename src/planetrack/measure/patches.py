"""Lucas-Kanade alignment of small patches, with gain, shading and blur free.

Positions are in the pixels of one pyramid level. The functions are compiled, and are called from other compiled loops.
A square of pixels is kept as one flat array with rows of `STRIDE`, because only long loops are vectorised.
"""

import math
from typing import Any

import cv2
import numpy as np

from planetrack.measure.frame import Frame
from planetrack.support.compiled import compiled

WINDOW = 12  # The side of the square that is compared.
TEMPLATE = WINDOW + 2  # With a border for the derivatives.
AREA = WINDOW * WINDOW
STRIDE = 16
MAX_ITERATIONS = 7
# Pixels over which the noise of a smoothed level is alike.
NOISE_AREA = 6.0
_FLAT, _FLAT_TEMPLATE = WINDOW * STRIDE, TEMPLATE * STRIDE
_Y, _X = np.indices((TEMPLATE, STRIDE), np.float32).reshape(2, -1)
_MASK = (_X[:_FLAT] < WINDOW).astype(np.float32)
# Orthonormal over a window: a constant, and slopes in x and y. Light may add any mix of them.
_SHADING = _MASK * np.array([_MASK, _X[:_FLAT] - (WINDOW - 1) / 2, _Y[:_FLAT] - (WINDOW - 1) / 2])
_SHADING /= np.linalg.norm(_SHADING, axis=1, keepdims=True)
# The rows of a workspace: a template's four parts, the template, a window of the image, and scratch.
_LOOK, _LAPLACIAN, _BY_X, _BY_Y, _TEMPLATE, _SEEN, _AT_X, _AT_Y = range(8)
# Of a prepared template: the energies of its look and its Laplacian, and its gradients' structure tensor (xx, xy, yy).
Moments = tuple[float, float, float, float, float]


def smoothed(frame: Frame, level: int) -> np.ndarray:
    """The grey pyramid level that patches are read from."""
    return frame.derived(("smoothed", level), lambda: cv2.GaussianBlur(frame.grey(level), (3, 3), 0))


@compiled
def workspace() -> tuple[np.ndarray, np.ndarray]:
    """Room for one template and its alignment, to be reused from patch to patch."""
    return np.zeros((8, STRIDE * STRIDE), np.float32), np.zeros((5, STRIDE * STRIDE + 1), np.int32)


@compiled
def interpolate(
    image: np.ndarray, x: np.ndarray, y: np.ndarray, weight: float, out: np.ndarray, pixels: np.ndarray
) -> None:
    """Add the image's weighted values at float32 points to `out`. Past the image, its border repeats.

    The points are overwritten, and `pixels` is (5, N) scratch. Only the second loop cannot be vectorised.
    """
    width, flat = np.int32(image.shape[1]), image.ravel()
    last_x, last_y, zero = np.float32(image.shape[1] - 1.001), np.float32(image.shape[0] - 1.001), np.float32(0)
    for k in range(len(out)):
        across, down = min(max(x[k], zero), last_x), min(max(y[k], zero), last_y)
        column, row = np.int32(across), np.int32(down)
        x[k], y[k], pixels[4, k] = across - np.float32(column), down - np.float32(row), row * width + column
    for k in range(len(out)):
        above, one = np.uint64(pixels[4, k]), np.uint64(1)
        below = above + np.uint64(width)
        pixels[0, k], pixels[1, k], pixels[2, k], pixels[3, k] = (
            flat[above],
            flat[above + one],
            flat[below],
            flat[below + one],
        )
    for k in range(len(out)):
        out[k] += np.float32(weight) * _mixed(pixels[0, k], pixels[1, k], pixels[2, k], pixels[3, k], x[k], y[k])


@compiled
def _mixed(a: int, b: int, c: int, d: int, across: float, down: float) -> np.floating:
    upper = np.float32(a) + across * (np.float32(b) - np.float32(a))
    return upper + down * (np.float32(c) + across * (np.float32(d) - np.float32(c)) - upper)


@compiled
def _read(image: np.ndarray, x: float, y: float, side: int, out: np.ndarray, pixels: np.ndarray) -> None:
    """Fill a flat array with the square about (x, y). Past the image, its border repeats."""
    left, top = math.floor(x - (side - 1) / 2), math.floor(y - (side - 1) / 2)
    across, down = np.float32(x - (side - 1) / 2 - left), np.float32(y - (side - 1) / 2 - top)
    last_row, last_column = image.shape[0] - 1, image.shape[1] - 1
    for row in range(side + 1):
        line = np.uint64(min(max(top + row, 0), last_row))
        if 0 <= left <= last_column - TEMPLATE:
            for column in range(TEMPLATE + 1):  # Unsigned indices need no check for negatives.
                pixels[0, np.uint64(row * STRIDE + column)] = image[line, np.uint64(left + column)]
        else:
            for column in range(side + 1):
                pixels[0, row * STRIDE + column] = image[line, min(max(left + column, 0), last_column)]
    for k in range(side * STRIDE):
        out[k] = _mixed(pixels[0, k], pixels[0, k + 1], pixels[0, k + STRIDE], pixels[0, k + STRIDE + 1], across, down)


@compiled
def template_at(image: np.ndarray, x: float, y: float, work: np.ndarray, pixels: np.ndarray) -> Moments:
    """Prepare the template about (x, y)."""
    _read(image, x, y, TEMPLATE, work[_TEMPLATE], pixels)
    return _prepare(work)


@compiled
def warped_template(
    patch: np.ndarray, linear: tuple[float, ...], blur_x: float, blur_y: float, work: np.ndarray, pixels: np.ndarray
) -> Moments:
    """Prepare a template from the middle of a stored patch.

    `linear` takes offsets in the template to offsets in the patch, row by row. The motion blur is in template pixels.
    """
    xx, xy, yx, yy = np.float32(linear[0]), np.float32(linear[1]), np.float32(linear[2]), np.float32(linear[3])
    middle, taps = (len(patch) - 1) / 2, 1 + int(math.sqrt(blur_x**2 + blur_y**2) / 1.4)
    for k in range(_FLAT_TEMPLATE):
        work[_TEMPLATE, k] = 0
    for tap in range(taps):
        along = (tap + 0.5) / taps - 0.5
        left, top = along * blur_x - (TEMPLATE - 1) / 2, along * blur_y - (TEMPLATE - 1) / 2
        x, y = np.float32(middle + xx * left + xy * top), np.float32(middle + yx * left + yy * top)
        for k in range(_FLAT_TEMPLATE):
            work[_AT_X, k], work[_AT_Y, k] = x + xx * _X[k] + xy * _Y[k], y + yx * _X[k] + yy * _Y[k]
        interpolate(patch, work[_AT_X], work[_AT_Y], 1 / taps, work[_TEMPLATE, :_FLAT_TEMPLATE], pixels)
    return _prepare(work)


@compiled
def _dots(work: np.ndarray, i: int) -> tuple[np.floating, ...]:
    """The dot products of one row with the first four."""
    a = b = c = d = np.float32(0)
    for k in range(_FLAT):
        value = work[i, k]
        a, b, c, d = a + value * work[0, k], b + value * work[1, k], c + value * work[2, k], d + value * work[3, k]
    return a, b, c, d


@compiled
def _unshade(work: np.ndarray, i: int) -> np.floating:
    """Take from one row what light could add to it, and return the energy that is left."""
    a = b = c = energy = np.float32(0)
    for k in range(_FLAT):
        a, b, c = a + work[i, k] * _SHADING[0, k], b + work[i, k] * _SHADING[1, k], c + work[i, k] * _SHADING[2, k]
    for k in range(_FLAT):
        value = _MASK[k] * work[i, k] - a * _SHADING[0, k] - b * _SHADING[1, k] - c * _SHADING[2, k]
        work[i, k], energy = value, energy + value * value
    return energy + 1e-3


@compiled
def _project_out(work: np.ndarray, i: int, energy: float) -> None:
    """Take from each of the first four rows after row i its part along that one."""
    products, along = _dots(work, i), work[i]
    for later in range(i + 1, 4):
        amount, row = np.float32(products[later] / energy), work[later]
        for k in range(_FLAT):
            row[k] -= amount * along[k]


@compiled
def _prepare(work: np.ndarray) -> Moments:
    """Split the template into its look, its Laplacian and its two gradients, each free of those before it."""
    template, look, laplacian, by_x, by_y = work[_TEMPLATE], work[_LOOK], work[_LAPLACIAN], work[_BY_X], work[_BY_Y]
    for k in range(_FLAT):
        left, here, right = template[k + STRIDE], template[k + STRIDE + 1], template[k + STRIDE + 2]
        above, below = template[k + 1], template[k + 2 * STRIDE + 1]
        look[k], laplacian[k] = here, left + right + above + below - np.float32(4) * here
        by_x[k], by_y[k] = np.float32(0.5) * (right - left), np.float32(0.5) * (below - above)
    energy = _unshade(work, _LOOK)
    _project_out(work, _LOOK, energy)
    # The added share keeps a faint Laplacian from explaining any blur at all.
    curvature = _unshade(work, _LAPLACIAN) + 0.02 * energy
    _project_out(work, _LAPLACIAN, curvature)
    xx, yy = _unshade(work, _BY_X), _unshade(work, _BY_Y)
    return energy, curvature, xx, float(_dots(work, _BY_X)[_BY_Y]), yy


@compiled
def align(
    image: np.ndarray, x: float, y: float, moments: Moments, work: np.ndarray, pixels: np.ndarray
) -> tuple[float, float, float, float, float]:
    """Where the prepared template lies near (x, y), and how well it correlates there; then the image's gain over it,
    and roughly the variance of the blur that the image has more."""
    energy, curvature, xx, xy, yy = moments
    # Damping keeps a straight edge from sliding along itself.
    damping = 0.015 * (xx + yy) + 1e-3
    xx, yy = xx + damping, yy + damping
    determinant, correlation, gain = xx * yy - xy * xy, 0.0, 1.0
    for iteration in range(MAX_ITERATIONS):
        _read(image, x, y, WINDOW, work[_SEEN], pixels)
        total, (look, blurred, along_x, along_y) = _unshade(work, _SEEN), _dots(work, _SEEN)
        shift_x, shift_y = (yy * along_x - xy * along_y) / determinant, (xx * along_y - xy * along_x) / determinant
        alike, gain = max(look, 0.0) ** 2 / energy, math.sqrt(total / energy)
        # Unrelated patches can be explained by derivatives alone, so those count only in proportion to the look.
        by_derivatives = blurred**2 / curvature + shift_x * along_x + shift_y * along_y
        correlation = math.sqrt(min((alike + min(by_derivatives, 0.3 * alike)) / total, 1.0))
        length = math.sqrt(shift_x**2 + shift_y**2) / gain
        x, y = x - shift_x / gain / max(length, 1.0), y - shift_y / gain / max(length, 1.0)
        if length < 0.2 or (iteration >= 2 and correlation < 0.5):
            return x, y, correlation, gain, 2 * blurred / curvature / gain
    return x, y, 0.8 * correlation, gain, 2 * blurred / curvature / gain


@compiled
def cornerness(image: np.ndarray, x: float, y: float) -> tuple[float, float, float, float]:
    """The larger and the smaller mean squared gradient about a point, and the gradients' centroid.

    The first two are 0 if its window leaves the image.
    """
    if not (WINDOW / 2 <= x < image.shape[1] - WINDOW / 2 - 1 and WINDOW / 2 <= y < image.shape[0] - WINDOW / 2 - 1):
        return 0.0, 0.0, x, y
    left, top = int(x) - 4, int(y) - 4
    xx = xy = yy = mean_x = mean_y = 0
    for row in range(0, 10, 2):
        for column in range(row // 2 % 2, 10, 2):
            i, j, one = np.uint64(top + row), np.uint64(left + column), np.uint64(1)
            dx: Any = np.int64(image[i, j + one]) - np.int64(image[i, j - one])
            dy: Any = np.int64(image[i + one, j]) - np.int64(image[i - one, j])
            xx, xy, yy = xx + dx * dx, xy + dx * dy, yy + dy * dy
            mean_x, mean_y = mean_x + (dx * dx + dy * dy) * column, mean_y + (dx * dx + dy * dy) * row
    spread, total = math.sqrt(xy * xy + (xx - yy) ** 2 / 4), xx + yy + 1e-3
    return (total / 2 + spread) / 100, (total / 2 - spread) / 100, left + mean_x / total, top + mean_y / total
