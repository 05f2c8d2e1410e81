"""The frame, bezel or rim around a target: a strip of one colour beside all four sides.

The sides are chosen together, so one that barely shows, such as a black picture's in its bezel, follows the others.
"""

import math
from dataclasses import dataclass

import numpy as np

from planetrack.measure.outline.edges import LEAN_SHARE, SAMPLES
from planetrack.measure.outline.strips import Curves, Strips, level_at, nearness
from planetrack.support.compiled import compiled, compiled_inner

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
    even, colour = _evenness(strips.profiles, lines.side, lines.steps, apart)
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


@compiled
def _evenness(profiles: np.ndarray, side: np.ndarray, lines: np.ndarray, apart: np.ndarray) -> tuple[np.ndarray, ...]:
    """For the strip from each line to each distance: how far each sample has its colour, and that colour."""
    even, colour = np.empty((len(side), len(apart), SAMPLES)), np.empty((len(side), len(apart), 3))
    middle = np.empty(SAMPLES)
    for n in range(len(side)):
        for k, width in enumerate(apart):
            inset, off = math.copysign(min(abs(width) / 2, 2.0), width), np.zeros((SAMPLES, 5))
            places = width / 2, inset, width / 4 + inset / 2, width * 3 / 4 - inset / 2, width - inset
            for channel in range(3):
                for sample in range(SAMPLES):
                    middle[sample] = level_at(profiles, side[n], sample, lines[n, sample] + width / 2, channel)
                # Light may change steadily along a side.
                first, second = _median(middle[: SAMPLES // 2]), _median(middle[SAMPLES // 2 :])
                level = colour[n, k, channel] = (first + second) / 2
                slack = ALONG_A_SIDE[channel] + SHADING[channel] * abs(level)
                slope = min(max(second - first, -3 * slack), 3 * slack)
                for sample in range(SAMPLES):
                    line, expected, beyond = lines[n, sample], level + slope * LEAN_SHARE[sample], 0.0
                    for at in (-inset, width + inset):
                        beyond += abs(level_at(profiles, side[n], sample, line + at, channel) - expected)
                    tolerance = slack + SEEPAGE * beyond * min(4 / abs(width), 1.0)
                    for index, at in enumerate(places):
                        seen = level_at(profiles, side[n], sample, line + at, channel)
                        off[sample, index] += ((seen - expected) / tolerance) ** 2
            for sample in range(SAMPLES):
                worst = max(off[sample, 0], off[sample, 1], off[sample, 2], off[sample, 3], off[sample, 4])
                even[n, k, sample] = 1 / (1 + (worst / 2) ** 2)
    return even, colour


@compiled_inner
def _median(values: np.ndarray) -> float:
    """Of an even number of values, which are sorted in place."""
    for i in range(len(values)):
        for j in range(i, 0, -1):
            values[j - 1], values[j] = min(values[j - 1], values[j]), max(values[j - 1], values[j])
    return (values[len(values) // 2 - 1] + values[len(values) // 2]) / 2


def _kinship(
    colour: np.ndarray, width: np.ndarray, side: np.ndarray, step_depth: np.ndarray, models: np.ndarray
) -> np.ndarray:
    """(models, N) how well each strip would continue each model's frame, 0 to 1."""
    off = np.square((colour - colour[models, None]) / (BETWEEN_SIDES + SHADING * np.abs(colour))).sum(2)
    # A monitor has a chin, and a phone a forehead too, so a clear strip may be of any width.
    wider = np.log(np.abs(width) / np.abs(width[models, None]))
    return (0.45 + 0.55 / (1 + np.square(wider / 0.3))) / (1 + np.square(off / 1.5)) * (width * width[models, None] > 0)
