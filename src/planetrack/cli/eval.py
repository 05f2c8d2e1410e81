"""`planetrack eval`."""

from argparse import Namespace

from planetrack.cli.arguments import chosen_options
from planetrack.cli.report import counting_bar, print_line
from planetrack.cli.worker_arguments import chosen_workers
from planetrack.evaluate.benchmark import evaluate_dataset
from planetrack.evaluate.layouts import open_dataset
from planetrack.evaluate.redrawing import Redrawing
from planetrack.evaluate.report import PAGE
from planetrack.evaluate.tables import evaluation_text, moves_table
from planetrack.support.errors import InputError, PlanetrackError


def run(arguments: Namespace) -> None:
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
    from planetrack.cli.ui import serve

    if arguments.methods or arguments.results:
        raise InputError("--redraw scores nothing: redraw first, and then give that folder as --first-frames")
    work = Redrawing(open_dataset(arguments.dataset, arguments.split, arguments.sequences), arguments.redraw)
    serve(work, arguments)
    if moves := list(work.moves().values()):
        print(f"\n{moves_table(moves, work.dataset.rules.several_planes).text()}\n")
    print(work.summary())
