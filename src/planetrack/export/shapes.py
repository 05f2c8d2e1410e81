"""Shapes that ride a plane, as scripts that make a Roto node in Nuke or a mask in Blender."""

from pathlib import Path

import numpy as np

from planetrack.export.pin import PIXEL_DECIMALS, UNIT_DECIMALS, Pin, identifier, python_keys, unit_y_up, y_up
from planetrack.support.errors import InputError

NUKE = """\
# Shapes from planetrack. Run it in Nuke's Script Editor.
import nuke
import nuke.rotopaint as rotopaint

# By name and frame. Each key is (found, points).
SHAPES = {shapes}

curves = nuke.nodes.Roto(label="{name}")["curves"]
for name, keys in SHAPES.items():
    shape = rotopaint.Shape(curves)
    shape.name = name
    for index in range(len(keys[min(keys)][1])):
        point = rotopaint.ShapeControlPoint()
        for frame, (found, points) in keys.items():
            point.center.addPositionKey(frame, rotopaint.CVec2(*points[index]))
        shape.append(point)  # It is copied, so its keys come first.
    for frame, (found, points) in keys.items():
        shape.setVisible(frame, bool(found))
    curves.rootLayer.append(shape)
curves.changed()
"""
BLENDER = """\
# Shapes from planetrack. Run it in Blender's Text Editor, or with `blender -P`.
import bpy

# By name and scene frame. Each key is (found, points), where the picture's longer side spans 0 to 1.
SHAPES = {shapes}

scene, mask = bpy.context.scene, bpy.data.masks.new("{name}")
frames = [frame for keys in SHAPES.values() for frame in keys]
mask.frame_start, mask.frame_end = min(frames), max(frames)
# Only an operator can key a mask's shape, and it needs an editor that shows the mask.
window, current = bpy.context.window_manager.windows[0], scene.frame_current
area = window.screen.areas[0]
old_type, area.type = area.type, "IMAGE_EDITOR"
editor = area.spaces.active
old_mode, editor.mode, editor.mask = editor.mode, "MASK", mask
for name, keys in SHAPES.items():
    layer = mask.layers.new(name=name)
    spline = layer.splines.new()
    spline.use_cyclic = True
    spline.points.add(len(keys[min(keys)][1]) - 1)
    for frame, (found, points) in keys.items():
        scene.frame_set(frame)
        layer.alpha = found
        layer.keyframe_insert("alpha", frame=frame)
        for index, point in enumerate(spline.points):
            point.select, point.handle_type, point.co = True, "FREE", points[index]
            # Handles that lie along the sides keep them straight.
            for handle, other in (("handle_left", index - 1), ("handle_right", (index + 1) % len(points))):
                setattr(point, handle, [(2 * own + far) / 3 for own, far in zip(points[index], points[other])])
        with bpy.context.temp_override(window=window, area=area):
            bpy.ops.mask.shape_key_insert()
    for point in spline.points:
        point.select = False
editor.mode, area.type = old_mode, old_type
scene.frame_set(current)
"""
STEPS = {
    "nuke": "In Nuke's Script Editor, use Source a script on {file}. It adds a Roto node.",
    "blender": "In Blender's Text Editor, open {file} and use Run Script. Choose {name} in a Mask node.",
}


def text(*pins: Pin) -> str:
    host, footage = pins[0].host, pins[0].footage
    if host not in STEPS:
        raise InputError(f"shapes can be exported to {' and '.join(STEPS)}: for any other, use `render matte --shape`")

    def keys(pin: Pin, points: np.ndarray) -> str:
        if host == "nuke":
            return python_keys(pin, y_up(points, footage.size[1]), PIXEL_DECIMALS)
        shown = np.array(footage.size) * (float(footage.pixel_aspect), 1)
        return python_keys(pin, (unit_y_up(points, footage.size) - 0.5) * shown / shown.max() + 0.5, UNIT_DECIMALS)

    rows = (f'"{identifier(name)}": {keys(pin, points)},\n' for pin in pins for name, points in pin.shapes.items())
    return (NUKE if host == "nuke" else BLENDER).format(name=pins[0].name, shapes=f"{{\n{''.join(rows)}}}")


def steps(pin: Pin, file: Path) -> list[str]:
    return [STEPS[pin.host].format(file=file, name=pin.name)]
