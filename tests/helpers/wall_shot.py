"""A textured wall that moves by known homographies, as a sequence from frame 1001."""

from functools import cache

import cv2
import numpy as np

from planetrack.demo.pictures import collage
from planetrack.geometry.homography import translation, warp_points
from planetrack.geometry.quad import corner_error, quad_mask

SIZE, FRAMES = (320, 240), 20
QUAD = np.array([[60.0, 50], [250, 50], [250, 190], [60, 190]])
LEFT, RIGHT = QUAD * [0.5, 1], QUAD * [0.5, 1] + [140, 0]


@cache
def texture(seed=0):
    return np.ascontiguousarray(collage(np.random.default_rng(seed), SIZE)[..., :3])


def motion(index):
    linear = np.array([[1 + 0.002 * index, 0.002 * index, 0], [-0.002 * index, 1, 0], [4e-6 * index, 0, 1]])
    return translation(0.5 * index, 9 * np.sin(0.25 * index)) @ linear


def truth(frame, quad=QUAD):
    return warp_points(motion(frame - 1001), quad)


def image(index):
    return cv2.warpPerspective(texture(), motion(index), SIZE, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)


def two_layers(index, card):
    """The wall behind a card that moves otherwise, and the card's mask."""
    moved = translation(0.9 * index, -0.3 * index) @ motion(index)
    mask = quad_mask(warp_points(moved, card), SIZE)
    front = cv2.warpPerspective(texture(1), moved, SIZE, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    return np.where(mask[..., None], front, image(index)), mask


def write_shot(folder):
    folder.mkdir(exist_ok=True)
    for index in range(FRAMES):
        cv2.imwrite(str(folder / f"{1001 + index}.bmp"), image(index))
    return folder


def errors(track, quad=QUAD):
    return np.array([np.inf if r.corners is None else corner_error(r.corners, truth(r.frame, quad)) for r in track])
