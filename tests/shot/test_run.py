"""Reference frames, ranges, regions, holdouts, motions, gaps and several planes."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import planetrack
from planetrack import InputError, Plane, Status, Track, Tracker
from planetrack.geometry.homography import warp_points
from planetrack.geometry.motion_models import nearest_motion
from planetrack.geometry.quad import corner_error, quad_mask
from wall_shot import FRAMES, LEFT, QUAD, RIGHT, SIZE, errors, motion, texture, truth, two_layers, write_shot

# The wall shows to the left of this, and a card that slides over it to the right.
CARD = np.array([[135.0, 20], [300, 20], [300, 220], [135, 220]])
BESIDE_CARD = [(20, 30), (112, 30), (112, 100), (100, 120), (112, 140), (112, 210), (20, 210)]


@pytest.fixture(scope="module")
def wall(tmp_path_factory):
    return write_shot(tmp_path_factory.mktemp("wall"))


@pytest.fixture(scope="module")
def covered(tmp_path_factory):
    """Most of the quad shows the card, which therefore wins unless it is left out."""
    folder = tmp_path_factory.mktemp("covered")
    for name in ("shot", "matte"):
        (folder / name).mkdir()
    for index in range(FRAMES):
        image, card = two_layers(index, CARD)
        cv2.imwrite(str(folder / "shot" / f"{1001 + index}.bmp"), image)
        cv2.imwrite(str(folder / "matte" / f"m.{index + 1}.png"), 255 * card.astype(np.uint8))
    return folder


def test_a_quad_on_any_frame_is_tracked_both_ways_within_a_range(wall):
    track = planetrack.track(wall, truth(1010), frame=1010, frames=(1003, 1014))

    assert track.frames.tolist() == list(range(1003, 1015)) and track.reference_frame == 1010
    assert errors(track).max() < 0.3
    np.testing.assert_array_equal(track.at(1010).homography, np.eye(3))
    np.testing.assert_allclose(warp_points(track.at(1003).homography, truth(1010)), track.at(1003).corners)


def test_a_movie_is_tracked_back_from_its_last_frame(poster, poster_movie):
    track = planetrack.track(poster_movie, poster.quad(5), frame=5)
    assert max(corner_error(result.corners, poster.quad(result.frame)) for result in track) < 0.5
    assert [result.time for result in track] == pytest.approx(np.arange(6) / 30)


@pytest.mark.parametrize(
    ("details", "message"),
    [
        ({"frame": 5}, "no frame 5 .* from 1001 to 1020"),
        ({"frame": 1002, "frames": (1005, 1010)}, "no frame 1002 .* from 1005 to 1010"),
        ({"frames": (1010, 1005)}, "backwards"),
        ({"frames": (1, 1005)}, "no frame 1:"),
        ({"keys": {1001: QUAD}}, "both the quad and a key"),
        ({"keys": {1005: QUAD[::-1]}}, "anticlockwise"),
        ({"region": [1, 2, 3]}, "x,y pairs"),
        ({"region": QUAD + 900}, "region lies outside"),
        ({"holdout": "nobody"}, "neither a file nor"),
        ({"holdout": "plane1"}, "each other"),
        ({"plane_size": (1, 1)}, "calibration"),
        ({"motion": "rigid"}, "unknown motion"),
        ({"fill_gaps": -1}, "0 or more"),
        ({"method": "sam-h", "region": BESIDE_CARD}, "sam-h follows"),
    ],
)
def test_what_cannot_be_done_is_refused(wall, details, message):
    with pytest.raises(InputError, match=message):
        planetrack.track(wall, QUAD, **details)


def test_unaided_the_card_takes_the_track(covered):
    assert errors(planetrack.track(covered / "shot", QUAD))[-1] > 5


@pytest.mark.parametrize("region", [BESIDE_CARD, [(20, 30), (112, 30), (112, 210), (20, 210)]])
def test_a_region_is_tracked_and_the_quad_reported(covered, region, tmp_path):
    planetrack.track(covered / "shot", QUAD, region=region).save(tmp_path / "a.json")
    track = Track.load(tmp_path / "a.json")
    assert errors(track).max() < 1.5
    np.testing.assert_array_equal(track.region, region)


def test_a_matte_sequence_or_a_still_is_ignored(covered, tmp_path):
    cv2.imwrite(str(tmp_path / "still.png"), np.dstack([255 * quad_mask(CARD, SIZE).astype(np.uint8)] * 4))
    for matte in (covered / "matte", tmp_path / "still.png"):
        planetrack.track(covered / "shot", QUAD, holdout=matte).save(tmp_path / "a.json")
        track = Track.load(tmp_path / "a.json")
        assert errors(track).max() < 1.2 and track.holdouts == (matte.resolve(),)


def test_another_plane_is_ignored_by_name_or_from_its_file(covered, tmp_path):
    planes = [Plane(QUAD, name="wall", holdout="card"), Plane(CARD, name="card")]
    behind, card = planetrack.track_planes(covered / "shot", planes)
    card.save(tmp_path / "card.json")

    assert errors(behind).max() < 1.2 and behind.holdouts == ("card",)
    again = planetrack.track(covered / "shot", QUAD, holdout=tmp_path / "card.json")
    np.testing.assert_allclose(again.corners, behind.corners)


@pytest.mark.parametrize(
    ("name", "size", "message"),
    [("white.png", SIZE, "covers the whole"), ("square.png", (99, 99), "99 x 99"), ("m#.png", SIZE, "frames 1 to 2")],
)
def test_a_matte_that_does_not_fit_is_refused(wall, tmp_path, name, size, message):
    for number in "12":
        cv2.imwrite(str(tmp_path / name.replace("#", number)), np.full(size[::-1], 255, np.uint8))
    with pytest.raises(InputError, match=message):
        planetrack.track(wall, QUAD, holdout=tmp_path / name)


def test_a_tracker_takes_a_holdout_for_each_frame_or_a_region():
    image, card = two_layers(0, CARD)
    with Tracker(image, QUAD, holdout=card) as masked, Tracker(image, QUAD, region=BESIDE_CARD) as beside:
        for index in range(1, FRAMES):
            image, card = two_layers(index, CARD)
            for result in (masked.update(image, holdout=card), beside.update(image)):
                assert corner_error(result.corners, truth(1001 + index)) < 2


def test_planes_in_one_pass_get_what_each_would_alone(wall, tmp_path):
    planes = [Plane(LEFT, name="left"), Plane(truth(1008, RIGHT), name="right", frame=1008)]
    planetrack.save_tracks(planetrack.track_planes(wall, planes), tmp_path / "a.json")
    left, right = planetrack.load_tracks(tmp_path / "a.json")

    np.testing.assert_array_equal(left.corners, planetrack.track(wall, LEFT).corners)
    assert right.name == "right" and errors(right, RIGHT).max() < 0.5


@pytest.mark.parametrize("model", ["translation", "similarity", "affine"])
def test_a_restricted_track_is_exactly_of_its_kind(wall, model):
    track = planetrack.track(wall, QUAD, motion=model)
    linear = track.homographies[:, :2, :2]

    np.testing.assert_allclose(track.homographies[:, 2, :2], 0, atol=1e-12)
    if model == "translation":
        np.testing.assert_allclose(linear, np.tile(np.eye(2), (FRAMES, 1, 1)), atol=1e-9)
    if model == "similarity":
        np.testing.assert_allclose(linear[:, 0], linear[:, 1, ::-1] * [1, -1], atol=1e-9)
    assert errors(track)[[result.status is Status.TRACKED for result in track]].max() < 5.5
    assert np.abs(track.corners[-1].mean(0) - truth(1020).mean(0)).max() < 0.5


@given(st.floats(-3, 3), st.floats(0.3, 3), st.floats(-99, 99), st.sampled_from([1.0, 2.0]))
def test_a_similarity_is_recovered_through_any_pixel_aspect(angle, scale, shift, aspect):
    square_from_stored = np.diag([aspect, 1, 1])
    turn = np.vstack([cv2.getRotationMatrix2D((shift, 0), np.degrees(angle), scale), [0, 0, 1]])
    moved = np.linalg.inv(square_from_stored) @ turn @ square_from_stored
    for model in ("similarity", "affine"):
        np.testing.assert_allclose(nearest_motion(model, QUAD, warp_points(moved, QUAD), aspect), moved, atol=1e-7)


def test_short_gaps_are_bridged_along_the_motion_and_long_ones_stay_lost(tmp_path):
    shot = write_shot(tmp_path)
    for frame in (1005, 1006, 1007, 1012, 1013, 1014, 1015):
        Path(shot, f"{frame}.bmp").unlink()

    planetrack.track(shot, QUAD, fill_gaps=3).save(tmp_path / "a.json")

    track = Track.load(tmp_path / "a.json")
    assert track.lost_ranges == [(1012, 1015)]
    assert [(result.frame, result.status) for result in track if result.filled] == [
        (frame, Status.COARSE) for frame in (1005, 1006, 1007)
    ]
    straight = corner_error((truth(1004) + truth(1008)) / 2, truth(1006))
    assert corner_error(track.at(1006).corners, truth(1006)) < 0.6 * straight


def test_a_picture_is_found_and_tracked_both_ways(tmp_path):
    shot = write_shot(tmp_path / "shot")
    cv2.imwrite(str(shot / "1001.bmp"), texture(seed=5)[:240, :320])
    cv2.imwrite(str(tmp_path / "target.png"), texture()[40:200, 60:260])
    outer = np.array([[60, 40], [260, 40], [260, 200], [60, 200]]) - 0.5

    track = planetrack.track(shot, picture=tmp_path / "target.png")

    assert track.reference_frame > 1002 and track.at(1001).status is not Status.TRACKED
    assert errors(track, outer)[1] < 0.5 and errors(track, outer)[2:].max() < 0.2  # The first is beside the cut.
    with pytest.raises(InputError, match="not found"):
        planetrack.track(shot, picture=texture(seed=9))
    with pytest.raises(InputError, match="too little detail"):
        planetrack.track(shot, picture=np.full((99, 99, 3), 200, np.uint8))


def test_a_tracker_is_lost_until_it_finds_its_picture():
    with Tracker(texture(seed=5), picture=texture()[40:200, 60:260]) as tracker:
        assert tracker.result.status is Status.LOST
        for index in range(6, 10):
            result = tracker.update(cv2.warpPerspective(texture(), motion(index), SIZE))
            assert result.status is Status.TRACKED
            seen = warp_points(result.homography, np.array([100.0, 80]))
            np.testing.assert_allclose(seen, warp_points(motion(index), np.array([160.0, 120])), atol=0.3)
