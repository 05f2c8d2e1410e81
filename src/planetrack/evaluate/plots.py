"""Precision plots: the share of quads within each error."""

import io
import warnings
from collections.abc import Iterator
from itertools import cycle
from math import ceil
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from planetrack.evaluate import ORACLE
from planetrack.evaluate.evaluation import Evaluation, precision
from planetrack.evaluate.scores import CURVE_PX
from planetrack.support.texts import printable

# Okabe and Ito's, which colour-blind eyes can tell apart. Past seven trackers, the dashes change.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
DASHES = ("-", "-.", ":")
# Wide and behind the rest, since it often runs along the best of them.
ORACLE_LINE: dict[str, Any] = {"color": "#c8c8c8", "linewidth": 4.5, "zorder": 1.8}
PANEL_INCHES = (4.6, 3.5)
COLUMNS = 3
DPI = 130
MAX_NAME = 36
# Names are never formulas.
STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "figure.constrained_layout.hspace": 0.07,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}

Panel = tuple[str, list[str] | None, bool]  # Its title, its sequences, and whether each of them weighs the same.


def overall_plot(evaluation: Evaluation) -> bytes:
    return _png(evaluation, [("Pooled", None, False), ("By sequence", None, True)])


def challenge_plot(evaluation: Evaluation) -> bytes | None:
    panels: list[Panel] = [(f"{name}, pooled", members, False) for name, members in evaluation.challenges.items()]
    return _png(evaluation, panels) if panels else None


def _png(evaluation: Evaluation, panels: list[Panel]) -> bytes:
    columns, png = min(len(panels), COLUMNS), io.BytesIO()
    rows = ceil(len(panels) / columns)
    with rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # A letter that the font lacks is drawn as a box.
        figure = Figure((columns * PANEL_INCHES[0], rows * PANEL_INCHES[1]), DPI, layout="constrained")
        figure.suptitle(printable(evaluation.dataset.name), fontweight="bold")
        for place, panel in enumerate(panels, 1):
            _draw(figure.add_subplot(rows, columns, place), evaluation, *panel)
        figure.savefig(png, format="png")
    return png.getvalue()


def _draw(axes: Axes, evaluation: Evaluation, title: str, sequences: list[str] | None, by_sequence: bool) -> None:
    rules = evaluation.dataset.rules
    limit, entries = rules.limits_px[-1] if rules.several_planes else 5, []
    styles: Iterator[dict[str, Any]] = cycle(
        [{"color": colour, "linestyle": dashes} for dashes in DASHES for colour in COLOURS]
    )
    for name, style in zip(evaluation.names, styles, strict=False):
        summary = evaluation.summary(name, sequences)
        if (curve := summary.by_sequence if by_sequence else summary.pooled) is not None:
            [line] = axes.plot(CURVE_PX, curve, **(ORACLE_LINE if name == ORACLE else style))
            entries.append((precision(curve, limit) or 0, line, _shortened(name)))
    entries.sort(key=lambda entry: -entry[0])
    labels = [f"{figure:.1f}  {name}" for figure, _, name in entries]
    legend = axes.legend([line for _, line, _ in entries], labels, title=f"p@{limit}", loc="best", fontsize=8)
    legend.set_in_layout(False)
    axes.set(title=_shortened(title), xlim=(0, rules.curve_px), ylim=(0, 101))
    axes.set(xlabel="Corner error, px", ylabel="Per cent of quads within it")
    axes.grid(alpha=0.3)


def _shortened(name: str) -> str:
    name = printable(name)
    return name if len(name) <= MAX_NAME else f"\N{HORIZONTAL ELLIPSIS}{name[1 - MAX_NAME :]}"
