"""What covers the plane in each frame: segmented on key frames, and propagated both ways between them.

While nothing covers the plane, only the evidence is read. While something does, the finder reads a span of frames
ahead, carrying the mask forwards until it is in doubt, and makes that frame a key. The masks of the span's two ends
are then carried towards its middle. If they do not meet there, the middle becomes a key too.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from planetrack.render.canvas import View, largest, near, pieces
from planetrack.render.look.survey import Survey
from planetrack.render.matte.edge import visible_share
from planetrack.render.matte.evidence import Evidence, PrintEvidence, ScreenEvidence, outskirts
from planetrack.render.matte.keyframes import KeyframeSegmenter, normalising_gain, share_in
from planetrack.render.matte.propagation import Appearance, Colours, Labelled, propagate, refine, signed_distance
from planetrack.render.matte.rim import Rim
from planetrack.render.placement import Moment
from planetrack.render.warp import Window
from planetrack.shot.marks import MatteClick
from planetrack.support.errors import ModelError
from planetrack.support.options import Options

# A span ends after this many frames, or once the mask's edge has moved by this many times the occluder's radius.
MAX_SPAN_FRAMES, MAX_TRAVEL = 24, 3.5
RADIUS_RANGE_PX = (10.0, 30.0)  # On the canvas, as are all distances here.
# Only colour holds the mask on a picture that has changed by this tone on average, so the span is then half as long.
PLAYING_TONE = 0.05
# It needs no key if its mask is still within this distance of the last key's, on average.
RESTING_PX = 2.0
# At a cut, these shares of the plane and of the occluder have no match. The frames on both sides become keys.
CUT_SHARES = (0.04, 0.5)
# Where the masks from a span's two ends meet, they may differ by this share of the plane before that frame is a key.
SPLIT_SHARE = 0.002
PASSES_SHARE = 0.015  # The same, between them and the first pass, in any frame.
MIN_SPLIT_FRAMES = 4
# A candidate that proved to be nothing is passed over for this many frames, unless it changes by this tone.
DISMISSED_FRAMES, DISMISSED_TONE = 120, 0.1
KEYS_KEPT = 3
# After a jump, a frame with nothing in front is looked for this far back, in these steps.
MAX_RUN_UP_FRAMES, RUN_UP_STEP = 36, 4


@dataclass(eq=False)
class _Sample:
    view: View
    evidence: Evidence | None
    gain: float
    mask: np.ndarray

    @property
    def frame(self) -> int:
        return self.view.moment.frame

    @cached_property
    def colours(self) -> Colours:
        return Colours(self.view.tone, self.gain)


class OcclusionFinder:
    """Takes frames in any order, and is quickest and steadiest on consecutive ones.

    Args:
        moment_at: Reads a frame, or its first field. None if the plane is lost in it.
        automatic: Whether to look for occluders, besides those that were clicked.
    """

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
        self._segmenter = KeyframeSegmenter(survey.canvas, clicks, moment_at, options)
        self._rim, self._plane = Rim(survey.canvas), survey.canvas.plane()
        self._gain = normalising_gain(survey.clear.tone)
        self._dismissed_tone = np.zeros_like(survey.clear.tone)
        self._dismissed_until = np.zeros(self._plane.shape, np.int64)
        self._keys: list[Labelled] = []  # The latest first.
        self._ahead: list[_Sample] = []
        self._last: _Sample | None = None
        self._depths: tuple[np.ndarray, np.ndarray | None] | None = None  # Of the last two masks.

    def sight(self, moment: Moment) -> tuple[View, np.ndarray | None]:
        """The plane from the front, and a boolean map of what covers it there, if anything does."""
        if self._last is None or moment.frame - self._last.frame not in (0, 1):
            for earlier in filter(None, map(self._moment_at, self._run_up(moment))):
                self._next(earlier)
        return self._next(moment)

    def _run_up(self, moment: Moment) -> range:
        """The frames since an occluder came in, if that was lately. The segmenter may miss parts of one half-way in."""
        if self._clicks or not (evidence := self._sample(moment).evidence) or not evidence.candidates:
            return range(0)
        for frame in range(moment.frame, moment.frame - MAX_RUN_UP_FRAMES - 1, -RUN_UP_STEP)[1:]:
            if (earlier := self._moment_at(frame)) is None:
                break
            if not (evidence := self._sample(earlier).evidence) or not evidence.candidates:
                return range(frame, moment.frame)
        return range(0)

    def _next(self, moment: Moment) -> tuple[View, np.ndarray | None]:
        last = self._last
        if last is not None and moment.frame == last.frame:
            sample = self._second_field(moment, last)
        else:
            if last is None or moment.frame != last.frame + 1:
                last, self._ahead, self._keys, self._dismissed_until[:] = None, [], [], 0
            elif not self._ahead and (last.mask.any() or self._clicks):
                self._ahead = self._span_after(last)
            sample = self._last = self._ahead.pop(0) if self._ahead else self._alone(moment, last)
        view, mask = replace(sample.view, moment=moment), sample.mask
        if not (mask & self._plane).any():
            self._depths = None
            return view, None
        if sample.evidence is not None and not self._clicks:
            mask = sample.evidence.corrected(mask)
        self._depths = signed_distance(mask), None if last is None or self._depths is None else self._depths[0]
        return view, mask

    def visible(self, moment: Moment, window: Window, shutter: float) -> np.ndarray:
        """For the last `sight` of something: float32 over a window of the footage, 0 where the plane is covered."""
        assert self._depths is not None
        return visible_share(*self._depths, self._survey.canvas, moment, window, shutter)

    def _sample(self, moment: Moment) -> _Sample:
        survey, evidence = self._survey, None
        view = survey.canvas.view(moment)
        if self._automatic:
            is_screen = survey.surface.is_screen
            evidence = ScreenEvidence(view, survey, self._rim) if is_screen else PrintEvidence(view, survey)
        return _Sample(view, evidence, self._gain, np.zeros_like(self._plane))

    def _alone(self, moment: Moment, last: _Sample | None) -> _Sample:
        sample = self._sample(moment)
        if self._clicks or self._unexplained(sample):
            if last is not None:  # It shows the surface that is now being covered.
                self._keys = [Labelled(last.colours, last.mask)]
            self._add_key(sample)
        return sample

    def _second_field(self, moment: Moment, first: _Sample) -> _Sample:
        """Or the same frame again, as a preview asks for it."""
        sample = self._sample(moment)
        if np.array_equal(sample.view.tone, first.view.tone) or not first.mask.any():
            return replace(sample, mask=first.mask)
        self._step(Labelled(first.colours, first.mask), sample, Appearance(self._keys, self._plane))
        return sample

    def _span_after(self, last: _Sample) -> list[_Sample]:
        appearance, previous = Appearance(self._keys, self._plane), Labelled(last.colours, last.mask)
        span: list[_Sample] = []
        travel_px, radius_px, in_doubt = 0.0, RADIUS_RANGE_PX[0], False
        while len(span) < MAX_SPAN_FRAMES and not in_doubt:
            if (moment := self._moment_at(last.frame + len(span) + 1)) is None:
                break
            sample = self._sample(moment)
            current, unmatched = self._step(previous, sample, appearance)
            is_cut = unmatched > max(CUT_SHARES[0] * self._plane.sum(), CUT_SHARES[1] * previous.mask.sum())
            if is_cut and span:
                break
            if span:  # Whole frames would fill the memory.
                span[-1].view = replace(span[-1].view, moment=replace(span[-1].view.moment, image=None))
            span.append(sample)
            travel_px += self._distance_px(previous.mask, current.mask)
            radius_px = float(np.clip(current.depth[self._plane].max(), radius_px, RADIUS_RANGE_PX[1]))
            is_clicked = any(click.frame == sample.frame for click in self._clicks)
            in_doubt = is_cut or is_clicked or travel_px > MAX_TRAVEL * radius_px or bool(self._unexplained(sample))
            if len(span) == MAX_SPAN_FRAMES // 2 and self._has_moved(current.mask):
                shown = (self._plane & ~current.mask & ~last.mask).view(np.uint8)
                in_doubt |= max(cv2.mean(cv2.absdiff(sample.view.tone, last.view.tone), shown)) > PLAYING_TONE
            previous = current
            if not current.mask.any() and not self._clicks:
                break
        if span and (in_doubt or self._has_moved(span[-1].mask)):
            forward = [sample.mask for sample in (last, *span)]
            self._add_key(span[-1])
            self._fill([last, *span], self._keys, forward)
        return span

    def _has_moved(self, mask: np.ndarray) -> bool:
        """With clicks, an empty mask is in doubt too: nothing else would show that what was clicked has come."""
        return (bool(self._clicks) and not mask.any()) or self._distance_px(self._keys[0].mask, mask) > RESTING_PX

    def _fill(self, span: list[_Sample], keys: list[Labelled], forward: Sequence[np.ndarray] = ()) -> None:
        """Give masks to the samples between a span's two ends. `forward` are those that were carried all through it."""
        if len(span) < 3:
            return
        appearance, middle, met = Appearance(keys, self._plane), len(span) // 2, []
        for first, *others in (span[: middle + 1], span[middle:][::-1]):
            previous = Labelled(first.colours, first.mask)
            for sample in others:
                previous, _ = self._step(previous, sample, appearance)
            met.append(previous.mask)
        doubt = self._difference(*met) / SPLIT_SHARE
        if forward:
            # Whichever pass is wrong, the two should not differ by more than the forward one did from the key.
            differences = [self._difference(mask, sample.mask) for mask, sample in zip(forward, span, strict=True)]
            if (excess := (max(differences) - 2 * differences[-1]) / PASSES_SHARE) > max(doubt, 1):
                doubt, middle = excess, int(np.argmax(differences))
        if len(span) > MIN_SPLIT_FRAMES and doubt > 1:
            keys = [self._make_key(span[middle]), *keys][:KEYS_KEPT]
            self._fill(span[: middle + 1], keys)
            self._fill(span[middle:], keys)

    def _step(self, previous: Labelled, sample: _Sample, appearance: Appearance) -> tuple[Labelled, int]:
        """Give a sample its mask from a neighbour's. Also gives how many covered pixels had no match."""
        if previous.rests_in(sample.colours):
            sample.mask = previous.mask
            return previous, 0
        mask, unmatched = propagate(previous, sample.colours, appearance)
        # What covers a screen comes from outside it. An island is a part of its picture, unless it was clicked.
        is_attached = self._survey.surface.is_screen and not self._clicks
        anchor = outskirts(sample.view.seen) if is_attached else near(previous.mask, 8)
        sample.mask = pieces(pieces(mask & sample.view.seen, anchor), self._plane)
        return Labelled(sample.colours, sample.mask), unmatched

    def _add_key(self, sample: _Sample) -> None:
        self._keys = self._keys_with(self._make_key(sample))

    def _keys_with(self, key: Labelled) -> list[Labelled]:
        """An earlier key that overlooked this one's occluder would teach that it is the surface."""
        return [key, *(each for each in self._keys if not each.overlooked(key))][:KEYS_KEPT]

    def _make_key(self, sample: _Sample) -> Labelled:
        """Give a sample its mask from the segmenter."""
        moment = sample.view.moment if sample.view.moment.image is not None else self._moment_at(sample.frame)
        assert moment is not None
        frame, mask = self._segmenter.cropped(moment), np.zeros_like(self._plane)
        try:
            if sample.evidence is not None:
                mask = self._segmenter.found(frame, sample.view, sample.evidence, sample.mask, follow=bool(self._keys))
            sample.mask = self._segmenter.with_clicks(frame, mask)
        except ModelError as error:
            raise ModelError(f"{error} (to render without it, give --no-occlusion or --matte)") from error
        key = Labelled(sample.colours, sample.mask)
        if key.mask.any():
            sample.mask = pieces(refine(key, Appearance(self._keys_with(key), self._plane)), key.mask)
            key = Labelled(sample.colours, sample.mask)
        for pixels in self._unexplained(sample):
            around = np.zeros_like(self._plane)
            around[pixels[:, 1], pixels[:, 0]] = True
            around = near(around, 4)
            self._dismissed_until[around] = sample.frame + DISMISSED_FRAMES
            self._dismissed_tone[around] = sample.view.tone[around]
        return key

    def _unexplained(self, sample: _Sample) -> list[np.ndarray]:
        """The candidates that are neither in the sample's mask nor dismissed."""
        if sample.evidence is None or not sample.evidence.candidates:
            return []
        unchanged = largest(cv2.absdiff(sample.view.tone, self._dismissed_tone)) < DISMISSED_TONE
        explained = near(sample.mask, 3) | (unchanged & (self._dismissed_until > sample.frame))
        return [pixels for pixels in sample.evidence.candidates if share_in(explained, pixels) < 0.5]

    def _difference(self, first: np.ndarray, second: np.ndarray) -> float:
        """The share of the plane on which two masks differ by more than a thin line."""
        return float((~near((first == second) | ~self._plane, 1)).sum() / self._plane.sum())

    def _distance_px(self, first: np.ndarray, second: np.ndarray) -> float:
        """The mean distance between two masks' edges on the plane."""
        length = sum((near(mask, 1) & ~mask & self._plane).sum() for mask in (first, second)) / 2
        return float(((first != second) & self._plane).sum() / max(length, 60))
