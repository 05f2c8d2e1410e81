"""The default method on a wall that reaches far past the quad."""

import cv2
import numpy as np
import pytest

import planetrack
from media import encode
from planetrack.geometry.homography import warp_points
from planetrack.geometry.lens import Lens
from planetrack.measure.frame import Frame
from planetrack.trackers.auto.repeats import Repeats
from shots import SIZE, errors, follow, picture

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

WALL = np.vstack([np.hstack([picture(10 * row + column, (500, 375)) for column in range(5)]) for row in range(3)])
PATCH = np.array([[620.0, 440], [940, 440], [940, 660], [620, 660]])


def camera(time, x=780.0, zoom=0.7):
    """The picture from the wall, swaying by a few pixels a frame."""
    rotation = cv2.Rodrigues(np.array([0.1 * np.sin(time / 21), 0.2 * np.sin(time / 25), 0.03 * np.sin(time / 17)]))[0]
    lens = np.array([[640, 0, 319.5], [0, 640, 179.5], [0, 0, 1]])
    place = np.array([[1, 0, -x - 50 * np.sin(time / 12)], [0, 1, -550 - 25 * np.sin(time / 9)], [0, 0, 1]])
    return lens @ np.column_stack([rotation[:, :2], [0, 0, 640 / zoom]]) @ place


def shot(wall, views, patch=PATCH):
    images = [cv2.GaussianBlur(cv2.warpPerspective(wall, view, SIZE), (0, 0), 0.5) for view in views]
    return images, [warp_points(view, patch) for view in views]


def tiles():
    rng, wall = np.random.default_rng(0), np.full_like(WALL, 110)
    for y in range(0, 1125, 60):
        for x in range(0, 2500, 60):
            wall[y + 6 : y + 60, x + 6 : x + 60] = 215 + rng.integers(-3, 4)
    return wall


def there_and_back(count, reach):
    return [camera(time, 780 + reach * np.sin(np.pi * time / (count - 1)) ** 2) for time in range(count)]


@pytest.mark.parametrize("wall", [WALL, tiles()], ids=["picture", "tiles"])
def test_carries_the_quad_out_of_the_picture_and_back(wall):
    images, quads = shot(wall, there_and_back(80, 700))
    estimates = follow(images, quads[0])
    assert min(quad[:, 0].max() for quad in quads) < 0
    assert errors(estimates, quads).max() < 4
    assert errors(estimates, quads)[-5:].max() < 0.2
    assert all(estimate.status == "tracked" for estimate in estimates[-10:])


def test_holds_a_push_in_of_eight_times():
    images, quads = shot(WALL, [camera(0, zoom=0.3 * 8 ** (time / 59)) for time in range(60)])
    assert errors(follow(images, quads[0]), quads).max() < 1.5


def test_stays_on_its_own_tile_behind_a_passer():
    images, quads = shot(tiles(), [camera(time) for time in range(45)])
    body = picture(7, (300, 360)) // 2
    for time, image in enumerate(images):
        left = 22 * time - 320
        image[:, max(left, 0) : max(left + 300, 0)] = body[:, max(-left, 0) : max(640 - left, 0)]
    assert errors(follow(images, quads[0]), quads).max() < 5


def test_ignores_a_burnt_in_timecode_on_a_faint_wall():
    images, quads = shot(WALL // 5 + 110, [camera(time) for time in range(30)])
    for time, image in enumerate(images):
        cv2.rectangle(image, (220, 160), (430, 205), (0, 0, 0), -1)
        cv2.putText(image, f"01:00:00:{time:02}", (228, 193), 2, 0.9, (255, 255, 255), 2, cv2.LINE_AA)
    assert errors(follow(images, quads[0]), quads).max() < 1


@pytest.mark.parametrize(
    ("effect", "limit_px"),
    [
        (lambda image, time: image // (1 if time < 10 else 3), 0.3),
        (lambda image, time: image * (0.7 + 0.25 * np.sin(np.arange(360) / 18 + 2 * time))[:, None, None], 0.5),
        (lambda image, time: cv2.GaussianBlur(image, (0, 0), 0.1 + 8 * min(time / 15, 1)), 1),
        (lambda image, time: cv2.GaussianBlur(image, (0, 0), 0.1 + 5 * max(1 - time / 15, 0)), 1),
    ],
    ids=["light switch", "flicker", "focus pull", "soft reference"],
)
def test_holds_through_changes_of_light_and_focus(effect, limit_px):
    images, quads = shot(WALL, [camera(time) for time in range(25)])
    estimates = follow([effect(image, time).astype(np.uint8) for time, image in enumerate(images)], quads[0])
    assert errors(estimates, quads).max() < limit_px


def test_finds_the_plane_in_every_one_of_several_photographs():
    turns = [np.vstack([cv2.getRotationMatrix2D((320, 180), 50 * i, 0.9**i), [0, 0, 1]]) for i in range(5)]
    images, quads = shot(WALL, [turn @ camera(20 * i) for i, turn in enumerate(turns)])
    estimates = follow(images, quads[0], mode="causal")
    assert errors(estimates, quads).max() < 0.5


def test_a_cut_is_lost():
    images, quads = shot(WALL, [camera(time) for time in range(8)])
    others, _ = shot(WALL[::-1, :, ::-1] // 2, [camera(time, 1700) for time in range(8)])
    assert [estimate.status for estimate in follow(images + others, quads[0])] == ["tracked"] * 7 + ["lost"] * 8


def test_a_quad_that_starts_outside_the_picture_slides_in(tmp_path):
    images, quads = shot(WALL, [camera(time, 1440 - 20 * time) for time in range(30)])
    track = planetrack.track(encode(tmp_path / "pan.mp4", images), quads[0])
    assert track.at(0).in_view == 0
    assert track.at(29).in_view == 1
    assert np.abs(track.corners - quads).max() < 3


def test_finishes_at_full_resolution():
    large = cv2.resize(WALL[200:900, 300:1300], None, fx=4, fy=4, interpolation=cv2.INTER_CUBIC)
    large = cv2.add(
        large // 2, cv2.GaussianBlur(np.random.default_rng(0).integers(0, 128, large.shape, np.uint8), (0, 0), 1)
    )
    views = [np.array([[1, 0.002 * i, -3.3 * i], [-0.001 * i, 1, -200 + 1.7 * i], [0, 1e-6 * i, 1]]) for i in range(6)]
    images = [cv2.warpPerspective(large, view, (3840, 2160), flags=cv2.INTER_CUBIC) for view in views]
    quads = [warp_points(view, 4 * (PATCH - [300, 200])) for view in views]
    assert np.median(errors(follow(images, quads[0]), quads)) < 0.03


def wide_shot(folder, frames):
    lens = Lens(size=SIZE, focal=(350, 350), centre=(319.5, 179.5), model="fisheye", coefficients=(0, 0, 0, 0))
    rays, patch = lens.undistorted_pixels(), PATCH + 70 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    views = [camera(time, 780 + 260 * np.sin(time / 12)) for time in range(frames)]
    images = [cv2.remap(WALL, cv2.perspectiveTransform(rays, np.linalg.inv(view)), None, 1) for view in views]
    return encode(folder / "wide.mp4", images), np.array([lens.distort(warp_points(view, patch)) for view in views])


@pytest.mark.parametrize("mode", ["file", "causal"])
def test_finds_a_wide_lens_from_the_shot(tmp_path, mode):
    movie, quads = wide_shot(tmp_path, 50)
    track = planetrack.track(movie, quads[0], mode=mode)
    assert np.abs(track.corners - quads)[-30:].max() < 2
    if mode == "file":
        assert track.lens.estimated
        assert track.lens.focal[0] == pytest.approx(350, rel=0.05)


def test_a_long_shot_is_tracked_without_its_lens_only_until_that_is_known(tmp_path):
    (movie, quads), visited = wide_shot(tmp_path, 130), []

    def stop_in_the_second_pass(progress):
        if progress.frame == 20 and 20 in visited:
            raise KeyboardInterrupt
        visited.append(progress.frame)

    with pytest.raises(KeyboardInterrupt):
        planetrack.track(movie, quads[0], progress=stop_in_the_second_pass, resume=True)
    assert max(visited) < 120

    visited.clear()
    track = planetrack.track(movie, quads[0], progress=lambda progress: visited.append(progress.frame), resume=True)
    assert visited == sorted(set(visited))
    assert np.abs(track.corners - quads).max() < 2


@pytest.mark.parametrize("joint_px", [4, 5, 6])
@pytest.mark.parametrize("tile_px", [52, 60, 68, 76])
def test_a_grid_repeats_after_a_whole_tile_and_not_half_of_one(tile_px, joint_px):
    y, x = np.indices(WALL.shape[:2]) % tile_px
    wall = np.where(np.minimum(x, y)[..., None] < joint_px, 110, np.full_like(WALL, 215))
    (image,), (quad,) = shot(wall, [camera(0)])
    assert Repeats(Frame(image), quad).period == pytest.approx(tile_px / 320, rel=0.1)
