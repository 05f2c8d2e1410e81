import re
import subprocess
import sys
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from media import read_all, write_images
from planetrack import Track
from planetrack.cli import COMMANDS, build_parser, demo, parse_arguments
from planetrack.demo.scene import Scene
from planetrack.trackers.auto import Auto

QUAD = "136,64,340,75,333,184,134,184"
HEAVY = {
    "av",
    "cv2",
    "numpy",
    "logging.handlers",
    "planetrack.workers.worker",
    "planetrack.render.writers.movie",
    "pydantic",
    "threadpoolctl",
    "torch",
    "tqdm",
}


def imported_by(line):
    command = [sys.executable, "-X", "importtime", "-m", "planetrack", *line.split()]
    return set(re.findall(r"\| +(\S+)", subprocess.run(command, capture_output=True, text=True, check=True).stderr))


def test_track_writes_every_output_and_a_summary(run):
    code, out, err = run(f"track shot.mp4 --quad {QUAD} --mode causal -o a.csv -o a.json --preview a.mp4")

    assert (code, err) == (0, "")
    assert re.match(r"6 frames in .* frames/s\): 6 tracked, 0 coarse, 0 lost\nWrote a.csv, a.json, a.mp4\n", out)
    assert len(Path("a.csv").read_text().splitlines()) - 1 == len(read_all("a.mp4")) == 6
    assert Track.load("a.json").settings.items() >= {"method": "auto", "mode": "causal"}.items()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"gone.mp4 --quad {QUAD} -o a.csv", "gone.mp4: No such file"),
        ("shot.mp4 --quad 1,2,3,4,5,6 -o a.csv", "found 6 numbers"),
        ("shot.mp4 --quad 1,5;2,5;3,5;4,5;5,5;6,5;7,5;8,5 -o a.csv", "a point for decimals"),
        ("shot.mp4 --quad 1,2,3,4,5,6,7,nan -o a.csv", "'nan' is not a number"),
        ("shot.mp4 --quad -o a.csv", "expected one argument"),
        ("shot.mp4 --quad 0,0,90,90,90,0,0,90 -o a.csv", "crossed"),
        ("shot.mp4 --quad .1,.1,.9,.1,.9,.9,.1,.9 -o a.csv", "too small"),
        ("shot.mp4 --quad -90,0,-10,0,-10,90,-90,90 --method woft -o a.csv", "outside the 480 x 270 picture"),
        (f"shot.mp4 --quad {QUAD} -o a.csv --mask-size 500", "multiple of 32"),
        (f"shot.mp4 --quad {QUAD} -o a.txt", "must end in .csv or .json"),
        (f"shot.mp4 --quad {QUAD} -o a.csv --preview a.gif", "must end in .mp4"),
        (f"shot.mp4 --quad {QUAD} -o a.csv -o missing/a.csv", "no folder missing"),
        (f"shot.mp4 --quad {QUAD} -o a.csv -o ./a.csv", "twice"),
        (f"shot.mp4 --quad {QUAD} -o a.csv --preview ./shot.mp4", "part of the footage"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(run, workdir, line, message):
    code, out, err = run(f"track {line}")
    assert code != 0 and out == ""
    assert err.startswith("planetrack: error: ") and message in err and err.count("\n") == 1
    assert [path.name for path in workdir.iterdir()] == ["shot.mp4"]


def test_a_model_that_cannot_be_loaded_stops_the_command_before_it_tracks(run):
    Path("empty").mkdir()
    code, out, err = run(f"track shot.mp4 --quad {QUAD} --method sam-h --sam-model empty --dino-model empty -o a.csv")
    assert (code, out) == (1, "") and "empty" in err and not Path("a.csv").exists()


def test_a_frame_of_a_sequence_and_a_folder_are_not_overwritten(run, poster):
    write_images(Path("frames"), {"1.bmp": poster.image(0), "2.bmp": poster.image(1)})
    Path("link.csv").symlink_to("frames/2.bmp")
    Path("folder.csv").mkdir()
    assert "part of the footage" in run(f"track frames --quad {QUAD} -o link.csv")[2]
    assert "not a writable file" in run(f"track frames --quad {QUAD} -o folder.csv")[2]


def test_footage_that_breaks_keeps_the_frames_so_far_and_fails(run, poster):
    write_images(Path("frames"), {"7.bmp": poster.image(0), "9.bmp": poster.image(1), "10.bmp": poster.image(2)[:99]})

    code, out, err = run(f"track frames --quad {QUAD} -o a.json --preview a.mp4")

    assert code == 1 and "frame 10: the size changes" in err and "Lost: 8\n" in out
    assert Track.load("a.json").frames.tolist() == [7, 8, 9] and len(read_all("a.mp4")) == 3


def test_a_default_that_is_typed_counts_for_a_saved_track(run, poster):
    write_images(Path("frames"), {f"{number}.bmp": poster.image(number) for number in (0, 1, 3, 4)})
    assert run(f"track frames --quad {QUAD} --fill-gaps 1 -o filled.json")[0] == 0

    assert run("track filled.json -o same.json")[0] == run("track filled.json --fill-gaps 0 -o bare.json")[0] == 0

    assert (Track.load("same.json").lost_ranges, Track.load("bare.json").lost_ranges) == ([], [(2, 2)])
    assert run("track filled.json --motion affine -o other.json")[0] == 0
    assert Track.load("other.json").settings["motion"] == "affine"


def test_ctrl_c_stops_cleanly(run, workdir, monkeypatch):
    def interrupt(self, frame):
        raise KeyboardInterrupt

    monkeypatch.setattr(Auto, "update", interrupt)
    assert run(f"track shot.mp4 --quad {QUAD} -o a.csv") == (130, "", "planetrack: interrupted\n")
    assert [path.name for path in workdir.iterdir()] == ["shot.mp4"]


def test_the_speed_counts_only_the_frames_that_this_run_tracked(run, poster, monkeypatch):
    update, ticks = Auto.update, count(step=2)
    monkeypatch.setattr("planetrack.shot.checkpoint.EVERY_S", 0)
    monkeypatch.setattr("planetrack.cli.track.time", SimpleNamespace(perf_counter=lambda: next(ticks)))
    line = f"track shot.mp4 --quad {QUAD} -o a.json"

    def interrupt(self, frame):
        if frame.index == 4:
            raise KeyboardInterrupt
        return update(self, frame)

    with monkeypatch.context() as patch:
        patch.setattr(Auto, "update", interrupt)
        assert run(line)[0] == 130

    assert run(line)[1].startswith("6 frames, 3 of them in this run, in 2.0 s (1.5 frames/s): 6 tracked")
    assert run(line)[1].startswith("6 frames in 2.0 s (3.0 frames/s): 6 tracked")
    assert run("track a.json -o a.csv")[1].startswith("6 frames, none of them in this run: 6 tracked")


def test_a_terminal_gets_a_progress_bar(run, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "Tracking" in run(f"track shot.mp4 --quad {QUAD} -o a.csv")[2]


@given(
    numbers=st.lists(st.floats(-1e4, 1e4) | st.integers(-9999, 9999), min_size=8, max_size=8),
    pair=st.sampled_from(["{},{}", "{} {}", "({}, {})", "[{},{}]", "[ {} {} ]", "{};{}", "{}\t{}"]),
    between=st.sampled_from([",", ", ", " ", ";", " ; ", "\n"]),
    whole=st.sampled_from(["{}", "[{}]", "{},", " {} "]),
    quoted=st.booleans(),
)
def test_quads_are_read_as_people_type_them(numbers, pair, between, whole, quoted):
    text = whole.format(between.join(pair.format(*numbers[i : i + 2]) for i in (0, 2, 4, 6)))
    arguments = parse_arguments(["track", "--quad", *([text] if quoted else text.split()), "0010", "-o", "a.csv"])
    assert (arguments.quad, arguments.footage) == (numbers, "0010")


def test_help_imports_nothing_heavy():
    assert imported_by(f"--help {' '.join(COMMANDS)}").isdisjoint(HEAVY)


@pytest.mark.parametrize("command", COMMANDS)
def test_the_whole_parser_has_every_commands_arguments(command, capsys):
    with pytest.raises(SystemExit):
        build_parser().parse_args([command, "--help"])
    assert capsys.readouterr().out.splitlines()[0] != f"usage: planetrack {command} [-h]"


def test_a_plain_track_imports_only_what_it_uses(workdir):
    assert imported_by(f"track shot.mp4 --quad {QUAD} -o a.csv") & HEAVY == {"av", "cv2", "numpy"}


def test_the_demo_tracks_its_clip_and_reports_the_true_error(run, monkeypatch):
    monkeypatch.setattr(demo, "demo_scene", lambda: Scene("poster", frames=5, size=(480, 270)))
    code, out, _ = run("demo")
    assert code == 0 and "on the 4 frames" in out and "100% within 1 px" in out
    assert len(read_all("planetrack-demo/demo-preview.mp4")) == 5
    red, _, blue = read_all("planetrack-demo/demo-insert.mp4")[4].image[85:100, 180:300].mean((0, 1))
    assert blue > 2 * red
