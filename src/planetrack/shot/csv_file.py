"""The table of results: a row for each plane and frame."""

import csv
import io
from collections.abc import Mapping, Sequence

from planetrack.trackers.result import Result

CORNER_COLUMNS = [axis + corner for corner in "1234" for axis in "xy"]
HOMOGRAPHY_COLUMNS = [f"h{row}{column}" for row in "123" for column in "123"]
COLUMNS = ["plane", "frame", "status", "confidence", *CORNER_COLUMNS, *HOMOGRAPHY_COLUMNS]
POSE_COLUMNS = ["rx", "ry", "rz", "tx", "ty", "tz"]
DECIMALS = 4
POSE_DECIMALS = 8
# The last row multiplies two coordinates, so 4 decimals of a pixel at 8K take this many.
HOMOGRAPHY_DECIMALS = 12
FORMULA_STARTS = ("=", "+", "-", "@")


def csv_text(planes: Mapping[str, Sequence[Result]]) -> str:
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    posed = any(result.pose for results in planes.values() for result in results)
    table.writerow([*COLUMNS, *POSE_COLUMNS * posed, "in_view"])
    for name, results in planes.items():
        cell = text_cell(name)
        for result in results:
            pose = _pose_cells(result) if posed else []
            table.writerow([cell, *_cells(result), *pose, decimal_text(result.in_view, DECIMALS)])
    return text.getvalue()


def text_cell(text: str) -> str:
    """Marked as text, if a spreadsheet would take it for a formula."""
    return f"'{text}" if text.lstrip().startswith(FORMULA_STARTS) else text


def _cells(result: Result) -> list[str]:
    cells = [str(result.frame), result.status, decimal_text(result.confidence, DECIMALS)]
    if result.corners is None or result.homography is None:
        return cells + [""] * (len(CORNER_COLUMNS) + len(HOMOGRAPHY_COLUMNS))
    cells += [decimal_text(value, DECIMALS) for value in result.corners.ravel().tolist()]
    return cells + [decimal_text(value, HOMOGRAPHY_DECIMALS) for value in result.homography.ravel().tolist()]


def _pose_cells(result: Result) -> list[str]:
    if result.pose is None:
        return [""] * len(POSE_COLUMNS)
    return [decimal_text(value, POSE_DECIMALS) for value in (*result.pose.rvec, *result.pose.translation)]


def decimal_text(value: float, decimals: int) -> str:
    """With no exponent, no trailing zeros and no negative zero."""
    return f"{value:z.{decimals}f}".rstrip("0").removesuffix(".")
