"""`planetrack export`."""

from argparse import ArgumentParser, Namespace
from functools import partial

import planetrack
from planetrack.cli.arguments import FIRST_FRAME, add_track_arguments, checked
from planetrack.export.hosts import HOSTS, host_named
from planetrack.support.errors import InputError
from planetrack.support.outputs import check_outputs
from planetrack.support.texts import parse_size

SETTINGS = ("stabilize", "full_frame", "shapes", "first_frame", "insert_size", "insert_aspect", "rate", "keep_coarse")


def add_arguments(parser: ArgumentParser) -> None:
    add_track_arguments(parser, "the file to write, which ends as the host's do: .nk, .txt, .setting or .py")
    parser.add_argument(
        "--to", required=True, type=checked(host_named), choices=HOSTS, help="the program; fusion is Resolve too"
    )
    parser.add_argument(
        "--stabilize", "--stabilise", action="store_true", help="hold the plane still, in place of moving an insert"
    )
    parser.add_argument(
        "--full-frame", action="store_true", help="move a picture as large as the footage, from the reference frame"
    )
    parser.add_argument("--shapes", action="store_true", help="write its shapes, as a script (.py) for Nuke or Blender")
    parser.add_argument("--all-planes", action="store_true", help="write every plane, in one file")
    parser.add_argument("--first-frame", type=int, metavar="N", help=FIRST_FRAME)
    parser.add_argument(
        "--insert-size", type=checked(parse_size), metavar="WxH", help="the insert's size, for Nuke and Natron"
    )
    parser.add_argument(
        "--insert-aspect", type=float, default=1.0, metavar="RATIO", help="the insert's pixel aspect, for Natron"
    )
    parser.add_argument("--rate", type=float, metavar="FPS", help="frames a second (default: the movie's, or 24)")


def run(arguments: Namespace) -> None:
    if arguments.all_planes and arguments.plane is not None:
        raise InputError("give --plane or --all-planes, not both")
    load = planetrack.load_tracks if arguments.all_planes else partial(planetrack.Track.load, name=arguments.plane)
    track = load(arguments.track, footage=arguments.moved)
    check_outputs([arguments.output], [arguments.track])
    export = planetrack.export_track(track, arguments.to, **{name: getattr(arguments, name) for name in SETTINGS})
    export.save(arguments.output)
    print(f"Wrote {arguments.output}: frames {export.pin.frames[0]} to {export.pin.frames[-1]}, as the host counts")
    for number, step in enumerate(export.steps(arguments.output), 1):
        print(f"{number}. {step}")
    for note in export.notes:
        print(note)
