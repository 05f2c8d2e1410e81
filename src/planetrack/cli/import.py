"""`planetrack import`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import planetrack
from planetrack.cli.arguments import FIRST_FRAME
from planetrack.support.outputs import check_outputs
from planetrack.support.ranges import describe_ranges


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("pin", metavar="PIN", type=Path, help="a Nuke script, or After Effects keyframe text")
    parser.add_argument("--footage", required=True, type=Path, help="what the pin was made on")
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="FILE", help="the track file (.json)")
    parser.add_argument("--first-frame", type=int, metavar="N", help=FIRST_FRAME)
    parser.add_argument(
        "--rate", type=float, metavar="FPS", help="frames a second at which After Effects played the footage"
    )
    parser.add_argument(
        "--plane", metavar="NAME", help="the plane's name; in a script with several pins, the one to read"
    )


def run(arguments: Namespace) -> None:
    check_outputs([arguments.output], [arguments.pin])
    tracks = planetrack.import_tracks(
        arguments.pin, arguments.footage, first_frame=arguments.first_frame, name=arguments.plane, rate=arguments.rate
    )
    planetrack.save_tracks(tracks, arguments.output)
    for track in tracks:
        counts = ", ".join(f"{track.count(status)} {status}" for status in planetrack.Status)
        print(f"{track.name}: frames {track.frames[0]} to {track.frames[-1]}, {counts}")
        if lost := track.lost_ranges:
            print(f"Lost: {describe_ranges(lost)}")
    print(f"Wrote {arguments.output}")
