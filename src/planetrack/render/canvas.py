"""The plane from the front, with a margin. There it holds still, and what changes is light or something in front.

Pictures here are *tones*: the square root of light, in which noise is about even and a shadow is a plain gain.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from planetrack.geometry.homography import homography_between, resizing
from planetrack.geometry.lens import Lens, distorted
from planetrack.geometry.picture import picture_edges
from planetrack.geometry.quad import extent, side_lengths
from planetrack.render.colour import Space
from planetrack.render.placement import Moment
from planetrack.render.warp import Warp, Window

# The plane has at most the area of a square with this side, and at least this many pixels each way.
MAX_EXTENT_PX, MIN_SIDE_PX = 280, 48
MARGIN_SHARE = 0.08
LUMA = np.array([[0.3, 0.55, 0.15]], np.float32)


@dataclass(frozen=True, eq=False)
class View:
    moment: Moment
    tone: np.ndarray  # (H, W, 3) float32.
    seen: np.ndarray  # (H, W) boolean: in the picture.

    @cached_property
    def grey(self) -> np.ndarray:
        return grey(self.tone)


class Canvas:
    def __init__(self, plane_size: tuple[int, int], margin_px: int, lens: Lens | None, space: Space) -> None:
        self.plane_size, self.margin, self.lens, self.space = plane_size, margin_px, lens, space
        self.size = plane_size[0] + 2 * margin_px, plane_size[1] + 2 * margin_px
        self.inside = np.s_[margin_px:-margin_px, margin_px:-margin_px]
        self.corners = picture_edges(plane_size) + margin_px

    @classmethod
    def like(cls, quad: np.ndarray, lens: Lens | None, space: Space) -> "Canvas":
        """With the shape that the plane has in a quad, and no more detail."""
        sides = side_lengths(quad).reshape(2, 2).mean(0)
        sides = np.clip(sides * min(MAX_EXTENT_PX / np.sqrt(sides.prod()), 1), MIN_SIDE_PX, 4 * MAX_EXTENT_PX)
        width, height = np.rint(sides).astype(int).tolist()
        return cls((width, height), max(round(MARGIN_SHARE * (width * height) ** 0.5), 8), lens, space)

    def plane(self, inset_px: int = 0) -> np.ndarray:
        """A boolean mask."""
        mask, start = np.zeros(self.size[::-1], bool), self.margin + inset_px
        mask[start:-start, start:-start] = True
        return mask

    def step_px(self, quad: np.ndarray) -> float:
        """How many of the footage's pixels one of these spans."""
        return extent(quad) / extent(self.corners)

    def warp(self, quad: np.ndarray) -> Warp:
        return Warp(homography_between(self.corners, quad), source_lens=self.lens)

    def view(self, moment: Moment) -> View:
        assert moment.image is not None
        quad, whole = moment.quad, Window(0, 0, *self.size)
        reach = 2 * self.margin * float((side_lengths(quad) / (2 * self.plane_size)).max())
        window = Window.around(distorted(self.lens, quad), reach, moment.image.shape[1::-1])
        if window is None:
            return View(moment, np.zeros((*self.size[::-1], 3), np.float32), np.zeros(self.size[::-1], bool))
        crop, shrink = window.of(moment.image)[..., :3], max(min(int(self.step_px(quad) + 0.4), *window.size), 1)
        if shrink > 1:
            crop = crop[: len(crop) // shrink * shrink, : crop.shape[1] // shrink * shrink]
            crop = cv2.resize(crop, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
        warp, crop_from_frame = self.warp(quad), resizing(1 / shrink) @ window.from_picture
        stored = warp.sample(crop, whole, crop_from_frame, border=cv2.BORDER_REPLICATE)
        seen = warp.sample(np.ones(crop.shape[:2], np.uint8), whole, crop_from_frame, interpolation=cv2.INTER_NEAREST)
        return View(moment, self.space.tone(stored), seen > 0)

    def onto(self, values: np.ndarray, quad: np.ndarray, window: Window, step_px: int = 1) -> np.ndarray:
        """A map of the canvas, over a window of the footage. A smooth one need be read only every `step_px`."""
        warp = self.warp(quad).inverse()
        if step_px == 1:
            return warp.sample(values, window, border=cv2.BORDER_REPLICATE)
        axes = ((np.arange(count := side // step_px + 1) + 0.5) * side / count - 0.5 for side in window.size)
        places = warp.points(np.stack(np.meshgrid(*axes), -1) + window.origin).astype(np.float32)
        return cv2.resize(cv2.remap(values, places, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE), window.size)


def grey(colours: np.ndarray) -> np.ndarray:
    return cv2.transform(colours, LUMA)


def blurred(values: np.ndarray, sigma_px: float) -> np.ndarray:
    side = 2 * int(2.5 * sigma_px + 0.5) + 1
    return cv2.GaussianBlur(values, (side, side), sigma_px) if side > 1 else values


def near(mask: np.ndarray, px: int) -> np.ndarray:
    return cv2.dilate(mask.astype(np.uint8), np.ones((2 * px + 1, 2 * px + 1), np.uint8)) > 0


def largest(values: np.ndarray) -> np.ndarray:
    """Of three channels. NumPy is slow along a short last axis."""
    return np.maximum(np.maximum(values[..., 0], values[..., 1]), values[..., 2])


def filled(values: np.ndarray, weights: np.ndarray, halvings: int = 0) -> np.ndarray:
    """The weighted mean nearby, from ever further off where there is no weight: pull-push. Halvings smooth it."""
    weights = weights.astype(np.float32, copy=False)
    weights = weights if values.ndim == 2 else cv2.merge([weights] * values.shape[2])
    return _pulled(values * weights, weights, halvings, 0.05 * float(weights.max()) + 1e-12)


def _pulled(sums: np.ndarray, weights: np.ndarray, halvings: int, little: float) -> np.ndarray:
    if max(sums.shape[:2]) <= 2:
        return np.broadcast_to(sums.sum((0, 1)) / (weights.sum((0, 1)) + 1e-20), sums.shape).copy()
    wider = cv2.pyrUp(_pulled(cv2.pyrDown(sums), cv2.pyrDown(weights), halvings - 1, little), dstsize=sums.shape[1::-1])
    return wider if halvings > 0 else (sums + little * wider) / (weights + little)


def pieces(mask: np.ndarray, touching: np.ndarray) -> np.ndarray:
    """Those connected parts of a mask that overlap another."""
    count, labels = cv2.connectedComponents(mask.astype(np.uint8))
    return (np.bincount(labels[touching & mask], minlength=count) > 0).take(labels.astype(np.intp))
