"""What covers the plane in each frame. The segmenter is asked only while something does, or seems to.

On a print, a suspect is a change that reaches in from the border and that no light explains. On a screen, it is
whatever lies across the rim, so a thumb that is there in every frame is found like any other.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from planetrack.geometry.homography import homography_between
from planetrack.render.canvas import View, blurred, largest, near, pieces
from planetrack.render.look.survey import Survey, exposure
from planetrack.render.matte.edge import soft_matte
from planetrack.render.matte.rim import Rim
from planetrack.render.matte.trail import ClickTrail, Shown, Stage, Trail
from planetrack.render.placement import Moment
from planetrack.render.warp import Warp, Window
from planetrack.shot.marks import MatteClick
from planetrack.support.options import Options

# In tone, beyond the range of the clean view's neighbouring pixels: above noise and compression, below most occluders.
CHANGE_TONE = 0.045
MAX_SLACK_PX = 7
# A shadow scales a tone by a gain in this range, and a reflection adds up to this much white.
SHADOW_GAINS, MAX_REFLECTION = (0.35, 1.5), 0.3
# What is left over, by brightness. Highlights get more room, since clipping changes their hue.
REPLACED_TONES = ((0.6, 0.8), (0.08, 0.24))
# A suspect covers at least this share of the plane, which is about a fingertip's.
MIN_SUSPECT_SHARE = 0.001
MAX_SUSPECTS = 4
# What is being followed is found afresh after a longer step than this, or any step back.
MAX_STEP_FRAMES = 3
# A suspect that proved to be nothing is left alone for this long.
REST_FRAMES = 24
MIN_QUALITY = 0.45
# A mask that lies along more unbroken rim than this, beside what is broken, has taken in the bezel or the screen.
MAX_WHOLE_PER_BROKEN = 1.0
# Beside the segmenter's own quality: for each doubling of a mask, and if all its colours are foreign to the occluder.
SIZE_MERIT, FOREIGN_COST = 0.1, 2.0
COLOUR_BINS = (12, 40, 40)  # Of luma and the two chromas.
MAX_CLICKED_SHARE = 0.7
# How far the segmenter's edge may be from the real one, as a share of its input.
EDGE_DOUBT = 1 / 160
# Where the picture has changed by much less than this tone, the matte keeps this share of the last frame's.
STEADY_TONE, STEADY_SHARE = 0.02, 0.7


@dataclass(frozen=True, eq=False)
class Evidence:
    """One frame's. A suspect is (N, 2) places on the canvas."""

    suspects: list[np.ndarray]
    broken: np.ndarray | None = None  # Along a screen's rim.
    changed: np.ndarray | None = None  # On a print's canvas.
    replaced: np.ndarray | None = None  # Changed in a way that neither a shadow nor a reflection explains.


class OcclusionFinder:
    """Works best on frames in order, but takes them in any."""

    def __init__(
        self,
        survey: Survey,
        clicks: Sequence[MatteClick],
        moment_at: Callable[[int], Moment | None],
        options: Options,
        *,
        automatic: bool,
    ) -> None:
        self._survey, self._clicks, self._moment_at, self._automatic = survey, clicks, moment_at, automatic
        self._canvas, self._rim, self._stage = survey.canvas, Rim(survey.canvas), Stage(survey.canvas, options)
        self._plane = survey.canvas.plane()
        self._trail: Trail | None = None
        self._frame: int | None = None
        self._cleared_until = np.zeros(self._plane.shape, np.int64)
        self._last: tuple[Moment, Window, np.ndarray] | None = None

    @property
    def segmented_frames(self) -> int:
        return len(self._stage.segmented)

    def hidden(self, view: View) -> np.ndarray | None:
        """A rough boolean map of the canvas. None if the plane is clear."""
        shown, frame = Shown(self._stage, view.moment), view.moment.frame
        if self._frame is not None and not 0 <= frame - self._frame <= MAX_STEP_FRAMES:
            self._trail, self._last, self._cleared_until[:] = None, None, 0
        self._frame, clicked = frame, np.zeros((2, *self._plane.shape), bool)
        for in_front, trail in self._click_trails:
            if (mask := trail.at(shown)) is not None:
                clicked[int(in_front)] |= self._stage.on_canvas(mask)
        surface, hidden = clicked
        if self._automatic:
            hidden |= self._found(view, shown, near(surface | hidden, 3)) & ~near(surface, 2)
        if (hidden & self._plane).any():
            return hidden
        self._last = None
        return None

    def visible(self, hidden: np.ndarray, moment: Moment, window: Window) -> np.ndarray:
        """float32 over a window of the footage: 0 where the plane is covered, with a true and steady edge."""
        assert moment.image is not None
        canvas, quad = self._canvas, moment.quad
        rough, plane = (canvas.onto(255 * mask.view(np.uint8), quad, window) > 127 for mask in (hidden, self._plane))
        rim = cv2.findNonZero(cv2.morphologyEx(rough.view(np.uint8), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)))
        cell_px, matte = max(EDGE_DOUBT * self._stage.side * self._stage.own.step_px(quad), 1.5), rough.astype("f4")
        last, self._last = self._last, (moment, window, matte)
        if rim is None or (part := Window.around(rim.reshape(-1, 2), 5 * cell_px, window.size)) is None:
            return 1 - matte
        tone = canvas.space.tone(part.of(window.of(moment.image))[..., :3])
        soft = soft_matte(255 * tone, part.of(rough), part.of(plane), cell_px)
        if last is not None and last[0].image is not None:
            whole = Window(
                part.left + window.left, part.top + window.top, part.right + window.left, part.bottom + window.top
            )
            back = Warp(homography_between(quad, last[0].quad), canvas.lens, canvas.lens)
            change = largest(
                np.abs(cv2.blur(canvas.space.tone(back.sample(last[0].image, whole)[..., :3]) - tone, (3, 3)))
            )
            before = back.sample(last[2], whole, last[1].from_picture, border=cv2.BORDER_REPLICATE)
            soft += STEADY_SHARE * np.exp(-np.square(change / STEADY_TONE)) * (before - soft)
        part.of(matte)[:] = soft
        return 1 - matte

    def _found(self, view: View, shown: Shown, settled: np.ndarray) -> np.ndarray:
        """What is being followed, and any new suspect that the segmenter bears out."""
        stage, frame = self._stage, view.moment.frame
        evidence = self._across_rim(view) if self._survey.surface.is_screen else self._on_print(view)
        staged, hidden = np.zeros((stage.side, stage.side), bool), np.zeros_like(self._plane)
        if self._trail is not None:
            staged = self._trail.follow(shown)
            if not (hidden := self._believed(stage.on_canvas(staged), view, evidence)).any():
                self._trail, staged = None, np.zeros_like(staged)
        for suspect in sorted(evidence.suspects, key=len, reverse=True)[:MAX_SUSPECTS]:
            at = tuple(np.rint(suspect).astype(int).T[::-1])
            if (near(hidden, 3) | settled | (self._cleared_until > frame))[at].mean() > 0.5:
                continue
            points = stage.from_canvas(suspect[np.linspace(0, len(suspect) - 1, 7).astype(int)[1:-1]])
            guesses = [
                (quality + self._merit(believed, view), mask, believed)
                for mask, quality in shown.masks_holding(points)
                if quality > MIN_QUALITY
                and (believed := self._believed(stage.on_canvas(mask), view, evidence))[at].mean() > 0.5
            ]
            if guesses:
                _, mask, believed = max(guesses, key=lambda guess: guess[0])
                staged, hidden = staged | mask, hidden | believed
                self._trail = Trail(shown, staged)
            else:
                self._cleared_until[at] = frame + REST_FRAMES
        if evidence.changed is None or evidence.replaced is None or not hidden.any():
            return hidden
        # On a print, the clean view knows the edge better than the segmenter does.
        unchanged = self._plane & near(~hidden, 3) & ~near(evidence.changed, 2)
        return hidden & ~unchanged | pieces(evidence.replaced & near(hidden, 12), near(hidden, 1))

    def _merit(self, mask: np.ndarray, view: View) -> float:
        """A whole hand is better than a fingertip, but not with part of the picture, whose colours end at the rim."""
        inside, outside = (view.tone[mask & where] for where in (self._plane, ~near(self._plane, 2)))
        if min(len(inside), len(outside)) < 20:
            return 0.0
        known = np.zeros(COLOUR_BINS, bool)
        known[_bins(outside)] = True
        for axis in range(3):
            known |= np.roll(known, 1, axis) | np.roll(known, -1, axis)
        return float(SIZE_MERIT * np.log2(len(inside)) - FOREIGN_COST * (~known[_bins(inside)]).mean())

    def _believed(self, mask: np.ndarray, view: View, evidence: Evidence) -> np.ndarray:
        """Those pieces of a mask that the evidence bears out."""
        count, labels = cv2.connectedComponents((mask & view.seen).astype(np.uint8))
        believed, seen_rim = np.zeros_like(mask), self._rim.at(view.seen)
        for piece in (
            labels == label for label in 1 + np.argsort(-np.bincount(labels.ravel(), minlength=count)[1:])[:8]
        ):
            if not (inside := piece & self._plane).any():
                continue
            if evidence.broken is not None:
                along = (self._rim.at(piece) | self._rim.at(piece, inside=True)) & seen_rim
                broken, whole = (along & evidence.broken).sum(), (along & ~evidence.broken).sum()
                leaves_picture = (near(inside, 1) & ~view.seen).any()
                is_real = whole <= MAX_WHOLE_PER_BROKEN * broken and (broken > 0 or leaves_picture)
            else:
                assert evidence.changed is not None
                is_real = evidence.changed[inside].mean() > 0.3 and not self._shows_through(view, inside)
            believed |= piece & is_real
        return believed

    def _shows_through(self, view: View, where: np.ndarray) -> bool:
        """Whether the print's own detail is there, as under a shadow or a highlight."""
        where = ~near(~where, 3)
        now, before = (blurred(each.grey, 1) - blurred(each.grey, 3) for each in (view, self._survey.clean))
        return bool(now[where] @ before[where] > 0.6 * np.linalg.norm(now[where]) * np.linalg.norm(before[where]))

    def _across_rim(self, view: View) -> Evidence:
        expected, usual = None, self._survey.usual
        if self._survey.bezel is None:
            expected = replace(usual, tone=usual.tone * exposure(view, usual, self._survey.steady))
        broken, runs = self._rim.breaks(view, expected)
        return Evidence([self._rim.outside[run] for run in runs], broken=broken)

    def _on_print(self, view: View) -> Evidence:
        clean, plane = self._survey.clean, self._canvas.plane(1)
        expected = cv2.transform(clean.tone, np.diag(exposure(view, clean, plane)))
        blur_px = self._survey.shutter * np.abs(view.moment.velocity).max() / 2 + 2 * self._survey.defocus_px(
            view.moment.frame
        )
        reach = np.ones(
            (2 * min(int(1.5 + blur_px / self._canvas.step_px(view.moment.quad)), MAX_SLACK_PX) + 1,) * 2, np.uint8
        )
        excess = largest(cv2.max(view.tone - cv2.dilate(expected, reach), cv2.erode(expected, reach) - view.tone))
        changed = plane & view.seen & clean.seen & (excess > CHANGE_TONE)
        solid = near(~near(~changed, 1), 1)
        replaced = np.zeros_like(solid)
        replaced[solid] = _is_replaced(view.tone[solid], expected[solid])
        entering = replaced & pieces(near(solid, 2), near(~plane | ~view.seen, 2))
        return Evidence(list(self._cores(entering)), changed=changed, replaced=replaced)

    def _cores(self, mask: np.ndarray) -> Iterator[np.ndarray]:
        """The inner places of each piece that is large enough."""
        if mask.any():
            _, labels, boxes, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
            depth = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3)
            for label in 1 + np.flatnonzero(boxes[1:, 4] > max(MIN_SUSPECT_SHARE * self._plane.sum(), 20)):
                own = depth * (labels == label)
                if own.max() > 1.5:
                    yield np.argwhere(own > own.max() / 2)[:, ::-1].astype(float)

    @cached_property
    def _click_trails(self) -> list[tuple[bool, ClickTrail]]:
        """One for each frame's clicks of each kind, with whether they are in front."""
        stage, trails = self._stage, []

        def show(frame: int) -> Shown | None:
            return Shown(stage, moment) if (moment := self._moment_at(frame)) else None

        for frame in sorted({click.frame for click in self._clicks}):
            if (shown := show(frame)) is None:
                continue
            own = [click for click in self._clicks if click.frame == frame]
            points = stage.own.warp(shown.moment.quad).inverse().points(np.array([click.position for click in own]))
            points, fronts = np.rint(points).clip(0, stage.side - 1).astype(int), np.array([it.in_front for it in own])
            for in_front in sorted(set(fronts.tolist())):
                masks = [
                    self._clicked(shown, point, points[fronts != in_front], in_front)
                    for point in points[fronts == in_front]
                ]
                if (mask := np.any(masks, axis=0)).any():
                    trails.append((in_front, ClickTrail(shown, np.asarray(mask), show)))
        return trails

    def _clicked(self, shown: Shown, point: np.ndarray, others: np.ndarray, in_front: bool) -> np.ndarray:
        """The largest good mask that holds a click and none of the other kind; failing that, the smallest."""
        masks, plane = shown.masks_holding(np.tile(point, (5, 1))), self._stage.own.plane()
        best = max(quality for _, quality in masks)
        for mask, quality in masks:
            too_large = in_front and mask[plane].mean() > MAX_CLICKED_SHARE
            if quality > best / 2 and not too_large and not mask[others[:, 1], others[:, 0]].any():
                return mask
        return masks[-1][0]


def _bins(tones: np.ndarray) -> tuple[np.ndarray, ...]:
    opponent = cv2.cvtColor(tones[None], cv2.COLOR_RGB2YCrCb)[0]
    return tuple((opponent.clip(0, 0.999) * COLOUR_BINS).astype(int).T)


def _is_replaced(tones: np.ndarray, clean: np.ndarray) -> np.ndarray:
    """Which of (N, 3) tones are far from the clean view's under the best shadow, and under the best reflection."""
    gain = np.einsum("ij,ij->i", tones, clean) / (np.einsum("ij,ij->i", clean, clean) + 1e-5)
    white = (tones - clean) @ np.full(3, 1 / 3, np.float32)
    misses = (
        tones - clean * gain.clip(*SHADOW_GAINS)[:, None],
        tones - clean - white.clip(0, MAX_REFLECTION)[:, None],
    )
    miss = np.sqrt(np.minimum(*(np.einsum("ij,ij->i", miss, miss) for miss in misses)))
    return miss > np.interp(np.minimum(tones, clean) @ np.full(3, 1 / 3), *REPLACED_TONES)
