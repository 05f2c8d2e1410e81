"""The arguments that say how footage is read, and `planetrack info`."""

import argparse
from pathlib import Path
from typing import Any

from planetrack.cli.parsing import add_command, checked
from planetrack.footage.address import DEFAULT_TIMEOUT_S
from planetrack.support.texts import parse_ratio


def add_info_command(commands: Any) -> None:
    summary = "print what is understood of some footage: its frames, size, rate and colour"
    info = add_command(commands, "info", summary)
    info.add_argument("footage", metavar="FOOTAGE", help="a movie, numbered images, a camera's index or a stream's URL")
    add_footage_arguments(info)


def add_pixel_aspect(group: Any) -> None:
    group.add_argument(
        "--pixel-aspect",
        type=checked(parse_ratio),
        metavar="RATIO",
        help="a pixel's width over its height, such as 2 or 4:3 (default: what the file says, or 1)",
    )


def add_moved_footage(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--footage",
        dest="moved",
        type=Path,
        metavar="PATH",
        help="where a track file's footage is now, if it has moved",
    )


def add_footage_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the footage")
    add_pixel_aspect(group)
    group.add_argument(
        "--rate", type=checked(parse_ratio), metavar="FPS", help="a sequence's frames a second, such as 25 or 23.976"
    )
    group.add_argument(
        "--timeout",
        type=float,
        default=DEFAULT_TIMEOUT_S,
        metavar="SECONDS",
        help="how long to wait for a frame from a camera or a stream (default: %(default)g)",
    )
