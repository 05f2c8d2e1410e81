"""What true keys do to a track: how many it takes to hold a clip, and whether one ever spoils a good frame."""

import argparse
import time

import numpy as np
from harness import Clip, accuracy, find_clips, print_header, print_row

import planetrack
from planetrack import Track
from planetrack.evaluate.scores import RIGHT_PX

# A frame is spoiled if its error goes from the first of these or less to over the second.
GOOD_PX, SPOILED_PX = 2.0, 4.0
MAX_KEYS = 2


def errors(track: Track, clip: Clip, frames: np.ndarray) -> np.ndarray:
    """Infinite where lost."""
    return np.nan_to_num(np.sqrt(np.square(track.corners - clip.truth)[frames].sum(2).mean(1)), nan=np.inf)


def until_held(track: Track, clip: Clip, scored: np.ndarray) -> str:
    """p@5 and wrong after each key, which goes on the middle frame of the longest wrong stretch."""
    steps = []
    while True:
        held, _, right, wrong, _ = accuracy([clip.score(track)])
        steps.append(f"{right} / {wrong}")
        bad = np.flatnonzero(errors(track, clip, scored) > RIGHT_PX)
        if held == "1 of 1" or not len(bad) or len(steps) > MAX_KEYS:
            return ", ".join(steps)
        longest = max(np.split(scored[bad], np.flatnonzero(np.diff(bad) > 1) + 1), key=len)
        frame = int(longest[len(longest) // 2])
        track = planetrack.retrack(track, add={frame: clip.truth[frame]})


def one_at_a_time(track: Track, clip: Clip, scored: np.ndarray, every: int) -> list[object]:
    good, spoiling, seconds = errors(track, clip, scored) <= GOOD_PX, [], []
    for frame in scored[every // 2 :: every].tolist():
        start = time.process_time()
        keyed = planetrack.retrack(track, add={frame: clip.truth[frame]})
        seconds.append(time.process_time() - start)
        if (good & (errors(keyed, clip, scored) > SPOILED_PX)).any():
            spoiling.append(frame)
    return [len(seconds), spoiling or "none", f"{np.median(seconds):.2f} / {max(seconds):.2f}" if seconds else ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", help="clips, or folders of them")
    parser.add_argument("--every", type=int, default=10, metavar="N", help="key every Nth scored frame (default: 10)")
    arguments = parser.parse_args()
    print_header("Clip", "p@5 / wrong, key by key", "Keys", "Those that spoil", "Processor s: median / worst")
    for clip in (clip for folder in arguments.folders for clip in find_clips(folder)):
        track, scored = planetrack.track(clip.video, clip.truth[0]), clip.labels.truth.frames[clip.labels.scored]
        cells = until_held(track, clip, scored), *one_at_a_time(track, clip, scored, arguments.every)
        print_row(clip.folder.name, *cells)


if __name__ == "__main__":
    main()
