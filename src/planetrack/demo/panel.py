"""Painted rectangles standing in a room. Lengths are metres: x right, y down, z away from the camera."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike

from planetrack.demo.film import project, scaling

Colour = Sequence[float]
Box = tuple[float, float, float, float]  # Left, top, right, bottom.

SUBPIXEL_BITS = 4


class Panel:
    """A premultiplied RGBA texture over `box`, painted in the room's own coordinates.

    An upright panel spans x and y, at z = `offset`. A flat one spans x and z, at y = `offset`.
    """

    def __init__(self, box: Box, offset: float, texels_per_m: float, *, flat: bool = False) -> None:
        left, top, right, bottom = self.box = box
        self.texels_per_m = texels_per_m
        self.image = np.zeros((round((bottom - top) * texels_per_m), round((right - left) * texels_per_m), 4), np.uint8)
        self._texel_from_plane = scaling(texels_per_m, -0.5) @ scaling(1, (-left, -top))
        rows = [[1, 0, 0], [0, 0, offset], [0, 1, 0]] if flat else [[1, 0, 0], [0, 1, 0], [0, 0, offset]]
        self.room_from_texel = np.array([*rows, [0, 0, 1]]) @ np.linalg.inv(self._texel_from_plane)

    def edges(self, box: Box) -> np.ndarray:
        """The (4, 2) outer corners, in texels, of the whole texels that `region` gives for a box."""
        (left, top), (right, bottom) = self._whole_texels(box) - 0.5
        return np.array([[left, top], [right, top], [right, bottom], [left, bottom]])

    def region(self, box: Box) -> np.ndarray:
        """A view of the texels in a box."""
        (left, top), (right, bottom) = self._whole_texels(box)
        return self.image[top:bottom, left:right]

    def fill(self, box: Box, colour: Colour) -> None:
        self.region(box)[:] = (*colour, 255)

    def paste(self, box: Box, picture: np.ndarray) -> None:
        """Stretch an RGB picture over a box."""
        region = self.region(box)
        region[:] = cv2.cvtColor(cv2.resize(picture, region.shape[1::-1]), cv2.COLOR_RGB2RGBA)

    def polygon(self, points: ArrayLike, colour: Colour) -> None:
        cv2.fillPoly(self.image, [self._fixed_point(points)], (*colour, 255), cv2.LINE_AA, SUBPIXEL_BITS)

    def stroke(self, points: ArrayLike, width: float, colour: Colour) -> None:
        """A line with round ends."""
        texels = max(1, round(width * self.texels_per_m))
        cv2.polylines(
            self.image, [self._fixed_point(points)], False, (*colour, 255), texels, cv2.LINE_AA, SUBPIXEL_BITS
        )

    def ellipse(self, centre: ArrayLike, radii: ArrayLike, colour: Colour, turn_rad: float = 0.0) -> None:
        angles = np.linspace(0, 2 * np.pi, 48)
        cos, sin = np.cos(turn_rad), np.sin(turn_rad)
        rim = np.column_stack([np.cos(angles), np.sin(angles)]) * radii
        self.polygon(rim @ np.array([[cos, sin], [-sin, cos]]) + centre, colour)

    def shade(self, gain: np.ndarray) -> None:
        """Multiply the colours by a coarse map of any size, stretched over the panel."""
        smooth = cv2.resize(gain.astype(np.float32), self.image.shape[1::-1], interpolation=cv2.INTER_CUBIC)
        self.image[..., :3] = np.clip(self.image[..., :3] * smooth[..., None], 0, self.image[..., 3:])

    def shadow(self, box: Box, blur: float, strength: float = 0.4) -> None:
        """Darken a box, softly."""
        left, top, right, bottom = box
        region = self.region((left - 3 * blur, top - 3 * blur, right + 3 * blur, bottom + 3 * blur))
        mask, margin = np.zeros(region.shape[:2], np.float32), max(1, round(3 * blur * self.texels_per_m))
        mask[margin:-margin, margin:-margin] = strength
        region[..., :3] = region[..., :3] * (1 - cv2.GaussianBlur(mask, (0, 0), margin / 3))[..., None]

    def _whole_texels(self, box: Box) -> np.ndarray:
        corners = project(self._texel_from_plane, np.reshape(box, (2, 2)))
        return np.clip(np.round(corners + 0.5), 0, self.image.shape[1::-1]).astype(int)

    def _fixed_point(self, points: ArrayLike) -> np.ndarray:
        return np.round(project(self._texel_from_plane, points) * 2**SUBPIXEL_BITS).astype(np.int32)
