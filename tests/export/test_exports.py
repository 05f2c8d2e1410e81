"""The hosts that cannot be run here are checked by parsers that are not ours."""

import re
import sys
from dataclasses import replace
from fractions import Fraction
from unittest.mock import MagicMock

import lupa
import nkparser
import numpy as np
import pytest

from known_tracks import QUAD, black, sequence, track_of
from media import encode
from planetrack import InputError, export_track, save_tracks, with_shape
from planetrack.cli import main
from planetrack.demo.film import rectangle
from planetrack.export.hosts import HOSTS
from planetrack.geometry.homography import homography_between, warp_points

FIRST = rectangle(20, 10, 100, 60)
SECOND = FIRST + np.array([2, 1])
# From the bottom left, anticlockwise, with y up.
UP = np.array([[(20, 30), (120, 30), (120, 90), (20, 90)], [(22, 29), (122, 29), (122, 89), (22, 89)]])


@pytest.fixture(scope="module")
def plate(tmp_path_factory):
    return sequence(tmp_path_factory.mktemp("plate"), black(4, (200, 100)))


@pytest.fixture(scope="module")
def track(plate):
    return track_of(plate, [FIRST, SECOND])


@pytest.fixture(scope="module")
def gappy(plate):
    return track_of(plate, [None, FIRST, None, SECOND])


def nuke_knobs(text):
    node = nkparser.Script.from_string(text).nodes[0]
    return lambda name: node.knob(name).value.raw


def nuke_curves(raw):
    curves = re.findall(r"curve [KL] ([^}]*)", raw)
    return [{int(frame): float(value) for frame, value in re.findall(r"x(\S+) (\S+)", curve)} for curve in curves]


def fusion_tools(text):
    lua = lupa.LuaRuntime()
    lua.execute("function ordered() return function(t) return t end end")
    kinds = "CornerPositioner PerspectivePositioner Merge Input XYPath BezierSpline OperatorInfo"
    for kind in kinds.split():
        lua.execute(f"function {kind}(t) t.kind = '{kind}' return t end")
    tools = lua.execute("return " + text).Tools
    links = [link.SourceOp for tool in tools.values() for link in (tool.Inputs or {}).values()]
    assert set(filter(None, links)) <= set(tools)
    return tools


def fusion_keys(tools, link):
    return {frame: key[1] for frame, key in tools[link.SourceOp].KeyFrames.items()}


def fusion_corner(tools, pin, corner, frame):
    path = tools[pin.Inputs[corner].SourceOp]
    return [fusion_keys(tools, path.Inputs[axis])[frame] for axis in "XY"]


def natron_params(text, project="app"):
    params, app = {}, MagicMock()
    app.createNode.return_value.getParam = lambda name: params.setdefault(name, MagicMock())
    exec(text, {project: app})
    return params


def test_nuke_gets_its_order_half_pixel_and_the_files_numbers(track):
    knob = nuke_knobs(export_track(track, "nuke", insert_size=(64, 48)).text)
    for corner in range(4):
        x, y = nuke_curves(knob(f"to{corner + 1}"))
        assert {frame: [x[frame], y[frame]] for frame in x} == {1001: [*UP[0, corner]], 1002: [*UP[1, corner]]}
    assert [knob(f"from{corner}").strip("{}") for corner in "1234"] == ["0 0", "64 0", "64 48", "0 48"]
    assert knob("invert") == "false"


def test_nuke_stabilises_to_the_reference_quad(track):
    knob = nuke_knobs(export_track(track, "nuke", stabilize=True).text)
    assert (knob("invert"), knob("from1").strip("{}"), knob("from3").strip("{}")) == ("true", "20 30", "120 90")


def test_lost_frames_hold_the_last_quad_and_hide_the_insert(gappy):
    export = export_track(gappy, "nuke")
    knob = nuke_knobs(export.text)
    assert list(nuke_curves(knob("to1"))[0].values()) == [20, 20, 20, 22]
    assert nuke_curves(knob("found")) == [{1001: 0, 1002: 1, 1003: 0, 1004: 1}]
    assert export.lost_ranges == [(1001, 1001), (1003, 1003)]
    tools = fusion_tools(export_track(gappy, "fusion").text)
    assert fusion_keys(tools, tools["planetrack_plane1Merge"].Inputs.Blend) == {0: 0, 1: 1, 2: 0, 3: 1}
    mix = natron_params(export_track(gappy, "natron").text)["mix"]
    assert [call.args for call in mix.setValueAtTime.mock_calls] == [(0, 1001), (1, 1002), (0, 1003), (1, 1004)]
    opacity = "Transform\tOpacity\r\n\tFrame\tpercent\r\n\t0\t0\r\n\t1\t100\r\n\t2\t0\r\n\t3\t100\r\n"
    assert opacity in export_track(gappy, "after-effects").text


@pytest.mark.parametrize("host", ["after-effects", "power-pin"])
def test_after_effects_text_is_exact(track, host):
    effect, first = ("ADBE Corner Pin", 1) if host == "after-effects" else ("CC Power Pin", 2)
    blocks = "".join(
        f"Effects>{effect} #1>{effect}-000{number}|>Frame>X pixels>Y pixels|>0>{x}>{y}|>1>{x + 2}>{y + 1}||"
        for number, (x, y) in enumerate([(20, 10), (120, 10), (20, 70), (120, 70)], first)
    )
    expected = (
        "Adobe After Effects 6.0 Keyframe Data||>Units Per Second>24|>Source Width>200|>Source Height>100|"
        f">Source Pixel Aspect Ratio>1|>Comp Pixel Aspect Ratio>1||{blocks}End of Keyframe Data|"
    )
    assert export_track(track, host).text == expected.replace(">", "\t").replace("|", "\r\n")


def test_after_effects_stabilises_by_moving_the_layer_against_the_plane(track):
    assert "\t0\t200\t100\r\n\t1\t198\t99\r\n" in export_track(track, "after-effects", stabilize=True).text


def test_fusion_gets_named_corners_from_0_to_1(track):
    tools = fusion_tools(export_track(track, "fusion", first_frame=1001).text)
    pin = tools["planetrack_plane1"]
    assert (pin.kind, pin.Inputs.MappingType.Value) == ("CornerPositioner", 1)
    corners = [fusion_corner(tools, pin, name, 1002) for name in ("BottomLeft", "BottomRight", "TopRight", "TopLeft")]
    np.testing.assert_allclose(corners, UP[1] / (200, 100))


def test_fusion_stabilises_by_flattening_where_the_picture_went(plate):
    tools = fusion_tools(export_track(track_of(plate, [FIRST, 1.1 * FIRST]), "fusion", stabilize=True).text)
    pin = tools["planetrack_plane1"]
    x, y = warp_points(homography_between(FIRST, 1.1 * FIRST), np.array([199.5, -0.5]))
    assert pin.kind == "PerspectivePositioner"
    np.testing.assert_allclose(fusion_corner(tools, pin, "TopRight", 1), [(x + 0.5) / 200, 1 - (y + 0.5) / 100])


@pytest.mark.parametrize(("project", "aspect"), [("app", 1), ("app1", 2)])
def test_natron_has_nukes_values_scaled_by_the_pixel_aspect(track, project, aspect):
    track = replace(track, footage=replace(track.footage, pixel_aspect=Fraction(aspect)))
    params = natron_params(export_track(track, "natron", insert_size=(64, 48), insert_aspect=1.5).text, project)
    for corner in range(4):
        keys = [call.args for call in params[f"to{corner + 1}"].setValueAtTime.mock_calls]
        assert keys == [((UP[i, corner] * (aspect, 1))[axis], 1001 + i, axis) for i in (0, 1) for axis in (0, 1)]
    params["from3"].set.assert_called_once_with(96, 48)
    params["srcClipChanged"].set.assert_called_once_with(True)


def test_a_movies_frames_count_as_each_host_counts(tmp_path):
    track = track_of(encode(tmp_path / "a.mp4", black(5), rate=Fraction(24000, 1001)), [QUAD, QUAD], first=3)
    firsts = {host: export_track(track, host).pin.frames[0] for host in HOSTS}
    assert firsts == {
        "after-effects": 3,
        "power-pin": 3,
        "fusion": 3,
        "nuke": 4,
        "natron": 4,
        "blender": 4,
        "ffmpeg": 4,
    }
    assert "Second\t23.976\r" in export_track(track, "after-effects").text


@pytest.mark.parametrize("host", HOSTS)
def test_anticlockwise_corners_mirror_nothing(plate, track, host):
    anticlockwise = track_of(plate, [FIRST[[0, 3, 2, 1]], SECOND[[0, 3, 2, 1]]])
    assert export_track(anticlockwise, host).text == export_track(track, host).text


@pytest.mark.parametrize("host", HOSTS)
def test_a_name_stays_a_name_and_numbers_stay_plain(plate, host):
    text = export_track(track_of(plate, [FIRST, rectangle(1e-7, -4000, 9, 9)], name="a\"} [b] 'é"), host).text
    assert "[b]" not in text and text.isascii() and not re.search(r"\de-|\bnan\b|-0[ ,)\t]", text)


def test_what_cannot_be_exported_is_refused(track, plate):
    lost = replace(track, results=track_of(plate, [None, FIRST]).results[:1])
    steep = track_of(plate, [FIRST, np.array([[60, 40], [70, 40], [120, 70], [10, 70.0]])])
    for arguments, settings, message in [
        ((track, "maya"), {}, "unknown host"),
        ((lost, "nuke"), {}, "lost in every frame"),
        ((track, "nuke"), {"insert_size": (0, 4)}, "above 0"),
        ((steep, "blender"), {"stabilize": True}, "frame 1002, where the plane's horizon"),
    ]:
        with pytest.raises(InputError, match=message):
            export_track(*arguments, **settings)


def test_the_command_chooses_a_plane_and_prints_steps_and_lost_frames(track, gappy, tmp_path, capsys):
    save_tracks([track, replace(gappy, name="sign")], file := tmp_path / "a.json")
    command = ["export", str(file), "--to", "nuke", "-o"]

    assert main([*command, str(tmp_path / "a.nk")]) == 1 and "'plane1', 'sign'" in capsys.readouterr().err
    assert main([*command, str(file), "--plane", "sign"]) == 1 and "another input" in capsys.readouterr().err
    assert main([*command, str(tmp_path / "a.nk"), "--plane", "sign"]) == 0

    assert re.search(r"1\. In Nuke.*planetrack_sign\.found.*Lost.*1001, 1003", capsys.readouterr().out, re.DOTALL)
    assert "name planetrack_sign" in (tmp_path / "a.nk").read_text()


@pytest.mark.parametrize(
    ("ticks", "host", "warned"),
    [([0, 1, 2, 3], "nuke", False), ([0, 1, 4, 5], "nuke", True), ([0, 1, 4, 5], "ffmpeg", False)],
)
def test_a_varying_rate_is_warned_of_where_the_host_may_retime(tmp_path, caplog, ticks, host, warned):
    track = track_of(encode(tmp_path / "plate.mkv", black(4), ticks=ticks), [QUAD] * 4)
    export_track(track, host)
    assert ("the host may retime" in caplog.text) == warned


def test_a_full_frame_pin_carries_the_reference_frames_picture(track):
    knob = nuke_knobs(export_track(track, "nuke", full_frame=True).text)
    assert nuke_curves(knob("to3")) == [{1001: 200, 1002: 202}, {1001: 100, 1002: 99}] and "200 100" in knob("from3")


def test_all_planes_go_in_one_export(track, gappy, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    save_tracks(tracks := [track, replace(gappy, name="sign")], "a.json")
    assert main(["export", "a.json", "--to", "nuke", "--all-planes", "-o", "a.nk"]) == 0
    assert "sign: Lost: 1001, 1003" in capsys.readouterr().out
    nodes = nkparser.Script.from_string((tmp_path / "a.nk").read_text()).nodes
    assert [node.knob("name").value.raw for node in nodes] == ["planetrack_plane1", "planetrack_sign"]
    with pytest.raises(InputError, match="one pin at a time"):
        export_track(tracks, "after-effects")


def test_shapes_become_keyed_roto_points(gappy, monkeypatch):
    nuke = MagicMock()
    monkeypatch.setitem(sys.modules, "nuke", nuke)
    monkeypatch.setitem(sys.modules, "nuke.rotopaint", paint := nuke.rotopaint)
    paint.CVec2 = lambda x, y: (x, y)

    exec(export_track(with_shape(gappy, 'a "logo"', 1002, FIRST[:3]), "nuke", shapes=True).text, {})

    keys = [call.args for call in paint.ShapeControlPoint().center.addPositionKey.call_args_list]
    assert len(keys) == 12 and keys[:4] == [(1001, (20, 90)), (1002, (20, 90)), (1003, (20, 90)), (1004, (22, 89))]
    assert [call.args[1] for call in paint.Shape().setVisible.call_args_list] == [False, True, False, True]
