"""One method on one sequence: the piece of work that a worker does."""

import logging
import os
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from planetrack.evaluate.dataset import Rules, Start
from planetrack.evaluate.result_files import result_text
from planetrack.footage.reader import Footage
from planetrack.footage.sequence import images_beside
from planetrack.geometry.quad import checked_quad
from planetrack.shot.plane import MAX_PLANES, Plane
from planetrack.shot.run import track_planes
from planetrack.support.errors import InputError
from planetrack.support.options import Options
from planetrack.support.stamps import code_digest, digest_of, stamp_of

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False, kw_only=True)
class Attempt:
    """It holds no label but the first of each plane, so a method cannot see the truth."""

    sequence: str
    footage: Path
    length: int  # The labels' frames. The footage may have fewer.
    starts: Mapping[int, Start]
    rules: Rules
    options: Options
    result_file: Path

    def fingerprint(self) -> str:
        """Of all that decides the result, besides the code."""
        models = [Path(model) for model in (self.options.sam_model, self.options.dino_model)]
        files = images_beside(self.footage) if self.footage.is_dir() else [self.footage]
        files += sorted(file for folder in models if folder.is_absolute() for file in folder.glob("*"))
        starts = [(plane, start.frame, start.quad.tolist()) for plane, start in self.starts.items()]
        # A file that cannot be read is for the reader to report.
        stamps = [stamp_of(file) for file in files if os.path.exists(file)]  # noqa: PTH110
        return digest_of(self.options, self.rules, self.length, starts, stamps)


@dataclass(frozen=True, kw_only=True)
class Tracked:
    text: str  # The result file.
    frames: int  # How many were tracked through.
    seconds: float
    code: str  # The worker's `code_digest`.


def run_attempt(attempt: Attempt) -> Tracked:
    code, began = code_digest(), time.perf_counter()
    with Footage(attempt.footage) as clip:
        first = clip.info.first_frame
        length = min(attempt.length, clip.last_frame - first + 1)
        corners = {plane: np.full((length, 8), np.nan) for plane in attempt.starts}
        # Planes that appear together share a pass. None is tracked back from where it is given.
        by_frame: dict[int, list[Plane]] = {}
        for plane, start in attempt.starts.items():
            if start.frame < length:
                corners[plane][start.frame] = start.quad.ravel()
                if _is_trackable(plane, start, clip):
                    by_frame.setdefault(start.frame, []).append(Plane(start.quad, name=str(plane)))
        for frame, planes in by_frame.items():
            span = first + frame, first + length - 1 if length == attempt.length else None
            for at in range(0, len(planes), MAX_PLANES):
                for track in track_planes(clip, planes[at : at + MAX_PLANES], frames=span, **asdict(attempt.options)):
                    corners[int(track.name)][track.frames - first] = track.corners.reshape(-1, 8)
    seconds = time.perf_counter() - began
    return Tracked(text=result_text(corners, attempt.rules), frames=length, seconds=seconds, code=code)


def _is_trackable(plane: int, start: Start, clip: Footage) -> bool:
    """A plane that we refuse counts as lost, and costs the others nothing."""
    try:
        checked_quad(start.quad, clip.info.size)
    except InputError as error:
        log.warning("plane %d counts as lost, since its first label was refused: %s", plane, error)
        return False
    return True
