"""Lucas-Kanade alignment of small patches, with gain, shading and blur free.

Positions are in the pixels of one pyramid level. The functions are compiled, and are called from other compiled loops.
A square of pixels is kept as one flat array with rows of `STRIDE`, because only long loops are vectorised.
"""

import math
from typing import Any

import numpy as np

from planetrack.measure.frame import Frame
from planetrack.support.compiled import compiled, compiled_inner, compiled_nogil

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
# The rows of a workspace: a template's four parts, the template, and scratch.
_LOOK, _LAPLACIAN, _BY_X, _BY_Y, _TEMPLATE, _AT_X, _AT_Y = range(7)
# Of a prepared template: the energies of its look and its Laplacian, and its gradients' structure tensor (xx, xy, yy).
Moments = tuple[float, float, float, float, float]


def smoothed(frame: Frame, level: int) -> np.ndarray:
    """The grey pyramid level that patches are read from."""
    return frame.derived(("smoothed", level), lambda: _smoothed(frame.grey(level)))


@compiled_nogil
def _smoothed(image: np.ndarray) -> np.ndarray:
    """OpenCV's 3 x 3 Gaussian blur, in under half its time."""
    (height, width), out = image.shape, np.empty_like(image)
    sums = np.empty(width + 2, np.uint16)
    for y in range(height):
        above, here, below, row = image[abs(y - 1)], image[y], image[height - 1 - abs(height - 2 - y)], out[y]
        for x in range(width):
            sums[x + 1] = above[x] + 2 * here[x] + below[x]
        sums[0], sums[width + 1] = sums[2], sums[width - 1]
        for x in range(width):
            row[x] = np.uint16(sums[x] + 2 * sums[x + 1] + sums[x + 2] + 8) >> 4
    return out


@compiled
def workspace() -> tuple[np.ndarray, np.ndarray]:
    """Room for one template and its alignment, to be reused from patch to patch."""
    return np.zeros((7, STRIDE * STRIDE), np.float32), np.zeros(STRIDE * STRIDE, np.uint32)


@compiled_inner
def interpolate(
    image: np.ndarray, x: np.ndarray, y: np.ndarray, weight: float, out: np.ndarray, pixels: np.ndarray
) -> None:
    """Add the image's weighted values at float32 points to `out`. Past the image, its border repeats.

    The points are overwritten, and `pixels` is (N,) uint32 scratch. Only the second loop cannot be vectorised.
    """
    width, flat = np.int32(image.shape[1]), image.reshape(image.size)
    last_x, last_y, zero = np.float32(image.shape[1] - 1.001), np.float32(image.shape[0] - 1.001), np.float32(0)
    for k in range(len(out)):
        across, down = min(max(x[k], zero), last_x), min(max(y[k], zero), last_y)
        column, row = np.int32(across), np.int32(down)
        x[k], y[k], pixels[k] = across - np.float32(column), down - np.float32(row), row * width + column
    for k in range(len(out)):
        pixels[k] = _pair(flat, pixels[k]) | _pair(flat, pixels[k] + np.uint32(width)) << 16
    for k in range(len(out)):
        four = pixels[k]
        mixed = _mixed(np.uint8(four), np.uint8(four >> 8), np.uint8(four >> 16), np.uint8(four >> 24), x[k], y[k])
        out[k] += np.float32(weight) * mixed


@compiled_inner
def _pair(flat: np.ndarray, at: np.uint64) -> np.integer:
    """Two neighbouring pixels as one number, which the processor reads at once."""
    return np.int64(flat[at]) | np.int64(flat[at + np.uint64(1)]) << 8


@compiled_inner
def _mixed(a: int, b: int, c: int, d: int, across: float, down: float) -> np.floating:
    upper = np.float32(a) + across * (np.float32(b) - np.float32(a))
    return upper + down * (np.float32(c) + across * (np.float32(d) - np.float32(c)) - upper)


@compiled_inner
def _cut(image: np.ndarray, x: float, y: float, side: int, square: np.ndarray) -> tuple[np.floating, np.floating]:
    """Fill a flat uint8 array with the pixels around the square about (x, y). Past the image, its border repeats.

    Returns how far across and down from each pixel the square's own points lie.
    """
    left, top = math.floor(x - (side - 1) / 2), math.floor(y - (side - 1) / 2)
    last_row, last_column = image.shape[0] - 1, image.shape[1] - 1
    if 0 <= left <= last_column - STRIDE and 0 <= top <= last_row - side:
        rows = square.view(np.complex128)  # A whole row is copied as one number of 16 bytes.
        for row in range(side + 1):
            rows[row] = image[top + row][left : left + STRIDE].view(np.complex128)[0]
    else:
        for row in range(side + 1):
            line = image[min(max(top + row, 0), last_row)]
            for column in range(side + 1):
                square[row * STRIDE + column] = line[min(max(left + column, 0), last_column)]
    return np.float32(x - (side - 1) / 2 - left), np.float32(y - (side - 1) / 2 - top)


@compiled_inner
def template_at(image: np.ndarray, x: float, y: float, work: np.ndarray, pixels: np.ndarray) -> Moments:
    """Prepare the template about (x, y)."""
    square = pixels.view(np.uint8)
    across, down = _cut(image, x, y, TEMPLATE, square)
    for k in range(_FLAT_TEMPLATE):
        work[_TEMPLATE, k] = _mixed(square[k], square[k + 1], square[k + STRIDE], square[k + STRIDE + 1], across, down)
    return _prepare(work)


@compiled_inner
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


@compiled_inner
def _prepare(work: np.ndarray) -> Moments:
    """Split the template into its look, its Laplacian and its two gradients, each free of light and of those before."""
    template, look, laplacian, by_x, by_y = work[_TEMPLATE], work[_LOOK], work[_LAPLACIAN], work[_BY_X], work[_BY_Y]
    for k in range(_FLAT):
        left, here, right = template[k + STRIDE], template[k + STRIDE + 1], template[k + STRIDE + 2]
        above, below = template[k + 1], template[k + 2 * STRIDE + 1]
        look[k], laplacian[k] = here, left + right + above + below - np.float32(4) * here
        by_x[k], by_y[k] = np.float32(0.5) * (right - left), np.float32(0.5) * (below - above)
    lights = _light(look), _light(laplacian), _light(by_x), _light(by_y)
    # The products of the four parts, a to d, and from those Gram and Schmidt's steps.
    zero: Any = np.float32(0)
    aa = ab = ac = ad = bb = bc = bd = cc = cd = dd = zero
    for k in range(_FLAT):
        a, b = _unlit(look[k], lights[0], k), _unlit(laplacian[k], lights[1], k)
        c, d = _unlit(by_x[k], lights[2], k), _unlit(by_y[k], lights[3], k)
        look[k], laplacian[k], by_x[k], by_y[k] = a, b, c, d
        aa, ab, ac, ad, bb = aa + a * a, ab + a * b, ac + a * c, ad + a * d, bb + b * b
        bc, bd, cc, cd, dd = bc + b * c, bd + b * d, cc + c * c, cd + c * d, dd + d * d
    energy = aa + 1e-3
    bb, bc, bd = bb - ab * ab / energy, bc - ab * ac / energy, bd - ab * ad / energy
    # The added share keeps a faint Laplacian from explaining any blur at all.
    curvature = bb + 0.02 * energy
    for k in range(_FLAT):
        laplacian[k] -= np.float32(ab / energy) * look[k]
        by_x[k] -= np.float32(ac / energy) * look[k] + np.float32(bc / curvature) * laplacian[k]
        by_y[k] -= np.float32(ad / energy) * look[k] + np.float32(bd / curvature) * laplacian[k]
    taken = (2 - bb / curvature) / curvature
    xx, yy = max(cc - ac * ac / energy - taken * bc * bc, 0.0), max(dd - ad * ad / energy - taken * bd * bd, 0.0)
    return energy, curvature, xx + 1e-3, cd - ac * ad / energy - taken * bc * bd, yy + 1e-3


@compiled_inner
def _light(window: np.ndarray) -> tuple[np.floating, ...]:
    """How much of each row of `_SHADING` a window holds."""
    level = by_x = by_y = np.float32(0)
    for k in range(_FLAT):
        value = window[k]
        level, by_x, by_y = level + value * _SHADING[0, k], by_x + value * _SHADING[1, k], by_y + value * _SHADING[2, k]
    return level, by_x, by_y


@compiled_inner
def _unlit(value: float, light: tuple[float, ...], k: int) -> np.floating:
    return _MASK[k] * value - light[0] * _SHADING[0, k] - light[1] * _SHADING[1, k] - light[2] * _SHADING[2, k]


@compiled_inner
def _compared(image: np.ndarray, x: float, y: float, work: np.ndarray, square: np.ndarray) -> tuple[float, ...]:
    """Of the window about (x, y): its energy less what light could add, and its products with the template's parts."""
    across, down = _cut(image, x, y, WINDOW, square)
    middle = np.float32(square[(STRIDE + 1) * WINDOW // 2])  # Taken off, so that the sums stay small and exact.
    squares = level = by_x = by_y = a = b = c = d = np.float32(0)
    for k in range(_FLAT):
        value = _mixed(square[k], square[k + 1], square[k + STRIDE], square[k + STRIDE + 1], across, down) - middle
        squares, level = squares + _MASK[k] * value * value, level + _SHADING[0, k] * value
        by_x, by_y = by_x + _SHADING[1, k] * value, by_y + _SHADING[2, k] * value
        a, b, c, d = a + value * work[0, k], b + value * work[1, k], c + value * work[2, k], d + value * work[3, k]
    return max(float(squares - level**2 - by_x**2 - by_y**2), 0.0) + 1e-3, float(a), float(b), float(c), float(d)


@compiled_inner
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
        total, look, blurred, along_x, along_y = _compared(image, x, y, work, pixels.view(np.uint8))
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


@compiled_inner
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
