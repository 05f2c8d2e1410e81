"""FFmpeg's `perspective` filter, as a filter graph."""

import math
from itertools import pairwise
from pathlib import Path

import numpy as np

from planetrack.export.pin import IN_READING_ORDER, Pin, pixels
from planetrack.footage.sequence import first_file, is_sequence, numbered_files
from planetrack.geometry.homography import UNIT_SQUARE, homography_between, warp_points
from planetrack.geometry.picture import picture_edges
from planetrack.geometry.quad import side_lengths
from planetrack.support.errors import InputError
from planetrack.support.ranges import Range, ranges_of
from planetrack.support.texts import command_line

# The filter smears the edge of its input outwards, so the insert gets a clear border this wide.
BORDER_PX = 2
# The filter parses all of its expressions again on every frame, so a long track is shared among several, each switched
# on in its turn. Each holds 8 bytes a pixel, which limits their number.
FRAMES_PER_FILTER, MAX_FILTERS = 200, 40
# FFmpeg stops reading a sequence at a gap, so each unbroken run of it is an input.
MAX_RUNS = 24


def text(pin: Pin) -> str:
    runs = _runs(pin)
    if pin.stabilize:
        return f"{_plate(pin, runs)}format=gbrp,{_perspective(pin, pin.reference, 'source')}\n"
    width, height = pin.footage.size
    inner = (width - 2 * BORDER_PX, height - 2 * BORDER_PX)
    # The filter shrinks without filtering, so first drop the detail that the largest view cannot show.
    longest = np.max([side_lengths(quad) for quad in pin.quads], axis=0).reshape(2, 2).max(0)
    shown = np.clip(np.ceil(longest), 2, inner).astype(int)
    # A frame before or after the track is hidden too. `n` counts from 0.
    found = _choice("n", pin.frames[0] - 2, ["0", *(str(int(found)) for found in pin.found), "0"])
    graph = [
        f"{_plate(pin, runs)}split[plate][clock]",
        # One copy of the insert for each frame of the footage, whatever the rate of either.
        "[clock]format=gbrap,crop={}:{},lutrgb=r=0:g=0:b=0:a=0[blank]".format(*inner),
        "[{}:v]format=gbrap,scale={}:{},scale={}:{},setsar=1[insert]".format(len(runs) or 1, *shown, *inner),
        f"[blank][insert]overlay=format=gbrp,pad={width}:{height}:{BORDER_PX}:{BORDER_PX}:color=black@0,"
        f"{_perspective(pin, picture_edges(inner) + BORDER_PX, 'destination')}[pinned]",
        f"[plate][pinned]overlay=format=auto:shortest=1:enable='{found}'",
    ]
    return ";\n".join(graph) + "\n"


def steps(pin: Pin, file: Path) -> list[str]:
    footage = pin.footage
    plate = ["-i", str(footage.path)]
    if is_sequence(footage.path):
        rate, pattern = ["-framerate", f"{pin.rate:g}"], _pattern(first_file(footage.path), footage.first_frame)
        plate = [word for first, _ in _runs(pin) for word in (*rate, "-start_number", str(first), "-i", pattern)]
    inputs = plate if pin.stabilize else [*plate, "-i", "INSERT"]
    command = ["ffmpeg", *inputs, "-filter_complex_script", str(file.absolute()), "-pix_fmt", "yuv420p", "OUT.mp4"]
    return [
        f"Run: {command_line(command)}",
        "With FFmpeg 7 or later, write -/filter_complex for -filter_complex_script.",
    ]


def _runs(pin: Pin) -> list[Range]:
    """A sequence's unbroken runs of frames. A movie has none."""
    runs = ranges_of(sorted(numbered_files(pin.footage.path))) if is_sequence(pin.footage.path) else []
    if len(runs) > MAX_RUNS:
        raise InputError(f"the sequence has {len(runs) - 1} gaps, too many for FFmpeg: use `planetrack render`")
    return runs


def _plate(pin: Pin, runs: list[Range]) -> str:
    """The start of a chain that gives every frame of the footage, with black for those that a sequence skips."""
    if len(runs) < 2:
        return "[0:v]"
    gaps = [*(after[0] - before[1] - 1 for before, after in pairwise(runs)), 0]
    padded = "".join(f"[{index}:v]tpad=stop={gap}[run{index}];\n" for index, gap in enumerate(gaps))
    labels = "".join(f"[run{index}]" for index in range(len(runs)))
    return f"{padded}{labels}concat=n={len(runs)},setpts=N/{pin.rate:g}/TB,fps={pin.rate:g},"


def _pattern(first: Path, number: int) -> str:
    """The sequence as FFmpeg names it."""
    before, _, after = str(first.with_suffix("")).rpartition(str(number))
    bare = before.rstrip("0")
    digits = len(before) - len(bare) + len(str(number))
    return f"{bare.replace('%', '%%')}%0{digits}d{after.replace('%', '%%')}{first.suffix}"


def _perspective(pin: Pin, source: np.ndarray, sense: str) -> str:
    """The filter takes the positions of (0, 0), (W, 0), (0, H) and (W, H), which are not the picture's edges."""
    control_points = (UNIT_SQUARE * pin.footage.size)[IN_READING_ORDER]
    points = np.array([warp_points(homography_between(source, quad), control_points) for quad in pin.quads])
    length, filters = max(FRAMES_PER_FILTER, math.ceil(len(points) / MAX_FILTERS)), []
    for start in range(0, len(points), length):
        first, part = pin.frames[start], points[start : start + length]
        # `in` counts from 1 and `n` from 0. The first and the last filter also take the frames outside the track.
        bounds = [f"gte(n,{first - 1})"] * (start > 0)
        bounds += [f"lt(n,{first - 1 + length})"] * (start + length < len(points))
        options = (
            f"{axis}{corner}='{_choice('in', first, [pixels(value) for value in part[:, corner, column]])}'"
            for corner in range(4)
            for column, axis in enumerate("xy")
        )
        filters.append(
            f"perspective=sense={sense}:eval=frame:enable='{'*'.join(bounds) or 1}':\n" + ":\n".join(options)
        )
    return ",\n".join(filters)


def _choice(counter: str, first: int, values: list[str]) -> str:
    """An expression for the value at a count. It is a balanced tree, since FFmpeg limits their depth."""
    if len(set(values)) == 1:
        return values[0]
    half = len(values) // 2
    before, after = _choice(counter, first, values[:half]), _choice(counter, first + half, values[half:])
    return f"if(lt({counter},{first + half}),{before},{after})"
