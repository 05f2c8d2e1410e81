"""The arguments of the commands that exchange a track with a compositing program: export and import."""

import argparse
from pathlib import Path
from typing import Any

from planetrack.cli.footage_arguments import add_moved_footage
from planetrack.cli.parsing import add_command, checked
from planetrack.export.hosts import HOSTS, host_named
from planetrack.support.texts import parse_size

FIRST_FRAME = "the host's number for the footage's first frame (default: the host's usual one)"


def add_exchange_commands(commands: Any) -> None:
    export = add_command(commands, "export", "write a track as a corner pin for a compositing program")
    add_track_arguments(export, "the file to write, which ends as the host's do: .nk, .txt, .setting or .py")
    export.add_argument(
        "--to", required=True, type=checked(host_named), choices=HOSTS, help="the program; fusion is Resolve too"
    )
    export.add_argument(
        "--stabilize", "--stabilise", action="store_true", help="hold the plane still, in place of moving an insert"
    )
    export.add_argument(
        "--full-frame", action="store_true", help="move a picture as large as the footage, from the reference frame"
    )
    export.add_argument("--shapes", action="store_true", help="write its shapes, as a script (.py) for Nuke or Blender")
    export.add_argument("--all-planes", action="store_true", help="write every plane, in one file")
    export.add_argument("--first-frame", type=int, metavar="N", help=FIRST_FRAME)
    export.add_argument(
        "--insert-size", type=checked(parse_size), metavar="WxH", help="the insert's size, for Nuke and Natron"
    )
    export.add_argument(
        "--insert-aspect", type=float, default=1.0, metavar="RATIO", help="the insert's pixel aspect, for Natron"
    )
    export.add_argument("--rate", type=float, metavar="FPS", help="frames a second (default: the movie's, or 24)")

    read = add_command(commands, "import", "read a corner pin from Nuke, After Effects or Mocha into a track file")
    read.add_argument("pin", metavar="PIN", type=Path, help="a Nuke script, or After Effects keyframe text")
    read.add_argument("--footage", required=True, type=Path, help="what the pin was made on")
    read.add_argument("-o", "--output", required=True, type=Path, metavar="FILE", help="the track file (.json)")
    read.add_argument("--first-frame", type=int, metavar="N", help=FIRST_FRAME)
    read.add_argument(
        "--rate", type=float, metavar="FPS", help="frames a second at which After Effects played the footage"
    )
    read.add_argument(
        "--plane", metavar="NAME", help="the plane's name; in a script with several pins, the one to read"
    )


def add_track_arguments(parser: argparse.ArgumentParser, output: str) -> None:
    parser.add_argument("track", metavar="TRACK.json", type=Path, help="a track file")
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="FILE", help=output)
    parser.add_argument("--plane", metavar="NAME", help="which plane, where the file holds several")
    add_moved_footage(parser)
    parser.add_argument(
        "--keep-coarse", action="store_true", help="use every coarse frame, even those that may be far off"
    )
