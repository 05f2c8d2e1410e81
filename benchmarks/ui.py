"""Time the web page in headless Chromium, which must be on PATH. Prints Markdown tables.

Sections:
  viewer    the wait for a step and for a jump, and the speed of playback, once the proxies are made
  early     the wait for a jump to a frame that has no proxy yet
  tracking  the page's speed, with its live view, against the command line's
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, expect, sync_playwright

from planetrack.support.texts import parse_quad

PLANETRACK = [sys.executable, "-m", "planetrack"]
PATIENCE_MS = 600_000
# About as fast as a key can be tapped.
STEP_PAUSE_MS = 120
STEPS = 12

# Milliseconds from an input until the screen refresh that follows the frame's painting: any picture, and the exact one.
WAITS = """async ([frame, key]) => {
  const start = performance.now(), [picture, field] = ["picture", "frame"].map((id) => document.getElementById(id));
  if (key) document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  else Object.assign(field, { value: frame }).dispatchEvent(new Event("change"));
  const waits = [];
  while (waits.length < 2) {
    await new Promise(requestAnimationFrame);
    const { frame: shown, exact } = picture.dataset;
    if (shown != frame || (waits.length && exact != "true")) continue;
    await new Promise(requestAnimationFrame);
    waits.push(...Array(waits.length || exact != "true" ? 1 : 2).fill(performance.now() - start));
  }
  return waits;
}"""
STATE = "async (name) => (await import('./store.js')).state[name]"


@contextmanager
def server(movie: Path, folder: Path) -> Iterator[str]:
    command = [*PLANETRACK, "ui", str(movie), "--no-browser", "-o", str(folder / "page.json")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        try:
            yield process.stdout.readline().split()[1]
        finally:
            process.terminate()


def print_waits(waits: dict[str, list[list[float]]]) -> None:
    print("| Median / 95th percentile / worst, ms | Count | On screen | At full size |\n| --- | --- | --- | --- |")
    for move, times in waits.items():
        cells = (" / ".join(f"{each:.0f}" for each in row) for row in np.percentile(times, [50, 95, 100], axis=0).T)
        print(f"| {move} | {len(times)} | {' | '.join(cells)} |")


def targets(page: Page, count: int, start: float) -> list[int]:
    clip = page.evaluate(STATE, "clip")
    shares = np.random.default_rng(0).uniform(start, 0.9, count)
    return [round(clip["first"] + share * (clip["last"] - clip["first"])) for share in shares]


def viewer(page: Page, arguments: argparse.Namespace) -> None:
    start = time.perf_counter()
    while page.evaluate(STATE, "proxied") <= page.evaluate(STATE, "clip")["last"]:
        page.wait_for_timeout(500)
    print(f"The proxies took {time.perf_counter() - start:.0f} s more.\n")
    waits: dict[str, list[list[float]]] = {"Jump": [], "Step forwards": [], "Step back": []}
    for turn, frame in enumerate(targets(page, arguments.jumps, 0.1)):
        waits["Jump"].append(page.evaluate(WAITS, [frame, None]))
        move, key, step = ("Step back", "ArrowLeft", -1) if turn % 2 else ("Step forwards", "ArrowRight", 1)
        for count in range(1, STEPS + 1):
            page.wait_for_timeout(STEP_PAUSE_MS)
            waits[move].append(page.evaluate(WAITS, [frame + step * count, key]))
    print_waits(waits)
    page.keyboard.press(" ")
    first, start = page.evaluate(STATE, "frame"), time.perf_counter()
    page.wait_for_timeout(2000)
    print(f"\nPlayback: {(page.evaluate(STATE, 'frame') - first) / (time.perf_counter() - start):.1f} frames/s")


def early(page: Page, arguments: argparse.Namespace) -> None:
    print_waits({"Jump, no proxy": [page.evaluate(WAITS, [at, None]) for at in targets(page, arguments.jumps, 0.3)]})


def tracking(page: Page, arguments: argparse.Namespace) -> None:
    corners = np.reshape(arguments.quad, (4, 2)).tolist()
    order = json.dumps({"frame": 0, "points": corners})
    page.evaluate(f"async () => (await import('./actions.js')).edit('add', {order})")
    page.evaluate(f"async () => (await import('./actions.js')).setRange(1, {arguments.frames - 1})")
    page.click("#track")
    expect(page.locator("#track")).to_have_text("Track again", timeout=PATIENCE_MS)
    print(f"Page: {page.evaluate(STATE, 'job')['rate']:.1f} frames/s")


def command_line(arguments: argparse.Namespace, folder: Path) -> None:
    command = [*PLANETRACK, "track", str(arguments.movie), f"--quad={','.join(map(str, arguments.quad))}"]
    command += ["--range", f"0-{arguments.frames - 1}", "-o", str(folder / "command.json")]
    summary = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    print(f"Command line: {re.findall(r'[0-9.]+ frames/s', summary)[0]}")


def main() -> None:
    sections = {section.__name__: section for section in (viewer, early, tracking)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("section", choices=sections)
    parser.add_argument("movie", type=Path)
    parser.add_argument("--quad", type=parse_quad, help="the target in the first frame, for tracking")
    parser.add_argument("--frames", type=int, default=250, help="how many to track (default: %(default)s)")
    parser.add_argument("--jumps", type=int, default=8, help="how many to time (default: %(default)s)")
    parser.add_argument("--url", help="use this running server of the movie, whose proxies may be made already")
    arguments = parser.parse_args()
    if arguments.section == "tracking" and arguments.quad is None:
        parser.error("tracking needs --quad")
    with tempfile.TemporaryDirectory() as folder:
        serving = nullcontext(arguments.url) if arguments.url else server(arguments.movie, Path(folder))
        with sync_playwright() as playwright, serving as url:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            page.goto(url)
            page.locator("#picture[data-exact=true]").wait_for(timeout=PATIENCE_MS)
            sections[arguments.section](page, arguments)
        if arguments.section == "tracking":
            command_line(arguments, Path(folder))


if __name__ == "__main__":
    main()
