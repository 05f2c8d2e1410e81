"""Time every feature that speed.py leaves out: through the library, the command line and the web page.

It runs on a small and a large generated clip, or on clips of your own whose target stays in view. The library's and
the page's times are of a warm process, and the command's are of a whole one. The page needs `chromium` on PATH.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from harness import PLANETRACK, Clip, converted, cost_of, find_clips, made_clip, numbers, print_header, print_row
from playwright.sync_api import Page, sync_playwright

import planetrack
from planetrack import Footage, Plane
from planetrack.demo.film import rectangle
from planetrack.demo.pictures import title_card
from planetrack.demo.scene import Scene
from planetrack.export.hosts import HOSTS
from planetrack.geometry.homography import homography_between
from planetrack.render.options import KINDS

GENERATED = {"small": (30, (640, 360)), "large": (60, (1920, 1080))}
L_SHAPE = np.array([[0, 0], [1, 0], [1, 0.6], [0.6, 0.6], [0.6, 1], [0, 1]])
PICTURE_SIZE = (640, 360)
# By name, a copy's file and FFmpeg's options for it.
FORMATS = {
    "HEVC 10-bit": ("copy.mp4", "-c:v libx265 -preset ultrafast -pix_fmt yuv420p10le -x265-params log-level=none"),
    "ProRes 422 HQ": ("copy.mov", "-c:v prores_aw -profile:v 3"),
    "JPEG": ("%04d.jpg", "-q:v 2"),
    "PNG": ("%04d.png", "-compression_level 1"),
    "DPX 10-bit": ("%04d.dpx", "-pix_fmt gbrp10le"),
    "EXR half": ("%04d.exr", "-format half -compression zip16"),
}
OUTPUTS = {"stmap": "out.####.exr", "plot": "out.png"}
# Each of these scripts ends once the page shows the outcome.
POST = """async ([route, body]) => {
  const { call, request } = await import("./api.js");
  await (await request(route, body)).blob();
  for (let job; ["running", "stopping"].includes((job = (await call("status")).job)?.state) || job?.error; ) {
    if (job.error) throw new Error(job.error);
    await new Promise((done) => setTimeout(done, 20));
  }
}"""
SHOW_FRAME = """async (frame) => {
  Object.assign(document.getElementById("frame"), { value: frame }).dispatchEvent(new Event("change"));
  const shown = `#picture[data-frame="${frame}"][data-exact=true]`;
  while (!document.querySelector(shown)) await new Promise(requestAnimationFrame);
}"""


@dataclass(frozen=True)
class Feature:
    name: str
    library: Callable[[], object] | None = None
    command: tuple[object, ...] = ()
    page: Callable[[Page], object] | None = None


def posting(route: str, **body: Any) -> Callable[[Page], object]:
    return lambda page: page.evaluate(POST, [route, body])


def showing(frame: int) -> Callable[[Page], object]:
    return lambda page: page.evaluate(SHOW_FRAME, frame)


def tracking(clip: Clip, work: Path) -> Iterator[Feature]:
    video, truth, last, output = clip.video, clip.truth, clip.labels.length - 1, ("-o", work / "other.csv")
    labelled = clip.labels.truth.frames.tolist()
    middle, end, quad = labelled[len(labelled) // 2], labelled[-1], ("--quad", numbers(truth[0]))
    first, key = clip.images(1)[0], truth[middle] + 3

    def variant(name: str, *flags: object, **details: Any) -> Feature:
        call = partial(planetrack.track, video, truth[0], **details)
        return Feature(f"track, {name}", call, ("track", video, *quad, *flags, *output))

    def in_page(page: Page) -> None:
        posting("add", frame=0, points=truth[0].tolist())(page)
        posting("track", plane="plane1")(page)

    yield Feature("track", partial(planetrack.track, video, truth[0]), ("track", video, *quad, *output), in_page)
    yield Feature("show the last frame", page=showing(last))
    yield Feature("step back", page=showing(last - 1))
    yield variant("causal", "--mode", "causal", mode="causal")
    yield variant("affine", "--motion", "affine", motion="affine")
    yield variant("region", "--region", numbers(clip.on_target(L_SHAPE)), region=clip.on_target(L_SHAPE))
    holdout = np.zeros(first.shape[:2], np.uint8)
    holdout[:, 9 * first.shape[1] // 20 : first.shape[1] // 2] = 255
    cv2.imwrite(str(matte := work / "holdout.png"), holdout)
    yield variant("holdout", "--holdout", matte, holdout=matte)
    height, width = first.shape[:2]
    storage = cv2.FileStorage(str(lens := work / "lens.yaml"), cv2.FILE_STORAGE_WRITE)
    storage.write("camera_matrix", np.array([[0.85 * width, 0, width / 2], [0, 0.85 * width, height / 2], [0, 0, 1]]))
    storage.write("distortion_coefficients", np.array([-0.01, 0, 0, 0, 0]))
    storage.release()
    yield variant("lens and pose", "--lens", lens, "--plane-size", "16x9", lens=lens, plane_size=(16, 9))
    backwards = ("track", video, "--quad", numbers(truth[end]), "--frame", end, *output)
    yield Feature("track, backwards", partial(planetrack.track, video, truth[end], frame=end), backwards)
    front = cv2.warpPerspective(first, homography_between(truth[0], rectangle(0, 0, *PICTURE_SIZE)), PICTURE_SIZE)
    cv2.imwrite(str(picture := work / "target.png"), front[..., ::-1])
    by_picture = partial(planetrack.track_planes, video, [Plane(picture=picture)])
    yield Feature("track, by a picture", by_picture, ("track", video, "--picture", picture, *output))
    yield Feature(
        "correct with a key",
        lambda: planetrack.retrack(planetrack.Track.load(work / "track.json"), add={middle: key}),
        ("track", work / "track.json", "--key", f"{middle}:{numbers(key)}", *output),
        posting("key", plane="plane1", frame=middle, points=key.tolist()),
    )


def delivering(clip: Clip, work: Path) -> Iterator[Feature]:
    track, card = planetrack.Track.load(saved := work / "track.json"), work / "card.png"
    cv2.imwrite(str(card), title_card((1280, 720))[..., ::-1])

    def export(host: str, path: Path) -> None:
        planetrack.export_track(track, host).save(path)

    for name, host in HOSTS.items():
        path = work / f"{name}{host.suffix}"
        order = posting("export", plane="plane1", output=str(path), write=True, replace=True, settings={"to": name})
        yield Feature(
            f"export, {name}", partial(export, name, path), ("export", saved, "--to", name, "-o", path), order
        )
    export("nuke", pin := work / "pin.nk")
    command = ("import", pin, "--footage", clip.video, "-o", work / "imported.json")
    yield Feature("import", partial(planetrack.import_tracks, pin, clip.video), command)
    yield Feature("choose an insert", page=posting("insert", path=str(card)))
    preview = partial(planetrack.preview_frame, track, "insert", 1, image=card)
    yield Feature("composite one frame", preview, page=posting("composite", plane="plane1", frame=1))
    yield Feature("composite the next", page=posting("composite", plane="plane1", frame=2))
    for kind in KINDS:
        path = work / OUTPUTS.get(kind, "out.mp4")
        image: dict[str, Any] = {"image": card} if kind == "insert" else {}
        yield Feature(
            f"render, {kind}",
            partial(planetrack.render_track, track, kind, path, **image),
            ("render", kind, saved, *(("--image", card) if image else ()), "-o", path),
            posting("render", plane="plane1", kind=kind, output=str(path), write=True, replace=True),
        )


def reading(clip: Clip, work: Path) -> Iterator[Feature]:
    def read(path: Path, backwards: bool = False) -> int:
        with Footage(path) as footage:
            return sum(picture.image is not None for picture in footage.frames(backwards=backwards))

    yield Feature("info", command=("info", clip.video))
    yield Feature("read, H.264", partial(read, clip.video))
    yield Feature("read, H.264 backwards", partial(read, clip.video, backwards=True))
    for name, (file, options) in FORMATS.items():
        (folder := work / name).mkdir()
        yield Feature(f"read, {name}", partial(read, converted(clip.video, folder / file, *options.split())))


def many(clip: Clip, work: Path) -> Iterator[Feature]:
    rows = [{"shot": f"shot{at}", "footage": str(clip.video), "quad": numbers(clip.truth[0])} for at in range(2)]
    (shots := work / "shots.json").write_text(json.dumps(rows))
    batch = partial(planetrack.run_batch, shots, work / "batch", redo=True)
    yield Feature("batch of two", batch, ("batch", shots, "--redo", "-o", work / "batch"))
    evaluate = partial(planetrack.evaluate_dataset, clip.folder, work / "eval", resume=False)
    yield Feature("eval", evaluate, ("eval", clip.folder, "--no-resume", "-o", work / "eval"))


GROUPS = {group.__name__: group for group in (tracking, delivering, reading, many)}


@contextmanager
def open_page(clip: Clip, track_file: Path) -> Iterator[Page]:
    command = [*PLANETRACK, "ui", str(clip.video), "--no-browser", "-o", str(track_file)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as playwright:
        try:
            assert server.stdout is not None
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            page.goto(server.stdout.readline().split()[1])
            page.locator("#picture[data-exact=true]").wait_for()
            yield page
        finally:
            server.terminate()


def seconds(work: Callable[[], object] | None) -> str:
    if work is None:
        return ""
    start = time.perf_counter()
    work()
    return f"{time.perf_counter() - start:.2f}"


def measure(clip: Clip, groups: list[str], work: Path, *, warm_up: bool) -> None:
    """With `warm_up`, each library call is made once before it is timed, which compiles and loads what it needs."""
    track = planetrack.track(clip.video, clip.truth[0])
    track.save(work / "track.json")
    title = "{}: {} frames of {} x {}".format(clip.folder.name, len(track), *track.footage.size)
    print_header(title, "Library, s", "Command, s", "Page, s", "Command's peak MB")
    if "tracking" not in groups:  # The page would otherwise have no track to deliver.
        track.save(work / "page.json")
    with open_page(clip, work / "page.json") as page:
        for feature in (each for name, group in GROUPS.items() if name in groups for each in group(clip, work)):
            if warm_up:
                seconds(feature.library)
            library, cost = seconds(feature.library), cost_of(*feature.command) if feature.command else None
            in_page = seconds(partial(feature.page, page) if feature.page else None)
            wall, peak = (f"{cost.wall_s:.2f}", f"{cost.peak_mb:.0f}") if cost else ("", "")
            print_row(feature.name, library, wall, in_page, peak)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clips", nargs="*", default=list(GENERATED), help="small, large or folders (default: both)")
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=list(GROUPS), help="default: all")
    arguments = parser.parse_args()
    for name in arguments.clips:
        began = time.perf_counter()
        with tempfile.TemporaryDirectory() as scratch:
            if name in GENERATED:
                frames, size = GENERATED[name]
                clip = made_clip(Path(scratch, name), Scene("poster", frames=frames, size=size))
            else:
                clip = find_clips(name)[0]
            measure(clip, arguments.only, Path(scratch), warm_up=name == arguments.clips[0])
        print(f"\n({name} took {time.perf_counter() - began:.0f} s)", file=sys.stderr)


if __name__ == "__main__":
    main()
