"""The segmenter's answer, weighed against the image evidence.

Left alone, the segmenter drifts: it drops the part of a screen beyond an arm, and then remembers that as right.
All maps here are of the plane's own pixels on the watch's canvas, and scores are logits for being hidden.
"""

import cv2
import numpy as np

from planetrack.render.occlusion.watch import ENTRY_PX, INSIDE, MARGIN_PX, Sighting, near

SAYS_HIDDEN, SAYS_VISIBLE = 1.5, -3.0
BESIDE_WHOLE_RIM = -1.5
# Softens the segmenter's word where it has just changed its mind.
WAS_HIDDEN = 1.5
# A pixel that is as it was last seen, on a screen that plays so slowly that less than this share has changed.
AS_LAST_SEEN, MAX_SLOW_CHANGE = -3.0, 0.4
# On a surface that does not play.
UNCHANGED, REPLACED = -4.0, 7.0
# A pixel's patch stops counting as unchanged once this share of it has changed.
STILL_PATCH_PX, CHANGED_PATCH_SHARE = 7, 0.15
COLOUR_RANGE = (-4.0, 2.5)
# Histograms have this many bins along luma and the two chromas, and this much of each is spread over all colours.
COLOUR_BINS = (16, 48, 48)
UNSEEN_COLOURS = 0.3
MIN_SAMPLE_PX = 30
SMOOTHING_PX = 1.0
MIN_CHANGED_SHARE = 0.25
# On a still surface, a piece of which this much is replaced is no part of it.
MAX_REPLACED_SHARE = 0.08
MIN_PLAYING_SHARE = 0.02
# A hole under this share of the plane is closed if the segmenter hides this much of it.
MAX_HOLE_SHARE, MIN_HOLE_DOUBT = 0.02, 0.1
MAX_WHOLE_PER_BROKEN = 2.0


def occluder_colours(canvas: np.ndarray, hidden: np.ndarray, sighting: Sighting, still: bool) -> np.ndarray:
    """(N, 3) samples of what covers the plane, and of what is following it in from outside."""
    sure = ~near(~hidden, 1) & ~near(sighting.whole, 6) & (sighting.seen if still else sighting.changed)
    sampled = np.pad(~near(~near(sighting.breaks, 2), 1) & hidden, MARGIN_PX, "edge")
    sampled[INSIDE] = sure
    return canvas[sampled]


def voted(
    canvas: np.ndarray, said: np.ndarray, sighting: Sighting, before: np.ndarray, known: np.ndarray, still: bool
) -> np.ndarray:
    """Scores, from the share of each pixel that the segmenter `said` is hidden.

    `before` is what was hidden in the last frame, and `known` are its colours.
    """
    score = SAYS_VISIBLE + (SAYS_HIDDEN - SAYS_VISIBLE) * said + BESIDE_WHOLE_RIM * near(sighting.whole, 2)
    shown = ~near((said > 0.5) | before | sighting.replaced & still, 2) & sighting.seen
    if still:
        patch = (STILL_PATCH_PX, STILL_PATCH_PX)
        changing, replacing = (cv2.blur(it.astype(np.float32), patch) for it in (sighting.changed, sighting.replaced))
        score += np.interp(changing, (0, CHANGED_PATCH_SHARE), (UNCHANGED, 0))
        score += REPLACED * np.minimum(2 * replacing, 1) * near(sighting.replaced, 1)
    else:
        score += WAS_HIDDEN * (before & (said < 0.5))
        if shown.any() and sighting.changed[shown].mean() < MAX_SLOW_CHANGE:
            score += AS_LAST_SEEN * ~sighting.changed
    if min(len(known), shown.sum()) >= MIN_SAMPLE_PX:
        entering = (said > 0.5) & near(sighting.breaks, ENTRY_PX)
        plane = canvas[INSIDE]
        front = _density(np.concatenate([known, plane[entering]]))
        back = _density(plane[shown | near(sighting.whole, 2) & ~near(sighting.breaks, 6) & ~before])
        score += np.clip(np.log(front / back), *COLOUR_RANGE).take(_bins(plane))
    return cv2.GaussianBlur(score.astype(np.float32), (0, 0), SMOOTHING_PX)


def believable(hidden: np.ndarray, said: np.ndarray, sighting: Sighting, before: np.ndarray, still: bool) -> np.ndarray:
    """Keep the hidden pieces that reach in from outside or were there `before`, and close the holes in them."""
    seen, changed, says_hidden = sighting.seen, sighting.changed, said > 0.5
    openings = sighting.breaks | near(~seen, 1)
    labels, (entered, stayed, agreed, differs, bordered, broken, deep) = _pieces(
        hidden & seen, sighting.ways_in, before, says_hidden, changed, sighting.whole, openings, ~near(~seen, 3)
    )
    reaching = ((entered > 0) | (broken > 0) & (stayed > 0)) & ((agreed > 0) | (stayed > 0.5))
    # On a screen, a piece that hardly breaks the rim that it lies along, or floats free, is part of the programme.
    reaching &= still | (bordered <= MAX_WHOLE_PER_BROKEN * broken)
    floating = still & (stayed > 0) & (agreed > 0.5)
    # A sliver along the picture's edge is only the segmenter's doubt about where the picture ends.
    hidden = ((reaching | floating) & (differs >= MIN_CHANGED_SHARE * still) & (deep > 0))[labels] & (labels > 0)
    if not hidden.any():
        return hidden
    labels, (overruled, bordered, replaced) = _pieces(~hidden & seen, says_hidden, sighting.whole, sighting.replaced)
    small = np.bincount(labels.ravel()) < MAX_HOLE_SHARE * labels.size
    holes = (bordered == 0) & np.where(small, overruled > MIN_HOLE_DOUBT, (overruled > 0.5) & (not still))
    if still:
        holes |= (replaced > MAX_REPLACED_SHARE) & (bordered == 0) & (small | (overruled > 0.5))
    return hidden | holes[labels] & (labels > 0)


def shows_playing(sighting: Sighting, hidden: np.ndarray | None) -> bool:
    """Whether the picture on the plane has changed in places that nothing can have reached from outside."""
    replaced, border = sighting.replaced, near(sighting.whole, 4)
    if hidden is None and not sighting.ways_in.any():
        return bool(replaced.mean() > MIN_PLAYING_SHARE)
    labels, [reached] = _pieces(near(sighting.changed, 2), sighting.ways_in if hidden is None else hidden)
    along_border = (replaced & border).sum() > max(border.sum() / 3, MIN_PLAYING_SHARE * border.size)
    return bool(along_border or (replaced & (reached == 0)[labels]).mean() > MIN_PLAYING_SHARE)


def _pieces(mask: np.ndarray, *maps: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """Each pixel's connected piece of a mask, from 1; and for each map, the share of each piece that it covers."""
    count, labels = cv2.connectedComponents(mask.astype(np.uint8), connectivity=4)
    areas = np.maximum(np.bincount(labels.ravel(), minlength=count), 1)
    return labels, [np.bincount(labels[where], minlength=count) / areas for where in maps]


def _bins(colours: np.ndarray) -> np.ndarray:
    opponent = cv2.cvtColor(colours.reshape(-1, 1, 3), cv2.COLOR_RGB2YCrCb).reshape(-1, 3).astype(int)
    return np.ravel_multi_index(tuple((opponent * COLOUR_BINS // 256).T), COLOUR_BINS).reshape(colours.shape[:-1])


def _density(colours: np.ndarray) -> np.ndarray:
    """A smoothed histogram, flattened, whose mean is about 1."""
    counts = np.bincount(_bins(colours).ravel(), minlength=np.prod(COLOUR_BINS)).reshape(COLOUR_BINS).astype(float)
    for axis in range(3):
        counts = 4 * counts + np.roll(counts, 1, axis) + np.roll(counts, -1, axis)
    return counts.ravel() / counts.mean() + UNSEEN_COLOURS
