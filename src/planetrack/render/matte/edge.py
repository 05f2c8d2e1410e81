"""From a rough mask to a soft matte on the occluder's real edge, at the footage's own resolution."""

import cv2
import numpy as np

# Lengths are in cells: a cell is how far the rough edge may be off, in the footage's pixels.
SURE_CELLS = 0.6
COLOUR_REACH_CELLS = 2.0
# The odds, in logits, that a cell's distance inside the rough mask gives to a pixel's being hidden.
PRIOR_PER_CELL = 3.0
MAX_COLOUR_LOGITS = 5.0
NOISE_LEVELS = 5.0
# Colours this far apart say as much about an edge pixel's mix as its place does.
CLEAR_CONTRAST_LEVELS = 30.0
# Unless the picture behind varies as much, so that its colour at the edge is a guess.
BUSY_DOUBT = 10.0
ROUNDS = 2


def soft_matte(colours: np.ndarray, rough: np.ndarray, plane: np.ndarray, cell_px: float) -> np.ndarray:
    """How much of each pixel the occluder covers, from 0 to 1.

    Args:
        colours: (H, W, 3) float32 tones, up to about 255.
        rough: (H, W) boolean, true where the plane is hidden.
        plane: (H, W) boolean. Colours are learnt only there.
    """
    depth = _signed_distance(cv2.GaussianBlur(rough.astype(np.float32), (0, 0), cell_px) > 0.5) / cell_px
    prior = PRIOR_PER_CELL * depth
    for _ in range(ROUNDS):
        front, front_cost = _local_colour(colours, plane & (depth > SURE_CELLS), cell_px)
        back, back_cost = _local_colour(colours, plane & (depth < -SURE_CELLS), cell_px)
        evidence = np.clip(back_cost - front_cost, -MAX_COLOUR_LOGITS, MAX_COLOUR_LOGITS) * plane
        depth = _signed_distance(cv2.GaussianBlur(evidence + prior, (0, 0), cell_px) > 0) / cell_px
        prior = (prior + PRIOR_PER_CELL * depth) / 2

    # At the edge itself, a pixel's colour lies between the two sides' by as much as each covers it.
    gap = front - back
    busy = cv2.GaussianBlur(np.square(colours - back).sum(-1) * (depth < -SURE_CELLS), (0, 0), 2 * cell_px)
    contrast = np.square(gap).sum(-1)
    mix = np.clip(((colours - back) * gap).sum(-1) / (contrast + 1), 0, 1)
    placed = cv2.GaussianBlur((depth > 0).astype(np.float32), (0, 0), max(cell_px / 3, 0.9))
    trust = (
        contrast
        / (contrast + CLEAR_CONTRAST_LEVELS**2 + BUSY_DOUBT * busy)
        * np.sqrt(4 * np.maximum(placed * (1 - placed), 0))
        * plane
    )
    return np.clip(cv2.GaussianBlur(placed + trust * (mix - placed), (0, 0), 0.6) * 1.15 - 0.1, 0, 1)


def _signed_distance(mask: np.ndarray) -> np.ndarray:
    """Pixels to the mask's edge, positive inside it."""
    inside, outside = (cv2.distanceTransform(side.view(np.uint8), cv2.DIST_L2, 5) for side in (mask, ~mask))
    return np.clip(np.where(mask, inside - 0.5, 0.5 - outside), -1000, 1000)


def _local_colour(colours: np.ndarray, sure: np.ndarray, cell_px: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean colour of the sure pixels near each place, and how unlike them its own is, as a negative log density."""
    size = sure.shape[::-1]
    small = [max(round(side / max(cell_px / 2, 1)), 1) for side in size]

    def blurred(values: np.ndarray) -> np.ndarray:
        shrunk = cv2.resize(values, small, interpolation=cv2.INTER_AREA)
        return cv2.GaussianBlur(shrunk, (0, 0), COLOUR_REACH_CELLS * cell_px * small[0] / size[0])

    # Brightness varies far more than hue on any one surface, so they are told apart.
    opponent = cv2.cvtColor(colours, cv2.COLOR_RGB2YCrCb)
    weight = sure.astype(np.float32)
    total = blurred(weight)[..., None] + 1e-6
    weighted = opponent * weight[..., None]
    mean = blurred(weighted) / total
    variance = np.maximum(blurred(weighted * opponent) / total - mean**2, 0) + NOISE_LEVELS**2 + 1e-1 / total
    mean, variance = cv2.resize(mean, size), cv2.resize(variance, size)
    cost = (2.5 * np.log1p(np.square(opponent - mean) / (4 * variance)) + np.log(variance) / 2).sum(-1)
    return cv2.cvtColor(mean, cv2.COLOR_YCrCb2RGB), cost
