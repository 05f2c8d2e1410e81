"""The pixels that a plane ignores in each frame: mattes, and other planes."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from functools import lru_cache, partial
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import cv2
import numpy as np

from planetrack.footage.limits import is_same_shape
from planetrack.footage.reader import Footage
from planetrack.footage.sequence import is_pattern, is_unnumbered_image
from planetrack.footage.still import read_still
from planetrack.geometry.homography import warp_points
from planetrack.geometry.lens import Lens, distorted, undistorted
from planetrack.geometry.quad import MAX_COORDINATE_PX, quad_mask
from planetrack.shot.marks import DrawnHoldout, drawn_polygons
from planetrack.shot.track import Track, all_on_footage, load_tracks
from planetrack.support.errors import InputError
from planetrack.support.ranges import Range

# A matte hides a pixel from this share of white: its soft edge is partly the thing in front.
MATTE_THRESHOLD = 0.1
# A plane hides this much more than its outline, as a share of the picture's width, for its blurred edge.
PLANE_MARGIN = 0.003
# Through a lens a side is a curve, drawn in this many pieces.
SIDE_PIECES = 16

Source = Callable[[int], np.ndarray | None]


class Holdouts:
    """Opens each file once, however many planes name it.

    Args:
        frames: The first and last frame that will be asked for.
        tracks: The planes that may be named. They are looked up only when a mask is asked for.
    """

    def __init__(self, clip: Footage, frames: tuple[int, int | None], tracks: Mapping[str, Track]) -> None:
        self._clip, self._frames, self._tracks = clip, frames, tracks
        self._sources: dict[Path | str, list[Source]] = {}
        self._resources = ExitStack()

    def open(self, holdout: Path | str) -> None:
        if holdout in self._sources:
            return
        if isinstance(holdout, str):
            self._sources[holdout] = [lambda frame: _plane_mask(self._tracks[holdout], frame)]
        elif holdout.suffix.lower() == ".json":
            tracks = load_tracks(holdout)
            if tracks[0].footage.size != self._clip.info.size:
                raise InputError(f"the holdout {holdout} was tracked on footage of another size")
            self._sources[holdout] = [partial(_plane_mask, track) for track in all_on_footage(tracks, self._clip)]
        elif is_unnumbered_image(holdout):
            mask = still_mask(holdout, self._clip.info.size)
            self._sources[holdout] = [lambda _: mask]
        else:
            matte = self._resources.enter_context(_open_matte(holdout))
            self._sources[holdout] = [self._matte_source(matte)]

    def mask(
        self, holdouts: tuple[Path | str, ...], frame: int, drawn: Iterable[DrawnHoldout] = ()
    ) -> np.ndarray | None:
        """(H, W) boolean, in the footage's own pixels."""
        masks = [mask for each in holdouts for source in self._sources[each] if (mask := source(frame)) is not None]
        masks += [quad_mask(polygon, self._clip.info.size) for polygon in drawn_polygons(drawn, frame).values()]
        return None if not masks else masks[0] if len(masks) == 1 else np.logical_or.reduce(masks)

    def close(self) -> None:
        self._resources.close()

    def _matte_source(self, matte: Footage) -> Source:
        size = self._clip.info.size
        if gaps := matte.missing_frames():
            raise InputError(f"the matte {matte.info.path} lacks frame {gaps[0][0]}")
        read = lru_cache(1)(lambda number: _matte_mask(matte.frame(number).image, matte.info.path, size))
        held = matte.info.first_frame, matte.last_frame
        if held[0] == held[1]:
            return lambda _: read(held[0])
        offset = self._offset(held, matte.info.path)
        return lambda frame: read(frame + offset)

    def _offset(self, held: Range, path: Path) -> int:
        """A matte as long as the footage starts with it. Any other has the footage's numbers."""
        start, end = self._clip.info.first_frame, self._clip.last_frame
        if held[1] - held[0] == end - start:
            return held[0] - start
        first, last = self._frames[0], end if self._frames[1] is None else self._frames[1]
        if held[0] > first or held[1] < last:
            raise InputError(f"the matte {path} has frames {held[0]} to {held[1]}, but {first} to {last} are tracked")
        return 0


def holdout_files(holdouts: Iterable[Path | str]) -> list[Path]:
    """Every file that some holdouts read."""
    files = []
    for path in {holdout for holdout in holdouts if isinstance(holdout, Path)}:
        if not path.exists() and not is_pattern(path):
            raise InputError(f"the holdout {path.name!r} is neither a file nor the name of another plane")
        if path.suffix.lower() == ".json" or is_unnumbered_image(path):
            files.append(path)
        else:
            with Footage(path) as matte:
                files += matte.info.files()
    return files


def holdout_order(holdouts: Mapping[str, Iterable[Path | str]]) -> TopologicalSorter[str]:
    """Planes by name, each ready once those that it holds out are done."""
    order = TopologicalSorter({name: [other for other in holdouts if other in held] for name, held in holdouts.items()})
    try:
        order.prepare()
    except CycleError as error:
        raise InputError(f"planes cannot hold each other out: {' and '.join(sorted(set(error.args[1])))}") from None
    return order


def still_mask(path: Path, size: tuple[int, int]) -> np.ndarray:
    return _matte_mask(read_still(path, precise=True), path, size)


def _open_matte(path: Path) -> Footage:
    """The conversion for tracking is twice as fast, but drops alpha and may tone-map values of over 8 bits."""
    if not (encoding := (matte := Footage(path)).encoding).has_alpha and encoding.bit_depth <= 8:
        return matte
    matte.close()
    return Footage(path, precise=True)


def _matte_mask(image: np.ndarray | None, path: Path, size: tuple[int, int]) -> np.ndarray:
    """From the alpha channel, unless that is opaque throughout; then from the brightest colour."""
    assert image is not None
    if not is_same_shape(own := image.shape[1::-1], size):
        raise InputError("the matte {} is {} x {}, but the footage is {} x {}".format(path, *own, *size))
    level = MATTE_THRESHOLD * (1 if image.dtype.kind == "f" else np.iinfo(image.dtype).max)
    red, green, blue, *alpha = cv2.split(image)
    matte = alpha[0] if alpha and alpha[0].min() <= level else cv2.max(cv2.max(red, green), blue)
    return (matte if own == size else cv2.resize(matte, size)) > matte.dtype.type(level)


def _plane_mask(track: Track, frame: int) -> np.ndarray | None:
    """Where a track's region, or else its quad, lies in a frame."""
    if not track.results[0].frame <= frame <= track.results[-1].frame:
        return None
    if (homography := track.at(frame).homography) is None:
        return None
    outline = undistorted(track.lens, track.keys[track.reference_frame] if track.region is None else track.region)
    return outline_mask(outline, homography, track.lens, track.footage.size)


def outline_mask(outline: np.ndarray, homography: np.ndarray, lens: Lens | None, size: tuple[int, int]) -> np.ndarray:
    """Where an undistorted polygon lies once it has been moved, with a margin."""
    outline = np.linspace(outline, np.roll(outline, -1, 0), SIDE_PIECES, endpoint=False, axis=1).reshape(-1, 2)
    outline = np.nan_to_num(distorted(lens, warp_points(homography, outline)))
    outline = outline.clip(-MAX_COORDINATE_PX, MAX_COORDINATE_PX)
    mask = quad_mask(outline, size)
    thickness = 2 * round(PLANE_MARGIN * size[0]) + 1
    cv2.polylines(mask.view(np.uint8), [outline.round().astype(np.int32)], True, (1,), thickness)
    return mask
