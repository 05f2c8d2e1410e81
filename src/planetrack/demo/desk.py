"""The demo's set: a desk against a wall, the board that holds the target, and a hand."""

import cv2
import numpy as np

from planetrack.demo.panel import Box, Panel
from planetrack.demo.pictures import DAY, PAPER, any_colour, collage, landscape

WALL_Z = 0.35
DESK_Y = 0.34
HAND_Z = -0.55
TARGET: Box = (-0.32, -0.18, 0.32, 0.18)  # At z = 0.
BEZEL = 0.016
CHARCOAL = (24, 25, 29)
WALNUT = (112, 76, 52)


def furniture(rng: np.random.Generator, texels_per_m: float) -> list[Panel]:
    """All that stands behind the target, from far to near. `texels_per_m` suits things at the target's distance."""
    plants = [_plant(rng, x, texels_per_m) for x in (-0.62, 1.25)]
    return [_wall(rng, 0.7 * texels_per_m), _desk(rng, 0.5 * texels_per_m), *plants, _mug(texels_per_m)]


def monitor(texels_per_m: float) -> Panel:
    """A bezel on a stand, with TARGET left to be filled."""
    left, top, right, bottom = TARGET
    panel = Panel((left - 2 * BEZEL, top - 2 * BEZEL, right + 2 * BEZEL, DESK_Y + 0.01), 0, texels_per_m)
    panel.fill((-0.03, bottom, 0.03, DESK_Y), (128, 131, 138))
    panel.shadow((-0.03, bottom, 0.03, bottom + 0.05), 0.012)
    panel.stroke([(-0.12, DESK_Y - 0.004), (0.12, DESK_Y - 0.004)], 0.012, (160, 163, 170))
    panel.fill((left - BEZEL, top - BEZEL, right + BEZEL, bottom + 1.5 * BEZEL), CHARCOAL)
    panel.ellipse((right - 0.01, bottom + 0.013), (0.002, 0.002), (120, 220, 255))
    return panel


def hand(texels_per_m: float) -> Panel:
    """An open hand on a raised arm, with the palm at x = y = 0."""
    panel, skin = Panel((-0.13, -0.15, 0.16, 0.5), HAND_Z, texels_per_m), np.array([214, 158, 126])
    panel.stroke([(0.004, 0.04), (0.03, 0.2)], 0.056, (0.93 * skin).tolist())
    fingers = [(-0.03, -0.052, -0.112), (-0.009, -0.016, -0.128), (0.012, 0.022, -0.12), (0.032, 0.058, -0.09)]
    for base_x, tip_x, tip_y in fingers:
        panel.stroke([(base_x, -0.025), (tip_x, tip_y)], 0.019, skin.tolist())
    panel.stroke([(-0.018, 0.035), (-0.058, 0.01), (-0.088, -0.022)], 0.023, skin.tolist())
    panel.stroke([(0, -0.008), (0.002, 0.02)], 0.086, skin.tolist())
    panel.polygon([(-0.026, 0.118), (0.056, 0.104), (0.15, 0.5), (0.02, 0.5)], (58, 96, 132))
    panel.stroke([(-0.02, 0.12), (0.051, 0.108)], 0.016, (46, 78, 110))
    panel.shade(np.array([[1.12, 1.08, 0.9, 0.75], [1.08, 1.0, 0.85, 0.7], [0.9, 0.9, 0.8, 0.6]]))
    return panel


def board(rng: np.random.Generator, texels_per_m: float) -> Panel:
    """A printed card, held askew where the hand would be."""
    panel = Panel((-0.13, -0.15, 0.16, 0.5), HAND_Z, texels_per_m)
    panel.polygon([(-0.12, -0.09), (0.09, -0.14), (0.15, 0.49), (-0.04, 0.49)], PAPER)
    panel.image[..., :3] = cv2.resize(collage(rng, (200, 450)), panel.image.shape[1::-1]) * (panel.image[..., 3:] / 255)
    return panel


def _wall(rng: np.random.Generator, texels_per_m: float) -> Panel:
    wall = Panel((-2.2, -1.3, 4.2, 0.6), WALL_Z, texels_per_m)
    wall.fill(wall.box, (206, 198, 186))
    for row, y in enumerate(np.arange(-1.3, 0.6, 0.075)):
        for x in np.arange(-2.4, 4.2, 0.22) + 0.11 * (row % 2):
            wall.fill((x, y, x + 0.212, y + 0.067), (np.array([226, 219, 207]) * rng.uniform(0.95, 1.03)).tolist())
    for box in [(-1.12, -0.44, -0.8, -0.02), (0.58, -0.3, 0.88, 0.1), (2.1, -0.55, 2.7, 0.1)]:
        _hang(
            wall, box, collage(rng, (round((box[2] - box[0]) * texels_per_m), round((box[3] - box[1]) * texels_per_m)))
        )
    _hang(wall, (1.1, -0.62, 1.9, 0.08), landscape(int(rng.integers(1000)), 0, (400, 350), DAY), frame=PAPER)
    wall.fill((1.488, -0.62, 1.512, 0.08), PAPER)
    wall.fill((1.1, -0.3, 1.9, -0.28), PAPER)
    _shelve(wall, rng, left=-0.66, right=0.42, y=-0.37)
    wall.shadow((-0.36, -0.16, 0.44, 0.3), 0.05, 0.3)
    wall.shade(1 + rng.normal(0, 0.012, (160, 540)))
    wall.shade(np.outer([0.85, 1.0, 1.0, 0.86], [0.7, 0.82, 0.96, 1.02, 1.0, 0.88, 0.76]))
    return wall


def _hang(wall: Panel, box: Box, picture: np.ndarray, frame: tuple[int, int, int] = WALNUT) -> None:
    left, top, right, bottom = box
    wall.shadow((left - 0.02, top - 0.01, right + 0.04, bottom + 0.045), 0.012)
    wall.fill((left - 0.025, top - 0.025, right + 0.025, bottom + 0.025), frame)
    wall.paste(box, picture)


def _shelve(wall: Panel, rng: np.random.Generator, left: float, right: float, y: float) -> None:
    wall.shadow((left, y, right + 0.02, y + 0.06), 0.014)
    wall.fill((left, y, right, y + 0.025), WALNUT)
    x = left + 0.03
    while x < right - 0.08:
        thickness, top = rng.uniform(0.022, 0.05), y - rng.uniform(0.13, 0.2)
        wall.fill((x, top, x + thickness, y), any_colour(rng))
        for band in rng.uniform(top + 0.015, y - 0.02, 2):
            wall.fill((x + 0.005, band, x + thickness - 0.005, band + 0.007), PAPER)
        x += thickness + rng.choice([0.003, 0.07], p=[0.9, 0.1])


def _desk(rng: np.random.Generator, texels_per_m: float) -> Panel:
    desk = Panel((-2.2, -1.0, 4.2, WALL_Z), DESK_Y, texels_per_m, flat=True)
    desk.fill(desk.box, (176, 128, 86))
    desk.shade(1 + rng.normal(0, 0.06, (90, 24)))
    desk.shade(np.array([[1.05], [1.05], [1.0], [0.78]]))
    for x, z, radius in [(0.02, 0.03, 0.15), (-0.6, 0.15, 0.07), (1.27, 0.15, 0.07), (0.52, 0.05, 0.045)]:
        desk.shadow((x - radius, z - 0.05, x + radius, z + 0.05), 0.02)
    desk.shadow((-0.21, -0.25, 0.23, -0.1), 0.008)
    desk.fill((-0.22, -0.24, 0.22, -0.1), (170, 173, 180))
    for z in np.arange(-0.232, -0.12, 0.032):
        for x in np.arange(-0.212, 0.2, 0.0305):
            desk.fill((x, z, x + 0.025, z + 0.025), (238, 238, 240))
    desk.ellipse((0.34, -0.16), (0.03, 0.055), (238, 238, 240))
    return desk


def _plant(rng: np.random.Generator, x: float, texels_per_m: float) -> Panel:
    plant, soil = Panel((x - 0.22, -0.12, x + 0.22, DESK_Y + 0.01), 0.12, texels_per_m), np.array([x, DESK_Y - 0.11])
    for brightness in np.linspace(0.55, 1.15, 26):
        angle, reach = -np.pi / 2 + rng.uniform(-0.62, 0.62), rng.uniform(0.07, 0.27)
        leaf = soil + reach * np.array([np.cos(angle), np.sin(angle)])
        plant.stroke([soil, leaf], 0.003, (58, 92, 52))
        plant.ellipse(leaf, (0.045, 0.017), (brightness * np.array([72, 138, 78])).tolist(), angle + rng.normal(0, 0.5))
    plant.polygon(
        [(x - 0.065, soil[1]), (x + 0.065, soil[1]), (x + 0.048, DESK_Y), (x - 0.048, DESK_Y)], (196, 108, 76)
    )
    plant.shade(np.array([[1.2, 1.2, 0.8, 0.7]]))
    return plant


def _mug(texels_per_m: float) -> Panel:
    mug, teal = Panel((0.45, DESK_Y - 0.11, 0.58, DESK_Y + 0.01), 0.03, texels_per_m), (42, 140, 138)
    angles = np.linspace(-np.pi / 2, np.pi / 2, 12)
    mug.stroke(np.column_stack([0.538 + 0.026 * np.cos(angles), DESK_Y - 0.05 + 0.026 * np.sin(angles)]), 0.009, teal)
    mug.fill((0.46, DESK_Y - 0.095, 0.54, DESK_Y), teal)
    mug.ellipse((0.5, DESK_Y), (0.04, 0.008), teal)
    mug.ellipse((0.5, DESK_Y - 0.095), (0.04, 0.008), (62, 40, 30))
    mug.shade(np.array([[1.25, 1.05, 0.75, 0.85]]))
    return mug
