"""Something in front of the plane, picked out by points and followed by the segmenter.

It is the occluder that is followed, and not the plane: a hand stays a hand whatever a screen plays.
"""

from collections.abc import Callable
from functools import cached_property

import cv2
import numpy as np

from planetrack.detect.segmentation import Segmenter, masks_holding
from planetrack.geometry.homography import homography_between, warp_points
from planetrack.measure.frame import Frame
from planetrack.render.canvas import Canvas, blurred, near
from planetrack.render.placement import Moment
from planetrack.render.warp import Warp, Window
from planetrack.support.errors import ModelError
from planetrack.support.options import Options

DEFAULT_MASK_SIZE_PX = 448
MEMORIES = 3
# Of the segmenter's input, on each side of the plane.
MARGIN_SHARE = 0.16
# A mask is used again, for up to this many frames, while under this share of its pixels change by this many levels.
MAX_REST_FRAMES, RESTING_SHARE, RESTING_LEVELS = 6, 0.02, 16
# A clicked thing is given up once it has been gone for this many frames.
MAX_ABSENT_FRAMES = 24


class Stage:
    """The plane and its surroundings as the segmenter is shown them. Masks come and go on the look's canvas."""

    def __init__(self, canvas: Canvas, options: Options) -> None:
        self.options, self.side, self._canvas = options, options.mask_size or DEFAULT_MASK_SIZE_PX, canvas
        margin = round(MARGIN_SHARE * self.side)
        self.own = Canvas((self.side - 2 * margin,) * 2, margin, canvas.lens, canvas.space)
        self._from_canvas = homography_between(canvas.corners, self.own.corners)
        self.segmented: set[int] = set()

    def on_canvas(self, mask: np.ndarray) -> np.ndarray:
        return (
            Warp(self._from_canvas).sample(
                blurred(mask.astype(np.float32), self.side / 200), Window(0, 0, *self._canvas.size)
            )
            > 0.5
        )

    def from_canvas(self, points: np.ndarray) -> np.ndarray:
        return warp_points(self._from_canvas, points)


class Shown:
    """One moment on the stage. Nothing is computed until it is needed."""

    def __init__(self, stage: Stage, moment: Moment) -> None:
        self.stage, self.moment = stage, moment

    @cached_property
    def frame(self) -> Frame:
        tone = self.stage.own.view(self.moment).tone
        gain = 255 / np.clip(np.quantile(tone[::8, ::8], 0.99), 0.3, 2)
        return Frame(cv2.convertScaleAbs(tone, alpha=gain), self.moment.frame)

    def masks_holding(self, points: np.ndarray) -> list[tuple[np.ndarray, float]]:
        """The segmenter's guesses at what (5, 2) points on the stage lie on, the largest first, with their quality."""
        self.stage.segmented.add(self.moment.frame)
        try:
            masks = masks_holding(self.frame, points, self.stage.options, self.stage.side)
        except ModelError as error:
            raise ModelError(f"{error} (to render without it, give --no-occlusion or --matte)") from error
        return sorted(masks, key=lambda each: -each[0].sum())


class Trail:
    def __init__(self, shown: Shown, mask: np.ndarray) -> None:
        stage = shown.stage
        self._segmenter = Segmenter(shown.frame, mask, stage.options, size=stage.side, memories=MEMORIES)
        self._asked, self._mask = shown.frame, mask

    def follow(self, shown: Shown) -> np.ndarray:
        """Its mask on the stage, in the next frame either way."""
        frame, on_plane = shown.frame, self._mask & shown.stage.own.plane(-4)
        if abs(frame.index - self._asked.index) < MAX_REST_FRAMES and on_plane.any():
            edge = on_plane & near(~self._mask, shown.stage.side // 64)
            if (
                cv2.absdiff(frame.image, self._asked.image)[edge].max(1) > RESTING_LEVELS
            ).sum() < RESTING_SHARE * edge.sum():
                return self._mask
        shown.stage.segmented.add(frame.index)
        mask = self._segmenter.segment(frame).mask
        self._asked, self._mask = frame, np.zeros_like(self._mask) if mask is None else mask
        return self._mask


class ClickTrail:
    """What was clicked in one frame, carried forwards and backwards as far as it is asked for."""

    def __init__(self, shown: Shown, mask: np.ndarray, show: Callable[[int], Shown | None]) -> None:
        self._start, self._show = shown.moment.frame, show
        self._trails = {way: Trail(shown, mask) for way in (-1, 1)}
        self._reached, self._last_seen = (dict.fromkeys((-1, 1), self._start) for _ in range(2))
        self._packed = {self._start: _packed(mask)}

    def at(self, shown: Shown) -> np.ndarray | None:
        frame = shown.moment.frame
        way = 1 if frame > self._start else -1
        for each in range(self._reached[way] + way, frame + way, way):
            if abs(each - self._last_seen[way]) > MAX_ABSENT_FRAMES:
                break
            if (step := shown if each == frame else self._show(each)) and (
                mask := self._trails[way].follow(step)
            ).any():
                self._packed[each], self._last_seen[way] = _packed(mask), each
            self._reached[way] = each
        if frame not in self._packed:
            return None
        return np.asarray(cv2.imdecode(self._packed[frame], cv2.IMREAD_GRAYSCALE)) > 0


def _packed(mask: np.ndarray) -> np.ndarray:
    return cv2.imencode(".png", mask.astype(np.uint8))[1]
