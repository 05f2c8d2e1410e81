"""Sub-pixel alignment of the target's own picture, block by block, from coarse to fine.

Every frame is compared with the reference frame, so nothing drifts. The reference is first blurred to look as it
would at this distance and speed.
"""

from dataclasses import dataclass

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
MAX_SMEAR = 22.0
# Band-passed grey levels under which a block is flat.
FLAT = 0.35
# Blur of a sharp picture, in its own pixels.
SHARP = 0.7
# Pixels over which the noise of the band-passed view is alike.
NOISE_AREA = 6.0
# Surroundings kept around each level, for motion to smear in.
PAD = 12


@dataclass(frozen=True, eq=False)
class TextureMatch:
    rows: Constraints
    fit: Fit
    support: float  # Share of the target's textured blocks that were found where the fit puts them.
    in_view: float  # Share of those blocks that lie in the picture.


class _Level:
    """The reference on one canvas, cut into square blocks."""

    def __init__(self, reference: Frame, quad: np.ndarray, size: tuple[int, int], block: int) -> None:
        self.canvas, self.block = Canvas(size, (-INSET, -INSET)), block
        self.middle = (np.array(size) - 1) / 2
        x, y = np.meshgrid(np.arange(size[0] // block), np.arange(size[1] // block))
        self.centres = np.column_stack([x.ravel(), y.ravel()]) * block + (block - 1) / 2
        self.plane = warp_points(self.canvas.square_from_canvas, self.centres)
        self._grey = self.canvas.padded(PAD).view(reference, quad).astype(np.float32)
        self.known = self.in_picture(reference, quad)
        self.textured = self.known & (self.blocks(_band_pass(self._grey[PAD:-PAD, PAD:-PAD])).std(1) > FLAT)
        self._own_blur = self.footprint(quad)[0]

    def blocks(self, image: np.ndarray) -> np.ndarray:
        height, width = image.shape
        tiles = image.reshape(height // self.block, self.block, width // self.block, self.block)
        return tiles.swapaxes(1, 2).reshape(-1, self.block**2)

    def in_picture(self, frame: Frame, quad: np.ndarray) -> np.ndarray:
        seen = warp_points(quad_from_square(quad), self.plane)
        return frame.contains(seen, 0.6 * self.block * self.canvas.step_px(quad))

    def expected(self, quad: np.ndarray, smear: np.ndarray) -> np.ndarray:
        """The reference as a frame would show it at this quad, moving by `smear` pixels while exposed."""
        blur, canvas_from_frame = self.footprint(quad)
        variances, axes = np.linalg.eigh(blur - self._own_blur)
        streak = canvas_from_frame @ smear
        length = float(np.hypot(*streak))
        if variances[1] + length**2 / 12 < 0.25:
            return self._grey[PAD:-PAD, PAD:-PAD]
        blurred = cv2.filter2D(self._grey, -1, _kernel(axes, np.clip(variances, 0, 9), streak))
        return blurred[PAD:-PAD, PAD:-PAD]

    def footprint(self, quad: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A frame pixel's footprint on the canvas as a covariance, and canvas offsets from frame offsets."""
        canvas_from_frame = np.linalg.inv(local_linear(self.canvas.frame_from_canvas(quad), self.middle))
        return SHARP**2 * canvas_from_frame @ canvas_from_frame.T, canvas_from_frame


class _Comparison:
    """One level's expected look, ready to be compared with a frame."""

    def __init__(self, level: _Level, quad: np.ndarray, smear: np.ndarray) -> None:
        self._level = level
        expected = level.expected(quad, smear)
        self._streak = level.footprint(quad)[1] @ smear
        self._soften = _kernel(np.eye(2), np.zeros(2), 0.8 * self._streak) if np.hypot(*self._streak) > 2.5 else None
        expected = _band_pass(expected, self._soften)
        # Motion mixes the surroundings into the outer blocks, and those may have changed.
        room = level.middle + 0.5 - np.abs(level.centres - level.middle)
        self._mixed = np.clip((np.abs(self._streak) / 2 - room) / level.block + 0.5, 0, 1).max(1)
        slopes = (cv2.Sobel(expected, -1, dx, 1 - dx, ksize=1, scale=0.5) for dx in (1, 0))
        self._basis = np.stack([level.blocks(image) for image in (expected, *slopes)], axis=1)
        products = (self._basis @ self._basis.transpose(0, 2, 1)).astype(float)
        self._energy = products[:, 0, 0] + 1e-3
        # A shift is read from the part of the slopes that a change of gain cannot mimic.
        self._gain_like = products[:, 0, 1:] / self._energy[:, None]
        tensor = products[:, 1:, 1:] - self._gain_like[:, :, None] * products[:, None, 0, 1:]
        xx, xy, yy = tensor[:, 0, 0], tensor[:, 0, 1], tensor[:, 1, 1]
        angle, spread = np.arctan2(2 * xy, xx - yy) / 2, np.hypot(xy, (xx - yy) / 2)
        cos, sin = np.cos(angle), np.sin(angle)
        self._axes = np.stack([cos, sin, -sin, cos], axis=1).reshape(-1, 2, 2)
        self._strengths = np.column_stack([spread, -spread]) + (xx + yy)[:, None] * 0.505 + 1e-3

    def measure(self, frame: Frame, quad: np.ndarray) -> tuple[Constraints, np.ndarray, np.ndarray]:
        """Two rows a block, which blocks those are, and how well each block of the level correlates once shifted."""
        level = self._level
        seen = level.blocks(_band_pass(level.canvas.view(frame, quad), self._soften))
        sums = (self._basis @ seen[..., None])[..., 0].astype(float)
        total = np.einsum("ij,ij->i", seen, seen) + 1e-3
        gain = np.sqrt(total / self._energy)
        along = np.einsum("nij,nj->ni", self._axes, sums[:, 1:] - self._gain_like * sums[:, :1])
        alike = np.square(np.maximum(sums[:, 0], 0)) / self._energy
        # Unrelated blocks can be explained by slopes alone, so a shift may explain no more than the look itself does.
        correlation = np.sqrt(np.minimum(alike + np.minimum((along**2 / self._strengths).sum(1), alike), total) / total)
        weight = np.clip((correlation - 0.5) / 0.35, 0, 1) * (level.textured & level.in_picture(frame, quad))
        usual_gain = np.exp(weight @ np.log(gain) / (weight.sum() + 1e-9))
        used = np.flatnonzero((weight > 0) & (gain < 3 * usual_gain) & (gain > usual_gain / 3))
        gain, strengths, axes = gain[used, None], self._strengths[used], self._axes[used]
        noise = NOISE_AREA * (total * (1.002 - correlation**2))[used, None] / level.block**2
        sigma = np.sqrt(noise / (gain**2 * strengths) + 0.03**2 + (0.02 * axes @ self._streak) ** 2)
        sigma *= 1 + 2 * self._mixed[used, None]
        shift = np.einsum("ni,nij->nj", np.clip(-along[used] / (gain * strengths), -3, 3), axes)
        frame_from_canvas = level.canvas.frame_from_canvas(quad)
        points = warp_points(frame_from_canvas, level.centres[used] + shift)
        directions = axes / sigma[..., None] @ local_linear(np.linalg.inv(frame_from_canvas), points)
        return Constraints.of_points(level.plane[used], points, directions, weight[used]), used, correlation


class Texture:
    def __init__(self, reference: Frame, quad: np.ndarray) -> None:
        width, height = Canvas.shaped_like(quad, min(FINEST_PIXELS, abs(signed_area(quad))), multiple=32).size
        fine_block = 16 if width * height > 160**2 else 8
        levels = [
            _Level(reference, quad, (width // shrink, height // shrink), block)
            for shrink, block in ((4, 8), (2, 8), (1, fine_block))
        ]
        self._levels = [level for level in levels[:-1] if len(level.centres) >= 12] + levels[-1:]

    @property
    def richness(self) -> float:
        """Share of the target that has any texture."""
        return max(float(level.textured.mean()) for level in self._levels)

    def align(self, frame: Frame, prior: Belief, smear: np.ndarray) -> TextureMatch | None:
        """Refine a quad that is within a few per cent of the target's size. `smear` is the (2,) motion blur."""
        quad, best = prior.quad, None
        for level in self._levels:
            step_px = level.canvas.step_px(quad)
            if best is not None and (step_px < 0.55 or np.hypot(*smear) > MAX_SMEAR * step_px):
                break
            match = self._align_on(level, frame, prior, quad, smear)
            if match is None or match.support < 0.12 * match.in_view:
                break
            if best is not None and match.fit.error_px > best.fit.error_px and match.support < 0.7 * best.support:
                break  # Only noise is left at this scale.
            quad, best = match.fit.quad, match
        return best

    def shifted(self, frame: Frame, quad: np.ndarray, smear: np.ndarray) -> np.ndarray:
        """The quad, moved by up to half its size to where the target's picture correlates best."""
        level = self._levels[0]
        reach = max(level.canvas.size) // 2
        # An affine stand-in for the quad: a steep plane's surroundings may reach past its horizon.
        centre = warp_points(quad_from_square(quad), np.full(2, 0.5))
        linear = local_linear(quad_from_square(quad), np.full(2, 0.5))
        around = level.canvas.padded(reach).view(frame, centre + (UNIT_SQUARE - 0.5) @ linear.T)
        scores = cv2.matchTemplate(_levelled(around), _levelled(level.expected(quad, smear)), cv2.TM_CCORR)
        # Of equal matches in a repeating pattern, take the nearest.
        distance = np.square(np.linspace(-1, 1, 2 * reach + 1, dtype=np.float32))
        peak = cv2.minMaxLoc(scores * (1 - 0.2 * (distance + distance[:, None])))[3]
        return quad + linear @ level.canvas.square_from_canvas[:2, :2] @ (np.array(peak) - reach)

    def likeness(self, frame: Frame, quad: np.ndarray, smear: np.ndarray, fine: bool = False) -> float:
        """Mean correlation of the textured blocks in the picture, with no alignment: about 0 for unrelated pictures."""
        level = self._levels[min(int(fine), len(self._levels) - 1)]
        counted = level.textured & level.in_picture(frame, quad)
        known, seen = (
            level.blocks(detail)[counted]
            for detail in (_band_pass(level.expected(quad, smear)), _band_pass(level.canvas.view(frame, quad)))
        )
        lengths = np.linalg.norm(known, axis=1) * np.linalg.norm(seen, axis=1)
        return float(((known * seen).sum(1) / (lengths + 1e-3)).sum() / max(len(known), 6))

    @staticmethod
    def _align_on(
        level: _Level, frame: Frame, prior: Belief, quad: np.ndarray, smear: np.ndarray
    ) -> TextureMatch | None:
        comparison = _Comparison(level, quad, smear)
        for _ in range(5):
            rows, used, correlation = comparison.measure(frame, quad)
            fit = fit_quad(rows, prior, quad, rounds=4) if len(used) >= 4 else None
            if fit is None or not is_view_of(fit.quad, quad):
                return None
            moved, quad = corner_error(fit.quad, quad), fit.quad
            if moved < 0.25 * level.canvas.step_px(quad):
                break
        off = np.abs(fit.misfit) / np.linalg.norm(rows.direction, axis=1) / level.canvas.step_px(quad)
        fitting = ((off < 0.4) | (np.abs(fit.misfit) < 2)).reshape(-1, 2).all(1)
        count = max(int(level.textured.sum()), 8)
        support = (fitting & (correlation[used] > 0.72)).sum() / count
        return TextureMatch(
            rows, fit, float(support), float((level.textured & level.in_picture(frame, quad)).sum() / count)
        )


def _kernel(axes: np.ndarray, variances: np.ndarray, streak: np.ndarray) -> np.ndarray:
    """A Gaussian with these variances along the columns of `axes`, drawn out along a streak."""
    variances, length = variances + 0.15, float(np.hypot(*streak))
    radius = int(min(length, 2 * MAX_SMEAR) / 2 + 2 * np.sqrt(variances.max())) + 1
    grid = np.mgrid[-radius : radius + 1, -radius : radius + 1][::-1].reshape(2, -1).T
    offsets = (grid[:, None] - np.linspace(-0.5, 0.5, int(length) + 3)[1:-1, None] * streak) @ axes
    kernel = np.exp(-0.5 * np.square(offsets) @ (1 / variances)).sum(1).reshape(2 * radius + 1, -1)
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


def _levelled(view: np.ndarray) -> np.ndarray:
    detail = _band_pass(view)
    return detail / cv2.sqrt(cv2.blur(detail * detail, (9, 9)) + (2 * FLAT) ** 2)
