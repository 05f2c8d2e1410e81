"""A render's name holds one whole result, whatever else happens meanwhile, and no finished work is lost."""

import errno
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import filelock
import pytest

from known_tracks import QUAD, black, sequence, track_of
from media import read_all
from planetrack import OutputError, render_track
from planetrack.support import scratch
from planetrack.support.outputs import atomic_output

posix = pytest.mark.skipif(os.name == "nt", reason="it needs POSIX signals and pipes")
# The command, held at its second frame until a signal comes.
HELD_RENDER = """
import sys, time
from planetrack.cli import main
from planetrack.render.base import Render

def held(*arguments, each=Render.frames):
    yield next(each(*arguments))
    print("begun", flush=True)
    for _ in range(6000):  # A signal that comes just before a sleep, or to another thread, does not end that sleep.
        time.sleep(0.1)

Render.frames = held
sys.exit(main(sys.argv[1:]))
"""


@pytest.fixture
def render(tmp_path):
    plate = sequence(tmp_path / "plate", black(6), first=1)
    (tmp_path / "out").mkdir()

    def render(name, frames=4, progress=None):
        track = track_of(plate, [QUAD] * frames)
        return render_track(track, "matte", tmp_path / "out" / name, occlusion=False, progress=progress)

    track_of(plate, [QUAD] * 4).save(tmp_path / "a.json")
    return render


def listing(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if not any(path.glob("*")))


def frames(prefix, *numbers):
    return [f"{prefix}.{number:04}.png" for number in numbers]


def hold_open(monkeypatch, held):
    """As on Windows, where a file that a player has open can be neither moved nor replaced."""

    def replace(source, target, replace=os.replace):
        if held in (Path(source), Path(target)):
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", replace)


def test_a_shorter_sequence_leaves_no_stale_frames_and_deletes_none(tmp_path, render, caplog):
    render("a.png", 6)
    others = ["a.0005.tif", "a.5.png", "b.0005.png"]
    for name in others:
        (tmp_path / "out" / name).touch()

    render("a.####.png", 4)

    assert listing(tmp_path / "out") == sorted(frames("a", 1, 2, 3, 4) + frames("a-old-1/a", 5, 6) + others)
    assert "2 older frames" in caplog.text and "a-old-1" in caplog.text


def test_footage_outside_the_rendered_frames_is_never_moved(tmp_path, render):
    for number in (1, 2):
        (tmp_path / f"plate/shot.{number:04}.png").rename(tmp_path / f"plate/shot.{number + 6:04}.png")
    with pytest.raises(OutputError, match="part of the footage"):
        render("../plate/shot.####.png")
    assert listing(tmp_path / "plate") == frames("shot", *range(3, 9))


@pytest.mark.parametrize(
    ("name", "same", "files"), [("a.mp4", "a.mp4", ["a.mp4"]), ("a.png", "a.%04d.png", frames("a", 1, 2))]
)
def test_a_second_render_to_one_name_is_refused_at_once(tmp_path, render, name, same, files):
    def meanwhile(_):
        with pytest.raises(OutputError, match="another run is writing it"):
            render(same, progress=pytest.fail)
        render("b.mp4")

    render(name, 2, meanwhile)
    assert listing(tmp_path / "out") == [*files, "b.mp4"]


@pytest.mark.parametrize("was_there", [False, True])
@pytest.mark.parametrize(
    ("name", "theirs", "kept"), [("a.mp4", "a.mp4", "a-new-1.mp4"), ("a.png", "a.0002.png", "a-new-1")]
)
def test_a_file_that_appears_or_changes_during_a_render_is_not_replaced(
    tmp_path, render, name, theirs, kept, was_there
):
    theirs = tmp_path / "out" / theirs
    if was_there:
        theirs.write_text("old")
    with pytest.raises(OutputError, match=f"something else wrote to it meanwhile, so the result is in .*{kept}$"):
        render(name, 4, lambda _: theirs.write_text("theirs"))
    assert theirs.read_text() == "theirs" and len(read_all(tmp_path / "out" / kept)) == 4


@pytest.mark.parametrize(
    ("name", "held", "kept"), [("a.mp4", "a.mp4", "a-new-1.mp4"), ("a.png", "a.0006.png", "a-new-1")]
)
def test_a_render_is_kept_when_a_player_holds_the_old_one(tmp_path, render, monkeypatch, name, held, kept):
    old = render(name, 6)
    hold_open(monkeypatch, (tmp_path / "out" / held).resolve())
    with pytest.raises(OutputError, match=f"open in another program.*{kept}$"):
        render(name, 4)
    assert (len(read_all(old)), len(read_all(tmp_path / "out" / kept))) == (6, 4)
    assert not list(tmp_path.glob("out/*old*"))


def test_a_failed_render_leaves_no_new_folder(tmp_path, render):
    with pytest.raises(ZeroDivisionError):
        render("new/a.png", 2, lambda _: 1 / 0)
    assert listing(tmp_path / "out") == []


def test_a_drive_without_locks_can_be_written_to(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(filelock.FileLock, "acquire", refuse)
    with atomic_output(tmp_path / "a", sole=True) as first, atomic_output(tmp_path / "b") as second:
        first.write_text("a")
        second.write_text("b")
    assert listing(tmp_path) == ["a", "b"]


@pytest.mark.parametrize("is_old", [False, True])
def test_another_machines_unfinished_files_are_left_for_a_week(tmp_path, is_old):
    (theirs := tmp_path / f"{scratch.PREFIX}zzzz-0123456789/work").mkdir(parents=True)
    os.utime(theirs.parent, (time.time() - is_old * 1.1 * scratch.ABANDONED_S,) * 2)
    with atomic_output(tmp_path / "a"):
        pass
    assert theirs.parent.exists() != is_old


@posix
@pytest.mark.parametrize(("name", "stop"), [("a.mp4", "SIGTERM"), ("a.png", "SIGHUP"), ("a.png", "SIGKILL")])
def test_a_stopped_render_leaves_nothing_for_long(tmp_path, render, name, stop):
    command = [sys.executable, "-c", HELD_RENDER, "render", "matte", "a.json", "--no-occlusion", "-o", f"out/{name}"]
    number, heeding = getattr(signal, stop), lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, preexec_fn=heeding) as process:
        try:
            assert process.stdout.readline() == b"begun\n" and listing(tmp_path / "out")
            process.send_signal(number)
            assert process.wait(60) == (-number if stop == "SIGKILL" else 128 + number)
        finally:
            process.kill()
    assert bool(listing(tmp_path / "out")) == (stop == "SIGKILL")
    render("b.mp4")
    assert listing(tmp_path / "out") == ["b.mp4"]


@posix
@pytest.mark.parametrize(
    ("line", "buffered", "written"),
    [
        ("--help", True, []),
        ("info shot.mp4", False, []),
        ("track shot.mp4 --quad QUAD -o a.json --preview a.mp4 --no-resume", False, ["a.json", "a.mp4"]),
    ],
)
def test_a_command_finishes_quietly_when_its_reader_has_gone(workdir, poster, line, buffered, written):
    reading, writing = os.pipe()
    os.close(reading)
    words = line.replace("QUAD", ",".join(map(str, poster.quad(0).flat))).split()
    environment = os.environ | {"PYTHONUNBUFFERED": "" if buffered else "1"}
    with os.fdopen(writing, "w") as pipe:
        ran = subprocess.run(
            [sys.executable, "-m", "planetrack", *words], stdout=pipe, stderr=subprocess.PIPE, env=environment
        )
    assert (ran.returncode, ran.stderr) == (0, b"")
    assert listing(workdir) == [*written, "shot.mp4"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="it needs a device that is always full")
def test_output_that_cannot_be_stored_is_an_error(workdir):
    with Path("/dev/full").open("w") as full:
        ran = subprocess.run(
            [sys.executable, "-m", "planetrack", "info", "shot.mp4"], stdout=full, stderr=subprocess.PIPE
        )
    assert (ran.returncode, ran.stderr.count(b"\n")) == (1, 1) and b"cannot write to standard output" in ran.stderr
