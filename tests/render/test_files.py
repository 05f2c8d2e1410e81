"""What the written files keep of the footage."""

from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from known_tracks import QUAD, SIZE, black, sequence, track_of
from media import encode, write_images
from planetrack import Footage, FootageError, OutputError, render_track
from planetrack.cli import main
from planetrack.geometry.quad import quad_mask

OUTSIDE = cv2.dilate(quad_mask(QUAD, SIZE).view(np.uint8), np.ones((9, 9))) == 0
GREEN = (20, 191, 40)


@pytest.fixture
def insert(tmp_path):
    image = write_images(tmp_path / "art", {"a.png": np.full((32, 32, 3), GREEN, np.uint8)}) / "a.png"
    return lambda track, name, **more: render_track(
        track, "insert", tmp_path / name, image=image, occlusion=False, match=False, **more
    )


def read(path):
    with Footage(path, precise=True) as footage:
        return footage, list(footage)


def write_exr(path, image, kind):
    with av.open(path, "w") as container:
        stream = container.add_stream("exr", options={"format": kind}, width=SIZE[0], height=SIZE[1])
        stream.codec_context.pix_fmt = "gbrpf32le"
        container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="gbrpf32le")) + stream.encode(None))


def beep_time(path):
    """When the sound starts, counted from the first picture."""
    with av.open(path) as container:
        start = container.streams.video[0].start_time * container.streams.video[0].time_base
        for samples in container.decode(audio=0):
            loud = np.abs(av.AudioResampler("flt", "mono").resample(samples)[0].to_ndarray()[0]) > 0.2
            if loud.any():
                return samples.time + loud.argmax() / samples.sample_rate - float(start)
    return None


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize(("dtype", "channels"), [(np.uint8, 3), (np.uint16, 3), (np.uint8, 4), (np.uint16, 4)])
def test_a_lossless_sequence_keeps_numbers_depth_and_the_pixels_outside(tmp_path, insert, suffix, dtype, channels):
    top = np.iinfo(dtype).max
    plate = np.random.default_rng(0).integers(0, top, (*SIZE[::-1], channels), dtype)
    insert(track_of(sequence(tmp_path / "plate", [plate] * 2), [QUAD, None]), f"out/a_%05d{suffix}")

    assert sorted(file.name for file in (tmp_path / "out").iterdir()) == [f"a_0100{n}{suffix}" for n in (1, 2)]
    shown, lost = (picture.image for picture in read(tmp_path / "out")[1])
    assert shown.dtype == dtype and np.array_equal(shown[OUTSIDE], plate[OUTSIDE]) and np.array_equal(lost, plate)
    np.testing.assert_allclose(shown[100, 150], np.array([*GREEN, 255][:channels]) * (top // 255), atol=top / 10_000)


@pytest.mark.parametrize("kind", ["half", "float"])
def test_exr_keeps_every_value_outside_and_gets_a_linear_insert(tmp_path, insert, kind):
    plate = np.random.default_rng(0).uniform(-1, 500, (*SIZE[::-1], 3)).astype(np.float32)
    plate[0, :2] = [[np.nan], [np.inf]]
    (tmp_path / "plate").mkdir()
    write_exr(tmp_path / "plate/a.1001.exr", plate, kind)

    footage, [result] = read(insert(track_of(tmp_path / "plate", [QUAD]), "out.####.exr"))

    source, [original] = read(tmp_path / "plate")
    assert footage.encoding.bit_depth == source.encoding.bit_depth
    np.testing.assert_array_equal(result.image[OUTSIDE], original.image[OUTSIDE])
    np.testing.assert_allclose(result.image[100, 150], (0.007, 0.521, 0.0212), atol=1e-3)


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "h264"), ("a.mkv", "h264"), ("a.mov", "prores")])
@pytest.mark.parametrize(
    ("layout", "tags"), [("yuv420p", (6, 1, 5, 6)), ("yuv420p", (1, 2, 1, 13)), ("yuv420p10le", (9, 1, 9, 16))]
)
def test_a_movie_keeps_timing_depth_tags_and_colours(tmp_path, insert, name, codec, layout, tags):
    def tag(stream):
        context = stream.codec_context
        context.colorspace, context.color_range, context.color_primaries, context.color_trc = tags

    images, rate = [np.full((*SIZE[::-1], 3), (170, 90, 70), np.uint8)] * 4, Fraction(30000, 1001)
    plate = encode(tmp_path / "plate.mp4", images, pixel_format=layout, rate=rate, ticks=[0, 1, 2, 7], configure=tag)

    (footage, results), (source, originals) = read(insert(track_of(plate, [QUAD] * 4), name)), read(plate)

    new, old = footage.encoding, source.encoding
    assert (new.codec, new.bit_depth) == (codec, 10 if codec == "prores" else old.bit_depth)
    assert (new.colorspace, new.color_primaries, new.color_trc) == (old.colorspace, old.color_primaries, old.color_trc)
    assert [result.time for result in results] == pytest.approx([picture.time for picture in originals], abs=1e-3)
    after, before = (image / np.iinfo(image.dtype).max for image in (results[0].image, originals[0].image))
    np.testing.assert_allclose(after[10, 10], before[10, 10], atol=0.008 if old.bit_depth == 8 else 0.003)
    # In PQ, white is 58% of the signal and sRGB's green lies well inside BT.2020's.
    np.testing.assert_allclose(
        after[100, 150], (0.41, 0.506, 0.326) if tags[3] == 16 else np.divide(GREEN, 255), atol=0.01
    )


@pytest.mark.parametrize("name", ["a.mp4", "a.mov", "a.mkv"])
@pytest.mark.parametrize(
    ("source", "codec", "first"),
    [
        ("in.mp4", "aac", 0),
        ("in.mov", "pcm_s16le", 0),
        ("in.ts", "mp2", 10),
        ("in.m2ts", "pcm_bluray", 0),
        ("in.mov", "pcm_f32be", 0),
    ],
)
def test_the_sound_stays_in_step(tmp_path, insert, source, codec, first, name):
    with av.open(tmp_path / source, "w") as container:
        video = container.add_stream("libx264", 25, width=SIZE[0], height=SIZE[1])
        audio = container.add_stream(codec, 48_000, layout="mono")
        for image in black(25):
            container.mux(video.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
        times = np.arange(48_000, dtype=np.float32)[None] / 48_000
        samples = av.AudioFrame.from_ndarray(0.8 * np.sin(6000 * times) * (times > 0.6), format="fltp", layout="mono")
        samples.sample_rate, samples.pts = 48_000, 0
        container.mux(video.encode(None) + audio.encode(samples) + audio.encode(None))

    result = insert(track_of(tmp_path / source, [QUAD] * (25 - first), first=first), name)

    assert beep_time(result) == pytest.approx(beep_time(tmp_path / source) - first / 25, abs=0.003)


@pytest.mark.parametrize("name", ["a.mp4", "a.mov", "a.mkv"])
def test_amr_sound_is_converted(tmp_path, insert, name):
    # There is no encoder for it at hand, but any bits after a frame's header are 20 ms of some sound.
    (tmp_path / "a.amr").write_bytes(b"#!AMR\n" + (b"\x3c" + bytes(range(31))) * 25)
    with av.open(tmp_path / "in.3gp", "w") as container, av.open(tmp_path / "a.amr") as sound:
        video = container.add_stream("libx264", 25, width=SIZE[0], height=SIZE[1])
        audio = container.add_stream_from_template(sound.streams.audio[0], opaque=True)
        for image in black(12):
            container.mux(video.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
        container.mux(video.encode(None))
        for packet in filter(lambda packet: packet.size, sound.demux()):
            packet.stream = audio
            container.mux(packet)

    with av.open(insert(track_of(tmp_path / "in.3gp", [QUAD] * 12), name)) as result:
        assert result.streams.audio[0].codec_context.name == "aac"
        assert sum(each.samples for each in result.decode(audio=0)) / 48_000 == pytest.approx(0.5, abs=0.05)


def test_ffmpegs_dpx_is_not_taken_for_linear_light(tmp_path):
    (tmp_path / "plate").mkdir()
    encode(tmp_path / "plate/a.%04d.dpx", black(1), codec="dpx", pixel_format="gbrp10le")
    grey = write_images(tmp_path / "art", {"a.png": np.full((32, 32, 3), 128, np.uint8)}) / "a.png"
    written = render_track(
        track_of(tmp_path / "plate", [QUAD]), "insert", tmp_path / "a.png", image=grey, occlusion=False, match=False
    )
    np.testing.assert_allclose(read(written)[1][0].image[100, 150] / 257, 128, atol=0.5)


@pytest.mark.parametrize("name", ["a.mp4", "a.png"])
def test_raising_from_progress_cancels_and_leaves_nothing(tmp_path, insert, name):
    def cancel(result):
        if result.frame == 1003:
            raise KeyboardInterrupt

    track = track_of(sequence(tmp_path / "plate", black(9)), [QUAD] * 9)
    with pytest.raises(KeyboardInterrupt):
        insert(track, name, progress=cancel)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["art", "plate"]


def test_no_input_is_replaced_and_changed_footage_is_refused(tmp_path, insert):
    track = track_of(sequence(tmp_path / "plate", black(2)), [QUAD] * 2)
    with pytest.raises(OutputError, match="part of the footage"):
        insert(track, "plate/shot.png")
    (tmp_path / "plate/shot.1002.png").unlink()
    with pytest.raises(FootageError, match="no longer the footage"):
        insert(track, "a.mp4")


@pytest.mark.parametrize(
    ("line", "written"),
    [
        ("insert --image plate/shot.1001.png --no-occlusion -o a.mov", "a.mov"),
        ("remove --range 1002- -o a.dpx", "a.1003.dpx"),
        ("blur -o a.mp4", "a.mp4"),
        ("stabilize --smooth 5 -o a.mp4", "a.mp4"),
        ("stabilize --hold 1003 -o a.mp4", "a.mp4"),
        ("unwarp --size 64x32 -o a.####.tiff", "a.1003.tiff"),
        ("matte -o a.png", "a.1003.png"),
        ("matte --no-occlusion -o a.exr", "a.1003.exr"),
        ("matte --no-occlusion -o a.mp4", "a.mp4"),
        ("stmap --warp unwarp -o a.exr", "a.1003.exr"),
        ("overlay -o a.exr", "a.1003.exr"),
        ("plot -o a.png", "a.png"),
    ],
)
def test_each_kind_renders_from_the_command_line(tmp_path, monkeypatch, capsys, line, written):
    monkeypatch.chdir(tmp_path)
    track_of(sequence(tmp_path / "plate", [black(1)[0] + 99] * 3), [QUAD, None, QUAD]).save("a.json")
    assert main(["render", *line.split(), "a.json"]) == 0 and "Lost: 1002" in capsys.readouterr().out
    with Footage(written, still=written.count(".") == 2 or "plot" in line) as footage:
        assert footage.frame(0).image.any()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("insert --image none.png -o a.mp4", "cannot read none.png"),
        ("stmap -o a.png", "must end in .exr"),
        ("stabilize --hold 1002 -o a.mp4", "lost in frame 1002"),
        ("matte --shutter 180 -o a.mp4", "from 0 to 1"),
        ("matte --range 5-9 -o a.mp4", "there is no frame 5"),
        ("matte --shape logo -o a.mp4", "has no shape 'logo'"),
        ("matte --surface green -o a.mp4", "is not green"),
        ("insert --image plate --alone -o a.mp4", "has no alpha"),
        ("unwarp --size 9000x10 -o a.mp4", "each side must be"),
        ("overlay -o no/such/a.png", "cannot make the folder"),
    ],
)
def test_bad_requests_get_a_message(tmp_path, monkeypatch, capsys, line, message):
    monkeypatch.chdir(tmp_path)
    track_of(sequence(tmp_path / "plate", black(2)), [QUAD, None]).save("a.json")
    assert main(["render", *line.split(), "a.json"]) == 1 and message in capsys.readouterr().err
