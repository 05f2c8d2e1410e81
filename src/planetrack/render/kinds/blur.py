"""Blurring planes past reading. It fails safe: the less sure the track is, the more is covered."""

import cv2
import numpy as np

from planetrack.footage.reader import Picture
from planetrack.geometry.homography import UNIT_SQUARE
from planetrack.geometry.quad import NEXT, extent, share_in_picture, width
from planetrack.render.base import Render
from planetrack.render.canvas import blurred
from planetrack.render.colour import as_fraction, from_fraction
from planetrack.render.placement import Placement
from planetrack.render.warp import Window
from planetrack.shot.delivery import doubtful_frames
from planetrack.shot.marking import shape_named, shape_positions
from planetrack.shot.marks import Shape
from planetrack.shot.track import Track
from planetrack.support.ranges import describe_ranges, ranges_of
from planetrack.trackers.base import Status

# A plane is reduced to this many cells across its shorter side, which leaves too little to sharpen.
CELLS_ACROSS, MIN_CELL_PX = 2.0, 8
# How far past its outline a plane is covered: in pixels, and as shares of its extent when it is tracked and coarse.
MARGIN_PX, TRACKED_MARGIN, COARSE_MARGIN = 3.0, 0.03, 0.25
# With each frame further from a sure one, the margin grows by the plane's last speed and by this share of it.
DRIFT = 0.05
# A plane that was last seen with less than this share in the picture has left it, and its margin stops growing.
LEAVING_SHARE, LEAVING_FRAMES = 0.5, 12
SOFT_PX = 2.0
QUAD = Shape(name="", places=tuple(map(tuple, np.linspace(UNIT_SQUARE, UNIT_SQUARE[NEXT], 5).reshape(-1, 2).tolist())))


class Blur(Render):
    is_retouch = takes_several = True

    def _prepare(self) -> None:
        self._planes = [_Plane(track, self.options.shape) for track in self.tracks]

    def notes(self) -> list[str]:
        lines = []
        for plane in self._planes:
            frames: dict[str, list[int]] = {}
            for frame in range(self.span[0], self.span[1] + 1):
                frames.setdefault(plane.caveat(frame), []).append(frame)
            lines += [
                f"{plane.track.name!r} is {why}: {describe_ranges(ranges_of(frames[why]))}" for why in frames if why
            ]
        return lines

    def _draw(self, picture: Picture) -> np.ndarray:
        image = self._image(picture).copy()
        for plane in self._planes:
            if cover := plane.cover(picture.frame):
                self._blur(image, *cover)
        return image

    def _blur(self, image: np.ndarray, points: np.ndarray, margin_px: float, thickness_px: float) -> None:
        margin_px = min(margin_px + self.options.grow, 4 * max(self.size)) + 3 * SOFT_PX
        if (window := Window.around(points, margin_px + 3 * SOFT_PX, self.size)) is None:
            return
        mask, outline = (
            np.zeros(window.size[::-1], np.uint8),
            np.rint(points - window.origin).clip(-1e6, 1e6).astype("i4"),
        )
        cv2.fillPoly(mask, [outline], 1)
        cv2.polylines(mask, [outline], True, 1, min(2 * round(margin_px), 32767))
        cell_px = max(self.options.strength * thickness_px / CELLS_ACROSS, MIN_CELL_PX)
        plate = window.of(image)
        values = np.nan_to_num(as_fraction(plate), posinf=1, neginf=0)
        cells = cv2.resize(values, [max(int(side / cell_px), 1) for side in window.size], interpolation=cv2.INTER_AREA)
        smooth = cv2.resize(blurred(cv2.resize(cells, None, fx=4, fy=4), 1.5), window.size)
        share = blurred(mask.astype(np.float32), SOFT_PX)
        mixed = from_fraction(cv2.blendLinear(values, smooth, 1 - share, share), image.dtype)
        cv2.copyTo(mixed, (share > 0).view(np.uint8), plate)


class _Plane:
    def __init__(self, track: Track, shape: str | None) -> None:
        self.track, self._placement = track, Placement(track)
        self._shape = QUAD if shape is None else shape_named(track, shape)
        doubtful = set(doubtful_frames(track))
        found = [each.frame for each in track if each.corners is not None]
        self._sure = np.array([frame for frame in found if frame not in doubtful] or found, int)

    def caveat(self, frame: int) -> str:
        if not self.track.span[0] <= frame <= self.track.span[1] or not len(self._sure):
            return "NOT BLURRED, since it was not tracked"
        if len(anchors := self._anchors(frame)) == 1 and anchors[0] == frame:
            return ""
        if all(map(self._was_leaving, anchors)):
            return "blurred only near where it left the picture, so check"
        return "in doubt, and blurred widely"

    def cover(self, frame: int) -> tuple[np.ndarray, float, float] | None:
        """A polygon, how far past it to cover, and how thick the plane is."""
        if not self.track.span[0] <= frame <= self.track.span[1] or not len(self._sure):
            return None
        anchors, margins, outlines, thickness = self._anchors(frame), [], [], 0.0
        for each in {frame, *anchors}:
            if (result := self.track.at(each)).corners is None:
                continue
            outlines.append(shape_positions(self.track, self._shape, result.corners))
            box = cv2.boxPoints(cv2.minAreaRect(outlines[-1].astype(np.float32)))
            thickness, size = max(thickness, width(box)), extent(result.corners)
            speed, steps = float(np.hypot(*self._placement.velocity(each).T).max()), abs(frame - each)
            steps = min(steps, LEAVING_FRAMES) if self._was_leaving(each) else steps
            share = TRACKED_MARGIN if result.status is Status.TRACKED and not steps else COARSE_MARGIN
            if each in anchors:
                margins.append(MARGIN_PX + (share + DRIFT * steps) * size + speed * (steps + 0.5))
        points = np.concatenate(outlines)
        if len(outlines) > 1:
            points = cv2.convexHull(points.astype(np.float32))[:, 0]
        return points, min(margins), thickness

    def _anchors(self, frame: int) -> list[int]:
        """The frame if it is sure, or else the sure ones on each side."""
        after = int(np.searchsorted(self._sure, frame))
        return [frame] if frame in self._sure[after : after + 1] else self._sure[max(after - 1, 0) : after + 1].tolist()

    def _was_leaving(self, frame: int) -> bool:
        quad = self._placement.quad(frame)
        return quad is not None and share_in_picture(quad, self.track.footage.size) < LEAVING_SHARE
