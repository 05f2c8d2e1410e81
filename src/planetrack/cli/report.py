"""What the commands show: progress while they work, and a summary at the end."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from planetrack.ranges import describe_ranges
from planetrack.shot.track import Track
from planetrack.trackers.base import Status


@contextmanager
def progress_bar(label: str, total: int | None) -> Iterator[Callable[[object], object]]:
    """A function to call once a frame. It shows nothing unless a terminal is watching."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from tqdm import tqdm

    with tqdm(desc=label, total=total, unit=" frames", leave=False, dynamic_ncols=True) as bar:
        yield lambda _: bar.update()


def print_summary(track: Track, seconds: float) -> None:
    counts = ", ".join(f"{track.count(status)} {status}" for status in Status)
    print(f"{len(track)} frames in {seconds:.1f} s ({len(track) / seconds:.1f} frames/s): {counts}")
    if lost := track.lost_ranges:
        print(f"Lost: {describe_ranges(lost)}")
