"""The automatic matte, on the demo's scene and with the real segmenter."""

import cv2
import numpy as np
import pytest

from filmed import INSIDE, X, Y, filmed, finger, picture, rendered, saved, wall_with
from known_tracks import sequence, track_of
from media import write_images
from planetrack import ModelError, open_render, with_click
from planetrack.demo.scene import Scene
from planetrack.measure.frame import Frame

SIZE = (640, 360)
NO_MODEL = {"sam_model": "/no/such/model"}


def track_for(scene, folder, images=None):
    images = images or [scene.image(index) for index in range(scene.frames)]
    return track_of(sequence(folder, images, 0, ".bmp"), [scene.quad(index) for index in range(scene.frames)])


def overlap(matte, truth):
    return ((matte > 0.5) & truth).sum() / ((matte > 0.5) | truth).sum()


@pytest.mark.parametrize("target", ["poster", "screen", "blank"])
def test_the_segmenter_is_not_needed_while_nothing_covers_the_plane(tmp_path, target):
    scene, rng = Scene(target, frames=20, size=SIZE), np.random.default_rng(0)
    images = [scene.image(i) * (1 - 0.02 * i) + rng.normal(0, 3, (*SIZE[::-1], 1)) for i in range(scene.frames)]
    track = track_for(scene, tmp_path, [np.uint8(image.clip(0, 255)) for image in images])
    with open_render(track, "matte", **NO_MODEL) as render:
        assert min(overlap(matte, scene.visible_mask(picture.frame)) for picture, matte in render.frames()) > 0.99


@pytest.mark.parametrize(("target", "cover"), [("screen", "hand"), ("poster", "board")])
def test_the_matte_is_the_visible_area(tmp_path, target, cover):
    scene = Scene(target, frames=9, size=SIZE, covered=(0, 16), cover=cover)
    with open_render(track_for(scene, tmp_path), "matte", mask_size=224, shutter=0) as render:
        overlaps = [overlap(matte, scene.visible_mask(picture.frame)) for picture, matte in render.frames()]
    assert scene.visible(8) < 0.9 and min(overlaps) > 0.95


def test_one_frame_alone_has_its_insert_behind_the_hand(tmp_path):
    scene = Scene("screen", frames=3, size=SIZE, covered=(0, 4))
    green = write_images(tmp_path, {"a.png": np.full((32, 32, 3), (0, 255, 0), np.uint8)}) / "a.png"
    with open_render(track_for(scene, tmp_path / "plate"), "insert", image=green, mask_size=224, shutter=0) as render:
        image = render.frame(2)
    shown = scene.visible_mask(2)
    assert scene.visible(2) < 0.96 and overlap((image[..., 1] > 220) & (image[..., 0] < 130), shown) > 0.95
    far = cv2.dilate(shown.view(np.uint8), np.ones((11, 11))) == 0
    assert (image != scene.image(2)).any(-1)[far].mean() < 0.002


def test_a_frame_drawn_alone_has_the_matte_of_the_whole_render(tmp_path):
    scene = Scene("screen", frames=11, size=SIZE, covered=(1, 21))
    track = track_for(scene, tmp_path)
    with open_render(track, "matte", mask_size=224, shutter=0) as render:
        alone = render.frame(10)
    with open_render(track, "matte", mask_size=224, shutter=0) as render:
        *_, (_, whole) = render.frames()
    assert scene.visible(10) < 0.9 and overlap(alone, whole > 0.5) > 0.995


def test_a_missing_model_names_the_way_round_it(tmp_path):
    scene = Scene("screen", frames=3, size=SIZE, covered=(0, 4))
    with (
        open_render(track_for(scene, tmp_path), "matte", **NO_MODEL) as render,
        pytest.raises(ModelError, match="--no-occlusion"),
    ):
        render.frame(2)


def thumb_shot(tmp_path, face, *, bezel, frames=4):
    """A thumb that never leaves, with grain."""
    lights = [finger(wall_with(face(t), bezel), 190) for t in range(frames)]
    return filmed(tmp_path, lights, grain=2), finger(np.zeros_like(lights[0]), 190)[..., 0] == 0


def test_a_thumb_that_is_always_on_a_playing_screen_stays_in_front_and_does_not_flicker(tmp_path):
    track, clear = thumb_shot(tmp_path, lambda t: picture(10 + t) * np.float32([0.6, 0.9, 1]), bezel=True)
    mattes = rendered(track, "matte", mask_size=224)[:, *INSIDE]
    assert min(overlap(1 - matte, ~clear[INSIDE]) for matte in mattes) > 0.9
    assert (np.abs(np.diff(mattes, axis=0)) > 0.3).sum((1, 2)).max() < 30


def test_a_swiping_finger_is_followed_between_a_few_key_frames(tmp_path, monkeypatch):
    segmented, init = [], Frame.__init__
    tips = [(190 + 30 * np.cos(t / 4), 100 + 20 * np.sin(t / 4)) for t in range(20)]
    page = picture(10, (160, 160)) * np.float32([0.6, 0.9, 1])
    track = filmed(
        tmp_path, [finger(wall_with(page[3 * t :][:100], True), *tip) for t, tip in enumerate(tips)], grain=2
    )
    monkeypatch.setattr(Frame, "__init__", lambda self, *given: (segmented.append(given[1]), init(self, *given))[1])
    for matte, tip in zip(rendered(track, "matte", mask_size=224, shutter=0), tips, strict=True):
        assert overlap(1 - matte[INSIDE], np.hypot(np.minimum(X - tip[0], 0), Y - tip[1])[INSIDE] < 14) > 0.9
    assert 0 < len(segmented) <= 5


def test_a_dim_hand_over_much_of_a_black_bezel_stays_in_front(tmp_path):
    hand = np.hypot(np.minimum(X - 250, 0), Y - 100) < 75
    light = np.where(hand[..., None], np.float32([0.017, 0.008, 0.005]), wall_with(picture(10), bezel=True))
    track = filmed(tmp_path, [wall_with(picture(11), bezel=True), light], grain=0.5)
    assert overlap(1 - rendered(track, "matte", mask_size=224, surface="screen")[1][INSIDE], hand[INSIDE]) > 0.9


def test_a_lamps_reflection_across_the_bezel_is_no_occluder(tmp_path):
    lamp = 0.5 * ((np.abs(X - 160) < 14) & (np.abs(Y - 53) < 12))[..., None]
    track = filmed(tmp_path, [wall_with(0.02 * picture(10 + t), bezel=True) + t * lamp for t in range(2)])
    assert rendered(track, "matte", mask_size=224, surface="screen")[1, 54:70, 140:180].min() > 0.99


def test_a_thumb_is_kept_in_both_fields_and_after_a_lost_frame(tmp_path):
    track, clear = thumb_shot(tmp_path, lambda t: picture(10 + t) * np.float32([0.6, 0.9, 1]), bezel=True, frames=5)
    track = track_of(track.footage.path, [None if t == 3 else track.corners[t] for t in range(5)])
    mattes = rendered(track, "matte", mask_size=224, fields=True)[[0, 1, 2, 4], *INSIDE]
    assert min(overlap(1 - matte, ~clear[INSIDE]) for matte in mattes) > 0.85


def test_clicks_are_carried_both_ways(tmp_path):
    track, clear = thumb_shot(tmp_path, lambda t: picture(2) * np.float32([0.6, 0.9, 1]), bezel=False)
    assert rendered(track, "matte", **NO_MODEL)[:, 100, 210].min() > 0.99  # Nothing tells it from the print.
    mattes = rendered(with_click(track, 2, (215, 100), in_front=True), "matte", mask_size=224)[:, *INSIDE]
    assert min(overlap(1 - matte, ~clear[INSIDE]) for matte in mattes) > 0.9


def test_a_click_on_the_surface_overrules_what_was_found(tmp_path):
    track, _ = thumb_shot(tmp_path, lambda t: picture(10 + t), bezel=True, frames=2)
    assert rendered(with_click(track, 1, (215, 100), in_front=False), "matte", mask_size=224)[:, 100, 210].min() > 0.99


@pytest.mark.parametrize(("mode", "expected"), [("replace", [0, 1, 1]), ("limit", [0, 1, 0]), ("add", [1, 1, 1])])
def test_a_users_matte_is_combined_with_the_automatic_one(tmp_path, mode, expected):
    track, _ = thumb_shot(tmp_path, lambda t: np.float32([0.04, 0.55, 0.03]), bezel=True, frames=1)
    own = saved(tmp_path, np.float32(X > 120))
    [matte] = rendered(track, "matte", matte=own, matte_mode=mode)
    np.testing.assert_allclose(matte[100, [100, 150, 210]], expected, atol=0.02)
