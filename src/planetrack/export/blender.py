"""Blender's plane track, with the compositor nodes that use it, as a Python script."""

from pathlib import Path

from planetrack.export.pin import FROM_BOTTOM_LEFT, UNIT_DECIMALS, Pin, python_keys, unit_y_up
from planetrack.footage.sequence import first_file, is_sequence

SCRIPT = """\
# A plane track from planetrack. Run it in Blender's Text Editor, or with `blender -P`.
import bpy

NAME = "{name}"
PLATE = {plate!a}
FRAME_START = {start}
PIXEL_ASPECT = {aspect}
STABILIZE = {stabilize}
# By scene frame. Each key is (found, corners), and corners run from the bottom left, anticlockwise.
KEYS = {keys}

clip = bpy.data.movieclips.load(PLATE)
clip.frame_start = FRAME_START
clip.tracking.camera.pixel_aspect = PIXEL_ASPECT
markers = {{frame - FRAME_START + 1: quad for frame, (found, quad) in KEYS.items()}}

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


plate = add("CompositorNodeMovieClip", "Plate", -600, 400)
plate.clip = clip
result = deform = add("CompositorNodePlaneTrackDeform", NAME, -300, 0)
deform.clip, deform.tracking_object, deform.plane_track_name = clip, clip.tracking.objects[0].name, plane.name
source = plate if STABILIZE else add("CompositorNodeImage", "Insert", -600, 0)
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

# A scene that already has a composite keeps its output and its settings.
if fresh:
    if bpy.app.version >= (5, 0):
        tree.interface.new_socket("Image", in_out="OUTPUT", socket_type="NodeSocketColor")
    output = add("CompositorNodeComposite" if bpy.app.version < (5, 0) else "NodeGroupOutput", "Output", 300, 300)
    tree.links.new(result.outputs[0], output.inputs[0])
    scene.render.resolution_x, scene.render.resolution_y = clip.size
    scene.render.resolution_percentage = 100
    scene.frame_start, scene.frame_end = min(KEYS), max(KEYS)
    scene.view_settings.view_transform = "Standard"
"""


def text(pin: Pin) -> str:
    footage = pin.footage
    quads = pin.picture_corners(inverse=True) if pin.stabilize else pin.quads
    return SCRIPT.format(
        name=pin.name,
        plate=str(first_file(footage.path) if is_sequence(footage.path) else footage.path),
        start=pin.start,
        aspect=float(footage.pixel_aspect),
        stabilize=pin.stabilize,
        keys=python_keys(pin, unit_y_up(quads[:, FROM_BOTTOM_LEFT], footage.size), UNIT_DECIMALS),
    )


def steps(pin: Pin, file: Path) -> list[str]:
    load = f"In Blender's Text Editor, open {file} and use Run Script. It adds the plane track and compositor nodes."
    return [load] if pin.stabilize else [load, "In the Compositor, open your picture in the node named Insert."]
