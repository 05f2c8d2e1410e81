"""Defocus and the shutter, from the widths of the sharpest edges.

Defocus widens every edge, and motion only those that lie across it, so one frame tells them apart.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from planetrack.geometry.homography import homography_between, warp_points
from planetrack.geometry.lens import distorted
from planetrack.geometry.quad import quad_mask
from planetrack.render.canvas import Canvas, blurred, grey, near
from planetrack.render.placement import Moment
from planetrack.render.warp import Window

CELL_PX = 10
MAX_EDGES, MIN_EDGES = 200, 8
MIN_SLOPE = 0.006  # In tone a pixel.
BORDER_PX = 4
PROFILE_STEP_PX, PROFILE_REACH_PX = 0.25, 20
# What interpolating and differencing a profile add to an edge's variance.
PROFILE_VARIANCE = 0.25
# An edge's slope is smoothed by the least of these that lifts it this far above its noise, which would narrow it.
SMOOTHINGS_PX, MIN_SIGNAL_TO_NOISE = (0.0, 0.8, 1.6, 3.0), 12
# The width at half height of a blurred step's slope, and of a blurred line's, which has an opposite slope beside it.
WIDTH_PER_SIGMA, LINE_WIDTH_PER_SIGMA = 2.355, 1.6
# Many edges are soft in themselves, so defocus is fitted to this quantile of their widths.
QUANTILE = 0.25
SIGMAS_PX = np.geomspace(0.3, 12, 60)
SHUTTERS = np.linspace(0, 1, 21)
# In pixels, for a whole shutter. It settles a shot that moves too little to tell.
SHUTTER_COST = 0.008


@dataclass(frozen=True, eq=False)
class Edges:
    sigmas_px: np.ndarray
    speeds_px: np.ndarray  # Across each edge, in a frame.


def edges_in(moment: Moment, canvas: Canvas) -> tuple[Edges, Edges]:
    """The strongest edge of each cell: on the whole plane, and on its border alone."""
    assert moment.image is not None
    quad, none = distorted(canvas.lens, moment.quad), Edges(np.zeros(0), np.zeros(0))
    if (window := Window.around(quad, PROFILE_REACH_PX, moment.image.shape[1::-1])) is None:
        return none, none
    quad, light = quad - window.origin, grey(canvas.space.light(window.of(moment.image)[..., :3]))
    tone, plane = blurred(np.sqrt(np.maximum(light, 0)), 1.2), quad_mask(quad, window.size)
    across, down = (cv2.Sobel(tone, -1, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    slope = cv2.magnitude(across, down)
    peaks = (slope > MIN_SLOPE) & (slope == cv2.dilate(slope, np.ones((3, 3), np.uint8))) & near(plane, BORDER_PX)

    def strongest(where: np.ndarray) -> Edges:
        rows, columns = np.nonzero(where)
        order = np.argsort(-slope[rows, columns])
        firsts = np.unique((rows // CELL_PX * window.size[0] + columns // CELL_PX)[order], return_index=True)[1]
        if len(chosen := order[np.sort(firsts)[:MAX_EDGES]]) < MIN_EDGES:
            return none
        at = rows[chosen], columns[chosen]
        points, normals = np.column_stack(at[::-1]), np.column_stack([across[at], down[at]]) / slope[at][:, None]
        motion = warp_points(homography_between(quad, quad + moment.velocity / 100), points) - points
        return Edges(_sigmas(light, points, normals), 100 * np.abs((motion * normals).sum(1)))

    return strongest(peaks), strongest(peaks & near(~plane, BORDER_PX))


def shutter_and_defocus(views: Sequence[Edges], shutter: float | None) -> tuple[float, np.ndarray]:
    """The shutter, unless it is given, and each view's Gaussian blur in pixels: NaN where it has no edges."""
    if shutter is None:
        costs = np.mean([_costs(edges, SHUTTERS, 0.5).min(-1) for edges in views], axis=0)
        shutter = float(SHUTTERS[np.argmin(costs + SHUTTER_COST * SHUTTERS)])
    fits = (_costs(edges, np.array([shutter]), QUANTILE)[0] for edges in views)
    return shutter, np.array([SIGMAS_PX[fit.argmin()] if fit.any() else np.nan for fit in fits])


def _costs(edges: Edges, shutters: np.ndarray, quantile: float) -> np.ndarray:
    """Of a quantile regression of the edges' widths, for each shutter and each of `SIGMAS_PX`."""
    smear = shutters[:, None, None] * edges.speeds_px
    miss = edges.sigmas_px - np.maximum(np.sqrt(SIGMAS_PX[:, None] ** 2 + smear**2 / 12), smear / WIDTH_PER_SIGMA)
    return np.maximum(quantile * miss, (quantile - 1) * miss).sum(-1) / max(len(edges.sigmas_px), 1)


def _sigmas(light: np.ndarray, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """From how wide the slope across each edge is, at half its height."""
    depths, per_px = np.arange(-PROFILE_REACH_PX, PROFILE_REACH_PX, PROFILE_STEP_PX), round(1 / PROFILE_STEP_PX)
    places, along = points[:, None] + depths[:, None] * normals[:, None], normals[:, None, ::-1] * (1, -1)
    lines = [
        cv2.remap(light, (places + side * along).astype("f4"), None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        for side in (-1, 0, 1)
    ]
    # The noise in the mean of three lines follows from their second difference, in which a straight edge cancels.
    total = np.sum(lines, axis=0)
    raw = [each[:, per_px:] - each[:, :-per_px] for each in (total / 3, (total - 3 * lines[1]) / 18**0.5)]
    index, sigmas = np.arange(raw[0].shape[1]), np.full(len(points), np.nan)
    for smoothing_px in SMOOTHINGS_PX:
        kernel = (2 * round(2.5 * per_px * smoothing_px) + 1, 1)
        slopes, noise = (cv2.GaussianBlur(each, kernel, per_px * smoothing_px) for each in raw)
        peaks = np.where(np.abs(index - len(index) // 2) <= 2 * per_px, slopes, -np.inf).argmax(1)[:, None]
        heights = np.take_along_axis(slopes, peaks, 1)
        low = slopes < heights / 2
        start = np.where(low & (index < peaks), index, -1).max(1)
        end = np.where(low & (index > peaks), index, len(index)).min(1)
        widths = end - start - 1
        troughs = np.where(np.abs(index - peaks) <= 1.5 * widths[:, None], -slopes, 0).max(1)
        is_line = np.clip(troughs / np.maximum(heights[:, 0], 1e-9), 0, 1)
        per_sigma = WIDTH_PER_SIGMA + is_line * (LINE_WIDTH_PER_SIGMA - WIDTH_PER_SIGMA)
        variances = (widths * PROFILE_STEP_PX / per_sigma) ** 2 - PROFILE_VARIANCE - smoothing_px**2
        is_clear = heights[:, 0] > MIN_SIGNAL_TO_NOISE * noise.std(1) * (smoothing_px < SMOOTHINGS_PX[-1])
        sigmas = np.where(np.isnan(sigmas) & is_clear, np.sqrt(np.maximum(variances, 0.05)), sigmas)
    return np.nan_to_num(sigmas, nan=SIGMAS_PX[-1])
