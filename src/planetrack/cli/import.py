"""`planetrack import`."""

from argparse import Namespace

from planetrack.export.importing import import_tracks
from planetrack.shot.track import save_tracks
from planetrack.support.outputs import check_outputs
from planetrack.support.ranges import describe_ranges
from planetrack.trackers.base import Status


def run(arguments: Namespace) -> None:
    check_outputs([arguments.output], [arguments.pin])
    tracks = import_tracks(
        arguments.pin, arguments.footage, first_frame=arguments.first_frame, name=arguments.plane, rate=arguments.rate
    )
    save_tracks(tracks, arguments.output)
    for track in tracks:
        counts = ", ".join(f"{track.count(status)} {status}" for status in Status)
        print(f"{track.name}: frames {track.frames[0]} to {track.frames[-1]}, {counts}")
        if lost := track.lost_ranges:
            print(f"Lost: {describe_ranges(lost)}")
    print(f"Wrote {arguments.output}")
