"""Small shots of a plane on a wall, made in linear light, so that one can be filmed with and without an insert."""

import cv2
import numpy as np

from known_tracks import SIZE, sequence, track_of
from media import write_images
from planetrack import open_render
from planetrack.demo.film import blurred, film_wall, rectangle, scaling, to_bytes
from planetrack.demo.inserts import BEZEL_LIGHT, GAMMA, to_levels, with_finger

BOX = left, top, width, height = 80, 50, 160, 100
INSIDE = np.s_[top : top + height, left : left + width]
FRAMES = 8
X, Y = np.meshgrid(*(np.arange(side, dtype=np.float32) for side in SIZE))


def picture(seed, size=(width, height)):
    """Light: overlapping discs, which have sharp edges at every angle."""
    rng, image = np.random.default_rng(seed), np.full((2 * size[1], 2 * size[0], 3), 0.5, np.float32)
    for _ in range(size[0] * size[1] // 150):
        colour = rng.uniform(0.3, 0.9) * rng.uniform(0.7, 1, 3)
        cv2.circle(image, rng.integers(0, image.shape[1::-1]).tolist(), int(rng.integers(6, 30)), colour.tolist(), -1)
    return cv2.resize(image**GAMMA, size, interpolation=cv2.INTER_AREA)


def stored(light):
    return to_bytes(to_levels(light) + 0.5)


def wall_with(face, bezel=False, shape=1.0):
    wall = picture(1, SIZE)
    if bezel:
        wall[top - 10 : top + height + 10, left - 10 : left + width + 10] = BEZEL_LIGHT
    wall[INSIDE] += (face - wall[INSIDE]) * shape
    return blurred(wall, 0.5)


def moved(light, shift):
    return film_wall(light, scaling(1, (shift, 0)), SIZE)


def finger(light, tip_x, tip_y=100, soft_px=1.5):
    """It comes in from the right."""
    return with_finger(light, (2 * SIZE[0], tip_y), (tip_x, tip_y), 14 + soft_px / 2, soft_px)


def filmed(folder, lights, speed=0, grain=0.0, **fields):
    """The track of a plane that moves right at a speed."""
    rng = np.random.default_rng(0)
    images = [to_bytes(stored(each) + grain * rng.standard_normal(each.shape) + 0.5) for each in lights]
    quads = [rectangle(*BOX) + np.array([speed * index, 0]) for index in range(len(images))]
    return track_of(sequence(folder / "plate", images, 0, ".bmp"), quads, **fields)


def saved(folder, light, name="card.png"):
    return write_images(folder, {name: stored(light)}) / name


def rendered(track, kind="insert", **options):
    with open_render(track, kind, **options) as render:
        return np.array([image for _, image in render.frames()])


def errors(images, lights):
    """In levels, on the plane and around it, without the grain."""
    near = np.s_[top - 5 : top + height + 5, left - 5 : left + width + 5]
    return np.abs([blurred(np.float32(a) - stored(b), 1)[near] for a, b in zip(images, lights, strict=True)])
