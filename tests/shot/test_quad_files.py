from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from planetrack import InputError, load_quads

QUAD = [-5, 10.5, 400, 12, 398, 300, 0, 310]
PLAIN = "-5,10.5,400,12,398,300,0,310"


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    def load(text):
        (path := tmp_path_factory.getbasetemp() / "quads.txt").write_text(text, encoding="utf-8-sig", newline="\r\n")
        return load_quads(path)

    return load


@pytest.mark.parametrize(
    ("text", "name", "frame"),
    [
        (PLAIN, None, None),
        ("-5 10.5\n400 12\n\n398 300\n0 310\n", None, None),
        ("-5;10,5\n400;12\n398;300\n0;310\n", None, None),
        ("[(-5, 10.5), (400, 12), (398, 300), (0, 310)]  # 2 screens", None, None),
        ("-5;10,5;400;12;398;300;0;310", None, None),
        (f"Shot 10, take 2\n# 1 {PLAIN}\n\n12: {PLAIN}", None, 12),
        ("Frame 12: \N{MINUS SIGN}5,10.5 400,12 398,300 0,310", None, 12),
        (f"# x1 y1 x2 y2 x3 y3 x4 y4\n{PLAIN}", None, None),
        ("x1 x2 x3 x4 y1 y2 y3 y4\n-5 400 398 0 10.5 12 300 310", None, None),
        (f"left screen, 12, {PLAIN}", "left screen", 12),
        (f'"screen 2" {PLAIN}', "screen 2", None),
        (f"tv2: {PLAIN}", "tv2", None),
        ("Keys\nX1;Y1;X2;Y2;X3;Y3;X4;Y4;Frame;Plane\n;;;\n-5;10,5;400;12;398;300;0;310;12;tv 2", "tv 2", 12),
        (f"frame,status,x1,y1,x2,y2,x3,y3,x4,y4\n12,tracked,{PLAIN}\n13,lost,,,,,,,,", None, 12),
    ],
)
def test_quads_are_read_as_people_type_them(load, text, name, frame):
    assert load(text) == {name: {frame: QUAD}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("only words", "holds no quad"),
        ("screen 1,2,3,4,5,6,7", "line 1: found 7 numbers"),
        (f"{PLAIN}\n\n1,2,3,4,5,6,7,8", "line 3: a second quad"),
        (f"1.5 {PLAIN}", "whole number"),
        ("frame;x1;y1;x2;y2;x3;y3;x4;y4\n1.000;1;2;3;4;5;6;7;8", "line 2: write a whole number"),
        ("12: 1,2,3,4,5,6,7", "found 7 numbers"),
        (f"{PLAIN}\n12: 1,2,3,4,5,6,7,x", "line 2: 'x' is not a number"),
        (f"tv 1 {PLAIN}\nTV 2 {PLAIN}", "nearly the same name"),
        ("1 2\n3 4\n5 6", "four lines"),
        ("x1;y1;x2;y2;x3;y3;x4;y4\n1,234;2;3;4;5;6;7;8", "thousands or decimals"),
        ("x1,y1,x2,y2,x3,y3,x4,y4\n1,5,2,3,4,5,6,7,8", "more cells"),
    ],
)
def test_a_doubtful_file_is_refused_by_line(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


@given(st.lists(st.sampled_from([*',;:\t\n "#()-.', PLAIN, "12", "tv", "1e999", "x1,y1,x2,y2,x3,y3,x4,y4"])))
def test_any_text_gives_quads_or_a_clear_error(load, parts):
    with suppress(InputError):
        assert all(len(quad) == 8 for plane in load("".join(parts)).values() for quad in plane.values())
