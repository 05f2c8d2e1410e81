"""The files that an evaluation leaves: its figures, its plots, and a page that holds them all."""

import json
from base64 import b64encode
from pathlib import Path

import numpy as np

from planetrack import __version__
from planetrack.evaluate import tables
from planetrack.evaluate.evaluation import Evaluation
from planetrack.evaluate.worst import worst_pictures
from planetrack.support.outputs import atomic_output

SCORES, OVERALL, CHALLENGES, PAGE = REPORT_FILES = ("scores.json", "precision.png", "challenges.png", "report.html")


def write_reports(evaluation: Evaluation, folder: Path) -> None:
    from planetrack.evaluate.plots import challenge_plot, overall_plot

    plots = {OVERALL: overall_plot(evaluation), CHALLENGES: challenge_plot(evaluation)}
    files = {
        SCORES: json.dumps(evaluation.as_json(), allow_nan=False).encode(),
        **plots,
        # A file's name need not be valid Unicode.
        PAGE: _page(evaluation, plots[OVERALL], plots[CHALLENGES]).encode(errors="backslashreplace"),
    }
    for name, data in files.items():
        if data is None:
            (folder / name).unlink(missing_ok=True)  # It would pass for this evaluation's.
            continue
        with atomic_output(folder / name) as scratch:
            scratch.write_bytes(data)


def _page(evaluation: Evaluation, overall: bytes | None, challenges: bytes | None) -> str:
    """One file, with no script. The template escapes every value."""
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.filters |= {"base64": lambda data: b64encode(data).decode(), "numbers": _numbers}
    several_planes = evaluation.dataset.rules.several_planes
    return templates.get_template(PAGE).render(
        evaluation=evaluation,
        version=__version__,
        remarks=tables.remarks(evaluation),
        overall=tables.overall_table(evaluation),
        clear_mot=tables.clear_mot_table(evaluation),
        challenges=[tables.challenge_table(evaluation, by_sequence=way) for way in (False, True)],
        sequences=tables.sequence_table(evaluation),
        moves=evaluation.moves and tables.moves_table(evaluation.moves, several_planes),
        overall_plot=overall,
        challenge_plot=challenges,
        worst={entrant.name: worst_pictures(evaluation, entrant.name) for entrant in evaluation.entrants},
    )


def _numbers(values: np.ndarray) -> str:
    return " ".join(f"{value:.2f}" for value in np.ravel(values))
