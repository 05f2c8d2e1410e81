"""What a second worker adds to `planetrack batch`, on this machine and on a Ray cluster on loopback. Linux only.

A clip is a folder holding video.mp4 and truth.txt, whose first line is the quad. Each setup runs the whole command on
the same list, start-up and exports included, with one thread a worker. It is held to as many cores as it has workers,
the cluster too, since even a worker of one thread decodes in a second. "free" lifts that.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from itertools import cycle, islice
from pathlib import Path

from loopback_ray import LoopbackRay

from planetrack import load_tracks

SETUPS = ("local-1", "local-2", "local-1-free", "ray-1", "ray-2")
CORES = sorted(os.sched_getaffinity(0))


def measure(setup: str, rows: list[dict[str, str]], method: str) -> tuple[float, int]:
    """Seconds and frames."""
    place, workers, *free = setup.split("-")
    os.sched_setaffinity(0, CORES if free else CORES[: int(workers)])  # What starts from here inherits it.
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "jobs.json").write_text(json.dumps(rows))
        command = [sys.executable, "-m", "planetrack", "batch", "jobs.json", "-o", "out", "--export", "nuke"]
        command += ["--method", method, "--workers", workers, "--threads", "1"]
        if place == "ray":
            cluster = stack.enter_context(closing(LoopbackRay(int(workers))))
            command = cluster.inside(*command, "--ray", cluster.address)
        start = time.perf_counter()
        subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True)
        seconds = time.perf_counter() - start
        return seconds, sum(len(load_tracks(file)[0]) for file in folder.glob("out/*.json"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clips", type=Path, nargs="+", help="folders to search for clips")
    parser.add_argument("--shots", type=int, help="take or repeat clips to make this many (default: each once)")
    parser.add_argument("--setups", nargs="+", choices=SETUPS, default=SETUPS)
    parser.add_argument("--method", default="auto")
    arguments = parser.parse_args()
    truths = [truth for folder in arguments.clips for truth in sorted(folder.resolve().rglob("truth.txt"))]
    if not truths or len(CORES) < 2:
        parser.error("it needs two cores, and at least one clip")
    rows = [
        {"shot": f"shot{number}", "footage": str(truth.parent / "video.mp4"), "quad": truth.read_text().split("\n")[0]}
        for number, truth in enumerate(islice(cycle(truths), arguments.shots or len(truths)))
    ]
    print(f"{len(rows)} shots\n\n| Setup | Seconds | Frames/s | Times one worker |\n| --- | --- | --- | --- |")
    times: dict[str, float] = {}
    for setup in arguments.setups:
        times[setup], frames = measure(setup, rows, arguments.method)
        alone = times.get(f"{setup.partition('-')[0]}-1")
        gain = f"{alone / times[setup]:.2f}" if alone else ""
        print(f"| {setup} | {times[setup]:.1f} | {frames / times[setup]:.0f} | {gain} |", flush=True)


if __name__ == "__main__":
    main()
