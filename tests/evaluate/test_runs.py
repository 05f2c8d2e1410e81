"""Running our methods on generated data sets: their results, resuming, failures, redrawn labels and Ray."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock

import planetrack
from labelled import (
    FRAMES,
    clip,
    mpot_with_a_latecomer,
    path_of,
    planartrack,
    poster_frames,
    pot,
    still,
    write_frames,
    write_rows,
)
from planetrack import InputError, OutputError, evaluate_dataset
from planetrack.cli import main
from planetrack.workers.worker import Outcome, attempt
from shots import SIZE, flat

DATA = Path("data")
# Other people's clips and labels, which are not distributed with planetrack.
KIT = Path(os.environ.get("PLANETRACK_BENCH", Path(__file__).parents[3] / "shared" / "bench"))


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def ran(monkeypatch):
    """The sequences that were tracked. Workers and reports are left out, as each takes a second."""
    sequences = []

    def run_here(function, tasks, _):
        for task in tasks:
            sequences.append(task.sequence)
            end = attempt(function, task)
            yield Outcome(task, end.result, end.error, end.warnings)

    monkeypatch.setattr("planetrack.evaluate.runs.run_tasks", run_here)
    monkeypatch.setattr("planetrack.evaluate.benchmark.write_reports", lambda *_: None)
    return sequences


def two_sequences():
    for name in ("V01_1", "V01_2"):
        pot(DATA, name, path_of(), images=poster_frames())


def scores(name="auto", folder="out"):
    return json.loads(Path(folder, "scores.json").read_text())["trackers"][name]


def test_the_command_runs_methods_in_workers_and_its_results_score_the_same_again():
    two_sequences()
    assert main(["eval", "data", "--method", "auto,woft", "--workers", "2", "-o", "out"]) == 0
    assert main(["eval", "data", "--results", "out/results/woft", "-o", "again"]) == 0
    for method in ("auto", "woft"):
        assert (scores(method)["settings"]["mode"], scores(method)["all"]["pooled"]["p@5"]) == ("causal", 100)
        np.testing.assert_allclose(np.loadtxt(f"out/results/{method}/V01_2.txt"), path_of(), atol=1)
    assert scores("woft", "again")["all"] == scores("woft")["all"]


def test_on_a_ray_cluster(ray_cluster):
    two_sequences()
    command = [sys.executable, "-m", "planetrack", "eval", "data", "-o", "out", "--ray", ray_cluster.address]
    subprocess.run(ray_cluster.inside(*command), check=True, timeout=240)
    assert (scores()["all"]["scored"], scores()["all"]["pooled"]["p@5"]) == (2 * (FRAMES - 1), 100)


def test_by_default_results_are_those_of_a_tracker_fed_frame_by_frame(ran):
    images = list(poster_frames())
    images[2] = images[3] = flat(0, SIZE)
    planartrack(DATA, "Seq_00001", path_of(), images=images)
    evaluate_dataset(DATA, "out")
    with planetrack.Footage("data/sequences/Seq_00001") as footage:
        tracker = planetrack.Tracker(next(footage).image, path_of()[0].round(4))
        fed = [tracker.result.corners, *(tracker.update(picture.image).corners for picture in footage)]
    assert fed[2] is None
    held = [next(quad for quad in fed[at::-1] if quad is not None).ravel() for at in range(FRAMES)]
    np.testing.assert_allclose(np.loadtxt("out/results/auto/Seq_00001.txt"), held, atol=0.05)  # These went through RGB.


def test_in_clips_a_lost_frame_is_not_held(ran, poster, poster_movie):
    truth = [poster.quad(at).ravel() for at in range(poster.frames)]
    clip(DATA / "movie", truth)
    (DATA / "movie" / "video.mp4").symlink_to(poster_movie)
    clip(DATA / "cut", path_of()[[0, 0]])
    write_frames(DATA / "cut" / "video", [poster_frames()[0], flat(0, SIZE)], 4)
    sequences = evaluate_dataset(DATA, "out").as_json()["trackers"]["auto"]["sequences"]
    assert (sequences["movie"]["p@5"], sequences["cut"]["p@15"]) == (100, 0)
    assert [sequences["movie"][name] for name in ("held", "wrong", "sure")] == [1, 0, 100]
    assert np.loadtxt("out/results/auto/cut.txt")[:, 8].tolist() == [1, 0]


def test_each_plane_of_a_video_starts_where_it_first_appears(ran):
    planes = mpot_with_a_latecomer(DATA / "test" / "lib1-4")
    figures = evaluate_dataset(DATA, "out").as_json()["trackers"]["auto"]["all"]
    assert (figures["scored"], figures["pooled"]["p@5"], figures["clear_mot"]["mota"]) == (8, 100, 100)
    rows = np.loadtxt("out/results/auto/lib1-4.txt", delimiter=",")
    assert rows[rows[:, 1] == 7, 0].tolist() == [3, 4, 5, 6]
    np.testing.assert_allclose(rows[rows[:, 1] == 7, 2:10], planes[7][2:], atol=1)


def test_absent_and_short_footage_is_left_out_and_said_so(ran):
    pot(DATA, "V01_1", path_of(), images=poster_frames()[:4])
    pot(DATA, "V01_2", path_of())
    evaluation = evaluate_dataset(DATA, "out")
    assert evaluation.summary("auto").count == 3
    assert evaluation.notes[1:] == (
        "Left out for want of frames: V01_2.",
        "Scored only as far as the frames or the results go: V01_1 (4 of 6 frames).",
    )


def test_a_first_label_that_cannot_be_tracked_counts_as_lost(ran):
    labels = still()
    labels[0] = labels[0, [0, 1, 4, 5, 2, 3, 6, 7]]
    pot(DATA, "V01_1", labels, images=poster_frames())
    evaluation = evaluate_dataset(DATA, "out")
    assert evaluation.summary("auto").pooled.max() == 0
    assert "cross" in evaluation.notes[-1]


def test_a_stopped_run_carries_on(ran):
    def stop_after_one(done, _):
        if done:
            raise KeyboardInterrupt

    two_sequences()
    with pytest.raises(KeyboardInterrupt):
        evaluate_dataset(DATA, "out", progress=stop_after_one)
    assert evaluate_dataset(DATA, "out").summary("auto").count == 10
    assert ran == ["V01_1", "V01_2"]
    assert evaluate_dataset(DATA, "out", resume=False).failures == {}
    assert len(ran) == 4


def test_a_broken_sequence_counts_as_missed_and_alone_is_tried_again(ran, capsys):
    two_sequences()
    evaluate_dataset(DATA, "out")
    frame = DATA / "V01_2" / "00000004.jpg"
    whole = frame.read_bytes()
    frame.write_bytes(b"broken")
    assert main(["eval", "data", "-o", "out"]) == 1
    printed = capsys.readouterr().out
    assert "auto failed on V01_2, whose frames all count as missed" in printed
    assert ["auto", "50.0", "50.0"] in [line.split()[:3] for line in printed.splitlines()]
    frame.write_bytes(whole)
    assert main(["eval", "data", "-o", "out"]) == 0
    assert ran == ["V01_1", "V01_2", "V01_2", "V01_2"]


def test_a_result_is_never_kept_if_anything_that_made_it_has_changed(ran, monkeypatch):
    def is_tracked(**details):
        ran.clear()
        evaluate_dataset(DATA, "out", **details)
        return bool(ran)

    pot(DATA, "V01_1", path_of()[:2], images=poster_frames()[:3])
    assert (is_tracked(), is_tracked()) == (True, False)
    pot(DATA, "V01_1", path_of()[:2] + np.array([[0], [9]]))
    assert not is_tracked(), "later labels do not bear on the result"
    assert evaluate_dataset(DATA, "out").summary("auto").pooled[20] == 0, "but it is scored against them afresh"
    changes = [
        lambda: pot(DATA, "V01_1", path_of()[:2] + 0.01),
        lambda: pot(DATA, "V01_1", path_of()[:3] + 0.01),
        lambda: write_frames(DATA / "V01_1", poster_frames()[1:2], 8),
        lambda: write_rows(Path("out/results/auto/V01_1.txt"), path_of()[:3]),
        lambda: Path("out/results/auto/.records/V01_1.json").write_text("[1"),
    ]
    for change in changes:
        change()
        assert (is_tracked(), is_tracked()) == (True, False)
    for settings in ({"mode": "file"}, {"motion": "affine"}, {"mask_size": 256}):
        assert (is_tracked(**settings), is_tracked(**settings), is_tracked()) == (True, False, False)
    for nudge in (1, 2):
        write_rows(Path("redrawn/V01_1.txt"), path_of()[:1] + nudge)
        assert (is_tracked(first_frames="redrawn"), is_tracked(first_frames="redrawn")) == (True, False)
    assert is_tracked(device="cpu")
    monkeypatch.setattr("planetrack.evaluate.runs.code_digest", lambda: "another version")
    assert is_tracked(device="cpu")


def test_two_runs_cannot_share_a_folder(ran):
    two_sequences()
    Path("out").mkdir()
    with FileLock("out/.lock"), pytest.raises(OutputError, match="another evaluation"):
        evaluate_dataset(DATA, "out")


def test_a_redrawn_label_takes_away_the_error_of_a_bad_one(ran):
    labels = path_of()
    labels[0] += np.tile([6, 8], 4)
    for name in ("V01_1", "V01_2"):
        pot(DATA, name, labels, images=poster_frames())
    write_rows(Path("redrawn/V01_1.txt"), path_of()[:1])
    figures = evaluate_dataset(DATA, "out", first_frames="redrawn").as_json()
    assert [each["p@5"] for each in figures["trackers"]["auto-redrawn"]["sequences"].values()] == [100, 0]
    [move] = figures["redrawn"]["labels"]
    assert (move["sequence"], move["distance_px"]) == ("V01_1", pytest.approx(10))


@pytest.mark.parametrize(
    ("rows", "message"),
    [(None, "holds no redrawn labels"), (path_of(), "second quad"), ([[0, 0, 9, 9, 9, 0, 0, 9]], "crossed")],
)
def test_a_folder_that_is_not_of_redrawn_labels_is_refused(rows, message):
    two_sequences()
    if rows is not None:
        write_rows(Path("redrawn/V01_1.txt"), rows)
    with pytest.raises(InputError, match=message):
        evaluate_dataset(DATA, "out", first_frames="redrawn")


@pytest.mark.skipif(not (KIT / "score.py").exists(), reason="the benchmark kit is not at hand")
class TestRealLabels:
    NAMES = ("V24_7", "V25_2")

    def theirs(self, results):
        """The kit's figures for (frames, 8) results by sequence."""
        Path("csv").mkdir()
        for name, rows in results.items():
            np.savetxt(f"csv/pot_{name}.csv", rows, "%.4f", ",", header="x1,y1,x2,y2,x3,y3,x4,y4", comments="")
        clips = [KIT / "clips" / "real" / f"pot_{name}" for name in results]
        subprocess.run([sys.executable, KIT / "score.py", *clips, "--results", "csv", "--json", "kit.json"], check=True)
        return json.loads(Path("kit.json").read_text())["all real"]

    def assert_same(self, evaluation, name, theirs):
        curve = evaluation.summary(name).pooled
        assert [curve[4 * limit] for limit in (1, 2, 5, 15)] == pytest.approx([theirs[f"p@{n}"] for n in (1, 2, 5, 15)])

    def test_a_tracked_clip_scores_as_the_kit_has_it(self, ran):
        DATA.mkdir()
        (DATA / "annotation").symlink_to(KIT / "layouts" / "pot" / "annotation")
        (DATA / "V25_2.mp4").symlink_to(KIT / "clips" / "real" / "pot_V25_2" / "video.mp4")
        evaluation = evaluate_dataset(DATA, "out")
        self.assert_same(evaluation, "auto", self.theirs({"V25_2": np.loadtxt("out/results/auto/V25_2.txt")}))

    def test_noisy_results_score_as_the_kit_has_it_in_both_layouts(self, ran):
        rng, results = np.random.default_rng(0), {}
        for name in self.NAMES:
            truth = np.loadtxt(KIT / "clips" / "real" / f"pot_{name}" / "truth.txt")
            results[name] = np.nan_to_num(truth) + rng.normal(0, 1, truth.shape) * 30 ** rng.random((len(truth), 1)) / 2
            results[name][5::12] = np.nan
            for file in (name, f"pot_{name}"):
                write_rows(Path(f"a/{file}.txt"), results[name])
        theirs = self.theirs(results)
        assert 0 < theirs["p@1"] < theirs["p@5"] < theirs["p@15"] < 100
        for data in ("layouts/pot", "clips/real"):
            self.assert_same(evaluate_dataset(KIT / data, "out", results=["a"], partial=True), "a", theirs)
        ours = evaluate_dataset(KIT / "clips/real", "out", results=["csv"], partial=True).summary("csv").reliability
        assert ours.figures()["wrong"] == pytest.approx(theirs["wrong"])

    def test_planartracks_own_files(self, ran):
        data = KIT / "layouts" / "planartrack"
        evaluation = evaluate_dataset(data, "out", results=[data / "annos"])
        assert evaluation.challenges["occlusion"] == ["Seq_00005"]
        for name, figures in evaluation.as_json()["trackers"]["annos"]["sequences"].items():
            labels, flags = np.loadtxt(data / "annos" / f"{name}.txt"), np.loadtxt(data / "annos" / f"{name}_flag.txt")
            assert figures == {"scored": (labels.any(axis=1) & (flags == 0))[1:].sum(), "p@5": 100, "p@15": 100}
