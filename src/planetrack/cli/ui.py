"""`planetrack ui`."""

from __future__ import annotations

import sys
import threading
from argparse import ArgumentParser, Namespace
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from planetrack.cli.arguments import add_pixel_aspect, add_server_arguments
from planetrack.support.errors import InputError

if TYPE_CHECKING:
    from planetrack.evaluate.redrawn import Redrawing
    from planetrack.ui.workspace import Workspace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "path", nargs="?", type=Path, metavar="FOOTAGE", help="footage, or a track file to carry on with"
    )
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="the track file (default: NAME.track.json beside the footage)"
    )
    add_pixel_aspect(parser)
    add_server_arguments(parser)


def run(arguments: Namespace) -> None:
    from planetrack.shot.workfile import MismatchError
    from planetrack.ui.workspace import Workspace

    if arguments.path is None and (arguments.output or arguments.pixel_aspect):
        raise InputError("-o and --pixel-aspect need footage to apply to")
    with closing(workspace := Workspace()):
        if arguments.path is not None:
            try:
                workspace.open(arguments.path, file=arguments.output, pixel_aspect=arguments.pixel_aspect)
            except MismatchError as error:
                print(f"The page will ask what to do: {error}", file=sys.stderr)
        serve(workspace, arguments)


def serve(work: Workspace | Redrawing, arguments: Namespace) -> None:
    """Until Ctrl-C."""
    import webbrowser

    from planetrack.ui.server import Server

    server = Server(work, arguments.port)
    print(f"Open {server.url}\nWork is saved as it goes. Ctrl-C stops the server.", flush=True)
    if not arguments.no_browser:
        # A browser in the terminal would not return until it is closed.
        threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
    with suppress(KeyboardInterrupt):
        server.run()
