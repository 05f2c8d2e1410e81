"""The arguments of the commands that finish a shot: export, import and render."""

import argparse
from pathlib import Path
from typing import Any

from planetrack.cli.footage_arguments import add_moved_footage
from planetrack.cli.parsing import add_command, checked
from planetrack.export.hosts import HOSTS, host_named
from planetrack.render.options import KINDS, SPELLINGS, WARPS, RenderOptions, kind_named
from planetrack.texts import parse_ratio, parse_size

FIRST_FRAME = "the host's number for the footage's first frame (default: the host's usual one)"


def add_finishing_commands(commands: Any) -> None:
    export = add_command(commands, "export", "write a track as a corner pin for a compositing program")
    _add_track(export, "the file to write, which ends as the host's do: .nk, .txt, .setting or .py")
    export.add_argument(
        "--to", required=True, type=checked(host_named), choices=HOSTS, help="the program; fusion is Resolve too"
    )
    export.add_argument(
        "--stabilize", "--stabilise", action="store_true", help="hold the plane still, in place of moving an insert"
    )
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

    render = add_command(commands, "render", "render an insert, a stabilised shot, a matte and more from a track")
    kinds = render.add_subparsers(dest="kind", metavar="KIND", required=True)
    for kind, summary in KINDS.items():
        aliases = [spelling for spelling, name in SPELLINGS.items() if name == kind]
        _add_render_options(add_command(kinds, kind, summary, aliases=aliases), kind)


def _add_track(parser: argparse.ArgumentParser, output: str) -> None:
    parser.add_argument("track", metavar="TRACK.json", type=Path, help="a track file")
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="FILE", help=output)
    parser.add_argument("--plane", metavar="NAME", help="which plane, where the file holds several")
    add_moved_footage(parser)
    parser.add_argument(
        "--keep-coarse", action="store_true", help="use every coarse frame, even those that may be far off"
    )


def _add_render_options(parser: argparse.ArgumentParser, kind: str) -> None:
    outputs = {"plot": "a .png", "stmap": "a sequence, such as map.####.exr"}
    _add_track(parser, outputs.get(kind, "H.264 (.mp4, .mkv), ProRes (.mov), or out.####.png, .tif, .exr or .dpx"))

    def add(flag: str, description: str, **details: Any) -> None:
        parser.add_argument(flag, help=description, default=argparse.SUPPRESS, **details)

    if kind != "plot":
        add(
            "--rate",
            "frames a second, for a sequence (default: its own, or 24)",
            type=checked(parse_ratio),
            metavar="FPS",
        )
        add("--colorspace", "the footage's, by its name in OpenColorIO (default: by its tags)", metavar="NAME")
    if kind == "insert":
        add("--image-colorspace", "the image's, likewise", metavar="NAME")
        add("--image", "a still, a movie, or a sequence's folder or pattern", required=True, type=Path, metavar="FILE")
    if kind in ("insert", "matte"):
        add("--grow", "reach this far past the quad, to cover a fringe (default: 0)", type=float, metavar="PX")
        add("--clear-frame", "a frame where nothing covers the plane (default: the reference)", type=int, metavar="N")
        add("--matte", "your own matte, white where the plane may show", type=Path, metavar="FILE")
        add("--no-occlusion", "do not look for things in front of the plane", dest="occlusion", action="store_false")
        add("--shutter", f"motion blur, from 0 to 1 of a frame (default: {RenderOptions.shutter})", type=float)
        add("--mask-size", "the segmenter's input: larger is sharper and slower", type=int, metavar="PX")
        add("--device", "where the segmenter runs: auto, cpu, cuda, cuda:N or mps")
        add("--sam-model", "the segmenter: a Hugging Face name or a folder", metavar="NAME")
    if kind == "stmap":
        add(
            "--warp",
            f"the render that the maps describe (default: {RenderOptions.warp})",
            type=kind_named,
            choices=WARPS,
        )
    if kind in ("stabilize", "stmap"):
        add("--hold", "the frame whose view is stabilised to (default: the reference frame)", type=int, metavar="N")
    if kind in ("unwarp", "stmap"):
        add("--size", "of the unwarped plane (default: its true shape)", type=checked(parse_size), metavar="WxH")
