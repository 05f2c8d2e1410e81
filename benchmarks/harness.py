"""What the benchmarks share: clips with truth, the cost of a whole process, and tables. They need Linux and FFmpeg."""

import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from planetrack import Footage, InputError, Result, Status
from planetrack.demo.film import SQUARE, LabelledFrame, write_clip
from planetrack.evaluate.dataset import Labels
from planetrack.evaluate.evaluation import Summary, precision
from planetrack.evaluate.layouts import CLIP_RULES, open_dataset
from planetrack.evaluate.result_files import Results
from planetrack.evaluate.scores import Score, score
from planetrack.geometry.homography import quad_from_square, warp_points

PLANETRACK = (sys.executable, "-m", "planetrack")
FFMPEG = ("ffmpeg", "-nostdin", "-v", "error", "-y")
# A command runs under a small process of its own, since a child's peak memory starts from its parent's.
METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
child = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)
sys.exit(child.returncode)
"""
TIMED_OUT = 124  # The exit code of `timeout`.
ACCURACY = ("Held", "p@1", "p@5", "Wrong", "Jitter")


@dataclass(frozen=True, eq=False)
class Clip:
    """A folder that holds `video.mp4`, `truth.txt` and perhaps `visible.txt`."""

    folder: Path
    labels: Labels

    @property
    def video(self) -> Path:
        return self.folder / "video.mp4"

    @cached_property
    def truth(self) -> np.ndarray:
        """(N, 4, 2), NaN where there is no label."""
        quads = np.full((self.labels.length, 4, 2), np.nan)
        quads[self.labels.truth.frames] = self.labels.truth.corners
        return quads

    @property
    def visible(self) -> np.ndarray:
        """(N,), NaN where there is no label."""
        assert self.labels.visible is not None
        return self.labels.visible

    def images(self, count: int | None = None) -> list[np.ndarray]:
        with Footage(self.video) as footage:
            return [picture.image for picture in islice(footage, count) if picture.image is not None]

    def on_target(self, points: np.ndarray) -> np.ndarray:
        """Points of the target's unit square, in the first frame."""
        return warp_points(quad_from_square(self.truth[0]), points)

    def four_quads(self) -> list[np.ndarray]:
        """Overlapping parts of the target, each 80% as wide and as high."""
        return [self.on_target(0.8 * SQUARE + 0.2 * corner) for corner in SQUARE]

    def score(self, results: Results | Iterable[Result]) -> Score:
        """As far as the results go."""
        if not isinstance(results, Results):
            rows = [
                [*(np.full(8, np.nan) if each.corners is None else each.corners.flat), each.status is Status.TRACKED]
                for each in results
            ]
            results = Results.of_one_plane(np.array(rows))
        return score(self.labels, results, CLIP_RULES, results.length or 0)


def find_clips(folder: str | Path) -> list[Clip]:
    try:
        return [Clip(each.label_file.parent, each.labels()) for each in open_dataset(folder).sequences]
    except InputError as error:
        sys.exit(str(error))


def made_clip(folder: Path, frames: Iterable[LabelledFrame]) -> Clip:
    """The frames are drawn only if the folder does not hold a clip yet."""
    if not (folder / "truth.txt").exists():
        write_clip(folder, frames)
    return find_clips(folder)[0]


def accuracy(scores: list[Score]) -> list[str]:
    """The cells under ACCURACY."""
    summary = Summary.of(scores)
    assert summary.reliability is not None
    held, wrong, _, jitter_px = summary.reliability.figures().values()
    shares = (precision(summary.pooled, 1), precision(summary.pooled, 5), wrong)
    cells = [f"{held} of {len(scores)}", *("-" if share is None else f"{share:.1f}" for share in shares)]
    return [*cells, "-" if jitter_px is None else f"{jitter_px:.2f}"]


class Cost(NamedTuple):
    wall_s: float  # Infinite if it was stopped at its limit.
    cpu_s: float
    peak_mb: float


def cost_of(*arguments: object, limit_s: float = 0) -> Cost:
    """Of a `planetrack` command, start-up included."""
    return cost_of_program(*PLANETRACK, *arguments, limit_s=limit_s)


def cost_of_program(*words: object, limit_s: float = 0) -> Cost:
    """A limit of 0 is none."""
    command = [sys.executable, "-c", METER, "timeout", "--foreground", *map(str, (limit_s, *words))]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode not in (0, TIMED_OUT):
        raise RuntimeError(f"{' '.join(map(str, words))} failed: {done.stderr}")
    cost = Cost(*map(float, done.stdout.split()))
    return cost._replace(wall_s=np.inf) if done.returncode else cost


def converted(source: Path, target: Path, *options: object) -> Path:
    """A copy by FFmpeg, which is made only if it is not there yet."""
    if not target.exists():
        try:
            cost_of_program(*FFMPEG, "-i", source, *options, target)
        except BaseException:
            target.unlink(missing_ok=True)
            raise
    return target


def numbers(points: np.ndarray) -> str:
    """As the command line takes them."""
    return ",".join(f"{value:.3f}" for value in points.flat)


def print_header(*heads: str) -> None:
    print()
    print_row(*heads)
    print_row("---", *["---:"] * len(heads[1:]))


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
