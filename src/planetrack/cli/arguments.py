"""The commands and their arguments."""

import argparse
import re
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, NoReturn

from planetrack import __version__
from planetrack.options import MASK_SIZE_RANGE_PX, MASK_SIZE_STEP_PX, METHODS, Options

EXIT_USAGE = 2
QUAD_FORM = "x1,y1,x2,y2,x3,y3,x4,y4"
SEPARATORS = re.compile(r"[\s,;()\[\]{}]+")
NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?", re.IGNORECASE)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(EXIT_USAGE, f"planetrack: error: {message} (see {self.prog} --help)\n")


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="planetrack",
        description="Follow a flat surface through a video, from its four corners in the first frame.",
    )
    parser.add_argument("--version", action="version", version=f"planetrack {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    summary = "track a plane through a movie or a folder of frames"
    track = commands.add_parser("track", help=summary, description=f"{summary.capitalize()}.", allow_abbrev=False)
    track.add_argument("footage", metavar="FOOTAGE", type=Path, help="a movie, or a folder of numbered images")
    track.add_argument(
        "--quad",
        required=True,
        type=parse_quad,
        metavar=QUAD_FORM,
        help="the target's corners in the first frame, in pixels, in order around it; they may be negative",
    )
    track.add_argument(
        "-o",
        "--output",
        action="append",
        required=True,
        type=Path,
        metavar="FILE",
        help="a table (.csv) or a track file (.json) to write; may be repeated",
    )
    track.add_argument("--preview", type=Path, metavar="MOVIE", help="also write the footage with the track drawn on")
    _add_options(track)

    summary = "make a short clip, track it, and report the error against the known truth"
    demo = commands.add_parser("demo", help=summary, description=f"{summary.capitalize()}.", allow_abbrev=False)
    demo.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("planetrack-demo"),
        metavar="FOLDER",
        help="where the clip, its track and the preview go (default: %(default)s)",
    )
    _add_options(demo)
    return parser.parse_args(_with_quad_attached(argv))


def _add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("tracking")

    def add(flag: str, description: str, **details: Any) -> None:
        default = getattr(Options, flag.removeprefix("--").replace("-", "_"))
        group.add_argument(flag, default=default, help=f"{description} (default: {default or 'by method'})", **details)

    low, high = MASK_SIZE_RANGE_PX
    add("--method", "how to track", choices=METHODS)
    add("--mode", "file may look back to revise earlier frames; causal never does", choices=("file", "causal"))
    add(
        "--mask-size",
        f"the segmenter's input, {low} to {high} in steps of {MASK_SIZE_STEP_PX}: larger is sharper and slower",
        type=int,
        metavar="PX",
    )
    add("--device", "where the networks run: auto, cpu, cuda, cuda:N or mps")
    add("--sam-model", "the segmenter: a Hugging Face name or a folder", metavar="NAME")
    add("--dino-model", "the appearance model: a Hugging Face name or a folder", metavar="NAME")


def chosen_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """The arguments that are fields of `Options`, checked."""
    chosen = {field.name: getattr(arguments, field.name) for field in fields(Options) if field.name in arguments}
    Options(**chosen)
    return chosen


def parse_quad(text: str) -> list[float]:
    """Eight numbers, set apart by commas, spaces, semicolons or brackets."""
    words = _words(text)
    for word in words:
        if not NUMBER.fullmatch(word):
            raise argparse.ArgumentTypeError(f"{word!r} is not a number: give {QUAD_FORM}")
    if len(words) != 8:
        hint = ", with a point for decimals" if len(words) > 8 else ""
        raise argparse.ArgumentTypeError(f"found {len(words)} numbers, not 8: give {QUAD_FORM}{hint}")
    return [float(word) for word in words]


def _words(text: str) -> list[str]:
    # Documents and web pages set a true minus sign.
    return [word for word in SEPARATORS.split(text.replace("\N{MINUS SIGN}", "-")) if word]


def _with_quad_attached(argv: Sequence[str]) -> list[str]:
    """Rewrite `--quad -5,10 20,30 ...` as one word, since argparse takes `-5,10` for an option."""
    words: list[str] = []
    for word in argv:
        parts = _words(word)
        if words and words[-1] == "--quad" and not re.match(r"-[-a-z]", word):
            words[-1] = f"--quad={word}"
        elif words and words[-1].startswith("--quad=") and _continues(words[-1].removeprefix("--quad="), parts):
            words[-1] += f" {word}"
        else:
            words.append(word)
    return words


def _continues(quad: str, parts: list[str]) -> bool:
    """Whether a word belongs to the quad before it. Once there are eight numbers, `0010` is a folder of frames."""
    return not parts or (len(_words(quad)) < 8 and all(NUMBER.fullmatch(part) for part in parts))
