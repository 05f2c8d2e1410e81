"""`planetrack export`."""

from argparse import Namespace
from functools import partial

from planetrack.export.exporting import export_track
from planetrack.shot.track import Track, load_tracks
from planetrack.support.errors import InputError
from planetrack.support.outputs import check_outputs

SETTINGS = ("stabilize", "full_frame", "shapes", "first_frame", "insert_size", "insert_aspect", "rate", "keep_coarse")


def run(arguments: Namespace) -> None:
    if arguments.all_planes and arguments.plane is not None:
        raise InputError("give --plane or --all-planes, not both")
    load = load_tracks if arguments.all_planes else partial(Track.load, name=arguments.plane)
    track = load(arguments.track, footage=arguments.moved)
    check_outputs([arguments.output], [arguments.track])
    export = export_track(track, arguments.to, **{name: getattr(arguments, name) for name in SETTINGS})
    export.save(arguments.output)
    print(f"Wrote {arguments.output}: frames {export.pin.frames[0]} to {export.pin.frames[-1]}, as the host counts")
    for number, step in enumerate(export.steps(arguments.output), 1):
        print(f"{number}. {step}")
    for note in export.notes:
        print(note)
