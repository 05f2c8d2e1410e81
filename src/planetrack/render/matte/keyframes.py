"""The occluders' mask in one frame, from the segmenter, prompted by the evidence and by the user's clicks.

It is the occluder that is segmented, and not the plane: a hand stays a hand whatever a screen plays.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from planetrack.detect.segmentation import PROMPTED_SIZE_PX, Segmenter, masks_holding
from planetrack.geometry.homography import homography_between, warp_points
from planetrack.measure.frame import Frame
from planetrack.render.canvas import Canvas, View, blurred, near
from planetrack.render.matte.evidence import Evidence, ScreenEvidence
from planetrack.render.placement import Moment
from planetrack.render.warp import Warp, Window
from planetrack.shot.marks import MatteClick
from planetrack.support.options import Options

# Of the segmenter's input: its margin round the plane, and the outer part of that, which an occluder reaches.
MARGIN_SHARE, REACHED_SHARE = 0.16, 0.04
MAX_PROMPTS, MAX_PIECES = 6, 8
MIN_QUALITY = 0.45
# Added to a mask's quality: for each doubling of its area, and if all its colours are foreign.
SIZE_SCORE, FOREIGN_SCORE = 0.1, -2.0
COLOUR_BINS = (12, 40, 40)  # Of luma and the two chromas.
MAX_CLICKED_SHARE = 0.7


@dataclass(frozen=True, eq=False)
class _Clicked:
    frame: int
    in_front: bool
    mask: np.ndarray  # On the segmenter's input.
    segmenter: Segmenter


class KeyframeSegmenter:
    """Masks are boolean maps of the survey's canvas. The segmenter sees a square one with a wider margin."""

    def __init__(
        self, canvas: Canvas, clicks: Sequence[MatteClick], moment_at: Callable[[int], Moment | None], options: Options
    ) -> None:
        self._clicks, self._moment_at, self._options, self._plane = clicks, moment_at, options, canvas.plane()
        self._side = side = options.mask_size or PROMPTED_SIZE_PX
        margin = round(MARGIN_SHARE * side)
        self._square = Canvas((side - 2 * margin,) * 2, margin, canvas.lens, canvas.space)
        self._square_from_canvas = homography_between(canvas.corners, self._square.corners)
        self._follower: Segmenter | None = None

    def cropped(self, moment: Moment) -> Frame:
        """The segmenter's input."""
        tone = self._square.view(moment).tone
        return Frame(cv2.convertScaleAbs(tone, alpha=255 * normalising_gain(tone)), moment.frame)

    def found(self, frame: Frame, view: View, evidence: Evidence, carried: np.ndarray, *, follow: bool) -> np.ndarray:
        """Those candidates that the segmenter bears out. With `follow`, also what the last call found.

        The segmenter may take a patterned occluder for several things and miss one, so parts of the `carried` mask that
        the evidence supports by themselves are kept.
        """
        found, square = np.zeros_like(self._plane), np.zeros((self._side, self._side), bool)
        if follow and self._follower and (mask := self._follower.segment(frame, remember=False).mask) is not None:
            found, square = self._supported(self._on_canvas(mask) & view.seen, evidence), mask
        for pixels in sorted(evidence.candidates, key=len, reverse=True)[:MAX_PROMPTS]:
            if share_in(near(found, 3), pixels) > 0.5:
                continue
            points = warp_points(self._square_from_canvas, pixels[np.linspace(0, len(pixels) - 1, 7, dtype=int)[1:-1]])
            guesses = [
                (quality + self._score(supported, view), supported, mask)
                for mask, quality in masks_holding(frame, points, self._options)
                if quality > MIN_QUALITY
                and self._reaches_out(mask, view, evidence)
                and share_in(supported := self._supported(self._on_canvas(mask) & view.seen, evidence), pixels) > 0.5
            ]
            if guesses:
                _, supported, mask = max(guesses, key=lambda guess: guess[0])
                found, square = found | supported, square | mask
        missed = self._supported(near(~near(~carried | found, 2), 2), evidence)
        found = found | (near(missed, 3) & carried)
        # On the canvas it is this mask that is remembered, and beyond it the segmenter's own.
        square = np.where(self._on_square(np.ones_like(found)), self._on_square(found), square)
        self._follower = Segmenter(frame, square, self._options, size=self._side, memories=1) if found.any() else None
        return found

    def with_clicks(self, frame: Frame, mask: np.ndarray) -> np.ndarray:
        """With what was clicked, in whichever frame, added or taken away. The nearest click in time decides."""
        for each in sorted(self._clicked, key=lambda each: (-abs(each.frame - frame.index), each.in_front)):
            own = each.mask if each.frame == frame.index else each.segmenter.segment(frame, remember=False).mask
            if own is not None:
                mask = mask | self._on_canvas(own) if each.in_front else mask & ~near(self._on_canvas(own), 2)
        return near(~near(~mask, 1), 1)  # Without the slivers that a subtraction leaves.

    def _reaches_out(self, mask: np.ndarray, view: View, evidence: Evidence) -> bool:
        """What covers a screen is held from well outside it. A lamp's reflection ends on the bezel."""
        inner = round(REACHED_SHARE * self._side)
        if not isinstance(evidence, ScreenEvidence) or mask.sum() > mask[inner:-inner, inner:-inner].sum():
            return True
        return bool((self._on_canvas(mask) & near(~view.seen, 2)).any())

    def _on_canvas(self, mask: np.ndarray) -> np.ndarray:
        smooth = blurred(mask.astype(np.float32), self._side / 200)
        return Warp(self._square_from_canvas).sample(smooth, Window(0, 0, *self._plane.shape[::-1])) > 0.5

    def _on_square(self, mask: np.ndarray) -> np.ndarray:
        warp = Warp(self._square_from_canvas).inverse()
        return warp.sample(mask.astype(np.float32), Window(0, 0, self._side, self._side)) > 0.5

    def _supported(self, mask: np.ndarray, evidence: Evidence) -> np.ndarray:
        count, labels = cv2.connectedComponents(mask.view(np.uint8))
        areas, supported = np.bincount(labels[self._plane], minlength=count)[1:], np.zeros_like(mask)
        for index in np.argsort(-areas)[:MAX_PIECES]:
            if areas[index] and evidence.supports(piece := labels == index + 1):
                supported |= piece
        return supported

    def _score(self, mask: np.ndarray, view: View) -> float:
        """Prefers a whole hand to a fingertip, unless it takes in colours that it does not have outside the plane."""
        inside, outside = (view.tone[mask & where] for where in (self._plane, ~near(self._plane, 2)))
        if min(len(inside), len(outside)) < 20:
            return 0.0
        known = np.zeros(COLOUR_BINS, bool)
        known[_bins(outside)] = True
        for axis in range(3):
            known |= np.roll(known, 1, axis) | np.roll(known, -1, axis)
        foreign = (~known[_bins(inside)]).mean()
        return float(SIZE_SCORE * np.log2(len(inside)) + FOREIGN_SCORE * foreign)

    @cached_property
    def _clicked(self) -> list[_Clicked]:
        """One for each frame's clicks of each kind."""
        clicked = []
        for moment in filter(None, map(self._moment_at, sorted({click.frame for click in self._clicks}))):
            frame, own = self.cropped(moment), [click for click in self._clicks if click.frame == moment.frame]
            points = self._square.warp(moment.quad).inverse().points(np.array([click.position for click in own]))
            points, fronts = np.rint(points).clip(0, self._side - 1).astype(int), np.array([it.in_front for it in own])
            for in_front in set(fronts.tolist()):
                others = points[fronts != in_front]
                masks = [self._holding(frame, point, others, in_front) for point in points[fronts == in_front]]
                if (mask := np.logical_or.reduce(masks)).any():
                    segmenter = Segmenter(frame, mask, self._options, size=self._side, memories=1)
                    clicked.append(_Clicked(moment.frame, in_front, mask, segmenter))
        return clicked

    def _holding(self, frame: Frame, point: np.ndarray, others: np.ndarray, in_front: bool) -> np.ndarray:
        """The largest good mask that holds a click and none of the other kind; failing that, the smallest."""
        masks = sorted(masks_holding(frame, np.tile(point, (5, 1)), self._options), key=lambda each: -each[0].sum())
        best = max(quality for _, quality in masks)
        for mask, quality in masks:
            too_large = in_front and mask[self._square.inside].mean() > MAX_CLICKED_SHARE
            if quality > best / 2 and not too_large and not mask[others[:, 1], others[:, 0]].any():
                return mask
        return masks[-1][0]


def normalising_gain(tone: np.ndarray) -> float:
    """What brings a view's highlights to about 1."""
    return 1 / float(np.clip(np.quantile(tone[::8, ::8], 0.99), 0.3, 2))


def share_in(mask: np.ndarray, pixels: np.ndarray) -> float:
    """Of (N, 2) pixels."""
    return float(mask[pixels[:, 1], pixels[:, 0]].mean())


def _bins(tones: np.ndarray) -> tuple[np.ndarray, ...]:
    opponent = cv2.cvtColor(tones[None], cv2.COLOR_RGB2YCrCb)[0]
    return tuple((opponent.clip(0, 0.999) * COLOUR_BINS).astype(int).T)
