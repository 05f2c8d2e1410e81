"""Telling the quad from its repeats on the plane: the next tile, window or dot, or an identical board."""

import cv2
import numpy as np

from planetrack.geometry.homography import UNIT_SQUARE, quad_from_square, warp_points
from planetrack.geometry.quad import is_view_of, signed_area
from planetrack.measure.canvas import Canvas
from planetrack.measure.frame import Frame
from planetrack.trackers.auto.plane_map import PlaneMap

CANVAS_PIXELS = 80**2
REACH = 1.4  # How far repeats are looked for, in quad sizes.
MIN_CORRELATION = 0.55
WEAKEST_PEAK = 0.7  # As a share of the best.
MAX_MOVES = 6


class Repeats:
    """Where the quad's picture recurs about it in the reference frame.

    Attributes:
        period: The distance to the nearest repeat, in quad sizes; infinite if there is none.
    """

    def __init__(self, reference: Frame, quad: np.ndarray) -> None:
        self._offsets = _offsets(reference, quad)
        self.period = float(np.hypot(*self._offsets.T).min(initial=np.inf))

    def compare(
        self, plane_map: PlaneMap, frame: Frame, quad: np.ndarray, blur: np.ndarray
    ) -> tuple[float, np.ndarray | None, float]:
        """How ambiguous a quad is; and a repeat of it that explains more, if any, with its own ambiguity.

        Ambiguity is 0 where no repeat explains half as much of the map, 1 where one explains as much, and up to 2.
        """
        level, shares = plane_map.level_for(frame, quad, blur) + 1, dict[tuple[float, ...], float]()

        def share(offset: np.ndarray) -> float:
            if (key := tuple(offset.round(2))) not in shares:
                shares[key] = 0.0
                if is_view_of(moved := _shifted(quad, offset), quad):
                    matches = plane_map.match(frame, moved, blur, [level])
                    weight = matches["on_plane"] * matches["cornerness"] * matches["last"] * matches["area"]
                    weight *= matches.landmarks["misses"] < 2  # What is covered, or off the plane, tells nothing.
                    shares[key] = weight @ matches.agreement(moved, 2) / (weight.sum() + 1)
            return shares[key]

        here, ambiguities = np.zeros(2), []
        for _ in range(MAX_MOVES):
            rival = max(here + self._offsets, key=share)
            ratio = (share(rival) + 0.01) / (share(here) + 0.01)
            ambiguities.append(float(np.clip(ratio**4, 0, 2)))
            if ratio < 1.03:
                break
            here = rival
        return ambiguities[0], _shifted(quad, here) if here.any() else None, ambiguities[-1]


def _offsets(frame: Frame, quad: np.ndarray) -> np.ndarray:
    """The shortest (N, 2) shifts of the unit square at which the quad's picture recurs, each with its opposite."""
    inner = Canvas.shaped_like(quad, min(CANVAS_PIXELS, abs(signed_area(quad))))
    pad = int(REACH * min(max(inner.size), 160))
    wide = inner.padded(pad)
    view = wide.view(frame, quad).astype(np.float32)
    detail = cv2.GaussianBlur(view, (0, 0), 0.8) - cv2.blur(view, (13, 13))
    template = detail[pad:-pad, pad:-pad]
    if template.std() < 1.5:
        return np.zeros((0, 2))
    correlation = cv2.matchTemplate(detail, template, cv2.TM_CCOEFF_NORMED)
    # A straight edge recurs anywhere along itself, which is a ridge and no peak.
    peaks = (correlation == cv2.dilate(correlation, np.ones((5, 5)))) & (correlation > MIN_CORRELATION)
    # Half-way to the next tile, one set of joints still matches.
    peaks[pad, pad] = False
    peaks &= correlation > WEAKEST_PEAK * correlation[peaks].max(initial=0)
    shifts = np.argwhere(peaks)[:, ::-1] - pad
    kept: list[np.ndarray] = []
    for x, y in sorted(shifts.tolist(), key=lambda shift: np.hypot(*shift)):
        between = correlation[pad + np.linspace(0, y, 9).astype(int), pad + np.linspace(0, x, 9).astype(int)]
        distinct = all(abs(x * other[1] - y * other[0]) > 0.3 * np.hypot(x, y) * np.hypot(*other) for other in kept)
        if between.min() < 0.6 * between[-1] and distinct and len(kept) < 2:
            kept.append(np.array([x, y]))
    kept += [kept[0] + kept[1], kept[0] - kept[1]] if len(kept) == 2 else []
    offsets = np.reshape(kept, (-1, 2)) / inner.size
    return np.vstack([offsets, -offsets])


def _shifted(quad: np.ndarray, offset: np.ndarray) -> np.ndarray:
    return warp_points(quad_from_square(quad), UNIT_SQUARE + offset)
