"""Interlaced footage is tracked by its first field, and rendered whole."""

from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

import planetrack
from known_tracks import black, blob_error, blobs_at, sequence, track_of
from media import numbered_image, read_all
from planetrack import Footage, open_render
from planetrack.demo.film import rectangle
from planetrack.demo.scene import Scene
from planetrack.footage import movie

SIZE = (192, 128)
PLACES = np.array([[30.3, 40.6], [60.2, 90.1]])
SPEED = np.array([24, 0.4])


def woven(early, late, first):
    image = late.copy()
    own = slice(int(first == "bottom"), None, 2)
    image[own] = early[own]
    return image


def write_interlaced(path, images, first, *, rotation=0):
    """4:2:0 whose lines of colour alternate between the fields, as those of brightness do."""
    with av.open(path, "w") as container:
        # PyAV asks x264 for slice threads, with which one interlaced encode in twenty differs from the others.
        options = {"crf": "4", "x264-params": f"{first[0]}ff=1:threads=1"}
        stream = container.add_stream("libx264", 25, options, width=images[0].shape[1], height=images[0].shape[0])
        stream.set_display_rotation(rotation)
        graph = av.filter.Graph()
        source = graph.add_buffer(
            width=stream.codec_context.width, height=len(images[0]), format="rgb24", time_base=Fraction(1, 25)
        )
        steps = [("setfield", f"{first[0]}ff"), ("scale", "interl=1"), ("format", "yuv420p"), ("buffersink",)]
        graph.link_nodes(source, *(graph.add(*step) for step in steps)).configure()
        for number, image in enumerate(images):
            (frame := av.VideoFrame.from_ndarray(image, format="rgb24")).pts = number
            graph.push(frame)
            container.mux(stream.encode(graph.pull()))
        container.mux(stream.encode(None))
    return path


def moving_blobs(first, count=3, size=SIZE):
    fields = [blobs_at(PLACES + SPEED * half / 2, size, 2.5) for half in range(2 * count)]
    return [woven(early, late, first) for early, late in zip(fields[::2], fields[1::2], strict=True)]


@pytest.mark.parametrize("first", ["top", "bottom"])
def test_the_first_field_is_given_in_its_true_place(tmp_path, caplog, first):
    with Footage(write_interlaced(tmp_path / "a.mp4", moving_blobs(first), first)) as footage:
        assert (footage.encoding.interlaced, footage.encoding.first_field) == (True, first)
        for picture in footage:
            assert picture.image.shape == (*SIZE[::-1], 3)
            assert blob_error(picture.image, PLACES + SPEED * picture.frame) < 0.06
    assert not caplog.records


def test_fields_are_lines_of_the_stored_picture_not_of_the_turned_one(tmp_path):
    upright, turned = (write_interlaced(tmp_path / f"{n}.mp4", moving_blobs("top"), "top", rotation=n) for n in (0, 90))
    np.testing.assert_array_equal(read_all(turned)[1].image, np.rot90(read_all(upright)[1].image))


def test_the_second_field_leaves_no_colour_and_untagged_hd_keeps_its_matrix(tmp_path):
    green, blue = (np.full((720, 64, 3), colour, np.uint8) for colour in [(20, 191, 40), (30, 30, 220)])
    path = write_interlaced(tmp_path / "a.mp4", [woven(green, blue, "top"), green], "top")
    with Footage(path, deinterlace=False) as footage:
        np.testing.assert_allclose(read_all(path)[0].image, footage.frame(1).image, atol=3)


def test_going_backwards_through_a_file_keeps_the_field_order(tmp_path, monkeypatch):
    monkeypatch.setattr(movie, "HELD_FRAMES", (2, 2))
    path = write_interlaced(tmp_path / "a.mp4", moving_blobs("bottom", 5), "bottom")
    with Footage(path) as footage:
        backwards = [picture.image for picture in footage.frames(backwards=True)]
    np.testing.assert_array_equal(backwards[::-1], [picture.image for picture in read_all(path)])


@pytest.mark.parametrize("height", [128, 127])
def test_combing_with_no_flag_is_taken_as_top_field_first(tmp_path, height):
    pictures = read_all(sequence(tmp_path, moving_blobs("top", size=(192, height)), first=0))
    assert max(blob_error(picture.image, PLACES + SPEED * picture.frame) for picture in pictures) < 0.03


def test_progressive_pictures_are_untouched_however_sharp(tmp_path):
    text = black(1, (96, 64))[0].copy()
    for line in range(8, 64, 8):
        cv2.putText(text, "EEE = fields", (0, line), cv2.FONT_HERSHEY_PLAIN, 0.7, (255, 255, 255))
    images = [numbered_image(0), text, np.zeros_like(text)]
    np.testing.assert_array_equal([picture.image for picture in read_all(sequence(tmp_path, images))], images)


@pytest.mark.parametrize("kind", ["stabilize", "overlay"])
def test_renders_keep_both_fields(tmp_path, kind):
    path = write_interlaced(tmp_path / "a.mp4", images := moving_blobs("top"), "top")
    with open_render(track_of(path, [rectangle(150, 60, 30, 30)] * 3), kind) as render:
        np.testing.assert_allclose(render.frame(0)[80:100, :100], images[0][80:100, :100], atol=12)


@pytest.mark.parametrize("first", ["top", "bottom"])
def test_an_interlaced_shot_is_tracked_at_the_first_fields_times(tmp_path, first):
    scene = Scene("poster", frames=8, size=(480, 272))
    scene.write(tmp_path / "fields.mp4")
    fields = [picture.image for picture in read_all(tmp_path / "fields.mp4")]
    images = [woven(early, late, first) for early, late in zip(fields[::2], fields[1::2], strict=True)]
    track = planetrack.track(write_interlaced(tmp_path / "a.mp4", images, first), scene.quad(0))
    early, late = (np.abs(track.corners - [scene.quad(2 * n + half) for n in range(4)]).mean() for half in (0, 1))
    assert early < 0.3 and early < late / 2
