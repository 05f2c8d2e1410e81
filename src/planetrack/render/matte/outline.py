"""Shapes on the plane, as pictures from 0 to 1: a screen's rounded corners and notch, and a feathered edge."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from planetrack.render.canvas import Canvas, View, blurred, largest, near

# A pixel is part of the screen if it is this far from the bezel's tone in two of the views.
LIT_TONE = 0.12
# Of the shorter side.
MAX_RADIUS = 0.25
MIN_RADIUS_PX = 3.0
# Of a notch or a camera's hole, as shares of the plane: its offset from the middle of a side, its depth, its width.
NOTCH_OFF_CENTRE, NOTCH_DEPTH, NOTCH_WIDTHS = 0.04, 0.09, (0.03, 0.7)
# With more dark pixels beside it than this share of its own, it is a part of the screen's picture.
MAX_DARK_BESIDE_NOTCH = 0.7
# How far past the quad a screen's light is looked for, in pixels of the canvas.
MAX_SPILL_PX = 4
# A quad that is less than this inside the screen's edge is left as it is.
MIN_OVERHANG_PX = 0.5


def rounded(size: tuple[int, int], radius_px: float, feather_px: float = 0.0) -> np.ndarray:
    """A rectangle that fills (width, height), with round corners and an edge that fades inwards."""
    across, down = (np.abs(np.arange(side, dtype=np.float32) + 0.5 - side / 2) - side / 2 + radius_px for side in size)
    across, down = across[None], down[:, None]
    depth = radius_px - np.hypot(np.maximum(across, 0), np.maximum(down, 0)) - np.minimum(np.maximum(across, down), 0)
    if not feather_px:
        return np.clip(depth + 0.5, 0, 1).astype(np.float32)
    share = np.clip(depth / feather_px, 0, 1).astype(np.float32)
    return share * share * (3 - 2 * share)


@dataclass(frozen=True, eq=False)
class ScreenShape:
    reach: np.ndarray  # (2, 2): how far its left and top, and its right and bottom, lie past the quad, in sides.
    glow_px: float  # How far beyond that its light often shows, on the canvas.
    radius: float  # Of its corners, as a share of the shorter side.
    notch: np.ndarray  # A map of the screen, which is 0 in a notch.


def screen_shape(views: Sequence[View], bezel: np.ndarray, canvas: Canvas) -> ScreenShape:
    away = np.array([np.where(view.seen, largest(np.abs(view.tone - bezel)), 0) for view in views])
    top, right, bottom, left = sides = np.array(
        [_overhang(np.rot90(away, turns, (1, 2)), canvas.margin) for turns in range(4)]
    )
    reach = np.array([[left[0], top[0]], [right[0], bottom[0]]])
    (left, top), (right, bottom) = canvas.margin - np.rint(reach).astype(int)
    lit = np.sort(away[:, top:-bottom, left:-right], axis=0)[-min(2, len(views))]
    # At half the height of the screen beside it, an edge is in its true place.
    beside = cv2.dilate(lit, np.ones((7, 7), np.uint8))
    share = np.where(beside > LIT_TONE, (lit / np.maximum(beside, LIT_TONE)) ** 2, 0).astype(np.float32)
    dark = share < 0.35
    radii = sorted(_radius(np.rot90(dark, turns)) for turns in range(4))
    # A dark picture may hide one corner's curve, and a finger another's.
    agree = radii[1] >= MIN_RADIUS_PX and radii[2] <= min(1.4 * radii[1] + 2, MAX_RADIUS * min(lit.shape))
    notch = near(centred_on_a_side(lit < LIT_TONE), 2)
    radius = (radii[1] + radii[2]) / 2 / min(lit.shape) if agree else 0.0
    shown = np.where(notch, blurred((~dark).astype(np.float32), 0.6), 1).astype(np.float32)
    return ScreenShape(reach / canvas.plane_size, float(sides[:, 1].max()), radius, shown)


def _overhang(away: np.ndarray, margin: int) -> tuple[float, float]:
    """How far above the quad's top a screen's edge always lies, and how much further its glow often reaches."""
    edges, glows, depths = [], [], np.arange(MAX_SPILL_PX + 4) - 2.5
    for across in np.median(away[:, margin - MAX_SPILL_PX - 1 : margin + 3, margin:-margin], axis=2)[:, ::-1]:
        falling = np.minimum.accumulate(across)
        if (step := falling[0] - falling[-1]) > LIT_TONE:
            # Half the light is 0.7 of the tone.
            edge, glow = np.interp([-0.7, -0.15], (falling[-1] - falling) / step, depths)
            edges.append(edge)
            glows.append(glow)
    if not edges:
        return 0.0, 0.0
    edge = float(np.median(edges)) if np.quantile(edges, 0.25) > MIN_OVERHANG_PX else 0.0
    return edge, max(float(np.quantile(glows, 0.85)) - edge - 1, 0)


def centred_on_a_side(mask: np.ndarray) -> np.ndarray:
    """Those pieces of a mask of the plane that are placed as a notch is."""
    found = np.zeros_like(mask)
    for turns in range(4):
        turned = np.rot90(mask, turns)
        # Without the border's own pixels, which would join a notch to the corners.
        count, labels, boxes, _ = cv2.connectedComponentsWithStats(np.pad(turned[3:-3, 3:-3], 3).astype(np.uint8))
        left, top, width, height = (boxes[:, :4] / (2 * turned.shape[::-1])).T
        fits = (np.abs(left + width / 2 - 0.5) < NOTCH_OFF_CENTRE) & (top + height < NOTCH_DEPTH)
        fits &= (width > NOTCH_WIDTHS[0]) & (width < NOTCH_WIDTHS[1]) & (boxes[:, 3] > 1)
        fits &= (boxes[:, 4] > 0.6 * boxes[:, 2] * boxes[:, 3]) & (np.arange(count) > 0)
        notch = fits[labels]
        band = np.s_[3 : np.flatnonzero(notch.any(1)).max(initial=3) + 1, turned.shape[1] // 8 : -turned.shape[1] // 8]
        if (turned & ~notch)[band].sum() < MAX_DARK_BESIDE_NOTCH * notch.sum():
            notch[:3] = notch[3] & turned[:3]
            np.rot90(found, turns)[notch] = True
    return found


def _radius(dark: np.ndarray) -> float:
    """Of the top left corner, from the area that it leaves dark. A quad that is a little too large adds nothing."""
    reach = int(MAX_RADIUS * min(dark.shape)) + 2
    lit = ~dark[:reach, :reach]
    if not lit.any():
        return np.inf
    corner = lit[lit.any(1).argmax() :, lit.any(0).argmax() :]
    corner = np.maximum.accumulate(np.maximum.accumulate(corner, 0), 1)
    return float(np.sqrt((~corner).sum() / (1 - np.pi / 4)))
