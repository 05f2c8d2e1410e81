"""Corner pins from Nuke, After Effects or Mocha, as tracks."""

import logging
import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from planetrack.export.from_after_effects import TITLE, read_after_effects
from planetrack.export.from_nuke import NODE, read_nuke
from planetrack.export.hosts import HOSTS
from planetrack.export.keyed import KeyedPin, sample
from planetrack.footage.description import FootageInfo
from planetrack.footage.reader import Footage
from planetrack.footage.sequence import is_sequence
from planetrack.geometry.quad import is_convex
from planetrack.shot.fingerprint import fingerprint_of
from planetrack.shot.marks import check_name
from planetrack.shot.plane import DEFAULT_NAME
from planetrack.shot.track import Track
from planetrack.support.errors import InputError
from planetrack.support.outputs import PathLike
from planetrack.support.texts import read_text
from planetrack.trackers.base import Estimate, Status
from planetrack.trackers.result import Result

log = logging.getLogger(__name__)

# About 500,000 frames of a pin.
MAX_PIN_BYTES = 64_000_000
BETWEEN_KEYS_CONFIDENCE = 0.5


def import_tracks(
    path: PathLike,
    footage: PathLike,
    *,
    first_frame: int | None = None,
    name: str | None = None,
    rate: float | None = None,
) -> list[Track]:
    """A track for each corner pin in a Nuke script or in After Effects keyframe text.

    Frames between keys are interpolated in straight lines, and marked coarse.

    Args:
        footage: What the pins were made on.
        first_frame: The host's number for the footage's first frame, if not its usual one.
        name: For the plane. In a script with several pins, it chooses one.
        rate: The frames a second at which After Effects played the footage. Needed if its text counts at another rate.
    """
    if rate is not None and not 0 < rate < np.inf:
        raise InputError("the frame rate must be above 0")
    with Footage(footage) as opened:
        info, length = opened.info, opened.last_frame - opened.info.first_frame + 1
    text = read_text(Path(path), MAX_PIN_BYTES, errors="replace")  # Only names and comments go beyond ASCII.
    try:
        if TITLE.search(text):
            host, pins = "after-effects", read_after_effects(text, info, rate)
        elif NODE.search(text):
            host, pins = "nuke", read_nuke(text, info.size, name)
        else:
            raise InputError("it holds neither a CornerPin2D node nor After Effects keyframe data, as UTF-8 text")
        usual = HOSTS[host].start(info.first_frame if is_sequence(info.path) else None)
        start = usual if first_frame is None else first_frame
        tracks = [
            _track(pin, name or pin.name or DEFAULT_NAME, host, info, range(start, start + length)) for pin in pins
        ]
    except InputError as error:
        raise InputError(f"cannot import {path}: {error}") from None
    with Footage(footage) as opened:
        return [replace(track, fingerprint=fingerprint_of(opened, *track.span)) for track in tracks]


def _track(pin: KeyedPin, name: str, host: str, footage: FootageInfo, span: range) -> Track:
    """`span` is the footage's frames, as the host numbers them."""
    moving = [curve for curve in pin.curves if None not in curve]
    keyed = [frame for curve in moving for frame in curve if frame is not None] or [span[0], span[-1]]
    frames = np.arange(max(math.ceil(min(keyed)), span[0]), min(math.floor(max(keyed)), span[-1]) + 1)
    if min(keyed) < span[0] or max(keyed) > span[-1] or not len(frames):
        problem = f"the keys run from {min(keyed):g} to {max(keyed):g}, and the footage from {span[0]} to {span[-1]}"
        if not len(frames):
            raise InputError(f"{problem}: give the host's number for its first frame with --first-frame")
        log.warning("%s: if that is not as the host had it, give --first-frame", problem)

    quads = np.stack([sample(curve, frames) for curve in pin.curves], axis=1).reshape(-1, 4, 2)
    shown = sample(pin.shown or {None: 1}, frames) > 0
    usable = shown & [is_convex(quad) for quad in quads]
    if not usable.any():
        raise InputError(f"{name} is hidden, crossed or dented in every frame")
    if (usable != shown).any():
        log.warning("%d frames of %s are crossed or dented, and are marked lost", (usable != shown).sum(), name)
    reference, numbers = int(usable.argmax()), (frames - span[0] + footage.first_frame).tolist()
    results = []
    for index, frame in enumerate(frames.tolist()):
        if not usable[index]:
            estimate = Estimate(Status.LOST, None, 0.0)
        elif all(frame in curve or len(curve) == 1 for curve in moving):
            estimate = Estimate(Status.TRACKED, quads[index], 1.0)
        else:
            estimate = Estimate(Status.COARSE, quads[index], BETWEEN_KEYS_CONFIDENCE)
        time = float((frame - span[0]) / footage.rate) if footage.rate else None
        results.append(Result.from_estimate(estimate, quads[reference], numbers[index], time, size=footage.size))
    return Track(
        name=check_name(name),
        footage=footage,
        settings={"imported_from": host},
        reference_frame=numbers[reference],
        keys={numbers[reference]: quads[reference]},
        results=tuple(results),
    )
