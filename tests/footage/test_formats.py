"""The same shot in every format that people bring."""

from fractions import Fraction

import av
import cv2
import numpy as np
import OpenEXR
import pytest

import planetrack
from formats import FORMATS, Format, convert
from media import encode, numbered_image, read_all, write_images
from planetrack import Footage, FootageError, InputError, Status
from planetrack.cli import main

IMAGES = [numbered_image(number) for number in range(6)]


@pytest.fixture(scope="module")
def original(poster, poster_movie):
    return [picture.image for picture in read_all(poster_movie)], planetrack.track(poster_movie, poster.quad(0))


def precise(path):
    with Footage(path, precise=True) as footage:
        return next(footage).image, footage.encoding


def write_exr(path, light, precision="half"):
    layout = {2: "grayf32le", 3: "gbrapf32le" if light.shape[-1] == 4 else "gbrpf32le"}[light.ndim]
    encoder = av.CodecContext.create("exr", "w")
    (encoder.height, encoder.width), encoder.pix_fmt, encoder.options = light.shape[:2], layout, {"format": precision}
    [packet] = encoder.encode(av.VideoFrame.from_ndarray(light.astype(np.float32), format=layout))
    path.write_bytes(bytes(packet))
    return path


@pytest.mark.parametrize("name", FORMATS)
def test_a_converted_clip_tracks_like_the_original(tmp_path, poster, original, name):
    images, expected = original
    track = planetrack.track(convert(images, FORMATS[name], tmp_path / "copy"), poster.quad(0))

    first = 0 if FORMATS[name].is_movie else 1001
    assert [(result.frame, result.status) for result in track] == [(first + i, Status.TRACKED) for i in range(6)]
    moved = np.array([result.corners for result in track]) - [result.corners for result in expected]
    is_interlaced = name == "H.264 MPEG-TS"  # So only half of its lines are tracked.
    assert np.sqrt((moved**2).sum(axis=2).mean(axis=1)).max() < (0.6 if is_interlaced else 0.3)


@pytest.mark.parametrize("name", [name for name, form in FORMATS.items() if "bit" in name or "ProRes" in name])
def test_deep_footage_keeps_its_precision_and_its_tags(tmp_path, name):
    form, colour = FORMATS[name], np.full((64, 96, 3), (200, 90, 30), np.uint8)
    image, encoding = precise(convert([colour] * 3, form, tmp_path / "copy"))

    expected = form.grade(colour) if form.grade else colour / 255
    assert image.dtype == np.uint16 and encoding.bit_depth >= 10
    np.testing.assert_allclose(image[..., :3] / 65535, expected, atol=0.006)
    assert image.shape[2] == 3 + encoding.has_alpha == 3 + ("4444" in name)
    assert {tag: getattr(encoding, tag) for tag in form.tags} == form.tags


@pytest.mark.parametrize(("code", "level"), [(64, 0), (940, 65535), (502, 32768)])
def test_ten_bits_are_scaled_by_their_depth(tmp_path, code, level):
    planes = np.full((96, 64), 512, np.uint16)
    planes[:64] = code
    header = b"YUV4MPEG2 W64 H64 F25:1 C420p10\nFRAME\n"
    (tmp_path / "a.y4m").write_bytes(header + planes.astype("<u2").tobytes())

    np.testing.assert_allclose(precise(tmp_path / "a.y4m")[0], level, atol=1)
    np.testing.assert_allclose(read_all(tmp_path / "a.y4m")[0].image, level / 257, atol=2)


def test_pq_is_given_the_contrast_of_ordinary_footage(tmp_path):
    greys = np.dstack([np.kron([[0, 40, 120, 255]], np.ones((64, 32)))] * 3).astype(np.uint8)
    picture, *_ = read_all(convert([greys] * 3, FORMATS["HEVC 10-bit PQ"], tmp_path / "copy"))
    # Paper white leaves room above it for highlights.
    np.testing.assert_allclose(picture.image[32, 16::32, 1], [0, 40, 111, 188], atol=4)


@pytest.mark.parametrize("tags", [{"colorspace": 1, "color_range": 2}, {"colorspace": 6, "color_range": 1}])
def test_tags_and_full_range_are_obeyed(tmp_path, tags):
    green = np.full((720, 64, 3), (20, 191, 40), np.uint8)
    form = Format(".mp4", "libx264", "yuv420p", tags=tags)
    path = convert([green], form, tmp_path / "copy")
    np.testing.assert_allclose(read_all(path)[0].image, green, atol=3)
    np.testing.assert_allclose(precise(path)[0], green, atol=2)


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [3, 4])
def test_lossless_images_come_back_bit_for_bit(tmp_path, suffix, dtype, channels):
    stored = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (33, 47, channels), dtype, endpoint=True)
    image, encoding = precise(write_images(tmp_path, {f"a.1001.{suffix}": stored}))
    np.testing.assert_array_equal(image, stored, strict=True)
    assert encoding.has_alpha == (channels == 4)


def test_a_palette_image_becomes_rgb(tmp_path):
    palette = np.random.default_rng(0).integers(0, 256, (256, 4), np.uint8)
    palette[:, 0] = 255
    encoder = av.CodecContext.create("png", "w")
    encoder.width, encoder.height, encoder.pix_fmt = 96, 64, "pal8"
    [packet] = encoder.encode(av.VideoFrame.from_ndarray((IMAGES[0][..., 0].copy(), palette), format="pal8"))
    (tmp_path / "1.png").write_bytes(bytes(packet))
    for image in (read_all(tmp_path)[0].image, precise(tmp_path)[0]):
        np.testing.assert_array_equal(image, palette[IMAGES[0][..., 0], 1:])


@pytest.mark.parametrize("shape", [(33, 47), (33, 47, 3), (33, 47, 4)])
@pytest.mark.parametrize("precision", ["half", "float"])
def test_exr_values_are_untouched_for_rendering(tmp_path, precision, shape):
    light = np.random.default_rng(0).normal(2, 30, shape).astype(np.float16).astype(np.float32)
    light[0, 0] = np.nan
    image, encoding = precise(write_exr(tmp_path / "a.1001.exr", light, precision))
    np.testing.assert_array_equal(image, np.dstack([light] * 3) if light.ndim == 2 else light, strict=True)
    assert (encoding.is_float, encoding.bit_depth) == (True, 16 if precision == "half" else 32)


@pytest.mark.parametrize("exposure", [0.001, 1, 500])
@pytest.mark.parametrize("precision", ["half", "float"])
def test_exr_has_one_tone_curve_for_the_shot(tmp_path, precision, exposure):
    ramp = np.dstack([np.tile(np.geomspace(0.02, 8, 64), (32, 1))] * 3)
    for number, flash in enumerate([0, 100, 0, 0, 3], 1001):
        light = ramp.copy()
        light[16:] += flash
        light[1, 1] = np.nan, np.inf, -np.inf
        write_exr(tmp_path / f"a.{number}.exr", light * exposure, precision)

    images = [picture.image for picture in read_all(tmp_path)]
    with Footage(tmp_path) as footage:
        images.append(footage.frame(1004).image)

    assert all(np.array_equal(image[:16], images[0][:16]) for image in images)
    assert images[0][1, 1].tolist() == [0, 255, 0]
    levels = images[0][0, :, 0].astype(int)
    assert (np.diff(levels) >= 0).all() and levels[-1] - levels[0] > 100
    assert (np.diff(levels[42:56]) > 0).all()  # Light from 1 to 4 keeps its detail.


def test_a_fade_from_black_does_not_set_the_exposure(tmp_path):
    for number, level in enumerate([1e-4, 0.18, 0.18]):
        write_exr(tmp_path / f"{number}.exr", np.full((32, 32, 3), level))
    assert [picture.image[5, 5, 0] for picture in read_all(tmp_path)] == [0, 118, 118]


@pytest.mark.parametrize("display_start", [(0, 0), (2, 1), (-20, -9)])
def test_exr_is_cropped_and_padded_to_its_display_window(tmp_path, display_start):
    light = np.random.default_rng(0).random((40, 60, 3)).astype(np.float32)
    x, y = display_start
    windows = {"dataWindow": [(-6, -4), (53, 35)], "displayWindow": [(x, y), (x + 47, y + 31)]}
    header = {name: tuple(np.int32(corners)) for name, corners in windows.items()} | {"pixelAspectRatio": 2.0}
    OpenEXR.File(header, {"RGB": light}).write(str(tmp_path / "a.1001.exr"))

    expected = np.pad(light, [(50, 50), (50, 50), (0, 0)])[54 + y : 86 + y, 56 + x : 104 + x]
    with Footage(tmp_path, precise=True) as footage:
        np.testing.assert_array_equal(next(footage).image, expected)
        assert footage.info.pixel_aspect == 2


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        ({"R": 1, "G": 2, "B": 3, "Z": 9, "N.R": 9, "N.G": 9, "N.B": 9}, [1, 2, 3]),
        ({f"View.{layer}.{c}": v for layer, v in [("AO", 9), ("Combined", 2)] for c in "RGBA"}, [2, 2, 2, 2]),
        ({"A": 1}, [1, 1, 1]),
        ({"u": 1, "v": 2}, None),
    ],
)
def test_the_picture_is_chosen_among_an_exrs_layers(tmp_path, levels, expected):
    layers = {name: np.full((32, 32), level, np.float16) for name, level in levels.items()}
    OpenEXR.File({"compression": OpenEXR.PIZ_COMPRESSION}, layers).write(str(tmp_path / "plán 日本.1.exr"))
    if expected:
        assert precise(tmp_path)[0][5, 5].tolist() == expected
    else:
        with pytest.raises(FootageError, match="no R, G and B"):
            Footage(tmp_path)


def test_an_odd_size_is_tracked_whole(tmp_path):
    image = numbered_image(0, (161, 121))
    [picture] = read_all(encode(tmp_path / "a.mp4", [image], pixel_format="yuv444p"))
    assert picture.image.shape == image.shape
    grey = [cv2.cvtColor(each, cv2.COLOR_RGB2GRAY)[-1].astype(float) for each in (picture.image, image)]
    assert np.abs(grey[0] - grey[1]).mean() < 12


def test_black_frames_and_flashes_are_lost_and_the_plane_found_again(tmp_path, poster, original):
    images = list(original[0])
    images[2:4] = np.zeros_like(images[0]), np.full_like(images[0], 255)
    track = planetrack.track(convert(images, FORMATS["PNG"], tmp_path / "copy"), poster.quad(0))
    assert track.lost_ranges == [(1003, 1004)]
    np.testing.assert_allclose(track.results[-1].corners, poster.quad(5), atol=1)
    with pytest.raises(InputError, match="blank"):
        planetrack.track(convert(images[2:], FORMATS["PNG"], tmp_path / "black"), poster.quad(0))


def test_the_pixel_aspect_may_be_overridden(tmp_path):
    path = convert(IMAGES, FORMATS["H.264 anamorphic"], tmp_path / "copy")
    for override, expected in [(None, 2), (4 / 3, Fraction(4, 3))]:
        with Footage(path, pixel_aspect=override) as footage:
            assert (footage.info.pixel_aspect, footage.info.size) == (expected, (96, 64))
    for bad in (0, -1, float("nan"), 1920):
        with pytest.raises(InputError, match="pixel aspect"):
            Footage(path, pixel_aspect=bad)


def test_the_pixel_aspect_given_to_track_reaches_the_track_file(poster, workdir):
    quad = ",".join(map(str, poster.quad(0).flat))
    assert main(["track", "shot.mp4", "--quad", quad, "--pixel-aspect", "1.5", "-o", "a.json", "--no-resume"]) == 0
    assert planetrack.load_tracks("a.json")[0].footage.pixel_aspect == Fraction(3, 2)


@pytest.mark.parametrize("name", ["H.264", "H.264 phone", "H.264 MPEG-TS"])
def test_only_a_varying_rate_is_warned_of_and_once(tmp_path, caplog, name):
    assert len(read_all(convert(IMAGES * 3, FORMATS[name], tmp_path / "copy"))) == 18
    assert len(caplog.records) == caplog.text.count("frame rate varies") == (name == "H.264 phone")


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("H.264", ["0-5 (6)", "96 x 64", "30 frames/s", "h264, 8-bit", "matrix BT709"]),
        ("H.264 phone", ["96 x 64", "turned 90 degrees clockwise", "variable"]),
        ("H.264 anamorphic", ["2 (shown as 192 x 64)"]),
        ("H.264 MPEG-TS", ["interlaced"]),
        ("HEVC 10-bit PQ", ["hevc, 10-bit", "PQ (HDR)", "primaries BT2020"]),
        ("ProRes 4444", ["with alpha"]),
        ("EXR half", ["1001-1006 (6)", "exr, 16-bit float", "linear"]),
    ],
)
def test_info_says_what_was_understood(tmp_path, capsys, name, facts):
    assert main(["info", str(convert(IMAGES, FORMATS[name], tmp_path / "copy"))]) == 0
    printed = capsys.readouterr().out
    assert [fact for fact in facts if fact not in printed] == []


def test_info_names_gaps_and_breaks(tmp_path, capsys):
    assert (
        main(["info", str(write_images(tmp_path, {f"{n}.png": IMAGES[0] for n in (1, 5)})), "--pixel-aspect=4:3"]) == 0
    )
    printed = capsys.readouterr().out
    assert "2-4" in printed and "1.3333" in printed
    path = encode(tmp_path / "a.mkv", IMAGES, codec="ffv1")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 4])
    assert main(["info", str(path)]) == 1
    assert "breaks at frame 1: the file is cut short" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["H.264 anamorphic", "PNG"])
def test_ratios_are_plain_fractions_whatever_pyav_gives(tmp_path, name):
    with Footage(convert(IMAGES, FORMATS[name], tmp_path / "copy")) as footage:
        ratios = footage.info.rate, footage.info.pixel_aspect, footage.encoding.time_base
    assert {type(ratio) for ratio in ratios} - {type(None)} == {Fraction}
