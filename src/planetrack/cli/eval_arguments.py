"""The arguments of `planetrack eval`."""

import argparse
from pathlib import Path
from typing import Any

from planetrack.cli.parsing import add_command
from planetrack.cli.ui_arguments import add_server_arguments
from planetrack.cli.worker_arguments import add_worker_arguments
from planetrack.evaluate.entrants import DEFAULT_MODE
from planetrack.support.options import METHODS


def add_eval_command(commands: Any) -> argparse.ArgumentParser:
    summary = "score our methods, or other trackers' results, on a benchmark"
    parser = add_command(commands, "eval", summary)
    parser.add_argument("dataset", type=Path, metavar="DATASET", help="POT, PlanarTrack, MPOT-3K, or a folder of clips")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("planetrack-eval"),
        metavar="FOLDER",
        help="where the results, figures, plots and report go (default: %(default)s)",
    )

    def add_list(flag: str, dest: str, description: str) -> None:
        parser.add_argument(flag, dest=dest, action="extend", default=[], type=_names, metavar="A,B", help=description)

    add_list("--method", "methods", f"any of {', '.join(METHODS)} (default: {METHODS[0]}, or none with --results)")
    parser.add_argument(
        "--results",
        action="append",
        default=[],
        type=Path,
        metavar="DIR",
        help="score another tracker's files, SEQUENCE.txt, which needs only the labels; may be repeated",
    )
    parser.add_argument("--partial", action="store_true", help="score only the sequences and frames that --results has")
    parser.add_argument("--split", metavar="NAME", help="210 or 280; test, train or all (default: as papers report)")
    add_list("--sequences", "sequences", "only these, by name or by a pattern such as 'V*_7'")
    parser.add_argument("--no-resume", action="store_true", help="track again what an earlier run finished")

    labels = parser.add_argument_group("first-frame labels")
    choice = labels.add_mutually_exclusive_group()
    choice.add_argument("--first-frames", type=Path, metavar="DIR", help="start from the redrawn labels in this folder")
    choice.add_argument("--redraw", type=Path, metavar="DIR", help="score nothing, but redraw them in a web page")
    add_server_arguments(labels)
    add_worker_arguments(parser)
    parser.set_defaults(mode=DEFAULT_MODE)
    return parser


def _names(text: str) -> list[str]:
    if not (names := [name.strip() for name in text.split(",") if name.strip()]):
        raise argparse.ArgumentTypeError("give a name, or several with commas between")
    return names
