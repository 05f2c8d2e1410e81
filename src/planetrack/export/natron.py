"""Natron's CornerPin, as a script for its Script Editor."""

from pathlib import Path

from planetrack.export.pin import FROM_BOTTOM_LEFT, PIXEL_DECIMALS, Pin, python_keys, python_points, y_up
from planetrack.geometry.picture import picture_edges

SCRIPT = """\
# A corner pin from planetrack. Run it in Natron's Script Editor.
NAME = "{name}"
STABILIZE = {stabilize}
# Corners run from the bottom left, anticlockwise. Each key is (found, corners).
FROM = {source}
KEYS = {keys}

project = app if "app" in dir() else app1
pin = project.createNode("net.sf.openfx.CornerPinPlugin")
pin.setLabel(NAME)
# Or else the first input that is connected would reset the corners.
pin.getParam("srcClipChanged").set(True)
pin.getParam("invert").set(STABILIZE)
for corner in range(4):
    pin.getParam("from%d" % (corner + 1)).set(*FROM[corner])
    for frame, (found, quad) in KEYS.items():
        for axis in (0, 1):
            pin.getParam("to%d" % (corner + 1)).setValueAtTime(quad[corner][axis], frame, axis)
if not STABILIZE:
    merge = project.createNode("net.sf.openfx.MergePlugin")
    merge.connectInput(1, pin)
    for frame, (found, quad) in KEYS.items():
        merge.getParam("mix").setValueAtTime(found, frame)
"""


def text(*pins: Pin) -> str:
    return "\n".join(map(_script, pins))


def _script(pin: Pin) -> str:
    height, aspect = pin.footage.size[1], (float(pin.footage.pixel_aspect), 1)
    if pin.stabilize:
        source = y_up(pin.reference, height) * aspect
    elif pin.insert_size:
        source = y_up(picture_edges(pin.insert_size), pin.insert_size[1]) * (pin.insert_aspect, 1)
    else:
        source = y_up(picture_edges(pin.footage.size), height) * aspect
    return SCRIPT.format(
        name=pin.name,
        stabilize=pin.stabilize,
        source=python_points(source[FROM_BOTTOM_LEFT], PIXEL_DECIMALS),
        keys=python_keys(pin, y_up(pin.quads[:, FROM_BOTTOM_LEFT], height) * aspect, PIXEL_DECIMALS),
    )


def steps(pin: Pin, file: Path) -> list[str]:
    load = f"In Natron's Script Editor, use Source and execute on {file}."
    if pin.stabilize:
        return [load, f"Connect the footage to {pin.name}."]
    width, height = pin.insert_size or pin.footage.size
    return [load, f"Connect the {width} x {height} insert to {pin.name}, and the footage to the Merge's B."]
