"""The arguments of `planetrack track` that say what to track, and where."""

import argparse
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from planetrack.cli.parsing import checked
from planetrack.errors import InputError
from planetrack.texts import (
    NUMBER,
    QUAD_FORM,
    REGION_FORM,
    parse_frame,
    parse_numbers,
    parse_plane_size,
    parse_quad,
    parse_range,
    words_of,
)

# Options whose numbers may be negative or come as several words, and how many they take; None for any.
NUMBER_COUNTS = {"--quad": 8, "--key": 9, "--region": None}
LISTS = ("key", "holdout", "delete_key")


class _OfPlane(argparse.Action):
    """Belongs to the latest `--plane`. Before the first, it is an attribute of the arguments themselves."""

    def __call__(self, parser: Any, arguments: argparse.Namespace, value: Any, flag: str | None = None) -> None:
        plane = arguments.planes[-1] if arguments.planes else arguments
        if self.dest in LISTS:
            value = [*getattr(plane, self.dest, []), value]
        elif getattr(plane, self.dest, None) is not None:
            parser.error(f"{flag} is given twice for one plane: start each plane with --plane NAME")
        setattr(plane, self.dest, value)


class _NewPlane(argparse.Action):
    def __call__(self, parser: Any, arguments: argparse.Namespace, value: Any, flag: str | None = None) -> None:
        arguments.planes = [*arguments.planes, argparse.Namespace(name=value)]


def add_shot_arguments(parser: argparse.ArgumentParser) -> None:
    plane = parser.add_argument_group("a plane", "For several, start each with --plane.")

    def add(flag: str, metavar: str, description: str, parse: Callable[[str], object]) -> None:
        default: list[object] | None = [] if flag[2:].replace("-", "_") in LISTS else None
        plane.add_argument(
            flag, action=_OfPlane, type=checked(parse), default=default, metavar=metavar, help=description
        )

    plane.add_argument("--plane", action=_NewPlane, dest="planes", default=[], metavar="NAME", help="name a plane")
    add("--quad", QUAD_FORM, "the target's corners in pixels, in order around it; they may be negative", parse_quad)
    add("--picture", "IMAGE", "in place of a quad, find this front view of the target", Path)
    add("--key", f"N:{QUAD_FORM}", "the corners on frame N, which the track passes through; may be repeated", _key)
    add("--delete-key", "N", "remove a saved track's key; may be repeated", parse_frame)
    add("--region", REGION_FORM, "the polygon to track, if not the quad", lambda text: parse_numbers(text, REGION_FORM))
    add("--holdout", "MATTE", "ignore a matte's white, a track file's planes, or a named plane; may be repeated", str)
    add("--plane-size", "WxH", "the target's real size, which with --lens gives the camera's pose", parse_plane_size)

    shot = parser.add_argument_group("the shot")
    shot.add_argument(
        "--frame", type=checked(parse_frame), metavar="N", help="the frame of --quad (default: the first)"
    )
    shot.add_argument(
        "--range", type=checked(parse_range), metavar="A-B", help="track only these frames; A- is to the end"
    )
    shot.add_argument("--quads", type=Path, metavar="FILE", help="quads and keys, a line each: [name] [frame] corners")
    shot.add_argument("--lens", type=Path, metavar="FILE", help="the camera's calibration, from OpenCV, ROS or Kalibr")
    shot.add_argument("--no-resume", action="store_true", help="neither keep a checkpoint nor carry on from one")


def with_numbers_attached(argv: Sequence[str]) -> list[str]:
    """Rewrite `--quad -5,10 20,30 ...` as one word, since argparse takes `-5,10` for an option."""
    words: list[str] = []
    for word in argv:
        flag, equals, numbers = words[-1].partition("=") if words else ("", "", "")
        if flag in NUMBER_COUNTS and not equals and not re.match(r"-[-a-z]", word):
            words[-1] += f"={word}"
        elif flag in NUMBER_COUNTS and equals and _continues(numbers, word, NUMBER_COUNTS[flag]):
            words[-1] += f" {word}"
        else:
            words.append(word)
    return words


def _continues(numbers: str, word: str, count: int | None) -> bool:
    """Whether a word belongs to the numbers before it. Once there are enough, `0010` is a folder of frames."""
    parts = words_of(word.removeprefix(":"))
    room = count is None or len(words_of(numbers.replace(":", " "))) < count
    return not parts or (room and all(NUMBER.fullmatch(part) for part in parts))


def _key(text: str) -> tuple[int, list[float]]:
    frame, colon, corners = text.partition(":")
    if not colon:
        raise InputError(f"give the frame, a colon and the corners: N:{QUAD_FORM}")
    return parse_frame(frame), parse_quad(corners)
