"""A tracker's results for one sequence, in the benchmarks' own formats."""

import io
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from planetrack.evaluate.dataset import Quads, Rules, has_quad
from planetrack.evaluate.number_files import read_corners, read_rows, whole_numbers
from planetrack.support.errors import InputError

NO_QUADS = Quads.of_one_plane(np.empty((0, 8)))
CORNERS_FORMAT = ["%.4f"] * 8


def read_result(path: Path, rules: Rules) -> tuple[Quads, int | None]:
    """The quads, and how many frames the file covers, where its format tells."""
    if not rules.several_planes:
        return Quads.of_one_plane(rows := read_corners(path)), len(rows)
    rows = read_rows(path, [10, 11, 12])
    # With twelve columns it is laid out as the labels are, where the last is the plane's lasting number.
    planes = whole_numbers(rows[:, 11 if rows.shape[1] == 12 else 1], 0, "a plane", path)
    quads = Quads.from_rows(whole_numbers(rows[:, 0], 1, "a frame", path) - 1, planes, rows[:, 2:10])
    _, firsts, counts = np.unique(quads.keys, return_index=True, return_counts=True)
    if len(twice := firsts[counts > 1]):
        raise InputError(f"{path} has plane {quads.planes[twice[0]]} twice in frame {quads.frames[twice[0]] + 1}")
    return quads.where(firsts), None


def result_text(planes: Mapping[int, np.ndarray], rules: Rules) -> str:
    """From each plane's (frames, 8) corners, which are NaN where it is lost or has not begun."""
    text = io.StringIO()
    if rules.several_planes:
        numbers = np.stack(list(planes.values()), axis=1)
        frames, which = np.nonzero(np.isfinite(numbers).all(axis=2))
        # The kit drops rows without an eleventh column, the class, which we do not estimate.
        rows = np.column_stack(
            [frames + 1, np.array(list(planes))[which], numbers[frames, which], -np.ones_like(which)]
        )
        np.savetxt(text, rows, ["%d", "%d", *CORNERS_FORMAT, "%d"], ",")
    else:
        [numbers] = planes.values()
        if rules.holds_lost:
            numbers = numbers[np.maximum.accumulate(np.arange(len(numbers)) * has_quad(numbers))]
        np.savetxt(text, numbers, CORNERS_FORMAT)
    return text.getvalue()
