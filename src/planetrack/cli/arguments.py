"""How arguments are parsed, and those that several commands share."""

import argparse
import re
from collections.abc import Callable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import planetrack
from planetrack.footage.address import DEFAULT_TIMEOUT_S, without_secrets
from planetrack.support.errors import InputError
from planetrack.support.options import MASK_SIZE_RANGE_PX, MASK_SIZE_STEP_PX, METHODS, MOTIONS, Options
from planetrack.support.texts import NUMBER, parse_frame, parse_numbers, parse_ratio, words_of

T = TypeVar("T")

EXIT_USAGE = 2
FIRST_FRAME = "the host's number for the footage's first frame (default: the host's usual one)"
# Options whose numbers may be negative or come as several words, and how many they take; None for any.
NUMBER_COUNTS = {"--quad": 8, "--key": 9, "--region": None, "--move-quad": 9}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(EXIT_USAGE, f"planetrack: error: {without_secrets(message)} (see {self.prog} --help)\n")


def add_command(commands: Any, name: str, summary: str, **details: Any) -> argparse.ArgumentParser:
    """`summary` is its line in the list of commands, and the first sentence of its own help."""
    description = f"{summary[0].upper()}{summary[1:]}."
    return commands.add_parser(name, help=summary, description=description, allow_abbrev=False, **details)


def checked(parse: Callable[[str], T]) -> Callable[[str], T]:
    """A parser of ours as an argument's type."""

    def parsed(text: str) -> T:
        try:
            return parse(text)
        except InputError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return parsed


def framed(form: str, count: int | None = None) -> Callable[[str], tuple[int, list[float]]]:
    """A parser of a frame, a colon and some numbers."""

    def parse(text: str) -> tuple[int, list[float]]:
        frame, colon, rest = text.partition(":")
        numbers = parse_numbers(rest, form)
        if not colon or count not in (None, len(numbers)):
            raise InputError(f"give the frame, a colon and {count or 'the'} numbers: {form}")
        return parse_frame(frame), numbers

    return parse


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


def add_options(parser: argparse.ArgumentParser, without: Sequence[str] = ()) -> None:
    """An option that is not given is left out of the arguments, unless the command has set a default for it."""
    group = parser.add_argument_group("tracking")

    def add(flag: str, description: str, **details: Any) -> None:
        if flag in without:
            return
        name = flag.removeprefix("--").replace("-", "_")
        default = parser.get_default(name) or getattr(Options, name)
        group.add_argument(
            flag,
            default=argparse.SUPPRESS,
            help=f"{description} (default: {'by method' if default is None else default})",
            **details,
        )

    low, high = MASK_SIZE_RANGE_PX
    add("--method", "how to track", choices=METHODS)
    add("--mode", "file may look back to revise earlier frames; causal never does", choices=("file", "causal"))
    add("--motion", "how the plane may move in the picture", choices=MOTIONS)
    add("--fill-gaps", "bridge lost stretches of up to N frames, and mark them coarse", type=int, metavar="N")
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
    """The fields of `Options` that were given, checked."""
    chosen = {field.name: getattr(arguments, field.name) for field in fields(Options) if field.name in arguments}
    Options(**chosen)
    return chosen


def add_pixel_aspect(group: Any) -> None:
    group.add_argument(
        "--pixel-aspect",
        type=checked(parse_ratio),
        metavar="RATIO",
        help="a pixel's width over its height, such as 2 or 4:3 (default: what the file says, or 1)",
    )


def add_moved_footage(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--footage",
        dest="moved",
        type=Path,
        metavar="PATH",
        help="where a track file's footage is now, if it has moved",
    )


def add_footage_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the footage")
    add_pixel_aspect(group)
    group.add_argument(
        "--rate", type=checked(parse_ratio), metavar="FPS", help="a sequence's frames a second, such as 25 or 23.976"
    )
    group.add_argument(
        "--timeout",
        type=float,
        default=DEFAULT_TIMEOUT_S,
        metavar="SECONDS",
        help="how long to wait for a frame from a camera or a stream (default: %(default)g)",
    )


def add_track_arguments(parser: argparse.ArgumentParser, output: str) -> None:
    parser.add_argument("track", metavar="TRACK.json", type=Path, help="a track file")
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="FILE", help=output)
    parser.add_argument("--plane", metavar="NAME", help="which plane, where the file holds several")
    add_moved_footage(parser)
    parser.add_argument(
        "--keep-coarse", action="store_true", help="use every coarse frame, even those that may be far off"
    )


def add_server_arguments(group: Any) -> None:
    group.add_argument("--port", type=int, default=0, help="on 127.0.0.1 (default: any that is free)")
    group.add_argument("--no-browser", action="store_true", help="only print the page's address")


def add_worker_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("workers")
    group.add_argument("--workers", type=int, metavar="N", help="how many work at once (default: one a core)")
    group.add_argument(
        "--threads", type=int, metavar="N", help="for each worker (default: its share of the cores; on Ray, 1)"
    )
    group.add_argument("--ray", metavar="ADDRESS", help="work on a running Ray cluster: HOST:PORT, or auto")
    group.add_argument(
        "--gpus",
        type=float,
        default=planetrack.Workers.gpus,
        metavar="SHARE",
        help="on Ray, reserve 0 to 1 of a GPU a worker",
    )


def chosen_workers(arguments: argparse.Namespace) -> "planetrack.Workers":
    return planetrack.Workers(
        count=arguments.workers, threads=arguments.threads, ray=arguments.ray, gpus=arguments.gpus
    )
