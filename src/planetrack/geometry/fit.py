"""One robust least-squares fit of a quad, for every kind of measurement.

The unknowns are the eight corner coordinates, so a covariance reads directly in pixels.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from planetrack.geometry.homography import UNIT_SQUARE, quad_from_square, warp_points
from planetrack.geometry.quad import is_convex

# A row this many standard deviations off keeps a quarter of its weight.
_TOLERANCE = 3.0
# Neighbouring rows share much of their error, from compression and blur: about this many count as one.
_ROWS_ALIKE = 3.0
_RELINEARISE_PX = 4.0
_CORNERS, _CORNER_AXES = UNIT_SQUARE.repeat(2, 0).T, np.tile(np.eye(2), 4)


@dataclass(frozen=True, eq=False)
class Constraints:
    """Rows that each say: this point of the plane is seen at that pixel, as far as one direction goes."""

    plane: np.ndarray  # (N, 2) in the quad's unit square.
    seen: np.ndarray  # (N, 2) frame pixels.
    direction: np.ndarray  # (N, 2) the measured direction, divided by the standard deviation in pixels.
    weight: np.ndarray  # (N,) how far the row is believed at all, 0 to 1.

    def __len__(self) -> int:
        return len(self.weight)

    def __add__(self, other: "Constraints") -> "Constraints":
        return Constraints(*map(np.concatenate, zip(self._fields, other._fields, strict=True)))

    def __getitem__(self, rows: np.ndarray) -> "Constraints":
        return Constraints(*(field[rows] for field in self._fields))

    @property
    def _fields(self) -> tuple[np.ndarray, ...]:
        return self.plane, self.seen, self.direction, self.weight

    @cached_property
    def columns(self) -> tuple[np.ndarray, np.ndarray]:
        """(3, 8 + N) homogeneous points and (2, 8 + N) directions: first the corners' coordinates, then the rows."""
        plane, direction = np.ones((3, 8 + len(self))), np.empty((2, 8 + len(self)))
        plane[:2, :8], plane[:2, 8:] = _CORNERS, self.plane.T
        direction[:, :8], direction[:, 8:] = _CORNER_AXES, self.direction.T
        return plane, direction

    @staticmethod
    def of_points(plane: np.ndarray, seen: np.ndarray, directions: np.ndarray, weight: np.ndarray) -> "Constraints":
        """Two rows for each point; `directions` is (N, 2, 2), a row each."""
        return Constraints(plane.repeat(2, 0), seen.repeat(2, 0), directions.reshape(-1, 2), weight.repeat(2))


@dataclass(frozen=True, eq=False)
class Belief:
    """A quad and how well it is known."""

    quad: np.ndarray  # (4, 2)
    covariance: np.ndarray  # (8, 8) of x1, y1 .. x4, y4.

    @cached_property
    def certainty(self) -> np.ndarray:
        return np.linalg.inv(self.covariance)

    @cached_property
    def error_px(self) -> float:
        """The corner error to expect; infinite if rounding has ruined the covariance."""
        variance = float(np.trace(self.covariance)) / 4
        return variance**0.5 if variance >= 0 else np.inf

    @staticmethod
    def around(quad: np.ndarray, sigma_px: float) -> "Belief":
        return Belief(quad, np.eye(8) * sigma_px**2)


@dataclass(frozen=True, eq=False)
class Fit(Belief):
    information: np.ndarray  # (8, 8) from the measurements alone; singular when they leave the quad open.
    pull: np.ndarray  # (8,) the gradient of their log-likelihood at `quad`.
    misfit: np.ndarray  # (N,) signed, in standard deviations.


def misfits(quad: np.ndarray, rows: Constraints) -> np.ndarray:
    """How far each row is from a quad, signed, in standard deviations."""
    return ((rows.seen - warp_points(quad_from_square(quad), rows.plane)) * rows.direction) @ np.ones(2)


def linearise(quad: np.ndarray, rows: Constraints) -> tuple[np.ndarray, np.ndarray]:
    """Each row's misfit at a quad, (N,), and how much of it a unit move of each corner coordinate removes, (8, N)."""
    # About one corner, to keep the matrices well conditioned.
    homography = quad_from_square(quad - quad[0])
    plane, direction = rows.columns
    plane = plane / (homography[2] @ plane)
    mapped = homography[:2] @ plane * direction
    along = mapped[0] + mapped[1]
    by_entry = np.concatenate([direction[0] * plane, direction[1] * plane, -along * plane[:2]])
    misfit = ((rows.seen - quad[0]) * rows.direction) @ np.ones(2) - along[8:]
    return misfit, cv2.invert(by_entry[:, :8])[1] @ by_entry[:, 8:]


def fit_quad(rows: Constraints, prior: Belief, start: np.ndarray | None = None, *, rounds: int = 4) -> Fit | None:
    """The quad that best explains the rows and the prior, by reweighted least squares with shrinking tolerance.

    Returns None if that is not a convex quad.
    """
    quad = prior.quad if start is None else start
    at_start, jacobian = linearise(quad, rows)
    misfit, weight, step = at_start, rows.weight / _ROWS_ALIKE, np.zeros(8)
    # Start tolerant enough for the typical row, so that a poor start does not make outliers of them all.
    widening = max(2 * float(np.abs(misfit) @ weight / (weight.sum() + 1e-9)) / _TOLERANCE, 1.0)
    for remaining in reversed(range(rounds)):
        if np.abs(step).max() > _RELINEARISE_PX:
            quad = quad + step.reshape(4, 2)
            if not is_convex(quad):
                return None
            at_start, jacobian = linearise(quad, rows)
        tolerance = _TOLERANCE * widening ** (remaining / (rounds - 1))
        weighted = jacobian * (weight / np.square(1 + np.square(misfit / tolerance)))
        information = weighted @ jacobian.T
        covariance = cv2.invert(information + prior.certainty)[1]
        step = covariance @ (weighted @ at_start + prior.certainty @ (prior.quad - quad).ravel())
        misfit = at_start - step @ jacobian
    quad = quad + step.reshape(4, 2)
    return Fit(quad, covariance, information, weighted @ misfit, misfit) if is_convex(quad) else None
