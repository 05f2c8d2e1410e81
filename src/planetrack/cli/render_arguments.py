"""The arguments of `planetrack render`, and of `planetrack mark`, which adds the clicks and shapes that it uses."""

import argparse
from pathlib import Path
from typing import Any

from planetrack.cli.export_arguments import add_track_arguments
from planetrack.cli.parsing import add_command, checked
from planetrack.render.options import CHOICES, KINDS, SPELLINGS, kind_named
from planetrack.support.errors import InputError
from planetrack.support.texts import parse_frame, parse_numbers, parse_range, parse_ratio, parse_size

FRAMED = set(KINDS) - {"plot"}
COVERED = {"insert", "matte", "remove"}
INSERT, PAINTED, WARPED = {"insert"}, {"insert", "remove"}, {"stabilize", "stmap"}
# In place of a value's name and its type.
ON, OFF = {"action": "store_true"}, {"action": "store_false"}


def _value(metavar: str, parse: Any = float, **more: Any) -> dict[str, Any]:
    return {"metavar": metavar, "type": checked(parse) if parse.__name__.startswith("parse_") else parse, **more}


# By group: each flag, the kinds that take it, its help, and its value. The flag names a field of `RenderOptions`.
OPTIONS: dict[str, list[tuple[str, set[str], str, dict[str, Any]]]] = {
    "the picture": [
        ("--image", INSERT, "a still, a movie, or a sequence's folder or pattern", _value("FILE", Path, required=True)),
        ("--image", {"remove"}, "the clear frame, painted clean (default: fill it in)", _value("FILE", Path)),
        ("--image-colorspace", PAINTED, "its colour space, as for --colorspace", _value("NAME", str)),
        ("--fit", INSERT, "how it fits the plane's true shape (default: stretch)", {"choices": CHOICES["fit"]}),
        ("--opacity", PAINTED, "from 0 to 1 (default: 1)", _value("SHARE")),
        ("--feather", {"insert", "matte"}, "fade its edge over this share of the shorter side", _value("SHARE")),
        (
            "--corner-radius",
            {"insert", "matte"},
            "as a share of the shorter side (default: a screen's own)",
            _value("SHARE"),
        ),
        ("--shape", COVERED | {"blur"}, "a shape from `planetrack mark`, in place of the quad", _value("NAME", str)),
        ("--grow", COVERED | {"blur"}, "reach this much further past the quad (default: 0)", _value("PX")),
        ("--alone", INSERT, "write the insert by itself, as RGBA", ON),
        ("--strength", {"blur"}, "from 0.2 to 10 (default: 1, which is two cells across)", _value("TIMES")),
    ],
    "the look, which is measured from the footage unless it is given": [
        ("--no-match", COVERED, "measure none of it", OFF),
        ("--surface", {"insert", "matte"}, "what the plane is (default: auto)", {"choices": CHOICES["surface"]}),
        ("--no-light", PAINTED, "no levels, shadows, exposure or reflections", OFF),
        ("--black", INSERT, "the light of its black, where the footage's white is 1", _value("LIGHT")),
        ("--white", INSERT, "the light of its white, likewise", _value("LIGHT")),
        ("--defocus", COVERED, "a Gaussian blur's standard deviation", _value("PX")),
        ("--shutter", COVERED, "motion blur, from 0 to 1 of a frame; 0.5 is 180 degrees", _value("SHARE")),
        ("--grain", PAINTED, "as a multiple of the footage's own (default: 1)", _value("TIMES")),
        ("--fields", COVERED, "whether each field has its own moment", {"action": argparse.BooleanOptionalAction}),
        ("--clear-frame", COVERED, "a frame where nothing covers the plane (default: the reference)", _value("N", int)),
    ],
    "the matte": [
        ("--no-occlusion", COVERED, "neither key the screen nor look for things in front of it", OFF),
        ("--matte", COVERED, "your own matte, white where the plane may show", _value("FILE", Path)),
        (
            "--matte-mode",
            COVERED,
            "what that does to the automatic one (default: replace)",
            {"choices": CHOICES["matte_mode"]},
        ),
        ("--mask-size", COVERED, "the segmenter's input: larger is sharper and slower", _value("PX", int)),
        ("--device", COVERED, "where the segmenter runs: auto, cpu, cuda, cuda:N or mps", {}),
        ("--sam-model", COVERED, "the segmenter: a Hugging Face name or a folder", _value("NAME", str)),
    ],
    "the view": [
        (
            "--warp",
            {"stmap"},
            "the render that the maps describe (default: insert)",
            {"type": kind_named, "choices": CHOICES["warp"]},
        ),
        ("--hold", WARPED, "the frame whose view is stabilised to (default: the reference frame)", _value("N", int)),
        ("--smooth", WARPED, "keep the camera's move, and take out what is quicker than this", _value("FRAMES")),
        (
            "--crop",
            WARPED,
            "zoom in until no edge shows (default: with --smooth)",
            {"action": argparse.BooleanOptionalAction},
        ),
        ("--size", {"unwarp", "stmap"}, "of the unwarped plane (default: its true shape)", _value("WxH", parse_size)),
    ],
    "the footage": [
        ("--range", FRAMED, "render only these frames; A- is to the end", _value("A-B", parse_range, dest="frames")),
        ("--rate", FRAMED, "frames a second, for a sequence (default: its own, or 24)", _value("FPS", parse_ratio)),
        ("--colorspace", FRAMED, "its name in OpenColorIO (default: by the file's tags)", _value("NAME", str)),
    ],
}
OUTPUTS = {"plot": "a .png", "stmap": "a sequence, such as map.####.exr"}
ANY_OUTPUT = "H.264 (.mp4, .mkv), ProRes (.mov), or out.####.png, .tif, .exr or .dpx"


def add_render_commands(commands: Any) -> None:
    render = add_command(commands, "render", "render an insert, a stabilised shot, a matte and more from a track")
    kinds = render.add_subparsers(dest="kind", metavar="KIND", required=True)
    for kind, summary in KINDS.items():
        parser = add_command(kinds, kind, summary, aliases=[each for each, name in SPELLINGS.items() if name == kind])
        add_track_arguments(parser, OUTPUTS.get(kind, ANY_OUTPUT))
        for title, options in OPTIONS.items():
            group = parser.add_argument_group(title)
            for flag, takers, description, details in options:
                if kind in takers:
                    named: dict[str, Any] = {"dest": flag.removeprefix("--no-")} if details is OFF else {}
                    group.add_argument(flag, help=description, default=argparse.SUPPRESS, **details, **named)

    mark = add_command(commands, "mark", "add clicks for the matte, and shapes, to a track file, or list them")
    mark.add_argument("track", metavar="TRACK.json", type=Path, help="the track file, which is edited in place")
    mark.add_argument("--plane", metavar="NAME", help="which plane, where the file holds several")
    for flag, form, description, parse in (
        ("--in-front", "N:X,Y", "this pixel of frame N is on something in front of the plane", _points),
        ("--surface", "N:X,Y", "this pixel of frame N is on the plane itself", _points),
        ("--shape", "NAME:N:X1,Y1,...", "a polygon, as it is in frame N, that rides the plane", _shape),
        ("--delete-shape", "NAME", "remove a shape", str),
    ):
        mark.add_argument(flag, action="append", default=[], type=checked(parse), metavar=form, help=description)
    mark.add_argument("--delete-clicks", action="store_true", help="first remove all of the plane's clicks")


def _points(text: str) -> tuple[int, list[float]]:
    frame, colon, numbers = text.partition(":")
    if not colon:
        raise InputError("give the frame, a colon and the pixels, as in 12:640,360")
    return parse_frame(frame), parse_numbers(numbers, "X,Y")


def _shape(text: str) -> tuple[str, int, list[float]]:
    if len(parts := text.rsplit(":", 2)) < 3:
        raise InputError("give a name, the frame and the corners, as in logo:12:10,10,90,10,50,60")
    return parts[0], *_points(":".join(parts[1:]))
