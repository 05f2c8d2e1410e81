"""Removing, blurring, shapes, and steadying a shot."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from filmed import BOX, FRAMES, INSIDE, X, errors, filmed, moved, picture, rendered, saved, stored, wall_with
from known_tracks import MOVE, QUAD, SIZE, black, sequence, track_of
from planetrack import Footage, InputError, Track, open_render, render_track, save_tracks, with_shape
from planetrack.cli import main
from planetrack.demo.film import rectangle

LOGO = rectangle(144, 80, 24, 24)
TRIANGLE = np.array([[120, 70], [200, 80], [150, 130]])


def lit(face, t):
    return moved(wall_with(face), 2 * t) * (1 - 0.08 * t * X / 320)[..., None] * np.float32([1, 1, 1 - 0.05 * t])


def with_logo(face):
    return cv2.circle(face.copy(), (76, 42), 9, (0.8, 0.02, 0.02), -1)


@pytest.mark.parametrize("painted", [False, True])
def test_a_removed_logo_matches_its_surroundings_through_a_change_of_light(tmp_path, painted):
    face = picture(2) if painted else 0 * picture(2) + (0.3 + 0.04 * np.sin(X / 2))[INSIDE][..., None]
    track = with_shape(filmed(tmp_path, [lit(with_logo(face), t) for t in range(FRAMES)], 2, 1), "logo", 0, LOGO)
    paint = {"image": saved(tmp_path, lit(face, 0))} if painted else {}
    off = errors(
        rendered(track, "remove", shape="logo", sam_model="/none", **paint), [lit(face, t) for t in range(FRAMES)]
    )
    assert off[:, 35:60, 70:105].mean((1, 2, 3)).max() < 2 and off.max() < 12


@pytest.mark.parametrize("blinks", [False, True], ids=["print", "lamp"])
def test_a_shadow_crosses_a_removed_logo_and_the_logos_own_changes_do_not_show(tmp_path, blinks):
    def shot(face, t):
        return wall_with(face) * (1 - 0.6 * np.clip((8 - np.abs(X - 120 - 12 * t)) / 4, 0, 1) * (not blinks))[..., None]

    face = 0 * picture(2) + 0.3
    faces = [cv2.circle(face.copy(), (76, 42), 9, (0.7 - 0.5 * blinks * (t % 2),) * 3, -1) for t in range(5)]
    track = with_shape(filmed(tmp_path, list(map(shot, faces, range(5))), grain=1), "logo", 0, LOGO)
    off = errors(rendered(track, "remove", shape="logo", occlusion=False), [shot(face, t) for t in range(5)])
    assert off[:, 35:60, 70:95].mean((1, 2, 3)).max() < 4


def test_a_hole_beside_an_edge_is_not_filled_with_lettering(tmp_path):
    face = 0 * picture(2) + 0.3
    face[:, 94:] = 0.9
    face[:18, :90:3] = face[66:, :90:3] = 0.45  # Strokes, above and below.
    track = with_shape(filmed(tmp_path, [wall_with(with_logo(face))]), "logo", 0, LOGO)
    assert (
        errors(rendered(track, "remove", shape="logo", occlusion=False), [wall_with(face)])[0, 35:60, 70:92].max() < 4
    )


def test_a_painted_frame_of_another_size_is_refused(tmp_path):
    with pytest.raises(InputError, match="painted frame is 160 x 100"):
        open_render(filmed(tmp_path, [wall_with(picture(2))]), "remove", image=saved(tmp_path, picture(2)))


def detail(image, quad):
    (left, top), (right, bottom) = np.rint(quad[[0, 2]]).astype(int)
    return cv2.Laplacian(image[top:bottom, left:right], cv2.CV_32F).std()


def test_blur_covers_every_plane_also_while_lost_and_names_the_frames_left_bare(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    noise = np.random.default_rng(0).integers(0, 256, (*SIZE[::-1], 3), np.uint8)
    plate = sequence(tmp_path / "plate", [noise] * 7, 0, ".bmp")
    path, other = [rectangle(20 + 12 * t, 20 + t * t, 40, 20) for t in range(7)], rectangle(250, 150, 40, 30)
    first = track_of(plate, [None if t in (2, 3, 6) else quad for t, quad in enumerate(path)], name="car")
    save_tracks([first, track_of(plate, [other] * 5, name="van")], "a.json")

    assert main(["render", "blur", "a.json", "-o", "out/a.png"]) == 0

    with Footage("out") as footage:
        images = [picture.image for picture in footage]
    assert max(map(detail, images, path)) < 2 and max(detail(image, other) for image in images[:5]) < 2
    assert np.array_equal(images[0][100:, :200], noise[100:, :200])
    assert "'car' is in doubt, and blurred widely: 2-3, 6" in caplog.text
    assert "'van' is NOT BLURRED, since it was not tracked: 5-6" in caplog.text


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [0, 3, 2, 1]])
def test_a_shape_rides_the_plane(tmp_path, order):
    quads = [QUAD[order], (QUAD + 5 * MOVE)[order]]
    track = with_shape(track_of(sequence(tmp_path, black(2), 0), quads), "logo", 0, TRIANGLE)
    matte = rendered(track, "matte", shape="logo", match=False, occlusion=False, shutter=0)[1]
    expected = cv2.perspectiveTransform(TRIANGLE[None] * 1.0, track.at(1).homography)[0]
    moments = cv2.moments(matte)
    assert moments["m00"] == pytest.approx(cv2.contourArea(np.float32(expected)), rel=0.02)
    np.testing.assert_allclose(np.array([moments["m10"], moments["m01"]]) / moments["m00"], expected.mean(0), atol=0.15)


def test_marks_are_kept_in_the_track_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    track = track_of(sequence(tmp_path / "plate", black(2), 0), [QUAD, None])
    save_tracks([track, replace(track, name="other")], "a.json")
    mark = ["mark", "a.json", "--plane", "other"]

    assert main([*mark, "--in-front", "0:90,80", "--surface", "0:150,100", "--shape", "a:b:0:1,1,90,1,50,60"]) == 0
    marked = Track.load("a.json", "other")
    assert [(each.position, each.in_front) for each in marked.matte_clicks] == [((90, 80), True), ((150, 100), False)]
    assert marked.shapes[0].name == "a:b" and not Track.load("a.json", "plane1").shapes
    for words, message in {
        "--in-front 1:5,5": "lost in frame 1",
        "--surface 0:999,5": "inside the picture",
        "--shape a:0:1,1,2,2,3,3": "has no area",
        "--delete-shape z": "has no shape 'z'",
    }.items():
        assert main([*mark, *words.split()]) == 1 and message in capsys.readouterr().err
    assert main([*mark, "--delete-clicks", "--delete-shape", "a:b"]) == 0
    assert Track.load("a.json", "other").matte_clicks == Track.load("a.json", "other").shapes == ()


def test_a_smoothed_shot_keeps_its_pan_and_loses_its_shake_and_its_black_edges(tmp_path):
    shifts = 3 * np.arange(16) + 4 * (-1) ** np.arange(16)
    dot = 0.2 + 0.8 * np.exp(-np.square(X - 130) / 20)[..., None].repeat(3, 2)
    plate = sequence(tmp_path / "plate", [stored(moved(dot, shift)) for shift in shifts], 0, ".bmp")
    track = track_of(plate, [rectangle(*BOX) + np.array([shift, 0]) for shift in shifts])

    images = rendered(track, "stabilize", smooth=4)

    steps = np.diff(images[:, 100, :, 0].argmax(1))
    assert 2 <= steps.min() <= steps.max() <= 4 and images.min() > 115
    assert rendered(track, "stabilize", smooth=4, crop=False).min() == 0


def test_the_insert_alone_keeps_its_alpha_in_prores_and_is_premultiplied_in_exr(tmp_path):
    track, card = filmed(tmp_path, [wall_with(picture(2))]), saved(tmp_path, 0 * picture(2) + 1)
    for name, expected in (("a.mov", [65535] * 3 + [32768]), ("a.exr", [0.5] * 4)):
        written = render_track(track, "insert", tmp_path / name, image=card, alone=True, opacity=0.5, match=False)
        with Footage(written, precise=True) as footage:
            image = footage.frame(0).image
        np.testing.assert_allclose(image[100, 150], expected, rtol=0.01)
        assert image[10, 10, 3] == 0
