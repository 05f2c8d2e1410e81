"""Exports, run in the real Blender and FFmpeg."""

import os
import shlex
import subprocess

import cv2
import numpy as np
import pytest
from known_tracks import MOVE, QUAD, SIZE, black, blob_error, blob_insert, blobs_at, blobs_on, sequence, track_of
from programs import program

from planetrack import export_track

QUADS = [QUAD, QUAD + MOVE, None, QUAD + 3 * MOVE]
# A name that would break out of a careless script or command.
FOLDER = 'it\'s "100%" é'
RENDER = """
if "Insert" in tree.nodes:
    tree.nodes["Insert"].image = bpy.data.images.load({insert!r})
scene.render.filepath = {output!r}
scene.render.dither_intensity = 0
bpy.ops.render.render(animation=True)
"""


def run_blender(export, insert, folder):
    script = folder / "pin.py"
    script.write_text(export.text + RENDER.format(insert=str(insert), output=str(folder / "out")))
    command = [program("blender"), "-b", "--factory-startup", "-noaudio", "--python-exit-code", "1", "-P", script]
    # Blender's own Python would otherwise take its library from whichever Python is first on the path.
    subprocess.run(command, check=True, env=os.environ | {"PATH": os.defpath})


def run_ffmpeg(export, insert, folder):
    export.save(folder / "pin.txt")
    command = shlex.split(export.steps(folder / "pin.txt")[0].removeprefix("Run: "))[:-3]
    if "filter_complex_script" not in subprocess.getoutput(f"{shlex.quote(program('ffmpeg'))} -h long"):
        command[-2] = "-/filter_complex"
    subprocess.run([*(insert if word == "INSERT" else word for word in command), folder / "out%04d.png"], check=True)


def results(folder):
    return [cv2.imread(file) for file in sorted(folder.glob("out*.png"))]


HOSTS = pytest.mark.parametrize(
    ("host", "run", "limit_px"), [("blender", run_blender, 0.5), ("ffmpeg", run_ffmpeg, 0.05)]
)


@HOSTS
def test_the_insert_lands_on_the_track_and_hides_while_it_is_lost(tmp_path, host, run, limit_px):
    track = track_of(sequence(tmp_path / FOLDER, black(5)), QUADS, first=1002)

    run(export_track(track, host), blob_insert(tmp_path), tmp_path)

    images = results(tmp_path)
    assert len(images) == 4 or not images.pop(0).any()  # FFmpeg also makes the frame before the track.
    for image, quad in zip(images, QUADS, strict=True):
        print(host, quad is None or blob_error(image, blobs_on(quad)))
        assert not image.any() if quad is None else blob_error(image, blobs_on(quad)) < limit_px


@HOSTS
def test_stabilising_holds_the_plane_still(tmp_path, host, run, limit_px):
    quads = [quad for quad in QUADS if quad is not None]
    plate = sequence(tmp_path / "plate", [blobs_at(blobs_on(quad), SIZE, 2) for quad in quads], first=7)

    run(export_track(track_of(plate, quads), host, stabilize=True), "", tmp_path)

    errors = [blob_error(image, blobs_on(QUAD)) for image in results(tmp_path)]
    print(host, errors)
    assert len(errors) == 3 and max(errors) < limit_px


def test_ffmpeg_takes_a_long_track_that_is_often_lost(tmp_path):
    quads = [None if index % 3 == 1 else QUAD + MOVE * np.sin(index) for index in range(5000)]
    track = track_of(sequence(tmp_path / "plate", black(3)), quads)
    run_ffmpeg(export_track(track, "ffmpeg"), blob_insert(tmp_path), tmp_path)
    assert [image.any() for image in results(tmp_path)] == [True, False, True]
