"""Moving a quad to unlabelled corners, of which some may be missing."""

from itertools import combinations

import numpy as np

from planetrack.geometry.quad import signed_area


def quad_from_corners(corners: np.ndarray, last: np.ndarray) -> np.ndarray:
    """The quad that changes least from the last one and has these corners.

    Args:
        corners: (K, 2), clockwise on the screen. Four are the new quad; two or three move the last one by a
            similarity, and one by a translation; with none it stays.
        last: (4, 2), in either direction. The result keeps its order.
    """
    if not len(corners):
        return last
    corners = corners if signed_area(last) > 0 else corners[::-1]
    # Every way to give the corners places in the quad that keeps their cyclic order.
    places = np.array(
        [np.roll(chosen, shift) for chosen in combinations(range(4), len(corners)) for shift in range(len(corners))]
    )
    best = places[np.square(last[places] - corners).sum((1, 2)).argmin()]
    if len(corners) == 4:
        return corners[np.argsort(best)]
    # As complex numbers, a similarity is a product and a sum.
    quad, target = last @ (1, 1j), corners @ (1, 1j)
    quad = quad - quad[best].mean()
    factor = np.vdot(quad[best], target) / np.vdot(quad[best], quad[best]) if len(corners) > 1 else 1
    moved = factor * quad + target.mean()
    return np.stack([moved.real, moved.imag], 1)
