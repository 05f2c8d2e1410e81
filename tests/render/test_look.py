"""An insert beside the same shot filmed with it in place."""

import cv2
import numpy as np
import pytest

from filmed import (
    BOX,
    FRAMES,
    INSIDE,
    X,
    Y,
    errors,
    filmed,
    finger,
    height,
    moved,
    picture,
    rendered,
    saved,
    stored,
    wall_with,
    width,
)
from known_tracks import sequence, track_of
from planetrack import open_render, preview_frame, render_track
from planetrack.demo.film import rectangle
from planetrack.demo.inserts import BEZEL_LIGHT
from planetrack.render.matte.outline import rounded

OLD, NEW = picture(2), picture(3)
NO_MODEL = {"sam_model": "/no/such/model"}
ROUNDED = rounded((width, height), 14)[..., None]


def compared(folder, shot, old=OLD, grain=0.0, speed=0, **options):
    """`shot` gives a frame's light for a face, which may itself change."""
    track = filmed(folder, [shot(old(t) if callable(old) else old, t) for t in range(FRAMES)], speed, grain)
    with open_render(track, "insert", image=saved(folder, NEW), **NO_MODEL, **options) as render:
        images = [image for _, image in render.frames()]
        return errors(images, [shot(NEW, t) for t in range(FRAMES)]), render.survey


def shadowed(face, t, bezel=False):
    shade = 1 - 0.7 * np.clip((30 * t - X - 0.3 * Y + 60) / 10, 0, 1) * np.clip((X - 30 * t + 40) / 10, 0, 1)
    return wall_with(face, bezel) * shade[..., None] * np.float32([1, 1 - 0.03 * t, 1 - 0.06 * t])


def test_a_print_takes_moving_shadows_and_changes_of_colour(tmp_path):
    off, survey = compared(tmp_path, shadowed, grain=1)
    assert survey.surface.kind == "print" and off.mean() < 2 and (off > 24).mean() < 0.002
    assert compared(tmp_path, shadowed, light=False)[0].mean() > 10


def test_gloss_lifts_a_prints_blacks_and_shows_none_of_the_old_picture(tmp_path):
    off, _ = compared(tmp_path, lambda face, t: wall_with(face) + 0.008 * t, old=OLD**1.5, occlusion=False)
    assert off[-1].mean() < 2


def test_a_focus_pull_is_followed(tmp_path):
    def shot(face, t):
        return cv2.GaussianBlur(wall_with(face), (0, 0), 0.01 + 0.45 * t)

    off = compared(tmp_path, shot, grain=3)[0]
    assert off.mean((1, 2, 3)).max() < 2 and off[-1].max() < 20  # The old print's light is gone from the soft edge.
    assert compared(tmp_path, shot, defocus=0)[0][-1].mean() > 5


def test_a_playing_screens_defocus_is_measured_through_grain(tmp_path):
    lights = [cv2.GaussianBlur(wall_with(picture(10 + t), bezel=True), (0, 0), 2.5) for t in range(3)]
    with open_render(filmed(tmp_path, lights, grain=4), "matte", surface="screen", occlusion=False) as render:
        assert render.survey.defocus_px(1) == pytest.approx(2.55, abs=0.4)


@pytest.mark.parametrize("shutter", [0, 0.3, 0.8])
def test_the_shutter_is_the_shots_own(tmp_path, shutter):
    def shot(face, t):
        return np.mean([moved(wall_with(face), 8 * (t + shutter * each)) for each in np.linspace(-0.47, 0.47, 15)], 0)

    assert compared(tmp_path, shot, speed=8, occlusion=False)[1].shutter == pytest.approx(shutter, abs=0.12)


@pytest.mark.parametrize(("grain", "times"), [(0, 1), (2, 1), (5, 1), (2, 2), (4, 0)])
def test_grain_is_as_strong_as_the_plates_and_new_in_each_frame(tmp_path, grain, times):
    track = filmed(tmp_path, [wall_with(OLD)] * 4, grain=grain)
    images = rendered(track, image=saved(tmp_path, 0 * NEW + 0.25), grain=times, light=False, **NO_MODEL)
    change = np.float32(images[1] * 1.0 - images[2])[INSIDE][5:-5, 5:-5]
    assert change.std() / 2**0.5 == pytest.approx(grain * times, rel=0.2, abs=0.2)


@pytest.mark.parametrize(("scene_light", "options"), [(1, {}), (0.3, {"white": 1})], ids=["bright", "dim"])
def test_a_dark_screens_reflections_lie_on_top(tmp_path, scene_light, options):
    room = 0.1 * cv2.GaussianBlur(picture(4, (300, height)), (0, 0), 2)

    def shot(face, t):
        light = scene_light * wall_with(face, bezel=True)
        light[INSIDE] = wall_with(face + room[:, 8 * t :][:, :width], bezel=True)[INSIDE]
        return light

    off, survey = compared(tmp_path, shot, old=0 * OLD + 0.02, **options)
    assert survey.surface.kind == "dark" and off.mean() < 3


def test_a_still_screens_reflection_lies_on_top_and_is_no_occluder(tmp_path):
    def shot(face, t):
        return wall_with(face + 0.3 * np.exp(-np.square(X - 40 * t + 20) / 200)[INSIDE][..., None], bezel=True)

    off, survey = compared(tmp_path, shot)
    assert survey.surface.kind == "still" and off.mean() < 3


def test_a_still_screen_that_brightens_with_the_angle_of_view_leaves_no_ghost(tmp_path):
    squares = np.float32(0.02 + 0.3 * ((X // 10 + Y // 10) % 2))[INSIDE][..., None].repeat(3, 2)
    brighter = np.linspace(1, 0, width, dtype=np.float32)[:, None] ** 2
    track = filmed(tmp_path, [wall_with(squares * (1 + 0.12 * t * brighter), bezel=True) for t in range(FRAMES)])
    last = rendered(track, image=saved(tmp_path, 0 * NEW + 0.1), occlusion=False)[-1][INSIDE][10:-10, 10:-10]
    assert np.ptp(last) < 5


def test_a_screen_whose_border_goes_dark_is_as_sharp_as_its_picture(tmp_path):
    def old(t):
        fade = cv2.GaussianBlur(np.pad(np.ones((height - 16, width - 16), np.float32), 8), (0, 0), 4)[..., None]
        return picture(10 + t) * fade + BEZEL_LIGHT * (1 - fade)

    _, survey = compared(tmp_path, lambda face, t: wall_with(face, bezel=True), old=old, occlusion=False)
    assert survey.defocus_px(4) < 0.8


def test_a_playing_screen_keeps_its_corners_and_notch_and_none_of_its_picture(tmp_path):
    shape = ROUNDED.copy()
    shape[:7, 55:105] = 0
    off, survey = compared(tmp_path, lambda face, t: wall_with(face, True, shape), old=lambda t: picture(10 + t))
    assert survey.surface.kind == "playing" and off.mean() < 1.5 and (off > 24).mean() < 0.002


def test_a_playing_screen_gets_the_glare_that_crosses_its_bezel(tmp_path):
    def shot(face, t):
        glare = 0.07 * np.exp(-np.square((X - 60 - 25 * t) / 70))[..., None] * np.float32([0.6, 0.8, 1])
        return wall_with(face, bezel=True) + glare

    track = filmed(tmp_path, [shot(picture(10 + t), t) for t in range(FRAMES)])
    images = rendered(track, image=saved(tmp_path, 0 * NEW), occlusion=False)
    assert errors(images, [shot(0 * NEW + 0.003, t) for t in range(FRAMES)]).mean() < 6  # It is 37 without the glare.


def test_a_print_in_a_dark_frame_is_known_by_its_shadows(tmp_path):
    off, survey = compared(tmp_path, lambda face, t: shadowed(face, t, bezel=True), grain=1)
    assert survey.surface.kind == "print" and off.mean() < 2


def test_a_sign_that_goes_dark_for_a_moment_is_a_screen_though_it_has_no_bezel(tmp_path):
    off, survey = compared(tmp_path, lambda face, t: wall_with(face), old=lambda t: OLD * (t not in (3, 4)))
    assert survey.surface.kind == "playing" and off.mean() < 3


def test_a_dim_screens_white_is_the_ceiling_of_its_picture(tmp_path):
    white = np.float32([0.3, 0.35, 0.4])
    faces = [white * picture(10 + t) for t in range(3)]
    faces = [np.where((np.abs(X - 150) < 6)[INSIDE][..., None], white, 0.6 * face) for face in faces]
    track = filmed(tmp_path, [wall_with(face, bezel=True) for face in faces])
    image = rendered(track, image=saved(tmp_path, 0 * NEW + 1), occlusion=False)[1]
    np.testing.assert_allclose(image[100, 120], stored(white), atol=3)


def test_a_screens_white_and_black_are_taken_from_its_page(tmp_path):
    page = np.where((X > 180)[INSIDE][..., None], 0.01, np.float32([0.4, 0.45, 0.5]))
    track = filmed(tmp_path, [wall_with(page, bezel=True)] * 2)
    card = saved(tmp_path, np.float32(Y > 100)[INSIDE])
    image = rendered(track, image=card)[0]
    np.testing.assert_allclose(image[[60, 140], 120], stored(np.float32([[0.01] * 3, [0.4, 0.45, 0.5]])), atol=2)
    image = rendered(track, image=card, black=0, white=0.8)[0]
    np.testing.assert_allclose(image[[60, 140], 120, 0], stored(np.float32([0, 0.8])), atol=1)


@pytest.mark.parametrize("colour", [(0.04, 0.55, 0.03), (0.03, 0.1, 0.6)], ids=["green", "blue"])
@pytest.mark.parametrize("marker", [(0.01, 0.15, 0.01), (0.8, 0.8, 0.8)], ids=["dark", "white"])
def test_a_key_leaves_no_line_no_marker_and_a_soft_finger(tmp_path, colour, marker):
    screen = np.full((height, width, 3), colour, np.float32)
    for place in ((25, 22), (130, 80)):
        cv2.drawMarker(screen, place, marker, cv2.MARKER_CROSS, 10, 2)

    def shot(face, t):
        return finger(wall_with(face, True, ROUNDED), 200 - 6 * t, soft_px=6)

    off, survey = compared(tmp_path, shot, old=screen, grain=1.5)
    assert survey.surface.is_key and off.mean() < 2 and (off > 24).mean() < 0.002


def test_a_blue_sign_with_lettering_is_no_screen(tmp_path):
    sign = np.full((height, width, 3), (5, 30, 150), np.uint8)
    for row in (40, 80):
        cv2.putText(sign, "NORTH 25", (10, row), cv2.FONT_HERSHEY_SIMPLEX, 0.9, (220, 220, 220), 3)
    assert compared(tmp_path, lambda face, t: wall_with(face), old=np.float32(sign / 255))[1].surface.kind == "print"


def test_each_field_has_the_insert_at_its_own_moment(tmp_path):
    def shot(face, t):
        return np.where(Y[..., None] % 2, moved(wall_with(face), 8 * t + 4), moved(wall_with(face), 8 * t))

    track = filmed(tmp_path, [shot(OLD, t) for t in range(4)], speed=8)
    images = [rendered(track, image=saved(tmp_path, NEW), occlusion=False, fields=each)[1] for each in (None, False)]
    found, ignored = (np.abs(image * 1.0 - stored(shot(NEW, 1)))[55:145, 95:240][::2].mean() for image in images)
    assert found < 5 and ignored > 2 * found


@pytest.mark.parametrize("moving", [False, True], ids=["one frame", "every frame"])
def test_unwarping_and_inserting_again_does_not_soften_or_relight(tmp_path, moving):
    track = filmed(tmp_path, [moved(shadowed(OLD, t), 0.4 * t) for t in range(4)], speed=0.4)
    flat = render_track(track, "unwarp", tmp_path / "flat/a.png", size=(201, 133))
    after = rendered(track, image=flat if moving else tmp_path / "flat/a.0000.png", **NO_MODEL)[3]
    before = cv2.imread(tmp_path / "plate/shot.0003.bmp")[..., ::-1]
    sharpness = [cv2.Laplacian(image[INSIDE], cv2.CV_32F).var() for image in (after, before)]
    assert sharpness[0] > 0.8 * sharpness[1] and np.abs(after * 1.0 - before)[INSIDE].mean() < 2.5


@pytest.mark.parametrize(
    ("fit", "radii", "bars"), [("stretch", (40, 25), False), ("contain", (25, 25), True), ("cover", (40, 40), False)]
)
def test_fit(tmp_path, fit, radii, bars):
    card = cv2.circle(np.full((200, 200, 3), 0.2, np.float32), (100, 100), 50, (1, 1, 1), -1)
    track = filmed(tmp_path, [0 * wall_with(OLD)], plane_size=(width, height))
    [image] = rendered(track, image=saved(tmp_path, card), fit=fit, match=False, occlusion=False)
    assert ((image[100, :, 0] > 200).sum() / 2, (image[:, 160, 0] > 200).sum() / 2) == pytest.approx(radii, abs=1)
    assert (image[100, 85, 0] == 0) == bars


def test_opacity_feather_and_corner_radius_shape_the_alpha_of_the_insert_alone(tmp_path):
    track = filmed(tmp_path, [wall_with(OLD)], plane_size=(width, height))

    def alpha(**options):
        return rendered(track, image=saved(tmp_path, NEW), alone=True, **options)[0, ..., 3] / 255

    assert alpha(opacity=0.4).sum() == pytest.approx(0.4 * width * height, rel=0.01)
    assert alpha(corner_radius=0.3).sum() == pytest.approx(width * height - (4 - np.pi) * 30**2, rel=0.003)
    np.testing.assert_allclose(alpha(feather=0.2)[[49, 59, 70], 160], (0, 0.47, 1), atol=0.03)


def test_a_preview_is_the_renders_own_frame(tmp_path):
    track, card = filmed(tmp_path, [shadowed(OLD, t) for t in range(4)], grain=2), saved(tmp_path, NEW)
    assert np.array_equal(preview_frame(track, "insert", 2, image=card), rendered(track, image=card)[2])
    assert np.array_equal(rendered(track, image=card, frames=(2, None)), rendered(track, image=card)[2:])


def test_a_quad_that_is_a_little_small_grows_to_the_screens_edge(tmp_path):
    plate = filmed(tmp_path, [wall_with(picture(10 + t), bezel=True) for t in range(3)]).footage.path
    track = track_of(plate, [rectangle(82, 51.5, width - 2, height - 1.5)] * 3)
    assert rendered(track, "matte", **NO_MODEL)[1].sum() == pytest.approx(width * height, rel=0.006)


@pytest.mark.parametrize("kind", ["insert", "matte", "remove", "blur"])
@pytest.mark.parametrize("face", ["print", "screen", "green"])
def test_odd_views_and_deep_footage_with_alpha_are_rendered(tmp_path, kind, face):
    light = wall_with(np.float32([0.04, 0.55, 0.03]) if face == "green" else OLD, bezel=face != "print")
    quad = rectangle(*BOX)
    quads = [quad, quad, quad + np.array([239, 0]), quad + 5000, None, rectangle(100, 100, 5, 4), (quad - 100) * 30]
    plate = np.dstack([stored(light), np.full(X.shape, 255, np.uint8)]).astype(np.uint16) * 257
    track = track_of(sequence(tmp_path / "plate", [plate] * len(quads), 0), quads)
    image = {"image": saved(tmp_path, NEW)} if kind == "insert" else {}
    images = rendered(track, kind, occlusion=face == "green" and kind != "remove", **image)
    untouched = 0 * X if kind == "matte" else plate
    assert np.isfinite(images).all() and (images[0] != untouched).any() and np.array_equal(images[3], untouched)
