"""Sub-pixel alignment of the target's own picture, block by block, from coarse to fine.

Every frame is compared with the reference frame, so nothing drifts. The reference is first blurred to look as it
would at this distance and speed.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np

from planetrack.evidence.canvas import Canvas
from planetrack.evidence.frame import Frame
from planetrack.geometry.fit import Belief, Constraints, Fit, fit_quad
from planetrack.geometry.homography import UNIT_SQUARE, local_linear, quad_from_square, warp_points
from planetrack.geometry.quad import corner_error, is_view_of, signed_area

FINEST_PIXELS = 256**2
# The canvas stops short of the sides, where a loose click lets the background in.
INSET = 0.015
# A level is no use once motion smears it over this many of its pixels.
MAX_SMEAR = 17.0
# Band-passed grey levels under which a block is flat.
FLAT = 0.35
# Blur of a sharp picture, in its own pixels.
SHARP = 0.7
# Pixels over which the noise of the band-passed view is alike.
NOISE_AREA = 6.0
# Surroundings kept around each level, for motion to smear in.
PAD = 12
STREAK_STEP = 0.75
# Too short a streak locks onto one end of the real one, whereas too long a one only costs a little detail.
STREAK_SLACK = 1.3

_SIDE_MEANS = UNIT_SQUARE - 0.5
_PAIRS = ((0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 2))
_QUARTER_TURN = np.array([[1], [1j]])


@dataclass(frozen=True, eq=False)
class TextureMatch:
    rows: Constraints
    fit: Fit
    support: float  # Share of the target's textured blocks that were found where the fit puts them.
    in_view: float  # Share of those blocks that lie in the picture.


class _Level:
    """The reference on one canvas, cut into square blocks."""

    def __init__(
        self, reference: Frame, quad: np.ndarray, smear: np.ndarray, size: tuple[int, int], block: int
    ) -> None:
        self.canvas, self.block = Canvas(size, (-INSET, -INSET)), block
        x, y = np.meshgrid(np.arange(size[0] // block), np.arange(size[1] // block))
        self.centres = np.column_stack([x.ravel(), y.ravel()]) * block + (block - 1) / 2
        self.room = np.minimum(self.centres + 0.5, size - self.centres - 0.5)  # To the canvas's nearest sides.
        self.plane = warp_points(self.canvas.square_from_canvas, self.centres)
        self._grey = self.canvas.padded(PAD).view(reference, quad).astype(np.float32)
        self.known = self.in_picture(reference, quad)
        self.textured = self.known & (self.blocks(_band_pass(self._grey[PAD:-PAD, PAD:-PAD])).std(1) > FLAT)
        self._own_footprint, canvas_from_frame = self._footprint(quad)
        own_streak = canvas_from_frame @ smear
        self._own_blur = _kernel(0, 0, 0, own_streak) if np.hypot(*own_streak) > 2 else None
        self._comparisons = lru_cache(maxsize=6)(self._comparison)

    def blocks(self, image: np.ndarray) -> np.ndarray:
        height, width = image.shape
        tiles = image.reshape(height // self.block, self.block, width // self.block, self.block)
        return tiles.swapaxes(1, 2).reshape(-1, self.block**2)

    def in_picture(self, frame: Frame, quad: np.ndarray) -> np.ndarray:
        seen = warp_points(quad_from_square(quad), self.plane)
        return frame.contains(seen, 0.6 * self.block * self.canvas.step_px(quad))

    def view(self, frame: Frame, quad: np.ndarray, reach: int = 0) -> np.ndarray:
        """A frame on this canvas, given the reference's motion blur as the reference is given the frame's."""
        if self._own_blur is None:
            return (self.canvas.padded(reach) if reach else self.canvas).view(frame, quad)
        return cv2.filter2D(self.canvas.padded(reach + PAD).view(frame, quad), cv2.CV_32F, self._own_blur)[
            PAD:-PAD, PAD:-PAD
        ]

    def comparison(self, quad: np.ndarray, smear: np.ndarray) -> "_Comparison":
        """The reference as a frame would show it at this quad, moving by `smear` pixels while exposed."""
        footprint, canvas_from_frame = self._footprint(quad)
        (xx, xy), (_, yy) = (footprint - self._own_footprint).tolist()
        streak = canvas_from_frame @ smear
        # Rounded, so that frames in a row can share the work.
        rounded = np.rint(streak / STREAK_STEP) * STREAK_STEP * (np.hypot(*streak) > 2) * np.sign(streak[0] + 1e-9)
        softer = (round(math.sqrt(min(abs(v), 9)) * 2.5) ** 2 / 6.25 * np.sign(v) for v in (max(xx, 0), xy, max(yy, 0)))
        return self._comparisons(*softer, *rounded.tolist())

    def _comparison(self, xx: float, xy: float, yy: float, *streak: float) -> "_Comparison":
        grey = self._grey
        if xx or yy or any(streak):
            limit = math.sqrt(xx * yy)
            grey = cv2.filter2D(grey, -1, _kernel(xx, min(max(xy, -limit), limit), yy, np.array(streak)))
        return _Comparison(self, grey[PAD:-PAD, PAD:-PAD], np.array(streak))

    def _footprint(self, quad: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A frame pixel's footprint on the canvas as a covariance, and canvas offsets from frame offsets."""
        # The mean of opposite sides is near enough to the slope at the middle.
        canvas_from_frame = cv2.invert(quad.T @ _SIDE_MEANS @ self.canvas.square_from_canvas[:2, :2])[1]
        return SHARP**2 * canvas_from_frame @ canvas_from_frame.T, canvas_from_frame


class _Comparison:
    """One level's expected look, ready to be compared with a frame."""

    def __init__(self, level: _Level, expected: np.ndarray, streak: np.ndarray) -> None:
        self._level, self._expected, self._streak = level, expected, streak
        self._soften = _kernel(0, 0, 0, 0.85 * streak) if np.hypot(*streak) > 2.5 else None

    @cached_property
    def detail(self) -> np.ndarray:
        return _band_pass(self._expected)

    @cached_property
    def levelled(self) -> np.ndarray:
        return _levelled(self.detail)

    @cached_property
    def _blocks(self) -> tuple[np.ndarray, ...]:
        """For each block: its look and two slopes, and what the least-squares shift needs of them."""
        level = self._level
        look = self.detail if self._soften is None else _band_pass(self._expected, self._soften)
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
        least = 0.03**2 + np.square(0.02 * (axes.real * self._streak[0] + axes.imag * self._streak[1]))
        # Motion mixes the surroundings into the outer blocks, and those may have changed.
        mixed = np.clip((np.abs(self._streak) / 2 - level.room) / level.block + 0.5, 0, 1).max(1)
        return basis, energy, axes, gain_like, strengths, least, 1 + 2 * mixed

    def measure(self, frame: Frame, quad: np.ndarray, usable: np.ndarray) -> tuple[Constraints, np.ndarray]:
        """Two rows for each usable block that matches at all, and how well those correlate once shifted."""
        level, (basis, energy, axes, gain_like, strengths, least, doubt) = self._level, self._blocks
        seen = level.blocks(_band_pass(level.view(frame, quad), self._soften))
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
        return Constraints.of_points(level.plane[used], points, directions, weight[used]), correlation[used]


class Texture:
    def __init__(self, reference: Frame, quad: np.ndarray, smear: np.ndarray | None = None) -> None:
        """`smear` is the reference frame's own (2,) motion blur."""
        smear = np.zeros(2) if smear is None else smear
        self._own_smear_px = float(np.hypot(*smear))
        width, height = Canvas.shaped_like(quad, min(FINEST_PIXELS, abs(signed_area(quad))), multiple=32).size
        fine_block = 16 if width * height > 160**2 else 8
        levels = [
            _Level(reference, quad, smear, (width // shrink, height // shrink), block)
            for shrink, block in ((4, 8), (2, 8), (1, fine_block))
        ]
        self._levels = [level for level in levels[:-1] if len(level.centres) >= 12] + levels[-1:]

    @property
    def richness(self) -> float:
        """Share of the target that has any texture."""
        return max(float(level.textured.mean()) for level in self._levels)

    def align(self, frame: Frame, prior: Belief, smear: np.ndarray, *, off_px: float) -> TextureMatch | None:
        """Refine a quad that is within a few per cent of the target's size, and most likely within `off_px`.

        `smear` is the (2,) motion blur.
        """
        quad, smear = prior.quad, STREAK_SLACK * smear
        levels = self._levels[:1] + [
            level
            for level in self._levels[1:]
            if level.canvas.step_px(quad) > max(0.55, max(np.hypot(*smear), self._own_smear_px) / MAX_SMEAR)
        ]
        # Start at the finest level that reaches that far. If that finds little, start again at the coarsest.
        first = max(sum(level.canvas.step_px(quad) > off_px for level in levels) - 1, 0)
        best = _through(levels[first:], frame, prior, smear)
        if first and (best is None or best.support < 0.4 * best.in_view):
            best = max(best, _through(levels, frame, prior, smear), key=lambda match: match.support if match else 0)
        return best

    def shifted(self, frame: Frame, quad: np.ndarray, smear: np.ndarray) -> np.ndarray:
        """The quad, moved by up to half its size to where the target's picture correlates best."""
        level = self._levels[0]
        reach = max(level.canvas.size) // 2
        # An affine stand-in for the quad: a steep plane's surroundings may reach past its horizon.
        linear = quad.T @ _SIDE_MEANS
        centre = warp_points(quad_from_square(quad), np.full(2, 0.5))
        around = _band_pass(level.view(frame, centre + (UNIT_SQUARE - 0.5) @ linear.T, reach))
        scores = cv2.matchTemplate(_levelled(around), level.comparison(quad, smear).levelled, cv2.TM_CCORR)
        # Of equal matches in a repeating pattern, take the nearest.
        distance = np.square(np.linspace(-1, 1, 2 * reach + 1, dtype=np.float32))
        x, y = cv2.minMaxLoc((scores * (1 - 0.2 * (distance + distance[:, None])))[1:-1, 1:-1])[3]
        before, here, after = np.array([scores[y + 1, x : x + 3], scores[y : y + 3, x + 1]]).T
        peak = [x + 1, y + 1] + np.clip((after - before) / (2 * np.maximum(2 * here - before - after, 1e-6)), -1, 1)
        return quad + linear @ level.canvas.square_from_canvas[:2, :2] @ (peak - reach)

    def likeness(self, frame: Frame, quad: np.ndarray, smear: np.ndarray, fine: bool = False) -> float:
        """Mean correlation of the textured blocks in the picture, with no alignment: about 0 for unrelated pictures."""
        level = self._levels[min(int(fine), len(self._levels) - 1)]
        counted = level.textured & level.in_picture(frame, quad)
        known, seen = (
            level.blocks(detail)[counted]
            for detail in (level.comparison(quad, smear).detail, _band_pass(level.view(frame, quad)))
        )
        lengths = np.linalg.norm(known, axis=1) * np.linalg.norm(seen, axis=1)
        return float(((known * seen).sum(1) / (lengths + 1e-3)).sum() / max(len(known), 6))


def _through(levels: list[_Level], frame: Frame, prior: Belief, smear: np.ndarray) -> TextureMatch | None:
    quad, best = prior.quad, None
    for level in levels:
        match = _aligned(level, frame, prior, quad, smear, last=level is levels[-1])
        if match is None or match.support < 0.12 * match.in_view:
            if best is None and level is levels[0]:
                continue  # A fine pattern may have nothing to show at the coarsest level.
            break
        if best is not None and match.fit.error_px > best.fit.error_px and match.support < 0.7 * best.support:
            break  # Only noise is left at this scale.
        quad, best = match.fit.quad, match
    return best


def _aligned(
    level: _Level, frame: Frame, prior: Belief, quad: np.ndarray, smear: np.ndarray, last: bool
) -> TextureMatch | None:
    comparison, step_px = level.comparison(quad, smear), level.canvas.step_px(quad)
    usable = level.textured & level.in_picture(frame, quad)
    for _ in range(5):
        rows, correlation = comparison.measure(frame, quad, usable)
        fit = fit_quad(rows, prior, quad, rounds=3) if len(correlation) >= 4 else None
        if fit is None or not is_view_of(fit.quad, quad):
            return None
        moved, quad = corner_error(fit.quad, quad), fit.quad
        if moved < (0.3 if last else 0.7) * step_px:
            break
    fitting = np.abs(fit.misfit) < np.maximum(0.4 * step_px * np.hypot(*rows.direction.T), 2)
    count = max(np.count_nonzero(level.textured), 8)
    support = np.count_nonzero(fitting[::2] & fitting[1::2] & (correlation > 0.72)) / count
    return TextureMatch(rows, fit, support, np.count_nonzero(usable) / count)


def _kernel(xx: float, xy: float, yy: float, streak: np.ndarray) -> np.ndarray:
    """A Gaussian of this covariance, drawn out along a streak."""
    reach = np.minimum(np.abs(streak) / 2, MAX_SMEAR) + 2 * np.sqrt([xx + 0.15, yy + 0.15])
    x, y = (np.arange(-int(each + 0.5), int(each + 0.5) + 1) for each in reach)
    certainty = cv2.invert(np.array([[xx + 0.15, xy], [xy, yy + 0.15]]))[1]
    offsets = np.stack(np.broadcast_arrays(x, y[:, None]), axis=-1)
    # The distance to the nearest point of the streak, in standard deviations.
    pull = certainty @ streak
    # Its ends fall off by the Gaussian, which lengthens it: take that off first.
    half = max(0.5 - 1.25 / np.sqrt(streak @ pull + 1e-9), 0.0)
    offsets = offsets - np.clip(offsets @ pull / (streak @ pull + 1e-9), -half, half)[..., None] * streak
    kernel = np.exp(-0.5 * np.vecdot(offsets @ certainty, offsets))
    # filter2D skips exact zeros.
    kernel[kernel < 0.03] = 0
    return (kernel / kernel.sum()).astype(np.float32)


def _band_pass(view: np.ndarray, streak: np.ndarray | None = None) -> np.ndarray:
    """Without the noise of single pixels, or the slow changes of light.

    `streak` is a kernel that also removes the ripples which motion leaves along itself: they mislead unless its length
    is known exactly.
    """
    smooth = cv2.GaussianBlur(view.astype(np.float32), (5, 5), 0.8)
    if streak is not None:
        smooth = cv2.filter2D(smooth, -1, streak)
    return smooth - cv2.blur(smooth, (7, 7))


def _levelled(detail: np.ndarray) -> np.ndarray:
    return detail / cv2.sqrt(cv2.blur(detail * detail, (9, 9)) + (2 * FLAT) ** 2)
