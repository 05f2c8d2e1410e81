"""Telling the target from lookalikes that were once in the picture with it.

A twin is remembered as a quad in the target's unit square.
"""

from collections.abc import Iterable

import numpy as np

from planetrack.evidence.frame import Frame
from planetrack.geometry.fit import Belief
from planetrack.geometry.homography import UNIT_SQUARE, quad_from_square, warp_points
from planetrack.geometry.quad import extent, is_view_of, share_in_picture, side_lengths
from planetrack.trackers.auto.target import Lock, Target

# How much of a place must be in the picture to find a copy of the target there, and to be sure that there is none.
MIN_SHARE_TO_FIND, MIN_SHARE_TO_RULE_OUT = 0.35, 0.9
# The log of how much longer or shorter a twin's side may be.
MAX_STRETCH = 0.5


def twins_among(pairs: Iterable[tuple[np.ndarray, np.ndarray]]) -> list[np.ndarray]:
    """The distinct twins, from pairs of the target's quad and a lookalike's in one frame."""
    known = [UNIT_SQUARE]
    for own, other in pairs:
        twin = warp_points(np.linalg.inv(quad_from_square(own)), other)
        distinct = all(np.abs(twin - each).mean(0).max() > 0.5 for each in known)
        # The next face of a box looks alike too, but is of another shape in this plane, and does not keep its place.
        congruent = np.abs(np.log(side_lengths(twin))).max() < MAX_STRETCH
        if distinct and congruent and is_view_of(extent(own) * twin, own):
            known.append(twin)
    return known[1:]


def may_be_twin(target: Target, frame: Frame, lock: Lock, twin: np.ndarray) -> bool:
    """It is not if the twin is beside it again, or if nothing is where the target would then have to be."""
    frame_from_square = quad_from_square(lock.fit.quad)
    if _shows_copy(target, frame, warp_points(frame_from_square, twin), lock):
        return False
    opposite = warp_points(frame_from_square @ np.linalg.inv(quad_from_square(twin)), UNIT_SQUARE)
    return _shows_copy(target, frame, opposite, lock) is not False


def _shows_copy(target: Target, frame: Frame, quad: np.ndarray, lock: Lock) -> bool | None:
    """None if too little of that place is in the picture to tell."""
    if not is_view_of(quad, lock.fit.quad) or (share := share_in_picture(quad, frame.size)) < MIN_SHARE_TO_FIND:
        return None
    copy = target.lock(frame, Belief.around(quad, 0.02 * extent(quad)), lock.smear)
    if copy is not None and copy.strength > 0.5 * lock.strength:
        return True
    return False if share > MIN_SHARE_TO_RULE_OUT else None
