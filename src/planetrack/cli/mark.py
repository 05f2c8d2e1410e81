"""`planetrack mark`."""

from argparse import Namespace
from dataclasses import replace

from planetrack.shot.marking import shape_named, with_click, with_shape
from planetrack.shot.track import Track, load_tracks, save_tracks
from planetrack.support.errors import InputError


def run(arguments: Namespace) -> None:
    old = track = Track.load(arguments.track, arguments.plane)
    if arguments.delete_clicks:
        track = replace(track, matte_clicks=())
    for name in arguments.delete_shape:
        deleted = shape_named(track, name)
        track = replace(track, shapes=tuple(shape for shape in track.shapes if shape != deleted))
    for clicks, in_front in ((arguments.in_front, True), (arguments.surface, False)):
        for frame, position in clicks:
            track = with_click(track, frame, position, in_front=in_front)
    for name, frame, positions in arguments.shape:
        track = with_shape(track, name, frame, positions)
    if track is not old:
        if old.locked:
            raise InputError(f"{old.name!r} is locked")
        tracks = [track if each.name == track.name else each for each in load_tracks(arguments.track)]
        save_tracks(tracks, arguments.track, backup=False)
        print(f"Wrote {arguments.track}")
    for click in track.matte_clicks:
        print(
            "Frame {}: {:g},{:g} is".format(click.frame, *click.position),
            "in front" if click.in_front else "the surface",
        )
    for shape in track.shapes:
        print(f"Shape {shape.name!r}: {len(shape.places)} points")
