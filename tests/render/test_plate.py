"""The plate comes back intact: its levels, its colour space, and all that its files say besides."""

import struct
from fractions import Fraction

import av
import cv2
import numpy as np
import OpenEXR
import PyOpenColorIO as ocio
import pytest
from test_files import GREEN, OUTSIDE, insert, read, write_exr  # noqa: F401

from filmed import BOX, picture, rendered, saved, wall_with
from known_tracks import QUAD, SIZE, black, sequence, track_of
from media import encode, write_images
from planetrack import Footage, InputError, render_track
from planetrack.demo.film import rectangle
from planetrack.footage.fields import flagged
from planetrack.footage.planes import plane_rows
from planetrack.render.colour import SRGB

AP0 = (0.7347, 0.2653, 0.0, 1.0, 1e-4, -0.077, 0.32168, 0.33767)
DISPLAY = "G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,50)"


def prores(path, frames, rate=25, codec="prores_ks", **metadata):
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, rate, {"profile": "3"}, width=SIZE[0], height=SIZE[1])
        stream.codec_context.pix_fmt = "yuv422p10le"
        stream.metadata.update(metadata)
        if frames[0].interlaced_frame:
            stream.codec_context.options["flags"] = "+ildct"
        for index, frame in enumerate(frames):
            frame.pts, frame.time_base = index, 1 / Fraction(rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def full_ramp():
    frame = av.VideoFrame(*SIZE, "yuv422p10le")
    plane_rows(frame, 0, np.dtype("u2"))[:, : SIZE[0]] = np.linspace(4, 1019, SIZE[0])
    for index in (1, 2):
        plane_rows(frame, index, np.dtype("u2"))[:] = np.linspace(100, 900, SIZE[1])[:: 3 - 2 * index, None]
    return frame


def first_frame(path):
    with av.open(path) as container:
        return next(container.decode(video=0))


def codes(frame, index):
    return plane_rows(frame, index, np.dtype("u2"))[:, : frame.planes[index].width].astype(int)


@pytest.mark.parametrize("name", ["a.mov", "a.mp4"])
def test_levels_outside_black_and_white_survive(tmp_path, insert, name):  # noqa: F811
    plate = prores(tmp_path / "plate.mov", [full_ramp()])
    before, after = first_frame(plate), first_frame(insert(track_of(plate, [QUAD]), name))
    assert np.abs(codes(after, 0) - codes(before, 0))[OUTSIDE].mean() < 1.5
    assert codes(after, 0).min() < 10 and codes(after, 0).max() > 1012
    if name == "a.mov":
        again = first_frame(prores(tmp_path / "again.mov", [first_frame(plate)]))
        for index in range(3):
            ours, plain = (np.abs(codes(it, index) - codes(before, index))[:32].mean() for it in (after, again))
            assert ours <= plain + 0.25


@pytest.mark.parametrize("name", ["a.mov", "a.mp4"])
@pytest.mark.parametrize("kind", ["stabilize", "unwarp"])
def test_a_warp_keeps_levels_outside_black_and_white(tmp_path, kind, name):
    plate = prores(tmp_path / "plate.mov", [full_ramp()])
    track = track_of(plate, [rectangle(0, 0, *SIZE)])
    before, after = first_frame(plate), first_frame(render_track(track, kind, tmp_path / name, size=SIZE))
    for index in range(3):
        expected = cv2.resize(np.float32(codes(before, index)), codes(after, index).shape[::-1])
        assert np.abs(codes(after, index) - expected).mean() < 2


@pytest.mark.parametrize("kind", ["insert", "stabilize"])
def test_a_phones_turned_picture_is_kept_upright(tmp_path, kind):
    image = np.random.default_rng(0).integers(60, 200, (8, 5, 1), np.uint8).repeat(40, 0).repeat(40, 1).repeat(3, 2)
    plate = encode(tmp_path / "plate.mp4", [image], configure=lambda stream: stream.set_display_rotation(90, True))
    [before], [after] = (
        read(plate)[1],
        read(
            render_track(track_of(plate, [QUAD]), kind, tmp_path / "a.mov", image=plate, match=False, occlusion=False)
        )[1],
    )
    assert np.abs(after.image / 257 - before.image)[OUTSIDE].mean() < 1


@pytest.mark.parametrize("name", ["a.mov", "a.mp4"])
@pytest.mark.parametrize(
    ("rate", "start", "expected"),
    [(25, "10:59:59:24", "11:00:00:01"), (Fraction(30000, 1001), "01:00:59;29", "01:01:00;03")],
)
def test_timecode_goes_on_from_the_first_frame_written(tmp_path, insert, name, rate, start, expected):  # noqa: F811
    plate = prores(tmp_path / "plate.mov", [full_ramp() for _ in range(3)], rate, timecode=start, reel_name="A001")
    with av.open(insert(track_of(plate, [QUAD], first=2), name)) as result:
        assert result.streams.video[0].metadata["timecode"] == expected
        assert name == "a.mp4" or result.streams.data[0].metadata["reel_name"] == "A001"


@pytest.mark.parametrize("name", ["a.mov", "a.mp4", "a.mkv"])
def test_hdr_mastering_data_is_kept(tmp_path, insert, name):  # noqa: F811
    options = {"x264-params": f"mastering-display={DISPLAY}:cll=900,300"}
    plate = encode(tmp_path / "plate.mp4", black(1), pixel_format="yuv420p10le", options=options)
    frames = first_frame(plate), first_frame(insert(track_of(plate, [QUAD]), name))
    before, after = (bytes(frame.side_data["MASTERING_DISPLAY_METADATA"]) for frame in frames)
    assert before == after and struct.unpack("2I", bytes(frames[1].side_data["CONTENT_LIGHT_LEVEL"])) == (900, 300)


@pytest.mark.parametrize("name", ["a.mov", "a.mp4"])
@pytest.mark.parametrize("field", ["top", "bottom"])
def test_interlaced_footage_stays_so(tmp_path, insert, name, field):  # noqa: F811
    plate = prores(tmp_path / "plate.mov", [flagged(full_ramp(), field)])
    assert read(insert(track_of(plate, [QUAD]), name))[0].encoding.first_field == field


def test_h264_for_delivery_has_its_deblocking_filter(tmp_path, insert):  # noqa: F811
    assert b"deblock=1" in insert(track_of(sequence(tmp_path / "plate", black(1)), [QUAD]), "a.mp4").read_bytes()


def exr_plate(folder, data, **attributes):
    shape, rng = np.subtract(*data[::-1])[::-1] + 1, np.random.default_rng(0)
    planes = {name: rng.random(shape).astype("f4" if name == "Z" else "f2") for name in ("R", "G", "B", "Z", "id.R")}
    windows = {"displayWindow": ((0, 0), (SIZE[0] - 1, SIZE[1] - 1)), "dataWindow": data}
    header = {name: tuple(np.array(window, np.int32)) for name, window in windows.items()} | attributes
    folder.mkdir()
    OpenEXR.File(header, dict(planes)).write(str(folder / "a.1001.exr"))
    return planes


@pytest.mark.parametrize("data", [((-8, -4), (329, 209)), ((10, 10), (99, 99))], ids=["overscan", "cropped"])
def test_an_exr_keeps_its_attributes_overscan_and_other_channels(tmp_path, insert, data):  # noqa: F811
    planes = exr_plate(tmp_path / "plate", data, owner="Studio", framesPerSecond=Fraction(25))
    track = track_of(tmp_path / "plate", [QUAD])
    [after], [before] = read(insert(track, "out.exr"))[1], read(tmp_path / "plate")[1]

    file = OpenEXR.File(str(tmp_path / "out.1001.exr"), separate_channels=True)
    assert file.header()["owner"] == "Studio" and track.footage.rate == 25
    assert tuple(file.header()["dataWindow"][0]) == data[0]
    for name, plane in planes.items():
        kept = np.s_[: 20 if name in "RGB" else len(plane), : plane.shape[1]]
        np.testing.assert_array_equal(file.channels()[name].pixels[kept], plane[kept])
    assert np.array_equal(after.image[OUTSIDE], before.image[OUTSIDE])
    np.testing.assert_allclose(after.image[120, 200], SRGB.light(np.uint8([GREEN]))[0], atol=1e-3)


def by_ocio(target):
    colour = np.float32(GREEN) / 255
    config = ocio.Config.CreateFromFile("ocio://studio-config-latest")
    config.getProcessor("srgb_texture", target).getDefaultCPUProcessor().applyRGB(colour)
    return colour


def test_an_aces_plate_is_known_by_its_primaries(tmp_path, insert):  # noqa: F811
    exr_plate(tmp_path / "plate", ((0, 0), (319, 199)), chromaticities=AP0)
    [after] = read(insert(track_of(tmp_path / "plate", [QUAD]), "out.exr"))[1]
    np.testing.assert_allclose(after.image[100, 150], by_ocio("ACES2065-1"), atol=1e-3)


@pytest.mark.parametrize("space", ["ARRI LogC4", "slog3_sgamut3cine", "ACEScct"])
def test_an_insert_is_converted_to_a_log_plates_space(tmp_path, insert, space):  # noqa: F811
    plate = sequence(tmp_path / "plate", [np.full((*SIZE[::-1], 3), 20_000, np.uint16)])
    [after] = read(insert(track_of(plate, [QUAD]), "out.png", colorspace=space))[1]
    np.testing.assert_allclose(after.image[100, 150] / 65535, by_ocio(space), atol=1e-3)


def test_the_users_config_and_its_file_rules_are_obeyed(tmp_path, insert, monkeypatch):  # noqa: F811
    config = ocio.Config.CreateFromFile("ocio://studio-config-latest")
    rules = ocio.FileRules()
    rules.insertRule(0, "plates", "ACEScct", "*shot*", "png")
    rules.setDefaultRuleColorSpace("ACEScg")
    config.setFileRules(rules)
    (tmp_path / "show.ocio").write_text(config.serialize(), "utf-8")
    monkeypatch.setenv("OCIO", str(tmp_path / "show.ocio"))
    track = track_of(sequence(tmp_path / "plate", black(1)), [QUAD])

    np.testing.assert_allclose(read(insert(track, "a.png"))[1][0].image[100, 150], 255 * by_ocio("ACEScct"), atol=1)
    with pytest.raises(InputError, match=r"no colour space 'ACEScgg'.*try ACEScg"):
        insert(track, "b.png", colorspace="ACEScgg")
    monkeypatch.setenv("OCIO", str(tmp_path / "none.ocio"))
    with pytest.raises(InputError, match="cannot use the OpenColorIO config"):
        insert(track, "b.png")


@pytest.mark.parametrize("layout", ["gbrp10be", "gbrp10le", "gbrp12be", "rgb48be"])
def test_dpx_keeps_its_codes_and_header(tmp_path, insert, layout):  # noqa: F811
    (tmp_path / "plate").mkdir()
    noise = np.random.default_rng(0).integers(0, 256, (*SIZE[::-1], 3), np.uint8)
    encode(tmp_path / "plate/a.%04d.dpx", [noise], codec="dpx", pixel_format=layout)
    file = tmp_path / "plate/a.0001.dpx"
    file.write_bytes(file.read_bytes()[:260] + b"Project" + file.read_bytes()[267:])

    [after], [before] = read(insert(track_of(tmp_path / "plate", [QUAD]), "out.dpx"))[1], read(file)[1]

    assert np.array_equal(after.image[OUTSIDE], before.image[OUTSIDE])
    assert (tmp_path / "out.0001.dpx").read_bytes()[:1664] == file.read_bytes()[:1664]
    np.testing.assert_allclose(after.image[100, 150] / 257, GREEN, atol=0.3)


def test_a_sequence_can_be_given_a_rate(tmp_path):
    plate = write_images(tmp_path / "plate", {f"a.{number}.png": image for number, image in enumerate(black(3))})
    assert Footage(plate, rate=29.97).info.rate == Fraction(30000, 1001)
    written = render_track(track_of(plate, [QUAD] * 3), "stabilize", tmp_path / "a.mov", rate=23.976)
    assert read(written)[0].info.rate == Fraction(24000, 1001)


@pytest.mark.parametrize("kind", ["insert", "remove", "blur"])
def test_an_exrs_bad_pixels_do_not_spread(tmp_path, kind):
    light = 3 * wall_with(picture(2))
    light[100, 150], light[50, 80], light[10, 10], light[120, 100] = np.nan, np.inf, np.nan, -1
    (tmp_path / "plate").mkdir()
    for number in (1, 2):
        write_exr(tmp_path / f"plate/a.{number}.exr", light, "float")
    image = {"image": saved(tmp_path, picture(3))} if kind == "insert" else {}
    result = rendered(track_of(tmp_path / "plate", [rectangle(*BOX)] * 2), kind, **image)[1]
    assert np.argwhere(~np.isfinite(result).all(2)).tolist() == [[10, 10]] and 0.1 < result[55:145, 85:235].mean() < 3
