"""Draw van.mp4 in the current folder: a van with a logo and a number plate drives off past a sign, into shade."""

from pathlib import Path

import cv2
import numpy as np

from planetrack.demo.film import Camera, paint, rotation, scaling, to_bytes, write_video
from planetrack.demo.panel import Box, Colour, Panel

FRAMES, SIZE, FOCAL_PX, TEXELS_PER_M = 45, (640, 360), 620, 170
INK, ORANGE, PAINT = (28, 28, 32), (226, 96, 40), (222, 226, 230)
rng = np.random.default_rng(0)


def label(panel: Panel, box: Box, text: str, ground: Colour, ink: Colour = INK) -> None:
    (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 1, 2)
    card = np.full((height + 16, width + 16, 3), ground, np.uint8)
    cv2.putText(card, text, (8, height + 5), cv2.FONT_HERSHEY_SIMPLEX, 1, ink, 2, cv2.LINE_AA)
    panel.paste(box, card)


def street() -> Panel:
    wall = Panel((-7, -4, 7, 4), 4, TEXELS_PER_M / 2)
    wall.fill(wall.box, (168, 156, 146))
    for row, y in enumerate(np.arange(-4, 0.9, 0.2)):
        for x in np.arange(-7, 7, 0.5) + 0.25 * (row % 2):
            wall.fill((x, y, x + 0.47, y + 0.17), (np.array([164, 96, 74]) * rng.uniform(0.85, 1.1)).tolist())
    wall.fill((-7, 1, 7, 4), (92, 94, 100))
    wall.shade(1 + rng.normal(0, 0.03, (150, 260)))
    label(wall, (2.2, -1.1, 3.7, -0.6), "555 0142", (240, 238, 228))
    return wall


def van() -> Panel:
    back = Panel((-1, -1.05, 1, 1.1), 0, TEXELS_PER_M)
    for side in (-1, 1):
        back.stroke([(0.7 * side, 0.8), (0.7 * side, 0.94)], 0.26, INK)
    back.fill((-0.92, -1, 0.92, 0.8), PAINT)
    back.fill((-0.75, -0.85, 0.75, -0.42), (52, 68, 84))
    back.fill((-0.95, 0.7, 0.95, 0.86), (58, 60, 66))
    for side in (-1, 1):
        back.stroke([(0.82 * side, 0.25), (0.82 * side, 0.55)], 0.11, (196, 36, 40))
    back.ellipse((-0.3, -0.05), (0.13, 0.13), ORANGE)
    label(back, (-0.15, -0.17, 0.45, 0.07), "ACME", PAINT, ORANGE)
    label(back, (-0.36, 0.44, 0.36, 0.62), "PT27 XYZ", (246, 206, 52))
    back.shade(np.array([[1.04, 0.98], [0.98, 0.9]]))
    return back


def image(index: int, wall: Panel, back: Panel) -> np.ndarray:
    progress = index / FRAMES
    turn = rotation((0, 0, 0.02 * np.sin(5 * progress)), (0, 0.2 * progress - 0.05, 0))
    camera = Camera(SIZE, FOCAL_PX, turn, np.array([0.9 * progress, 0, -4.0])).projection
    driven = np.eye(4)
    driven[2, 3] = 1.2 * progress**2
    canvas = np.zeros((2 * SIZE[1], 2 * SIZE[0], 3), np.uint8)  # Twice the size, against aliasing.
    paint(canvas, wall.image, scaling(2, 0.5) @ camera @ wall.room_from_texel)
    paint(canvas, back.image, scaling(2, 0.5) @ camera @ driven @ back.room_from_texel)
    lit = cv2.resize(canvas, SIZE, interpolation=cv2.INTER_AREA) * (1 - 0.25 * progress)
    return to_bytes(lit + rng.normal(0, 1.5, lit.shape))


if __name__ == "__main__":
    panels = street(), van()
    write_video(Path("van.mp4"), (image(index, *panels) for index in range(FRAMES)))
