"""Coarse frames, and quads outside the picture, in exports and renders."""

from dataclasses import replace

import numpy as np
import pytest

from known_tracks import MOVE, QUAD, black, blob_insert, sequence, track_of
from planetrack import Status, export_track, open_render
from planetrack.export.pin import identifier
from planetrack.shot.delivery import doubtful_frames
from planetrack.support.texts import command_line


@pytest.fixture(scope="module")
def plate(tmp_path_factory):
    return sequence(tmp_path_factory.mktemp("plate"), black(20), first=0)


def guessed(plate, statuses, off=(), confidence=0.3, **details):
    """A steady move with a letter for each frame's status. The frames that are `off` are so by 100 px."""
    quads = [None if s == "l" else QUAD + at * MOVE / 2 + (100 * (at in off), 0) for at, s in enumerate(statuses)]
    track = track_of(plate, quads)
    results = (
        replace(each, status=Status.COARSE, confidence=confidence, **details) if status == "c" else each
        for each, status in zip(track, statuses, strict=True)
    )
    return replace(track, results=tuple(results))


@pytest.mark.parametrize(
    ("statuses", "details", "doubtful"),
    [
        ("tccct", {}, []),
        ("tccct", {"off": [2]}, [2]),
        ("tcclcct", {}, [1, 2, 4, 5]),
        ("tcc", {}, [1, 2]),
        ("t" + "c" * 16 + "t", {}, list(range(1, 17))),
        ("tcclcclcct", {"confidence": 0.7}, [4, 5]),
        ("tcc", {"in_view": 0.4}, []),
        ("tcc", {"in_view": 0.4, "confidence": 0.1}, [1, 2]),
        ("tcc", {"filled": True}, []),
    ],
)
def test_a_coarse_frame_needs_something_to_vouch_for_it(plate, statuses, details, doubtful):
    assert doubtful_frames(guessed(plate, statuses, **details)) == doubtful


def test_an_export_hides_a_frame_that_is_far_off_and_lists_both_kinds(plate, run):
    track = guessed(plate, "tccctl", off=[2])
    pin = export_track(track, "nuke").pin
    assert pin.found.tolist() == [True, True, False, True, True, False]
    np.testing.assert_array_equal(pin.quads[2], track.at(1).corners)

    track.save("a.json")
    notes = "Lost: 105\nCoarse and may be far off, so treated as lost: 102\nCoarse, but used: 101, 103\n"
    assert run("export a.json --to nuke --first-frame 100 -o a.nk")[1].endswith(notes)
    assert run("export a.json --to nuke --keep-coarse -o a.nk")[1].endswith("Lost: 5\nCoarse, but used: 1-3\n")
    assert "treated as lost: 2\n" in run("render matte a.json --no-occlusion -o a.mp4")[1]
    assert run("render matte a.json --no-occlusion --keep-coarse -o a.mp4")[1].endswith("Coarse, but used: 1-3\n")


def test_a_render_leaves_that_frame_bare_but_the_overlay_shows_it(plate, tmp_path):
    track, insert = guessed(plate, "tccct", off=[2]), {"image": blob_insert(tmp_path), "occlusion": False}
    with open_render(track, "insert", **insert) as render:
        assert [render.frame(frame).any() for frame in range(5)] == [True, True, False, True, True]
    with open_render(track, "insert", keep_coarse=True, **insert) as render:
        assert render.frame(2).any()
    with open_render(track, "overlay") as render:
        assert render.track.at(2).status is Status.COARSE


def test_an_insert_slides_out_of_the_picture(plate):
    track = track_of(plate, [QUAD + np.array([shift, 0]) for shift in (0, 150, 400, 20_000)])
    with open_render(track, "matte", occlusion=False, shutter=0) as render:
        areas = np.array([render.frame(frame).sum() for frame in range(4)])
    assert 0 < track.at(1).in_view < 1
    np.testing.assert_allclose(areas / areas[0], [result.in_view for result in track], atol=0.01)


def test_a_quad_carried_far_outside_does_not_change_the_unwarped_size(plate):
    sizes = []
    for quads in ([QUAD], [QUAD, QUAD * (30, 10) + 1000]):
        with open_render(track_of(plate, quads), "unwarp") as render:
            sizes.append(render.size)
    assert sizes[0] == sizes[1]


def test_planes_of_different_names_get_different_nodes():
    names = ["画面", "看板", "a b", "a-b", "a_b", "x" * 70, "x" * 71]
    nodes = [identifier(name) for name in names]
    assert len(set(nodes)) == len(names) and nodes[4] == "planetrack_a_b"
    assert all(node.isascii() and node.isidentifier() and len(node) < 64 for node in nodes)


def test_a_command_is_quoted_for_the_windows_prompt():
    words = ["ffmpeg", r"C:\shots\a.mov", "C:\\my shots\\", "R&D's.%04d.exr", 'say "a"', "%PATH%", "1,2"]
    quoted = r'''ffmpeg C:\shots\a.mov "C:\my shots\\" "R&D's.%04d.exr" "say ""a""" ""^%"PATH"^%"" "1,2"'''
    assert command_line(words, windows=True) == quoted
