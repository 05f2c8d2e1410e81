"""The web page's server, over real HTTP."""

import os
import shlex
import signal
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import cv2
import numpy as np
import pytest

from media import numbered_image, write_images
from planetrack import ModelError, Status, Track
from planetrack.cli import main
from planetrack.export.hosts import HOSTS
from planetrack.render.options import KINDS
from planetrack.ui.job import Job
from served import Client, served

AWKWARD_NAME = '-it\'s "<b>$(sign)</b>"'


@pytest.fixture
def client(workdir, poster):
    with served("shot.mp4") as client:
        client.post("add", frame=0, points=poster.quad(0))
        yield client


@pytest.fixture
def tracked(client):
    client.post("track", plane="plane1")
    assert client.finished_job()["state"] == "done"
    return client


@pytest.fixture
def held(monkeypatch):
    """Tracking waits at its third frame: `reached` is set there, and it goes on once `released` is."""
    reached, released, tracked = threading.Event(), threading.Event(), Job.tracked

    def wait(job, progress):
        if progress.done == 3:
            reached.set()
            released.wait(60)
        tracked(job, progress)

    monkeypatch.setattr(Job, "tracked", wait)
    return reached, released


def run_shown(command):
    assert main(shlex.split(command)[1:]) == 0


def test_only_the_page_itself_is_answered(client):
    port = client.address.partition(":")[2]
    assert client.address.startswith("127.0.0.1:")
    for headers in [
        {"X-Token": None},
        {"X-Token": "wrong"},
        {"Host": f"other.invalid:{port}"},
        {"Host": f"localhost.other.invalid:{port}"},
        {"Origin": "http://other.invalid"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ]:
        assert client.send("/api/frames/0", headers=headers).status == 403, headers
        assert client.send("/api/remove", {"plane": "plane1"}, headers).status == 403, headers
    assert len(client.get("state")["planes"]) == 1
    own = {"Host": f"localhost:{port}", "Origin": f"http://localhost:{port}"}
    assert client.send("/api/frames/0", headers=own).status == 200
    page = client.send("/", headers={"X-Token": None})
    assert client.token.encode() not in page.data
    assert "default-src 'self'" in page.headers["Content-Security-Policy"]


def test_no_other_file_is_served(client, workdir):
    for path in ("/../server.py", "/%2e%2e/server.py", "/shot.mp4", f"/{workdir}/shot.mp4", "/docs", "/openapi.json"):
        assert client.send(path).status == 404, path
    assert "no render" in client.get("output?path=shot.mp4")["error"]


def test_bad_requests_name_the_cause(client, workdir):
    (workdir / "notes.mp4").write_text("not a movie")
    (workdir / "notes.json").write_text("{}")
    for answer, cause in [
        (client.post("open", path="notes.mp4"), "is not a movie"),
        (client.post("open", path="notes.json"), "is not a track file"),
        (client.post("open", path="gone.mp4"), "No such file"),
        (client.post("insert", path="notes.json"), "cannot read"),
        (client.get("frames/6"), "there is no frame 6"),
        (client.post("add", frame="first", points=[]), "frame: input should be a valid integer"),
        (client.post("add", frame=0, points=[[1, 1]] * 4), "too small"),
        (client.post("key", plane="plane1", frame=0), "must keep one key"),
        (client.post("track", plane="other"), "no plane called"),
        (client.post("settings", plane="plane1", method="magic", motion="affine", fill_gaps=0), "unknown method"),
    ]:
        assert cause in answer["error"]
    assert client.get("state")["clip"]["name"] == "shot.mp4"


def test_a_sequence_is_listed_once_and_keeps_its_numbers_and_gaps(workdir):
    write_images(workdir / "plates", {f"bg.{1001 + at}.png": numbered_image(at) for at in (0, 1, 2, 4, 5)})
    with served() as client:
        assert [each["name"] for each in client.post("browse", path=".")["entries"]] == ["plates", "shot.mp4"]
        assert len(client.post("browse?stills=true", path="plates")["entries"]) == 6
        [entry] = client.post("browse", path=' "plates" ')["entries"]
        clip = client.post("open", path=entry["path"])["clip"]
        assert (clip["first"], clip["last"]) == (1001, 1006)
        image = cv2.imdecode(np.frombuffer(client.send("/api/frames/1005").data, np.uint8), cv2.IMREAD_COLOR)
        assert abs(int(image[8, 8, 0]) - numbered_image(4)[8, 8, 0]) <= 1
        assert "missing" in client.get("frames/1004")["error"]
        assert client.get("status")["notices"] == ["frames missing from the sequence: 1004"]
        assert client.send("/api/frames/1001", headers={"X-Clip": str(clip["number"] + 1)}).status == 400


def test_stopping_keeps_the_frames_so_far(client, held):
    client.post("track", plane="plane1")
    assert held[0].wait(60)
    assert [each["frame"] for each in client.get("status")["results"]] == [0, 1]
    assert client.send("/api/live").headers["Content-Type"] == "image/jpeg"
    assert "still tracking" in client.post("undo")["error"]
    client.post("stop")
    held[1].set()
    assert client.finished_job()["state"] == "stopped"
    assert Track.load("shot.track.json").count(Status.TRACKED) == 3
    client.post("track", plane="plane1")
    client.finished_job()
    assert Track.load("shot.track.json").count(Status.TRACKED) == 6


def test_stopping_a_second_run_leaves_the_first_as_it_was(tracked, poster, held):
    tracked.post("key", plane="plane1", frame=4, points=poster.quad(4) + 1)
    before = Path("shot.track.json").read_bytes()
    tracked.post("track", plane="plane1")
    assert held[0].wait(60)
    tracked.post("stop")
    held[1].set()
    assert tracked.finished_job()["state"] == "stopped" and Path("shot.track.json").read_bytes() == before


def test_two_tabs_keep_each_others_corners(tracked, poster):
    shown, seen = poster.quad(2), tracked.get("state")["edits"]
    for corner in (0, 2):
        tracked.post("key", plane="plane1", frame=2, points=shown + np.eye(4)[corner, :, None], before=shown)
    np.testing.assert_allclose(Track.load("shot.track.json").keys[2] - shown, [[1, 1], [0, 0], [1, 1], [0, 0]])
    assert "another tab" in tracked.post("undo", edits=seen + 1)["error"]
    assert "error" not in tracked.post("undo", edits=seen + 2)


def test_a_damaged_or_stale_file_gives_way_to_a_fresh_start(workdir, poster_track):
    replace(poster_track, footage=replace(poster_track.footage, path=workdir / "shot.mp4", first_frame=7)).save(
        "a.json"
    )
    for number, text in enumerate(["{", Path("a.json").read_text()], 1):
        Path("shot.track.json").write_text(text)
        with served() as client:
            assert client.post("open", path="shot.mp4")["mismatch"]["canRestart"]
            assert client.post("afresh")["clip"]["fileName"] == "shot.track.json"
        assert Path(f"shot.track.json.{number}.bak").read_text() == text and not Path("shot.track.json").exists()


def test_a_locked_plane_takes_no_edit(tracked, poster):
    tracked.post("look", plane="plane1", locked=True, colour="#00aaff")
    key = {"frame": 1, "points": poster.quad(1)}
    for route, body in [("key", key), ("quad", key), ("remove", {}), ("track", {}), ("rename", {"name": "a"})]:
        assert "is locked" in tracked.post(route, plane="plane1", **body)["error"]
    assert Track.load("shot.track.json").colour == "#00aaff"


def test_a_calibration_is_loaded_and_a_missing_segmenter_is_explained(tracked, workdir, monkeypatch):
    storage = cv2.FileStorage("camera.yaml", cv2.FILE_STORAGE_WRITE)
    storage.write("camera_matrix", np.array([[500.0, 0, 239.5], [0, 500, 134.5], [0, 0, 1]]))
    storage.write("distortion_coefficients", np.array([[-0.05, 0, 0, 0, 0]]))
    storage.release()
    before = Track.load("shot.track.json")
    assert tracked.post("lens", plane="plane1", path="camera.yaml")["planes"][0]["outdated"]
    assert Track.load("shot.track.json").lens.focal == (500, 500)
    np.testing.assert_allclose(Track.load("shot.track.json").corners, before.corners, atol=1e-3)

    monkeypatch.setattr("planetrack.ui.editing.quads_at", Mock(side_effect=ModelError("cannot (ConnectError)")))
    error = tracked.post("propose", frame=0, points=[[240, 130]])["error"]
    assert "Four corners" in error and "Error" not in error


def test_lost_frames_are_listed_in_the_timelines_numbers_and_the_hosts(tracked):
    tracked.post("lost", plane="plane1", frames=[2, 3], lost=True)
    answer = tracked.post("export", plane="plane1", output="a.txt", settings={"to": "after-effects", "first_frame": 10})
    assert answer["notes"] == ["Lost: 2-3 (in After Effects: 12-13)"]


def test_an_edit_overtakes_the_tracking_around_a_key(tracked, poster, held):
    tracked.post("key", plane="plane1", frame=2, points=poster.quad(2) + 3)
    assert held[0].wait(60)
    tracked.post("key", plane="plane1", frame=4, points=poster.quad(4))
    tracked.post("rename", plane="plane1", name="sign")
    held[1].set()
    assert tracked.finished_job()["state"] == "done"
    saved = Track.load("shot.track.json", "sign")
    assert list(saved.keys) == [0, 2, 4] and saved.confidences.min() > 0


def test_the_track_command_gives_the_same_track(client, poster):
    client.post("key", plane="plane1", frame=2, points=poster.quad(2).round(2))
    client.post("settings", plane="plane1", method="woft", motion="affine", fill_gaps=2, smoothing=1)
    client.post("region", plane="plane1", frame=2, points=poster.quad(2)[:3].round())
    client.post("holdout", plane="plane1", frame=2, points=[[-5, -5], [40, 0], [0, 40]])
    client.post("rename", plane="plane1", name=AWKWARD_NAME)
    client.post("track", plane=AWKWARD_NAME, frames=[1, 4])
    assert client.finished_job()["state"] == "done"
    client.post("pin", plane=AWKWARD_NAME, frame=3, point=poster.quad(3)[0], position=poster.quad(3)[0] + 0.5)
    client.post("lost", plane=AWKWARD_NAME, frames=[1, 1], lost=True)
    run_shown(client.get("state")["planes"][0]["command"])
    ours, theirs = (Track.load(file, AWKWARD_NAME) for file in ("shot.track.json", "track.json"))
    assert (ours.settings, ours.frames.tolist()) == (theirs.settings, [1, 2, 3, 4])
    np.testing.assert_allclose(ours.corners, theirs.corners, atol=0.01)


def test_every_export_is_what_its_command_writes(tracked, poster):
    tracked.post("add", frame=0, points=poster.quad(0))
    tracked.post("rename", plane="plane1", name=AWKWARD_NAME)
    for host in HOSTS:
        settings = {"to": host, "stabilize": True, "first_frame": -5, "insert_size": [64, 32]}
        answer = tracked.post("export", plane=AWKWARD_NAME, output=f"{host} pin{HOSTS[host].suffix}", settings=settings)
        assert not Path(answer["path"]).exists()
        run_shown(answer["command"])
        assert Path(answer["path"]).read_bytes().decode() == answer["text"]


def test_files_are_replaced_only_when_asked_and_inputs_never(tracked, workdir):
    order = {"plane": "plane1", "settings": {"to": "nuke"}, "write": True}
    (workdir / "pin.nk").write_text("mine")
    assert not tracked.post("export", output="pin.nk", **order)["written"]
    assert (workdir / "pin.nk").read_text() == "mine"
    assert tracked.post("export", output="pin.nk", replace=True, **order)["written"]
    (workdir / "other.mp4").write_text("mine")
    assert "must end in .nk" in tracked.post("export", output="other.mp4", replace=True, **order)["error"]
    assert (workdir / "other.mp4").read_text() == "mine"
    cv2.imwrite("card.png", numbered_image(0))
    tracked.post("insert", path=str(workdir / "card.png"))
    plot = {"plane": "plane1", "kind": "plot", "write": True, "replace": True}
    assert "input" in tracked.post("render", output="card.png", **plot)["error"]
    for name in ("shot.mp4", "shot.track.json"):
        assert "input" in tracked.post("export", output=name, replace=True, **order)["error"]
    assert not tracked.post("render", plane="plane1", kind="overlay", output="shot.mp4", write=True)["written"]
    tracked.post("render", plane="plane1", kind="overlay", output="shot.mp4", write=True, replace=True)
    assert "input" in tracked.finished_job()["error"]


def test_a_blur_takes_every_plane_and_a_chosen_insert_reaches_every_tab(tracked, poster, workdir):
    tracked.post("add", frame=0, points=poster.quad(0) / 3)
    answer = tracked.post("render", plane="plane1", kind="blur", output="blur/####.png", write=True)
    assert tracked.finished_job()["state"] == "done" and "--plane" not in answer["command"]
    ours = (file := workdir / "blur/0000.png").read_bytes()
    run_shown(answer["command"])
    assert file.read_bytes() == ours
    revision = tracked.get("status")["revision"]
    assert tracked.post("insert", path=str(file))["revision"] > revision


def test_every_render_is_what_its_command_writes(tracked, workdir):
    tracked.post("insert", path=str(write_images(workdir, {"card.png": numbered_image(3)}) / "card.png"))
    for kind in KINDS:
        settings = {"occlusion": False, "grow": 1.5} if kind in ("insert", "matte") else {}
        name = {"plot": "plot.png", "stmap": "stmap/####.exr"}.get(kind, f"{kind}/####.png")
        answer = tracked.post("render", plane="plane1", kind=kind, output=name, settings=settings, write=True)
        assert tracked.finished_job()["state"] == "done", kind
        file = workdir / name.replace("####", "0003")
        ours = file.read_bytes()
        file.unlink()
        run_shown(answer["command"])
        assert file.read_bytes() == ours, kind


@pytest.mark.skipif(os.name == "nt", reason="it sends a POSIX signal")
def test_the_command_serves_until_interrupted(workdir):
    command = [sys.executable, "-m", "planetrack", "ui", "shot.mp4", "--no-browser", "-o", "work.json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            client = Client(process.stdout.readline().split()[1])
            assert client.get("state")["clip"]["fileName"] == "work.json"
        finally:
            process.send_signal(signal.SIGTERM)
        assert (process.wait(60), process.stderr.read()) == (0, "")


def test_the_command_refuses_before_it_serves(client, capsys):
    for arguments, cause in [
        (["gone.mp4"], "No such file"),
        (["shot.mp4", "-o", "gone/work.json"], "there is no folder"),
        (["--port", client.address.partition(":")[2]], "in use"),
    ]:
        assert main(["ui", "--no-browser", *arguments]) == 1
        assert cause in capsys.readouterr().err
