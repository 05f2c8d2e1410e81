import subprocess
import sys
import threading

import cv2
import numpy as np
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

import planetrack
from planetrack.demo.scene import Scene
from planetrack.geometry.homography import homography_between, warp_points
from planetrack.geometry.quad import checked_quad, is_convex
from planetrack.support.errors import InputError
from shots import SIZE, draw, errors, flat, follow, part, picture, quad_at

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

POSTER, PAPER, BEZEL = picture(1), flat((215, 212, 200)), flat((25, 25, 28))
ELSEWHERE = picture(8, SIZE)
ORBIT = [quad_at(3 * i, np.sin(i / 3) * 8, 170 - i, 0.02 * i, (0.03 * i, -0.01 * i)) for i in range(20)]


def statuses(estimates):
    return "".join(estimate.status[0] for estimate in estimates)


def screen(quad, shown):
    return (BEZEL, part(quad, -0.05, -0.065, 1.05, 1.065)), (shown, quad)


@pytest.mark.parametrize("face", [POSTER, PAPER], ids=["poster", "paper"])
@pytest.mark.parametrize("mode", ["file", "causal"])
def test_holds_a_plane_to_a_fraction_of_a_pixel(face, mode):
    estimates = follow((draw((face, quad)) for quad in ORBIT), ORBIT[0], mode=mode)
    assert statuses(estimates) == "t" * 19
    assert errors(estimates, ORBIT).max() < 0.35


def test_holds_a_patch_of_a_larger_surface():
    wall = picture(2, (800, 600))
    estimates = follow((draw((wall, part(quad, -1, -1, 2, 2))) for quad in ORBIT), ORBIT[0])
    assert errors(estimates, ORBIT).max() < 0.3


@pytest.mark.parametrize("paused", [0, 24])
def test_follows_a_screen_and_not_the_picture_that_scrolls_on_it(paused):
    quads = [quad_at(i, 0, 170, 0.005 * i, (0.01 * i, 0)) for i in range(paused + 14)]
    shown = [np.roll(POSTER, 2 * max(i - paused, 0), axis=1) for i in range(len(quads))]
    estimates = follow((draw(*screen(*each)) for each in zip(quads, shown, strict=True)), quads[0])
    assert set(statuses(estimates)) == {"t"}
    assert errors(estimates, quads).max() < 1.5
    assert errors(estimates, quads)[-8:].max() < 0.5


def test_follows_a_window_and_not_the_view_through_it():
    view, quad = picture(3, (1400, 360)), quad_at()
    bars = [(-0.03, -0.04, 1.03, 0), (-0.03, 1, 1.03, 1.04), (-0.03, 0, 0, 1), (1, 0, 1.03, 1)]
    frame = [(flat((235, 235, 235)), part(quad, *bar)) for bar in bars]
    images = (draw(*frame, backdrop=view[:, 60 * i : 60 * i + 640]) for i in range(8))
    assert errors(follow(images, quad), [quad] * 8).max() < 0.5


def test_carries_a_loose_anticlockwise_click_along_without_snapping_it():
    clicked = (ORBIT[0] + [[2.5, -2], [-1, 2.5], [2, 2], [-2.5, 1]])[::-1]
    truth = [warp_points(homography_between(ORBIT[0], quad), clicked) for quad in ORBIT]
    assert errors(follow((draw((PAPER, quad)) for quad in ORBIT), clicked), truth).max() < 0.35


def test_keeps_the_true_quad_behind_a_straight_occluder():
    def image(i):
        board = np.array([[0, 0], [1, 0], [1, 360], [0, 360]]) * [150 + 8.0 * i, 1]
        return draw(*screen(ORBIT[i], picture(10 + i)), (picture(5), board))

    assert errors(follow(map(image, range(20)), ORBIT[0]), ORBIT).max() < 2


def test_an_occluder_with_a_dark_border_does_not_become_the_fourth_side():
    quads = [quad_at(np.sin(i / 5) * 6, 0, 170, 0, (0.15 * np.sin(i / 9), 0)) for i in range(70)]

    def image(i):
        left = 520 - min(15 * i, 102)
        board = np.array([[left, 0], [640, 0], [640, 360], [left, 360]], float)
        return draw(*screen(quads[i], picture(10 + i % 3)), (BEZEL, board - [14, 0]), (picture(5), board - [4, 0]))

    estimates = follow(map(image, range(70)), quads[0], mode="causal")
    wrong = errors(estimates, quads) > 5
    assert not any(estimate.status == "tracked" for estimate, off in zip(estimates, wrong, strict=True) if off)
    assert not wrong[:20].any()


def test_stays_on_one_face_of_a_plain_box():
    def image(i):
        side = part(ORBIT[i], 0.99, 0, 1 + 0.012 * i, 1)
        return draw((flat((160, 122, 83)), side), (flat((182, 140, 95)), ORBIT[i]))

    assert errors(follow(map(image, range(20)), ORBIT[0]), ORBIT)[5:].max() < 1


@pytest.mark.parametrize("first_is_blurred", [False, True])
def test_aims_at_mid_exposure_through_heavy_blur(first_is_blurred):
    def at(time):
        return quad_at(70 * np.sin(0.45 * time), 30 * np.sin(0.3 * time))

    def image(i):
        times = i + np.linspace(-0.35, 0.35, 11) * (i > 0 or first_is_blurred)
        return np.mean([draw((POSTER, at(time))) for time in times], axis=0).astype(np.uint8)

    quads = [at(i) for i in range(12)]
    assert np.median(errors(follow(map(image, range(12)), quads[0]), quads)) < 0.5


def test_finds_a_screen_that_returns_with_another_picture_and_fills_in_backwards():
    scene = Scene("screen", frames=60, away=(8, 48))
    images, quads = [scene.image(i) for i in range(60)], [scene.quad(i) for i in range(60)]
    visible = np.array([scene.visible(i) for i in range(1, 60)])
    estimates = follow(images, quads[0])
    assert errors(estimates, quads)[visible > 0.7].max() < 3
    assert {estimate.status for estimate, share in zip(estimates, visible, strict=True) if share == 0} == {"lost"}
    assert errors(follow(images, quads[0], mode="causal"), quads)[-12:].max() < 1


def test_a_poster_that_returns_upside_down_keeps_its_corners():
    quads = [quad_at()] * 6 + [quad_at(90, 20, 130, np.pi, (0.4, 0))] * 10
    images = [ELSEWHERE if 3 <= i < 6 else draw((POSTER, quad)) for i, quad in enumerate(quads)]
    estimates = follow(images, quads[0])
    assert statuses(estimates) == "tt" + "lll" + "t" * 10
    assert errors(estimates, quads)[5:].max() < 0.5


def test_does_not_take_a_twin_for_the_target():
    shifts = [0, 0, 0, -60, -140, -240, -330, -380, -380, -380, -380, -380, -380, -330, -240, -140, -60, 0, 0, 0, 0, 0]
    quads = [quad_at(size=130) + np.array([shift - 80, 0]) for shift in shifts]
    estimates = follow((draw((POSTER, quad), (POSTER, part(quad, 1.3, 0, 2.3, 1))) for quad in quads), quads[0])
    assert errors(estimates, quads)[[estimate.status == "tracked" for estimate in estimates]].max() < 3
    assert errors(estimates, quads)[-5:].max() < 0.5


def test_black_frames_and_another_shot_are_lost():
    other = draw(*screen(quad_at(aspect=1.0), picture(7)), backdrop=picture(8, SIZE))
    images = [draw((PAPER, quad)) for quad in ORBIT[:3]] + [np.zeros_like(other)] * 3 + [other] * 8
    assert statuses(follow(images, ORBIT[0], mode="causal")) == "tt" + "l" * 11


def test_survives_a_jump_in_white_balance():
    images = [draw((flat((60, 110, 190)), quad)) for quad in ORBIT]
    images[10:] = [cv2.multiply(image, (1.5, 0.95, 1.05, 0)) for image in images[10:]]
    assert errors(follow(images, ORBIT[0]), ORBIT).max() < 0.5


def test_a_blank_patch_is_followed_by_its_surroundings_and_never_lost():
    wall = picture(2, (800, 600))
    cv2.rectangle(wall, (230, 170), (570, 430), (150, 150, 150), -1)
    estimates = follow((draw((wall, part(quad, -1, -1, 2, 2))) for quad in ORBIT), ORBIT[0])
    assert "l" not in statuses(estimates)
    assert errors(estimates, ORBIT).max() < 0.5


def test_a_still_shot_with_noise_does_not_jitter_and_a_sudden_move_does_not_lag():
    rng, quads = np.random.default_rng(0), [quad_at()] * 15 + [quad_at(5, -3)] * 5
    images = [
        np.clip(draw((POSTER, quad)) + rng.normal(0, 4, (360, 640, 3)), 0, 255).astype(np.uint8) for quad in quads
    ]
    estimates = follow(images, quads[0])
    assert np.diff([estimate.quad for estimate in estimates[:13]], axis=0).std() < 0.03
    assert errors(estimates, quads).max() < 0.4


def test_confidence_falls_as_less_of_the_target_shows():
    quads = [quad_at(180 + 9 * i) for i in range(20)]
    estimates = follow((draw((POSTER, quad)) for quad in quads), quads[0], mode="causal")
    assert estimates[2].confidence > estimates[18].confidence > 0


def test_the_same_frames_give_the_same_output():
    images = [draw((POSTER, quad)) for quad in ORBIT]
    images[5:8] = [draw()] * 3
    first, second = ([each.quad for each in follow(images, ORBIT[0]) if each.quad is not None] for _ in range(2))
    assert len(first) >= 16
    np.testing.assert_array_equal(first, second)


def test_a_live_tracker_searches_on_another_thread_and_catches_up():
    returned = quad_at(190, 30, 120, 2.0)
    image = draw((POSTER, returned), backdrop=ELSEWHERE)
    with planetrack.Tracker(draw((POSTER, ORBIT[0])), ORBIT[0], mode="live") as tracker:
        assert tracker.update(ELSEWHERE).status == "lost"
        assert any(thread.name.startswith("planetrack-search") for thread in threading.enumerate())
        result = next(each for each in (tracker.update(image) for _ in range(5000)) if each.status == "tracked")
    np.testing.assert_allclose(result.corners, returned, atol=1)


@pytest.mark.parametrize("method", ["auto", "woftsam"])
def test_a_shot_that_is_never_lost_loads_no_network(poster, poster_movie, method):
    script = (
        "import sys, planetrack; planetrack.track(sys.argv[1], sys.argv[3:], method=sys.argv[2]); print(*sys.modules)"
    )
    arguments = [sys.executable, "-c", script, poster_movie, method, *map(str, poster.quad(0).ravel())]
    assert not {"torch", "onnxruntime"} & set(subprocess.check_output(arguments, text=True).split())


WANDERING = [draw((POSTER, quad)) for quad in ORBIT[:6:2]] + [
    draw(),
    np.zeros((360, 640, 3), np.uint8),
    draw((PAPER, ORBIT[0])),
]


@settings(max_examples=40)
@given(
    st.tuples(st.floats(-50, 690), st.floats(-50, 410)),
    st.tuples(*[st.floats(1.6, 6.5)] * 2),
    st.floats(0, 6.3),
    st.lists(st.floats(-0.35, 0.35), min_size=8, max_size=8),
    st.sampled_from(["auto", "woft"]),
)
@example((0.0, 0.0), (3.125, 5.84375), 1.8125, [0, 0, 0, 0.25, 0.3125, 0.25, 0.3203125, 0.03125], "auto")
def test_any_quad_that_is_accepted_gives_sound_results(centre, log_sides, angle, dents, method):
    corners = (np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) + np.reshape(dents, (4, 2))) * np.exp(log_sides)
    try:
        quad = checked_quad(corners @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]] + centre, SIZE)
    except InputError:
        assume(False)
    for estimate in follow(WANDERING + WANDERING[::-1], quad, method=method):
        assert 0 <= estimate.confidence <= 1
        assert (estimate.status == "lost") if estimate.quad is None else is_convex(estimate.quad)


def test_a_twin_with_a_plain_margin_is_not_taken_for_a_target_that_is_half_in_view():
    face = cv2.copyMakeBorder(POSTER[30:-30, 30:-30], 30, 30, 30, 30, cv2.BORDER_CONSTANT, value=(200, 205, 210))
    shifts = [0, 0, 0, -60, -140, -240, *[-330] * 7, *[-250] * 7, -160, -70, *[0] * 6]
    quads = [quad_at(size=130) + np.array([shift - 80, 0]) for shift in shifts]
    estimates = follow((draw((face, quad), (face, part(quad, 1.3, 0, 2.3, 1))) for quad in quads), quads[0])
    tracked = np.array([estimate.status == "tracked" for estimate in estimates])
    assert errors(estimates, quads)[tracked].max() < 2
    assert tracked[-5:].all()


def test_a_board_as_wide_as_a_poster_does_not_carry_it_off():
    quad, board, wall = quad_at(), picture(5), flat((90, 90, 80), SIZE)
    images = [draw((POSTER, quad), backdrop=wall)] * 14
    images += [
        draw((POSTER, quad), (board, part(quad, left, -0.6, left + 1.02, 1.6)), backdrop=wall)
        for left in np.arange(-1.0, 1.2, 0.07)
    ]
    estimates = follow(images, quad)
    tracked = np.array([estimate.status == "tracked" for estimate in estimates])
    assert errors(estimates, [quad] * len(images))[tracked].max() < 2
    assert tracked[-3:].all()


def test_stripes_that_do_not_fix_a_place_along_them_are_not_called_tracked():
    stripes = np.broadcast_to(np.uint8(120 + 60 * np.sign(np.sin(np.arange(800) / 7)))[:, None], (600, 800, 3)).copy()
    quads = [quad_at(i, 4 * i) for i in range(8)]
    estimates = follow((draw((stripes, part(quad, -2, -2, 3, 3))) for quad in quads), quads[0])
    assert statuses(estimates) == "c" * 7


def test_after_a_cut_a_screen_of_the_same_shape_with_another_picture_is_not_the_target():
    quad, other, green = quad_at(), quad_at(60, 20, 150), cv2.multiply(ELSEWHERE, (0.2, 1, 0.3, 0))
    images = [draw(*screen(quad, POSTER))] * 6 + [draw(*screen(other, picture(7)), backdrop=green)] * 10
    assert statuses(follow(images, quad)) == "t" * 5 + "l" * 10


@pytest.mark.parametrize("axis", [0, 1], ids=["pillarbox", "letterbox"])
def test_a_side_that_passes_behind_a_black_bar_does_not_stick_to_it(axis):
    start, dark = [(-150, 0), (0, -45)][axis], ELSEWHERE // 4 + 15
    quads = [quad_at(size=150) + start - 2.0 * time * np.eye(2)[axis] for time in range(30)]
    images = [draw((flat(230), quad), backdrop=dark) for quad in quads]
    for image in images:
        lines = image if axis else image.swapaxes(0, 1)
        lines[:45] = lines[-45:] = 0
    assert quads[-1][0, axis] < 30
    assert errors(follow(images, quads[0]), quads).max() < 2


def test_a_sheet_in_the_middle_of_a_black_picture_is_not_between_bars():
    quads = [quad_at(x=time) for time in range(10)]
    images = [draw((flat(230), quad), backdrop=flat(0, SIZE)) for quad in quads]
    assert errors(follow(images, quads[0]), quads).max() < 0.5


def test_of_two_sheets_that_look_equally_like_the_lost_one_neither_is_tracked():
    wall, quad = flat(70, SIZE), quad_at(size=110)
    pair = draw(*((flat(230), quad + np.array([shift, 0])) for shift in (-150, 150)), backdrop=wall)
    images = [draw((flat(230), quad), backdrop=wall)] * 4 + [wall] * 4 + [pair] * 8
    assert statuses(follow(images, quad))[-8:] == "l" * 8
