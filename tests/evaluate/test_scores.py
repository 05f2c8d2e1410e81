"""Scoring results that were made elsewhere, whose figures can be worked out by hand."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labelled import SQUARE, clip, mpot, planartrack, pot, still, write_rows
from planetrack import InputError, evaluate_dataset
from planetrack.cli import main
from planetrack.evaluate.dataset import Labels, Rules
from planetrack.evaluate.layouts import open_dataset
from planetrack.evaluate.number_files import read_corners
from planetrack.evaluate.result_files import Results
from planetrack.evaluate.scores import CURVE_PX, score
from planetrack.geometry.quad import corner_error


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def no_reports(monkeypatch):
    monkeypatch.setattr("planetrack.evaluate.benchmark.write_reports", lambda *_: None)


def figures(*results, **details):
    return evaluate_dataset("data", "out", results=results, **details).as_json()


def at(group, *limits):
    return [group[f"p@{limit}"] for limit in limits]


def test_the_papers_table_with_challenges_and_an_oracle(capsys):
    pot(Path("data"), "V01_1", still(3))
    pot(Path("data"), "V01_4", still(9))
    for tracker, first, second in (("a", [0, 5, 5.01], [0] + [15] * 8), ("b", [0, 20, 20], [0] * 5 + [16] * 4)):
        write_rows(Path(tracker, "V01_1.txt"), still(3, first))
        write_rows(Path(tracker, "V01_4.txt"), still(9, second))

    assert main(["eval", "data", "--results", "a", "--results", "b", "-o", "out"]) == 0

    a, b, oracle = json.loads(Path("out/scores.json").read_text())["trackers"].values()
    assert (at(a["all"]["pooled"], 5, 15), at(a["all"]["by_sequence"], 5, 15)) == ([10, 100], [25, 100])
    assert at(b["all"]["pooled"], 5, 15) == [40, 40]
    assert at(oracle["all"]["pooled"], 5, 15) == [50, 100]
    assert {name: at(each["pooled"], 5) for name, each in b["challenges"].items()} == {"scale": [0], "blur": [50]}
    assert a["sequences"]["V01_1"] == {"scored": 2, "p@5": 50, "p@15": 100}
    printed = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["a", "10.0", "100.0", "25.0", "100.0"] in printed
    assert ["V01_4", "8", "0.0", "100.0", "50.0", "50.0", "50.0", "100.0"] in printed
    assert all(Path("out", name).read_bytes().startswith(b"\x89PNG") for name in ("precision.png", "challenges.png"))


@pytest.mark.usefixtures("no_reports")
class TestLayouts:
    def test_first_unlabelled_and_flagged_frames_are_not_scored_and_lost_ones_are_missed(self):
        labels, result = still(8), still(8, [99, 99, 99, 99, 0, 0, 0, 0])
        labels[1], result[4], result[5] = 0, np.nan, 0
        pot(Path("data"), "V01_1", labels, flags=[0, 0, 1, 2, 0, 0, 0, 0])
        write_rows(Path("a/V01_1.txt"), result)
        assert figures("a")["trackers"]["a"]["sequences"]["V01_1"] == {"scored": 4, "p@5": 50, "p@15": 50}

    def test_pot_210_is_the_first_thirty_objects(self):
        for name in ("V30_7", "V31_1"):
            pot(Path("data"), name, still())
        whole, part = open_dataset("data"), open_dataset("data", "210")
        assert (whole.name, len(whole.sequences)) == ("POT-280", 2)
        assert (part.name, [each.name for each in part.sequences]) == ("POT-210", ["V30_7"])

    @pytest.mark.parametrize("kit", [False, True])
    def test_planartrack_scores_its_test_split_and_a_sequence_has_several_challenges(self, kit):
        planartrack(Path("data"), "Seq_00001", still(), tested=False, kit=kit)
        planartrack(Path("data"), "Seq_00002", still(), (1, 0, 0, 0, 0, 0, 0, 1), kit=kit)
        planartrack(Path("data"), "Seq_00003", still(), (1, 0, 0, 0, 0, 0, 0, 0), kit=kit)
        write_rows(Path("a/Seq_00002.txt"), still())
        write_rows(Path("a/Seq_00003.txt"), still(off=9))
        challenges = figures("a")["trackers"]["a"]["challenges"]
        by_challenge = {name: each["pooled"]["p@5"] for name, each in challenges.items()}
        assert by_challenge == {"occlusion": 50, "background clutter": 100}
        assert [each.name for each in open_dataset("data", "train").sequences] == ["Seq_00001"]

    def test_clips_are_scored_where_half_of_the_target_shows(self):
        clip(Path("data/hard/one"), still(5), [1, 0.49, np.nan, 0.5, 1])
        clip(Path("data/easy/two"), still(5))
        write_rows(Path("a/one.txt"), still(5, [0, 0, 0, 0, 2]))
        write_rows(Path("a/two.txt"), still(5))
        challenges = figures("a")["trackers"]["a"]["challenges"]
        assert {name: (each["scored"], each["pooled"]["p@1"]) for name, each in challenges.items()} == {
            "easy": (4, 100),
            "hard": (2, 50),
        }

    def test_a_clips_status_is_scored_from_a_ninth_number_or_from_a_table(self):
        truth = still(9)
        truth[7:] = np.nan  # The target is gone from frame 7, and frame 8 has no label.
        clip(Path("data/one"), truth, [1, 1, 1, 1, 1, 1, 0.25, 0, np.nan])
        rows, tracked = still(9, [0, 1, 4, 0, 9, 9, 9, 0, 0]), [1, 1, 1, 0, 0, 1, 1, 1, 1]
        write_rows(Path("a/one.txt"), np.c_[rows, tracked])
        write_rows(Path("b/one.txt"), rows)
        lines = [
            ",".join([["coarse", "tracked"][flag], *map(str, row)]) for flag, row in zip(tracked, rows, strict=True)
        ]
        Path("c").mkdir()
        Path("c/one.csv").write_text("\n".join(["status,x1,y1,x2,y2,x3,y3,x4,y4", *lines[:-1], "lost,,,,,,,,"]))

        a, b, c, _ = (tracker["sequences"]["one"] for tracker in figures("a", "b", "c")["trackers"].values())

        assert a == c
        assert [a[name] for name in ("held", "wrong", "sure")] == pytest.approx([0, 100 * 3 / 5, 100 * 2 / 3])
        assert a["jitter_px"] == pytest.approx(np.sqrt((3**2 + 4**2) / 2))
        assert (b["wrong"], b["sure"]) == pytest.approx((100 * 4 / 7, 100))

    def test_a_clip_is_held_with_few_misses_and_fewer_wrong_claims(self):
        for name, (missed, wrong) in {"held": (4, 1), "missed": (6, 0), "wrong": (0, 3)}.items():
            clip(Path("data", name), still(101))
            off = np.arange(101)[::-1] < missed + wrong
            write_rows(Path(f"a/{name}.txt"), np.c_[still(101, 9 * off), np.arange(101)[::-1] >= missed])
        held = {name: each["held"] for name, each in figures("a")["trackers"]["a"]["sequences"].items()}
        assert held == {"held": 1, "missed": 0, "wrong": 0}

    def test_clips_of_one_name_are_told_apart(self):
        for seed in "12":
            clip(Path("data", seed, "box"), still())
        assert [each.name for each in open_dataset("data").sequences] == ["1-box", "2-box"]

    def test_a_sequence_with_nothing_to_score_weighs_nothing(self):
        clip(Path("data/one"), still(3), [1, 0, 0])
        clip(Path("data/two"), still(3))
        for name in ("one", "two"):
            write_rows(Path(f"a/{name}.txt"), still(3))
        tracker = figures("a")["trackers"]["a"]
        assert (tracker["sequences"]["one"]["p@5"], tracker["all"]["by_sequence"]["p@5"]) == (None, 100)

    def test_clear_mot_counts_misses_false_quads_and_switches(self):
        left, right = still(5), still(5, 400)
        mpot(Path("data/test/lib1-5"), {1: left, 2: right})
        mpot(Path("data/train/lib2-5"), {1: left})
        one_corner_off = SQUARE + np.eye(8)[0] * 160  # A mean of 40 px, but a root mean square of 80.
        rows = [(1, 1, left[0]), (1, 2, right[0]), (2, 1, one_corner_off), (2, 2, right[0] + 142)]
        rows += [(3, 1, left[0]), (4, 2, left[0]), (4, 1, right[0]), (5, 2, left[0]), (5, 1, right[0])]
        write_rows(Path("a/lib1-5.txt"), [[frame, plane, *quad] for frame, plane, quad in rows[::-1]], ",")

        tracker = figures("a")["trackers"]["a"]

        assert (list(tracker["sequences"]), list(tracker["challenges"])) == (["lib1-5"], ["motion blur"])
        assert at(tracker["all"]["pooled"], 5, 50) == [100 / 8, 200 / 8]
        mot = tracker["all"]["clear_mot"]
        assert [mot[name] for name in ("objects", "misses", "false_positives", "switches")] == [10, 2, 1, 2]
        assert (mot["mota"], mot["motp_px"]) == pytest.approx((50, 40 / 8))

    def test_clear_mot_follows_the_kit(self):
        mpot(Path("data/lib1-1"), {1: still(7)})
        # One instance, absent from frame 4. The kit's own labels end a frame before the objects' do.
        write_rows(Path("data/lib1-1/gt/gt.txt"), [[frame, 5, *SQUARE, 6] for frame in (1, 2, 3, 5, 6)], ",")
        far = SQUARE + np.tile([199, 0], 4)
        rows = [(1, 1, far), (2, 1, far), (2, 2, SQUARE), (5, 2, SQUARE), (6, 3, SQUARE), (7, 3, SQUARE)]
        write_rows(Path("a/lib1-1.txt"), [[frame, plane, *quad] for frame, plane, quad in rows], ",")

        mot = figures("a")["trackers"]["a"]["all"]["clear_mot"]

        counts = ("objects", "misses", "false_positives", "switches", "fragmentations", "mostly_tracked")
        assert [mot[name] for name in counts] == [5, 1, 1, 1, 1, 0]
        assert (mot["mota"], mot["motp_px"]) == pytest.approx((40, 2 * 199 / 4))

    def test_labels_score_perfectly_as_results_and_an_empty_file_misses_all(self):
        late = still(5, 400)
        late[:2] = np.nan
        mpot(Path("data/lib1-1"), {3: still(5), 9: late})
        for name, text in (("a", Path("data/lib1-1/gt/gt_obj.txt").read_text()), ("b", "")):
            Path(name).mkdir()
            Path(name, "lib1-1.txt").write_text(text)
        a, b, _ = (tracker["all"] for tracker in figures("a", "b")["trackers"].values())
        assert (a["scored"], a["pooled"]["p@5"], a["clear_mot"]["mota"]) == (6, 100, 100)
        assert (b["pooled"]["p@50"], b["clear_mot"]["misses"], b["clear_mot"]["motp_px"]) == (0, 8, None)

    def test_incomplete_results_are_scored_only_on_request_and_for_all_alike(self):
        for name in ("V01_1", "V01_2"):
            pot(Path("data"), name, still())
            write_rows(Path(f"a/{name}.txt"), still(off=[0, 0, 0, 9, 9, 9]))
        write_rows(Path("b/V01_1.txt"), still(3))
        with pytest.raises(InputError, match="no results for V01_2"):
            figures("a", "b")
        with pytest.raises(InputError, match="has 3 lines, not one for each of the 6 frames"):
            figures("a", "b", sequences=["*_1"])
        scored = figures("a", "b", partial=True)
        assert scored["trackers"]["a"]["sequences"] == {"V01_1": {"scored": 2, "p@5": 100, "p@15": 100}}
        assert "V01_2" in scored["notes"][1]
        assert "V01_1 (3 of 6 frames)" in scored["notes"][2]


@pytest.mark.parametrize(
    ("arguments", "text", "message"),
    [
        (["nowhere"], "", "cannot read"),
        (["a"], "", "not a known data set"),
        (["data"], "", "labels but no frames"),
        (["data", "--results", "b"], "", "no folder of results"),
        (["data", "--results", "data"], "", "holds no results for POT-210, such as V01_1.txt"),
        (["data", "--results", "a", "--split", "test"], "", "choose 210 or 280"),
        (["data", "--results", "a", "--sequences", "V9"], "", "no sequence 'V9'"),
        (["data", "--method", "wof"], "", "unknown method"),
        (["data", "--fill-gaps", "3"], "", "looks ahead"),
        (["data", "--method", "auto", "--results", "out/results/auto"], "", "also an input"),
        (["data", "--results", "a"], "", "holds no quads"),
        (["data", "--results", "a"], "1 2 3 4 5 6 7 8\n" * 3, "has 3 lines"),
        (["data", "--results", "a"], "1 2 3 4 5 6 7 8\n\n1 2 3 4 5 6 7\n", "line 3: found 7 numbers, not 8"),
        (["data", "--results", "a"], "1 2 3 4 5 6 7 x\n1 2 3 4 5 6 7 8\n", "line 1: 'x' is not a number"),
        (["data", "--results", "a"], "1,5;2;3;4;5;6;7;8\n" * 2, "write decimals with a point"),
        (["data", "--results", "a"], "#N/A,2,3,4,5,6,7,8\n" * 2, "'#N/A' is not a number"),
        (["data", "--results", "a"], "x1 x2 x3 x4 y1 y2 y3 y4\n" + "1 2 3 4 5 6 7 8\n" * 2, "in the order x1,y1"),
    ],
)
def test_bad_input_gets_one_line_that_names_the_cause(arguments, text, message, capsys):
    pot(Path("data"), "V01_1", still(2))
    for folder in ("a", "out/results/auto"):
        Path(folder).mkdir(parents=True)
    Path("a/V01_1.txt").write_text(text)
    assert main(["eval", *arguments, "-o", "out"]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert message in line


@given(
    st.lists(st.lists(st.floats(-1e4, 1e4), min_size=8, max_size=8), min_size=1, max_size=4),
    st.sampled_from([" ", ",", ", ", ";", "\t"]),
    st.sampled_from(["\n", "\r\n", " \r\n\r\n"]),
    st.sampled_from(["", "\N{BYTE ORDER MARK}", "Results of 2 trackers\n", "x1,y1,x2,y2,x3,y3,x4,y4\n", "# 1 2\n"]),
)
def test_numbers_are_read_however_they_are_saved(tmp_path_factory, rows, separator, end, top):
    path = tmp_path_factory.getbasetemp() / "rows.txt"
    path.write_bytes((top + end.join(separator.join(map(repr, row)) for row in rows)).encode())
    assert read_corners(path).tolist() == rows


@given(st.integers(0, 1000))
def test_the_curve_counts_the_librarys_corner_error(seed):
    rng = np.random.default_rng(seed)
    truth = still(20)
    found = truth + rng.normal(0, 1, truth.shape) * rng.uniform(0, 30, (20, 1))
    errors = np.array([corner_error(*pair) for pair in zip(truth[1:], found[1:], strict=True)])
    scored = score(Labels.of_one_plane(truth, np.ones(20, bool)), Results.of_one_plane(found), Rules(), 20)
    assert scored.within.tolist() == [(errors <= limit).sum() for limit in CURVE_PX]
    assert scored.worst[0].frame == errors.argmax() + 1
