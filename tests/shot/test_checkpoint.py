"""Carrying on after a stop."""

import os
import subprocess
import sys

import cv2
import numpy as np
import pytest

import planetrack
from planetrack import DrawnHoldout, Plane, Status, Track
from planetrack.shot import checkpoint
from wall_shot import FRAMES, LEFT, QUAD, errors, image, texture, truth, write_shot


class StopError(Exception):
    pass


def stopped(shot, planes, count, **details):
    def progress(progress):
        if progress.done >= count:
            raise StopError

    with pytest.raises(StopError):
        planetrack.track_planes(shot, planes, resume=True, progress=progress, **details)


def resumed(shot, planes, **details):
    visits = []
    return planetrack.track_planes(shot, planes, resume=True, progress=visits.append, **details), visits


@pytest.fixture
def shot(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "EVERY_S", 0)
    return write_shot(tmp_path / "shot")


@pytest.mark.parametrize("stops", [[7], [30], [44], [7, 30]])
def test_a_stopped_run_repeats_little_and_ends_as_an_unbroken_one(shot, checkpoints, stops):
    planes = [Plane(QUAD, name="a", keys={1012: truth(1012) + 3}), Plane(truth(1015, LEFT), name="b", frame=1015)]
    for stop in stops:
        stopped(shot, planes, stop)

    tracks, visits = resumed(shot, planes)

    assert visits[0].done >= stops[-1] - 2 and not list(checkpoints.iterdir())
    for track, whole in zip(tracks, planetrack.track_planes(shot, planes), strict=True):
        assert track.count(Status.TRACKED) == FRAMES
        np.testing.assert_allclose(track.corners, whole.corners, atol=0.5)


def test_a_run_that_stopped_while_the_plane_was_gone_restarts_where_it_last_showed(shot):
    for frame in range(1008, 1014):
        cv2.imwrite(str(shot / f"{frame}.bmp"), np.zeros_like(image(0)))
    stopped(shot, Plane(QUAD), 11)

    [track], visits = resumed(shot, Plane(QUAD))

    assert 1004 <= visits[0].frame <= 1007 and errors(track)[-5:].max() < 0.5


def test_a_run_that_stopped_under_a_holdout_starts_again(shot):
    hand = (QUAD - QUAD.mean(0)) * 1.2 + truth(1006).mean(0)
    drawn = [
        DrawnHoldout(name="hand", frame=frame, positions=hand + shift) for frame, shift in ((1005, 900), (1006, 0))
    ]
    plane = Plane(QUAD, drawn_holdouts=drawn)
    stopped(shot, plane, 6)

    [track], visits = resumed(shot, plane)

    assert len(visits) == len(track) == FRAMES and errors(track)[:5].max() < 0.5


def test_a_search_for_a_picture_carries_on_too(shot):
    for frame in range(1001, 1010):
        cv2.imwrite(str(shot / f"{frame}.bmp"), texture(1))
    plane = Plane(picture=texture()[50:190, 60:250, ::-1])
    stopped(shot, plane, 10)

    [track], visits = resumed(shot, plane)

    assert visits[0].done == 9 and errors(track, QUAD - 0.5)[-10:].max() < 1


@pytest.mark.parametrize("change", ["quad", "option", "footage", "damage"])
def test_a_checkpoint_is_used_only_if_nothing_changed(shot, checkpoints, change):
    stopped(shot, Plane(QUAD), 5)
    if change == "footage":
        os.utime(shot / "1002.bmp", (0, 0))
    if change == "damage":
        next(checkpoints.iterdir()).write_bytes(b"[{}, [")

    motion = "affine" if change == "option" else "homography"
    _, visits = resumed(shot, Plane(QUAD + (change == "quad") * 1e-9), motion=motion)

    assert len(visits) == FRAMES


def test_a_cache_that_cannot_be_written_costs_one_warning(shot, checkpoints, caplog):
    checkpoints.touch()
    [track], _ = resumed(shot, Plane(QUAD))
    assert errors(track).max() < 0.5 and caplog.text.count("cannot be resumed") == 1


def test_a_killed_process_leaves_what_the_command_carries_on_from(shot, tmp_path):
    script = f"""if True:
        import os, sys, planetrack, planetrack.shot.checkpoint
        planetrack.shot.checkpoint.EVERY_S = 0
        planetrack.track(sys.argv[1], {QUAD.tolist()}, resume=True, progress=lambda at: at.done == 11 and os._exit(9))
    """
    command = ["-m", "planetrack", "track", shot, "--quad", str(QUAD.tolist()), "-o", tmp_path / "a.json"]
    environment = os.environ | {"PLANETRACK_CACHE": str(tmp_path)}
    killed, again = (
        subprocess.run([sys.executable, *words], env=environment, capture_output=True, text=True)
        for words in (["-c", script, shot], command)
    )
    assert (killed.returncode, again.returncode) == (9, 0) and "tracked 11 frames" in again.stderr
    assert errors(Track.load(tmp_path / "a.json")).max() < 0.5
