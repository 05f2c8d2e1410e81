"""Measure planetrack's speed, latency and memory beside the OpenCV peers, in one run. Prints Markdown tables.

A clip is a folder that holds video.mp4, truth.txt and visible.txt, as `planetrack eval` reads it. Any input that is
not given is generated. Times are wall-clock, so use an idle machine.

Rows:
  start    a whole process on --clip with an empty Numba cache, and again; and --help
  clips    every clip of --clips as a whole process, by the default method and by `lk`
  one      --clip as a whole process, by the default method, `lk` and `ecc`
  woftsam  the same by `woftsam`
  planes   four planes against one on --clip, in a warm process
  4k       --clip scaled to 4K against 720p, in a warm process
  inserts  a default insert on --fingers, and a still and a movie on --clear, against FFmpeg's plain transcode
  latency  each update in `live` mode at 30 frames/s, on --clip and on a 720p shot whose target leaves and returns
  live     the accuracy of `causal` mode on --clips, and of `live` mode with idle and with busy cores
  memory   a whole process on a 720p pan along a wall that never repeats
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import av
import cv2
import numpy as np
from harness import (
    ACCURACY,
    FFMPEG,
    PLANETRACK,
    Clip,
    accuracy,
    converted,
    cost_of,
    cost_of_program,
    find_clips,
    made_clip,
    numbers,
    print_header,
    print_row,
)

import planetrack
from planetrack import Plane, Result, Status
from planetrack.demo.film import RATE, project, rectangle, scaling, write_video
from planetrack.demo.photos import Photos
from planetrack.demo.pictures import collage, title_card
from planetrack.demo.scene import Scene
from planetrack.demo.walls import FAMILIES, wall_shot
from planetrack.evaluate.layouts import CLIP_RULES
from planetrack.evaluate.result_files import read_results
from planetrack.evaluate.scores import Score
from planetrack.support.cores import usable_cores

PEERS = Path(__file__).with_name("peers.py")
HD, FULL_HD = (1280, 720), (1920, 1080)
TRANSCODE = ("-crf", 16, "-preset", "veryfast")
# A clip shorter than this is mostly start-up, so it is left out of the slowest.
LONG_CLIP_FRAMES = 100
SCALED_FRAMES = 120
PAN_PX_PER_FRAME = 5
PAN_QUAD = rectangle(700, 210, 400, 300)
MEMORY_SAMPLES = 5


@dataclass
class Inputs:
    """What the rows read. Generated files are made when they are first needed, and kept in `work`."""

    arguments: argparse.Namespace
    work: Path

    @cached_property
    def clips(self) -> list[Clip]:
        if self.arguments.clips:
            return find_clips(self.arguments.clips)[:: self.arguments.every]
        kinds = [kind for family in FAMILIES.values() for kind in family][:: self.arguments.every]
        return [made_clip(self.work / kind, wall_shot(kind, Photos(), 1)) for kind in kinds]

    @cached_property
    def clip(self) -> Clip:
        return self._clip(self.arguments.clip, "poster", Scene("poster", frames=250, size=HD))

    @cached_property
    def fingers(self) -> Clip:
        return self._clip(self.arguments.fingers, "covered", Scene(frames=150, size=HD, covered=(5, 145)))

    @cached_property
    def clear(self) -> Clip:
        return self._clip(self.arguments.clear, "clear", Scene(frames=150, size=FULL_HD))

    @cached_property
    def returning(self) -> Clip:
        return self._clip(None, "returning", Scene("poster", frames=120, size=HD, away=(10, 100)))

    @cached_property
    def scaled(self) -> dict[int, tuple[Path, np.ndarray]]:
        """By height, the start of `clip` at that size, and its first quad."""
        height, width = self.clip.images(1)[0].shape[:2]
        copies = {}
        for lines in (720, 2160):
            size = 2 * round(width * lines / height / 2), lines
            options = ("-frames:v", SCALED_FRAMES, "-s", "{}x{}".format(*size), "-crf", 20, "-preset", "veryfast")
            video = converted(self.clip.video, self.work / f"{self.clip.folder.name}-{lines}.mp4", *options)
            scale = np.divide(size, (width, height))
            copies[lines] = video, project(scaling(scale, (scale - 1) / 2), self.clip.truth[0])
        return copies

    @cached_property
    def pan(self) -> Path:
        if not (path := self.work / f"pan-{self.arguments.memory_frames}.mp4").exists():
            write_video(path, islice(endless_pan(), self.arguments.memory_frames), 23, "ultrafast")
        return path

    def _clip(self, given: Path | None, name: str, scene: Scene) -> Clip:
        return find_clips(given)[0] if given else made_clip(self.work / name, scene)


def endless_pan() -> Iterator[np.ndarray]:
    rng = np.random.default_rng(0)
    ahead = collage(rng, HD)
    while True:
        wall = np.hstack([ahead, ahead := collage(rng, HD)])
        yield from (wall[:, left : left + HD[0]].copy() for left in range(0, HD[0], PAN_PX_PER_FRAME))


def run_whole(inputs: Inputs, clip: Clip, tracker: str, *, limit_s: float = 0) -> tuple[float, Score | None]:
    """One of our methods or a peer, as a process: its seconds, and its score if it ended within the limit."""
    (folder := inputs.work / "results" / tracker).mkdir(parents=True, exist_ok=True)
    table, quad = folder / f"{clip.folder.name}.csv", numbers(clip.truth[0])
    if tracker in ("lk", "ecc"):
        cost = cost_of_program(sys.executable, PEERS, "--", tracker, clip.video, quad, table)
    else:
        # A run that is stopped must leave no checkpoint for the next to carry on from.
        options = ["--method", tracker, *["--no-resume"] * bool(limit_s)]
        cost = cost_of("track", clip.video, "--quad", quad, *options, "-o", table, limit_s=limit_s)
    return cost.wall_s, clip.score(read_results(table, CLIP_RULES)) if np.isfinite(cost.wall_s) else None


def compare(inputs: Inputs, title: str, clips: list[Clip], ours: str, *peers: str, limit_s: float = 0) -> None:
    """The trackers take each clip in turn, so that a change in the machine's load meets them all."""
    runs = [{name: run_whole(inputs, clip, name, limit_s=limit_s) for name in (ours, *peers)} for clip in clips]
    frames = np.array([clip.labels.length for clip in clips])
    seconds = {name: np.array([run[name][0] for run in runs]) for name in runs[0]}
    fastest_peer_s = min((seconds[name].sum() for name in peers), default=np.nan)
    print_header(title, "Frames/s", "Times the fastest peer", "Slowest long clips, frames/s", *ACCURACY)
    for name, times in seconds.items():
        speeds = zip(frames / times, (clip.folder.name for clip in clips), frames, strict=True)
        slowest = [f"{clip} {speed:.0f}" for speed, clip, length in sorted(speeds) if length >= LONG_CLIP_FRAMES][:3]
        scores = [score for run in runs if (score := run[name][1])]
        if not scores:
            print_row(name, f"stopped after {limit_s:g} s")
            continue
        ratio = f"{fastest_peer_s / times.sum():.2f}" if peers else ""
        print_row(name, f"{frames.sum() / times.sum():.1f}", ratio, ", ".join(slowest), *accuracy(scores))


def start(inputs: Inputs) -> None:
    print_header(f"Start-up, on {inputs.clip.folder.name}", "Seconds")
    with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
        for name in ("The first run, which compiles", "The second run"):
            print_row(name, f"{run_whole(inputs, inputs.clip, 'auto')[0]:.2f}")
    print_row("--help", f"{cost_of('--help').wall_s:.2f}")


def clips(inputs: Inputs) -> None:
    compare(inputs, f"{len(inputs.clips)} clips, whole process", inputs.clips, "auto", "lk")


def one(inputs: Inputs) -> None:
    compare(inputs, f"{inputs.clip.folder.name}, whole process", [inputs.clip], "auto", "lk", "ecc")


def woftsam(inputs: Inputs) -> None:
    title, quad = f"{inputs.clip.folder.name}, whole process", inputs.clip.truth[0]
    planetrack.track(inputs.clip.video, quad, method="woft", frames=(0, 2))  # This compiles its loops.
    compare(inputs, title, [inputs.clip], "woftsam", limit_s=inputs.arguments.limit)


def timed(work: Callable[[], object]) -> np.ndarray:
    """Wall-clock and processor seconds."""
    before = time.perf_counter(), time.process_time()
    work()
    return np.subtract((time.perf_counter(), time.process_time()), before)


def compare_in_process(title: str, cases: dict[str, tuple[Path, list[np.ndarray]]]) -> None:
    """Each case is a video and its quads. Ratios are to the first."""

    def decode(video: Path) -> None:
        with av.open(video) as container:
            for _ in container.decode(video=0):
                pass

    def costs(video: Path, quads: list[np.ndarray]) -> np.ndarray:
        planes = [Plane(quad, name=f"plane{index}") for index, quad in enumerate(quads)]
        planetrack.track_planes(video, planes, frames=(0, 2))  # This loads any loops that only this case uses.
        return timed(lambda: planetrack.track_planes(video, planes)) - (0, timed(lambda: decode(video))[1])

    print_header(title, "Seconds, with decoding", "Ratio", "Processor seconds, less decoding", "Ratio")
    rows = {name: costs(*case) for name, case in cases.items()}
    for name, row in rows.items():
        print_row(name, *(f"{figure:.2f}" for figure in np.column_stack([row, row / next(iter(rows.values()))]).flat))


def planes(inputs: Inputs) -> None:
    video, quads = inputs.clip.video, inputs.clip.four_quads()
    compare_in_process(f"Planes on {inputs.clip.folder.name}", {"One": (video, quads[:1]), "Four": (video, quads)})


def four_k(inputs: Inputs) -> None:
    cases = {f"{lines}p": (video, [quad]) for lines, (video, quad) in inputs.scaled.items()}
    compare_in_process(f"The start of {inputs.clip.folder.name}, scaled", cases)


def inserts(inputs: Inputs) -> None:
    card, output, limit_s = inputs.work / "card.png", inputs.work / "output.mp4", inputs.arguments.limit
    cv2.imwrite(str(card), title_card(FULL_HD)[..., ::-1])
    print_header("Default insert, whole process", "Frames/s", "Transcode, frames/s", "Times the transcode", "Peak MB")
    for clip, images in ((inputs.clear, [card, inputs.clear.video]), (inputs.fingers, [card])):
        track = inputs.work / "track.json"
        planetrack.save_tracks([planetrack.track(clip.video, clip.truth[0])], track, backup=False)
        plain_s, frames = cost_of_program(*FFMPEG, "-i", clip.video, *TRANSCODE, output).wall_s, clip.labels.length
        cost_of("render", "insert", track, "--image", card, "--range", "0-1", "-o", output)  # This compiles its loops.
        for image in images:
            wall_s, _, peak_mb = cost_of("render", "insert", track, "--image", image, "-o", output, limit_s=limit_s)
            name = f"A {'still' if image == card else 'movie'} on {clip.folder.name}"
            ratio = f"{wall_s / plain_s:.1f}" if np.isfinite(wall_s) else f"over {limit_s / plain_s:.1f}"
            speed = f"{frames / wall_s:.1f}" if np.isfinite(wall_s) else f"under {frames / limit_s:.1f}"
            print_row(name, speed, f"{frames / plain_s:.1f}", ratio, f"{peak_mb:.0f}")


def feed(images: list[np.ndarray], quad: np.ndarray, mode: str, *, paced: bool) -> tuple[list[Result], np.ndarray]:
    """Each frame's result, and the milliseconds of each update.

    Frames come at RATE if `paced`. Otherwise that holds only in `live` mode and while the target is not tracked, which
    is when the search runs in the background. Other frames come at once, which gives the tracker less time, not more.
    """
    with planetrack.Tracker(images[0], quad, mode=mode, time=0.0) as tracker:
        results, milliseconds, arrived = [tracker.result], [], time.perf_counter()
        for index, image in enumerate(images[1:], 1):
            if paced or (mode == "live" and tracker.result.status is not Status.TRACKED):
                time.sleep(max(0, arrived + 1 / RATE - time.perf_counter()))
            arrived = time.perf_counter()
            results.append(tracker.update(image, index / RATE))
            milliseconds.append(1000 * (time.perf_counter() - arrived))
    return results, np.array(milliseconds)


def latency(inputs: Inputs) -> None:
    print_header("An update in live mode", "Median, ms", "99th percentile", "Worst", *ACCURACY)
    for clip in (inputs.clip, inputs.returning):
        images = clip.images()
        feed(images[:10], clip.truth[0], "live", paced=False)
        results, milliseconds = feed(images, clip.truth[0], "live", paced=True)
        name = "{}, {} x {}".format(clip.folder.name, *images[0].shape[1::-1])
        times = (f"{each:.1f}" for each in np.percentile(milliseconds, (50, 99, 100)))
        print_row(name, *times, *accuracy([clip.score(results)]))


@contextmanager
def spinning(processes: int) -> Iterator[None]:
    with ExitStack() as stack:
        for _ in range(processes):
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-Sc", "while True: pass"])).kill)
        yield


def live(inputs: Inputs) -> None:
    cases = {"causal": ("causal", 0), "live, idle": ("live", 0), "live, every core busy": ("live", usable_cores())}
    scores: dict[str, list[Score]] = {name: [] for name in cases}
    for clip in inputs.clips:
        images = clip.images(inputs.arguments.live_frames)
        for name, (mode, spinners) in cases.items():
            with spinning(spinners):
                scores[name].append(clip.score(feed(images, clip.truth[0], mode, paced=False)[0]))
    cut = f", up to {inputs.arguments.live_frames} frames of each" if inputs.arguments.live_frames else ""
    print_header(f"{len(inputs.clips)} clips{cut}", *ACCURACY)
    for name, own in scores.items():
        print_row(name, *accuracy(own))


def memory(inputs: Inputs) -> None:
    command = [*PLANETRACK, "track", inputs.pan, "--quad", numbers(PAN_QUAD), "-o", inputs.work / "pan.csv"]
    samples, began = [], time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as child:
        while child.poll() is None:
            status = Path(f"/proc/{child.pid}/status").read_text().split()
            if "VmRSS:" in status:  # A process that has just ended has none.
                samples.append([int(status[status.index(name) + 1]) * 1024 / 1e6 for name in ("VmRSS:", "VmHWM:")])
            time.sleep(0.05)
    if child.returncode:
        raise RuntimeError("tracking the pan failed")
    frames, (resident, peak) = inputs.arguments.memory_frames, np.transpose(samples)
    parts = ", ".join(f"{np.median(part):.0f}" for part in np.array_split(resident, MEMORY_SAMPLES))
    print_header("An endless pan at 720p", "Frames/s", "Peak MB", "Median MB in each fifth of the run")
    print_row(f"{frames} frames", f"{frames / (time.perf_counter() - began):.0f}", f"{peak.max():.0f}", parts)


ROWS = {row.__name__: row for row in (start, clips, one, woftsam, planes)} | {"4k": four_k}
ROWS |= {row.__name__: row for row in (inserts, latency, live, memory)}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--only", nargs="+", choices=ROWS, default=list(ROWS), metavar="ROW", help="default: all")
    add("--clips", type=Path, metavar="FOLDER", help="a folder of clips")
    add("--clip", type=Path, help="a 720p clip of a textured target")
    add("--fingers", type=Path, metavar="CLIP", help="a clip of a screen behind fingers")
    add("--clear", type=Path, metavar="CLIP", help="a 1080p clip with nothing in front of the target")
    add("--work", type=Path, metavar="FOLDER", help="keep the generated inputs for the next run, and the results")
    add("--every", type=int, default=1, metavar="N", help="take only every Nth of --clips")
    add("--live-frames", type=int, metavar="N", help="score live mode on only the first N frames of each clip")
    add("--memory-frames", type=int, default=10_000, metavar="N", help="default: %(default)s")
    add("--limit", type=float, default=120, metavar="SECONDS", help="for an insert or woftsam (default: %(default)s)")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    print(f"planetrack {planetrack.__version__}, {usable_cores()} cores")
    with tempfile.TemporaryDirectory() as scratch:
        inputs, failed = Inputs(arguments, arguments.work or Path(scratch)), []
        inputs.work.mkdir(parents=True, exist_ok=True)
        # Compile and load the loops, with those of the search, so that no row but `start` waits for them.
        warm_up = made_clip(inputs.work / "warm-up", Scene("poster", frames=24, away=(2, 20)))
        planetrack.track(warm_up.video, warm_up.truth[0])
        for name in arguments.only:
            began = time.perf_counter()
            try:
                ROWS[name](inputs)
            except Exception:  # The other rows are still worth having.
                traceback.print_exc()
                failed.append(name)
            print(f"\n({name} took {time.perf_counter() - began:.0f} s)", file=sys.stderr)
    if failed:
        sys.exit(f"these rows failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
