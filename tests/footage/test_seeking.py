"""Ranges, backward passes and single frames must be the very pictures that a plain reading gives."""

import threading
from contextlib import suppress

import av
import numpy as np
import pytest

from field_pictures import write_field_pictures
from media import cut_short, encode, numbered_image, write_images
from planetrack import Footage, FootageError, InputError
from planetrack.footage import movie, spill

COUNT = 40
TEXTURE = np.kron(np.random.default_rng(0).integers(0, 256, (16, 64, 3), np.uint8), np.ones((4, 4, 1), np.uint8))
IMAGES = [np.ascontiguousarray(TEXTURE[:, 2 * i : 2 * i + 96]) for i in range(COUNT)]
GROUPS = "keyint=12:min-keyint=12:scenecut=0:bframes=3:b-adapt=0"
CLOSED = {"options": {"x264-params": GROUPS}}
OPEN = {"options": {"x264-params": f"{GROUPS}:open-gop=1"}}
MOVIES = {
    "closed.mp4": CLOSED,
    "open.mp4": OPEN,
    "open.mkv": OPEN,
    "open.ts": OPEN,
    "raw.h264": OPEN,
    "b-frames.avi": CLOSED,
    "fragments.mp4": CLOSED | {"container_options": {"movflags": "frag_keyframe+empty_moov"}},
    "trimmed.mp4": OPEN | {"ticks": range(-5, COUNT - 5)},
    "varying.mp4": CLOSED | {"ticks": [i + 3 * (i // 7) ** 2 for i in range(COUNT)]},
    "interlaced.ts": {"options": {"x264-params": f"{GROUPS}:interlaced=1"}},
    "hevc.mov": {"codec": "libx265", "options": {"x265-params": f"{GROUPS}:open-gop=1:log-level=none"}},
    "prores.mov": {"codec": "prores_ks", "pixel_format": "yuv422p10le"},
    "trimmed-prores.mov": {"codec": "prores_aw", "pixel_format": "yuv422p10le", "ticks": range(-5, COUNT - 5)},
    "late-prores.mov": {"codec": "prores_aw", "pixel_format": "yuv422p10le", "ticks": range(7, 3 * COUNT + 7, 3)},
    "mpeg2.mpg": {"codec": "mpeg2video", "options": {"bf": "2", "g": "9"}},
    "mpeg4.avi": {"codec": "mpeg4", "options": {"bf": "2", "g": "9"}},
    "vp9.webm": {"codec": "libvpx-vp9", "options": {"g": "16", "cpu-used": "8"}},
}


def assert_same(pictures, expected):
    pictures = list(pictures)
    assert [(p.frame, p.time) for p in pictures] == [(p.frame, p.time) for p in expected]
    for picture, wanted in zip(pictures, expected, strict=True):
        np.testing.assert_array_equal(picture.image, wanted.image, f"frame {picture.frame}")


def assert_every_way_agrees(path):
    with Footage(path) as footage:
        whole = []
        with suppress(FootageError):
            whole.extend(footage)
        first, last = whole[0].frame, whole[-1].frame
        assert footage.last_frame == last
        assert_same(footage.frames(backwards=True), whole[::-1])
        assert_same(footage.frames(first + 3, last - 2, backwards=True), whole[3:-2][::-1])
        for start in range(len(whole) - 2):
            assert_same(footage.frames(first + start, first + start + 2), whole[start : start + 3])
        order = [*np.random.default_rng(1).permutation(len(whole)), *range(len(whole))[::-1], *range(len(whole))]
        assert_same((footage.frame(first + int(i)) for i in order), [whole[i] for i in order])
    return whole


@pytest.fixture(autouse=True)
def little_memory(monkeypatch):
    monkeypatch.setattr(movie, "HELD_FRAMES", (2, 5))


@pytest.mark.parametrize("name", MOVIES)
def test_a_movie_is_frame_exact_in_any_order(tmp_path, name):
    path = encode(tmp_path / name, IMAGES, **MOVIES[name])
    whole = assert_every_way_agrees(path)
    assert len(whole) == COUNT - 5 * name.startswith("trimmed")
    assert (np.diff([picture.time for picture in whole]) > 0).all()
    with Footage(path) as footage:
        assert footage.times().tolist() == [picture.time for picture in whole]
        assert footage.damage() is None


def test_fields_that_are_stored_as_two_packets(tmp_path):
    path = write_field_pictures(tmp_path / "a.h264", [image[..., 0] for image in IMAGES[:14]])
    with av.open(path) as container:
        assert sum(packet.size > 0 for packet in container.demux()) == 28
    assert len(assert_every_way_agrees(path)) == 14


@pytest.mark.parametrize("room", [0, 100_000])
def test_going_backwards_with_little_or_no_disk(tmp_path, monkeypatch, room):
    monkeypatch.setattr(spill, "MAX_BYTES", room)
    assert len(assert_every_way_agrees(encode(tmp_path / "a.mp4", IMAGES, **OPEN))) == COUNT


def test_a_recording_that_starts_inside_a_group_of_pictures(tmp_path):
    with av.open(encode(tmp_path / "a.ts", IMAGES, **OPEN)) as container:
        start = [packet.pos for packet in container.demux(video=0)][4]
    (tmp_path / "b.ts").write_bytes((tmp_path / "a.ts").read_bytes()[start:])
    assert len(assert_every_way_agrees(tmp_path / "b.ts")) == COUNT - 12


def test_joined_recordings_whose_clock_starts_again(tmp_path):
    parts = [encode(tmp_path / f"{i}.ts", IMAGES[i : i + 20], **CLOSED).read_bytes() for i in (0, 20)]
    (tmp_path / "joined.ts").write_bytes(b"".join(parts))
    assert len(assert_every_way_agrees(tmp_path / "joined.ts")) == COUNT


@pytest.mark.parametrize(("name", "options"), [("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.ts", {})])
def test_the_good_part_of_a_truncated_movie(tmp_path, name, options):
    path = cut_short(encode(tmp_path / name, IMAGES, container_options=options, **CLOSED), 0.77)
    whole = assert_every_way_agrees(path)
    with Footage(path) as footage:
        with pytest.raises(FootageError, match=f"breaks at frame {len(whole)}: the file is cut short"):
            list(footage.frames(5))
        with pytest.raises(InputError, match=f"to {len(whole) - 1}, where the file is cut short"):
            footage.frame(COUNT - 1)


def test_a_sequence_in_any_order(tmp_path):
    images = {f"a.{1001 + i}.png": numbered_image(i) for i in range(12) if i != 4}
    assert len(assert_every_way_agrees(write_images(tmp_path, images))) == 12


def test_numbers_outside_the_footage(tmp_path):
    with Footage(encode(tmp_path / "a.mp4", IMAGES[:6])) as footage:
        assert [picture.frame for picture in footage.frames(4, 99)] == [4, 5]
        assert [picture.frame for picture in footage.frames(4, 99, backwards=True)] == [5, 4]
        for ask in (lambda: footage.frame(6), lambda: footage.frames(-1), lambda: footage.frames(6, 9)):
            with pytest.raises(InputError, match="runs from 0 to 5"):
                ask()
        with pytest.raises(InputError, match="earlier one first"):
            footage.frames(3, 2)


def test_passes_run_side_by_side_and_end_with_the_footage(tmp_path):
    before = set(threading.enumerate())
    with Footage(encode(tmp_path / "a.mp4", IMAGES * 3, **CLOSED)) as footage:
        up, down = footage.frames(60), footage.frames(0, 60, backwards=True)
        assert [(next(up).frame, next(down).frame) for _ in range(3)] == [(60, 60), (61, 59), (62, 58)]
    assert set(threading.enumerate()) <= before
