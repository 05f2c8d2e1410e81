import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from known_tracks import MOVE, QUAD, black, sequence, track_of
from media import encode
from planetrack import InputError, Track, export_track, import_tracks
from planetrack.cli import main
from planetrack.demo.film import rectangle

NUKE = """\
set cut_paste_input [stack 0]
CornerPin2D {
 to1 {{curve i x1001 20 22 s0.5 t-1e-3 x1004 26} 130}
 to2 {{curve K x1001 120 L 122 x1004 126} {curve x1001 130}}
 to3 {{curve R x1001 120 122 x1004 126} 190}
 to4 {{curve x1001 20 22 x1004 26} 190}
 label "a } and to1 {5 5}"
 name screen
}
"""
STILL = "CornerPin2D {\n to1 {5 5}\n to2 {50 5}\n to3 {50 50}\n to4 {5 50}\n name screen\n}"
AFTER_EFFECTS = """\
\ufeffAdobe After Effects 8.0 Keyframe Data

>Units Per Second>24
>Source Width>640
>Source Height>400

Effekte>Eckpunkte verschieben #1>Unten rechts #5
>Frame>X pixels>Y pixels>
>1>240>140>
>2>244>142>

Effekte>Eckpunkte verschieben #1>Oben links #2
>Frame>X pixels>Y pixels>
>>40>20>

Effekte>Eckpunkte verschieben #1>Oben rechts #3
>Frame>X pixels>Y pixels>
>1>240>20>
>2>240>20>

Effekte>Eckpunkte verschieben #1>Unten links #4
>Frame>X pixels>Y pixels>
>>40>140>

End of Keyframe Data
""".replace(">", "\t")


@pytest.fixture(scope="module")
def plate(tmp_path_factory):
    return sequence(tmp_path_factory.mktemp("plate"), black(5))


@pytest.fixture(scope="module")
def read(plate, tmp_path_factory):
    file = tmp_path_factory.mktemp("pins") / "pin.txt"

    def read(text, **settings):
        file.write_bytes(text.encode())
        return import_tracks(file, plate, **settings)

    return read


@pytest.mark.parametrize("host", ["nuke", "after-effects", "power-pin"])
def test_an_export_comes_back(plate, read, host):
    track = track_of(plate, [None, QUAD, None, QUAD + MOVE], first=1002)
    [back] = read(export_track(track, host).text)
    assert (back.name, back.reference_frame, back.lost_ranges) == ("plane1", 1003, track.lost_ranges)
    np.testing.assert_allclose(back.corners, track.corners, atol=1e-4)
    np.testing.assert_allclose(back.homographies, track.homographies, atol=1e-3)


def test_nukes_shorthand_is_read_and_frames_between_keys_are_coarse(read):
    [track] = read(NUKE)
    assert [result.status for result in track] == ["tracked", "tracked", "coarse", "tracked"]
    np.testing.assert_allclose(track.corners, [rectangle(left, 10, 100, 60) for left in (20, 22, 24, 26)])


@pytest.mark.parametrize(
    ("curve", "keys"),
    [
        ("x1 10 x6 11 12 13", {1: 10, 6: 11, 11: 12, 16: 13}),
        ("10 11 x5 12 13", {0: 10, 1: 11, 5: 12, 9: 13}),
        ("x7 10 11 12", {7: 10, 8: 11, 9: 12}),
        ("x1 10 x1.5 11 12 13 14", {1: 10, 2: 12, 3: 14}),
    ],
)
def test_a_nuke_key_with_no_frame_keeps_the_pace_of_the_two_before(tmp_path, curve, keys):
    (pin := tmp_path / "a.nk").write_text(STILL.replace("to1 {5", f"to1 {{{{curve {curve}}}"))
    [track] = import_tracks(pin, sequence(tmp_path / "plate", black(20), first=0))
    assert {each.frame: each.corners[3, 0] + 0.5 for each in track if each.status == "tracked"} == keys


def test_a_stabilising_pin_has_the_plane_in_from(read):
    script = NUKE.replace(" to", " from").replace(" name", " to1 {5 5}\n to2 {{from2.x(1001)} 5}\n name")
    np.testing.assert_array_equal(read(script)[0].corners, read(NUKE)[0].corners)


def test_a_linked_pin_does_not_hold_up_the_others(read, caplog):
    script = NUKE.replace("{curve x1001 130}", "{parent.Tracker1.y}") + NUKE.replace("screen", "sign")
    assert [track.name for track in read(script, name="sign")] == ["sign"] and not caplog.text
    assert [track.name for track in read(script)] == ["sign"] and "screen.to2 is linked" in caplog.text
    with pytest.raises(InputError, match=r"screen\.to2 is linked"):
        read(script, name="screen")


def test_after_effects_keys_at_another_rate_than_the_footage_need_to_be_explained(tmp_path):
    movie, pin = encode(tmp_path / "a.mp4", black(5)), tmp_path / "a.txt"
    pin.write_text(AFTER_EFFECTS.replace("\t24\n", "\t12.5\n"), "utf-8")
    with pytest.raises(InputError, match=r"give --rate 25 if .* or --rate 12\.5 if"):
        import_tracks(pin, movie)
    [by_time], [by_frame] = import_tracks(pin, movie, rate=25), import_tracks(pin, movie, rate=12.5)
    assert (by_time.frames.tolist(), by_frame.frames.tolist()) == ([2, 3, 4], [1, 2])
    np.testing.assert_allclose(by_time.corners[::2], by_frame.corners)


@pytest.mark.parametrize(
    "change",
    [("Frame\t", "Bild\t"), ("Height\t400", "Height\t0"), ("640", "640\n\tSource Pixel Aspect Ratio\t1")],
)
def test_after_effects_text_is_read_whatever_its_columns_and_header(read, change):
    np.testing.assert_allclose(read(AFTER_EFFECTS.replace(*change))[0].corners, read(AFTER_EFFECTS)[0].corners)


def test_each_node_is_a_plane(read):
    script = NUKE + NUKE.replace("screen", "sign")
    assert [track.name for track in read(script)] == ["screen", "sign"]
    assert [track.name for track in read(script, name="sign")] == ["sign"]
    assert [track.name for track in read(NUKE + NUKE)] == ["screen", "screen_2"]


def test_after_effects_own_text_is_read_in_any_order_language_and_size(read):
    [track] = read(AFTER_EFFECTS)
    assert track.frames.tolist() == [1002, 1003]
    np.testing.assert_allclose(track.corners[0], rectangle(20, 10, 100, 60))
    np.testing.assert_allclose(track.corners[1, 2], (121.5, 70.5))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("hello", "neither a CornerPin2D node"),
        (NUKE.replace("{curve x1001 130}", "{parent.Tracker1.track2.y}"), "screen.to2 is linked to parent.Tracker1"),
        (NUKE.replace("x100", "x"), "--first-frame"),
        (NUKE.replace(" name", " transform_matrix {{2 0 0 0}}\n name"), "extra matrix"),
        (NUKE.replace("x1004 26}", "x1004 nan}"), "'nan' where a number"),
        (NUKE.replace("190", "130"), "crossed or dented"),
        (NUKE[:-3], "cut short"),
        (AFTER_EFFECTS[:-30], "cut short"),
        (AFTER_EFFECTS.replace("End of", "Position\n\t1\t5\t5\t0\nEnd of"), "'position' may move the layer"),
        (
            AFTER_EFFECTS.replace("End of", "トランスフォーム\t位置\n\tフレーム\tX\n\t1\t5\t5\t0\nEnd of"),
            "位置' may move",
        ),
        (AFTER_EFFECTS.replace("640", "720").replace("400", "1280"), "720 x 1280 layer, and the footage is 320 x 200"),
        (NUKE.replace(" name", " from1 {{curve x1001 0 5} 0}\n name"), "keys in both `from` and `to`"),
        (STILL.replace(" name", " from1 {{parent.Tracker1.x} 0}\n name"), "screen.from1 is linked"),
        (AFTER_EFFECTS.replace("#4", "#9"), "four corners"),
        (AFTER_EFFECTS.replace("\t244\t142", "\t244"), "line 10"),
        (AFTER_EFFECTS.replace("\t244", "\t244,5"), "line 10 has '244,5'"),
        (AFTER_EFFECTS.replace("\t2\t244", "\t1\t244"), "two values for frame 1"),
    ],
    ids=lambda value: value[:20],
)
def test_what_would_be_misread_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@given(
    st.sampled_from([NUKE, AFTER_EFFECTS]),
    st.integers(0, 400),
    st.integers(0, 9),
    st.text('{}\t\n "x-.e19#', max_size=4),
)
def test_a_damaged_pin_gives_a_track_or_a_message(read, text, place, removed, added):
    try:
        tracks = read(text[:place] + added + text[place + removed :])
    except InputError as error:
        assert str(error).startswith("cannot import")
    else:
        assert all(np.isfinite(track.at(track.reference_frame).corners).all() for track in tracks)


def test_the_command_writes_a_track_file(plate, tmp_path, capsys):
    (pin := tmp_path / "a.nk").write_text(NUKE.replace("x100", "x"))
    assert (
        main(["import", str(pin), "--footage", str(plate), "--first-frame", "1", "-o", str(tmp_path / "a.json")]) == 0
    )
    assert "screen: frames 1001 to 1004, 3 tracked, 1 coarse" in capsys.readouterr().out
    np.testing.assert_allclose(Track.load(tmp_path / "a.json").at(1004).corners, rectangle(26, 10, 100, 60))
