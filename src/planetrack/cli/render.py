"""`planetrack render`."""

import argparse
import time
from argparse import ArgumentParser, Namespace
from dataclasses import fields
from pathlib import Path
from typing import Any

import planetrack
from planetrack.cli.arguments import add_command, add_track_arguments, checked
from planetrack.cli.report import progress_bar
from planetrack.render.options import CHOICES, KINDS, SPELLINGS, RenderOptions, kind_named
from planetrack.support.outputs import check_outputs
from planetrack.support.texts import parse_range, parse_ratio, parse_size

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


def add_arguments(parser: ArgumentParser) -> None:
    kinds = parser.add_subparsers(dest="kind", metavar="KIND", required=True)
    for kind, summary in KINDS.items():
        command = add_command(kinds, kind, summary, aliases=[each for each, name in SPELLINGS.items() if name == kind])
        add_track_arguments(command, OUTPUTS.get(kind, ANY_OUTPUT))
        for title, options in OPTIONS.items():
            group = command.add_argument_group(title)
            for flag, takers, description, details in options:
                if kind in takers:
                    named: dict[str, Any] = {"dest": flag.removeprefix("--no-")} if details is OFF else {}
                    group.add_argument(flag, help=description, default=argparse.SUPPRESS, **details, **named)


def run(arguments: Namespace) -> None:
    from planetrack.render.rendering import RENDERS
    from planetrack.shot.track import Track, load_tracks

    kind = kind_named(arguments.kind)
    if arguments.plane is None and kind in RENDERS and RENDERS[kind].takes_several:
        tracks = load_tracks(arguments.track, footage=arguments.moved)
    else:
        tracks = [Track.load(arguments.track, arguments.plane, footage=arguments.moved)]
    if arguments.output.exists():
        check_outputs([arguments.output], [arguments.track])
    chosen = {field.name: getattr(arguments, field.name) for field in fields(RenderOptions) if field.name in arguments}
    render_to_file(tracks, kind, arguments.output, chosen | {"keep_coarse": arguments.keep_coarse})


def render_to_file(tracks: "list[planetrack.Track]", kind: str, path: Path, options: dict[str, Any]) -> None:
    from planetrack.render.rendering import render_notes, render_track

    start, (first, last) = time.perf_counter(), options.get("frames", (None, None))
    first = min(track.span[0] for track in tracks) if first is None else first
    count = (max(track.span[1] for track in tracks) if last is None else last) - first + 1
    with progress_bar(kind.capitalize(), count) as progress:
        written = render_track(tracks[0] if len(tracks) == 1 else tracks, kind, path, progress=progress, **options)
    seconds = time.perf_counter() - start
    print(f"Wrote {written}: {count} frames in {seconds:.1f} s ({count / seconds:.1f} frames/s)")
    for track in tracks:
        for note in render_notes(track, kind, keep_coarse=options.get("keep_coarse", False)):
            print(f"{track.name}: " * (len(tracks) > 1) + note)
