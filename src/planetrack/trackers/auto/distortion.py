"""Finding strong barrel distortion from how the reference frame's landmarks move, and correcting corners for it."""

import math
from collections import deque

import cv2
import numpy as np

from planetrack.geometry.homography import on_quad, warp_points
from planetrack.geometry.lens import Lens
from planetrack.geometry.matrices import applied, inverse, product, transposed
from planetrack.geometry.quad import corner_error, extent
from planetrack.measure.landmarks import Matches
from planetrack.support.compiled import compiled

MIN_POINTS = 25
# Views are kept once the quad has moved by this share of its size, and a lens needs a few.
MIN_MOVE, MIN_VIEWS, MAX_VIEWS = 0.05, 3, 16
# The half angles, across the picture's diagonal, of the equidistant lenses that are tried.
HALF_ANGLES = np.radians([1, 20, 28, 35, 41, 47, 53, 59, 65, 71, 77])
# A lens must leave at most this share of the residual that a pinhole leaves, which must be at least this many pixels.
# Milder distortion than this half angle gives is left to the fit.
MIN_HALF_ANGLE = np.radians(40)
MAX_RESIDUAL_SHARE, MIN_RESIDUAL_PX = 0.55, 0.3
# The mildest such lens, which is tried first, leaves at most this share of the residual of a stronger one's shot.
MAX_MILDEST_SHARE = 0.92


class Distortion:
    """`lens` is None until one is found."""

    def __init__(self, quad: np.ndarray, size: tuple[int, int]) -> None:
        self._size, self._reference, self._last = size, quad, quad
        self._views: deque[np.ndarray] = deque(maxlen=MAX_VIEWS)
        self._count = self._fitted_views = 0
        self.lens: Lens | None = None

    @property
    def is_settled(self) -> bool:
        """Whether there is a lens, and it rests on as many views as it ever will."""
        return self.lens is not None and self._fitted_views == MAX_VIEWS

    def observe(self, matches: Matches, quad: np.ndarray) -> None:
        """Take note of a frame in which the plane is at this quad."""
        if corner_error(quad, self._last) < MIN_MOVE * extent(quad) * (1 + self._count / MAX_VIEWS):
            return
        if (pairs := self._pairs(matches)) is None:
            return
        self._last, self._count = quad, self._count + 1
        if _residual(pairs) > MIN_RESIDUAL_PX or self._views:
            self._views.append(pairs)
        if len(self._views) >= MIN_VIEWS and (
            self._count % (4 if self.lens is None else MAX_VIEWS) == 0 or len(self._views) < 2 * MIN_VIEWS
        ):
            self.lens, self._fitted_views = self._fitted(), len(self._views)

    def corrected(self, corners: np.ndarray, matches: Matches) -> np.ndarray | None:
        """Where (4, 2) points of the reference frame lie through the lens, if there is one and enough landmarks."""
        if self.lens is None or (pairs := self._pairs(matches)) is None:
            return None
        before, after = self.lens.undistort(pairs)
        homography, _ = cv2.findHomography(before, after, cv2.LMEDS, maxIters=12)
        return None if homography is None else self.lens.distort(warp_points(homography, self.lens.undistort(corners)))

    def _pairs(self, matches: Matches) -> np.ndarray | None:
        """(2, N, 2) where the reference's corner-like landmarks were, and are."""
        landmarks, table = matches.landmarks, matches.table
        kept = (landmarks["drift"] == 0) & landmarks["inside"] & (matches["quality"] > 0.8)
        kept &= table["sigma"][:, 1] < 0.3 * table["pixel"]
        if np.count_nonzero(kept) < MIN_POINTS:
            return None
        return np.stack([on_quad(self._reference, landmarks["plane"][kept]), table["seen"][kept]])

    def _fitted(self) -> Lens | None:
        centre, reach = (np.array(self._size) - 1) / 2, np.hypot(*self._size) / 2

        def residual(angle: float) -> float:
            total = 0.0
            for pairs in self._views:
                turn = np.linalg.norm(pairs - centre, axis=2, keepdims=True) / reach * angle + 1e-9
                straight = (pairs - centre) * np.tan(turn) / turn
                total += _residual(straight) * pairs[1].std(0).sum() / straight[1].std(0).sum()
            return total / len(self._views)

        if residual(MIN_HALF_ANGLE) > MAX_MILDEST_SHARE * residual(HALF_ANGLES[0]):
            return None
        residuals = np.array([residual(angle) for angle in HALF_ANGLES])
        best = int(np.clip(residuals.argmin(), 1, len(residuals) - 2))
        if residuals[0] < MIN_RESIDUAL_PX or residuals[best] > MAX_RESIDUAL_SHARE * residuals[0]:
            return None
        finer = np.linspace(HALF_ANGLES[best - 1], HALF_ANGLES[best + 1], 9)
        if (angle := min(finer, key=residual)) < MIN_HALF_ANGLE:
            return None
        focal = float(reach / angle)
        return Lens(
            size=self._size,
            focal=(focal, focal),
            centre=tuple(centre),
            model="fisheye",
            coefficients=(0,) * 4,
            estimated=True,
        )


def _residual(pairs: np.ndarray) -> float:
    """The typical distance that the best homography leaves between (2, N, 2) points."""
    distances = np.sort(_misfits(pairs[0], pairs[1]))[: 1 + pairs.shape[1] * 9 // 10]
    return float(distances.sum()) / len(distances)


@compiled
def _misfits(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """By the direct linear fit, about the first pair. OpenCV's refined one is much slower."""
    rows, seen, distances = np.zeros((2 * len(source), 8)), np.empty(2 * len(source)), np.empty(len(source))
    for k in range(len(rows)):
        i, axis = divmod(k, 2)
        u, v, seen[k] = source[i, 0] - source[0, 0], source[i, 1] - source[0, 1], target[i, axis] - target[0, axis]
        rows[k, 3 * axis], rows[k, 3 * axis + 1], rows[k, 3 * axis + 2] = u, v, 1
        rows[k, 6], rows[k, 7] = -u * seen[k], -v * seen[k]
    columns = transposed(rows)
    entries = applied(inverse(product(columns, rows))[0], applied(columns, seen))
    fitted = applied(rows, entries)
    for i in range(len(source)):
        depth = 1 + entries[6] * rows[2 * i, 0] + entries[7] * rows[2 * i, 1]
        distances[i] = math.hypot(fitted[2 * i] - seen[2 * i], fitted[2 * i + 1] - seen[2 * i + 1]) / abs(depth)
    return distances
