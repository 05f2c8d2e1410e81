import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from known_tracks import MOVE, QUAD, black, rectangle, sequence, track_of

from planetrack import InputError, Track, export_track, import_tracks
from planetrack.cli import main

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
AFTER_EFFECTS = """\
\ufeffAdobe After Effects 8.0 Keyframe Data

>Units Per Second>24
>Source Width>640
>Source Height>0

Effekte>Eckpunkte verschieben #1>Unten rechts #5
>Frame>X pixels>Y pixels>
>1>240>70>
>2>244>71>

Effekte>Eckpunkte verschieben #1>Oben links #2
>Frame>X pixels>Y pixels>
>>40>10>

Effekte>Eckpunkte verschieben #1>Oben rechts #3
>Frame>X pixels>Y pixels>
>1>240>10>
>2>240>10>

Effekte>Eckpunkte verschieben #1>Unten links #4
>Frame>X pixels>Y pixels>
>>40>70>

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


def test_each_node_is_a_plane(read):
    script = NUKE + NUKE.replace("screen", "sign")
    assert [track.name for track in read(script)] == ["screen", "sign"]
    assert [track.name for track in read(script, name="sign")] == ["sign"]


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
        (AFTER_EFFECTS.replace("End of", "Position\n\t1\t5\t5\t0\nEnd of"), "moves the layer's position"),
        (AFTER_EFFECTS.replace("#4", "#9"), "four corners"),
        (AFTER_EFFECTS.replace("\t244\t71", "\t244"), "line 10"),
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
