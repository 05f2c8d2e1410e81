"""Small shots of a plane on a wall, made in linear light, so that one can be filmed with and without an insert."""

import cv2
import numpy as np

from known_tracks import SIZE, rectangle, sequence, track_of
from media import write_images
from planetrack import open_render

BOX = left, top, width, height = 80, 50, 160, 100
INSIDE = np.s_[top : top + height, left : left + width]
FRAMES = 8
X, Y = np.meshgrid(*(np.arange(side, dtype=np.float32) for side in SIZE))
SKIN = np.float32([0.55, 0.3, 0.2])


def picture(seed, size=(width, height)):
    """Light: overlapping discs, which have sharp edges at every angle."""
    rng, image = np.random.default_rng(seed), np.full((2 * size[1], 2 * size[0], 3), 0.5, np.float32)
    for _ in range(size[0] * size[1] // 150):
        colour = rng.uniform(0.3, 0.9) * rng.uniform(0.7, 1, 3)
        cv2.circle(image, rng.integers(0, image.shape[1::-1]).tolist(), int(rng.integers(6, 30)), colour.tolist(), -1)
    return cv2.resize(image**2.2, size, interpolation=cv2.INTER_AREA)


def stored(light):
    return np.uint8(np.clip(255 * np.maximum(light, 0) ** (1 / 2.2) + 0.5, 0, 255))


def wall_with(face, bezel=False, shape=1.0):
    wall = picture(1, SIZE)
    if bezel:
        wall[top - 10 : top + height + 10, left - 10 : left + width + 10] = 0.003
    wall[INSIDE] += (face - wall[INSIDE]) * shape
    return cv2.GaussianBlur(wall, (0, 0), 0.5)


def moved(light, shift):
    return cv2.warpAffine(light, np.float32([[1, 0, shift], [0, 1, 0]]), SIZE, borderMode=cv2.BORDER_REFLECT)


def finger(light, tip_x, tip_y=100, soft_px=1.5):
    """It comes in from the right."""
    distance = np.hypot(np.minimum(X - tip_x, 0), Y - tip_y)
    cover = np.clip((14 - distance) / soft_px + 0.5, 0, 1)[..., None]
    return light + cover * (SKIN * np.sqrt(np.clip(1.2 - (distance / 16) ** 2, 0.2, 1))[..., None] - light)


def filmed(folder, lights, speed=0, grain=0.0, **fields):
    """The track of a plane that moves right at a speed."""
    rng = np.random.default_rng(0)
    images = [
        np.uint8(np.clip(stored(each) + grain * rng.standard_normal(each.shape) + 0.5, 0, 255)) for each in lights
    ]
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
    return np.abs(
        [cv2.GaussianBlur(np.float32(a) - stored(b), (0, 0), 1)[near] for a, b in zip(images, lights, strict=True)]
    )
