"""Which frames of a track are near enough to put in an export or a render.

A coarse frame may be a pixel off or a hundred. One is delivered only if it lies near the line between tracked frames,
or follows one with a high confidence. The rest are treated as lost, and listed.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from planetrack.geometry.quad import corner_error
from planetrack.shot.track import Track
from planetrack.support.ranges import Range, describe_ranges, ranges_of
from planetrack.trackers.base import Status

# A coarse frame is delivered within NEAR_PX of the line between tracked frames that are at most this far apart.
NEAR_PX, MAX_BRIDGE_FRAMES = 5.0, 16
# Over these confidences, a quad is likely to be within 5 px. Only the default method's is calibrated, and the others
# keep their coarse frames under theirs.
LIKELY_FROM_AUTO, LIKELY_CONFIDENCE = 0.35, 0.5


def doubtful_frames(track: Track) -> list[int]:
    """The coarse frames that may be far off. Filled gaps and imported pins are never doubtful."""
    if "imported_from" in track.settings:
        return []
    guessed = [each.frame for each in track if each.status is Status.COARSE and not each.filled]
    near = {frame for run in ranges_of(guessed) for frame in (*_near_line(track, run), *_likely(track, run))}
    return [frame for frame in guessed if frame not in near]


def delivered(track: Track, *, keep_coarse: bool = False) -> Track:
    """The track with its doubtful frames lost, unless `keep_coarse`."""
    doubtful = set() if keep_coarse else set(doubtful_frames(track))
    results = (
        replace(each, status=Status.LOST, confidence=0.0, corners=None, homography=None, in_view=0.0, pose=None)
        if each.frame in doubtful
        else each
        for each in track
    )
    return replace(track, results=tuple(results))


def delivery_notes(track: Track, *, keep_coarse: bool = False, offset: int = 0) -> list[str]:
    """A line for each kind of frame that is not tracked. `offset` is added to the frames' numbers."""
    doubtful = [] if keep_coarse else doubtful_frames(track)
    kinds = {
        "Lost": [each.frame for each in track if each.status is Status.LOST],
        "Coarse and may be far off, so treated as lost": doubtful,
        "Coarse, but used": sorted({each.frame for each in track if each.status is Status.COARSE} - {*doubtful}),
    }
    return [
        f"{kind}: {describe_ranges(ranges_of(frame + offset for frame in frames))}"
        for kind, frames in kinds.items()
        if frames
    ]


def _near_line(track: Track, run: Range) -> Iterator[int]:
    before, after = run[0] - 1, run[1] + 1
    start, end = _tracked_quad(track, before), _tracked_quad(track, after)
    if start is not None and end is not None and after - before <= MAX_BRIDGE_FRAMES:
        for frame, expected in enumerate(np.linspace(start, end, after - before + 1)[1:-1], run[0]):
            if (quad := track.at(frame).corners) is not None and corner_error(quad, expected) <= NEAR_PX:
                yield frame


def _likely(track: Track, run: Range) -> Iterator[int]:
    """The frames of a run from either tracked end, for as long as the confidence stays high."""
    frames = range(run[0], run[1] + 1)
    least = LIKELY_FROM_AUTO if track.settings.get("method") == "auto" else LIKELY_CONFIDENCE
    for neighbour, onwards in ((run[0] - 1, frames), (run[1] + 1, frames[::-1])):
        if _tracked_quad(track, neighbour) is not None:
            for frame in onwards:
                # The confidence is of all four corners, and those outside the picture do not show.
                if track.at(frame).confidence <= least * (track.at(frame).in_view or 1):
                    break
                yield frame


def _tracked_quad(track: Track, frame: int) -> np.ndarray | None:
    inside = track.span[0] <= frame <= track.span[1]
    return track.at(frame).corners if inside and track.at(frame).status is Status.TRACKED else None
