"""The command line: a thin layer over the library.

Each command is a module with `add_arguments(parser)` and `run(arguments)`. So that `--help` is quick, none imports
NumPy until it runs: they take public names from `planetrack`, which loads them on use, and import others in functions.
"""

import atexit
import gc
import logging
import signal
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Collection, Sequence
from importlib import import_module

from planetrack import __version__
from planetrack.cli.arguments import Parser, add_command, with_numbers_attached
from planetrack.cli.process import Stopped, guarded_streams, stopping_on_signals
from planetrack.support.errors import PlanetrackError
from planetrack.support.threads import tune_process

EXIT_FAILED = 1
EXIT_SIGNALLED = 128  # Plus the signal's number, as shells report it.
COMMANDS = {
    "track": "track a plane through a movie or a folder of frames",
    "ui": "open a local web page to click corners, track, review, correct and export",
    "info": "print what is understood of some footage: its frames, size, rate and colour",
    "export": "write a track as a corner pin for a compositing program",
    "import": "read a corner pin from Nuke, After Effects or Mocha into a track file",
    "render": "render an insert, a stabilised shot, a matte and more from a track",
    "mark": "add clicks for the matte, and shapes, to a track file, or list them",
    "batch": "track and export a list of shots, on this machine or a Ray cluster",
    "eval": "score our methods, or other trackers' results, on a benchmark",
    "demo": "make a short clip, track it, and report the error against the known truth",
}


def build_parser(loaded: Collection[str] = COMMANDS) -> ArgumentParser:
    """The whole parser. Commands that are not in `loaded` are listed, but their modules are not imported."""
    parser = Parser(
        prog="planetrack", description="Follow a flat surface through a video, from its four corners in one frame."
    )
    parser.add_argument("--version", action="version", version=f"planetrack {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = add_command(commands, name, summary)
        if name in loaded:
            module = import_module(f"{__name__}.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run, usage_error=command.error)
    return parser


def parse_arguments(argv: Sequence[str]) -> Namespace:
    return build_parser(argv).parse_args(with_numbers_attached(argv))


def main(argv: Sequence[str] | None = None) -> int:
    with guarded_streams(), stopping_on_signals():
        try:
            _run(sys.argv[1:] if argv is None else argv)
        except PlanetrackError as error:
            print(f"planetrack: error: {error}", file=sys.stderr)
            return EXIT_FAILED
        except KeyboardInterrupt as stop:
            print("planetrack: interrupted", file=sys.stderr)
            return EXIT_SIGNALLED + (stop.number if isinstance(stop, Stopped) else signal.SIGINT)
    return 0


def _run(argv: Sequence[str]) -> None:
    try:
        arguments = parse_arguments(argv)
        tune_process()
        atexit.register(gc.freeze)  # Collecting the libraries' objects at exit would take a quarter of a second.
        logging.basicConfig(format="planetrack: %(message)s")
        logging.getLogger("planetrack").setLevel(logging.INFO)
        arguments.run(arguments)
    finally:
        sys.stdout.flush()  # While a failure can still be handled.
