"""How fast an insert renders, in how much memory, and how well the matte finds what covers the plane.

    python benchmarks/render.py speed [--frames 150] [--size 1920x1080] [--movie] [--keep FOLDER]
    python benchmarks/render.py matte [--seed 0] [--mask-size 448]

Both use the demo's scene and its true quads, so that the tracker plays no part.
"""

import argparse
import tempfile
from itertools import product
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from harness import cost_of, cost_of_program

from planetrack import open_render
from planetrack.demo.pictures import title_card
from planetrack.demo.scene import Scene
from planetrack.support.texts import parse_size

TARGETS: tuple[Literal["poster", "screen"], ...] = ("poster", "screen")
COVERS: tuple[Literal["hand", "board"], ...] = ("hand", "board")


def speed(arguments: argparse.Namespace, folder: Path) -> None:
    name = "{}x{}-{}".format(*arguments.size, arguments.frames)
    clip, track, card = folder / f"{name}.mp4", folder / f"{name}.json", folder / "card.png"
    if not track.exists():
        scene = Scene("screen", frames=arguments.frames, size=arguments.size)
        scene.write(clip)
        scene.true_track(clip).save(track)
    cv2.imwrite(str(card), title_card((1920, 1080))[..., ::-1])
    image = clip if arguments.movie else card
    seconds, cpu_s, peak_mb = cost_of("render", "insert", track, "--image", image, "-o", folder / "out.mp4")
    cpu_ms = 1000 * cpu_s / arguments.frames
    print(f"Whole process: {arguments.frames / seconds:.1f} frames/s, {cpu_ms:.0f} ms of CPU a frame, {peak_mb:.0f} MB")
    plain = cost_of_program(
        "ffmpeg", "-v", "error", "-y", "-i", clip, "-crf", 16, "-preset", "veryfast", folder / "b.mp4"
    )
    print(f"That is {cpu_s / plain.cpu_s:.1f} times the CPU of a plain transcode")


def matte(arguments: argparse.Namespace, folder: Path) -> None:
    print("| Scene | Covered frames | Mean IoU | Worst |\n| --- | --- | --- | --- |")
    for target, cover in product(TARGETS, COVERS):
        scene = Scene(target, frames=40, size=(1280, 720), seed=arguments.seed, covered=(2, 37), cover=cover)
        scene.write(clip := folder / f"{target}-{cover}.mp4")
        overlaps = []
        with open_render(scene.true_track(clip), "matte", mask_size=arguments.mask_size, shutter=0) as render:
            for picture, found in render.frames():
                if scene.visible(picture.frame) < 0.995:
                    truth, shown = scene.visible_mask(picture.frame), found > 0.5
                    overlaps.append((truth & shown).sum() / (truth | shown).sum())
        print(f"| {cover} over a {target} | {len(overlaps)} | {np.mean(overlaps):.3f} | {min(overlaps):.3f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=("speed", "matte"))
    parser.add_argument("--frames", type=int, default=150)
    parser.add_argument("--size", type=parse_size, default=(1920, 1080))
    parser.add_argument("--movie", action="store_true", help="insert a movie of the footage's size, not a still")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--mask-size", type=int)
    parser.add_argument("--keep", type=Path, help="a folder for the clips, so that the next run need not make them")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        (speed if arguments.measure == "speed" else matte)(arguments, folder)


if __name__ == "__main__":
    main()
