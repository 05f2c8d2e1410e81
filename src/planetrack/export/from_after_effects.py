"""Reading a Corner Pin or a CC Power Pin out of keyframe text, as After Effects and Mocha write it."""

import re

from planetrack.export.keyed import Curve, KeyedPin, add_key, number, rescaled
from planetrack.export.pin import IN_READING_ORDER
from planetrack.footage.description import FootageInfo
from planetrack.footage.limits import SHAPE_TOLERANCE
from planetrack.support.errors import InputError
from planetrack.support.texts import NUMBER

TITLE = re.compile(r"After\s+Effects.{0,40}Keyframe\s+Data", re.IGNORECASE)
END = re.compile(r"End\s+of\s+Keyframe\s+Data", re.IGNORECASE)
HEADER_FIELD = re.compile(r"(units per second|source (?:width|height|pixel aspect ratio)) (\S+)")
# Names may be translated, but these endings are not.
PARAMETER = re.compile(r"(.*#[0-9]+) (?:.*-000([0-9])|.*#([0-9]))")
ROW = re.compile(r"[-+.]*[0-9]")
Block = list[tuple[int, list[str]]]  # Each row's line number and cells.


def read_after_effects(text: str, footage: FootageInfo, rate: float | None = None) -> list[KeyedPin]:
    """`rate` is the frames a second at which the footage was played there, if the user has said."""
    header, shown = dict[str, float](), {}
    effects: dict[str, dict[int, Block]] = {}
    for heading, rows in _blocks(text).items():
        if field := HEADER_FIELD.fullmatch(heading):
            header[field[1]] = number(field[2], f"the header's {field[1]}")
        elif parameter := PARAMETER.fullmatch(heading):
            # The top left is `-0001` or `#2` in Corner Pin, and `-0002` in CC Power Pin.
            first = 1 if parameter[2] and "power" not in heading else 2
            effects.setdefault(parameter[1], {})[int(parameter[2] or parameter[3]) - first] = rows
        elif "#" in heading or not rows:
            continue
        elif heading.endswith("opacity"):
            [shown] = _curves(rows, 1)
        else:  # The layer's own properties have no number, in any language.
            raise InputError(
                f"its block {heading[:60]!r} may move the layer: copy a corner pin alone, without motion blur"
            )
    pins = [corners for corners in effects.values() if corners.keys() >= set(range(4))]
    if len(pins) != 1:
        raise InputError(f"it must hold the four corners of one Corner Pin or CC Power Pin, and holds {len(pins)}")
    pairs = (_curves(pins[0][corner], 2) for corner in IN_READING_ORDER)
    scale = _scale(header, footage)
    curves = [rescaled(curve, factor, -0.5) for pair in pairs for curve, factor in zip(pair, scale, strict=True)]
    last = max((abs(frame) for curve in curves for frame in curve if frame is not None), default=0)
    frame_ratio = _frame_ratio(header.get("units per second", 0), last, footage, rate)
    return [KeyedPin(None, [_retimed(curve, frame_ratio) for curve in curves], _retimed(shown, frame_ratio))]


def _scale(header: dict[str, float], footage: FootageInfo) -> tuple[float, float]:
    """From the source's pixels to the footage's. A side of 0 is not known."""
    (width, height), source = footage.size, (header.get("source width", 0), header.get("source height", 0))
    if min(source) <= 0:
        scale = width / source[0] if source[0] > 0 else height / source[1] if source[1] > 0 else 1
        return scale, scale
    across, down = width / source[0], height / source[1]
    stretches = (1, (header.get("source pixel aspect ratio") or 1) / float(footage.pixel_aspect))
    if not any(abs(across / down - stretch) <= SHAPE_TOLERANCE * stretch for stretch in stretches):
        sizes = "{:g} x {:g} layer, and the footage is {} x {}".format(*source, width, height)
        raise InputError(f"it was made on a {sizes}: copy it from a layer of the footage's shape")
    return across, down


def _frame_ratio(units: float, last: float, footage: FootageInfo, rate: float | None) -> float:
    """The footage's frames in one of the text's, whose keys go up to `last`."""
    played = rate or float(footage.rate or units)
    if units <= 0 or abs(played / units - 1) * last < 0.5:
        return 1.0
    if rate is None:
        raise InputError(
            f"its keys count {units:g} frames a second, and the footage has {played:.5g}: give --rate {played:.5g} if "
            f"the footage played at its own speed there, or --rate {units:g} if each frame of it had one key"
        )
    return played / units


def _retimed(curve: Curve, frame_ratio: float) -> Curve:
    return {None if frame is None else round(frame * frame_ratio, 3): value for frame, value in curve.items()}


def _blocks(text: str) -> dict[str, Block]:
    """The rows under each heading. Headings are in lower case, with single spaces."""
    blocks: dict[str, Block] = {}
    rows: Block | None = None
    after_heading = False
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
        # The line that names the columns is indented under its heading, in any language.
        elif cells and cells[0].lower() != "frame" and not (after_heading and line[0].isspace()):
            rows = blocks.setdefault(" ".join(cells).lower(), [])
        after_heading = (
            bool(cells) and not line[0].isspace() and not TITLE.search(line) and not NUMBER.fullmatch(cells[-1])
        )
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
