"""The frame, bezel or rim around a target: a strip of one colour beside all four sides.

The sides are chosen together, so one that barely shows, such as a black picture's in its bezel, follows the others.
"""

from dataclasses import dataclass

import numpy as np

from planetrack.geometry.ranks import median
from planetrack.measure.outline.edges import LEAN_SHARE, SAMPLES
from planetrack.measure.outline.strips import Curves, Strips, nearness

MIN_WIDTH_STEPS = 3
# Brightness and hue by which a bezel may differ from itself along one side, and from one side to another.
ALONG_A_SIDE, BETWEEN_SIDES = np.array([8.0, 5.0, 5.0]), np.array([30.0, 9.0, 9.0])
# How much more it may, as a share of the colour itself.
SHADING = np.array([0.04, 0.15, 0.15])
# Share of the contrast beside a bezel that seeps into it.
SEEPAGE = 0.12
# What a strip of the frame's colour is worth with no edge to it, beside 1 for each bold edge.
PLAIN_WORTH = 0.2
# The strongest strips that are each tried as the model for the other sides.
MODELS = 12


@dataclass(frozen=True, eq=False)
class Bezel:
    """One for each side."""

    curves: Curves  # The edge that is nearer the user's side.
    width: np.ndarray  # (4,) steps to the other edge; positive outward.
    worth: np.ndarray  # (4,)
    shown: np.ndarray  # (4,) how much of its fainter edge shows.


def likeliest_bezel(strips: Strips, lines: Curves) -> Bezel:
    """The four strips, each with one of these lines as an edge, that make the best frame."""
    apart = np.r_[-strips.reach : 1 - MIN_WIDTH_STEPS, MIN_WIDTH_STEPS : strips.reach + 1].astype(float)
    even, colour = _evenness(strips, lines, apart)
    own, _ = strips.edge_at(lines, np.zeros(1))
    other, misses = strips.edge_at(lines, apart)
    own, other, misses = (strips.mean(lines.side, even * each) for each in (own, other, other * misses))
    widths = apart + misses / (other + 0.05)
    # A grainy surface has edges everywhere, whereas a frame has none within it.
    within = (apart[:, None] * apart > 0) & (np.abs(apart[:, None]) <= np.abs(apart) - MIN_WIDTH_STEPS)
    other = np.maximum(other - 0.5 * other @ (within / np.maximum(within.sum(0), 1)), 0)
    worth = own + other + PLAIN_WORTH * strips.mean(lines.side, even)
    # Each strip twice: the user meant this line, or the other edge.
    meant = np.stack([np.zeros_like(widths), widths])
    curves = (lines.steps[:, None] + meant[..., None]).reshape(-1, SAMPLES)
    side, colour, worth, shown = (
        np.concatenate([each, each]).reshape(-1, *each.shape[2:])
        for each in (lines.side[:, None].repeat(len(apart), 1), colour, worth, np.minimum(own, other))
    )
    # The inside of a plain surface is as even as any frame, so a second edge counts twice more.
    width, worth = np.stack([widths, -widths]).ravel(), (worth + 2 * shown) * nearness(curves)
    models = np.concatenate([np.argsort(-worth * (side == each))[: MODELS // 4] for each in range(4)])
    scores = worth * _kinship(colour, width, side, strips.step_depth, models) * (side == np.arange(4)[:, None, None])
    best = scores[:, scores.max(2).sum(0).argmax()]
    rows = best.argmax(1)
    return Bezel(Curves(np.arange(4), curves[rows]), width[rows], best.max(1), shown[rows])


def _evenness(strips: Strips, lines: Curves, apart: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For the strip from each line to each distance: how far each sample has its colour, and that colour."""
    middle = strips.colours_at(lines, apart / 2)
    # Light may change steadily along a side.
    halves = median(middle.reshape(*middle.shape[:2], 2, -1, 3), 3)[:, :, :, None]
    colour = halves.mean((2, 3))
    slack = ALONG_A_SIDE + SHADING * np.abs(colour[:, :, None])
    slope = np.clip(halves[:, :, 1] - halves[:, :, 0], -3 * slack, 3 * slack)
    expected = colour[:, :, None] + slope * LEAN_SHARE[:, None]
    inset = np.sign(apart) * np.minimum(np.abs(apart) / 2, 2.0)
    beyond = (np.abs(strips.colours_at(lines, at) - expected) for at in (-inset, apart + inset))
    tolerance = slack + SEEPAGE * sum(beyond) * np.minimum(4 / np.abs(apart), 1)[:, None, None]
    places = (inset, apart / 4 + inset / 2, apart * 3 / 4 - inset / 2, apart - inset)
    colours = (middle, *(strips.colours_at(lines, at) for at in places))
    off = np.max([np.square((each - expected) / tolerance) @ np.ones(3) for each in colours], axis=0)
    return 1 / (1 + np.square(off / 2)), colour


def _kinship(
    colour: np.ndarray, width: np.ndarray, side: np.ndarray, step_depth: np.ndarray, models: np.ndarray
) -> np.ndarray:
    """(models, N) how well each strip would continue each model's frame, 0 to 1."""
    off = np.square((colour - colour[models, None]) / (BETWEEN_SIDES + SHADING * np.abs(colour))).sum(2)
    # A monitor has a chin, and a phone a forehead too, so a clear strip may be of any width.
    wider = np.log(np.abs(width) / np.abs(width[models, None]))
    return (0.45 + 0.55 / (1 + np.square(wider / 0.3))) / (1 + np.square(off / 1.5)) * (width * width[models, None] > 0)
