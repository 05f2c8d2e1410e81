"""`planetrack ui`."""

import threading
import webbrowser
from argparse import Namespace
from contextlib import suppress

from planetrack.errors import InputError
from planetrack.evaluate.redrawing import Redrawing
from planetrack.shot.project import Project
from planetrack.ui.server import Server


def run(arguments: Namespace) -> None:
    if arguments.path is None and (arguments.output or arguments.pixel_aspect):
        raise InputError("-o and --pixel-aspect need footage to apply to")
    serve(arguments.path and Project(arguments.path, arguments.output, arguments.pixel_aspect), arguments)


def serve(work: Project | Redrawing | None, arguments: Namespace) -> None:
    """Until Ctrl-C."""
    server = Server(work, arguments.port)
    print(f"Open {server.url}\nWork is saved as it goes. Ctrl-C stops the server.", flush=True)
    if not arguments.no_browser:
        # A browser in the terminal would not return until it is closed.
        threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
    with suppress(KeyboardInterrupt):
        server.run()
