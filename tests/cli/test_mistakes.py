"""Easy mistakes, and other ways to say the same thing: nothing is lost, and a refusal says what would work."""

import re
import shutil
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import planetrack
from media import read_all, write_images
from planetrack import InputError, Lens, OutputError, Plane, Track
from planetrack.export.hosts import HOSTS
from planetrack.support.texts import parse_ratio

QUAD = "136,64,340,75,333,184,134,184"


@pytest.fixture
def saved(workdir, poster_track):
    """The track of `shot.mp4`, which is also in `a.json` and `a.csv`."""
    track = replace(poster_track, footage=replace(poster_track.footage, path=workdir / "shot.mp4"))
    for name in ("a.json", "a.csv"):
        track.save(name)
    return track


@pytest.mark.parametrize("host", HOSTS)
def test_an_export_replaces_only_its_own_kind_of_file(run, saved, host):
    suffix = HOSTS[host].suffix
    for name in {"other.mp4", "table.csv", "other.json", "notes", "a.nk", "a.txt", "a.py"} - {f"a{suffix}"}:
        Path(name).write_text("mine")
        code, _, err = run(f"export a.json --to {host} -o {name}")
        assert (code, err) == (1, f"planetrack: error: cannot write {name}: the name must end in {suffix}\n")
        with pytest.raises(OutputError, match="must end in"):
            planetrack.export_track(saved, host).save(name)
        assert Path(name).read_text() == "mine"
    assert run(f"export a.json --to {host} -o A{suffix.upper()}")[0] == 0


def test_no_output_replaces_a_holdout(saved):
    shutil.copy("shot.mp4", "matte.mp4")
    Path("still.png").write_text("mine")
    write_images(Path("mattes"), {"m.0000.png": np.zeros((270, 480, 3), np.uint8)})
    names = ["matte.mp4", "still.png", "a.json", "mattes/m.####.png"]
    track = replace(saved, holdouts=tuple(Path(name).absolute() for name in names))
    for write in (
        lambda: planetrack.render_track(track, "overlay", "matte.mp4"),
        lambda: planetrack.render_track(track, "overlay", "mattes/m.png"),
        lambda: planetrack.render_track(track, "plot", "still.png"),
        lambda: planetrack.write_preview([saved, replace(track, name="sign")], "matte.mp4"),
        lambda: track.save("a.json"),
    ):
        with pytest.raises(OutputError, match="another input"):
            write()


def test_a_preview_needs_no_other_output(run, workdir):
    assert run(f"track shot.mp4 --quad {QUAD} --preview p.mp4")[0] == 0
    assert len(read_all("p.mp4")) == 6 and sorted(path.name for path in workdir.iterdir()) == ["p.mp4", "shot.mp4"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"track shot.mp4 --quad {QUAD}", "give -o/--output, --preview or both"),
        ("export a.csv --to nuke -o a.nk", "a.csv is a table, which is not read back: give the .json"),
        ("render plot shot.mp4 -o a.png", "shot.mp4 is not a track file: give the .json"),
        (f"track a.csv --key 3:{QUAD} -o b.json", "a.csv: it is a table, not footage"),
        ("info a.json", "a.json: it is JSON, not footage"),
        ("export two.json --to nuke -o a.nk", "with --plane (in Python, `name`): 'plane1', 'sign'"),
        ("export a.json --to flame -o a.nk", "unknown host 'flame': choose one of nuke"),
        (f"track shot.mp4 --quad {QUAD} --footage shot.mp4 -o b.json", "--footage is for a saved track"),
    ],
)
def test_a_refusal_says_what_would_work(run, saved, line, message):
    planetrack.save_tracks([saved, replace(saved, name="sign")], "two.json")
    code, _, err = run(line)
    assert code != 0 and message in err and err.count("\n") == 1


def test_footage_that_has_moved_can_be_pointed_at(run, saved, poster):
    moved = Path("shot.mp4").rename("moved.mp4").absolute()
    for line in ("render overlay a.json -o o.mp4", f"track a.json --key 3:{QUAD} -o b.json"):
        assert re.search("cannot find the track's footage, .*shot.mp4: .* --footage", run(line)[2])

    assert run("render overlay a.json --footage moved.mp4 -o o.mp4")[0] == 0 and len(read_all("o.mp4")) == 6
    assert str(moved) in run("export a.json --footage moved.mp4 --to ffmpeg -o pin.txt")[1]
    assert run("track a.json --footage moved.mp4 -o b.json")[0] == 0 and Track.load("b.json").footage.path == moved
    np.testing.assert_array_equal(Track.load("b.json").corners, saved.corners)

    assert "part of the footage" in run("render overlay a.json --footage moved.mp4 -o moved.mp4")[2]
    write_images(Path("other"), {"0.bmp": poster.image(0)[:99]})
    assert "is not the footage" in run("export a.json --footage other --to nuke -o a.nk")[2]


@pytest.mark.parametrize(
    ("typed", "usual"),
    [
        ("export a.json --to Resolve -o {}.setting", "export a.json --to fusion -o {}.setting"),
        ("export a.json --to AfterEffects -o {}.txt", "export a.json --to after-effects -o {}.txt"),
        ("export a.json --to nuke --stabilise -o {}.nk", "export a.json --to nuke --stabilize -o {}.nk"),
        ("render stabilise a.json --hold 2 -o {}.png", "render stabilize a.json --hold 2 -o {}.png"),
        ("render st-map a.json --warp stabilise -o {}.exr", "render stmap a.json --warp stabilize -o {}.exr"),
    ],
)
def test_the_words_of_the_docs_and_the_page_are_understood(run, saved, workdir, typed, usual):
    assert run(typed.format("typed"))[0] == run(usual.format("usual"))[0] == 0
    one, other = ([path.read_bytes() for path in sorted(workdir.glob(f"{stem}.*"))] for stem in ("typed", "usual"))
    assert one and one == other


@pytest.mark.parametrize(("last", "said"), [(5, []), (900, ["the footage ends at frame 5"])])
def test_a_range_past_the_end_is_spoken_of(poster, poster_movie, caplog, last, said):
    assert len(planetrack.track(poster_movie, poster.quad(0), frames=(0, last))) == 6
    assert [message.partition(",")[0] for message in caplog.messages] == said


def test_a_ratio_may_be_in_any_notation():
    texts = ["1.5E+00", "15e-1", " 3 : 2 ", "3./2", "+1.5", "3e0:2.0"]
    assert set(map(parse_ratio, texts)) == {Fraction(3, 2)} and parse_ratio("1.1") == Fraction(11, 10)
    for text in ("0", "-1.5", "1:0", "1:2:3", "4:", "1e999999999", "1e-999999999", "nan"):
        with pytest.raises(InputError, match="not a ratio"):
            parse_ratio(text)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda shot, quad: planetrack.track([np.zeros((64, 64, 3), np.uint8)], quad), "not a list: .* use a Tracker"),
        (lambda shot, quad: planetrack.track(0, quad), "for a camera track_live"),
        (lambda shot, quad: planetrack.track(shot, quad, frames=range(2)), r"a pair, \(first, last\)"),
        (lambda shot, quad: planetrack.track_planes(shot, [quad]), "must be a Plane"),
        (lambda shot, quad: planetrack.export_track("a.json", "nuke"), "give one Track"),
        (lambda shot, quad: planetrack.render_track("a.json", "plot", "a.png"), "give one Track"),
        (lambda shot, quad: planetrack.retrack("a.json", add={1: quad}), "give one Track"),
    ],
)
def test_an_argument_of_the_wrong_kind_is_named(poster, poster_movie, call, message):
    with pytest.raises(InputError, match=message):
        call(poster_movie, poster.quad(0))


def test_one_plane_or_track_needs_no_list(poster, workdir):
    [track] = planetrack.track_planes("shot.mp4", Plane(poster.quad(0)), frames=(0, 1))
    planetrack.save_tracks(track, "a.json")
    np.testing.assert_array_equal(Track.load("a.json").corners, track.corners)


@pytest.mark.parametrize(("k1", "bent"), [(0, 200), (-0.1, 190)])
def test_a_lens_takes_points_as_lists(k1, bent):
    lens = Lens(size=(200, 100), focal=(100, 100), centre=(100, 50), coefficients=(k1, 0, 0, 0))
    assert lens.distort([(200, 50)]) == pytest.approx(np.array([[bent, 50]]))
    assert lens.undistort((bent, 50)) == pytest.approx(np.array([200, 50]))
    for points in ([1, 2, 3], [(1, 2), (3,)], "12", None):
        with pytest.raises(InputError, match="pairs"):
            lens.undistort(points)
