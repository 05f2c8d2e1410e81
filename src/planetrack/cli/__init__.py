"""The command line: a thin layer over the library. Each command imports what it needs only when it runs."""

import io
import logging
import sys
from collections.abc import Sequence
from importlib import import_module

from planetrack.cli.arguments import parse_arguments
from planetrack.errors import PlanetrackError
from planetrack.tuning import tune_process

EXIT_FAILED = 1
EXIT_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
    tune_process()
    logging.basicConfig(format="planetrack: %(message)s")
    logging.getLogger("planetrack").setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A file's name need not fit the terminal's encoding.
    try:
        import_module(f"planetrack.cli.{arguments.command}").run(arguments)
    except PlanetrackError as error:
        print(f"planetrack: error: {error}", file=sys.stderr)
        return EXIT_FAILED
    except KeyboardInterrupt:
        print("planetrack: interrupted", file=sys.stderr)
        return EXIT_INTERRUPTED
    return 0
