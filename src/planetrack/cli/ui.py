"""`planetrack ui`."""

import sys
import threading
import webbrowser
from argparse import Namespace
from contextlib import closing, suppress

from planetrack.evaluate.redrawing import Redrawing
from planetrack.shot.workfile import MismatchError
from planetrack.support.errors import InputError
from planetrack.ui.desk import Desk
from planetrack.ui.server import Server


def run(arguments: Namespace) -> None:
    if arguments.path is None and (arguments.output or arguments.pixel_aspect):
        raise InputError("-o and --pixel-aspect need footage to apply to")
    with closing(desk := Desk()):
        if arguments.path is not None:
            try:
                desk.open(arguments.path, file=arguments.output, pixel_aspect=arguments.pixel_aspect)
            except MismatchError as error:
                print(f"The page will ask what to do: {error}", file=sys.stderr)
        serve(desk, arguments)


def serve(work: Desk | Redrawing, arguments: Namespace) -> None:
    """Until Ctrl-C."""
    server = Server(work, arguments.port)
    print(f"Open {server.url}\nWork is saved as it goes. Ctrl-C stops the server.", flush=True)
    if not arguments.no_browser:
        # A browser in the terminal would not return until it is closed.
        threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
    with suppress(KeyboardInterrupt):
        server.run()
