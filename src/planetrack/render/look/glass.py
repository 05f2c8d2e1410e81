"""Reflections on a playing screen. Its picture hides them, but the same glass runs on over the dark bezel."""

from collections.abc import Sequence

import cv2
import numpy as np

from planetrack.geometry.quad import NEXT
from planetrack.render.canvas import Canvas, View, blurred, largest

# The bezel is read at these depths outside the plane, as shares of its mean side, and at so many places along a side.
DEPTHS, PLACES_PER_SIDE = (0.012, 0.018, 0.024), 32
# Anything brighter than the bezel that spans fewer places than this is a label, a button or a finger.
MIN_SPAN = 9
MAP_SIDE, MIN_SIDE_PX = 16, 200


class Glass:
    """Spreads the bezel's light over the screen, scaled so that it never exceeds what the screen was seen to show.

    Args:
        views: Samples from all through the shot.
        max_tone: Where the bezel is brighter than this, it is covered or is no bezel.
    """

    def __init__(self, canvas: Canvas, views: Sequence[View], max_tone: float) -> None:
        self._max_tone = max_tone
        side, outwards = float(np.mean(canvas.plane_size)), np.sign(canvas.corners - canvas.corners.mean(0))
        rings = canvas.corners + max(side, MIN_SIDE_PX) * np.reshape(DEPTHS, (-1, 1, 1)) * outwards
        places = np.linspace(rings, rings[:, NEXT], PLACES_PER_SIDE, endpoint=False, axis=2, dtype=np.float32)
        self._places = places.reshape(len(DEPTHS), -1, 2)
        cells = np.stack(np.meshgrid(*((np.arange(MAP_SIDE) + 0.5) * side / MAP_SIDE for side in canvas.size)), -1)
        distances = np.linalg.norm(cells[..., None, :] - self._places[0], axis=-1) / side
        self._weights = (1 / (distances**2 + 0.003) ** 1.5).astype(np.float32)  # (MAP_SIDE, MAP_SIDE, places).

        self._scale, plane, ratios = 1.0, canvas.plane(3), []
        for view in views:
            if (where := (plane & view.seen)[::2, ::2]).any():
                light = blurred(view.tone, 1)[::2, ::2] ** 2
                ratio = (light / (cv2.resize(self.glare(view), light.shape[1::-1]) + 1e-6))[where]
                # Compression can empty one channel of a small vivid detail, so that needs more pixels to count.
                ratios += [np.quantile(largest(ratio), 0.005), np.quantile(ratio, 0.02, axis=0).min()]
        self._scale = min(float(np.min(ratios, initial=1)), 1)

    def glare(self, view: View) -> np.ndarray:
        """(MAP_SIDE, MAP_SIDE, 3) light, over the whole canvas."""
        tones = cv2.remap(view.tone, self._places, None, cv2.INTER_LINEAR).min(0)
        wrapped = np.pad(tones, ((MIN_SPAN, MIN_SPAN), (0, 0)), "wrap")
        tones = cv2.morphologyEx(wrapped, cv2.MORPH_OPEN, np.ones((MIN_SPAN, 1), np.uint8))[MIN_SPAN:-MIN_SPAN]
        seen = cv2.remap(view.seen.view(np.uint8), self._places[-1:], None, cv2.INTER_NEAREST)[0]
        weights = self._weights * (seen * np.clip(4 * (1 - largest(tones) / self._max_tone), 0, 1))
        light = weights @ (tones * tones) / (weights.sum(-1, keepdims=True) + 1e-3)
        return self._scale * light
