"""Corrections, and carrying on after a stop."""

import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from wall_shot import FRAMES, LEFT, QUAD, errors, image, truth, write_shot

import planetrack
from planetrack import InputError, Plane, Status, Track, retrack
from planetrack.cli import main
from planetrack.shot import checkpoint
from planetrack.shot.blend import blended
from planetrack.shot.leg import Sample
from planetrack.trackers.base import Estimate

NUDGE = np.array([[6.0, 0], [0, 0], [0, -4], [0, 0]])


class StopError(Exception):
    pass


def stop_at(count):
    def progress(progress):
        if progress.done >= count:
            raise StopError

    return progress


def numbers(quad):
    return ",".join(map(str, quad.ravel()))


@pytest.fixture(scope="module")
def wall(tmp_path_factory):
    return write_shot(tmp_path_factory.mktemp("wall"))


@pytest.fixture(scope="module")
def keyed(wall):
    return planetrack.track(wall, QUAD, keys={1008: truth(1008), 1014: truth(1014)})


@pytest.fixture
def eager(monkeypatch):
    monkeypatch.setattr(checkpoint, "EVERY_S", 0)


def test_the_track_passes_exactly_through_a_key_with_no_jump(wall):
    track = planetrack.track(wall, QUAD, keys={1013: truth(1013) + NUDGE})

    np.testing.assert_array_equal(track.at(1013).corners, truth(1013) + NUDGE)
    offsets = track.corners - [truth(frame) for frame in track.frames]
    np.testing.assert_allclose(offsets, np.minimum(np.arange(FRAMES) / 12, 1)[:, None, None] * NUDGE, atol=0.3)
    assert track.count(Status.TRACKED) == FRAMES


def test_a_key_rescues_a_lost_stretch(tmp_path):
    shot = write_shot(tmp_path)
    for index in range(8, FRAMES):  # The surface looks quite different from here on.
        cv2.imwrite(str(shot / f"{1001 + index}.bmp"), ~image(index))
    before = planetrack.track(shot, QUAD)
    assert not any(result.status is Status.TRACKED for result in before.results[8:])

    after = retrack(before, add={1016: truth(1016)})

    assert errors(after).max() < 0.5 and after.count(Status.TRACKED) == FRAMES


def test_a_leg_that_slipped_gives_way_to_the_one_that_held():
    forward = {frame: Sample(Estimate(Status.TRACKED, QUAD + 40 * (frame > 3), 0.9)) for frame in range(21)}
    backward = {frame: Sample(Estimate(Status.TRACKED, QUAD, 0.9)) for frame in range(21)}
    for sample in blended(forward, backward, 0, 20).values():
        assert sample.estimate.status is Status.TRACKED and np.abs(sample.estimate.quad - QUAD).max() < 0.1


def test_legs_that_both_slipped_are_not_called_tracked_where_they_disagree():
    forward = {frame: Sample(Estimate(Status.TRACKED, QUAD + 40 * (frame > 5), 0.9)) for frame in range(21)}
    backward = {frame: Sample(Estimate(Status.TRACKED, QUAD - 30 * (frame < 15), 0.9)) for frame in range(21)}
    for sample in blended(forward, backward, 0, 20).values():
        assert sample.estimate.status is Status.COARSE or np.abs(sample.estimate.quad - QUAD).max() < 2


def test_a_new_key_retracks_only_as_far_as_its_neighbours(wall, keyed):
    visits = []
    track = retrack(keyed, add={1011: truth(1011) + NUDGE}, progress=visits.append)

    assert {each.result.frame for each in visits} == set(range(1008, 1015))
    assert visits[-1].done == visits[-1].total == len(visits)
    untouched = [*range(8), *range(13, FRAMES)]
    np.testing.assert_array_equal(track.corners[untouched], keyed.corners[untouched])
    np.testing.assert_array_equal(track.corners, planetrack.track(wall, keys=track.keys).corners)


def test_keys_can_be_removed_down_to_one(keyed):
    track = retrack(keyed, remove=[1001, 1014])
    assert (list(track.keys), track.reference_frame) == ([1008], 1008) and errors(track).max() < 0.3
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
        (f"--plane big {key} --motion affine -o c.json", "keeps its settings"),
        (f"--plane big {key} -o a.json", "cannot write a.json"),
    ]:
        assert main(f"track a.json {line}".split()) == 1 and message in capsys.readouterr().err


@pytest.mark.parametrize(("method", "stop"), [("auto", 7), ("auto", 26), ("auto", 40), ("woft", 33)])
def test_a_stopped_run_carries_on_to_the_very_same_track(wall, eager, checkpoints, method, stop):
    planes = [Plane(QUAD, name="a", keys={1012: truth(1012)}), Plane(truth(1015, LEFT), name="b", frame=1015)]
    with pytest.raises(StopError):
        planetrack.track_planes(wall, planes, method=method, resume=True, progress=stop_at(stop))

    visits = []
    resumed = planetrack.track_planes(wall, planes, method=method, resume=True, progress=visits.append)

    assert visits[0].done > stop and not list(checkpoints.iterdir())
    for track, whole in zip(resumed, planetrack.track_planes(wall, planes, method=method), strict=True):
        np.testing.assert_array_equal(track.corners, whole.corners)


@pytest.mark.parametrize("change", ["quad", "option", "footage", "damage", "shared folder"])
def test_a_checkpoint_is_used_only_if_it_is_ours_and_nothing_changed(tmp_path, eager, checkpoints, change):
    shot = write_shot(tmp_path)
    with pytest.raises(StopError):
        planetrack.track(shot, QUAD, resume=True, progress=stop_at(5))
    if change == "footage":
        os.utime(shot / "1002.bmp", (0, 0))
    if change == "damage":
        next(checkpoints.glob("*/state")).write_bytes(b"half")
    if change == "shared folder":
        checkpoints.chmod(0o777)

    visits, motion = [], "affine" if change == "option" else "homography"
    planetrack.track(shot, QUAD + (change == "quad") * 1e-9, motion=motion, resume=True, progress=visits.append)

    assert len(visits) == FRAMES


def test_a_killed_command_carries_on(wall, tmp_path):
    script = """if True:
        import os, sys
        from planetrack.cli import main
        from planetrack.shot import checkpoint, leg
        checkpoint.EVERY_S, advance = 0, leg.Leg.advance
        leg.Leg.advance = lambda self, *a: os._exit(9) if self.next_frame == int(sys.argv[1]) else advance(self, *a)
        sys.exit(main(sys.argv[2:]))"""
    line = ["track", wall, "--quad", numbers(QUAD), "-o", tmp_path / "a.json"]
    environment = os.environ | {"PLANETRACK_CACHE": str(tmp_path)}
    killed, again = (
        subprocess.run([sys.executable, "-c", script, frame, *line], env=environment, capture_output=True, text=True)
        for frame in ("1012", "1005")
    )
    assert (killed.returncode, again.returncode) == (9, 0) and "tracked 11 frames" in again.stderr
    np.testing.assert_array_equal(Track.load(tmp_path / "a.json").corners, planetrack.track(wall, QUAD).corners)
