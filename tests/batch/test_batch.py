import csv
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock

from chores import until
from media import read_all, write_images
from planetrack import OutputError, Track, Workers, export_track, load_tracks, run_batch, save_tracks
from planetrack.cli import main
from planetrack.geometry.quad import corner_error


@pytest.fixture
def row(poster, workdir, monkeypatch):
    monkeypatch.setenv("PLANETRACK_CACHE", str(workdir / "cache"))  # For the workers' checkpoints.
    return lambda shot, **cells: {"shot": shot, "footage": "shot.mp4", "quad": poster.quad(0).tolist(), **cells}


def batch(rows, **details):
    return {report.name: report for report in run_batch(rows, "out", workers=Workers(count=1), **details)}


def stamps():
    return {file.name: (file.stat().st_ino, file.stat().st_mtime_ns) for file in Path("out").glob("[!.]*")}


def rewritten(rows, **details):
    """The shots' files that a run writes."""
    before = stamps()
    assert not any(report.error for report in batch(rows, **details).values())
    return {name for name, stamp in stamps().items() if before.get(name) != stamp} - {"summary.csv"}


def test_bad_shots_lose_no_other_and_the_summary_lists_those_to_look_at(row, poster, workdir, capsys, monkeypatch):
    write_images(workdir / "cut", {"1.bmp": poster.image(0), "2.bmp": poster.image(1) * 0, "3.bmp": poster.image(2)})
    write_images(workdir / "broken", {f"{n}.bmp": poster.image(n) for n in range(3)})
    Path("broken/3.bmp").write_text("no picture")
    Path("junk.mp4").write_text("no movie")
    rows = [
        row("=1+1", footage="gone.mp4"),
        row("junk", footage="junk.mp4"),
        row("crossed", quad=[0, 0, 90, 90, 90, 0, 0, 90]),
        row("broken", footage="broken"),
        row("cut", footage="cut", export="none"),
        row("good", preview=True, host_start=1001),
        row("two", plane="left", export="fusion"),
        row("two", plane="right", frame=5, quad=poster.quad(5).tolist()),
    ]
    Path("jobs.json").write_text(json.dumps(rows))
    monkeypatch.chdir(workdir.parent)  # A list's paths start from its own folder.

    code = main(["batch", str(workdir / "jobs.json"), "--workers", "2", "--export", "nuke"])

    out, (said, complained) = workdir / "jobs-tracks", capsys.readouterr()
    assert (code, complained) == (1, "planetrack: error: 4 of 7 shots failed\n")
    assert "2 ok, 1 to check, 4 failed\n" in said
    looks = dict(line.strip().split(": ", 1) for line in said.partition("Need a look:\n")[2].splitlines()[:-1])
    assert list(looks) == ["=1+1", "junk", "crossed", "broken", "cut"]
    assert "gone.mp4: No such file" in looks["=1+1"] and "crossed" in looks["crossed"] and "3.bmp" in looks["broken"]
    assert looks["cut"] == "lost in 2"
    summary = list(csv.DictReader((out / "summary.csv").read_text("utf-8-sig").splitlines()))
    assert [each["shot"] for each in summary] == ["'=1+1", "junk", "crossed", "broken", "cut", "good", "two"]
    assert [summary[4][column] for column in ("result", "frames", "lost")] == ["check", "3", "1"]
    for track in (good := Track.load(out / "good.json"), *load_tracks(out / "two.json")):
        assert max(corner_error(track.corners[index], poster.quad(index)) for index in range(6)) < 1
    assert (out / "good.nuke.nk").read_text() == export_track(good, "nuke", first_frame=1001).text
    assert len(read_all(out / "good.preview.mp4")) == 6
    assert {file.name for file in out.glob("*.setting")} == {"two.left.fusion.setting", "two.right.fusion.setting"}
    assert len(Track.load(out / "broken.json")) == 3 and not (out / "cut.nuke.nk").exists()


def test_a_rerun_does_only_what_has_changed(row, poster, workdir):
    shutil.copy("shot.mp4", "other.mp4")
    write_images(workdir / "frames", {f"a.{n}.bmp": poster.image(n) for n in range(3)})
    rows = [row("same"), row("moved"), row("regraded", footage="other.mp4"), row("longer", footage="frames/a.#.bmp")]
    rows += [row("exported"), row("untabled"), row("deleted")]
    first = batch(rows)
    write_images(workdir / "frames", {"unrelated.1.bmp": poster.image(0)})

    assert rewritten(rows[::-1], device="cpu") == set()
    assert batch(rows) == {name: replace(report, skipped=True) for name, report in first.items()}

    rows[1]["quad"][0][0] += 1
    os.utime("other.mp4", (1e9, 1e9))
    write_images(workdir / "frames", {"a.3.bmp": poster.image(3)})
    rows[4]["export"] = "nuke"
    Path("out/untabled.csv").unlink()
    Path("out/deleted.json").unlink()
    tracked = {name + suffix for name in ("moved", "regraded", "longer", "deleted") for suffix in (".json", ".csv")}
    assert rewritten(rows) == tracked | {"exported.nuke.nk", "exported.csv", "untabled.csv"}
    assert rewritten(rows[:1], redo=True) == rewritten(rows[:1], method="woft") == {"same.json", "same.csv"}


def test_a_shot_that_broke_part_of_the_way_is_not_taken_for_finished(row, poster, workdir):
    write_images(workdir / "frames", {f"{n}.bmp": poster.image(n) for n in range(3)})
    Path("frames/3.bmp").write_text("no picture")

    for _ in range(2):
        report = batch([row("a", footage="frames")])["a"]
        assert (report.verdict, report.skipped, report.planes[0].frames) == ("failed", False, 3)
    assert not list(Path("out").glob("*.bak"))


def test_a_corrected_track_is_exported_again_and_never_lost(row):
    batch([row("a")], export="nuke")
    track = Track.load("out/a.json")
    save_tracks(replace(track, results=track.results[:4]), "out/a.json", backup=False)
    corrected = Path("out/a.json").read_bytes()

    assert rewritten([row("a")], export="nuke") == {"a.csv", "a.nuke.nk"}
    assert Path("out/a.nuke.nk").read_text() == export_track(Track.load("out/a.json"), "nuke").text
    assert batch([row("a")], export="nuke")["a"].planes[0].frames == 4

    assert rewritten([row("a", last=2)], export="nuke") == {"a.json", "a.json.1.bak", "a.csv", "a.nuke.nk"}
    assert Path("out/a.json.1.bak").read_bytes() == corrected


def test_a_shot_with_doubtful_frames_is_not_ok(row):
    assert batch([row("a")])["a"].verdict == "ok"
    track = Track.load("out/a.json")
    results = [replace(result, confidence=0.85) if result.frame in (2, 3) else result for result in track]
    save_tracks(replace(track, results=tuple(results)), "out/a.json", backup=False)

    for skipped in (False, True):
        report = batch([row("a")])["a"]
        assert (report.verdict, report.reasons, report.skipped) == ("check", ["doubtful in 2-3"], skipped)
    assert next(csv.DictReader(Path("out/summary.csv").read_text("utf-8-sig").splitlines()))["doubtful"] == "2"


def test_no_two_shots_write_one_file_and_none_writes_an_input(row, workdir):
    Path("out").mkdir()
    Path("link").symlink_to("out")
    shutil.copy("shot.mp4", "out/over.preview.mp4")
    rows = [row("a"), row("A"), row("linked", output="link/a.csv"), row("summary"), row("list")]
    rows += [row("over", preview=True), row("unreadable", footage="link/over.preview.mp4", quad="none")]
    rows += [row("planes", plane=name, export="nuke") for name in ("a/b", "a:b")]
    whole = [each | {key: str(workdir / each[key]) for key in {"footage", "output"} & each.keys()} for each in rows]
    Path("out/list.json").write_text(text := json.dumps(whole))

    reports = batch("out/list.json")

    assert {name: report.error and report.error.rpartition(": ")[2] for name, report in reports.items()} == {
        "a": None,
        "A": "row 1 writes it already",
        "linked": "row 1 writes it already",
        "summary": "the summary writes it already",
        "list": "it is the list of shots",
        "over": "row 7 reads it",
        "unreadable": "give x1,y1,x2,y2,x3,y3,x4,y4",
        "planes": "row 8 writes it already",
    }
    assert Path("out/list.json").read_text() == text
    assert Path("out/over.preview.mp4").read_bytes() == Path("shot.mp4").read_bytes()


def test_the_summary_never_replaces_the_list_and_one_batch_writes_at_a_time(row):
    Path("out").mkdir()
    Path("out/summary.csv").write_text("footage,quad\na,b")
    with pytest.raises(OutputError, match="it is the list of shots"):
        batch("out/summary.csv")
    with FileLock("out/.batch.lock"), pytest.raises(OutputError, match="another batch"):
        batch([row("a")])
    assert Path("out/summary.csv").read_text() == "footage,quad\na,b"


@pytest.mark.parametrize("reached", ["a.csv", "b.csv"])
def test_a_stopped_batch_says_so_and_carries_on(row, reached):
    """The worker goes on to the second shot while the first is reported, and may get any way through it."""

    def stop(report, done, total):
        assert (report.reasons, done, total) == ([], 1, 2)
        until(Path("out", reached).exists)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        batch([row("a"), row("b")], progress=stop)

    assert "b,failed,0,0,0,the batch stopped before it" in Path("out/summary.csv").read_text()
    reports = batch([row("a"), row("b")])
    assert [(each.skipped, each.verdict) for each in reports.values()] == [(True, "ok"), (False, "ok")]
    np.testing.assert_allclose(Track.load("out/a.json").corners, Track.load("out/b.json").corners, atol=0.01)
    assert not [*Path("out").glob("*.bak"), *Path("out").glob("*.tmp")]


def test_local_work_needs_no_ray_and_asking_for_it_says_how_to_install_it(row):
    Path("jobs.json").write_text(json.dumps([row("a")]))
    Path("ray.py").write_text("raise ImportError")
    command = [sys.executable, "-m", "planetrack", "batch", "jobs.json"]

    assert 'pip install ".[ray]"' in subprocess.run([*command, "--ray", "auto"], capture_output=True, text=True).stderr
    assert subprocess.run(command, capture_output=True).returncode == 0


def test_a_batch_goes_on_when_nothing_reads_its_output(row):
    Path("jobs.json").write_text(json.dumps([row("a"), row("b")]))
    command = [sys.executable, "-m", "planetrack", "batch", "jobs.json", "-o", "out", "--workers", "1"]

    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)

    assert [line[:4] for line in Path("out/summary.csv").read_text().splitlines()[1:]] == ["a,ok", "b,ok"]
