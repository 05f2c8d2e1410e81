"""Measuring the footage's grain, by its covariance between colours and its size, and synthesising it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from planetrack.render.canvas import blurred, grey, largest, near

# Grain is the difference of two frames, finer than this, averaged over patches of this side.
COARSEST_PX, PATCH_PX = 2.0, 7
# Patches with over this many times the energy of the quietest share hold motion or misaligned detail, and are left out.
QUIET_RATIO, QUIET_SHARE = 1.8, 0.04
# Less than this, in tone, cannot be seen.
MIN_SIGMA = 0.0005
MIN_PIXELS = 200
# Clipped pixels and black bars have none.
TONE_RANGE = (0.015, 0.985)
SIZES_PX = (0.0, 0.4, 0.5, 0.6, 0.75, 1.0, 1.5)
TILE_PX = 384


@dataclass(frozen=True, eq=False)
class Grain:
    covariance: np.ndarray  # (3, 3), of tones.
    size_px: float  # It is white noise under a Gaussian blur of this width.

    @classmethod
    def between(cls, pairs: Iterable[tuple[np.ndarray, np.ndarray]]) -> "Grain | None":
        """From tones of neighbouring frames, aligned to the nearest pixel. None if there is none to speak of."""
        found = sorted(filter(None, (_measured(*pair) for pair in pairs)), key=lambda it: np.trace(it.covariance))
        return cls(found[(len(found) - 1) // 2].covariance, min(each.size_px for each in found)) if found else None

    def of(self, size: tuple[int, int], seed: int) -> np.ndarray:
        """(H, W, 3) to add to tones. The same seed gives the same grain."""
        shift = np.column_stack([np.eye(2), np.random.default_rng(abs(seed)).integers(0, TILE_PX, 2)])
        return cv2.warpAffine(self._tile, shift, size, flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_WRAP)

    @cached_property
    def _tile(self) -> np.ndarray:
        noise = blurred(np.random.default_rng(0).standard_normal((TILE_PX, TILE_PX, 3), np.float32), self.size_px)
        variances, axes = np.linalg.eigh(self.covariance)
        return cv2.transform(noise, axes * np.sqrt(variances.clip(0)) / _fine(noise).std())


def _measured(first: np.ndarray, second: np.ndarray) -> Grain | None:
    mean = blurred((first + second) / 2, 1.5)
    difference = _fine(first - second) / np.float32(2**0.5)
    usable = ~near((grey(mean) < TONE_RANGE[0]) | (np.abs(largest(mean) - 1) < 1 - TONE_RANGE[1]), PATCH_PX // 2)
    if usable.sum() < MIN_PIXELS:
        return None
    energy = cv2.blur(grey(difference * difference), (PATCH_PX, PATCH_PX))
    flat = usable & (energy <= QUIET_RATIO * np.quantile(energy[usable], QUIET_SHARE))
    if flat.sum() < MIN_PIXELS or difference[flat].std() < MIN_SIGMA:
        return None
    white = np.random.default_rng(0).standard_normal((96, 96), np.float32)
    correlations = [_correlation(_fine(blurred(white, each)), np.ones(white.shape, bool)) for each in SIZES_PX]
    return Grain(np.cov(difference[flat].T), float(np.interp(_correlation(difference, flat), correlations, SIZES_PX)))


def _fine(values: np.ndarray) -> np.ndarray:
    return values - blurred(values, COARSEST_PX)


def _correlation(noise: np.ndarray, where: np.ndarray) -> float:
    """The correlation between neighbours in a row."""
    both = where[:, 1:] & where[:, :-1]
    left, right = noise[:, :-1][both].ravel(), noise[:, 1:][both].ravel()
    return float(2 * left @ right / (left @ left + right @ right + 1e-20))
