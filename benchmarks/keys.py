"""What true keys do to a track: whether one ever spoils a good frame, and how many it takes to hold a clip.

    python benchmarks/keys.py CLIP... [--frames N] [--every 10] [--cache FOLDER]

A clip is a folder with `video.mp4`, `truth.txt` and `visible.txt`. Times are processor time.
"""

import argparse
import time
from pathlib import Path

import numpy as np

import planetrack
from planetrack import Footage, Status, Track

GOOD_PX, SPOILED_PX, RIGHT_PX = 2.0, 4.0, 5.0
MAX_KEYS = 2


def errors(track: Track, truth: np.ndarray) -> np.ndarray:
    """Infinite where lost, and NaN where there is no label."""
    distances = np.sqrt(np.square(track.corners - truth).sum(2).mean(1))
    return np.where(np.isnan(truth).any((1, 2)), np.nan, np.nan_to_num(distances, nan=np.inf))


def scores(track: Track, truth: np.ndarray, scored: np.ndarray) -> tuple[float, float]:
    """Per cent of the scored frames within 5 px, and of the labelled tracked frames that are not."""
    error, tracked = errors(track, truth), np.array([result.status is Status.TRACKED for result in track])
    claimed = error[tracked & ~np.isnan(error)]
    return 100 * float(np.mean(error[scored] <= RIGHT_PX)), 100 * float(np.mean(claimed > RIGHT_PX))


def one_at_a_time(track: Track, clip: Footage, truth: np.ndarray, frames: list[int]) -> str:
    good, spoiled, seconds, tracking = errors(track, truth) <= GOOD_PX, {}, [], 0
    for frame in frames:
        start, visits = time.process_time(), list[object]()
        keyed = planetrack.retrack(track, add={frame: truth[frame]}, footage=clip, progress=visits.append)
        seconds.append(time.process_time() - start)
        tracking += bool(visits)
        if count := int(np.sum(good & (errors(keyed, truth) > SPOILED_PX))):
            spoiled[frame] = count
    times = f"{np.median(seconds):.2f} s at the median, {max(seconds):.2f} at most"
    return f"{len(frames)} keys, {tracking} tracked from, {times}; frames spoiled by key: {spoiled or 'none'}"


def until_held(track: Track, clip: Footage, truth: np.ndarray, scored: np.ndarray) -> str:
    """Each key goes on the middle frame of the longest wrong stretch."""
    steps = []
    for count in range(MAX_KEYS + 1):
        right, wrong = scores(track, truth, scored)
        steps.append(f"{right:.0f} / {wrong:.0f}")
        if (right >= 95 and wrong <= 2) or count == MAX_KEYS:
            break
        frames = np.flatnonzero(scored)
        bad = errors(track, truth)[frames] > RIGHT_PX
        if not bad.any():
            break
        longest = max(np.split(frames[bad], np.flatnonzero(np.diff(np.flatnonzero(bad)) > 1) + 1), key=len)
        frame = int(longest[len(longest) // 2])
        track = planetrack.retrack(track, add={frame: truth[frame]}, footage=clip)
    return f"p@5 / wrong, key by key: {', '.join(steps)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clips", nargs="+", type=Path)
    parser.add_argument("--frames", type=int, help="use only this many from the start of each")
    parser.add_argument("--every", type=int, default=10, help="frames from one key to the next; 0 to try none")
    parser.add_argument("--cache", type=Path, help="where to keep the tracks without keys, for the next run")
    arguments = parser.parse_args()
    for folder in arguments.clips:
        truth = np.loadtxt(folder / "truth.txt").reshape(-1, 4, 2)[: arguments.frames]
        scored = (np.loadtxt(folder / "visible.txt")[: len(truth)] >= 0.5) & np.isfinite(truth).all((1, 2))
        scored[0] = False
        saved = arguments.cache and arguments.cache / f"{folder.name}-{len(truth)}.json"
        with Footage(folder / "video.mp4") as clip:
            if saved and saved.exists():
                track = Track.load(saved)
            else:
                track = planetrack.track(clip, truth[0], frames=(0, len(truth) - 1))
                if saved:
                    track.save(saved)
            print(f"{folder.name}: {until_held(track, clip, truth, scored)}", flush=True)
            if frames := [int(at) for at in np.flatnonzero(scored) if arguments.every and at % arguments.every == 0]:
                print(f"{folder.name}: {one_at_a_time(track, clip, truth, frames)}", flush=True)


if __name__ == "__main__":
    main()
