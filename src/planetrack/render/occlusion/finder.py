"""What covers the plane in each frame. The segmenter is asked only when the watch suspects something."""

import cv2
import numpy as np

from planetrack.detect.segmentation import Segmenter
from planetrack.errors import ModelError
from planetrack.geometry.homography import homography_between, resizing, translation
from planetrack.geometry.picture import picture_edges
from planetrack.geometry.quad import extent, side_lengths
from planetrack.measure.frame import Frame, level_from_frame
from planetrack.options import Options
from planetrack.render.colour import SRGB
from planetrack.render.occlusion.edge import soft_matte
from planetrack.render.occlusion.vote import believable, occluder_colours, shows_playing, voted
from planetrack.render.occlusion.watch import CANVAS_PX, ENTRY_PX, INSIDE, MARGIN_PX, Sighting, Watch, near
from planetrack.render.placement import Placement
from planetrack.render.warp import Warp, Window

DEFAULT_MASK_SIZE_PX = 448
MEMORIES = 3
PLANE_PX = CANVAS_PX - 2 * MARGIN_PX
PLANE = picture_edges((PLANE_PX, PLANE_PX)) + MARGIN_PX
# The segmenter's own idea of the plane's border is off by up to this much, on the watch's canvas.
BORDER_DOUBT_PX = 2
# A false alarm that goes on unchanged, such as a screen half out of the picture, is checked less and less often.
PATIENCE = 3
MAX_REST_FRAMES = 16
# A screen has cut to another shot if its colours' histogram moves this far between frames, from 0 to 1.
CUT_DISTANCE = 0.3
# A cut is looked for only while both frames show this share of the plane.
MIN_SHOWN_FOR_CUT = 0.2
# How far an occluder may move between frames, on the watch's canvas.
OCCLUDER_STEP_PX = 8
# A mask that hides more than this share of the border where the rim is whole has lost the plane.
MAX_WHOLE_BORDER_HIDDEN = 0.3
# Each frame that shows the plane playing takes this many clear, calm ones to forget, up to a limit.
PLAYING_STEP = 20
MAX_PLAYING = 600
# The segmenter is told when the votes overrule it on more than this share of the plane.
MAX_UNCORRECTED_SHARE = 0.02
# How far the voted edge may be from the real one, on the watch's canvas.
EDGE_DOUBT_PX = 1.5
NO_COLOURS = np.zeros((0, 3), np.uint8)


class OcclusionFinder:
    """Works best on frames in order, but takes them in any. Images are the footage's, at any depth."""

    def __init__(self, clear: np.ndarray, frame: int, placement: Placement, options: Options) -> None:
        self._placement = placement
        self._size = options.mask_size or DEFAULT_MASK_SIZE_PX
        self.segmented_frames = 0
        view = _View(self._eight_bit(clear), frame, placement)
        self._watch = Watch(view.small, view.seen)
        self._segmenter = Segmenter(
            self._canvas(view), self._mask(view, None), options, size=self._size, memories=MEMORIES
        )
        self._last: _View | None = view
        self._hidden: np.ndarray | None = None  # In the last frame, on the plane's part of the canvas.
        self._colours, self._playing = NO_COLOURS, 0
        self._taught = True  # Whether the segmenter has seen the last frame.
        self._false_alarms, self._rest, self._cleared_breaks = 0, 0, np.zeros((PLANE_PX, PLANE_PX), bool)

    def visible(self, image: np.ndarray, frame: int, window: Window) -> np.ndarray | None:
        """float32 over a window of a frame that has the plane: 0 where it is covered. None if it is clear."""
        view = _View(self._eight_bit(image), frame, self._placement)
        if self._last is not None and abs(frame - self._last.frame) > 1:
            self._last, self._hidden, self._colours, self._rest = None, None, NO_COLOURS, 0
        sighting = self._watch.look(view.small, view.seen, view.smear_px / 2, still=self._still)
        if shows_playing(sighting, self._hidden):
            self._playing = min(self._playing + PLAYING_STEP, MAX_PLAYING)
        elif self._hidden is None and sighting.seen.all():
            self._playing = max(self._playing - 1, 0)
        asked = self._must_ask(sighting)
        score, doubtful = self._ask(view, sighting) if asked else (None, None)
        self._hidden = None if score is None else score > 0
        self._colours = NO_COLOURS if score is None else occluder_colours(view.small, score > 0, sighting, self._still)
        self._watch.learn(view.small, doubtful, confirmed=asked)
        self._last, self._taught = view, asked
        if score is None:
            return None
        back, inside = view.warp.inverse(), translation(-MARGIN_PX, -MARGIN_PX)
        rough = back.sample(score, window, inside, border=cv2.BORDER_REPLICATE) > 0
        plane = back.sample(np.ones((PLANE_PX, PLANE_PX), np.uint8), window, inside) > 0
        return 1 - soft_matte(window.of(view.picture.image), rough, plane, EDGE_DOUBT_PX * extent(view.quad) / PLANE_PX)

    @property
    def _still(self) -> bool:
        return self._playing == 0

    def _must_ask(self, sighting: Sighting) -> bool:
        if self._hidden is not None:
            return True
        if not sighting.ways_in.any():
            self._false_alarms = self._rest = 0
            return False
        if (sighting.breaks & ~self._cleared_breaks & near(sighting.ways_in, ENTRY_PX)).any():
            self._false_alarms = self._rest = 0
        self._rest -= 1
        return self._rest < 0

    def _ask(self, view: "_View", sighting: Sighting) -> tuple[np.ndarray | None, np.ndarray]:
        """Scores over the plane, above 0 where it is hidden and None if it is clear; and where it may be hidden."""
        self.segmented_frames += 1
        before = np.zeros_like(sighting.seen) if self._hidden is None else self._hidden
        if self._last is not None and not self._taught:
            self._segmenter.remember(self._canvas(self._last), self._mask(self._last, None))
        canvas = self._canvas(view)
        doubted = self._last is not None and self._has_cut(self._last, view)
        if not doubted:
            said = self._segment(canvas)
            whole = sighting.whole & ~near(before, OCCLUDER_STEP_PX)
            doubted = (whole & (said > 0.5)).sum() > max(MAX_WHOLE_BORDER_HIDDEN * whole.sum(), PLANE_PX)
        if doubted:
            # What the plane shows is new to the segmenter. What covered it a moment ago is the best guide.
            self._segmenter.forget()
            self._segmenter.remember(canvas, self._mask(view, sighting.ways_in | before))
            said = self._segment(canvas)

        still = self._still
        score = voted(view.small, said, sighting, before, self._colours, still)
        hidden = believable(score > 0, said, sighting, before, still)
        if ((hidden != (said > 0.5)) & sighting.seen).mean() > MAX_UNCORRECTED_SHARE:
            self._segmenter.remember(canvas, self._mask(view, hidden))
        if hidden.any():
            score = np.where(hidden == (score > 0), score.clip(-2, 2), np.where(hidden, 2, -2)).astype(np.float32)
            return score, hidden | ((said > 0.5) | sighting.replaced) & still
        self._false_alarms += 1
        self._rest = int(min(2.0 ** min(self._false_alarms - PATIENCE, 8), MAX_REST_FRAMES))
        self._cleared_breaks = near(sighting.breaks, 3)
        # A fingertip that was missed must not enter the plate, or the hand behind it would pass for no change.
        return None, (said > 0.5) | near(sighting.breaks, ENTRY_PX) & (not still)

    def _segment(self, canvas: Frame) -> np.ndarray:
        """The share of each of the plane's pixels that the segmenter takes for something else."""
        try:
            mask = self._segmenter.segment(canvas).mask
        except ModelError as error:
            raise ModelError(f"{error} (to render without it, give --no-occlusion or --matte)") from error
        if mask is None:
            return np.ones((PLANE_PX, PLANE_PX), np.float32)
        said = cv2.resize((~mask).astype(np.float32), (CANVAS_PX, CANVAS_PX), interpolation=cv2.INTER_AREA)
        inset = MARGIN_PX + BORDER_DOUBT_PX
        return np.pad(said[inset:-inset, inset:-inset], BORDER_DOUBT_PX, "edge")

    def _has_cut(self, before: "_View", after: "_View") -> bool:
        shown = before.seen[INSIDE] & after.seen[INSIDE]
        if self._hidden is not None:
            shown &= ~near(self._hidden, OCCLUDER_STEP_PX)
        if shown.mean() < MIN_SHOWN_FOR_CUT:
            return False
        first, second = (
            cv2.calcHist([view.small[INSIDE]], [0, 1, 2], shown.view(np.uint8), [6] * 3, [0, 256] * 3)
            for view in (before, after)
        )
        return float(np.abs(first - second).sum()) / (2 * shown.sum()) > CUT_DISTANCE

    def _canvas(self, view: "_View") -> Frame:
        return Frame(view.canvas(self._size), view.frame)

    def _mask(self, view: "_View", hidden: np.ndarray | None) -> np.ndarray:
        """The plane's visible part, on the segmenter's canvas."""
        shown = view.seen[INSIDE] if hidden is None else view.seen[INSIDE] & ~hidden
        return cv2.resize(np.pad(shown, MARGIN_PX).astype(np.float32), (self._size, self._size)) > 0.5

    def _eight_bit(self, image: np.ndarray) -> np.ndarray:
        """A copy, since the caller draws on its own."""
        colours = image.copy() if image.shape[2] == 3 else cv2.cvtColor(image, cv2.COLOR_RGBA2RGB)
        if image.dtype == np.uint16:
            return cv2.convertScaleAbs(colours, alpha=1 / 257)
        return colours if image.dtype == np.uint8 else SRGB.stored(np.nan_to_num(colours), np.dtype(np.uint8))


class _View:
    """One frame, seen from the front of the plane."""

    def __init__(self, image: np.ndarray, frame: int, placement: Placement) -> None:
        quad = placement.quad(frame)
        assert quad is not None
        self.frame, self.quad, self.picture = frame, quad, Frame(image, frame)
        self.warp = Warp(homography_between(PLANE, quad), source_lens=placement.lens)
        self.small = self.canvas(CANVAS_PX)
        places = self.warp.map(Window(0, 0, CANVAS_PX, CANVAS_PX))
        self.seen = cv2.inRange(places, np.zeros(2), np.array(self.picture.size) - 1.0) > 0
        self.smear_px = float(np.abs(placement.velocity(frame)).max()) / 2 * PLANE_PX / extent(quad)

    def canvas(self, side: int) -> np.ndarray:
        level = self.picture.level_for(float(side_lengths(self.quad).mean()) / PLANE_PX * CANVAS_PX / side)
        warp = Warp(self.warp.source_from_target @ resizing(CANVAS_PX / side), self.warp.source_lens)
        return warp.sample(self.picture.colour(level), Window(0, 0, side, side), level_from_frame(level))
