"""`planetrack eval`."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from planetrack.cli.arguments import (
    add_options,
    add_server_arguments,
    add_worker_arguments,
    chosen_options,
    chosen_workers,
)
from planetrack.cli.report import counting_bar, print_line
from planetrack.cli.ui import serve
from planetrack.evaluate import DEFAULT_MODE
from planetrack.support.errors import InputError, PlanetrackError
from planetrack.support.options import METHODS


def add_arguments(parser: ArgumentParser) -> None:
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
    add_options(parser, without=["--method"])


def _names(text: str) -> list[str]:
    if not (names := [name.strip() for name in text.split(",") if name.strip()]):
        raise ArgumentTypeError("give a name, or several with commas between")
    return names


def run(arguments: Namespace) -> None:
    from planetrack.evaluate.benchmark import evaluate_dataset
    from planetrack.evaluate.report import PAGE
    from planetrack.evaluate.tables import evaluation_text

    if arguments.redraw:
        _redraw(arguments)
        return
    with counting_bar("Tracking", "runs") as progress:
        evaluation = evaluate_dataset(
            arguments.dataset,
            arguments.output,
            methods=arguments.methods,
            results=arguments.results,
            split=arguments.split,
            sequences=arguments.sequences,
            first_frames=arguments.first_frames,
            partial=arguments.partial,
            resume=not arguments.no_resume,
            workers=chosen_workers(arguments),
            progress=progress,
            **chosen_options(arguments),
        )
    print_line(f"{evaluation_text(evaluation)}\n\nWrote {arguments.output / PAGE}, and the figures and plots beside it")
    if failed := sum(map(len, evaluation.failures.values())):
        raise PlanetrackError(f"{failed} of the runs failed: the same command tries just those again")


def _redraw(arguments: Namespace) -> None:
    from planetrack.evaluate.layouts import open_dataset
    from planetrack.evaluate.redrawn import Redrawing
    from planetrack.evaluate.tables import moves_table

    if arguments.methods or arguments.results:
        raise InputError("--redraw scores nothing: redraw first, and then give that folder as --first-frames")
    work = Redrawing(open_dataset(arguments.dataset, arguments.split, arguments.sequences), arguments.redraw)
    serve(work, arguments)
    if moves := list(work.moves().values()):
        print(f"\n{moves_table(moves, work.dataset.rules.several_planes).text()}\n")
    print(work.summary())
