"""Five shots that are each filmed twice, with the old surface and with an insert, through the same light and lens.

They are made in linear light, from 0 to 1. Time `t` is the frame's index.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from planetrack.demo.film import blurred, film_wall, project, rectangle, to_bytes
from planetrack.demo.photos import Photos, scene_rng
from planetrack.demo.walls import ON_TARGET, SIZE, TARGET, TARGET_SIZE, Builder, Effect, X, Y, ramp

FRAMES = 40
GRAIN_LEVELS = 3.0
GAMMA = 2.2
SKIN = np.array([0.55, 0.3, 0.2], np.float32)
BEZEL_LIGHT = 0.003
# A grey part of the insert, on which grain can be measured: left, top, width and height, in the insert's pixels.
FLAT_PART = (40, 40, 80, 40)


def to_light(image: np.ndarray) -> np.ndarray:
    return (image.astype(np.float32) / 255) ** GAMMA


def to_levels(light: np.ndarray) -> np.ndarray:
    """From 0 to 255, not rounded."""
    return 255 * np.clip(light, 0, 1) ** (1 / GAMMA)


def with_finger(light: np.ndarray, root: ArrayLike, tip: ArrayLike, radius_px: float, soft_px: float) -> np.ndarray:
    """Behind a shaded capsule, whose edge fades over its outer `soft_px`."""
    pixels = np.dstack(np.meshgrid(np.arange(light.shape[1]), np.arange(light.shape[0]))) - np.asarray(root)
    along = np.subtract(tip, root)
    nearest = np.clip(pixels @ along / (along @ along), 0, 1)[..., None] * along
    distance = np.linalg.norm(pixels - nearest, axis=2, keepdims=True).astype(np.float32)
    skin = SKIN * np.sqrt(np.clip(1.25 - (distance / radius_px) ** 2, 0.1, 1))
    return light + np.clip((radius_px - distance) / soft_px, 0, 1) * (skin - light)


@dataclass(frozen=True, eq=False)
class Surface:
    old: Callable[[int], np.ndarray]  # What the plane shows in the plate.
    effect: Effect = lambda image, t: image  # What happens between the wall and the sensor.
    bezel_px: int = 0
    corner_radius_px: int = 0
    reflection: Callable[[int], np.ndarray] | None = None


class InsertShot:
    """One of SURFACES. `card` is the insert, as uint8 RGB."""

    def __init__(self, kind: str, photos: Photos, seed: int) -> None:
        builder = Builder(photos, scene_rng(kind, seed))
        self._rng, self._surface = builder.rng, SURFACES[kind](builder)
        self._wall, self._view = to_light(builder.photo((1600, 900), detailed=True)), builder.handheld()
        self.card = builder.photo(TARGET_SIZE)
        left, top, width, height = FLAT_PART
        self.card[top - 20 : top + height + 20, left - 20 : left + width + 20] = 128

    def quad(self, t: int, part: tuple[int, int, int, int] = (0, 0, *TARGET_SIZE)) -> np.ndarray:
        """The (4, 2) corners of the insert, or of a part of it."""
        return project(self._view(t), rectangle(*part) + TARGET[:2])

    def plate(self) -> Iterator[np.ndarray]:
        """uint8 frames with the old surface, and with grain."""
        for levels in self._filmed(self._surface.old):
            yield to_bytes(levels + 0.5 + GRAIN_LEVELS * self._rng.standard_normal(levels.shape))

    def ideal(self) -> Iterator[np.ndarray]:
        """Float frames from 0 to 255 with the insert in place, and no grain."""
        return self._filmed(_still(to_light(self.card)))

    def _filmed(self, face: Callable[[int], np.ndarray]) -> Iterator[np.ndarray]:
        surface, wall, (left, top, width, height) = self._surface, self._wall.copy(), TARGET
        shape, rim = _rounded_shape(surface.corner_radius_px), surface.bezel_px
        wall[top - rim : top + height + rim, left - rim : left + width + rim] = BEZEL_LIGHT
        for t in range(FRAMES):
            shown = face(t) + (surface.reflection(t) if surface.reflection else 0)
            wall[ON_TARGET] = shown * shape + BEZEL_LIGHT * (1 - shape)
            yield to_levels(surface.effect(film_wall(blurred(wall, 0.7), self._view(t), SIZE), t)).astype(np.float32)


def _still(light: np.ndarray) -> Callable[[int], np.ndarray]:
    return lambda t: light


def _rounded_shape(radius_px: int) -> np.ndarray:
    """(H, W, 1) coverage of the target, from four samples across each pixel."""
    outside, inset = np.ones((4 * TARGET_SIZE[1], 4 * TARGET_SIZE[0]), np.uint8), 4 * radius_px
    outside[inset : -inset or None, inset : -inset or None] = 0
    inside = cv2.distanceTransform(outside, cv2.DIST_L2, 5) <= inset
    return cv2.resize(inside.astype(np.float32), TARGET_SIZE, interpolation=cv2.INTER_AREA)[..., None]


def _swiping_finger(b: Builder) -> Effect:
    """It circles, with the motion blur of a 180 degree shutter."""
    pace = b.about(1)

    def effect(image: np.ndarray, t: int) -> np.ndarray:
        sin, cos = np.sin(pace * t / 4), np.cos(pace * t / 4)
        tip, speed = np.array([370 + 50 * sin, 190 + 30 * cos]), pace * np.array([12.5 * cos, -7.5 * sin])
        tips = tip + np.linspace(-0.25, 0.25, 5)[:, None] * speed
        return np.mean([with_finger(image, each + np.array([260, 190]), each, 17, 1.5) for each in tips], axis=0)

    return effect


def _poster_shadow(b: Builder) -> Surface:
    pace = b.about(9)

    def effect(image: np.ndarray, t: int) -> np.ndarray:
        shadow = np.clip((pace * t + 100 - X - 0.3 * Y) / 12, 0, 1) * np.clip((X - pace * t + 60) / 12, 0, 1)
        return image * ((1 - 0.7 * shadow) * (1 - 0.4 * ramp(t, 10, 35)))[..., None]

    return Surface(_still(to_light(b.photo(TARGET_SIZE))), effect)


def _poster_focus(b: Builder) -> Surface:
    most_px, old = b.about(3.5), to_light(b.photo(TARGET_SIZE, detailed=True))
    return Surface(_still(old), lambda image, t: blurred(image, 0.1 + most_px * ramp(t, 5, 30)))


def _green_finger(b: Builder) -> Surface:
    green = np.full((*TARGET_SIZE[::-1], 3), (0.04, 0.55, 0.03), np.float32)
    for place in ((50, 50), (50, 190), (310, 50), (310, 190)):
        cv2.drawMarker(green, place, (0.01, 0.2, 0.01), cv2.MARKER_CROSS, 14, 2)
    return Surface(_still(green), _swiping_finger(b), bezel_px=14, corner_radius_px=20)


def _off_reflection(b: Builder) -> Surface:
    room, pace = b.about(0.12) * blurred(to_light(b.photo((900, 600))), 2), b.about(5)
    dark = np.full((*TARGET_SIZE[::-1], 3), 0.02, np.float32)
    return Surface(_still(dark), bezel_px=14, reflection=lambda t: room[150:390, int(pace * t) : int(pace * t) + 360])


def _playing_thumb(b: Builder) -> Surface:
    page = to_light(b.photo((900, 600)))
    return Surface(lambda t: page[4 * t : 4 * t + 240, 200:560], _swiping_finger(b), bezel_px=14, corner_radius_px=20)


SURFACES = {
    "poster_shadow": _poster_shadow,
    "poster_focus": _poster_focus,
    "green_finger": _green_finger,
    "off_reflection": _off_reflection,
    "playing_thumb": _playing_thumb,
}
