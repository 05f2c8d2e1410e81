"""FFmpeg's `perspective` filter, as a filter graph."""

import shlex
from pathlib import Path

import numpy as np

from planetrack.export.pin import IN_READING_ORDER, Pin, pixels
from planetrack.footage.sequence import first_file, is_sequence
from planetrack.geometry.homography import UNIT_SQUARE, homography_between, warp_points
from planetrack.geometry.picture import picture_edges
from planetrack.geometry.quad import side_lengths

# The filter smears the edge of its input outwards, so the insert gets a clear border this wide.
BORDER_PX = 2


def text(pin: Pin) -> str:
    if pin.stabilize:
        return f"[0:v]format=gbrp,{_perspective(pin, pin.reference, 'source')}\n"
    width, height = pin.footage.size
    inner = (width - 2 * BORDER_PX, height - 2 * BORDER_PX)
    # The filter shrinks without filtering, so first drop the detail that the largest view cannot show.
    longest = np.max([side_lengths(quad) for quad in pin.quads], axis=0).reshape(2, 2).max(0)
    shown = np.clip(np.ceil(longest), 2, inner).astype(int)
    # A frame before or after the track is hidden too. `n` counts from 0.
    found = _choice("n", pin.frames[0] - 2, ["0", *(str(int(found)) for found in pin.found), "0"])
    graph = [
        "[0:v]split[plate][clock]",
        # One copy of the insert for each frame of the footage, whatever the rate of either.
        "[clock]format=gbrap,crop={}:{},lutrgb=r=0:g=0:b=0:a=0[blank]".format(*inner),
        "[1:v]format=gbrap,scale={}:{},scale={}:{},setsar=1[insert]".format(*shown, *inner),
        f"[blank][insert]overlay=format=gbrp,pad={width}:{height}:{BORDER_PX}:{BORDER_PX}:color=black@0,"
        f"{_perspective(pin, picture_edges(inner) + BORDER_PX, 'destination')}[pinned]",
        f"[plate][pinned]overlay=format=auto:shortest=1:enable='{found}'",
    ]
    return ";\n".join(graph) + "\n"


def steps(pin: Pin, file: Path) -> list[str]:
    footage = pin.footage
    plate = ["-i", str(footage.path)]
    if is_sequence(footage.path):
        numbering = ["-framerate", f"{pin.rate:g}", "-start_number", str(footage.first_frame)]
        plate = [*numbering, "-i", _pattern(first_file(footage.path), footage.first_frame)]
    inputs = plate if pin.stabilize else [*plate, "-i", "INSERT"]
    command = ["ffmpeg", *inputs, "-filter_complex_script", str(file.absolute()), "-pix_fmt", "yuv420p", "OUT.mp4"]
    return [f"Run: {shlex.join(command)}", "With FFmpeg 7 or later, write -/filter_complex for -filter_complex_script."]


def _pattern(first: Path, number: int) -> str:
    """The sequence as FFmpeg names it."""
    before, _, after = str(first.with_suffix("")).rpartition(str(number))
    bare = before.rstrip("0")
    digits = len(before) - len(bare) + len(str(number))
    return f"{bare.replace('%', '%%')}%0{digits}d{after.replace('%', '%%')}{first.suffix}"


def _perspective(pin: Pin, source: np.ndarray, sense: str) -> str:
    """The filter is steered by where these four points go, and they are not the picture's edges."""
    steering = (UNIT_SQUARE * pin.footage.size)[IN_READING_ORDER]
    points = np.array([warp_points(homography_between(source, quad), steering) for quad in pin.quads])
    options = (
        f"{axis}{corner}='{_choice('in', pin.frames[0], [pixels(value) for value in points[:, corner, column]])}'"
        for corner in range(4)
        for column, axis in enumerate("xy")
    )
    return f"perspective=sense={sense}:eval=frame:\n" + ":\n".join(options)


def _choice(counter: str, first: int, values: list[str]) -> str:
    """An expression for the value at a count. It is a balanced tree, since FFmpeg limits their depth."""
    if len(set(values)) == 1:
        return values[0]
    half = len(values) // 2
    before, after = _choice(counter, first, values[:half]), _choice(counter, first + half, values[half:])
    return f"if(lt({counter},{first + half}),{before},{after})"
