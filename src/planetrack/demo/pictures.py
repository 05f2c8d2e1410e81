"""Drawings for screens and posters: RGB pictures made from a random generator."""

import cv2
import numpy as np

from planetrack.demo.panel import Panel

PALETTE = [
    (231, 111, 81),
    (244, 162, 97),
    (233, 196, 106),
    (42, 157, 143),
    (38, 70, 83),
    (142, 68, 102),
    (94, 129, 172),
]
PAPER = (240, 234, 220)
# The top of the sky, the horizon and the nearest ridge, at sunset and by day.
SUNSET = np.array([(86, 74, 160), (255, 176, 104), (92, 52, 104)])
DAY = np.array([(44, 128, 214), (206, 236, 244), (32, 112, 104)])
RIDGES = 4


def any_colour(rng: np.random.Generator) -> list[float]:
    return (np.array(PALETTE[rng.integers(len(PALETTE))]) * rng.uniform(0.75, 1.04)).tolist()


def collage(rng: np.random.Generator, size: tuple[int, int]) -> np.ndarray:
    """Overlapping shapes, from large to small, so that it has detail at every scale."""
    aspect = size[0] / size[1]
    sheet = Panel((0, 0, aspect, 1), 0, size[1])
    sheet.fill(sheet.box, PAPER)
    for radius in np.geomspace(0.3, 0.012, 170):
        centre, colour = rng.random(2) * (aspect, 1), any_colour(rng) if rng.random() < 0.8 else PAPER
        match rng.integers(3):
            case 0:
                sheet.ellipse(centre, (radius / 1.5, radius / 1.5), colour)
            case 1:
                sheet.polygon(centre + rng.normal(0, radius, (3, 2)), colour)
            case _:
                sheet.stroke(centre + rng.normal(0, radius, (2, 2)), radius / 4, colour)
    return cv2.cvtColor(sheet.image, cv2.COLOR_RGBA2RGB)


def landscape(seed: int, time_s: float, size: tuple[int, int], colours: np.ndarray) -> np.ndarray:
    """Ridges that slide past at different speeds, under a moving sun."""
    rng, aspect = np.random.default_rng(seed), size[0] / size[1]
    zenith, horizon, ground = colours
    view = Panel((0, 0, aspect, 1), 0, size[1])
    view.paste(view.box, np.array([[zenith], [(zenith + horizon) / 2], [horizon], [horizon], [horizon]], np.uint8))
    view.ellipse(
        (aspect * (0.62 + 0.2 * np.sin(0.7 * time_s)), 0.3 + 0.05 * np.cos(time_s)), (0.1, 0.1), (255, 244, 214)
    )
    x, waves = np.linspace(0, aspect, 160), 2.2 * 1.9 ** np.arange(5)[:, None]
    for ridge in range(1, RIDGES + 1):
        nearness = ridge / RIDGES
        phases = waves * (x + 0.55 * nearness * time_s) + rng.uniform(0, 2 * np.pi, waves.shape)
        y = 0.26 + 0.46 * nearness + (0.26 / waves * np.abs(np.sin(phases / 2)) * 1.3).sum(0) - 0.08
        colour = horizon + (ground - horizon) * (0.15 + 0.85 * nearness)
        view.polygon([(0, 1), *np.column_stack([x, y]), (aspect, 1)], colour.tolist())
    return cv2.cvtColor(view.image, cv2.COLOR_RGBA2RGB)


def title_card(size: tuple[int, int]) -> np.ndarray:
    """Something to put on the screen: our name inside a pinned quad, on a grid."""
    aspect = size[0] / size[1]
    card, mint = Panel((0, 0, aspect, 1), 0, size[1]), (96, 240, 176)
    card.paste(card.box, np.array([[(16, 62, 122), (18, 104, 150)], [(14, 88, 140), (22, 150, 156)]], np.uint8))
    for x in np.arange(1, 16) * aspect / 16:
        card.stroke([(x, 0), (x, 1)], 0.003, (58, 132, 176))
    for y in np.arange(1, 9) / 9:
        card.stroke([(0, y), (aspect, y)], 0.003, (58, 132, 176))
    corners = np.array([(1, 2), (15, 2), (15, 7), (1, 7)]) * (aspect / 16, 1 / 9)
    card.stroke([*corners, corners[0]], 0.009, mint)
    for corner in corners:
        card.ellipse(corner, (0.03, 0.03), mint)
    image, font, scale = cv2.cvtColor(card.image, cv2.COLOR_RGBA2RGB), cv2.FONT_HERSHEY_SIMPLEX, size[1] / 125
    (width, height), _ = cv2.getTextSize("planetrack", font, scale, size[1] // 60)
    origin = ((size[0] - width) // 2, round(size[1] / 2 + 0.3 * height))
    cv2.putText(image, "planetrack", origin, font, scale, (255, 255, 255), size[1] // 60, cv2.LINE_AA)
    return image
