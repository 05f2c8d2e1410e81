"""The commands and their arguments."""

import argparse
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, NoReturn

from planetrack import __version__
from planetrack.cli.batch_arguments import add_batch_command
from planetrack.cli.eval_arguments import add_eval_command
from planetrack.cli.export_arguments import add_exchange_commands
from planetrack.cli.footage_arguments import add_footage_arguments, add_info_command, add_moved_footage
from planetrack.cli.parsing import add_command
from planetrack.cli.render_arguments import add_render_commands
from planetrack.cli.track_arguments import add_shot_arguments, with_numbers_attached
from planetrack.cli.ui_arguments import add_ui_command
from planetrack.footage.address import is_live, without_secrets
from planetrack.support.options import MASK_SIZE_RANGE_PX, MASK_SIZE_STEP_PX, METHODS, MOTIONS, Options

EXIT_USAGE = 2


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(EXIT_USAGE, f"planetrack: error: {without_secrets(message)} (see {self.prog} --help)\n")


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="planetrack",
        description="Follow a flat surface through a video, from its four corners in one frame.",
    )
    parser.add_argument("--version", action="version", version=f"planetrack {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    summary = "track a plane through a movie or a folder of frames"
    track = add_command(commands, "track", summary)
    track.add_argument(
        "footage",
        metavar="FOOTAGE",
        help="a movie, numbered images, a camera's index, a stream's URL, or a track file to correct",
    )
    track.add_argument(
        "-o",
        "--output",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="a table (.csv) or a track file (.json) to write; may be repeated",
    )
    track.add_argument("--preview", type=Path, metavar="MOVIE", help="write the footage with the track drawn on")
    add_moved_footage(track)
    add_shot_arguments(track)
    add_footage_arguments(track)
    _add_options(track)

    add_ui_command(commands)

    add_info_command(commands)

    add_exchange_commands(commands)
    add_render_commands(commands)

    _add_options(add_batch_command(commands))

    _add_options(add_eval_command(commands), without=["--method"])

    summary = "make a short clip, track it, and report the error against the known truth"
    demo = add_command(commands, "demo", summary)
    demo.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("planetrack-demo"),
        metavar="FOLDER",
        help="where the clip, its track and the preview go (default: %(default)s)",
    )
    _add_options(demo)
    arguments = parser.parse_args(with_numbers_attached(argv))
    if arguments.command == "track" and not (arguments.output or arguments.preview or is_live(arguments.footage)):
        track.error("there is nothing to write: give -o/--output, --preview or both")
    return arguments


def _add_options(parser: argparse.ArgumentParser, without: Sequence[str] = ()) -> None:
    """An option that is not given is left out of the arguments, unless the command has set a default for it."""
    group = parser.add_argument_group("tracking")

    def add(flag: str, description: str, **details: Any) -> None:
        if flag in without:
            return
        name = flag.removeprefix("--").replace("-", "_")
        default = parser.get_default(name) or getattr(Options, name)
        group.add_argument(
            flag,
            default=argparse.SUPPRESS,
            help=f"{description} (default: {'by method' if default is None else default})",
            **details,
        )

    low, high = MASK_SIZE_RANGE_PX
    add("--method", "how to track", choices=METHODS)
    add("--mode", "file may look back to revise earlier frames; causal never does", choices=("file", "causal"))
    add("--motion", "how the plane may move in the picture", choices=MOTIONS)
    add("--fill-gaps", "bridge lost stretches of up to N frames, and mark them coarse", type=int, metavar="N")
    add(
        "--mask-size",
        f"the segmenter's input, {low} to {high} in steps of {MASK_SIZE_STEP_PX}: larger is sharper and slower",
        type=int,
        metavar="PX",
    )
    add("--device", "where the networks run: auto, cpu, cuda, cuda:N or mps")
    add("--sam-model", "the segmenter: a Hugging Face name or a folder", metavar="NAME")
    add("--dino-model", "the appearance model: a Hugging Face name or a folder", metavar="NAME")


def chosen_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """The fields of `Options` that were given, checked."""
    chosen = {field.name: getattr(arguments, field.name) for field in fields(Options) if field.name in arguments}
    Options(**chosen)
    return chosen
