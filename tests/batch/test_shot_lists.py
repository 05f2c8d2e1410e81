import csv
import io
import json
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from planetrack import InputError
from planetrack.batch.columns import COLUMNS
from planetrack.batch.job import Setting, job_of, shots_of
from planetrack.batch.sheet import MAX_ROWS, read_rows, rows_of

BASE = Path("/show").absolute()
SETTING = Setting(BASE, BASE / "out", {"export": ("blender",), "preview": False, "method": "woft"})
QUAD = [10.5, 20, 110, 20, 110, 90, -10, 90]
CELL = "10.5 20 110 20 110 90 -10 90"
RECORD = {"shot": "sh010", "footage": "plates/é.mov", "frame": 1001, "quad": QUAD, "export": ["nuke", "after-effects"]}
HEADER = "shot,footage,frame,quad,export"


def jobs_of(rows):
    return [job_of(name, own, SETTING) for name, own in shots_of(rows)]


@pytest.fixture
def read(tmp_path):
    def read(text, name="jobs.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return jobs_of(read_rows(tmp_path / name))

    return read


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", f'{HEADER}\nsh010,plates/é.mov,1001,"10.5,20,110,20,110,90,-10,90","nuke,after-effects"'),
        ("a.csv", f"{HEADER}\nsh010,plates/é.mov,1001,10.5,20,110,20,110,90,-10,90,nuke ae\n"),
        ("a.csv", f"{HEADER}\rsh010,plates/é.mov,1001.0,{CELL},Nuke + After Effects\r"),
        ("a.csv", f'\ufeffShots, May,,,\r\n,,,,\r\n{HEADER},,\r\n\r\nsh010,plates\\é.mov,1001,{CELL},"nuke\nAE",,\r\n'),
        ("a.csv", f'Notes,{HEADER}\n"two\nlines, and more",sh010,plates/é.mov,1001,{CELL},nuke ae\n# sh020,b.mov\n'),
        ("a.csv", f'Name , Shot , Clip , Frame , Quad , To\nAnna , sh010 , "plates/é.mov" , 1001 , {CELL} , nuke ae'),
        ("a.tsv", f"{HEADER}\nsh010,plates/é.mov,1.001E+03,{CELL},nuke ae".replace(",", "\t")),
        (
            "a.csv",
            "sep=;\nShot name;File;Frame;X1 (px);Y1;X2;Y2;X3;Y3;X4;Y4;Export;Preview;Lens\n"
            "sh010;plates/é.mov;1001;10,5;20;110;20;110;90;\N{MINUS SIGN}10;90,00;nuke, ae;FALSCH;-\n",
        ),
        ("a.json", json.dumps([RECORD, {}, {"shot": "", "footage": None}])),
        ("a.json", json.dumps(RECORD | {"quad": [{"x": x, "y": y} for x, y in np.reshape(QUAD, (4, 2)).tolist()]})),
        ("a.JSON", json.dumps({"Sheet1": [RECORD | {"frame": 1001.0, "quad": CELL, "lens": float("nan")}]})),
        ("a.json", json.dumps({"range": "A1:E2", "values": [list(RECORD), list(RECORD.values())]})),
        ("a.jsonl", f"{json.dumps(RECORD)}\n\n{json.dumps(RECORD)}\n"),
    ],
)
def test_every_way_of_saving_a_list_gives_the_same_job(read, name, text):
    [job] = read(text, name)

    [plane] = job.planes
    assert (job.name, job.footage, job.stem) == ("sh010", BASE / "plates/é.mov", BASE / "out/sh010")
    assert (plane.frame, plane.keys, job.hosts) == (1001, {1001: QUAD}, ("after-effects", "nuke"))
    assert (job.preview, job.lens, job.options.method) == (False, None, "woft")


def test_rows_of_one_shot_are_its_planes_and_keys(read):
    [job] = read(
        "shot,footage,plane,frame,quad,holdout,plane size,range,pixel aspect,method,export,host start,output\n"
        f'a,a.mov,screen,12,{CELL},hand; mattes/a.png,30 x 20,5-50,"1,5",SAM-H,none,1001,deep/b.json\n'
        f"a,,screen,7,{CELL}\n"
        f"a,a.mov,hand,,{CELL}\n"
    )

    screen, hand = job.planes
    assert (screen.frame, list(screen.keys), screen.plane_size) == (12, [12, 7], (30, 20))
    assert screen.holdout == ["hand", BASE / "mattes/a.png"]
    assert (hand.quad, hand.frame, hand.holdout) == (QUAD, None, [])
    assert (job.frames, job.pixel_aspect, job.options.method, job.hosts) == ((5, 50), Fraction(3, 2), "sam-h", ())
    assert (job.export_settings, job.track_file) == ({"first_frame": 1001}, BASE / "deep/b.json")


def test_a_file_of_quads_places_the_planes_that_a_row_describes(tmp_path):
    (tmp_path / "quads.txt").write_text(f"left 3 {CELL}\nright 4 {CELL}\n")

    [job] = jobs_of(rows_of([{"footage": "a.mov", "quads": tmp_path / "quads.txt", "holdout": "left"}]))

    assert [(each.name, each.frame, each.holdout) for each in job.planes] == [("left", 3, []), ("right", 4, ["left"])]


def test_shots_without_names_take_as_much_of_their_paths_as_tells_them_apart():
    paths = ["x/a/video.mp4", "x/b/Video.mp4", "c.mov", "d/plate.####.exr", "e/%04d.png", "f/"]

    jobs = jobs_of(rows_of([{"footage": path, "quad": np.array(QUAD)} for path in paths]))

    assert [job.name for job in jobs] == ["a_video", "b_Video", "c", "plate", "e", "f"]


@pytest.mark.parametrize("name", ["../up", "/etc/x", "..", "a:b\\c", "line\nbreak"])
def test_a_name_never_leads_out_of_the_output_folder(name):
    [job] = jobs_of(rows_of([RECORD | {"shot": name, "plane": "../../p"}, RECORD | {"shot": name}]))
    assert {path.parent for path in job.outputs} == {BASE / "out"}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "", "found no header"),
        ("a.csv", f"a.mov,{CELL}", "found no header"),
        ("a.csv", "footage,quad\n,\n", "holds no shot"),
        ("a.csv", f"clip,path,quad\na,a.mov,{CELL}", "both 'clip' and 'path' may be the footage"),
        ("a.csv", f'footage,quad,notes\na.mov,{CELL},"big\nb.mov,{CELL},', "line 2 opens a quotation mark"),
        ("a.csv", "footage,quad\né.mov".encode("utf-16"), "save it as UTF-8"),
        ("a.xlsx", "PK", "save the sheet as CSV"),
        ("a.csv", "footage,quad\na.mov,1.36064E+22", "line 2: quad: the spreadsheet has made one number of it"),
        ("a.csv", "footage,quad,frame\na.mov,1,2,3,4,5,6,7,8", "line 2: it has more cells than the header"),
        ("a.csv", f"footage;quad;frame\n\na.mov;{CELL};1.000", "line 3: frame: write a whole number"),
        ("a.csv", f"footage,quad,range\na.mov,{CELL},Jan-50", "range: 'Jan' is not a frame number"),
        ("a.csv", f"footage,quad,preview\na.mov,{CELL},maybe", "preview: write yes or no"),
        ("a.csv", f"footage,quad,export\na.mov,{CELL},flame", "unknown host 'flame'"),
        ("a.csv", f"footage,quad\nrtsp://me:secret@localhost/a,{CELL}", "footage: rtsp://localhost is a URL"),
        ("a.csv", f"footage,quad\na.mov,{CELL}\na.mov,1 2 3 4 5 6 7 8", "line 3: a second quad"),
        ("a.csv", f"shot,footage,quad\na,a.mov,{CELL}\na,b.mov,{CELL}", "line 3: the column 'footage' differs"),
        (
            "a.csv",
            f"footage,quad,last\na.mov,{CELL},5\na.mov,{CELL},9",
            "'last' differs .* same footage .* 'shot' column",
        ),
        ("a.csv", f"footage,plane,quad\na.mov,tv,{CELL}\na.mov,TV,{CELL}", "nearly the same name"),
        ("a.csv", "footage,x1,y1\na.mov,1,2", "x2 is empty"),
        ("a.csv", "footage,quad\na.mov,", "has no corners"),
        ("a.json", '[{"footage": "a.mov",}]', "line 1, column 2[12] is not valid JSON"),
        ("a.json", '{"footage": "a", "footage": "b"}', "gives 'footage' twice"),
        ("a.json", '["a.mov"]', "row 1: a shot is an object"),
        ("a.json", '[{"footage": "\\ud800"}]', "cannot spell"),
        pytest.param("a.json", "[" * 100_000, "nested too deeply", id="deep"),
        pytest.param("a.csv", "footage,quad\n" + "a,b\n" * (MAX_ROWS + 1), "at most 20,000", id="long"),
    ],
)
def test_what_cannot_be_read_is_refused_by_its_cause(read, name, text, message):
    with pytest.raises(InputError, match=message):
        read(text, name)


def test_a_mistyped_column_is_pointed_out(read, caplog):
    read(f"footage,quad,methd,artist\na.mov,{CELL},auto,me")
    assert "ignoring 'methd' (did you mean method?), 'artist'" in caplog.text


@given(st.lists(st.floats(-1e4, 1e4), min_size=8, max_size=8), st.sampled_from(",;\t|"), st.text('ab ,;"\n\t|'))
def test_a_table_gives_back_its_numbers_whatever_its_notes_hold(tmp_path_factory, quad, delimiter, note):
    table = csv.writer(text := io.StringIO(), delimiter=delimiter)
    table.writerows([["notes", "footage", "quad"], [note, "a.mov", ",".join(map(repr, quad))]])
    (file := tmp_path_factory.getbasetemp() / "any.csv").write_text(text.getvalue(), newline="")

    assert [job.planes[0].quad for job in jobs_of(read_rows(file))] == [quad]


@given(st.dictionaries(st.sampled_from(list(COLUMNS)), st.text(max_size=8) | st.floats() | st.lists(st.integers())))
def test_any_cell_is_read_or_refused(cells):
    with suppress(InputError):
        [job] = jobs_of(rows_of([{"footage": "a.mov", "quad": CELL} | cells]))
        assert all(path.is_absolute() for path in (job.footage, *job.outputs))
