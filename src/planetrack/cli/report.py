"""Progress bars, and lines printed while a command works."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import TYPE_CHECKING

from planetrack.cli.process import is_output_read

if TYPE_CHECKING:
    from tqdm import tqdm

    from planetrack.shot.sweep import Progress


@contextmanager
def progress_bar(label: str, total: int | None) -> Iterator[Callable[[object], object]]:
    """A function to call once a frame. It shows nothing unless a terminal is watching."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    with _bar(label, total) as bar:
        yield lambda _: bar.update()


@contextmanager
def tracking_bar(visited: set[int]) -> Iterator[Callable[[Progress], object]]:
    """Likewise, for work whose total is known only once it has begun. Each frame that is tracked joins `visited`."""
    with _bar("Tracking", None) if sys.stderr.isatty() else nullcontext() as bar:

        def show(progress: Progress) -> None:
            if progress.frame is not None:
                visited.add(progress.frame)
            if bar is not None:
                if progress.done != bar.n + 1:  # What a checkpoint gave is no part of the speed.
                    bar.n = bar.last_print_n = bar.initial = progress.done - 1
                bar.total = progress.total
                bar.update()

        yield show


@contextmanager
def counting_bar(label: str, unit: str) -> Iterator[Callable[[int, int], object]]:
    """A function to call with the count done and the total. Nothing shows until it is called with work to do."""
    with ExitStack() as stack:
        bar = None

        def show(done: int, total: int) -> None:
            nonlocal bar
            if bar is None and done < total and sys.stderr.isatty():
                bar = stack.enter_context(_bar(label, total, unit, done))
            if bar is not None:
                bar.update(done - bar.n)

        yield show


def _bar(label: str, total: int | None, unit: str = "frames", done: int = 0) -> tqdm:
    from tqdm import tqdm

    return tqdm(desc=label, total=total, initial=done, unit=f" {unit}", leave=False, dynamic_ncols=True)


def print_line(line: str) -> bool:
    """Print it at once, and return whether anything still reads standard output."""
    print(line, flush=True)
    return is_output_read()
