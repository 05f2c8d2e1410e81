"""A textured wall that moves by known homographies, as a sequence from frame 1001."""

from functools import cache

import cv2
import numpy as np

from planetrack.demo.film import film_wall, project, scaling
from planetrack.demo.pictures import collage
from planetrack.geometry.quad import corner_error, quad_mask

SIZE, FRAMES = (320, 240), 20
QUAD = np.array([[60.0, 50], [250, 50], [250, 190], [60, 190]])
LEFT, RIGHT = QUAD * [0.5, 1], QUAD * [0.5, 1] + [140, 0]


@cache
def texture(seed=0):
    return collage(np.random.default_rng(seed), SIZE)


def motion(index):
    linear = np.array([[1 + 0.002 * index, 0.002 * index, 0], [-0.002 * index, 1, 0], [4e-6 * index, 0, 1]])
    return scaling(1, (0.5 * index, 9 * np.sin(0.25 * index))) @ linear


def truth(frame, quad=QUAD):
    return project(motion(frame - 1001), quad)


def image(index):
    return film_wall(texture(), motion(index), SIZE, cv2.INTER_CUBIC)


def two_layers(index, card):
    """The wall behind a card that moves otherwise, and the card's mask."""
    moved = scaling(1, (0.9 * index, -0.3 * index)) @ motion(index)
    mask = quad_mask(project(moved, card), SIZE)
    front = film_wall(texture(1), moved, SIZE, cv2.INTER_CUBIC)
    return np.where(mask[..., None], front, image(index)), mask


def write_shot(folder):
    folder.mkdir(exist_ok=True)
    for index in range(FRAMES):
        cv2.imwrite(str(folder / f"{1001 + index}.bmp"), image(index))
    return folder


def errors(track, quad=QUAD):
    return np.array([np.inf if r.corners is None else corner_error(r.corners, truth(r.frame, quad)) for r in track])
