"""A track as a host's file."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np

from planetrack.export.hosts import HOSTS, host_named
from planetrack.export.pin import Pin, held_quads, identifier
from planetrack.footage.description import SEQUENCE_RATE
from planetrack.footage.limits import is_mistimed
from planetrack.footage.sequence import is_sequence
from planetrack.geometry.picture import unmirrored_order
from planetrack.shot.delivery import delivered, delivery_notes
from planetrack.shot.marking import shape_positions
from planetrack.shot.track import Track, check_deliverable, checked_tracks
from planetrack.support.errors import InputError
from planetrack.support.outputs import PathLike, atomic_output, check_outputs, check_suffix
from planetrack.support.ranges import Range, ranges_of

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Export:
    text: str  # For a file or the clipboard.
    pin: Pin  # The first plane's.
    notes: list[str]  # Which frames are lost or coarse, in the host's numbers.

    @property
    def lost_ranges(self) -> list[Range]:
        """The ranges where the plane is lost and the pin holds still, in the host's frame numbers."""
        return ranges_of(frame for frame, found in zip(self.pin.frames, self.pin.found, strict=True) if not found)

    @property
    def suffix(self) -> str:
        return ".py" if self.pin.shapes else HOSTS[self.pin.host].suffix

    def steps(self, file: PathLike | None = None) -> list[str]:
        """How to use it in its host, once saved as `file`."""
        return _writer(self.pin).steps(self.pin, Path(file or self.pin.name + self.suffix))

    def save(self, path: PathLike) -> None:
        """The name must end as the host's files do, so that a typing error cannot overwrite a movie or a table."""
        check_outputs([path := Path(path)], self.pin.footage.files())
        check_suffix(path, [self.suffix])
        with atomic_output(path) as scratch:
            scratch.write_bytes(self.text.encode())


def export_track(
    track: Track | Sequence[Track],
    to: str,
    *,
    stabilize: bool = False,
    full_frame: bool = False,
    shapes: bool = False,
    first_frame: int | None = None,
    insert_size: tuple[int, int] | None = None,
    insert_aspect: float = 1.0,
    rate: float | None = None,
    keep_coarse: bool = False,
) -> Export:
    """A corner pin that moves an insert with the plane or, with `stabilize`, moves the footage against it.

    Args:
        track: One plane, or several of the same footage.
        to: One of `HOSTS`.
        full_frame: The insert is as large as the footage, and lies on it as it does in the reference frame.
        shapes: Write the planes' shapes, for Nuke or Blender, and no pin.
        first_frame: The host's number for the footage's first frame, if not its usual one.
        insert_size: (width, height), for Nuke and Natron. The other hosts fit the insert to the footage.
        insert_aspect: The insert's pixel aspect, for Natron.
        rate: Frames a second, for After Effects, Blender and FFmpeg. The default is the footage's, or else 24.
        keep_coarse: Use every coarse frame. Otherwise those that may be far off are treated as lost.
    """
    tracks, to = checked_tracks(track), host_named(to)
    host, footage, pins, notes = HOSTS[to], tracks[0].footage, [], []
    if not all(0 < value < np.inf for value in (*(insert_size or ()), insert_aspect, 1 if rate is None else rate)):
        raise InputError("the insert's size and pixel aspect, and the frame rate, must be above 0")
    if stabilize + full_frame + shapes > 1:
        raise InputError("an export stabilises, or moves a full frame, or holds shapes: choose one")
    if len(tracks) > 1 and not host.holds_several:
        raise InputError(f"{host.title} takes one pin at a time: export each plane with --plane")
    if first_frame is None:
        first_frame = host.start(footage.first_frame if is_sequence(footage.path) else None)
    for each in tracks:
        check_deliverable(each)
        if host.reads_footage and not shapes:
            each.footage_path()
        corners = delivered(each, keep_coarse=keep_coarse).corners
        if not (found := np.isfinite(corners).all((1, 2))).any():
            raise InputError(f"there is nothing to export: {each.name!r} is lost in every frame")
        begin, quads = each.span[0] - footage.first_frame + first_frame, held_quads(corners, found)
        order = unmirrored_order(each.keys[each.reference_frame])
        pin = Pin(
            host=to,
            name=identifier(each.name),
            footage=footage,
            start=first_frame,
            frames=range(begin, begin + len(each)),
            quads=quads[:, order],
            found=found,
            reference=each.keys[each.reference_frame][order],
            stabilize=stabilize,
            insert_size=footage.size if full_frame else insert_size,
            insert_aspect=float(footage.pixel_aspect) if full_frame else insert_aspect,
            rate=float(rate or footage.rate or SEQUENCE_RATE),
            shapes=_shapes(each, quads) if shapes else {},
        )
        pins.append(replace(pin, quads=pin.picture_corners(inverse=False)) if full_frame else pin)
        _warn(each, to)
        own = delivery_notes(each, keep_coarse=keep_coarse, offset=first_frame - footage.first_frame)
        notes += own if len(tracks) == 1 else [f"{each.name}: {note}" for note in own]
    return Export(_writer(pins[0]).text(*pins), pins[0], notes)


def _shapes(track: Track, quads: np.ndarray) -> dict[str, np.ndarray]:
    """Its shapes or, if it has none, its quad."""
    paths = {f"{track.name}_{it.name}": [shape_positions(track, it, quad) for quad in quads] for it in track.shapes}
    return {name: np.array(path) for name, path in paths.items()} or {track.name: quads}


def _writer(pin: Pin) -> ModuleType:
    return import_module(f"planetrack.export.{'shapes' if pin.shapes else HOSTS[pin.host].module}")


def _warn(track: Track, to: str) -> None:
    if track.lens is not None and track.lens.distorts:
        log.warning("a corner pin cannot bend with the lens, so only its corners are exact: `render stmap` can")
    timed = ((result.frame, result.time) for result in track if result.time is not None)
    if to != "ffmpeg" and any(is_mistimed(frame, time, track.footage.rate) for frame, time in timed):
        log.warning("the frame rate varies, and the host may retime the footage: give it an image sequence")
