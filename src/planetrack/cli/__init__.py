"""The command line: a thin layer over the library. Each command imports what it needs only when it runs."""

import gc
import io
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from planetrack.cli.arguments import parse_arguments
from planetrack.errors import PlanetrackError

EXIT_FAILED = 1
EXIT_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
    # Our matrices are tiny, and OpenBLAS's idle threads spin on the cores that decode and track.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Tracking makes many short-lived objects and few cycles, so looking for those so often is wasted time.
    gc.set_threshold(20_000)
    # Once glibc has freed a block this large, it reuses memory for pictures and does not map fresh pages for each.
    bytes(30_000_000)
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
