"""How the target stood and moved in one frame, and the verdict that follows from it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from planetrack.geometry.quad import is_convex
from planetrack.trackers.auto.motion import Motion
from planetrack.trackers.base import LOST, Estimate, Status

# Expected corner error up to which a quad is called tracked. It grows with pictures larger than full HD.
TRACKED_ERROR_PX = 2.0
FULL_HD_DIAGONAL_PX = 2200


@dataclass(frozen=True, eq=False)
class Course:
    motion: Motion
    seen: bool = True  # Whether the frame held enough evidence to rule out a false lock.
    shutter: float = 0.5  # Share of a frame's time for which it is exposed.
    velocity: np.ndarray = field(default_factory=lambda: np.zeros((4, 2)))  # The corners' last move.
    acceleration: np.ndarray = field(default_factory=lambda: np.zeros((4, 2)))

    @property
    def quad(self) -> np.ndarray:
        """Where the picture shows the target: its mean place during the exposure."""
        return self.motion.belief.quad

    @property
    def tracked(self) -> bool:
        return self.estimate.status is Status.TRACKED

    @cached_property
    def estimate(self) -> Estimate:
        # On a curving path, the place at mid-exposure is not the mean one.
        quad = self.quad - self.acceleration * self.shutter**2 / 24
        if not is_convex(quad):
            return LOST
        limit_px = TRACKED_ERROR_PX * max(np.hypot(*self.motion.size) / FULL_HD_DIAGONAL_PX, 1)
        doubt = self.motion.belief.error_px / limit_px
        if not self.seen:
            doubt = 2 * (1 + doubt)
        return Estimate(Status.TRACKED if doubt < 1 else Status.COARSE, quad, float(1 / (1 + doubt)))
