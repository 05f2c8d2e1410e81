"""Tracking a clip from its first frame to its last."""

from collections.abc import Callable
from contextlib import closing, nullcontext
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from planetrack.errors import InputError, PlanetrackError
from planetrack.evidence.frame import Frame
from planetrack.footage.reader import Footage, Picture
from planetrack.geometry.quad import checked_quad
from planetrack.options import Options
from planetrack.outputs import PathLike
from planetrack.shot.track import Track, check_name
from planetrack.trackers.base import LOST
from planetrack.trackers.methods import start_method
from planetrack.trackers.result import Result


class IncompleteTrackError(PlanetrackError):
    """The footage or a network failed part of the way through. `track` holds the frames before that."""

    def __init__(self, message: str, track: Track) -> None:
        super().__init__(message)
        self.track = track

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.track)


def track(
    footage: PathLike | Footage,
    quad: ArrayLike,
    *,
    name: str = "plane1",
    progress: Callable[[Result], object] | None = None,
    **options: Any,
) -> Track:
    """Follow the plane inside `quad` from the first frame of a clip to its last.

    Args:
        footage: A movie, a folder of numbered images, one of those images, or an open `Footage`.
        quad: Four (x, y) corners in order around the target, or the same eight numbers in a row.
        name: What the plane is called in the track's files.
        progress: Called with each frame's result as it comes, before any revision.
        options: Any field of `Options`, such as `method`.

    Raises:
        IncompleteTrackError: Something failed part of the way through. It holds the frames tracked so far.
        PlanetrackError: The footage, the quad, an option or a model cannot be used.
    """
    settings = Options(**options)
    if settings.mode == "live":
        raise InputError("mode 'live' is for a Tracker that is fed in real time: use 'file' or 'causal' on a clip")
    check_name(name)
    with nullcontext(footage) if isinstance(footage, Footage) else Footage(footage) as clip:
        corners = checked_quad(quad, clip.info.size)
        with closing(_Plane(next(clip, None), corners, settings)) as plane:
            failure = None
            try:
                _follow(plane, clip, progress or (lambda _: None))
            except PlanetrackError as error:
                if len(plane.results) == 1:  # Nothing was tracked, so there is nothing to keep.
                    raise
                failure = error
    reference_frame = plane.results[0].frame
    finished = Track(
        name=name,
        footage=clip.info,
        settings=asdict(settings),
        reference_frame=reference_frame,
        keys={reference_frame: corners},
        results=tuple(plane.results),
    )
    if failure:
        raise IncompleteTrackError(str(failure), finished) from failure
    return finished


class _Plane:
    """A method, and the results that it has given so far."""

    def __init__(self, reference: Picture | None, quad: np.ndarray, options: Options) -> None:
        if reference is None or reference.image is None:
            raise InputError("the footage has already been read: open it again")
        self._quad = quad
        self._method = start_method(Frame(reference.image), quad.copy(), options)
        self._looks_back = options.mode == "file"
        self.results = [Result.of_reference(quad, reference.frame, reference.time)]
        # A method never sees the frames that a sequence lacks, so its indices are not positions in `results`.
        self._positions = [0]

    def add(self, picture: Picture) -> None:
        estimate = LOST
        if picture.image is not None:
            estimate = self._method.update(Frame(picture.image, len(self._positions)))
            self._positions.append(len(self.results))
        self.results.append(Result.from_estimate(estimate, self._quad, picture.frame, picture.time))
        self._revise()

    def _revise(self) -> None:
        if self._looks_back:
            for index, better in self._method.revisions().items():
                old = self.results[position := self._positions[index]]
                self.results[position] = Result.from_estimate(better, self._quad, old.frame, old.time, revised=True)

    def close(self) -> None:
        self._method.close()
        self._revise()


def _follow(plane: _Plane, clip: Footage, progress: Callable[[Result], object]) -> None:
    progress(plane.results[0])
    for picture in clip:
        plane.add(picture)
        progress(plane.results[-1])
