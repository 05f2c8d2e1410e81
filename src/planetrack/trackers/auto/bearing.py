"""Where a lost target should be, from how the camera has turned since it was last seen."""

from dataclasses import dataclass, replace

import numpy as np

from planetrack.evidence.drift import resemblance, scene_drift
from planetrack.evidence.frame import Frame
from planetrack.geometry.rigid import rays, turn_towards
from planetrack.trackers.auto.follower import Follower


@dataclass(frozen=True, eq=False)
class Bearing:
    """A rough guide only: the surroundings are seldom as far away as the target, which may also move by itself."""

    corners: np.ndarray  # (4, 3) lines of sight.
    focal_px: float
    principal_point: np.ndarray
    frame: Frame
    velocity: np.ndarray  # (2,) how the surroundings last moved.
    origin: Frame  # Where it started.
    same_scene: bool = True  # False from a cut until the picture looks like the origin again.

    @staticmethod
    def of(follower: Follower) -> "Bearing":
        focal_px, principal_point = follower.course.motion.focal_px, follower.course.motion.principal_point
        corners = rays(follower.quad - principal_point, focal_px)
        return Bearing(
            corners, focal_px, principal_point, follower.frame, follower.course.velocity.mean(0), follower.frame
        )

    @property
    def quad(self) -> np.ndarray | None:
        """None while any of it is beside or behind the camera."""
        if self.corners[:, 2].min() < 0.3:
            return None
        return self.focal_px * self.corners[:, :2] / self.corners[:, 2:] + self.principal_point

    def step(self, frame: Frame) -> "Bearing":
        continues = resemblance(self.frame, frame) > 0.55
        same_scene = (self.same_scene and continues) or resemblance(self.origin, frame) > 0.55
        drift = scene_drift(self.frame, frame, self.velocity) if continues else None
        if drift is None:
            return replace(self, frame=frame, same_scene=same_scene, velocity=self.velocity / 2)
        before, after = (rays(points - self.principal_point, self.focal_px) for points in drift)
        left, _, right = np.linalg.svd(before.T @ after)
        turn = left @ np.diag([1, 1, np.linalg.det(left @ right)]) @ right
        return replace(
            self,
            corners=self.corners @ turn,
            frame=frame,
            same_scene=same_scene,
            velocity=(drift[1] - drift[0]).mean(0),
        )

    def surprise(self, quad: np.ndarray) -> tuple[float, float]:
        """How far a quad lies from the expected direction, and is turned from the expected roll, in radians."""
        seen = rays(quad - self.principal_point, self.focal_px)
        expected_sight, seen_sight = (each.sum(0) / np.linalg.norm(each.sum(0)) for each in (self.corners, seen))
        # Each is turned to face the camera, where the roll is a plain angle.
        expected, found = (
            (each @ turn_towards(sight))[:, :2] @ [1, 1j]
            for each, sight in ((self.corners, expected_sight), (seen, seen_sight))
        )
        return float(np.arccos(np.clip(expected_sight @ seen_sight, -1, 1))), float(
            abs(np.angle(np.vdot(expected, found)))
        )
