import csv
import json
import shutil
from dataclasses import asdict, replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from planetrack import (
    DrawnHoldout,
    InputError,
    MatteClick,
    OutputError,
    PointKey,
    Result,
    Shape,
    Status,
    Track,
    load_tracks,
    save_tracks,
)
from planetrack.support.outputs import atomic_output
from planetrack.trackers.result import share_in_view

# Never edit these files: they stand for those that users have saved.
VERSION_1 = Path(__file__).parents[1] / "data" / "track-v1.json"
VERSION_2 = VERSION_1.with_name("track-v2.json")
QUAD = np.array([[19.5, 9.5], [119.5, 9.5], [119.5, 69.5], [19.5, 69.5]])

numbers = st.floats(-1e5, 1e5)
names = st.text(st.characters(min_codepoint=32, codec="utf-8"), min_size=1).filter(str.strip)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=4,
)


@st.composite
def results(draw, frame):
    status = draw(st.sampled_from(Status))
    found = status is not Status.LOST
    return Result(
        frame=frame,
        time=draw(st.none() | numbers),
        status=status,
        confidence=draw(st.floats(0, 1)),
        corners=draw(arrays(float, (4, 2), elements=numbers)) if found else None,
        homography=draw(arrays(float, (3, 3), elements=numbers)) if found else None,
        in_view=draw(st.floats(0, 1)),
        revised=draw(st.booleans()),
    )


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("tracks")


@pytest.fixture(scope="module")
def screen():
    return Track.load(VERSION_1, "screen")


def read_table(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_a_version_1_file_opens_whole():
    screen, sign = load_tracks(VERSION_1)

    assert asdict(screen.footage) == {
        "path": VERSION_1.resolve().parent / "plates" / "shot.mov",
        "size": (200, 100),
        "rate": Fraction(24000, 1001),
        "pixel_aspect": 2,
        "first_frame": 0,
    }
    assert (screen.name, sign.name) == ("screen", "sign")
    assert screen.settings == {"method": "woftsam", "mode": "file", "mask_size": 512, "device": "auto"}
    assert [(result.frame, result.time, result.status, result.confidence, result.revised) for result in screen] == [
        (0, 0, "tracked", 1, False),
        (1, 0.0417, "lost", 0, False),
        (2, 0.0834, "coarse", 0.25, True),
    ]
    np.testing.assert_array_equal(screen.corners, [QUAD, QUAD * np.nan, QUAD + np.array([2, 1])])
    np.testing.assert_array_equal(screen.at(2).homography, [[1, 0, 2], [0, 1, 1], [0, 0, 1]])
    assert (sign.reference_frame, sign.frames.tolist()) == (2, [1, 2])
    np.testing.assert_array_equal([sign.keys[1], sign.keys[2]], sign.corners)
    assert [result.in_view for result in (*screen, *sign)] == [1, 0, 1, 32.5 / 40, 35.5 / 40]
    assert (screen.partial, screen.fingerprint) == (False, None)


def test_a_version_1_file_is_saved_with_all_that_it_held(tmp_path):
    path = Path(shutil.copy(VERSION_1, tmp_path))
    save_tracks(load_tracks(path), path)
    saved = json.loads(path.read_text())
    for frame in (frame for plane in saved["planes"] for frame in plane["frames"]):
        del frame["in_view"]
    assert saved == json.loads(VERSION_1.read_text()) | {"version": 2}


def test_a_version_2_file_opens_whole():
    track = Track.load(VERSION_2)

    assert (track.footage.rate, track.partial, track.lens.estimated, track.smoothing) == (25, True, True, 0)
    assert (track.colour, track.hidden, track.locked) == ("#ff8800", True, True)
    assert track.point_keys == (PointKey(frame=1002, place=(1, 0), position=(230.5, 9.5)),)
    assert track.marked_lost == ((1003, 1003),)
    assert track.drawn_holdouts == (DrawnHoldout(name="hand", frame=1001, positions=((0, 0), (30, 0), (30, 40))),)
    assert track.matte_clicks == (MatteClick(frame=1001, position=(25, 20), in_front=True),)
    assert track.shapes == (Shape(name="logo", places=((0.25, 0.25), (0.75, 0.25), (0.5, 1.5))),)
    assert track.render_settings == {"grow": 1.5}
    assert track.fingerprint.thumbnails == ((1001, bytes(range(48)) * 32),)
    assert [result.in_view for result in track] == [1, 0.7, 0]


@pytest.mark.parametrize(
    ("quad", "share"),
    [
        (QUAD, 1),
        (QUAD - np.array([45, 0]), 0.75),
        (QUAD[::-1] + np.array([130, 60]), 0.25),
        (QUAD + np.array([180, 0]), 0),
        (QUAD + 5000, 0),
        ((QUAD - QUAD.mean(0)) * 10, 200 * 100 / (1000 * 600)),
        (np.array([[-0.5, -0.5], [399.5, -0.5], [399.5, 99.5], [-0.5, 99.5]]), 0.5),
        (np.array([[-0.5, 10], [39.5, 50], [-0.5, 90], [-40.5, 50]]), 0.5),
    ],
)
def test_in_view_is_the_share_of_the_area_in_the_picture(quad, share):
    assert share_in_view(quad, (200, 100)) == pytest.approx(share, abs=1e-4)


def test_saving_what_was_loaded_changes_nothing(tmp_path):
    path = Path(shutil.copy(VERSION_2, tmp_path))
    save_tracks(load_tracks(path), path)
    assert path.read_text() == VERSION_2.read_text() and list(tmp_path.iterdir()) == [path]


@given(name=names, frames=st.tuples(results(0), results(1), results(2)))
def test_any_track_comes_back_exactly(scratch, screen, name, frames):
    replace(screen, name=name, results=frames).save(scratch / "a.json")
    loaded = Track.load(scratch / "a.json")
    assert (loaded.name, loaded.footage, loaded.settings) == (name, screen.footage, screen.settings)
    np.testing.assert_equal([asdict(result) for result in loaded], [asdict(result) for result in frames])


@given(st.data())
def test_a_file_with_any_one_value_changed_opens_or_is_refused_clearly(scratch, data):
    node = document = json.loads(data.draw(st.sampled_from([VERSION_1, VERSION_2])).read_text())
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not isinstance(node[key], dict | list) or data.draw(st.integers(0, 4)) == 0:
            break
        node = node[key]
    node[key] = data.draw(json_values)
    (scratch / "b.json").write_text(json.dumps(document))
    try:
        save_tracks(tracks := load_tracks(scratch / "b.json"), scratch / "c.json")
    except InputError as error:
        assert str(scratch) in str(error)
    else:
        np.testing.assert_array_equal(load_tracks(scratch / "c.json")[0].corners, tracks[0].corners)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 3, "lens": {}', "version 3.*upgrade"),
        ('"planetrack"', '"other"', "not a track file"),
        ("\n}", "", "not a JSON track file.*line"),
        ("121.5", "NaN", r"planes\.0\.frames\.2\.corners.*finite"),
        ('"lost"', '"tracked"', "null exactly when"),
        ('"frame": 1, "time"', '"frame": 5, "time"', "frame 5 stands where frame 1 should"),
        ('"reference_frame": 0', '"reference_frame": 1', "must have a key"),
        ('"revised"', '"revized"', "revized"),
        ('"keys"', '"shapes": [{"name": "a", "places": [[0, 0]]}], "keys"', "3 points or more"),
        ('"keys"', '"shapes": [{"name": "a", "places": [[0, NaN]]}], "keys"', "finite"),
        ('"keys"', '"shapes": [{"name": "a", "places": [], "size": 2}], "keys"', r"shapes\.0\.size"),
        ('"keys"', '"colour": "red;", "keys"', "colour"),
        ('"keys"', '"marked_lost": [[2, 1]], "keys"', "runs backwards"),
        ('"keys"', '"fingerprint": {"digest": "", "thumbnails": {"0": "AAAA"}}, "keys"', "48 x 32"),
        ('"sign"', '"screen"', "same name"),
    ],
)
def test_a_newer_or_broken_file_gets_a_clear_error(tmp_path, old, new, message):
    (path := tmp_path / "a.json").write_text(VERSION_1.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        load_tracks(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_again_by_a_windows_editor_opens(tmp_path, encoding):
    (tmp_path / "a.json").write_text(VERSION_1.read_text(), encoding, newline="\r\n")
    assert len(load_tracks(tmp_path / "a.json")) == 2


def test_one_of_several_planes_must_be_named():
    with pytest.raises(InputError, match="'screen', 'sign'"):
        Track.load(VERSION_1)


def test_a_folder_can_move_with_its_footage(poster_track, workdir):
    (workdir / "old" / "tracks").mkdir(parents=True)
    footage = replace(poster_track.footage, path=workdir / "old" / "shot.mp4")
    replace(poster_track, footage=footage).save("old/tracks/a.json")
    (workdir / "old").rename("new")
    assert Track.load("new/tracks/a.json").footage.path == workdir.resolve() / "new" / "shot.mp4"


def test_the_table_has_a_row_for_every_frame(screen, tmp_path):
    screen.save(tmp_path / "a.CSV")
    assert (tmp_path / "a.CSV").read_text().splitlines() == [
        "plane,frame,status,confidence,x1,y1,x2,y2,x3,y3,x4,y4,h11,h12,h13,h21,h22,h23,h31,h32,h33,in_view",
        "screen,0,tracked,1,19.5,9.5,119.5,9.5,119.5,69.5,19.5,69.5,1,0,0,0,1,0,0,0,1,1",
        "screen,1,lost,0,,,,,,,,,,,,,,,,,,0",
        "screen,2,coarse,0.25,21.5,10.5,121.5,10.5,121.5,70.5,21.5,70.5,1,0,2,0,1,1,0,0,1,1",
    ]


@given(name=names, result=results(0).filter(lambda result: result.corners is not None))
def test_the_table_holds_plain_decimals_and_no_formula(scratch, screen, name, result):
    replace(screen, name=name, results=(result,)).save(scratch / "a.csv")
    _, row = read_table(scratch / "a.csv")
    assert row[0] in (name, f"'{name}") and row[0].lstrip()[0] not in "=+-@"
    assert not any("e" in cell or cell == "-0" for cell in row[3:])
    np.testing.assert_allclose(np.array(row[4:12], float), result.corners.ravel(), rtol=0, atol=6e-5)
    np.testing.assert_allclose(np.array(row[12:21], float), result.homography.ravel(), rtol=0, atol=1e-10)


def test_a_name_like_a_formula_stays_text(screen, tmp_path):
    replace(screen, name='=1+1,"x"').save(tmp_path / "a.csv")
    assert read_table(tmp_path / "a.csv")[1][0] == '\'=1+1,"x"'


def test_saving_never_replaces_the_footage(screen, workdir):
    (workdir / "link.csv").symlink_to("shot.mp4")
    with pytest.raises(OutputError, match="part of the footage"):
        replace(screen, footage=replace(screen.footage, path=workdir / "shot.mp4")).save("link.csv")


def test_an_interrupted_write_leaves_the_old_file_and_no_litter(tmp_path):
    (path := tmp_path / "a.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_output(path) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]
