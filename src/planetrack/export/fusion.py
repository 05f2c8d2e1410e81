"""Fusion's and Resolve's CornerPositioner, or PerspectivePositioner to stabilise, as a .setting file."""

from collections.abc import Iterable
from pathlib import Path

from planetrack.export.pin import Pin, unit, unit_y_up

CORNERS = ("TopLeft", "TopRight", "BottomRight", "BottomLeft")
PERSPECTIVE_MAPPING = "MappingType = Input { Value = 1, },"


def text(*pins: Pin) -> str:
    lines = "".join(f"  {line}\n" for row, pin in enumerate(pins) for line in _tools(pin, 66 * row))
    return f'{{ Tools = ordered() {{\n{lines}}}, ActiveTool = "{pins[0].name}" }}\n'


def _tools(pin: Pin, y: int) -> list[str]:
    quads = pin.picture_corners(inverse=False) if pin.stabilize else pin.quads
    inputs = [PERSPECTIVE_MAPPING, *(_link(corner, pin.name + corner) for corner in CORNERS)]
    lines = _tool(pin.name, "PerspectivePositioner" if pin.stabilize else "CornerPositioner", inputs, 0, y)
    for corner, path in zip(CORNERS, unit_y_up(quads, pin.footage.size).swapaxes(0, 1), strict=True):
        name = pin.name + corner
        axes = " ".join(_link(axis, name + axis) for axis in "XY")
        lines.append(f'{name} = XYPath {{ DrawMode = "ModifyOnly", Inputs = {{ {axes} }}, }},')
        lines += _spline(name + "X", pin.frames, path[:, 0]) + _spline(name + "Y", pin.frames, path[:, 1])
    if not pin.stabilize:
        inputs = [_link("Foreground", pin.name, "Output"), _link("Blend", pin.name + "Found")]
        lines += _tool(pin.name + "Merge", "Merge", inputs, 110, y)
        lines += _spline(pin.name + "Found", pin.frames, pin.found.astype(float))
    return lines


def steps(pin: Pin, file: Path) -> list[str]:
    load = f"In Fusion, with the footage starting at frame {pin.start}, drag or paste {file} into the node view."
    if pin.stabilize:
        return [load, f"Connect the footage to {pin.name}."]
    width, height = pin.footage.size
    return [load, f"Connect the insert, resized to {width} x {height}, to {pin.name}, and the footage to the Merge."]


def _link(name: str, tool: str, output: str = "Value") -> str:
    return f'{name} = Input {{ SourceOp = "{tool}", Source = "{output}", }},'


def _tool(name: str, kind: str, inputs: list[str], x: int, y: int) -> list[str]:
    view = f"  ViewInfo = OperatorInfo {{ Pos = {{ {x}, {y} }} }},"
    return [f"{name} = {kind} {{", "  Inputs = {", *(f"    {line}" for line in inputs), "  },", view, "},"]


def _spline(name: str, frames: range, values: Iterable[float]) -> list[str]:
    keys = zip(frames, values, strict=True)
    lines = [f"  [{frame}] = {{ {unit(value)}, Flags = {{ Linear = true }} }}," for frame, value in keys]
    return [f"{name} = BezierSpline {{ KeyFrames = {{", *lines, "} },"]
