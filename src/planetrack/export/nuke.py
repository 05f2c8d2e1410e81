"""Nuke's CornerPin2D node, as script text."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from planetrack.export.pin import FROM_BOTTOM_LEFT, Pin, pixels, y_up
from planetrack.geometry.picture import picture_edges

INPUT_RECTANGLE = ["0 0", "{width} 0", "{width} {height}", "0 {height}"]


def text(*pins: Pin) -> str:
    """A node takes the one before as its input, unless it says that it has none."""
    return "".join(_node(pin, ["inputs 0"] * (len(pins) > 1)) for pin in pins)


def _node(pin: Pin, first: list[str]) -> str:
    height = pin.footage.size[1]
    lines = [
        f"to{corner} {{{_curve('L', pin.frames, path[:, 0])} {_curve('L', pin.frames, path[:, 1])}}}"
        for corner, path in enumerate(y_up(pin.quads[:, FROM_BOTTOM_LEFT], height).swapaxes(0, 1), 1)
    ]
    if pin.stabilize:
        sources = _points(pin.reference, height)
    else:
        sources = _points(picture_edges(pin.insert_size), pin.insert_size[1]) if pin.insert_size else INPUT_RECTANGLE
    lines += [
        f"invert {str(pin.stabilize).lower()}",
        *(f"from{corner} {{{point}}}" for corner, point in enumerate(sources, 1)),
        f"name {pin.name}",
        "addUserKnob {20 planetrack}",
        "addUserKnob {7 found}",
        f"found {{{_curve('K', pin.frames, pin.found.astype(float))}}}",
    ]
    return "CornerPin2D {\n" + "".join(f" {line}\n" for line in first + lines) + "}\n"


def steps(pin: Pin, file: Path) -> list[str]:
    load = f"In Nuke, use File > Insert Comp Nodes on {file}, or paste its text into the Node Graph."
    if pin.stabilize:
        return [load, "Connect the footage to the node. Its `found` knob is 0 on lost frames."]
    return [load, f"Connect the insert, merge it over the footage, and set the Merge's mix to `{pin.name}.found`."]


def _points(quad: np.ndarray, height: int) -> list[str]:
    return [f"{pixels(x)} {pixels(y)}" for x, y in y_up(quad[FROM_BOTTOM_LEFT], height)]


def _curve(interpolation: str, frames: range, values: Iterable[float]) -> str:
    keys = " ".join(f"x{frame} {pixels(value)}" for frame, value in zip(frames, values, strict=True))
    return f"{{curve {interpolation} {keys}}}"
