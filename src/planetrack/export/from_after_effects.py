"""Reading a Corner Pin or a CC Power Pin out of keyframe text, as After Effects and Mocha write it."""

import re

from planetrack.errors import InputError
from planetrack.export.keyed import Curve, KeyedPin, add_key, number, rescaled
from planetrack.export.pin import IN_READING_ORDER

TITLE = re.compile(r"After\s+Effects.{0,40}Keyframe\s+Data", re.IGNORECASE)
END = re.compile(r"End\s+of\s+Keyframe\s+Data", re.IGNORECASE)
SOURCE_SIDE = re.compile(r"source (width|height) (\S+)")
# Names may be translated, but these endings are not.
PARAMETER = re.compile(r"(.*#[0-9]+) (?:.*-000([0-9])|.*#([0-9]))")
MOVES_LAYER = re.compile(r"(?:transform )?(anchor point|position|scale|rotation)")
ROW = re.compile(r"[-+.]*[0-9]")
Block = list[tuple[int, list[str]]]  # Each row's line number and cells.


def read_after_effects(text: str, size: tuple[int, int]) -> list[KeyedPin]:
    blocks = _blocks(text)
    scale, shown = [1.0, 1.0], {}
    effects: dict[str, dict[int, Block]] = {}
    for heading, rows in blocks.items():
        if side := SOURCE_SIDE.fullmatch(heading):
            axis = ("width", "height").index(side[1])
            scale[axis] = size[axis] / (number(side[2], "the header") or size[axis])
        elif moves := MOVES_LAYER.fullmatch(heading):
            raise InputError(f"it moves the layer's {moves[1]}: export a corner pin alone, without motion blur")
        elif heading.endswith("opacity") and "#" not in heading:
            [shown] = _curves(rows, 1)
        elif parameter := PARAMETER.fullmatch(heading):
            # The top left is `-0001` or `#2` in Corner Pin, and `-0002` in CC Power Pin.
            first = 1 if parameter[2] and "power" not in heading else 2
            effects.setdefault(parameter[1], {})[int(parameter[2] or parameter[3]) - first] = rows
    pins = [corners for corners in effects.values() if corners.keys() >= set(range(4))]
    if len(pins) != 1:
        raise InputError(f"it must hold the four corners of one Corner Pin or CC Power Pin, and holds {len(pins)}")
    pairs = (_curves(pins[0][corner], 2) for corner in IN_READING_ORDER)
    curves = [rescaled(curve, factor, -0.5) for pair in pairs for curve, factor in zip(pair, scale, strict=True)]
    return [KeyedPin(None, curves, shown)]


def _blocks(text: str) -> dict[str, Block]:
    """The rows under each heading. Headings are in lower case, with single spaces."""
    blocks: dict[str, Block] = {}
    rows: Block | None = None
    for line_number, line in enumerate(text.splitlines(), 1):
        cells = line.replace('"', " ").replace("\N{MINUS SIGN}", "-").split()
        if rows is None and not TITLE.search(line):
            continue
        if END.search(line):
            return blocks
        if cells and rows is not None and ROW.match(cells[0]):
            # Only a frame's cell may be empty, so a row of two that starts in that column has lost a value.
            if "\t" in line and not line.startswith("\t\t") and len(cells) == 2:
                cells.append("")
            rows.append((line_number, cells))
        elif cells and cells[0].lower() != "frame":
            rows = blocks.setdefault(" ".join(cells).lower(), [])
    raise InputError("it is cut short: the line `End of Keyframe Data` is missing")


def _curves(rows: Block, count: int) -> list[Curve]:
    curves: list[Curve] = [{} for _ in range(count)]
    for line_number, cells in rows:
        where = f"line {line_number}"
        constant = len(cells) == count and len(rows) == 1
        if not constant and len(cells) != count + 1 and cells[count + 1 :] != [""]:
            raise InputError(f"{where} must hold a frame and {count} value{'s' * (count > 1)}, set apart by tabs")
        values = [number(cell, where) for cell in cells[: count + 1]]
        for curve, value in zip(curves, values[-count:], strict=True):
            add_key(curve, None if constant else values[0], value, where)
    if not rows:
        raise InputError("one of its corners has no keys")
    return curves
