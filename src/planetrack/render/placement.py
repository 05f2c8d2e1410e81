"""Where a picture goes in each frame of a track, and how it moves while the shutter is open."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from planetrack.footage.fields import Field, line_doubled
from planetrack.geometry.homography import UNIT_SQUARE, homography_between, quad_from_square, warp_points
from planetrack.geometry.lens import Lens, distorted, undistorted
from planetrack.geometry.picture import picture_edges, true_aspect, unmirrored_order
from planetrack.geometry.quad import NEXT, is_view_of, side_lengths
from planetrack.render.texture import Texture
from planetrack.render.warp import Warp, Window
from planetrack.shot.marking import shape_named
from planetrack.shot.track import Track

# A blur is built from copies at most this far apart, and their count doubles with each pass.
BLUR_STEP_PX = 1.5
MAX_BLUR_PASSES = 7
# A step this many times larger than the one on the frame's other side is a cut or a correction, and not motion.
JUMP_RATIO = 4.0
MIN_JUMP_PX = 20.0
EDGE_MARGIN_PX = 3
# An insert grows by at most this share of a side, however thin the quad.
MAX_GROWTH = 0.1
# Of the picture's longer side: from a wide lens to a long one.
FOCAL_RANGE = (0.3, 4.0)
SHAPE_VIEWS = 200
# The unit square's rim, finely enough to follow a lens.
RIM = np.linspace(UNIT_SQUARE, UNIT_SQUARE[NEXT], 9).reshape(-1, 2)


@dataclass(frozen=True, eq=False)
class Moment:
    """The plane at one time: in a frame, or in one of its fields."""

    frame: int
    image: np.ndarray | None
    quad: np.ndarray
    velocity: np.ndarray  # (4, 2) pixels a frame.

    def field(self, field: Field) -> "Moment":
        """With an image that is made from that field alone."""
        assert self.image is not None
        return replace(self, image=line_doubled(self.image[int(field == "bottom") :: 2], field, len(self.image)))


@dataclass(frozen=True, eq=False)
class Exposure:
    """A quad that moves by `travel` while the shutter is open, and the window of the footage that it can touch."""

    quad: np.ndarray
    travel: np.ndarray
    window: Window
    lens: Lens | None

    @property
    def smear_px(self) -> float:
        return float(np.hypot(*self.travel.T).max())

    def layer(self, texture: Texture, *, rough: bool = False) -> np.ndarray:
        """The texture as the camera would have filmed it there. `rough` is for a matte, or what will be blurred."""
        quad, travel, window = self.quad, self.travel, self.window
        passes = min(math.ceil(math.log2(max(self.smear_px / BLUR_STEP_PX, 1))), MAX_BLUR_PASSES)
        # Each pass adds as many copies again. The first adds them later, and the rest earlier, so that the copy that
        # is drawn exactly stands near the middle of the exposure.
        shares = 0.5 ** np.arange(1, passes + 1) * np.where(np.arange(passes), -1, 1)
        start = homography_between(quad - travel * shares.sum() / 2, picture_edges(texture.size))
        layer = texture.warped(Warp(start, target_lens=self.lens), window, rough=rough or passes > 0)
        for share in shares:
            ends = (distorted(self.lens, quad + way * share * travel) - window.origin for way in (0.5, -0.5))
            later = Warp(homography_between(*ends)).sample(
                layer, Window(0, 0, *window.size), border=cv2.BORDER_REPLICATE
            )
            cv2.addWeighted(layer, 0.5, later, 0.5, 0, layer)
        return layer


class Placement:
    """A track's quads, clockwise from corner 1 and in undistorted pixels."""

    def __init__(self, track: Track) -> None:
        self.lens = track.lens if track.lens is not None and track.lens.distorts else None
        self._track, self._first = track, track.results[0].frame
        corners = track.corners[:, unmirrored_order(track.keys[track.reference_frame])]
        self._found = np.isfinite(corners).all((1, 2))
        corners[self._found] = undistorted(self.lens, corners[self._found])
        self._quads = corners

    def quad(self, frame: int) -> np.ndarray | None:
        """None where the plane is lost, and outside the track."""
        index = frame - self._first
        return self._quads[index] if 0 <= index < len(self._quads) and self._found[index] else None

    def nearest_found(self, frame: int) -> int:
        """This frame, or the last before it that has the plane, or else the first that does."""
        found = np.flatnonzero(self._found) + self._first
        return int(found[max(int(np.searchsorted(found, frame, "right")) - 1, 0)])

    def velocity(self, frame: int) -> np.ndarray:
        """(4, 2) pixels a frame, in a frame that has the plane."""
        before, here, after = (self.quad(frame + step) for step in (-1, 0, 1))
        steps = [b - a for a, b in ((before, here), (here, after)) if a is not None and b is not None]
        slowest = min((np.abs(step).max() for step in steps), default=0)
        steps = [step for step in steps if np.abs(step).max() <= max(JUMP_RATIO * slowest, MIN_JUMP_PX)]
        return np.mean(steps, axis=0) if steps else np.zeros((4, 2))

    def true_size(self) -> tuple[float, float]:
        """The plane's shape, as large as it is ever seen: (width, height) in square pixels."""
        footage, lens = self._track.footage, self._track.lens
        stretch = np.array([lens.focal[1] / lens.focal[0] if lens else float(footage.pixel_aspect), 1])
        # A quad that was carried out of the picture may be of any size.
        in_view = np.array([result.in_view > 0 for result in self._track]) & self._found
        quads = self._quads[in_view if in_view.any() else self._found] * stretch
        quads = quads[:: math.ceil(len(quads) / SHAPE_VIEWS)]
        if self._track.plane_size:
            swapped = unmirrored_order(self._track.keys[self._track.reference_frame])[1] != 1
            aspect = (self._track.plane_size[0] / self._track.plane_size[1]) ** (-1 if swapped else 1)
        elif lens:
            aspect = true_aspect(quads, stretch * lens.centre, np.array(lens.focal[1:]))
        else:
            focals = np.geomspace(*FOCAL_RANGE, 121) * max(footage.size * stretch)
            aspect = true_aspect(quads, (np.array(footage.size) - 1) / 2 * stretch, focals)
        height = max(float((side_lengths(quad) / [aspect, 1, aspect, 1]).max()) for quad in quads)
        return aspect * height, height

    def warp_onto(self, quad: np.ndarray, size: tuple[int, int]) -> Warp:
        """From a picture of (width, height) to the footage, with its edges on a quad."""
        return Warp(homography_between(quad, picture_edges(size)), target_lens=self.lens)

    def moment(self, frame: int, image: np.ndarray | None) -> Moment | None:
        """None where the plane is lost."""
        return None if (quad := self.quad(frame)) is None else Moment(frame, image, quad, self.velocity(frame))

    def halfway(self, frame: int) -> np.ndarray:
        """The quad half a frame after one that has the plane."""
        here, after = self.quad(frame), self.quad(frame + 1)
        assert here is not None
        onwards = here + self.velocity(frame) / 2
        if after is None or np.abs(after - 2 * onwards + here).max() > MIN_JUMP_PX:
            return onwards
        return (onwards + after - self.velocity(frame + 1) / 2) / 2

    def places_of(self, name: str) -> np.ndarray:
        """One of the track's shapes, in the unit square of these quads."""
        places = np.array(shape_named(self._track, name).places)
        return places if unmirrored_order(self._track.keys[self._track.reference_frame])[1] == 1 else places[:, ::-1]

    def exposure(
        self, moment: Moment, shutter: float, grow_px: float, margin_px: float, bounds: np.ndarray = UNIT_SQUARE
    ) -> Exposure | None:
        """Of a rectangle of places on the plane. None where that is out of view."""
        quad, moved = (warp_points(quad_from_square(moment.quad + step), bounds) for step in (0, moment.velocity / 100))
        if not is_view_of(quad, moment.quad):
            return None
        travel = 100 * shutter * (moved - quad)
        if grow_px:
            reach = np.minimum(grow_px / side_lengths(quad).reshape(2, 2).mean(0), MAX_GROWTH)
            quad = warp_points(quad_from_square(quad), UNIT_SQUARE + (2 * UNIT_SQUARE - 1) * reach)
        if not all(is_view_of(quad + way * travel, quad) for way in (-0.5, 0.5)):
            travel = np.zeros((4, 2))
        rim = distorted(self.lens, warp_points(quad_from_square(quad), RIM))
        margin_px += EDGE_MARGIN_PX + np.hypot(*travel.T).max() / 2
        window = Window.around(rim, margin_px, self._track.footage.size)
        return None if window is None else Exposure(quad, travel, window, self.lens)
