"""Pictures to train on, all made from a random generator, so that the weights owe nothing to anybody's photographs."""

import cv2
import numpy as np

from planetrack.demo.pictures import collage, landscape

SIDE = 448


def clouds(rng: np.random.Generator, side: int, finest: int, roughness: float = 1.0) -> np.ndarray:
    """(side, side) noise of unit variance, with detail from the whole picture down to `finest` cells across it."""
    total: np.ndarray = np.zeros((2, 2), np.float32)
    cells = 3
    while cells <= finest:
        total = cv2.resize(total, (cells, cells), interpolation=cv2.INTER_CUBIC)
        total += rng.standard_normal((cells, cells), np.float32) * cells ** (roughness - 1)
        cells *= 2
    return cv2.resize((total - total.mean()) / total.std(), (side, side), interpolation=cv2.INTER_CUBIC)


def any_colours(rng: np.random.Generator, count: int) -> np.ndarray:
    return np.clip(rng.uniform(10, 235, (count, 1)) + rng.normal(0, rng.uniform(4, 45), (count, 3)), 0, 255)


def dead_leaves(rng: np.random.Generator) -> np.ndarray:
    """Overlapping shapes whose sizes follow a power law, which gives the edges and spectrum of a photograph."""
    count, image = int(30 * 80 ** rng.random()), np.full((SIDE, SIDE, 3), 128, np.uint8)
    radii = np.minimum(SIDE * rng.uniform(0.4, 1) / np.sqrt(np.arange(1, count + 1)), SIDE / 2)
    radii = radii[np.argsort(np.arange(count) * rng.uniform(0.2, 1, count))]
    stretch, turn, spread = rng.uniform(1, 2) ** 2, rng.uniform(0, 180), rng.choice([3, 90])
    for radius, colour in zip(radii, any_colours(rng, count).tolist(), strict=True):
        box = (rng.uniform(0, SIDE, 2).tolist(), (radius, radius / rng.uniform(1, stretch)), rng.normal(turn, spread))
        if rng.random() < 0.5:
            cv2.ellipse(image, box, colour, -1, cv2.LINE_AA)
        else:
            cv2.fillConvexPoly(image, cv2.boxPoints(box).astype(np.int32), colour, cv2.LINE_AA)
    return image


def lettering(rng: np.random.Generator) -> np.ndarray:
    """Lines of print, drawn here as strokes."""
    paper, ink = any_colours(rng, 2)
    image, top = np.full((SIDE, SIDE, 3), paper, np.uint8), 0
    while (top := top + int((height := int(rng.uniform(2.5, 7) ** 2)) * rng.uniform(1.3, 2.5))) < SIDE:
        for left in range(rng.integers(SIDE // 3), rng.integers(SIDE // 2, SIDE), height):
            stroke = rng.integers(3, size=(5, 2)) * (height // 3, height // 2) + (left, top - height)
            cv2.polylines(image, [stroke.astype(np.int32)], False, ink.tolist(), height // 10 + 1, cv2.LINE_AA)
    return image


def tiles(rng: np.random.Generator) -> np.ndarray:
    """A repeating pattern, as of bricks, windows or stripes."""
    width, height = rng.integers(8, 70, 2)
    tile = cv2.resize(any_colours(rng, 9).astype(np.uint8).reshape(3, 3, 3), (width, height), None, 0, 0, 0)
    return np.tile(tile, (SIDE // height + 1, SIDE // width + 1, 1))[:SIDE, :SIDE]


def smooth(rng: np.random.Generator) -> np.ndarray:
    """Sky, or a bare wall."""
    return cv2.resize((any_colours(rng, 1) * rng.uniform(0.7, 1, (3, 3, 1))).astype(np.uint8), (SIDE, SIDE))


def _layer(rng: np.random.Generator) -> np.ndarray:
    kinds = (
        dead_leaves,
        lettering,
        tiles,
        smooth,
        lambda rng: collage(rng, (SIDE, SIDE)),
        lambda rng: landscape(int(rng.integers(2**31)), 0, (SIDE, SIDE), any_colours(rng, 3)),
    )
    image = kinds[rng.choice(len(kinds), p=[0.5, 0.1, 0.07, 0.17, 0.08, 0.08])](rng)[:SIDE, :SIDE].astype(np.float32)
    image += (rng.uniform(0.25, 1.1) - 1) * (image - image.mean((0, 1)))
    image *= 1 + 0.25 * rng.random() ** 2 * clouds(rng, SIDE, SIDE // 2, rng.uniform(0.5, 1.2))[..., None]
    part = int(SIDE / 3 ** (rng.random() ** 2))
    closer = cv2.resize(image[:part, :part], (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
    return cv2.GaussianBlur(closer, (0, 0), 0.4 + 4 * rng.random() ** 5)


def picture(rng: np.random.Generator) -> np.ndarray:
    """(SIDE, SIDE, 3) uint8 RGB: up to three kinds of picture in patches, some faint, grainy or out of focus."""
    image = _layer(rng)
    for _ in range(rng.integers(3)):
        share = np.clip((clouds(rng, SIDE, 48, 0.1) + rng.uniform(-0.8, 0.5)) * rng.uniform(3, 40), 0, 1)
        image = cv2.blendLinear(_layer(rng), image, share, 1 - share)
    return np.clip(image, 0, 255).astype(np.uint8)
