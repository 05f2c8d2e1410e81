import socket
import threading
import time
import traceback
from pathlib import Path
from threading import current_thread, main_thread

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chores import until
from media import number_of, numbered_image, write_images
from planetrack import Footage, FootageError, LiveFootage
from planetrack.cli import main
from planetrack.footage import feeds
from planetrack.footage.address import is_live, public_name
from streams import MULTIPART, RATE, jpeg_parts, rtp_chunks, serve, transport_chunks

IMAGES = [numbered_image(number) for number in range(30)]
QUAD = "10,10,80,10,80,50,10,50"


@pytest.mark.parametrize("settings", [None, "keyint=10:bframes=0", "keyint=10:bframes=2:b-adapt=0"])
def test_frames_keep_their_numbers_and_times_to_the_end_of_a_stream(tmp_path, settings):
    chunks = transport_chunks(tmp_path, IMAGES, settings) if settings else jpeg_parts(IMAGES)
    with (
        serve(chunks, header=b"" if settings else MULTIPART) as served,
        LiveFootage(f"{'tcp' if settings else 'http'}://127.0.0.1:{served.port}") as source,
    ):
        captures = list(source)

    frames = [capture.frame for capture in captures]
    assert frames == [number_of(capture) for capture in captures] == sorted(set(frames))
    assert (frames[0], frames[-1], len(frames) + sum(capture.dropped for capture in captures)) == (0, 29, 30)
    assert all(served.sent[max(0, capture.frame - 2)] <= capture.captured <= time.time() for capture in captures)
    own_clock = np.divide(frames, RATE) if settings else [each.captured - captures[0].captured for each in captures]
    # Without a clock of its own, a frame is stamped by two of ours, and the thread may be held up between them.
    assert [capture.time for capture in captures] == pytest.approx(own_clock, abs=0.001 if settings else 0.5)


def test_an_rtsp_camera(tmp_path):
    with (
        serve(rtp_chunks(tmp_path, IMAGES), rtsp=True) as served,
        LiveFootage(f"rtsp://127.0.0.1:{served.port}/main") as source,
    ):
        captures = list(source)
    frames = [capture.frame for capture in captures]
    assert frames == [number_of(capture) for capture in captures] and (frames[0], frames[-1]) == (0, 29)
    times = [capture.time for capture in captures]
    assert np.diff(times[1:]) == pytest.approx(np.diff(frames[1:]) / RATE, abs=0.001)
    assert 0 == times[0] <= times[1] < 5


def test_a_slow_reader_gets_the_first_frame_and_then_the_newest():
    before = set(threading.enumerate())
    with (
        serve(jpeg_parts(IMAGES), header=MULTIPART) as served,
        LiveFootage(f"http://127.0.0.1:{served.port}") as source,
    ):
        until(lambda: all(each.name != "planetrack-live" for each in set(threading.enumerate()) - before))
        assert [(number_of(capture), capture.dropped) for capture in source] == [(0, 0), (29, 28)]


def test_a_slow_decoder_jumps_to_a_keyframe(tmp_path, monkeypatch):
    decoded, arrival = [], feeds.Arrival

    def slowly(frame, *rest):
        decoded.append(frame)
        time.sleep(0.15)
        return arrival(frame, *rest)

    monkeypatch.setattr(feeds, "Arrival", slowly)
    with (
        serve(transport_chunks(tmp_path, IMAGES, "keyint=5:bframes=0")) as served,
        LiveFootage(f"tcp://127.0.0.1:{served.port}") as source,
    ):
        assert all(capture.frame == number_of(capture) for capture in source)
    assert len(decoded) < 20 and decoded[-1] == 29


def test_a_backlog_at_the_start_keeps_the_first_frame(tmp_path, monkeypatch):
    monkeypatch.setattr(feeds, "MAX_BACKLOG_S", 0)
    with (
        serve([b"".join(transport_chunks(tmp_path, IMAGES, "keyint=1"))]) as served,
        LiveFootage(f"tcp://127.0.0.1:{served.port}") as source,
    ):
        captures = [(capture.frame, number_of(capture)) for capture in source]
    assert (captures[0], captures[-1]) == ((0, 0), (29, 29))


def test_a_stream_joined_between_keyframes_starts_at_the_next(tmp_path):
    with (
        serve(transport_chunks(tmp_path, IMAGES)[3:]) as served,
        LiveFootage(f"tcp://127.0.0.1:{served.port}") as source,
    ):
        assert {number_of(capture) - capture.frame for capture in source} == {10}


@pytest.mark.parametrize(("count", "message"), [(0, "cannot read"), (12, "breaks after frame 1[01]")])
def test_a_stall_is_an_error(count, message):
    with (
        serve(jpeg_parts(IMAGES[:count]), header=MULTIPART, hang=True) as served,
        LiveFootage(f"http://127.0.0.1:{served.port}", timeout_s=1, reconnect_s=0) as source,
        pytest.raises(FootageError, match=f"{message}.*no frame came for 1 s"),
    ):
        list(source)


@pytest.mark.parametrize(
    ("chunks", "header", "message"),
    [
        (jpeg_parts([*IMAGES[:9], numbered_image(0, (128, 64))]), MULTIPART, "size changes from 96 x 64 to 128 x 64"),
        ([*jpeg_parts(IMAGES[:9]), b"junk\r\n", *jpeg_parts(IMAGES[:2])], MULTIPART, "breaks after .*Invalid data"),
        ([b"<html>Please log in</html>"], b"HTTP/1.0 200 OK\r\n\r\n", "cannot read"),
        ([], b"HTTP/1.0 404 Not Found\r\n\r\n", "404"),
    ],
    ids=["size", "junk", "page", "missing"],
)
def test_a_bad_stream_is_named(chunks, header, message):
    with (
        serve(chunks, header=header) as served,
        LiveFootage(f"http://127.0.0.1:{served.port}", reconnect_s=0) as source,
        pytest.raises(FootageError, match=message),
    ):
        list(source)


def cut_short(chunks):
    return [*chunks[:10], chunks[10][: len(chunks[10]) * 3 // 4]]


@pytest.mark.parametrize("scheme", ["http", "tcp", "rtsp"])
def test_a_sender_that_dies_in_mid_frame_is_an_error_and_that_frame_is_not_given(tmp_path, scheme):
    noise = np.random.default_rng(0).integers(0, 256, (11, 64, 96, 3), np.uint8)
    chunks = (
        jpeg_parts(noise)
        if scheme == "http"
        else (rtp_chunks if scheme == "rtsp" else transport_chunks)(tmp_path, noise)
    )
    with (
        serve(cut_short(chunks), header=MULTIPART * (scheme == "http"), rtsp=scheme == "rtsp") as served,
        LiveFootage(f"{scheme}://127.0.0.1:{served.port}", reconnect_s=0) as source,
        pytest.raises(FootageError, match="breaks after frame 9: it ends in the middle of a frame"),
    ):
        list(source)


def test_a_stream_that_drops_is_opened_again_and_its_frames_and_times_carry_on(caplog):
    parts = jpeg_parts(IMAGES)
    with (
        serve(cut_short(parts), header=MULTIPART, again=parts[10:]) as served,
        LiveFootage(f"http://ann:s3cret@127.0.0.1:{served.port}") as source,
    ):
        captures = list(source)
    assert [each.frame for each in captures] == [number_of(each) for each in captures] and captures[-1].frame == 29
    assert [each.reconnects for each in captures] == [each.frame >= 10 for each in captures]
    assert (np.diff([each.time for each in captures]) > 0).all()
    assert "after frame 9: it ends in the middle" in caplog.text and "s3cret" not in caplog.text


def test_a_sender_that_closed_is_waited_for_only_if_asked(tmp_path):
    chunks = transport_chunks(tmp_path, IMAGES[:10])
    for reconnect_s, last in ((None, 9), (1, 19)):
        with (
            serve(chunks, again=chunks) as served,
            LiveFootage(f"tcp://127.0.0.1:{served.port}", timeout_s=2, reconnect_s=reconnect_s) as source,
        ):
            captures = list(source)
        assert captures[-1].frame == last and (np.diff([each.time for each in captures]) > 0).all()


def test_a_stream_that_does_not_come_back_is_an_error():
    with (
        serve(jpeg_parts(IMAGES[:5]), header=MULTIPART, hang=True) as served,
        LiveFootage(f"http://127.0.0.1:{served.port}", timeout_s=1, reconnect_s=0.1) as source,
        pytest.raises(FootageError, match=r"after frame 4: no frame came for 1 s, and it did not come back in 0\.1 s"),
    ):
        list(source)


@pytest.mark.parametrize("ending", [b"--frame\r\n", b"--frame--\r\n"], ids=["ffmpeg", "mime"])
@pytest.mark.parametrize("scheme", ["http", "tcp"])
def test_multipart_jpeg_may_end_with_a_boundary(scheme, ending):
    chunks, header = [*jpeg_parts(IMAGES[:9]), ending], b""
    if scheme == "http":  # In chunks, as FFmpeg serves it.
        chunks = [b"%x\r\n%b\r\n" % (len(chunk), chunk) for chunk in (*chunks, b"")]
        header = MULTIPART.replace(b"1.0 200 OK", b"1.1 200 OK\r\nTransfer-Encoding: chunked")
    with serve(chunks, header=header) as served, LiveFootage(f"{scheme}://127.0.0.1:{served.port}") as source:
        assert number_of(list(source)[-1]) == 8


def test_a_recording_on_a_web_server_is_not_taken_for_live(poster_movie):
    data = poster_movie.read_bytes()
    with (
        serve([data], header=b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n" % len(data)) as served,
        LiveFootage(f"http://127.0.0.1:{served.port}/a.mp4") as source,
        pytest.raises(FootageError, match="download it"),
    ):
        next(source)


def test_a_password_is_used_and_never_shown(capfd):
    with serve(jpeg_parts(IMAGES), header=MULTIPART, login="ann:right") as served:
        url = f"http://ann:s3cret@127.0.0.1:{served.port}/s3cret?key=s3cret"
        with (
            pytest.raises(FootageError, match=f"http://127.0.0.1:{served.port}: .*401") as live,
            LiveFootage(url) as it,
        ):
            next(it)
        with pytest.raises(FootageError, match="is a stream") as as_file:
            Footage(url)
        assert main(["track", url, "--quad", QUAD]) == main(["info", url]) == 1
        assert main(["track", url, "--quad", QUAD, "-o", "a.json"]) == 1
        with pytest.raises(SystemExit):
            main(["track", "shot.mp4", url])
        assert main(["info", url.replace("s3cret", "right", 1)]) == 0

    shown = "".join([*capfd.readouterr(), *traceback.format_exception(live.value), str(as_file.value)])
    assert "96 x 64" in shown
    assert "s3cret" not in shown and "ann:" not in shown


@given(st.text("ab1@:/?#% ", max_size=8), st.text("ab1@:/?#% ", max_size=8))
def test_no_password_gets_into_a_name(before, after):
    for url in (f"rtsp://ann:Z{before}Z@camera:554/{after}", f"rtsp://camera:554/Z{before}Z?p={after}Z"):
        assert public_name(url) in ("rtsp://camera:554", "rtsp://...")


def test_nothing_listening_is_an_error():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(FootageError, match="refused"), LiveFootage(url) as source:
            next(source)


@pytest.mark.parametrize("scheme", [*feeds.SCHEMES, "srt"])
def test_pyav_has_each_protocol_that_we_name_or_the_error_says_so(scheme):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"{scheme}://127.0.0.1:{unused.getsockname()[1]}/a"
        with pytest.raises(FootageError) as raised, LiveFootage(url, timeout_s=0.5) as source:
            next(source)
    assert "not found" not in str(raised.value)
    assert "lacks that protocol" not in str(raised.value) or scheme == "srt"


def test_files_are_not_taken_for_cameras(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("1").mkdir()
    assert all(map(is_live, [0, 1, "0", "/dev/video99", "RTSP://camera/a"]))
    assert not any(map(is_live, ["1", "0010", "1001", "take:1.mp4", "C:/shot.mp4"]))


def test_a_camera_is_read_as_rgb_until_it_is_unplugged(tmp_path, monkeypatch):
    """OpenCV's reader stands in for the device, on a sequence of images."""
    colours = {f"{number}.png": np.full((64, 96, 3), (200, 100, number), np.uint8) for number in range(5)}
    pattern, opened, capture = str(write_images(tmp_path, colours) / "%d.png"), [], cv2.VideoCapture
    monkeypatch.setattr(cv2, "VideoCapture", lambda index: opened.append((index, current_thread())) or capture(pattern))
    monkeypatch.setattr(feeds, "CAMERA_SETTLE_S", 0)
    captures = []
    with pytest.raises(FootageError, match="camera 3 breaks after frame 4"), LiveFootage("3", reconnect_s=0) as source:
        captures.extend(source)
    assert opened == [(3, main_thread())]  # Only there can macOS ask for permission.
    assert all(each.image[0, 0].tolist() == [200, 100, each.frame] for each in captures)

    with LiveFootage(3) as source:  # It is plugged in again.
        assert next(each for each in source if each.reconnects).frame >= 5

    monkeypatch.setattr(cv2, "VideoCapture", lambda index: capture())
    with pytest.raises(FootageError, match="camera 3: there is no such camera"), LiveFootage(3) as source:
        next(source)
