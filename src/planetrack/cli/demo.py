"""`planetrack demo`."""

from __future__ import annotations

import logging
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import planetrack
from planetrack.cli.arguments import add_options, chosen_options
from planetrack.cli.render import render_to_file
from planetrack.cli.track import track_to_files
from planetrack.support.errors import ModelError
from planetrack.support.options import Options
from planetrack.support.outputs import make_folder

if TYPE_CHECKING:
    from planetrack.demo.scene import Scene

log = logging.getLogger(__name__)

CARD_SIZE = (1280, 720)
# With less than this share of the target showing, there is no fair answer to score.
MIN_VISIBLE = 0.5


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("planetrack-demo"),
        metavar="FOLDER",
        help="where the clip, its track and the preview go (default: %(default)s)",
    )
    add_options(parser)


def demo_scene() -> Scene:
    from planetrack.demo.scene import Scene

    return Scene("screen", frames=180, size=(960, 540), covered=(20, 80), away=(82, 162))


def run(arguments: Namespace) -> None:
    from planetrack.demo.pictures import title_card
    from planetrack.networks.devices import check_device
    from planetrack.render.writers.images import write_png

    options, folder = asdict(Options(**chosen_options(arguments))), arguments.output
    check_device(options["device"])
    make_folder(folder)
    clip = folder / "demo-clip.mp4"
    print(f"Making {clip}: a screen that plays, is covered, leaves and returns", flush=True)
    scene = demo_scene()
    scene.write(clip)

    quad = scene.quad(0).round(2)
    print(f"Tracking with {options['method']} from --quad {','.join(f'{value:g}' for value in quad.flat)}", flush=True)
    outputs = [folder / "demo-track.csv", folder / "demo-track.json"]
    [track] = track_to_files(clip, [planetrack.Plane(quad)], outputs, folder / "demo-preview.mp4", options)
    _print_errors(track, scene)

    card, result = folder / "demo-card.png", folder / "demo-insert.mp4"
    write_png(card, title_card(CARD_SIZE))
    print(f"Putting {card} on the screen, behind the hand", flush=True)
    settings = {"image": card, **{name: options[name] for name in ("mask_size", "device", "sam_model")}}
    try:
        render_to_file([track], "insert", result, settings)
    except ModelError as error:
        log.warning("going on without the segmenter, so the insert will cover the hand: %s", error)
        render_to_file([track], "insert", result, settings | {"occlusion": False})


def _print_errors(track: planetrack.Track, scene: Scene) -> None:
    import numpy as np

    from planetrack.geometry.quad import corner_error

    errors, gone = [], []
    for result in track.results[1:]:
        visible = scene.visible(result.frame)
        if visible >= MIN_VISIBLE:
            errors.append(np.inf if result.corners is None else corner_error(result.corners, scene.quad(result.frame)))
        elif visible == 0:
            gone.append(result.status is planetrack.Status.LOST)
    shares = ", ".join(f"{np.mean(np.less_equal(errors, limit)):.0%} within {limit} px" for limit in (1, 5))
    print(f"Error against the truth, on the {len(errors)} frames that show half the screen or more:")
    print(f"  median {np.median(errors):.2f} px, {shares}")
    print(f"Called lost: {sum(gone)} of the {len(gone)} frames that show none of it")
