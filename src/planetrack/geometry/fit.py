"""One robust least-squares fit of a quad, for every kind of measurement.

The unknowns are the eight corner coordinates, so a covariance reads directly in pixels.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from planetrack.geometry.homography import homography_to
from planetrack.geometry.matrices import inverse
from planetrack.geometry.quad import is_convex
from planetrack.support.compiled import compiled, compiled_inner, compiled_nogil

# A row this many standard deviations off keeps a quarter of its weight.
_TOLERANCE = 3.0
# Neighbouring rows share much of their error, from compression and blur: about this many count as one.
_ROWS_ALIKE = 3.0
_RELINEARISE_PX = 4.0
# The columns of a row of constraints: a point of the quad's unit square, the pixel at which it is seen, the measured
# direction divided by the standard deviation in pixels, and how much the row counts, from 0 to 1.
PLANE, SEEN, DIRECTION, WEIGHT, COLUMNS = 0, 2, 4, 6, 7


def constraints(plane: np.ndarray, seen: np.ndarray, direction: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """(N, COLUMNS) rows that each say: this point of the plane is seen at that pixel, as far as one direction goes."""
    return np.ascontiguousarray(np.column_stack([plane, seen, direction, weight]), float)


def point_constraints(plane: np.ndarray, seen: np.ndarray, directions: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Two rows for each point; `directions` is (N, 2, 2), a row each."""
    return constraints(plane.repeat(2, 0), seen.repeat(2, 0), directions.reshape(-1, 2), weight.repeat(2))


@compiled_inner
def constrain(
    rows: np.ndarray, k: int, plane: np.ndarray, seen: np.ndarray, direction: tuple[float, float], weight: float
) -> None:
    """For compiled loops: fill one row."""
    rows[k, WEIGHT] = weight
    for axis in range(2):
        rows[k, PLANE + axis], rows[k, SEEN + axis] = plane[axis], seen[axis]
        rows[k, DIRECTION + axis] = direction[axis]


@dataclass(frozen=True, eq=False)
class Gaussian:
    """A quad and how well it is known."""

    quad: np.ndarray  # (4, 2)
    covariance: np.ndarray  # (8, 8) of x1, y1 .. x4, y4.

    @cached_property
    def error_px(self) -> float:
        """The corner error to expect; infinite if rounding has ruined the covariance."""
        variance = sum(self.covariance.diagonal().tolist()) / 4
        return variance**0.5 if variance >= 0 else np.inf

    def distance(self, other: "Gaussian") -> float:
        """The squared Mahalanobis distance between the two."""
        return _distance(self.quad - other.quad, self.covariance + other.covariance)

    @staticmethod
    def around(quad: np.ndarray, sigma_px: float) -> "Gaussian":
        return Gaussian(quad, np.eye(8) * sigma_px**2)


@dataclass(frozen=True, eq=False)
class Fit(Gaussian):
    information: np.ndarray  # (8, 8) from the measurements alone; singular when they leave the quad open.
    gradient: np.ndarray  # (8,) the gradient of their log-likelihood at `quad`.
    residuals: np.ndarray  # (N,) signed, in standard deviations.


def fit_quad(rows: np.ndarray, prior: Gaussian, start: np.ndarray | None = None, *, rounds: int = 4) -> Fit | None:
    """The quad that best explains the rows and the prior, by reweighted least squares with shrinking tolerance.

    Returns None if that is not a convex quad.
    """
    quad = _plain(prior.quad)
    fit = Fit(*_fit(quad if start is None else _plain(start), rows, quad, prior.covariance, rounds))
    return fit if is_convex(fit.quad) else None


def _plain(array: np.ndarray) -> np.ndarray:
    """In the one layout that the loops are compiled for."""
    return np.ascontiguousarray(array, float) if array.flags.writeable else array.astype(float, order="C")


@compiled
def _distance(off: np.ndarray, covariance: np.ndarray) -> float:
    (information, _), total = inverse(covariance), 0.0
    for i in range(8):
        for j in range(8):
            total += off[i // 2, i % 2] * information[i, j] * off[j // 2, j % 2]
    return abs(total)


@compiled
def linearise(quad: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's residual at a quad, (N,), and how much of it a unit move of each corner coordinate removes, (8, N)."""
    # The homography from the unit square, about the first corner to keep the matrices well conditioned.
    x1, y1, x3, y3 = quad[1, 0] - quad[0, 0], quad[1, 1] - quad[0, 1], quad[3, 0] - quad[0, 0], quad[3, 1] - quad[0, 1]
    g, h, _ = homography_to(quad)[2]
    # Derivatives by the homography's entries: first of the corners' eight coordinates, then of the rows.
    by_entry, residual = np.empty((8, 8 + len(rows))), np.empty(len(rows))
    for k in range(8 + len(rows)):
        if k < 8:
            u, v, across, down = 1.0 * (2 <= k < 6), 1.0 * (k >= 4), 1.0 - k % 2, float(k % 2)
        else:
            u, v = rows[k - 8, PLANE], rows[k - 8, PLANE + 1]
            across, down = rows[k - 8, DIRECTION], rows[k - 8, DIRECTION + 1]
        w = 1 / (g * u + h * v + 1)
        u, v = u * w, v * w
        along = across * ((1 + g) * x1 * u + (1 + h) * x3 * v) + down * ((1 + g) * y1 * u + (1 + h) * y3 * v)
        by_entry[0, k], by_entry[1, k], by_entry[2, k], by_entry[6, k] = across * u, across * v, across * w, -along * u
        by_entry[3, k], by_entry[4, k], by_entry[5, k], by_entry[7, k] = down * u, down * v, down * w, -along * v
        if k >= 8:
            x, y = rows[k - 8, SEEN] - quad[0, 0], rows[k - 8, SEEN + 1] - quad[0, 1]
            residual[k - 8] = across * x + down * y - along
    (entries_from_corners, _), jacobian = inverse(by_entry), np.zeros((8, len(rows)))
    for i in range(8):
        for j in range(8):
            for k in range(len(rows)):
                jacobian[i, k] += entries_from_corners[i, j] * by_entry[j, k + 8]
    return residual, jacobian


@compiled_nogil
def _fit(
    start: np.ndarray,
    rows: np.ndarray,
    prior: np.ndarray,
    prior_covariance: np.ndarray,
    rounds: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    quad, count, moved, (prior_information, _) = start.copy(), len(rows), 0.0, inverse(prior_covariance)
    residual, jacobian = linearise(quad, rows)
    information, total, gradient, robust = np.zeros((8, 8)), np.zeros((8, 8)), np.zeros(8), np.zeros(count)
    typical, weights, covariance, posterior_gradient = 0.0, 1e-9, total, np.zeros(8)
    weight = np.empty(count)  # Side by side, so that the loops below are vectorised.
    for k in range(count):
        weight[k] = rows[k, WEIGHT]
        typical, weights = typical + weight[k] * min(abs(residual[k]), 60.0), weights + weight[k]
    # Start tolerant enough for the typical row, so that a poor start does not make outliers of them all.
    widening = max(2 * typical / weights / _TOLERANCE, 1.0)
    for remaining in range(rounds - 1, -1, -1):
        if moved > _RELINEARISE_PX:
            (residual, jacobian), moved = linearise(quad, rows), 0.0
        tolerance = _TOLERANCE * widening ** (remaining / (rounds - 1))
        for k in range(count):
            robust[k] = weight[k] / _ROWS_ALIKE / (1 + (residual[k] / tolerance) ** 2) ** 2
        for i in range(8):
            gradient[i] = posterior_gradient[i] = _weighted_dot(jacobian[i], residual, robust)
            for j in range(8):
                information[i, j] = information[j, i] if j < i else _weighted_dot(jacobian[i], jacobian[j], robust)
                total[i, j] = information[i, j] + prior_information[i, j]
                posterior_gradient[i] += prior_information[i, j] * (prior[j // 2, j % 2] - quad[j // 2, j % 2])
        covariance, _ = inverse(total)
        for i in range(8):
            step = 0.0
            for j in range(8):
                step += covariance[i, j] * posterior_gradient[j]
            quad[i // 2, i % 2], moved = quad[i // 2, i % 2] + step, moved + abs(step) / 4
            for j in range(8):
                gradient[j] -= information[j, i] * step
            for k in range(count):
                residual[k] -= step * jacobian[i, k]
    return quad, covariance, information, gradient, residual


@compiled_inner
def _weighted_dot(one: np.ndarray, other: np.ndarray, weight: np.ndarray) -> float:
    total = 0.0
    for k in range(len(weight)):
        total += one[k] * other[k] * weight[k]
    return total
