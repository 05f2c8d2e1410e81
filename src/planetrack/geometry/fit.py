"""One robust least-squares fit of a quad, for every kind of measurement.

The unknowns are the eight corner coordinates, so a covariance reads directly in pixels.
"""

from dataclasses import dataclass

import numpy as np

from planetrack.geometry.homography import UNIT_SQUARE, quad_from_square
from planetrack.geometry.quad import is_convex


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
        return Constraints(
            *(np.concatenate(pair) for pair in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def __getitem__(self, rows: np.ndarray) -> "Constraints":
        return Constraints(*(column[rows] for column in vars(self).values()))

    @staticmethod
    def of_points(plane: np.ndarray, seen: np.ndarray, directions: np.ndarray, weight: np.ndarray) -> "Constraints":
        """Two rows for each point; `directions` is (N, 2, 2), a row each."""
        return Constraints(plane.repeat(2, 0), seen.repeat(2, 0), directions.reshape(-1, 2), weight.repeat(2))


@dataclass(frozen=True, eq=False)
class Belief:
    """A quad and how well it is known."""

    quad: np.ndarray  # (4, 2)
    covariance: np.ndarray  # (8, 8) of x1, y1 .. x4, y4.

    @property
    def error_px(self) -> float:
        """The corner error to expect."""
        return float(np.sqrt(np.trace(self.covariance) / 4))

    @staticmethod
    def around(quad: np.ndarray, sigma_px: float) -> "Belief":
        return Belief(quad, np.eye(8) * sigma_px**2)


@dataclass(frozen=True, eq=False)
class Fit(Belief):
    information: np.ndarray  # (8, 8) from the measurements alone; singular when they leave the quad open.
    pull: np.ndarray  # (8,) the gradient of their log-likelihood at `quad`.
    misfit: np.ndarray  # (N,) signed, in standard deviations.


def linearise(quad: np.ndarray, rows: Constraints) -> tuple[np.ndarray, np.ndarray]:
    """Each row's misfit at a quad, (N,), and how much of it a unit move of each corner coordinate removes, (N, 8)."""
    # About the quad's centre, to keep the matrices well conditioned.
    centre = quad.mean(0)
    homography = quad_from_square(quad - centre)
    plane = np.vstack([_CORNER_ROWS, rows.plane])
    direction = np.vstack([_CORNER_AXES, rows.direction])
    homogeneous = np.column_stack([plane, np.ones(len(plane))])
    homogeneous /= (homogeneous @ homography[2])[:, None]
    along = np.einsum("ij,ij->i", homogeneous @ homography[:2].T, direction)
    by_entry = np.hstack(
        [direction[:, :1] * homogeneous, direction[:, 1:] * homogeneous, -along[:, None] * homogeneous[:, :2]]
    )
    misfit = np.einsum("ij,ij->i", rows.seen - centre, rows.direction) - along[8:]
    return misfit, by_entry[8:] @ np.linalg.inv(by_entry[:8])


def fit_quad(rows: Constraints, prior: Belief, start: np.ndarray | None = None, *, rounds: int = 6) -> Fit | None:
    """The quad that best explains the rows and the prior, by reweighted least squares with shrinking tolerance.

    Returns None if that is not a convex quad.
    """
    quad = prior.quad if start is None else start
    prior_information = np.linalg.inv(prior.covariance)
    misfit, jacobian = linearise(quad, rows)
    # Start tolerant enough for the typical row, so that a poor start does not make outliers of them all.
    typical = float(np.abs(misfit) @ rows.weight / (rows.weight.sum() + 1e-9))
    step = np.zeros(8)
    for tolerance in _TOLERANCE * max(2 * typical / _TOLERANCE, 1.0) ** np.linspace(1, 0, rounds):
        if np.abs(step).max() > _RELINEARISE_PX:
            quad = quad + step.reshape(4, 2)
            if not is_convex(quad):
                return None
            (misfit, jacobian), step = linearise(quad, rows), np.zeros(8)
        weighted = jacobian.T * (rows.weight / _ROWS_ALIKE / (1 + ((misfit - jacobian @ step) / tolerance) ** 2) ** 2)
        information = weighted @ jacobian
        gradient = weighted @ misfit + prior_information @ (prior.quad - quad).ravel()
        step = np.linalg.solve(information + prior_information, gradient)
    quad, misfit = quad + step.reshape(4, 2), misfit - jacobian @ step
    if not is_convex(quad):
        return None
    return Fit(quad, np.linalg.inv(information + prior_information), information, weighted @ misfit, misfit)


_CORNER_ROWS = UNIT_SQUARE.repeat(2, 0)
_CORNER_AXES = np.tile(np.eye(2), (4, 1))
# A row this many standard deviations off keeps a quarter of its weight.
_TOLERANCE = 3.0
_RELINEARISE_PX = 3.0
# Neighbouring rows share much of their error, from compression and blur: about this many count as one.
_ROWS_ALIKE = 3.0
