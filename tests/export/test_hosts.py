"""Exports, run in the real Blender and FFmpeg."""

import os
import shlex
import subprocess
from dataclasses import replace
from fractions import Fraction

import cv2
import numpy as np
import OpenEXR
import pytest

from known_tracks import MOVE, QUAD, SIZE, black, blob_error, blob_insert, blobs_at, blobs_on, sequence, track_of
from media import encode, write_images
from planetrack import Footage, export_track, with_shape
from programs import program

QUADS = [QUAD, QUAD + MOVE, None, QUAD + 3 * MOVE]
# A name that would break out of a careless script or command.
FOLDER = 'it\'s "100%" é'
RENDER = """
if "Insert" in tree.nodes:
    tree.nodes["Insert"].image = bpy.data.images.load({insert!r})
scene.render.filepath = {output!r}
scene.render.dither_intensity = 0
bpy.ops.render.render(animation=True)
render = scene.render
print("rate %.3f aspect %.2f" % (render.fps / render.fps_base, render.pixel_aspect_x / render.pixel_aspect_y))
"""


def run_blender(export, insert, folder):
    """BPY_PYTHON may name a Python that has the `bpy` package, to use in place of the installed Blender."""
    script = folder / "pin.py"
    script.write_text(export.text + RENDER.format(insert=str(insert), output=str(folder / "out")))
    if python := os.environ.get("BPY_PYTHON"):
        command = [python, "-I", script]
    else:
        command = [program("blender"), "-b", "--factory-startup", "-noaudio", "--python-exit-code", "1", "-P", script]
    # Blender's own Python would otherwise take its library from whichever Python is first on the path.
    return subprocess.run(command, check=True, env=os.environ | {"PATH": os.defpath}, stdout=subprocess.PIPE).stdout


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


@pytest.mark.parametrize("stabilize", [False, True])
def test_ffmpeg_reads_on_past_the_gaps_in_a_sequence(tmp_path, stabilize):
    quads = [None if index in (2, 3, 5) else QUAD + index * MOVE / 2 for index in range(8)]
    images = [blobs_at(blobs_on(QUAD if quad is None else quad), SIZE, 2) * np.uint8(stabilize) for quad in quads]
    plate = sequence(tmp_path / "plate", images)
    for number in (1003, 1004, 1006):
        (plate / f"shot.{number}.png").unlink()

    run_ffmpeg(
        export_track(track_of(plate, quads), "ffmpeg", stabilize=stabilize, rate=23.976),
        blob_insert(tmp_path),
        tmp_path,
    )

    for image, quad in zip(results(tmp_path), quads, strict=True):
        assert not image.any() if quad is None else blob_error(image, blobs_on(QUAD if stabilize else quad)) < 0.05


def test_ffmpegs_filters_take_turns_on_a_long_track(tmp_path, monkeypatch):
    monkeypatch.setattr("planetrack.export.ffmpeg.FRAMES_PER_FILTER", 2)
    quads = [QUAD + index * MOVE for index in range(5)]
    export = export_track(track_of(sequence(tmp_path / "plate", black(6)), quads, first=1002), "ffmpeg")
    run_ffmpeg(export, blob_insert(tmp_path), tmp_path)
    assert export.text.count("perspective") == 3
    assert max(map(blob_error, results(tmp_path)[1:], map(blobs_on, quads))) < 0.05


@HOSTS
def test_an_insert_may_leave_the_picture(tmp_path, host, run, limit_px):
    quads = [QUAD + np.array([shift, 0]) for shift in (140, 500)]
    run(export_track(track_of(sequence(tmp_path / "plate", black(2)), quads), host), blob_insert(tmp_path), tmp_path)
    partly, wholly = results(tmp_path)
    assert blob_error(partly, blobs_on(quads[0])[[0, 3]]) < limit_px and not wholly.any()


# Blobs of the plate's own, outside the quad.
MARKS = np.array([[20.0, 30], [290, 180]])


def assert_in_place(folder, quad, marks=MARKS, size=SIZE):
    image = results(folder)[0]
    print(blob_error(image, blobs_on(quad)), blob_error(image, marks))
    assert image.shape[1::-1] == size and blob_error(image, blobs_on(quad)) < 0.5 and blob_error(image, marks) < 0.1


@pytest.mark.parametrize(
    ("turns", "mirrored"), [(1, False), (2, False), (3, False), (0, True), (1, True), (2, True), (3, True)]
)
def test_blender_stands_a_phone_clip_upright(tmp_path, turns, mirrored):
    upright = blobs_at(MARKS, SIZE, 2)
    stored = np.ascontiguousarray(np.rot90(upright[:, ::-1] if mirrored else upright, -turns))
    rotate = lambda stream: stream.set_display_rotation(90 * turns, hflip=mirrored)  # noqa: E731
    movie = encode(tmp_path / "phone.mp4", [stored], rate=Fraction(30000, 1001), options={"crf": "1"}, configure=rotate)
    with Footage(movie) as footage:
        assert blob_error(footage.frame(0).image, MARKS) < 0.1

    said = run_blender(export_track(track_of(movie, [QUAD]), "blender"), blob_insert(tmp_path), tmp_path)

    assert_in_place(tmp_path, QUAD)
    assert b"rate 29.970 aspect 1.00" in said


@pytest.mark.parametrize("margins", [(16, 10, 16, 10), (7, 2, 12, 9), (12, 9, 7, 2), (-5, -8, -2, -1)])
def test_blender_shows_an_exrs_display_window(tmp_path, margins):
    left, top, right, bottom = margins
    light = blobs_at(MARKS + np.array([left, top]), (SIZE[0] + left + right, SIZE[1] + top + bottom), 2) / 255
    last = np.array(SIZE, np.int32) - 1
    windows = {
        "displayWindow": (0 * last, last),
        "dataWindow": (-np.int32([left, top]), last + np.int32([right, bottom])),
    }
    OpenEXR.File(windows, {"RGB": (light**2.2).astype(np.float32)}).write(str(tmp_path / "shot.1001.exr"))
    track = track_of(tmp_path / "shot.1001.exr", [QUAD])
    track = replace(track, footage=replace(track.footage, pixel_aspect=Fraction(2)))

    said = run_blender(export_track(track, "blender", rate=25), blob_insert(tmp_path), tmp_path)

    assert_in_place(tmp_path, QUAD)
    assert b"rate 25.000 aspect 2.00" in said


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_blender_leaves_the_plate_alone_under_transparent_pixels(tmp_path, dtype):
    insert = np.full((60, 90, 4), np.iinfo(dtype).max, dtype)
    insert[:, :30, 3], insert[:, 30:60, 3] = 0, np.iinfo(dtype).max // 2
    plate = sequence(tmp_path / "plate", [black(1)[0] + 60])
    file = write_images(tmp_path, {"logo.png": insert}) / "logo.png"

    run_blender(export_track(track_of(plate, [QUAD]), "blender"), file, tmp_path)

    # Half of white over the plate, in linear light, is 191.
    np.testing.assert_allclose(results(tmp_path)[0][100, [95, 155, 220], 1], [60, 191, 255], atol=2)


def test_blender_puts_all_planes_over_one_another(tmp_path):
    plate, quads = sequence(tmp_path / "plate", black(1)), [QUAD / 2, QUAD / 2 + (150, 90)]
    export = export_track(
        [track_of(plate, [quad], name=name) for name, quad in zip("ab", quads, strict=True)], "blender"
    )
    second = f'tree.nodes["Insert.001"].image = bpy.data.images.load({str(blob_insert(tmp_path))!r})\n'

    run_blender(replace(export, text=export.text + second), blob_insert(tmp_path), tmp_path)

    assert blob_error(results(tmp_path)[0], np.concatenate([blobs_on(quad) for quad in quads])) < 1


def test_blenders_mask_follows_the_shape_and_is_empty_while_the_plane_is_lost(tmp_path):
    triangle = np.array([[120.0, 70], [200, 80], [150, 130]])
    track = with_shape(track_of(sequence(tmp_path / "plate", black(4)), QUADS), "logo", 1001, triangle)
    pin, shapes = export_track(track, "blender", stabilize=True), export_track(track, "blender", shapes=True)
    shown = 'node = tree.nodes.new("CompositorNodeMask")\nnode.mask = mask\n'
    shown += 'tree.links.new(node.outputs[0], tree.nodes["Output"].inputs[0])\n'

    run_blender(replace(pin, text=pin.text + shapes.text + shown), "", tmp_path)

    for image, result in zip(results(tmp_path), track, strict=True):
        moments = cv2.moments(np.float32(image[..., 0] > 187))
        if result.homography is None:
            assert not moments["m00"]
            continue
        expected = cv2.perspectiveTransform(triangle[None], result.homography)[0]
        assert moments["m00"] == pytest.approx(cv2.contourArea(np.float32(expected)), rel=0.15)  # Blender adds a rim.
        centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
        np.testing.assert_allclose(centre, expected.mean(0), atol=0.8)
