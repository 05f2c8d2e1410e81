"""A track at a glance: its confidence and its corners' paths over time."""

import cv2
import numpy as np

from planetrack.render.kinds.overlay import COLOURS, FONT, draw_lines
from planetrack.shot.track import Track
from planetrack.trackers.base import Status

SIZE = (1400, 900)
LEFT, RIGHT = 80, 1370
# Each panel's top and bottom.
CONFIDENCE, ACROSS, DOWN = (90, 220), (280, 530), (590, 840)
BACKGROUND, PANEL, GRID, TEXT = (24, 25, 29), (34, 36, 41), (58, 61, 68), (214, 217, 223)
# Okabe and Ito's, which colour-blind eyes can tell apart.
CORNER_COLOURS = [(86, 180, 233), (240, 228, 66), (204, 121, 167), (235, 235, 235)]
Colour = tuple[int, int, int]


def plot_track(track: Track) -> np.ndarray:
    """An (H, W, 3) uint8 RGB picture. Coarse and lost frames are shaded."""
    image = np.full((*SIZE[::-1], 3), BACKGROUND, np.uint8)
    name = track.name.encode("ascii", "replace").decode()[:40]  # OpenCV's font may have no other letters.
    x = _text(image, f"{name}: frames {track.frames[0]} to {track.frames[-1]}", (LEFT, 40), TEXT, 0.7)
    for status in Status:
        x = _text(image, f"{track.count(status)} {status}", (x + 30, 40), COLOURS[status], 0.6)
    x = RIGHT - 340
    for number, colour in enumerate(CORNER_COLOURS, 1):
        x = _text(image, f"corner {number}", (x, ACROSS[0] - 12), colour) + 20

    _panel(image, track, CONFIDENCE, "confidence", track.confidences[:, None], (-0.05, 1.05), [TEXT])
    for rows, title, values in zip((ACROSS, DOWN), ("x, px", "y, px"), np.moveaxis(track.corners, -1, 0), strict=True):
        found = values[np.isfinite(values)]
        low, high = (found.min(), found.max()) if found.size else (0, 1)
        room = 0.05 * (high - low) + 1
        _panel(image, track, rows, title, values, (low - room, high + room), CORNER_COLOURS)
    _text(image, "frame", (RIGHT - 44, DOWN[1] + 44), TEXT)
    return image


def _panel(
    image: np.ndarray,
    track: Track,
    rows: tuple[int, int],
    title: str,
    values: np.ndarray,
    limits: tuple[float, float],
    colours: list[Colour],
) -> None:
    """`values` has a row for each frame and a column for each line."""
    (top, bottom), frames = rows, track.frames
    span = (frames[0] - 0.5, frames[-1] + 0.5)
    image[top:bottom, LEFT:RIGHT] = PANEL
    for status in (Status.COARSE, Status.LOST):
        shade = 0.75 * np.array(PANEL) + 0.25 * np.array(COLOURS[status])
        for frame in (result.frame for result in track if result.status is status):
            start, end = np.interp([frame - 0.5, frame + 0.5], span, (LEFT, RIGHT))
            image[top:bottom, int(start) : max(int(end), int(start) + 1)] = shade
    for tick in _ticks(span, 12, smallest=1):
        x = round(float(np.interp(tick, span, (LEFT, RIGHT))))
        image[top:bottom, x] = GRID
        _text(image, f"{tick:z.0f}", (x - 4 * len(f"{tick:z.0f}"), bottom + 20), TEXT)
    for tick in _ticks(limits, (bottom - top) // 40):
        y = round(float(np.interp(tick, limits, (bottom, top))))
        image[y, LEFT:RIGHT] = GRID
        _text(image, f"{tick:zg}", (LEFT - 10 - 9 * len(f"{tick:zg}"), y + 5), TEXT)
    _text(image, title, (LEFT, top - 12), TEXT)
    for column, colour in zip(values.T, colours, strict=True):
        points = np.column_stack([np.interp(frames, span, (LEFT, RIGHT)), np.interp(column, limits, (bottom, top))])
        # Each frame is joined to the next, or else to itself, so that a lone frame shows as a dot.
        following = np.vstack([points[1:], points[-1:]])
        pieces = np.stack([points, np.where(np.isfinite(following).all(1, keepdims=True), following, points)], axis=1)
        draw_lines(image, pieces[np.isfinite(column)], colour, 2)


def _ticks(limits: tuple[float, float], most: int, smallest: float = 0.0) -> np.ndarray:
    rough = max((limits[1] - limits[0]) / most, smallest)
    step = next(step for step in 10 ** np.floor(np.log10(rough)) * np.array([1, 2, 5, 10]) if step >= rough)
    return step * np.arange(np.ceil(limits[0] / step), np.floor(limits[1] / step) + 1)


def _text(image: np.ndarray, words: str, origin: tuple[int, int], colour: Colour, scale: float = 0.5) -> int:
    """Returns where the words end."""
    cv2.putText(image, words, origin, FONT, scale, colour, 1, cv2.LINE_AA)
    return origin[0] + cv2.getTextSize(words, FONT, scale, 1)[0][0]
