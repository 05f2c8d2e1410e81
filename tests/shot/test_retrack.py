"""Corrections: keys, marks, and tracking a stretch again."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

import planetrack
from planetrack import InputError, Status, Track, retrack
from planetrack.cli import main
from planetrack.geometry.homography import quad_from_square, warp_points
from wall_shot import FRAMES, LEFT, QUAD, errors, image, truth, two_layers, write_shot

NUDGE = np.array([[6.0, 0], [0, 0], [0, -4], [0, 0]])


def numbers(quad):
    return ",".join(map(str, quad.ravel()))


@pytest.fixture(scope="module")
def wall(tmp_path_factory):
    return write_shot(tmp_path_factory.mktemp("wall"))


@pytest.fixture(scope="module")
def keyed(wall):
    return planetrack.track(wall, QUAD, keys={1008: truth(1008), 1014: truth(1014)})


@pytest.fixture(scope="module")
def plain(wall):
    return planetrack.track(wall, QUAD)


def spoilt(track, frames, offset=0, status=Status.TRACKED):
    """With a stretch that the tracker got wrong."""

    def changed(result):
        if status is Status.LOST:
            return replace(result, status=status, confidence=0.0, corners=None, homography=None)
        return replace(result, status=status, corners=result.corners + offset)

    return replace(track, results=tuple(changed(each) if each.frame in frames else each for each in track))


def visiting(track, **changes):
    visits = []
    corrected = retrack(track, progress=visits.append, **changes)
    assert not visits or visits[-1].done == visits[-1].total == len(visits)
    return corrected, {each.result.frame for each in visits}


@pytest.mark.parametrize("size", [0.02, 0.4, 1, 1.6])
def test_a_nudge_is_met_exactly_and_fades_on_both_sides(plain, size):
    key = plain.at(1010).corners + size * NUDGE
    track, visited = visiting(plain, add={1010: key})

    np.testing.assert_array_equal(track.at(1010).corners, key)
    moves = np.linalg.norm(track.corners - plain.corners, axis=2).max(1) / (6 * size)
    assert (np.diff(moves[:10]) >= 0).all() and (np.diff(moves[9:]) <= 0).all()
    assert np.abs(np.diff(moves)).max() < 0.2 and moves[-1] < 0.25
    assert track.count(Status.TRACKED) == FRAMES
    assert visited == (set(range(1007, 1014)) if size >= 1 else set())


def test_keys_give_the_same_track_in_any_order_and_deleting_one_takes_it_back(wall, plain, tmp_path):
    keys = {1006: truth(1006) + 0.3 * NUDGE, 1009: truth(1009) - 0.3 * NUDGE}
    retrack(plain, add={1009: keys[1009]}).save(tmp_path / "a.json")
    track = retrack(Track.load(tmp_path / "a.json"), add={1006: keys[1006]})

    np.testing.assert_allclose(track.corners, planetrack.track(wall, QUAD, keys=keys).corners, atol=1e-9)
    np.testing.assert_array_equal(track.corners[9:], Track.load(tmp_path / "a.json").corners[9:])
    undone, visited = visiting(track, remove=list(keys))
    np.testing.assert_array_equal(undone.corners, plain.corners)
    assert not visited


@pytest.mark.parametrize("fault", [(40, Status.TRACKED), (4, Status.TRACKED), (9, Status.COARSE), (0, Status.LOST)])
def test_a_key_mends_its_own_stretch_and_leaves_the_rest_alone(plain, fault):
    bad = range(1007, 1012)
    track, visited = visiting(spoilt(plain, bad, *fault), add={1009: truth(1009)})

    assert errors(track).max() < 0.5 and track.count(Status.TRACKED) == FRAMES
    good = [index for index, frame in enumerate(track.frames) if frame not in bad]
    np.testing.assert_allclose(track.corners[good], plain.corners[good], atol=0.1)
    assert visited == set(range(1004, 1015))


def test_a_key_on_something_in_front_does_not_take_over_good_frames(tmp_path, plain):
    card = QUAD + np.array([[-15, -15], [15, -15], [15, 15], [-15, 15]])
    write_shot(tmp_path)
    for index in range(8, 11):
        cv2.imwrite(str(tmp_path / f"{1001 + index}.bmp"), two_layers(index, card)[0])
    old = replace(spoilt(plain, range(1009, 1012), status=Status.LOST), fingerprint=None)

    track = retrack(old, add={1010: truth(1010)}, footage=tmp_path)

    assert np.delete(errors(track), range(8, 11)).max() < 0.5


def test_a_key_is_not_spread_into_quite_other_views(plain):
    zoomed = replace(
        plain, results=tuple(replace(each, corners=each.corners * (1, 3)[each.frame > 1010]) for each in plain)
    )
    moves = np.abs(retrack(zoomed, add={1010: zoomed.at(1010).corners + 1}).corners - zoomed.corners).max((1, 2))
    assert moves[8] > 0.5 and moves[10:].max() < 0.01


def test_frames_follow_the_key_that_they_were_tracked_from(plain):
    mended = retrack(spoilt(plain, range(1012, 1021), status=Status.LOST), add={1016: truth(1016) + 1})
    assert [each.from_key for each in mended] == [1001] * 11 + [1016] * 9

    moved, visited = visiting(mended, add={1016: truth(1016)})
    assert errors(moved)[15:].max() < 0.5 < errors(mended)[15:].min() and not visited
    nudged = retrack(moved, add={1016: truth(1016) + 5})
    assert np.abs(np.diff(errors(nudged))).max() < 2.5

    wrong = retrack(mended, add={1016: truth(1016) + 20})
    assert errors(wrong)[-1] > 20 and errors(retrack(wrong, remove=[1016])).max() < 0.5


def test_a_corner_or_any_point_is_keyed_alone(plain):
    corner = plain.at(1008).corners[1] + (2, -1)
    middle = plain.at(1009).corners.mean(0)
    track = retrack(plain, points=[planetrack.corner_key(1008, 2, corner)])
    moves = track.corners - plain.corners
    np.testing.assert_allclose(track.at(1008).corners[1], corner, atol=1e-6)
    assert np.abs(moves[:, [0, 2, 3]]).max() < 1e-3 and 1 < moves[8, 1, 0] < 2 and list(track.keys) == [1001]

    key = planetrack.point_key(plain, 1009, middle, middle + 1)
    both = retrack(track, points=[key])
    np.testing.assert_allclose(warp_points(quad_from_square(both.at(1009).corners), np.array(key.place)), middle + 1)
    np.testing.assert_allclose(both.at(1008).corners[1], corner, atol=1e-6)
    np.testing.assert_array_equal(retrack(both, remove=[1008, 1009]).corners, plain.corners)


def test_dragging_one_point_mends_a_slip(plain):
    slipped = spoilt(plain, range(1012, 1021), 12)
    middle = truth(1016).mean(0)
    track = retrack(slipped, points=[planetrack.point_key(slipped, 1016, middle + 12, middle)])
    assert errors(track).max() < 1
    with pytest.raises(InputError, match="lost in frame 1016"):
        retrack(spoilt(plain, [1016], status=Status.LOST), points=[planetrack.corner_key(1016, 1, middle)])


def test_the_quad_moves_on_its_plane_with_all_that_rides_it(plain):
    shape = planetrack.Shape(name="dot", places=((0, 0), (0.5, 0), (0, 0.5)))
    track = planetrack.move_quad(replace(plain, shapes=(shape,)), 1010, truth(1010, LEFT))

    assert errors(track, LEFT).max() < 0.5
    np.testing.assert_array_equal(track.region, QUAD)
    corner = warp_points(quad_from_square(track.keys[1001]), np.array(track.shapes[0].places[1]))
    np.testing.assert_allclose(corner, QUAD[:2].mean(0))
    assert errors(retrack(track, again=(1005, 1009)), LEFT).max() < 0.5
    with pytest.raises(InputError, match="same order"):
        planetrack.move_quad(plain, 1010, truth(1010)[::-1])


def test_a_stretch_is_marked_lost_bridged_taken_back_or_keyed(plain):
    marked, visited = visiting(plain, marked_lost=[(1008, 1009), (1010, 1011)])
    assert marked.lost_ranges == [(1008, 1011)] and not visited
    bridged = retrack(marked, fill_gaps=4)
    assert [each.frame for each in bridged if each.filled] == [1008, 1009, 1010, 1011]
    np.testing.assert_array_equal(retrack(bridged, marked_lost=[]).corners, plain.corners)
    keyed = retrack(marked, add={1009: truth(1009)})
    assert keyed.marked_lost == () and errors(keyed).max() < 0.5


def test_a_stretch_is_tracked_again_and_a_range_is_extended(wall, plain):
    track, visited = visiting(spoilt(plain, range(1008, 1012), 30), again=(1008, 1011))
    assert errors(track).max() < 0.5 and max(visited) == 1012
    np.testing.assert_array_equal(track.corners[11:], plain.corners[11:])

    part = planetrack.track(wall, truth(1010), frame=1010, frames=(1008, 1012))
    whole = retrack(part, frames=(None, None))
    assert whole.span == (1001, 1020) and errors(whole).max() < 0.5
    np.testing.assert_array_equal(whole.corners[7:12], part.corners)


def test_smoothing_calms_jitter_keeps_keys_and_can_be_taken_back(plain):
    shaky = spoilt(plain, range(1002, 1021, 2), 1)
    shaky = spoilt(shaky, range(1003, 1021, 2), -1)
    smooth = retrack(shaky, smoothing=2)
    assert errors(smooth)[:-1].max() < errors(shaky).max() / 2
    np.testing.assert_array_equal(smooth.at(1001).corners, QUAD)
    np.testing.assert_array_equal(retrack(smooth, smoothing=None).corners, shaky.corners)
    with pytest.raises(InputError, match="smoothing must be"):
        retrack(plain, smoothing=-1)


def test_a_saved_track_takes_a_drawn_holdout_a_region_or_another_motion(tmp_path, plain):
    card = np.array([[50.0, 40], [215, 40], [215, 200], [50, 200]])
    for index in range(8):
        cv2.imwrite(str(tmp_path / f"{1001 + index}.bmp"), two_layers(2 * index, card)[0])
    true = np.array([truth(1001 + 2 * index) for index in range(8)])
    fooled = planetrack.track(tmp_path, QUAD)
    drawn = [
        planetrack.DrawnHoldout(
            name="card", frame=frame, positions=card + np.array([[-9, -20], [9, -20], [9, 20], [-9, 20]]) + move
        )
        for frame, move in ((1001, (0, 0)), (1008, (22, 0)))
    ]
    misses = [np.abs(each.corners - true).max() for each in (fooled, retrack(fooled, drawn_holdouts=drawn))]
    assert misses[0] > 8 and misses[1] < 2

    rigid, visited = visiting(plain, motion="translation", region=LEFT, again=(1002, 1004))
    assert rigid.settings["motion"] == "translation" and max(visited) == 1005
    np.testing.assert_array_equal(rigid.region, LEFT)
    assert np.ptp(retrack(plain, motion="translation").corners - QUAD, axis=1).max() < 1e-6


def test_the_command_line_has_every_repair(plain, run):
    plain.save("a.json")
    (x, y), middle = plain.at(1008).corners[1] + 1, plain.at(1014).corners.mean(0)
    line = f"--corner 1008:2,{x},{y} --drag 1014:{numbers(middle)},{numbers(middle + 1)} --lost 1003-1005 --smoothing 1"
    assert run(f"track a.json {line} -o b.json")[0] == 0
    track = Track.load("b.json")
    np.testing.assert_allclose(track.at(1008).corners[1], (x, y))
    assert (track.lost_ranges, track.smoothing, len(track.point_keys)) == ([(1003, 1005)], 1, 2)

    line = f"--not-lost 1004 --draw-holdout 1001:0,0,20,0,0,20 --again 1018-1020 --move-quad 1001:{numbers(LEFT)}"
    assert run(f"track b.json {line} --smoothing 0 -o c.json")[0] == 0
    track = Track.load("c.json")
    assert (track.lost_ranges, track.smoothing, len(track.drawn_holdouts)) == ([(1003, 1003), (1005, 1005)], None, 1)
    np.testing.assert_allclose(track.keys[1001], LEFT)
    for line, message in [
        ("a.json --corner 1008:5,1,1", "1, 2, 3 or 4"),
        ("a.json --corner 1008:1,1", "a colon and 3 numbers"),
        ("a.json --corner 1030:1,1,1", "no frame 1030"),
        ("a.json --again 5-9", "not in the track"),
        ("a.json --lost 9-5", "the first and then the last"),
        ("a.json --draw-holdout 1001:1,1,2,2", "the holdout must be"),
        (f"shot.mp4 --quad {numbers(QUAD)} --again 1-2", "--again is for a saved track"),
    ]:
        code, _, error = run(f"track {line} -o d.json")
        assert code and message in error


def test_a_key_rescues_a_lost_stretch(tmp_path):
    shot = write_shot(tmp_path)
    for index in range(8, FRAMES):  # The surface looks quite different from here on.
        cv2.imwrite(str(shot / f"{1001 + index}.bmp"), ~image(index))
    before = planetrack.track(shot, QUAD)
    assert not any(result.status is Status.TRACKED for result in before.results[8:])

    after = retrack(before, add={1016: truth(1016)})

    assert errors(after).max() < 0.5 and after.count(Status.TRACKED) == FRAMES


def test_keys_can_be_removed_down_to_one(keyed):
    track = retrack(keyed, remove=[1001, 1014])
    assert (list(track.keys), track.reference_frame) == ([1008], 1008) and errors(track).max() < 0.5
    with pytest.raises(InputError, match="at least one key"):
        retrack(track, remove=[1008])
    with pytest.raises(InputError, match="no key on frame 1002"):
        retrack(track, remove=[1002])


def test_the_command_line_tracks_named_planes_and_corrects_one(wall, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("keys.txt").write_text(f"Keys for shot 10\n\nleft 1004: {numbers(truth(1004, LEFT))}\n")
    first = f"--frame 1005 --range 1002-1010 --quads keys.txt --plane big --quad {numbers(truth(1005))} -o a.json"
    assert main(["track", str(wall), *first.split()]) == 0
    assert "big: 9 tracked, 0 coarse, 0 lost\nleft: 9 tracked" in capsys.readouterr().out

    key = f"--key 1009:{numbers(truth(1009) + NUDGE)}"
    assert main(f"track a.json --plane big {key} -o b.json".split()) == 0
    assert list(Track.load("b.json", "big").keys) == [1005, 1009]
    np.testing.assert_array_equal(Track.load("b.json", "left").corners, Track.load("a.json", "left").corners)
    for line, message in [
        (f"{key} -o c.json", "choose with --plane"),
        (f"--plane big {key} --frame 1005 -o c.json", "takes no --quad"),
        (f"--plane big {key} -o a.json", "cannot write a.json"),
    ]:
        assert main(f"track a.json {line}".split()) == 1 and message in capsys.readouterr().err
