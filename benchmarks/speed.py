"""Measure planetrack's speed, latency and memory on a folder of clips, on Linux. Prints Markdown tables.

A clip is a folder holding video.mp4, truth.txt (the eight corner numbers, a line a frame) and visible.txt (the share
of the target that shows, a line a frame; nan where it is not known). Its parent folder is its group.

Sections, each of which runs in a process of its own:
  warm     frames/s with the models warm, decoding and lost frames counted; and tracking time, decoding aside
  process  frames/s and peak memory of the whole command, beside the peers
  live     time from a frame in to its result out, fed at the clip's rate; and how soon a returning target is found
  scale    tracking time with each clip scaled to 1080p and 4K, against 720p
  startup  how long --help and the first tracked frame take, in a new process
  memory   resident memory while the first clip plays back and forth
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, cycle, groupby, islice
from pathlib import Path

import cv2
import numpy as np

import planetrack
from planetrack.demo.scene import Scene
from planetrack.geometry.homography import resizing, warp_points
from planetrack.geometry.quad import corner_error
from planetrack.measure.frame import Frame
from planetrack.support.options import METHODS, Options
from planetrack.trackers.methods import start_method

PEERS = ("sift", "ecc", "lk")
HEIGHTS = {"720p": 720, "1080p": 1080, "4K": 2160}
# Sections that keep decoding out of their timing hold the frames in memory, and stop after this many.
MAX_HELD_FRAMES = 600
STARTUP_RUNS = 5
MEMORY_SAMPLES = 10
# A target is back once this share of it shows, and is found once the corner error is this small.
RETURNED_SHARE = 0.5
FOUND_PX = 5.0
COMMAND = (sys.executable, "-m", "planetrack")
UNTIL_FIRST_RESULT = """
import os, sys, planetrack
video, quad, method = sys.argv[1:]
planetrack.track(video, quad.split(","), method=method, progress=lambda step: step.result.frame and os._exit(0))
"""


@dataclass(frozen=True, eq=False)
class Clip:
    folder: Path
    truth: np.ndarray  # (N, 4, 2)
    visible: np.ndarray  # (N,)

    @classmethod
    def read(cls, folder: Path) -> "Clip":
        return cls(folder, np.loadtxt(folder / "truth.txt").reshape(-1, 4, 2), np.loadtxt(folder / "visible.txt"))

    @property
    def video(self) -> Path:
        return self.folder / "video.mp4"

    @property
    def quad_text(self) -> str:
        return ",".join(f"{value:.3f}" for value in self.truth[0].flat)

    def decoded(self) -> tuple[list[np.ndarray], float]:
        """The images, and how many of them play in a second."""
        with planetrack.Footage(self.video) as footage:
            images = [picture.image for picture in islice(footage, MAX_HELD_FRAMES) if picture.image is not None]
        return images, float(footage.info.rate or 30)


@dataclass(frozen=True)
class Job:
    clips: list[Clip]
    method: str
    peers: Path | None
    memory_frames: int


# What was measured on a clip, by name. A group's row joins its clips' samples, so long clips count for more.
Samples = dict[str, list[float]]


def warm(job: Job) -> None:
    def measure(clip: Clip) -> Samples:
        start = time.perf_counter()
        track = planetrack.track(clip.video, clip.truth[0], method=job.method)
        seconds = time.perf_counter() - start
        steps = list(tracking_times(clip.decoded()[0], clip.truth[0], job.method))
        return {"frames": [len(track)], "lost": [track.count(planetrack.Status.LOST)], "s": [seconds], "steps": steps}

    def cells(samples: Samples) -> list[str]:
        frames, steps_ms = sum(samples["frames"]), 1000 * np.array(samples["steps"])
        figures = (frames / sum(samples["s"]), steps_ms.mean(), np.median(steps_ms))
        return [f"{frames}", f"{sum(samples['lost'])}", *(f"{figure:.1f}" for figure in figures)]

    warm_up(job.method)
    tabulate(job.clips, ["frames", "lost", "frames/s", "tracking: mean ms", "median ms"], measure, cells)


def process(job: Job) -> None:
    names = [job.method, *(PEERS if job.peers else ())]

    def measure(clip: Clip) -> Samples:
        samples: Samples = {"frames": [len(clip.truth)]}
        with tempfile.TemporaryDirectory() as scratch:
            out = f"{scratch}/track.csv"
            ours = [*COMMAND, "track", str(clip.video), "--quad", clip.quad_text, "--method", job.method, "-o", out]
            for name in names:
                peer = [sys.executable, str(job.peers), name, str(clip.video), clip.quad_text, out]
                seconds, peak_mb = run_timed(ours if name == job.method else peer)
                samples |= {name: [seconds], f"{name} MB": [peak_mb]}
        return samples

    def cells(samples: Samples) -> list[str]:
        frames = sum(samples["frames"])
        return [f"{frames / sum(samples[name]):.1f} / {max(samples[f'{name} MB']):.0f}" for name in names]

    tabulate(job.clips, [f"{name}: frames/s / peak MB" for name in names], measure, cells)


def live(job: Job) -> None:
    def measure(clip: Clip) -> Samples:
        images, rate = clip.decoded()
        samples: Samples = {"all": [], "lost": []}
        found_at = np.full(len(images), np.inf)
        with planetrack.Tracker(images[0], clip.truth[0], method=job.method, mode="live") as tracker:
            start = time.perf_counter()
            for index, image in enumerate(images[1:], 1):
                time.sleep(max(0.0, start + index / rate - time.perf_counter()))
                arrived = time.perf_counter()
                corners = tracker.update(image).corners
                done = time.perf_counter()
                samples["all"].append(1000 * (done - arrived))
                if corners is None:
                    samples["lost"].append(samples["all"][-1])
                elif corner_error(corners, clip.truth[index]) <= FOUND_PX:
                    found_at[index] = done - start
        delays = [found_at[back:end].min() - back / rate for back, end in returns(clip.visible[: len(images)])]
        return samples | {"delays": delays}

    def cells(samples: Samples) -> list[str]:
        latencies = [(samples["all"], 50), (samples["all"], 99), (samples["lost"], 99)]
        delays = ", ".join("never" if np.isinf(delay) else f"{delay:.2f}" for delay in samples["delays"])
        return [*(f"{np.percentile(ms, rank):.1f}" if ms else "" for ms, rank in latencies), delays]

    warm_up(job.method)
    tabulate(job.clips, ["median ms", "99th percentile ms", "the same while lost", "found after, s"], measure, cells)


def scale(job: Job) -> None:
    def measure(clip: Clip) -> Samples:
        images, samples = clip.decoded()[0], {}
        for name, height in HEIGHTS.items():
            factor = height / images[0].shape[0]
            scaled = (cv2.resize(image, None, fx=factor, fy=factor, interpolation=cv2.INTER_CUBIC) for image in images)
            samples[name] = list(tracking_times(scaled, warp_points(resizing(factor), clip.truth[0]), job.method))
        return samples

    def cells(samples: Samples) -> list[str]:
        means = [np.mean(samples[name]) for name in HEIGHTS]
        return [f"{1000 * mean:.1f} ({mean / means[0]:.2f}x)" for mean in means]

    warm_up(job.method)
    tabulate(job.clips, [f"{name}: mean ms" for name in HEIGHTS], measure, cells)


def startup(job: Job) -> None:
    def seconds(command: Sequence[str | Path]) -> list[float]:
        return [run_timed(command)[0] for _ in range(STARTUP_RUNS)]

    def measure(clip: Clip) -> Samples:
        return {"first": seconds([sys.executable, "-c", UNTIL_FIRST_RESULT, clip.video, clip.quad_text, job.method])}

    print(f"--help: median {np.median(seconds([*COMMAND, '--help'])):.3f} s\n")
    tabulate(job.clips, ["first result: median s"], measure, lambda samples: [f"{np.median(samples['first']):.2f}"])


def memory(job: Job) -> None:
    clip = job.clips[0]
    images = clip.decoded()[0]
    held_mb = sum(image.nbytes for image in images) / 1e6
    # Copies, so that a method which kept every frame would show it.
    played = (image.copy() for image in islice(cycle(chain(images, images[-2:0:-1])), job.memory_frames + 1))
    print_header(f"frames of {clip.folder.name}", ["resident MB, less the clip"])
    for count, _ in enumerate(tracking_times(played, clip.truth[0], job.method), 1):
        if count % max(1, job.memory_frames // MEMORY_SAMPLES) == 0:
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            print_row([str(count), f"{pages * os.sysconf('SC_PAGE_SIZE') / 1e6 - held_mb:.0f}"])


SECTIONS = {section.__name__: section for section in (warm, process, live, scale, startup, memory)}


def tracking_times(images: Iterable[np.ndarray], quad: np.ndarray, method: str) -> Iterator[float]:
    """Seconds for each frame after the first, driving the method as `planetrack.track` does."""
    frames = (Frame(image, index) for index, image in enumerate(images))
    with closing(start_method(next(frames), quad, Options(method=method))) as tracker:
        for frame in frames:
            start = time.perf_counter()
            tracker.update(frame)
            tracker.revisions()
            yield time.perf_counter() - start


def warm_up(method: str) -> None:
    """Lose a target and get it back, so that whatever a method loads on demand is loaded."""
    scene = Scene(frames=24, away=(2, 20))
    list(tracking_times(map(scene.image, range(scene.frames)), scene.quad(0), method))


def returns(visible: np.ndarray) -> list[tuple[int, int]]:
    """For each time that the target comes back: its first frame, and the frame at which it next goes."""
    gone = np.flatnonzero(visible == 0).tolist()
    stays = []
    for start, end in zip(gone, [*gone[1:], len(visible)], strict=False):
        back = np.flatnonzero(visible[start:end] >= RETURNED_SHARE)
        if back.size:
            stays.append((start + int(back[0]), end))
    return stays


def run_timed(command: Sequence[str | Path]) -> tuple[float, float]:
    """A command's wall time in seconds, and its peak resident memory in MB."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def tabulate(
    clips: list[Clip], columns: list[str], measure: Callable[[Clip], Samples], cells: Callable[[Samples], list[str]]
) -> None:
    """Print a row for each clip as it is measured, and one for each group."""
    print_header("clip", columns)
    for group, members in groupby(clips, lambda clip: clip.folder.parent):
        pooled: Samples = {}
        for clip in members:
            samples = measure(clip)
            print_row([clip.folder.name, *cells(samples)])
            for name, values in samples.items():
                pooled.setdefault(name, []).extend(values)
        print_row([f"**{group.name}**", *cells(pooled)])


def print_header(first: str, columns: list[str]) -> None:
    print_row([first, *columns])
    print_row(["---", *["---:"] * len(columns)])


def print_row(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path, help="clips, or folders to search for them")
    parser.add_argument("--method", choices=METHODS, default=Options.method, help="default: %(default)s")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS), help="the sections to run")
    parser.add_argument(
        "--peers", type=Path, help=f"a script that runs as: SCRIPT {'|'.join(PEERS)} VIDEO QUAD OUT.csv"
    )
    parser.add_argument("--memory-frames", type=int, default=10_000, metavar="N", help="default: %(default)s")
    arguments = parser.parse_args()
    labels = [path for folder in arguments.folders for path in sorted(folder.absolute().rglob("truth.txt"))]
    if not labels:
        parser.error("found no clip: each is a folder holding video.mp4, truth.txt and visible.txt")
    job = Job([Clip.read(path.parent) for path in labels], arguments.method, arguments.peers, arguments.memory_frames)

    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # As the command line does.
    print(f"planetrack {planetrack.__version__}, method {job.method}, {len(os.sched_getaffinity(0))} cores")
    for name in arguments.only:
        print(f"\n## {name}\n", flush=True)
        # A child's peak memory starts from its parent's, and freed memory would hide growth.
        section = multiprocessing.get_context("spawn").Process(target=SECTIONS[name], args=(job,))
        section.start()
        section.join()
        if section.exitcode:
            sys.exit(f"the {name} section failed")


if __name__ == "__main__":
    main()
