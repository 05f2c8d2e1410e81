"""The command line: a thin layer over the library. Each command imports what it needs only when it runs."""

import logging
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from planetrack.cli.arguments import parse_arguments
from planetrack.cli.process import Stopped, guarded_streams, stopping_on_signals
from planetrack.support.errors import PlanetrackError
from planetrack.support.tuning import tune_process

EXIT_FAILED = 1
EXIT_SIGNALLED = 128  # Plus the signal's number, as shells report it.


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
        logging.basicConfig(format="planetrack: %(message)s")
        logging.getLogger("planetrack").setLevel(logging.INFO)
        import_module(f"planetrack.cli.{arguments.command}").run(arguments)
    finally:
        sys.stdout.flush()  # While a failure can still be handled.
