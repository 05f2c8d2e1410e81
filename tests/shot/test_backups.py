"""A track file that is replaced is kept, and a partial track says so."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import planetrack
from known_tracks import MOVE, QUAD, black, sequence, track_of
from media import write_images
from planetrack import Shape, Track
from planetrack.shot.project import Project


@pytest.fixture
def keyed(tmp_path):
    track = track_of(sequence(tmp_path / "plate", black(3)), [QUAD, QUAD + MOVE, QUAD + 2 * MOVE])
    return replace(track, keys={1001: QUAD, 1002: QUAD + MOVE}, colour="#ff0000")


@pytest.mark.parametrize(
    "change",
    [
        lambda track: {"keys": {1001: QUAD}},
        lambda track: {"keys": {1001: QUAD, 1002: QUAD}},
        lambda track: {"results": track.results[:2]},
        lambda track: {"name": "other"},
        lambda track: {"partial": True},
        lambda track: {"colour": None},
        lambda track: {"footage": replace(track.footage, path=track.footage.path.with_name("take2"))},
    ],
)
def test_a_file_that_would_lose_something_is_kept(keyed, tmp_path, caplog, change):
    keyed.save(path := tmp_path / "good.json")
    before = path.read_bytes()
    (tmp_path / "good.json.1.bak").write_text("mine")
    replace(keyed, **change(keyed)).save(path)
    assert (tmp_path / "good.json.2.bak").read_bytes() == before != path.read_bytes()
    assert (tmp_path / "good.json.1.bak").read_text() == "mine" and "good.json.2.bak" in caplog.text


def test_a_track_that_only_gains_leaves_no_copy(keyed, tmp_path):
    for track in (keyed, keyed, replace(keyed, keys={**keyed.keys, 1003: QUAD}, locked=True)):
        track.save(tmp_path / "good.json")
    assert not list(tmp_path.glob("*.bak"))


def test_a_file_that_cannot_be_read_is_kept(keyed, tmp_path):
    (tmp_path / "good.json").write_text(newer := '{"format": "planetrack", "version": 9}')
    keyed.save(tmp_path / "good.json")
    assert (tmp_path / "good.json.1.bak").read_text() == newer


def test_an_import_keeps_the_track_that_it_replaces(keyed, run):
    keyed.save("good.json")
    assert run("export good.json --to nuke -o pin.nk")[0] == run("import pin.nk --footage plate -o good.json")[0] == 0
    assert list(Track.load("good.json.1.bak").keys) == [1001, 1002]


def test_a_run_that_fails_keeps_the_good_track_and_marks_its_own(poster, run, caplog):
    write_images(Path("plate"), {f"a.{index}.png": poster.image(index) for index in range(6)})
    command = f"track plate --quad {','.join(map(str, poster.quad(0).ravel()))} -o good.json -o good.csv"
    assert run(command)[0] == 0
    Path("plate/a.4.png").write_bytes(b"broken")

    assert run(command)[0] == 1
    assert "kept as good.json.1.bak" in caplog.text and "kept as good.csv.1.bak" in caplog.text
    kept, cut = Track.load("good.json.1.bak"), Track.load("good.json")
    assert (len(kept), kept.partial, len(cut), cut.partial) == (6, False, 4, True)
    for later in ("export good.json --to nuke -o a.nk", "render matte good.json --no-occlusion -o a.mp4"):
        caplog.clear()
        assert run(later)[0] == 0 and "partial: its run stopped early, and it covers frames 0 to 3" in caplog.text
    caplog.clear()
    assert run("track good.json -o again.json")[0] == 0 and "is partial" in caplog.text
    assert Track.load("again.json").partial


def test_a_stopped_track_is_partial_until_it_is_tracked_afresh_and_keeps_its_marks(poster_track, workdir):
    shapes = (Shape(name="logo", places=((0, 0), (1, 0), (0, 1))),)
    replace(poster_track, shapes=shapes, results=poster_track.results[:2]).save("a.json")
    project = Project(Path("a.json"))
    project.put(project["plane1"].with_results(project.clip, poster_track.results[:3]))
    assert Track.load("a.json").partial
    project.put(project.tracked(project["plane1"]))
    project.close()
    corrected = planetrack.retrack(Track.load("a.json"), add={3: poster_track.at(3).corners + np.float64(0.5)})
    assert (corrected.partial, corrected.shapes) == (False, shapes)
