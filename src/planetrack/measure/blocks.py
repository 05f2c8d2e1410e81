"""The reference at one scale, cut into blocks, and the shift of each block in a frame."""

import math
from functools import cached_property

import cv2
import numpy as np

from planetrack.geometry.fit import point_constraints
from planetrack.geometry.homography import UNIT_SQUARE, local_linear, quad_from_square, warp_points
from planetrack.measure.canvas import Canvas
from planetrack.measure.filters import FLAT, band_pass, blur_kernel, levelled
from planetrack.measure.frame import Frame

# The canvas stops short of the sides, where a loose click lets the background in.
INSET = 0.015
# Blur of a sharp picture, in its own pixels.
SHARP = 0.7
# Pixels over which the noise of the band-passed view is alike.
NOISE_AREA = 6.0
# Surroundings kept around each level, for motion to blur in.
PAD = 12
# Blurs are rounded to these steps, so that frames in a row can share one comparison.
BLUR_STEP, SIGMA_STEP = 0.75, 0.4
KEPT_COMPARISONS = 6

# `quad.T @ SIDE_MEANS` has the mean of each pair of opposite sides: near enough the slope at the quad's middle.
SIDE_MEANS = UNIT_SQUARE - 0.5
_PAIRS = ((0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 2))
_QUARTER_TURN = np.array([[1], [1j]])


def _rounded_variance(variance: float) -> float:
    return math.copysign((round(math.sqrt(min(abs(variance), 9)) / SIGMA_STEP) * SIGMA_STEP) ** 2, variance)


class Level:
    """The reference on one canvas, cut into square blocks."""

    def __init__(self, reference: Frame, quad: np.ndarray, blur: np.ndarray, size: tuple[int, int], block: int) -> None:
        self.canvas, self.block = Canvas(size, (-INSET, -INSET)), block
        x, y = np.meshgrid(np.arange(size[0] // block), np.arange(size[1] // block))
        self.centres = np.column_stack([x.ravel(), y.ravel()]) * block + (block - 1) / 2
        self.room = np.minimum(self.centres + 0.5, size - self.centres - 0.5)  # To the canvas's nearest sides.
        self.plane = warp_points(self.canvas.square_from_canvas, self.centres)
        self._grey = self.canvas.padded(PAD).view(reference, quad).astype(np.float32)
        contrast = self.blocks(band_pass(self._grey[PAD:-PAD, PAD:-PAD])).std(1)
        self.textured = self.in_picture(reference, quad) & (contrast > FLAT)
        self._own_footprint, canvas_from_frame = self._footprint(quad)
        own_motion = canvas_from_frame @ blur
        self._own_kernel = blur_kernel(0, 0, 0, own_motion) if np.hypot(*own_motion) > 2 else None
        self._comparisons: dict[tuple[float, ...], Comparison] = {}

    def blocks(self, image: np.ndarray) -> np.ndarray:
        height, width = image.shape
        tiles = image.reshape(height // self.block, self.block, width // self.block, self.block)
        return tiles.swapaxes(1, 2).reshape(-1, self.block**2)

    def in_picture(self, frame: Frame, quad: np.ndarray) -> np.ndarray:
        seen = warp_points(quad_from_square(quad), self.plane)
        return frame.contains(seen, 0.6 * self.block * self.canvas.step_px(quad))

    def view(self, frame: Frame, quad: np.ndarray, reach: int = 0) -> np.ndarray:
        """A frame on this canvas, given the reference's motion blur as the reference is given the frame's."""
        if self._own_kernel is None:
            return (self.canvas.padded(reach) if reach else self.canvas).view(frame, quad)
        wider = self.canvas.padded(reach + PAD).view(frame, quad)
        return cv2.filter2D(wider, cv2.CV_32F, self._own_kernel)[PAD:-PAD, PAD:-PAD]

    def comparison(self, quad: np.ndarray, blur: np.ndarray) -> "Comparison":
        """The reference as a frame would show it at this quad, moving by `blur` pixels while exposed."""
        footprint, canvas_from_frame = self._footprint(quad)
        (xx, xy), (_, yy) = (footprint - self._own_footprint).tolist()
        motion = canvas_from_frame @ blur
        rounded = np.rint(motion / BLUR_STEP) * BLUR_STEP * (np.hypot(*motion) > 2) * np.sign(motion[0] + 1e-9)
        key = (*map(_rounded_variance, (max(xx, 0), xy, max(yy, 0))), *rounded.tolist())
        if (comparison := self._comparisons.get(key)) is None:
            comparison = self._comparison(*key)
            self._comparisons = dict([*self._comparisons.items(), (key, comparison)][-KEPT_COMPARISONS:])
        return comparison

    def _comparison(self, xx: float, xy: float, yy: float, *motion: float) -> "Comparison":
        grey: np.ndarray = self._grey
        if xx or yy or any(motion):
            limit = math.sqrt(xx * yy)
            grey = cv2.filter2D(grey, -1, blur_kernel(xx, min(max(xy, -limit), limit), yy, np.array(motion)))
        return Comparison(self, grey[PAD:-PAD, PAD:-PAD], np.array(motion))

    def _footprint(self, quad: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A frame pixel's footprint on the canvas as a covariance, and canvas offsets from frame offsets."""
        canvas_from_frame = cv2.invert(quad.T @ SIDE_MEANS @ self.canvas.square_from_canvas[:2, :2])[1]
        return SHARP**2 * canvas_from_frame @ canvas_from_frame.T, canvas_from_frame


class Comparison:
    """One level's expected look, ready to be compared with a frame."""

    def __init__(self, level: Level, expected: np.ndarray, motion: np.ndarray) -> None:
        self._level, self._expected, self._motion = level, expected, motion
        self._soften = blur_kernel(0, 0, 0, 0.85 * motion) if np.hypot(*motion) > 2.5 else None

    @cached_property
    def detail(self) -> np.ndarray:
        return band_pass(self._expected)

    @cached_property
    def levelled(self) -> np.ndarray:
        return levelled(self.detail)

    @cached_property
    def _blocks(self) -> tuple[np.ndarray, ...]:
        """For each block: its look and two slopes, and what the least-squares shift needs of them."""
        level = self._level
        look = self.detail if self._soften is None else band_pass(self._expected, self._soften)
        slopes = (cv2.Sobel(look, -1, dx, 1 - dx, ksize=1, scale=0.5) for dx in (1, 0))
        basis = np.stack([level.blocks(image) for image in (look, *slopes)], axis=1)
        energy, x, y, xx, xy, yy = (np.vecdot(basis[:, i], basis[:, j]).astype(float) for i, j in _PAIRS)
        energy += 1e-3
        # A shift is read from the part of the slopes that a change of gain cannot mimic.
        xx, xy, yy = xx - x * x / energy, xy - x * y / energy, yy - y * y / energy
        # The two directions in which a block is told best and worst, as complex numbers.
        axes = np.exp(0.5j * np.arctan2(2 * xy, xx - yy)) * _QUARTER_TURN
        gain_like = (axes.real * x + axes.imag * y) / energy
        strengths = np.hypot(xy, (xx - yy) / 2) * [[1], [-1]] + (xx + yy) * 0.505 + 1e-3
        least = 0.03**2 + np.square(0.02 * (axes.real * self._motion[0] + axes.imag * self._motion[1]))
        # Motion mixes the surroundings into the outer blocks, and those may have changed.
        mixed = np.clip((np.abs(self._motion) / 2 - level.room) / level.block + 0.5, 0, 1).max(1)
        return basis, energy, axes, gain_like, strengths, least, 1 + 2 * mixed

    def measure(self, frame: Frame, quad: np.ndarray, usable: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Two constraints for each usable block that matches at all, and how well those correlate once shifted."""
        level, (basis, energy, axes, gain_like, strengths, least, doubt) = self._level, self._blocks
        seen = level.blocks(band_pass(level.view(frame, quad), self._soften))
        look, x, y = np.vecdot(basis, seen[:, None]).T
        total = np.vecdot(seen, seen) + 1e-3
        gain = np.sqrt(total / energy)
        along = axes.real * x + axes.imag * y - gain_like * look
        alike, by_shift = np.square(np.maximum(look, 0)) / energy, along * along / strengths
        # Unrelated blocks can be explained by slopes alone, so a shift may explain no more than the look itself does.
        correlation = np.sqrt(np.minimum((alike + np.minimum(by_shift[0] + by_shift[1], alike)) / total, 1))
        weight = np.minimum(np.maximum(correlation - 0.55, 0) / 0.33, 1) * usable
        log_gain = np.log(gain)
        used = np.flatnonzero((weight > 0) & (np.abs(log_gain - weight @ log_gain / (weight.sum() + 1e-9)) < 1.1))
        sigma = np.sqrt(NOISE_AREA / level.block**2 * energy * (1.002 - correlation**2) / strengths + least) * doubt
        shifts = np.minimum(np.maximum(-along / (gain * strengths), -3), 3) * axes
        places = level.centres[used] + (shifts[0] + shifts[1])[used, None].view(float)
        frame_from_canvas = level.canvas.frame_from_canvas(quad)
        points = warp_points(frame_from_canvas, places)
        directions = np.ascontiguousarray((axes / sigma).T[used])[..., None].view(float)
        directions = directions @ local_linear(cv2.invert(frame_from_canvas)[1], points)
        return point_constraints(level.plane[used], points, directions, weight[used]), correlation[used]
