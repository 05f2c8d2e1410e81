"""The arguments of `planetrack ui`."""

from pathlib import Path
from typing import Any

from planetrack.cli.footage_arguments import add_pixel_aspect
from planetrack.cli.parsing import add_command


def add_ui_command(commands: Any) -> None:
    summary = "open a local web page to click corners, track, review, correct and export"
    ui = add_command(commands, "ui", summary)
    ui.add_argument("path", nargs="?", type=Path, metavar="FOOTAGE", help="footage, or a track file to carry on with")
    ui.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="the track file (default: NAME.track.json beside the footage)"
    )
    add_pixel_aspect(ui)
    add_server_arguments(ui)


def add_server_arguments(group: Any) -> None:
    group.add_argument("--port", type=int, default=0, help="on 127.0.0.1 (default: any that is free)")
    group.add_argument("--no-browser", action="store_true", help="only print the page's address")
