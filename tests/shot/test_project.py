"""Editing a track file, as the web page does; and the help that the library gives a viewer."""

import shutil
import time
from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
import pytest

import planetrack
from media import encode, numbered_image, write_images
from planetrack import Footage, InputError, Status, Track
from planetrack.footage import proxy
from planetrack.geometry.homography import warp_points
from planetrack.shot.project import Project


@pytest.fixture
def project(workdir, poster):
    with closing(Project(Path("shot.mp4"))) as project:
        project.add(0, poster.quad(0))
        yield project


def settle(project, name="plane1"):
    project.put(project.tracked(project[name]))
    return project[name]


def test_a_placed_plane_is_saved_and_found_again(project, poster, workdir):
    assert project.file == workdir / "shot.track.json"
    project.put(project["plane1"].with_key(project.clip, 3, poster.quad(3)))
    for path in ("shot.mp4", "shot.track.json"):
        with closing(Project(Path(path))) as again:
            assert list(again["plane1"].track.keys) == [3]
            assert not again["plane1"].is_tracked


def test_a_key_that_contradicts_the_track_is_saved_at_once_and_its_neighbours_are_not_called_tracked(project, poster):
    before = settle(project)
    project.put(before.with_key(project.clip, 2, poster.quad(2) + 3))
    saved = Track.load(project.file)
    assert [each.frame for each in saved if each.status is Status.TRACKED] == [0, 2]
    assert project["plane1"].stale_frames == 4
    project.put(project["plane1"].with_key(project.clip, 4, poster.quad(4)))
    expected = planetrack.retrack(before.track, add={2: poster.quad(2) + 3, 4: poster.quad(4)})
    np.testing.assert_allclose(settle(project).track.corners, expected.corners)
    assert project["plane1"].stale_frames == 0


def test_deleting_the_reference_carries_the_region_and_the_homographies(project, poster):
    draft = settle(project).with_key(project.clip, 5, poster.quad(5)).with_region(5, poster.quad(5)[:3])
    np.testing.assert_allclose(draft.track.region, poster.quad(0)[:3], atol=1e-6)
    track = draft.without_key(project.clip, 0).track
    np.testing.assert_allclose(track.region, poster.quad(5)[:3], atol=1e-6)
    np.testing.assert_allclose(warp_points(track.at(2).homography, poster.quad(5)), track.at(2).corners, atol=1e-6)


def test_a_key_past_a_stopped_track_extends_it(project, poster):
    project.put(project.tracked(project["plane1"], (0, 2)))
    project.put(project["plane1"].with_key(project.clip, 5, poster.quad(5)))
    np.testing.assert_allclose(settle(project).track.corners, [poster.quad(at) for at in range(6)], atol=0.7)


def test_deleting_the_last_plane_keeps_an_earlier_backup(project):
    Path(f"{project.file}.1.bak").write_text("mine")
    for step in (lambda: project.remove("plane1"), project.undo, project.redo):
        step()
    assert Path(f"{project.file}.1.bak").read_text() == "mine" and Track.load(f"{project.file}.2.bak").name == "plane1"
    assert len(list(project.file.parent.glob("*.bak"))) == 2


def test_undo_and_redo_reach_the_file(project):
    project.rename("plane1", "sign")
    project.remove("sign")
    assert not project.file.exists()
    assert Track.load(f"{project.file}.1.bak").name == "sign"
    for step, name in [(project.undo, "sign"), (project.undo, "plane1"), (project.redo, "sign")]:
        step()
        assert Track.load(project.file).name == name


def test_a_refused_edit_changes_nothing(project, poster):
    project.add(1, poster.quad(1))
    text = project.file.read_bytes()
    for name in ("plane1", "", "two\nlines"):
        with pytest.raises(InputError, match="name"):
            project.rename("plane2", name)
    with pytest.raises(InputError, match="crossed"):
        project.add(0, poster.quad(0)[[0, 2, 1, 3]])
    assert (project.file.read_bytes(), len(project.past), len(project.drafts)) == (text, 2, 2)


@pytest.mark.parametrize(
    ("ours", "theirs", "names"),
    [(True, False, ["plane1"]), (False, True, ["plane1"]), (True, True, ["plane1", "plane1 2"])],
)
def test_either_or_both_are_kept_after_another_programs_change(project, poster_track, ours, theirs, names):
    planetrack.save_tracks(replace(poster_track, footage=project.clip.info), project.file, backup=False)
    project.put(project["plane1"].with_marks(colour="#ff0000"))
    assert project.is_overtaken and Track.load(project.file).colour is None

    project.keep(ours=ours, theirs=theirs)

    tracks = planetrack.load_tracks(project.file)
    assert [each.name for each in tracks] == names and not project.is_overtaken
    assert [len(each) for each in tracks] == [1] * ours + [6] * theirs
    assert theirs or len(Track.load(f"{project.file}.1.bak")) == 6
    project.undo()
    assert Track.load(project.file).colour == "#ff0000"


def test_work_that_was_overtaken_outlives_the_server(workdir, poster, poster_track):
    with closing(Project(Path("shot.mp4"))) as project:
        project.add(1, poster.quad(1))
        poster_track.save(project.file)
    assert list(Track.load("shot-recovered.track.json").keys) == [1] and len(Track.load("shot.track.json")) == 6


def test_tracking_a_range_again_or_changing_a_setting_keeps_the_other_frames(project):
    before = settle(project).track
    project.put(project["plane1"].with_settings(motion="translation"))
    assert project["plane1"].outdated and Track.load(project.file).count(Status.TRACKED) == 6
    after = project.tracked(project["plane1"], (0, 2)).track
    assert np.ptp(after.at(2).corners - after.keys[0], axis=0).max() < 1e-6
    np.testing.assert_array_equal(after.corners[3:], before.corners[3:])


def test_holdouts_follow_a_planes_name(workdir, poster):
    small = poster.quad(0) * 0.2 + poster.quad(0).mean(0) * 0.8
    planes = [planetrack.Plane(poster.quad(0), name="a", holdout="b"), planetrack.Plane(small, name="b")]
    planetrack.save_tracks(planetrack.track_planes("shot.mp4", planes), "two.json")
    with closing(Project(Path("two.json"))) as project:
        project.rename("b", "c")
        assert settle(project, "a").track.holdouts == ("c",)
        project.remove("c")
        assert Track.load("two.json").holdouts == ()


def test_each_footage_has_a_file_of_its_own(project, workdir):
    shutil.copy("shot.mp4", "shot.mov")
    plates = write_images(workdir / "plates", {f"bg.{1001 + at}.png": numbered_image(at) for at in range(2)})
    for path, file in [("shot.mov", "shot-2"), (plates, "plates/bg"), (plates / "bg.####.png", "plates/bg")]:
        with closing(Project(Path(path))) as other:
            assert other.file == workdir / f"{file}.track.json"
    with pytest.raises(InputError, match="other footage"):
        Project(Path("shot.mov"), project.file)
    with pytest.raises(InputError, match="pixel aspect"):
        Project(Path("shot.mp4"), pixel_aspect=Fraction(2))


@pytest.mark.parametrize("room", [10**9, 3000])
def test_proxies_are_the_right_frames_and_bounded(tmp_path, monkeypatch, room):
    monkeypatch.setattr(proxy, "MAX_SIDE_PX", 48)
    monkeypatch.setattr(proxy, "spill_room", lambda: room)
    encode(path := tmp_path / "clip.mp4", map(numbered_image, range(12)))
    with Footage(path) as footage, closing(proxy.Proxies(footage)) as proxies:
        while not proxies.finished:
            time.sleep(0.01)
        kept = [proxies.get(frame) for frame in range(proxies.reached)]
        assert sum(map(len, kept)) <= room
        assert (len(kept) == 12) == (room > 3000) and proxies.get(len(kept)) is None
        for frame, data in enumerate(kept):
            small = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)
            assert small.shape == (32, 48, 3)
            assert abs(small[:8, :8].mean() - footage.frame(frame).image[:16, :16].mean()) < 2
