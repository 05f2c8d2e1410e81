import threading
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from av.stream import Disposition

from media import cut_short, encode, number_of, numbered_image, read_all
from planetrack import Footage, FootageError
from planetrack.footage.ahead import ReadAhead

IMAGES = [numbered_image(number) for number in range(30)]


@pytest.mark.parametrize(
    ("name", "codec", "pixel_format"),
    [
        ("a.mp4", "libx264", "yuv420p"),
        ("a.mkv", "libx264", "yuv420p10le"),
        ("a.ts", "libx264", "yuv420p"),
        ("a.m2ts", "libx264", "yuv420p"),
        ("a.h264", "libx264", "yuv420p"),
        ("a.mov", "prores_ks", "yuv422p10le"),
        ("a.avi", "mjpeg", "yuvj420p"),
        ("a.webm", "libvpx", "yuv420p"),
        ("grey.mkv", "ffv1", "gray16le"),
    ],
)
def test_every_frame_comes_in_order_with_its_time(tmp_path, name, codec, pixel_format):
    pictures = read_all(encode(tmp_path / name, IMAGES[:10], codec=codec, pixel_format=pixel_format))

    assert [picture.frame for picture in pictures] == [number_of(picture) for picture in pictures] == list(range(10))
    assert [picture.time for picture in pictures] == pytest.approx(np.arange(10) / 25, abs=1e-3)
    assert all(picture.image.shape == (64, 96, 3) and picture.image.flags.c_contiguous for picture in pictures)


def test_a_varying_frame_rate_keeps_its_timestamps(tmp_path):
    ticks = [0, 1, 2, 9, 10, 30]
    pictures = read_all(encode(tmp_path / "a.mp4", IMAGES[:6], ticks=ticks))
    assert [(picture.frame, round(picture.time * 25)) for picture in pictures] == list(enumerate(ticks))


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4"])
def test_audio_that_outlasts_the_picture_neither_adds_frames_nor_looks_like_a_break(tmp_path, name):
    assert len(read_all(encode(tmp_path / name, IMAGES[:10], audio_s=2))) == 10


def test_a_trimmed_movie_gives_the_frames_that_a_player_shows(tmp_path):
    pictures = read_all(encode(tmp_path / "a.mp4", IMAGES[:12], ticks=range(-4, 8)))
    assert [(picture.frame, number_of(picture)) for picture in pictures] == list(enumerate(range(4, 12)))


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", [0, 1, 2, 3])
def test_phone_footage_comes_upright(tmp_path, turns, mirrored):
    def configure(stream):
        stream.set_display_rotation(90 * turns, hflip=mirrored)
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    path = encode(tmp_path / "a.mov", IMAGES[:2], codec="png", pixel_format="rgb24", configure=configure)
    expected = np.rot90(IMAGES[1], turns)[:, :: -1 if mirrored else 1]

    with Footage(path) as footage:
        np.testing.assert_array_equal(list(footage)[1].image, expected)
        assert footage.info.size == expected.shape[1::-1]
        assert footage.info.pixel_aspect == (Fraction(1, 2) if turns % 2 else 2)


@pytest.mark.parametrize(("size", "matrix"), [((1280, 720), "ITU709"), ((640, 480), "ITU601")])
def test_untagged_colour_is_read_as_players_read_it(tmp_path, size, matrix):
    green = np.full((*size[::-1], 3), (20, 191, 40), np.uint8)
    [picture] = read_all(encode(tmp_path / "a.y4m", [green], codec="rawvideo", matrix=matrix))
    np.testing.assert_allclose(picture.image[100, 100], green[0, 0], atol=3)


@pytest.mark.parametrize("size", [(160, 120), (161, 121)])
def test_colour_conversion_does_not_move_the_picture(tmp_path, size):
    y, x = np.mgrid[: size[1], : size[0]]
    spot = 40 + 200 * np.exp(-((x - 130.3) ** 2 + (y - 95.6) ** 2) / 30)
    [picture] = read_all(encode(tmp_path / "a.mkv", [np.dstack([spot] * 3).round().astype(np.uint8)], codec="ffv1"))

    weight = np.maximum(picture.image[..., 1] - 50.0, 0)
    assert (np.average(x, weights=weight), np.average(y, weights=weight)) == pytest.approx((130.3, 95.6), abs=0.02)


@pytest.mark.parametrize("with_video", [True, False])
def test_cover_art_is_not_the_footage(tmp_path, with_video):
    path = tmp_path / "a.mp4"
    with av.open(path, "w") as container:
        cover = container.add_stream("png", width=200, height=200, pix_fmt="rgb24")
        cover.disposition = Disposition.attached_pic
        video = container.add_stream("libx264", 25, width=96, height=64) if with_video else None
        container.mux(cover.encode(av.VideoFrame(200, 200, "rgb24")) + cover.encode(None))
        if video:
            for image in IMAGES[:3]:
                container.mux(video.encode(av.VideoFrame.from_ndarray(image)))
            container.mux(video.encode(None))

    if with_video:
        assert [number_of(picture) for picture in read_all(path)] == [0, 1, 2]
    else:
        with pytest.raises(FootageError, match="no video"):
            Footage(path)


@pytest.mark.parametrize("name", ["take:1.mp4", "plán 日本 50%d.mp4", "-shot.mp4"])
def test_any_name_is_a_file_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    encode(Path(name), IMAGES[:2])
    assert len(read_all(name)) == 2


@pytest.mark.parametrize("share", [0.45, 0.61, 0.81])
@pytest.mark.parametrize(
    ("name", "options"), [("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.avi", {}), ("a.ts", {})]
)
def test_a_truncated_movie_gives_its_good_frames_and_names_the_break(tmp_path, name, options, share):
    path, numbers = cut_short(encode(tmp_path / name, IMAGES, container_options=options), share), []

    with pytest.raises(FootageError) as failure, Footage(path) as footage:
        for picture in footage:
            numbers.append(number_of(picture))

    assert numbers == list(range(len(numbers)))
    assert share * len(IMAGES) - 6 <= len(numbers) <= share * len(IMAGES)
    assert f"breaks at frame {len(numbers)}" in str(failure.value)


def test_a_movie_cut_between_two_frames_is_noticed(tmp_path):
    options = {"movflags": "faststart"}
    path = encode(tmp_path / "a.mov", IMAGES[:9], codec="png", pixel_format="rgb24", container_options=options)
    with av.open(path) as container:
        last_start = max(packet.pos or 0 for packet in container.demux(video=0))
    path.write_bytes(path.read_bytes()[:last_start])
    with pytest.raises(FootageError, match="frame 8: the file is cut short"):
        read_all(path)


def test_a_transport_stream_cut_between_two_cells_warns_of_its_torn_frame(tmp_path, caplog):
    path = encode(tmp_path / "a.ts", IMAGES[:9], options={"bf": "0"})
    path.write_bytes(path.read_bytes()[: -188 * 10])
    assert len(read_all(path)) == 9
    assert "frame 8 is damaged" in caplog.text


def test_a_change_of_size_names_the_frame(tmp_path):
    parts = [encode(tmp_path / "a.h264", IMAGES[:4]), encode(tmp_path / "b.h264", [numbered_image(0, (128, 64))] * 4)]
    (joined := tmp_path / "joined.h264").write_bytes(b"".join(part.read_bytes() for part in parts))
    with pytest.raises(FootageError, match="frame 4: the size changes from 96 x 64 to 128 x 64"):
        read_all(joined)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.mp4", b""),
        ("a.mp4", b"not a movie" * 99),
        ("notes.txt", b"some notes\n" * 999),
        ("a.1.png", b"junk"),
        ("a.1.exr", b"junk"),
        ("a.1.exr", b""),
    ],
)
def test_other_files_are_refused(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(FootageError, match=name):
        Footage(tmp_path / name)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(FootageError, match=r"gone\.mp4: No such file"):
        Footage(tmp_path / "gone.mp4")


@pytest.mark.parametrize("size", [(8200, 16), (64, 8)])
def test_sizes_past_the_limits_are_refused(tmp_path, size):
    with pytest.raises(FootageError, match="from 16 to 8192 px"):
        Footage(encode(tmp_path / "a.mkv", [numbered_image(0, size)], codec="ffv1"))


def test_closing_early_leaves_no_thread(tmp_path):
    before = set(threading.enumerate())
    with Footage(encode(tmp_path / "a.mp4", IMAGES * 3)) as footage:
        next(footage)
    assert set(threading.enumerate()) <= before
    assert list(footage) == []


def test_reading_ahead_is_bounded():
    source = iter(range(1000))
    ahead = ReadAhead(source, depth=3)
    assert [next(ahead), next(ahead)] == [0, 1]
    ahead.close()
    assert next(source) <= 2 + 3


def test_a_motion_photo_is_its_movie_and_not_its_larger_stills(tmp_path):
    with av.open(tmp_path / "a.mp4", "w") as container:
        for images in ([numbered_image(0, (192, 128))] * 2, IMAGES[:10]):
            container.add_stream("libx264", 30, width=images[0].shape[1], height=images[0].shape[0])
        for stream, count in zip(container.streams.video, (2, 10), strict=True):
            for number, image in enumerate(IMAGES[:count]):
                (frame := av.VideoFrame.from_ndarray(image, format="rgb24")).pts = number
                container.mux(stream.encode(frame))
            container.mux(stream.encode(None))
    assert [picture.image.shape for picture in read_all(tmp_path / "a.mp4")] == [IMAGES[0].shape] * 10


def test_uneven_timestamps_do_not_multiply_the_rate(tmp_path):
    ticks = [4 * number + number % 3 // 2 for number in range(10)]
    with Footage(encode(tmp_path / "a.mp4", IMAGES[:10], rate=Fraction(120), ticks=ticks)) as footage:
        assert footage.info.rate == pytest.approx(30, abs=4)
