"""The arguments of `planetrack track` that say what to track, and where."""

import argparse
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from planetrack.cli.parsing import checked
from planetrack.support.errors import InputError
from planetrack.support.texts import (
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

CORNER_FORM, POINT_FORM, DRAG_FORM = "N:C,x,y", "N:u,v,x,y", "N:x,y,X,Y"
DRAWING_FORM = f"[NAME@]N:{REGION_FORM}"
# Options whose numbers may be negative or come as several words, and how many they take; None for any.
NUMBER_COUNTS = {"--quad": 8, "--key": 9, "--region": None, "--move-quad": 9}
LISTS = ("key", "holdout", "delete_key", "corner", "point", "drag", "draw_holdout", "lost", "not_lost", "clear")
CLEARED = ("region", "holdouts", "lens")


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
    add("--corner", CORNER_FORM, "key corner C alone on frame N; may be repeated", _framed(CORNER_FORM, 3))
    add(
        "--point", POINT_FORM, "key the place (u, v) of the quad's unit square; may be repeated", _framed(POINT_FORM, 4)
    )
    add("--region", REGION_FORM, "the polygon to track, if not the quad", lambda text: parse_numbers(text, REGION_FORM))
    add("--holdout", "MATTE", "ignore a matte's white, a track file's planes, or a named plane; may be repeated", str)
    add("--draw-holdout", DRAWING_FORM, "ignore a polygon, which moves between the keys of one name", _drawing)
    add("--lost", "A-B", "report these frames as lost; may be repeated", _stretch)
    add("--smoothing", "FRAMES", "smooth the track over about this many frames on each side", _smoothing)
    add("--plane-size", "WxH", "the target's real size, which with --lens gives the camera's pose", parse_plane_size)

    plane = parser.add_argument_group("a saved track's plane", "These go with a track file in place of the footage.")
    add("--delete-key", "N", "remove the keys on frame N; may be repeated", parse_frame)
    add("--drag", DRAG_FORM, "key any point: what is tracked to (x, y) belongs at (X, Y)", _framed(DRAG_FORM, 4))
    add("--move-quad", f"N:{QUAD_FORM}", "report this quad of the same plane instead, in every frame", _key)
    add("--not-lost", "A-B", "take back --lost; may be repeated", _stretch)
    add("--again", "A-B", "track only these frames again", _stretch)
    add("--clear", "WHAT", f"drop one of its {', '.join(CLEARED)}; may be repeated", _cleared)

    shot = parser.add_argument_group("the shot")
    shot.add_argument(
        "--frame", type=checked(parse_frame), metavar="N", help="the frame of --quad (default: the first)"
    )
    shot.add_argument(
        "--range",
        type=checked(parse_range),
        metavar="A-B",
        help="track only these frames, or extend a saved track to them; A- is to the end",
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


def _framed(form: str, count: int | None = None) -> Callable[[str], tuple[int, list[float]]]:
    """A parser of a frame, a colon and some numbers."""

    def parse(text: str) -> tuple[int, list[float]]:
        frame, colon, rest = text.partition(":")
        numbers = parse_numbers(rest, form)
        if not colon or count not in (None, len(numbers)):
            raise InputError(f"give the frame, a colon and {count or 'the'} numbers: {form}")
        return parse_frame(frame), numbers

    return parse


def _drawing(text: str) -> tuple[str, int, list[float]]:
    name, _, rest = text.rpartition("@")
    return name, *_framed(DRAWING_FORM)(rest)


def _stretch(text: str) -> tuple[int, int]:
    first, last = (parse_frame(text),) * 2 if text.strip().isdigit() else parse_range(text)
    if first is None or last is None or last < first:
        raise InputError("give one frame, or the first and then the last as A-B")
    return first, last


def _smoothing(text: str) -> float:
    if len(numbers := parse_numbers(text, "a number of frames")) != 1:
        raise InputError("give one number of frames, with a point for decimals")
    return numbers[0]


def _cleared(text: str) -> str:
    if text not in CLEARED:
        raise InputError(f"choose one of {', '.join(CLEARED)}")
    return text
