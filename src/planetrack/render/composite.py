"""Merging new tones into a window of the plate, with none of the old surface left in their soft edge."""

import cv2
import numpy as np

from planetrack.render.canvas import near
from planetrack.render.colour import Space, as_fraction, from_fraction

# Alpha within this of 0 or of 1 is taken for it, so that pixels outside the insert are not touched at all.
ALPHA_SLACK = 2e-3
# A pixel with less of the surface than this has the colour of what surrounds or covers it.
SOLID_COVER = 0.02
DIRECTIONS = np.array([[np.sin(angle), np.cos(angle)] for angle in np.arange(8) * np.pi / 4])

Places = tuple[np.ndarray, ...]  # Rows and columns.


def places_of(mask: np.ndarray) -> Places:
    return np.divmod(np.flatnonzero(mask), mask.shape[1])


def without_fringe(
    plate: np.ndarray, cover: np.ndarray, area: np.ndarray, space: Space, *, glow_px: int, reach_px: float
) -> tuple[Places, np.ndarray]:
    """An edge extend: the pixels on the surface's soft edge and up to `glow_px` beyond, and their (N, 3) light were
    the surface not there. It comes from the nearest pixels outside, up to `reach_px` away.

    Args:
        cover: The surface's share of each pixel.
        area: The same, were nothing in front of it.
    """
    tainted = near(cover > SOLID_COVER, glow_px)
    places = places_of(tainted & (cover < 1 - ALPHA_SLACK))
    pixels = np.ascontiguousarray(plate[..., :3]).reshape(-1, 3)  # `take` is quicker than indexing by row and column.
    own = space.light(pixels.take(places[0] * cover.shape[1] + places[1], 0))
    light, left, radius = own.copy(), np.arange(len(own)), glow_px + 1.5
    while len(left) and radius <= 2 * (glow_px + reach_px):
        steps = np.rint(radius * DIRECTIONS).astype(int)
        rows, columns = ((places[axis][left] + steps[:, axis, None]).clip(0, cover.shape[axis] - 1) for axis in (0, 1))
        clear = ~tainted.take(around := rows * cover.shape[1] + columns)
        counts, which = clear.sum(0), np.flatnonzero(clear)
        outside, found = space.light(pixels.take(around.take(which), 0)), np.flatnonzero(counts)
        sums = np.column_stack([np.bincount(which % len(left), channel, len(left)) for channel in outside.T])
        light[left[found]] = sums.take(found, 0) / counts[found, None]
        left, radius = left[counts == 0], 1.6 * radius
    change = light - own
    # Beyond the surface's whole area there is only glow to take away.
    change[(area[places] <= SOLID_COVER) & (change.sum(1) > 0)] = 0
    # Without glow, a pixel that holds little of the surface is nearer the truth than its neighbours are.
    return places, own + change * (1 if glow_px else np.minimum(2 * cover[places], 1)[:, None])


def merge(
    tone: np.ndarray, alpha: np.ndarray, plate: np.ndarray, space: Space, under: tuple[Places, np.ndarray] | None = None
) -> None:
    """Mix in linear light, writing only the pixels of `plate` that change. `tone` is overwritten.

    Args:
        under: Light that stands in for the plate's at some places.
    """
    touched = alpha > ALPHA_SLACK
    partly = touched & (alpha < 1 - ALPHA_SLACK)
    if under is not None:
        partly[under[0]], touched[under[0]] = False, True
    places = places_of(partly)
    for where, light in filter(None, [(places, space.light(plate[places][:, :3])), under]):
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
