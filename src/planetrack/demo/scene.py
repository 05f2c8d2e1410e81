"""A target on a desk, filmed by a moving perspective camera."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import numpy as np

from planetrack.demo import desk
from planetrack.demo.film import RATE, Camera, LabelledFrame, coverage, paint, project, rotation, write_video
from planetrack.demo.pictures import DAY, PAPER, SUNSET, collage, landscape
from planetrack.footage.reader import Footage
from planetrack.geometry.quad import quad_mask, share_in_picture
from planetrack.shot.plane import DEFAULT_NAME
from planetrack.shot.track import Track
from planetrack.support.ranges import Range
from planetrack.trackers.base import Estimate, Status
from planetrack.trackers.result import Result

FOCAL_PER_WIDTH = 0.85
CAMERA_DISTANCE_M = 1.25
# Far enough, in a step to the right and a turn, to leave the target wholly out of the picture.
AWAY_X_M = 0.7
AWAY_TURN_RAD = 0.4
HAND_SWEEP_M = 0.36


class Scene:
    """A clip whose true quads are known exactly. Frames can be drawn in any order.

    Args:
        target: A "screen" that plays, a still "poster" or a "blank" sheet, each inside a dark bezel.
        frames: The length, at 30 frames a second. Outside `away`, corners move under 1% of the width a frame.
        size: (width, height), of 4:3 or wider.
        seed: Chooses the pictures and the furniture's details.
        covered: The first and last frame of a hand's sweep across the target.
        cover: What sweeps across: the "hand", or a printed "board".
        away: The first and last frame of the camera's turn away and back. A screen then shows another picture.
    """

    def __init__(
        self,
        target: Literal["screen", "poster", "blank"] = "screen",
        *,
        frames: int = 30,
        size: tuple[int, int] = (640, 360),
        seed: int = 0,
        covered: Range | None = None,
        cover: Literal["hand", "board"] = "hand",
        away: Range | None = None,
    ) -> None:
        self.frames, self.size = frames, size
        self._plays, self._seed, self._covered, self._away = target == "screen", seed, covered, away
        rng = np.random.default_rng(seed)
        # About one texel a pixel: fewer would blur, and more would alias.
        texels_per_m = FOCAL_PER_WIDTH * size[0] / CAMERA_DISTANCE_M
        self._furniture = desk.furniture(rng, texels_per_m)
        self._monitor, self._hand = desk.monitor(texels_per_m), desk.hand(1.2 * texels_per_m)
        height, width = self._monitor.region(desk.TARGET).shape[:2]
        self._picture_size = (width, height)
        self._monitor.fill(desk.TARGET, PAPER)
        if target == "poster":
            self._monitor.paste(desk.TARGET, collage(rng, self._picture_size))
        if cover == "board":
            self._hand = desk.board(rng, 1.2 * texels_per_m)

    def __iter__(self) -> Iterator[LabelledFrame]:
        return (LabelledFrame(self.image(at), self.quad(at), self.visible(at)) for at in range(self.frames))

    def quad(self, index: int) -> np.ndarray:
        """The target's true (4, 2) corners, clockwise from the top left."""
        return project(self._camera(index) @ self._monitor.room_from_texel, self._monitor.edges(desk.TARGET))

    def visible(self, index: int) -> float:
        """The share of the target that is in the picture and not behind the hand."""
        quad = self.quad(index)
        inside = quad_mask(quad, self.size)
        hidden = (inside & self._covered_mask(index)).sum()
        return share_in_picture(quad, self.size) * float(1 - hidden / max(inside.sum(), 1))

    def visible_mask(self, index: int) -> np.ndarray:
        """(H, W) boolean: the pixels whose centres show the target."""
        pixels = np.dstack(np.meshgrid(np.arange(self.size[0]), np.arange(self.size[1])))
        texels = project(np.linalg.inv(self._camera(index) @ self._monitor.room_from_texel), pixels)
        low, _, high, _ = self._monitor.edges(desk.TARGET)
        return ((texels > low) & (texels < high)).all(-1) & ~self._covered_mask(index)

    def true_track(self, path: Path) -> Track:
        """The true quads, as a track of the clip that `write` saved."""
        with Footage(path) as footage:
            info, first = footage.info, self.quad(0)
        estimates = (Estimate(Status.TRACKED, self.quad(index), 1.0) for index in range(self.frames))
        results = (
            Result.from_estimate(estimate, first, index, index / RATE, size=info.size)
            for index, estimate in enumerate(estimates)
        )
        return Track(
            name=DEFAULT_NAME, footage=info, settings={}, reference_frame=0, keys={0: first}, results=(*results,)
        )

    def image(self, index: int) -> np.ndarray:
        """An (H, W, 3) uint8 RGB frame."""
        if self._plays:
            later = int(_progress(index, self._away) > 0.5)
            picture = landscape(self._seed + later, index / RATE, self._picture_size, DAY if later else SUNSET)
            self._monitor.paste(desk.TARGET, picture)
        camera, image = self._camera(index), np.zeros((*self.size[::-1], 3), np.uint8)
        for panel in [*self._furniture, self._monitor]:
            paint(image, panel.image, camera @ panel.room_from_texel)
        paint(image, self._hand.image, self._picture_from_hand(index))
        return image

    def write(self, path: Path) -> None:
        """Save the clip as H.264."""
        write_video(path, map(self.image, range(self.frames)))

    def _covered_mask(self, index: int) -> np.ndarray:
        return coverage(self._hand.image, self._picture_from_hand(index), self.size)

    def _camera(self, index: int) -> np.ndarray:
        """The (3, 4) projection from the room to the picture."""
        time = index / RATE
        away = _smoothstep(2.2 * (0.5 - abs(_progress(index, self._away) - 0.5)))
        sway = 0.42 * np.sin(1.05 * time - 0.6)
        height = -0.1 + 0.05 * np.sin(1.4 * time)
        depth = -CAMERA_DISTANCE_M + 0.1 * np.sin(0.9 * time)
        position = np.array([(1 - away) * sway + away * AWAY_X_M, height, depth])
        yaw = (1 - away) * np.arctan2(-sway, -depth) + away * AWAY_TURN_RAD
        pitch = np.arctan2(0.02 - height, -depth) + 0.012 * np.sin(3.1 * time)
        turns = [(0, 0, 0.045 * np.sin(1.7 * time + 2)), (pitch, 0, 0), (0, -yaw - 0.03 * np.sin(2.3 * time), 0)]
        return Camera(self.size, FOCAL_PER_WIDTH * self.size[0], rotation(*turns), position).projection

    def _picture_from_hand(self, index: int) -> np.ndarray:
        """The hand rises from below the picture, crosses the target from right to left, and sinks."""
        progress = _progress(index, self._covered)
        moved = np.eye(4)
        moved[:2, 3] = 0.12 + HAND_SWEEP_M * (0.5 - progress), 0.62 - 0.66 * np.sin(np.pi * progress) ** 0.6
        return self._camera(index) @ moved @ self._hand.room_from_texel


def _progress(index: int, event: Range | None) -> float:
    """From 0 before an event to 1 after it."""
    return 0.0 if event is None else float(np.interp(index, event, (0, 1)))


def _smoothstep(value: float) -> float:
    value = min(value, 1.0)
    return value * value * (3 - 2 * value)
