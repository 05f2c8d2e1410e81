"""Putting new tones into a window of the footage, with none of the old surface left in their soft edge."""

import cv2
import numpy as np

from planetrack.render.canvas import near
from planetrack.render.colour import Space, as_fraction, from_fraction

# Alpha within this of 0 or of 1 is taken for it, so that pixels outside the insert are not touched at all.
ALPHA_SLACK = 2e-3
# A pixel with less of the surface than this has the colour of what surrounds or covers it.
SOLID_COVER = 0.02
AROUND = np.array([[np.cos(angle), np.sin(angle)] for angle in np.arange(12) * np.pi / 6])

Places = tuple[np.ndarray, ...]


def places_of(mask: np.ndarray) -> Places:
    return np.unravel_index(np.flatnonzero(mask), mask.shape)


def without_fringe(
    plate: np.ndarray, cover: np.ndarray, area: np.ndarray, space: Space, *, glow_px: int, reach_px: float
) -> tuple[Places, np.ndarray]:
    """The pixels on the surface's soft edge and up to `glow_px` beyond, and their light were the surface not there.

    Each takes that of the nearest pixels outside, up to `reach_px` away: the bezel's, the wall's or a finger's.
    """
    tainted = near(cover > SOLID_COVER, glow_px)
    places = places_of(tainted & (cover < 1 - ALPHA_SLACK))
    if not len(places[0]):
        return places, np.zeros((0, 3), np.float32)
    light, left, radius = space.light(plate[places][:, :3]), np.arange(len(places[0])), glow_px + 1.5
    share = np.ones(len(places[0]), np.float32) if glow_px else np.minimum(6 * cover[places], 1)
    while len(left) and radius <= 2 * (glow_px + reach_px):
        steps = np.rint(radius * AROUND).astype(int)
        around = tuple(
            (it[left, None] + steps[:, axis]).clip(0, cover.shape[axis] - 1) for axis, it in enumerate(places)
        )
        clear = ~tainted[around]
        found = clear.any(1)
        if found.any():
            weights = (clear[found] / clear[found].sum(1, keepdims=True)).astype(np.float32)
            outside = space.light(plate[around[0][found], around[1][found], :3])
            done = left[found]
            change = np.einsum("ij,ijk->ik", weights, outside) - light[done]
            # Beyond the surface's whole area there is only glow to take away.
            change[(area[places][done] <= SOLID_COVER) & (change.sum(1) > 0)] = 0
            light[done] += share[done, None] * change
        left, radius = left[~found], 1.6 * radius
    return places, light


def merge(
    tone: np.ndarray, alpha: np.ndarray, plate: np.ndarray, space: Space, under: tuple[Places, np.ndarray] | None = None
) -> None:
    """Mix in linear light, writing only the pixels of `plate` that change. `under` stands in for some of them."""
    touched = alpha > ALPHA_SLACK
    partly = touched & (alpha < 1 - ALPHA_SLACK)
    if under is not None:
        partly[under[0]], touched[under[0]] = False, True
    places = places_of(partly)
    for where, light in filter(None, [(places, space.light(plate[places][:, :3])) if len(places[0]) else None, under]):
        share, own = alpha[where][:, None], tone[where]
        tone[where] = np.sqrt(np.maximum(share * own * np.abs(own) + (1 - share) * light, 0))
    stored = space.stored_from_root(tone, plate.dtype)
    if plate.shape[2] == 4:
        stored = np.dstack([stored, from_fraction(alpha + as_fraction(plate[..., 3]) * (1 - alpha), plate.dtype)])
    cv2.copyTo(stored, touched.view(np.uint8), plate)


def with_alpha(tone: np.ndarray, alpha: np.ndarray, space: Space, dtype: np.dtype) -> np.ndarray:
    """RGBA, premultiplied if it is float."""
    stored, alpha = space.stored_from_root(tone, dtype), alpha[..., None] * (alpha[..., None] > ALPHA_SLACK)
    return np.dstack([stored * (alpha if dtype == np.float32 else alpha > 0), from_fraction(alpha, dtype)])
