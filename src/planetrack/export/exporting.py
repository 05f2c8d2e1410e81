"""A track as a host's file."""

import logging
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import numpy as np

from planetrack.errors import InputError
from planetrack.export.hosts import HOSTS, host_named
from planetrack.export.pin import Pin, held_quads, identifier
from planetrack.footage.description import SEQUENCE_RATE
from planetrack.footage.sequence import is_sequence
from planetrack.footage.timing import is_off_beat
from planetrack.geometry.picture import unmirrored_order
from planetrack.outputs import PathLike, atomic_output, check_outputs, check_suffix
from planetrack.ranges import Range, ranges_of
from planetrack.shot.delivery import delivered, delivery_notes
from planetrack.shot.track import Track, check_deliverable, checked_track

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Export:
    text: str  # For a file or the clipboard.
    pin: Pin
    notes: list[str]  # Which frames are lost or coarse, in the host's numbers.

    @property
    def lost_ranges(self) -> list[Range]:
        """The stretches where the pin only holds still, in the host's frame numbers."""
        return ranges_of(frame for frame, found in zip(self.pin.frames, self.pin.found, strict=True) if not found)

    def steps(self, file: PathLike | None = None) -> list[str]:
        """How to use it in its host, once saved as `file`."""
        host = HOSTS[self.pin.host]
        file = Path(file or self.pin.name + host.suffix)
        return import_module(f"planetrack.export.{host.module}").steps(self.pin, file)

    def save(self, path: PathLike) -> None:
        """The name must end as the host's files do, so that a slip cannot turn a movie or a table into a pin."""
        check_outputs([path := Path(path)], self.pin.footage.files())
        check_suffix(path, [HOSTS[self.pin.host].suffix])
        with atomic_output(path) as scratch:
            scratch.write_bytes(self.text.encode())


def export_track(
    track: Track,
    to: str,
    *,
    stabilize: bool = False,
    first_frame: int | None = None,
    insert_size: tuple[int, int] | None = None,
    insert_aspect: float = 1.0,
    rate: float | None = None,
    keep_coarse: bool = False,
) -> Export:
    """A corner pin that moves an insert with the plane or, with `stabilize`, moves the footage against it.

    Args:
        to: One of `HOSTS`.
        first_frame: The host's number for the footage's first frame, if not its usual one.
        insert_size: (width, height), for Nuke and Natron. The other hosts fit the insert to the footage.
        insert_aspect: The insert's pixel aspect, for Natron.
        rate: Frames a second, for After Effects, Blender and FFmpeg. The default is the footage's, or else 24.
        keep_coarse: Use every coarse frame. Otherwise those that may be far off are treated as lost.
    """
    track, to = checked_track(track), host_named(to)
    if not all(0 < value < np.inf for value in (*(insert_size or ()), insert_aspect, 1 if rate is None else rate)):
        raise InputError("the insert's size and pixel aspect, and the frame rate, must be above 0")
    check_deliverable(track)
    host, footage, corners = HOSTS[to], track.footage, delivered(track, keep_coarse=keep_coarse).corners
    if host.reads_footage:
        track.footage_path()
    found = np.isfinite(corners).all((1, 2))
    if not found.any():
        raise InputError(f"there is nothing to export: {track.name!r} is lost in every frame")
    if first_frame is None:
        first_frame = host.start(footage.first_frame if is_sequence(footage.path) else None)
    begin = track.results[0].frame - footage.first_frame + first_frame
    order = unmirrored_order(track.keys[track.reference_frame])
    pin = Pin(
        host=to,
        name=identifier(track.name),
        footage=footage,
        start=first_frame,
        frames=range(begin, begin + len(track)),
        quads=held_quads(corners, found)[:, order],
        found=found,
        reference=track.keys[track.reference_frame][order],
        stabilize=stabilize,
        insert_size=insert_size,
        insert_aspect=insert_aspect,
        rate=float(rate or footage.rate or SEQUENCE_RATE),
    )
    _warn(track, to)
    notes = delivery_notes(track, keep_coarse=keep_coarse, offset=first_frame - footage.first_frame)
    return Export(import_module(f"planetrack.export.{host.module}").text(pin), pin, notes)


def _warn(track: Track, to: str) -> None:
    if track.lens is not None and track.lens.distorts:
        log.warning("a corner pin cannot bend with the lens, so only its corners are exact: `render stmap` can")
    timed = ((result.frame, result.time) for result in track if result.time is not None)
    if to != "ffmpeg" and any(is_off_beat(frame, time, track.footage.rate) for frame, time in timed):
        log.warning("the frame rate varies, and the host may retime the footage: give it an image sequence")
