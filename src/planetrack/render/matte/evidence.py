"""The cheap signs, in one view, that something covers the plane.

On a print, a candidate is a change that reaches in from the border and that no light explains. On a screen, it is
whatever lies across the rim, so a thumb that is there in every frame is found like any other.
"""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from planetrack.render.canvas import View, blurred, largest, near, pieces
from planetrack.render.look.survey import Survey, exposure
from planetrack.render.matte.rim import Rim

# In tone, beyond the range of the clean view's neighbouring pixels: above noise and compression, below most occluders.
CHANGE_TONE = 0.045
MAX_SLACK_PX = 7
# A shadow scales a tone by a gain in this range, and a reflection adds up to this much white.
SHADOW_GAINS, MAX_REFLECTION = (0.35, 1.5), 0.3
# The residual that those may leave, by brightness. Highlights get more room, since clipping changes their hue.
REPLACED_TONES = ((0.6, 0.8), (0.08, 0.24))
# A candidate covers at least this share of the plane, which is about a fingertip's.
MIN_CANDIDATE_SHARE = 0.001
# A mask that lies along more unbroken rim than this, for each broken pixel, has taken in the bezel or the screen.
MAX_WHOLE_PER_BROKEN = 1.0
MAX_EDGE_TONE = 0.035


class ScreenEvidence:
    """`candidates` are (N, 2) integer pixels of the canvas, one array for each thing that may be an occluder."""

    def __init__(self, view: View, survey: Survey, rim: Rim) -> None:
        self._view, self._seen, self._rim, self._plane = view, view.seen, rim, survey.canvas.plane()
        expected: View | np.ndarray | None = survey.bezel
        if expected is None:
            expected = replace(survey.usual, tone=survey.usual.tone * exposure(view, survey.usual, survey.steady))
        self._broken, runs = rim.breaks(view, expected)
        self.candidates = [np.rint(rim.outside[run]).astype(int) for run in runs]

    def supports(self, piece: np.ndarray) -> bool:
        """Whether a connected mask comes in from afar, across the broken rim or the picture's edge.

        A reflection crosses the rim too, but the screen's edge shows through it.
        """
        seen, outside, inside = self._rim.at(self._seen), self._rim.at(piece), self._rim.at(piece, inside=True)
        steps = self._rim.step(self._view)[seen & outside & inside]
        if not (piece & outskirts(self._seen)).any() or (len(steps) > 8 and np.median(steps) > MAX_EDGE_TONE):
            return False
        broken = (seen & outside & self._broken).sum()
        whole = (seen & (outside | inside) & ~self._broken).sum()
        leaves_picture = (near(piece & self._plane, 1) & ~self._seen).any()
        return bool(whole <= MAX_WHOLE_PER_BROKEN * broken and (broken > 0 or leaves_picture))

    def corrected(self, mask: np.ndarray) -> np.ndarray:
        return mask


class PrintEvidence:
    """As `ScreenEvidence`, from the difference to the survey's clean view."""

    def __init__(self, view: View, survey: Survey) -> None:
        canvas, clean, moment = survey.canvas, survey.clean, view.moment
        self._view, self._clean, self._plane, plane = view, clean, canvas.plane(), canvas.plane(1)
        expected = cv2.transform(clean.tone, np.diag(exposure(view, clean, plane)))
        blur_px = survey.shutter * np.abs(moment.velocity).max() / 2 + 2 * survey.defocus_px(moment.frame)
        reach = np.ones((2 * min(int(1.5 + blur_px / canvas.step_px(moment.quad)), MAX_SLACK_PX) + 1,) * 2, np.uint8)
        excess = largest(cv2.max(view.tone - cv2.dilate(expected, reach), cv2.erode(expected, reach) - view.tone))
        self._changed = plane & view.seen & clean.seen & (excess > CHANGE_TONE)
        solid = near(~near(~self._changed, 1), 1)
        self._replaced = np.zeros_like(solid)
        self.candidates: list[np.ndarray] = []
        if solid.any():
            self._replaced[solid] = _is_replaced(view.tone[solid], expected[solid])
            entering = self._replaced & pieces(near(solid, 2), near(~plane | ~view.seen, 2))
            self.candidates = list(_cores(entering, max(MIN_CANDIDATE_SHARE * plane.sum(), 20)))

    def supports(self, piece: np.ndarray) -> bool:
        """Whether the print has changed there, and its detail does not show through as under a shadow."""
        inside = piece & self._plane
        core = ~near(~inside, 3)
        now, before = ((blurred(each.grey, 1) - blurred(each.grey, 3))[core] for each in (self._view, self._clean))
        shows_through = now @ before > 0.6 * np.linalg.norm(now) * np.linalg.norm(before)
        return bool(self._changed[inside].mean() > 0.3 and not shows_through)

    def corrected(self, mask: np.ndarray) -> np.ndarray:
        """With the edge that the clean view gives, which is better than the segmenter's."""
        unchanged = self._plane & near(~mask, 3) & ~near(self._changed, 2)
        return mask & ~unchanged | pieces(self._replaced & near(mask, 12), near(mask, 1))


Evidence = ScreenEvidence | PrintEvidence


def outskirts(seen: np.ndarray) -> np.ndarray:
    """Where the canvas ends, or the picture does."""
    return near(np.pad(~seen[1:-1, 1:-1], 1, constant_values=True), 2)


def _cores(mask: np.ndarray, min_area_px: float) -> Iterator[np.ndarray]:
    """The (N, 2) inner pixels of each connected part of a mask that is large enough."""
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    depth = cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    for label in 1 + np.flatnonzero(boxes[1:, cv2.CC_STAT_AREA] > min_area_px):
        own = depth * (labels == label)
        if own.max() > 1.5:
            yield np.argwhere(own > own.max() / 2)[:, ::-1]


def _is_replaced(tones: np.ndarray, clean: np.ndarray) -> np.ndarray:
    """Which of (N, 3) tones are far from the clean view's under the best shadow, and under the best reflection."""
    gain = np.einsum("ij,ij->i", tones, clean) / (np.einsum("ij,ij->i", clean, clean) + 1e-5)
    white = (tones - clean) @ np.full(3, 1 / 3, np.float32)
    residuals = (
        tones - clean * gain.clip(*SHADOW_GAINS)[:, None],
        tones - clean - white.clip(0, MAX_REFLECTION)[:, None],
    )
    residual = np.sqrt(np.minimum(*(np.einsum("ij,ij->i", each, each) for each in residuals)))
    return residual > np.interp(np.minimum(tones, clean) @ np.full(3, 1 / 3), *REPLACED_TONES)
