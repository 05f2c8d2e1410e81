"""`planetrack mark`."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from planetrack.cli.arguments import checked
from planetrack.support.errors import InputError
from planetrack.support.texts import parse_frame, parse_numbers


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("track", metavar="TRACK.json", type=Path, help="the track file, which is edited in place")
    parser.add_argument("--plane", metavar="NAME", help="which plane, where the file holds several")
    for flag, form, description, parse in (
        ("--in-front", "N:X,Y", "this pixel of frame N is on something in front of the plane", _points),
        ("--surface", "N:X,Y", "this pixel of frame N is on the plane itself", _points),
        ("--shape", "NAME:N:X1,Y1,...", "a polygon, as it is in frame N, that rides the plane", _shape),
        ("--delete-shape", "NAME", "remove a shape", str),
    ):
        parser.add_argument(flag, action="append", default=[], type=checked(parse), metavar=form, help=description)
    parser.add_argument("--delete-clicks", action="store_true", help="first remove all of the plane's clicks")


def _points(text: str) -> tuple[int, list[float]]:
    frame, colon, numbers = text.partition(":")
    if not colon:
        raise InputError("give the frame, a colon and the pixels, as in 12:640,360")
    return parse_frame(frame), parse_numbers(numbers, "X,Y")


def _shape(text: str) -> tuple[str, int, list[float]]:
    if len(parts := text.rsplit(":", 2)) < 3:
        raise InputError("give a name, the frame and the corners, as in logo:12:10,10,90,10,50,60")
    return parts[0], *_points(":".join(parts[1:]))


def run(arguments: Namespace) -> None:
    from planetrack.shot.marking import shape_named, with_click, with_shape
    from planetrack.shot.track import Track, load_tracks, save_tracks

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
