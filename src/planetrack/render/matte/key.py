"""Keying a green or blue screen by colour difference, in linear light."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from planetrack.render.canvas import Canvas, View, blurred, filled, largest, near, pieces
from planetrack.render.matte.outline import centred_on_a_side
from planetrack.render.warp import Window
from planetrack.support.errors import InputError

# Weights of red, green and blue. Each difference is 0 for greys, and as near to 0 as it can be for skin.
DIFFERENCES = {"green": np.array([[-0.35, 1, -0.65]], np.float32), "blue": np.array([[0, -1, 1]], np.float32)}
CHANNELS = {"green": 1, "blue": 2}
# A pure pixel's key channel has this many times the light of the others, and at least this much.
MIN_DOMINANCE, MIN_LIGHT = 2.2, 0.03
MIN_PURE_SHARE = 0.7
# Half the interquartile range of a screen's difference, over its median. A lawn or a picture of the sky has more.
MAX_SPREAD = 0.3
# Shares of the plane, for one tracking marker and for all of them. A sign's lettering covers more.
MAX_MARKER_SHARE, MAX_MARKED_SHARE = 0.02, 0.06
# Shares of the screen's difference: under the first is spill and noise, and over the second is screen.
CLIP = (0.04, 0.94)


def key_colour_of(views: Sequence[View], canvas: Canvas) -> str | None:
    """The plane's colour, if it is a green or a blue screen."""
    for name, channel in CHANNELS.items():
        votes = []
        for view in views:
            light, shown = view.tone[canvas.inside][::2, ::2] ** 2, view.seen[canvas.inside][::2, ::2]
            own = light[..., channel]
            pure = shown & (own > MIN_DOMINANCE * np.delete(light, channel, -1).max(-1)) & (own > MIN_LIGHT)
            if pure.sum() <= MIN_PURE_SHARE * shown.sum():
                votes.append(False)
                continue
            low, middle, high = np.quantile(cv2.transform(light, DIFFERENCES[name])[pure], (0.25, 0.5, 0.75))
            lettering = ~pure & shown & ~pieces(~pure, _border(pure.shape))
            votes.append(high - low < 2 * MAX_SPREAD * middle and lettering.mean() < MAX_MARKED_SHARE)
        if np.mean(votes) > 0.5:
            return name
    return None


@dataclass(frozen=True, eq=False)
class Keyed:
    """`screen` and `front` are over a window of the footage. `shading` and `reflection` are on the canvas."""

    screen: np.ndarray  # How much of each pixel is screen.
    front: np.ndarray  # The light of the rest, without the screen's: premultiplied.
    shading: np.ndarray
    reflection: np.ndarray


class Key:
    def __init__(self, colour: str, usual: View, canvas: Canvas) -> None:
        self._canvas, self._weights, self._plane = canvas, DIFFERENCES[colour], canvas.plane()
        self._others = np.array([[channel != CHANNELS[colour] for channel in range(3)]], np.float32) / 2
        light, shown = usual.tone**2, self._plane & usual.seen
        difference = cv2.transform(light, self._weights)
        self._level = float(np.quantile(difference[shown], 0.7)) if shown.any() else 0.0
        if self._level < MIN_LIGHT / 3:
            raise InputError(f"the plane is not {colour}: choose another --surface")
        self._colour = np.median(light[shown & (difference >= self._level)], axis=0)
        self._floor = float(
            np.quantile(cv2.transform(light, self._others)[shown & (difference > self._level / 2)], 0.2)
        )
        self._marks = near(np.pad(self._markers(light, difference), canvas.margin), 2)

    def _markers(self, light: np.ndarray, difference: np.ndarray) -> np.ndarray:
        """A mask of the plane: small patches that are not screen, and are neither at the border nor a notch."""
        inside, surround = self._canvas.inside, cv2.dilate(blurred(difference, 1), np.ones((15, 15), np.uint8))
        odd = (difference < np.maximum(0.75 * surround, self._level / 3))[inside]
        notch = centred_on_a_side(odd & (largest(light[inside]) < self._level / 4))
        marks = odd & ~pieces(odd, _border(odd.shape) | notch)
        labels = cv2.connectedComponents(marks.astype(np.uint8))[1]
        return marks & (np.bincount(labels.ravel()) < MAX_MARKER_SHARE * marks.size)[labels]

    def pull(self, view: View, light: np.ndarray, window: Window) -> Keyed:
        """`light` is (H, W, 3) linear RGB over the window."""
        canvas, quad, flat = self._canvas, view.moment.quad, view.tone**2
        # The screen's own colour at each place, from where it is clear in this very frame.
        difference = cv2.transform(flat, self._weights)
        pure = (difference > 0.7 * self._level / self._colour.max() * largest(flat)) & view.seen & self._plane
        pure &= difference > 0.6 * cv2.dilate(difference, np.ones((9, 9), np.uint8))
        pure = ~near(~pure | self._marks | (difference < self._level / 10), 3)
        colour = filled(flat, pure, 2) if pure.any() else np.broadcast_to(self._colour, flat.shape).copy()
        strength = np.maximum(cv2.transform(colour, self._weights), 1e-4) / self._level
        reflection = np.maximum(cv2.transform(colour, self._others) - 1.25 * self._floor * strength - 0.003, 0)

        colour = canvas.onto(colour, quad, window)
        raw = np.clip(
            cv2.transform(light, self._weights) / np.maximum(cv2.transform(colour, self._weights), 1e-4), 0, 1
        )
        front = np.maximum(light - colour * cv2.merge([raw] * 3), 0)
        if self._marks.any():
            marked = canvas.onto(self._marks.astype(np.float32), quad, window)
            around = filled(raw, marked == 0)
            # A marker that is behind a finger needs no removing.
            removed = marked * np.clip((around - 0.3) / 0.4, 0, 1)
            raw += removed * np.maximum(around - raw, 0)
            front *= cv2.merge([1 - removed] * 3)
        screen = np.clip((raw - CLIP[0]) / (CLIP[1] - CLIP[0]), 0, 1)
        screen[(blurred(raw, 1.5) > 0.92) & (raw > 0.75)] = 1  # Grain must not make holes.
        front *= cv2.merge([(1 - screen) / np.maximum(1 - raw, 0.02)] * 3)
        return Keyed(screen, front, cv2.merge([np.sqrt(strength)] * 3), cv2.merge([reflection] * 3))


def _border(shape: tuple[int, ...]) -> np.ndarray:
    return np.pad(np.zeros(np.subtract(shape, 2), bool), 1, constant_values=True)
