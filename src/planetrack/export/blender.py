"""Blender's plane track, with the compositor nodes that use it, as a Python script."""

import math
from pathlib import Path

import numpy as np

from planetrack.export.pin import FROM_BOTTOM_LEFT, UNIT_DECIMALS, Pin, python_keys, unit_y_up
from planetrack.footage.reader import Footage
from planetrack.footage.sequence import first_file, is_sequence, numbered_files
from planetrack.support.errors import InputError

# Of a sequence, this many files are checked for having one data window.
CHECKED_FILES = 32

SCRIPT = """\
# A plane track from planetrack. Run it in Blender's Text Editor, or with `blender -P`.
import math

import bpy

NAME = "{name}"
PLATE = {plate!a}
FRAME_START = {start}
SIZE = {size}
RATE = {rate}
PIXEL_ASPECT = {aspect}
# The stored frames stand upright once turned anticlockwise by so many quarters, and then perhaps mirrored.
TURNS, MIRRORED = {turns}, {mirrored}
# How far an EXR's pixels reach past the picture's left, bottom, right and top.
OVERSCAN = {overscan}
STABILIZE = {stabilize}
# By scene frame. Each key is (found, corners), and corners run from the bottom left, anticlockwise.
KEYS = {keys}

clip = bpy.data.movieclips.load(PLATE)
clip.frame_start = FRAME_START

# From 4.4 Blender turns a movie itself, and takes a mirror for half a turn. It loads all of an EXR's pixels.
turns = TURNS if bpy.app.version < (4, 4) else 2 if MIRRORED and TURNS % 2 == 0 else 0
left, bottom, right, top = OVERSCAN
width, height = left + SIZE[0] + right, bottom + SIZE[1] + top
if tuple(clip.size) != ((height, width) if turns % 2 else (width, height)):
    raise RuntimeError("Blender reads the footage as %d x %d: export from plain images of it" % tuple(clip.size))
clip.tracking.camera.pixel_aspect = 1 / PIXEL_ASPECT if turns % 2 else PIXEL_ASPECT


def in_clip(x, y):
    half = 0.5 if bpy.app.version < (4, 4) else 0  # Those warp from a pixel's corner, which turning would move.
    x, y = (x * SIZE[0] + left + half) / width, (y * SIZE[1] + bottom + half) / height
    x = 1 - x if MIRRORED else x
    for _ in range(turns):
        x, y = y, 1 - x
    return x - half / clip.size[0], y - half / clip.size[1]


markers = {{frame - FRAME_START + 1: [in_clip(*point) for point in quad] for frame, (found, quad) in KEYS.items()}}

# Only an operator can add a plane track, and it needs four point tracks. Deleting those deletes the plane.
for corner in range(4):
    track = clip.tracking.tracks.new(frame=min(markers))
    track.select = True
    for frame, quad in markers.items():
        (track.markers.find_frame(frame) or track.markers.insert_frame(frame)).co = quad[corner]
window = bpy.context.window_manager.windows[0]
area = window.screen.areas[0]
old_type, area.type = area.type, "CLIP_EDITOR"
area.spaces.active.clip = clip
with bpy.context.temp_override(window=window, area=area):
    bpy.ops.clip.create_plane_track()
area.type = old_type
plane = clip.tracking.plane_tracks[-1]
plane.name = NAME
for frame, quad in markers.items():
    (plane.markers.find_frame(frame) or plane.markers.insert_frame(frame)).corners = quad

scene = bpy.context.scene
if bpy.app.version < (5, 0):
    fresh, scene.use_nodes = scene.node_tree is None, True
    tree = scene.node_tree
else:
    fresh = scene.compositing_node_group is None
    if fresh:
        scene.compositing_node_group = bpy.data.node_groups.new("Compositing", "CompositorNodeTree")
    tree = scene.compositing_node_group
if fresh:
    tree.nodes.clear()


def add(kind, label, x, y):
    node = tree.nodes.new(kind)
    node.name = node.label = label
    node.location = x, y
    return node


def after(source, kind, label):
    node = add(kind, label, source.location[0] + 200, source.location[1])
    tree.links.new(source.outputs[0], node.inputs[0])
    return node


plate = add("CompositorNodeMovieClip", "Plate", -600, 400)
plate.clip = clip
result = deform = add("CompositorNodePlaneTrackDeform", NAME, -300, 0)
deform.clip, deform.tracking_object, deform.plane_track_name = clip, clip.tracking.objects[0].name, plane.name
source = plate if STABILIZE else add("CompositorNodeImage", "Insert", -700, 0)
if not STABILIZE and bpy.app.version < (3, 5):  # Those premultiply a picture only if it has over 8 bits.
    path, source = source.path_from_id(), after(source, "CompositorNodePremulKey", "Premultiply")
    driver = source.driver_add("mute").driver
    driver.type, target = "SUM", driver.variables.new().targets[0]
    target.id_type, target.id, target.data_path = "SCENE", scene, "node_tree." + path + ".image.is_float"
tree.links.new(source.outputs[0], deform.inputs[0])
if not STABILIZE:
    result = add("CompositorNodeAlphaOver", "Over", 0, 300)
    under, over = (socket for socket in result.inputs if socket.type == "RGBA")
    tree.links.new(plate.outputs[0], under)
    tree.links.new(deform.outputs[0], over)
    mix = next(socket for socket in result.inputs if socket.type == "VALUE")
    for frame, (found, quad) in KEYS.items():
        mix.default_value = found
        mix.keyframe_insert("default_value", frame=frame)
if turns % 2:
    result = after(result, "CompositorNodeRotate", "Upright")
    result.inputs[1].default_value = 3 * math.pi / 2  # The other way is half a pixel off in 4.3.
for axis in "X" * (MIRRORED != (turns in (1, 2))) + "Y" * (turns in (1, 2)):
    result = after(result, "CompositorNodeFlip", "Flip " + axis)
    if "Flip X" in result.inputs:
        result.inputs["Flip " + axis].default_value = True
    else:
        result.axis = axis
if any(OVERSCAN):
    result = after(result, "CompositorNodeTranslate", "Display window")
    for socket, shift in zip(result.inputs[1:], ((right - left) / 2, (top - bottom) / 2)):
        socket.default_value = shift if bpy.app.version < (4, 4) else math.ceil(shift)  # As each centres a picture.

# A scene that already has a composite keeps its output and its settings.
if fresh:
    if bpy.app.version >= (5, 0):
        tree.interface.new_socket("Image", in_out="OUTPUT", socket_type="NodeSocketColor")
    after(result, "CompositorNodeComposite" if bpy.app.version < (5, 0) else "NodeGroupOutput", "Output")
    scene.render.resolution_x, scene.render.resolution_y = SIZE
    scene.render.pixel_aspect_x, scene.render.pixel_aspect_y = max(PIXEL_ASPECT, 1), max(1 / PIXEL_ASPECT, 1)
    scene.render.fps = math.ceil(RATE)
    scene.render.fps_base = scene.render.fps / RATE
    scene.render.resolution_percentage = 100
    scene.frame_start, scene.frame_end = min(KEYS), max(KEYS)
    scene.view_settings.view_transform = "Standard"
"""
# Each further plane goes over the one before, and takes over whatever that fed.
CHAINED = """
earlier = None if STABILIZE else under.node
{script}
if earlier:
    for socket in [link.to_socket for link in earlier.outputs[0].links]:
        tree.links.new(under.node.outputs[0], socket)
    tree.links.new(earlier.outputs[0], under)
"""


def text(*pins: Pin) -> str:
    return "".join([_script(pins[0]), *(CHAINED.format(script=_script(pin)) for pin in pins[1:])])


def _script(pin: Pin) -> str:
    footage = pin.footage
    quads = pin.picture_corners(inverse=True) if pin.stabilize else pin.quads
    with Footage(footage.path) as clip:
        encoding = clip.encoding
    return SCRIPT.format(
        name=pin.name,
        plate=str(first_file(footage.path) if is_sequence(footage.path) else footage.path),
        start=pin.start,
        size=footage.size,
        rate=pin.rate,
        turns=encoding.rotation // 90,
        mirrored=encoding.mirrored,
        overscan=_overscan(footage.path) if encoding.codec == "exr" else (0, 0, 0, 0),
        aspect=float(footage.pixel_aspect),
        stabilize=pin.stabilize,
        keys=python_keys(pin, unit_y_up(quads[:, FROM_BOTTOM_LEFT], footage.size), UNIT_DECIMALS),
    )


def _overscan(sequence: Path) -> tuple[int, ...]:
    """How far the data window reaches past the display window's left, bottom, right and top."""
    from planetrack.footage.exr import read_header

    files, margins = sorted(numbered_files(sequence).values()), set()
    for file in files[:: math.ceil(len(files) / CHECKED_FILES)]:
        header = read_header(file)
        (left, top), (right, bottom) = np.subtract(header["dataWindow"], header["displayWindow"]).tolist()
        margins.add((-left, bottom, right, -top))
    if len(margins) > 1:
        raise InputError("the EXRs' data window changes from frame to frame, which Blender cannot follow: crop them")
    return margins.pop()


def steps(pin: Pin, file: Path) -> list[str]:
    load = f"In Blender's Text Editor, open {file} and use Run Script. It adds the plane track and compositor nodes."
    return [load] if pin.stabilize else [load, "In the Compositor, open your picture in the node named Insert."]
