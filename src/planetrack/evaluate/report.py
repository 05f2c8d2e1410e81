"""The files that an evaluation leaves: its figures, its plots, and a page that holds them and the worst frames."""

import json
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from planetrack import __version__
from planetrack.evaluate import tables
from planetrack.evaluate.dataset import Sequence
from planetrack.evaluate.evaluation import Evaluation
from planetrack.evaluate.redrawn import label_name
from planetrack.evaluate.scores import BadFrame
from planetrack.footage.proxy import small_jpeg
from planetrack.footage.reader import Footage
from planetrack.support.errors import PlanetrackError
from planetrack.support.outputs import atomic_output

PICTURES = 12
ASPECT = 4 / 3
# Room around the quads, as a share of their size.
MARGIN = 0.15
# The view reaches at most this many times the label's size past it, however far off the result is.
REACH = 2.0
Box = tuple[float, float, float, float]  # Left, top, width and height, in the frame's pixels.
SCORES, OVERALL, CHALLENGES, PAGE = REPORT_FILES = ("scores.json", "precision.png", "challenges.png", "report.html")


@dataclass(frozen=True, eq=False, kw_only=True)
class WorstPicture:
    name: str
    bad: BadFrame
    view: Box
    number: int | None = None  # The footage's own for the frame; None where the frames are not at hand.
    jpeg: bytes | None = None  # None where the frames are not at hand.
    jpeg_box: Box | None = None


def worst_pictures(evaluation: Evaluation, name: str) -> list[WorstPicture]:
    """The worst frame of each of the sequences with the lowest precision; of only a few sequences, several each."""
    scores, failures = evaluation.scores[name], evaluation.failures.get(name, {})
    sequences = [each for each in evaluation.dataset.sequences if scores[each.name].count and each.name not in failures]
    sequences.sort(key=lambda each: scores[each.name].within.mean() / scores[each.name].count)
    candidates = [(rank, each, bad) for each in sequences for rank, bad in enumerate(scores[each.name].worst)]
    chosen = sorted(candidates, key=lambda each: each[0])[:PICTURES]
    return [_picture(sequence, bad, evaluation.dataset.rules.several_planes) for _, sequence, bad in chosen]


def _picture(sequence: Sequence, bad: BadFrame, several_planes: bool) -> WorstPicture:
    name, view = label_name(sequence.name, bad.plane, several_planes), _view(bad)
    number, image = _frame(sequence, bad.frame)
    picture = WorstPicture(name=name, bad=bad, view=view, number=number)
    if image is not None:
        corner, size = np.array(view[:2]), image.shape[1::-1]
        left, top = np.clip(np.floor(corner), 0, size).astype(int).tolist()
        right, bottom = np.clip(np.ceil(corner + view[2:]) + 1, 0, size).astype(int).tolist()
        if left < right and top < bottom:
            box = left - 0.5, top - 0.5, right - left, bottom - top
            return replace(picture, jpeg=small_jpeg(image[top:bottom, left:right]), jpeg_box=box)
    return picture


def _view(bad: BadFrame) -> Box:
    low, high = bad.truth.min(axis=0), bad.truth.max(axis=0)
    if bad.found is not None:
        reach = REACH * (high - low).max()
        near = bad.found.clip(low - reach, high + reach)
        low, high = np.minimum(low, near.min(axis=0)), np.maximum(high, near.max(axis=0))
    height = max(*((high - low) / (ASPECT, 1)).tolist(), 1) * (1 + 2 * MARGIN)
    x, y = ((low + high) / 2).tolist()
    return x - ASPECT * height / 2, y - height / 2, ASPECT * height, height


def _frame(sequence: Sequence, index: int) -> tuple[int | None, np.ndarray | None]:
    """Its number in the footage, and its image."""
    if sequence.footage is not None:
        # Scoring needs only the labels, so frames that cannot be read cost just their picture.
        with suppress(PlanetrackError), Footage(sequence.footage) as clip:
            number = clip.info.first_frame + index
            return number, clip.frame(number).image
    return None, None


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
            (folder / name).unlink(missing_ok=True)  # An older plot would be taken for this evaluation's.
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
        worst={entry.name: worst_pictures(evaluation, entry.name) for entry in evaluation.entries},
    )


def _numbers(values: np.ndarray) -> str:
    return " ".join(f"{value:.2f}" for value in np.ravel(values))
