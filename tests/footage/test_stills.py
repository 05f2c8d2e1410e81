"""The less usual kinds of TIFF and EXR."""

import struct

import cv2
import numpy as np
import OpenEXR
import pytest
import tifffile

from known_tracks import QUAD, SIZE, sequence, track_of
from media import cut_short
from planetrack import Footage, FootageError, open_render
from planetrack.footage import exr

ROWS, COLUMNS = np.mgrid[:40, :56]
RGBA = np.dstack([COLUMNS / 56, ROWS / 40, 1 - COLUMNS / 80, 0.5 + ROWS / 90])
STORED = {1: [0], 2: [0, 3], 3: [0, 1, 2], 4: [0, 1, 2, 3]}
SHOWN = {1: [0, 0, 0], 2: [0, 0, 0, 3], 3: [0, 1, 2], 4: [0, 1, 2, 3]}
LAYOUTS = {
    "strips": {},
    "raw tiles": {"tile": (16, 16)},
    "zipped tiles": {"tile": (16, 16), "compression": "zlib"},
    "planes": {"planarconfig": "separate"},
    "big": {"bigtiff": True},
}


def read(path):
    """The picture, from 0 to 1, and its encoding."""
    with Footage(path, precise=True, still=True) as footage:
        image = next(footage).image
    return image / (1 if image.dtype == np.float32 else np.iinfo(image.dtype).max), footage.encoding


def write_tiff(path, values, dtype, alpha="unassalpha", **settings):
    count = values.shape[2]
    stored = (values if dtype[0] == "f" else np.rint(values * np.iinfo(dtype).max)).astype(dtype)
    settings = {"planarconfig": "contig", "extrasamples": None if count % 2 else [alpha]} | settings
    if count == 1:
        stored, settings["planarconfig"] = stored[..., 0], None
    elif settings["planarconfig"] == "separate":
        stored = stored.transpose(2, 0, 1)
    tifffile.imwrite(path, stored, photometric="rgb" if count > 2 else "minisblack", **settings)
    return path


def premultiplied(values):
    return np.dstack([values[..., :-1] * values[..., -1:], values[..., -1]])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["u1", "u2", "f2", "f4"])
def test_every_layout_of_tiff_gives_the_same_picture(tmp_path, layout, dtype):
    for count, alpha in [(1, ""), (3, ""), *((n, kind) for n in (2, 4) for kind in ("unassalpha", "assocalpha"))]:
        values, expected = RGBA[..., STORED[count]], RGBA[..., SHOWN[count]]
        values = premultiplied(values) if alpha == "assocalpha" else values
        expected = premultiplied(expected) if alpha and dtype[0] == "f" else expected
        image, _ = read(write_tiff(tmp_path / "a.tif", values, dtype, alpha, **LAYOUTS[layout]))
        np.testing.assert_allclose(image, expected, atol=0.01 if dtype == "u1" else 0.001, err_msg=f"{count} {alpha}")


@pytest.mark.parametrize("bits", [10, 12, 14])
def test_a_packed_tiff_keeps_its_depth(tmp_path, bits):
    codes = np.rint(RGBA[..., :3] * (2**bits - 1)).astype(int)
    packed = np.packbits((codes[..., None] >> np.arange(bits)[::-1] & 1).ravel())
    path = write_tiff(tmp_path / "a.tif", RGBA[..., :3], "u2")
    with tifffile.TiffFile(path, mode="r+b") as file:
        file.pages.first.tags["BitsPerSample"].overwrite([bits] * 3)
        file.pages.first.tags["StripByteCounts"].overwrite(len(packed))
        file.filehandle.seek(file.pages.first.dataoffsets[0])
        file.filehandle.write(packed.tobytes())

    image, encoding = read(path)

    np.testing.assert_allclose(image, codes / (2**bits - 1), atol=1e-5)
    assert encoding.bit_depth == bits


@pytest.mark.parametrize("compression", ["jpeg", "tiff_lzw"])
def test_a_ycbcr_tiff_has_its_true_colours(tmp_path, compression):
    image = pytest.importorskip("PIL.Image").fromarray(np.rint(255 * RGBA[..., :3]).astype(np.uint8))
    image.convert("YCbCr").save(tmp_path / "a.tif", compression=compression)
    np.testing.assert_allclose(read(tmp_path / "a.tif")[0], RGBA[..., :3], atol=0.03)


def test_tiles_of_untyped_samples_as_sgi_wrote_them(tmp_path):
    path = write_tiff(
        tmp_path / "a.tif", RGBA[..., :3], "u1", extratags=[(32995, "H", 3, (0, 0, 0))], **LAYOUTS["zipped tiles"]
    )
    path.write_bytes(path.read_bytes().replace(struct.pack("<HHI", 32995, 3, 3), struct.pack("<HHI", 32996, 3, 3)))
    np.testing.assert_allclose(read(path)[0], RGBA[..., :3], atol=0.003)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_tiff_is_turned_as_its_tag_says(tmp_path, orientation):
    mirrored, turns = [(0, 0), (1, 0), (0, 2), (1, 2), (1, 1), (0, 3), (1, 3), (0, 1)][orientation - 1]
    expected = np.rot90(RGBA[:, :: -1 if mirrored else 1, :3], turns)
    for layout in LAYOUTS.values():
        path = write_tiff(tmp_path / "a.tif", RGBA[..., :3], "u1", extratags=[(274, "H", 1, orientation)], **layout)
        np.testing.assert_allclose(read(path)[0], expected, atol=0.003)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_tiff_that_is_cut_short_is_refused(tmp_path, capfd, layout):
    path = cut_short(write_tiff(tmp_path / "a.tif", RGBA, "u2", **LAYOUTS[layout]), 0.6)
    with pytest.raises(FootageError, match="cut short"):
        read(path)
    assert capfd.readouterr().err == ""


def test_signed_samples_are_refused_by_name(tmp_path):
    with pytest.raises(FootageError, match="in floats or in 8 to 16 bits"):
        read(write_tiff(tmp_path / "a.tif", RGBA, "i2"))


def test_a_premultiplied_insert_has_no_dark_fringe(tmp_path):
    white = np.dstack([np.ones((40, 56, 3)), cv2.GaussianBlur(1.0 * (COLUMNS > 28), (0, 0), 6)])
    image = write_tiff(tmp_path / "a.tif", premultiplied(white), "u1", "assocalpha")
    track = track_of(sequence(tmp_path / "plate", [np.full((*SIZE[::-1], 3), 255, np.uint8)]), [QUAD])
    with open_render(track, "insert", image=image, occlusion=False, match=False) as render:
        assert render.frame(1001).min() >= 254


def write_subsampled_exr(path, planes, chromaticities):
    """Uncompressed halves, by hand: OpenEXR's own Python writer takes only channels of one size."""
    height, width = planes["Y"].shape
    steps = {name: height // len(planes[name]) for name in sorted(planes)}
    channels = b"".join(name.encode() + struct.pack("<x4i", 1, 0, step, step) for name, step in steps.items())
    window = struct.pack("<4i", 0, 0, width - 1, height - 1)
    attributes = {
        "channels\0chlist": channels + b"\0",
        "compression\0compression": b"\0",
        "dataWindow\0box2i": window,
        "displayWindow\0box2i": window,
        "lineOrder\0lineOrder": b"\0",
        "pixelAspectRatio\0float": struct.pack("<f", 1),
        "screenWindowCenter\0v2f": bytes(8),
        "screenWindowWidth\0float": struct.pack("<f", 1),
    } | ({"chromaticities\0chromaticities": struct.pack("<8f", *chromaticities)} if chromaticities else {})
    header = b"".join(name.encode() + struct.pack("<xi", len(value)) + value for name, value in attributes.items())
    header, lines = b"v/1\1\2\0\0\0" + header + b"\0", []
    for y in range(height):
        data = b"".join(planes[name][y // step].astype("<f2").tobytes() for name, step in steps.items() if not y % step)
        lines.append(struct.pack("<2i", y, len(data)) + data)
    offsets = np.cumsum([len(header) + 8 * height, *map(len, lines[:-1])]).astype("<u8")
    path.write_bytes(header + offsets.tobytes() + b"".join(lines))
    return path


@pytest.mark.parametrize(
    ("chromaticities", "weights"),
    [
        (None, (0.2126, 0.7152, 0.0722)),
        ((0.708, 0.292, 0.17, 0.797, 0.131, 0.046, 0.3127, 0.329), (0.2627, 0.678, 0.0593)),
    ],
)
def test_a_luminance_chroma_exr_becomes_rgb(tmp_path, chromaticities, weights):
    light = 4 * RGBA[..., :3] + 1
    luminance = light @ weights
    chroma = (light / luminance[..., None] - 1)[::2, ::2]
    planes = {"Y": luminance, "RY": chroma[..., 0], "BY": chroma[..., 2]}
    image, _ = read(write_subsampled_exr(tmp_path / "a.exr", planes, chromaticities))
    np.testing.assert_allclose(image[:-1, :-1], light[:-1, :-1], rtol=0.005)


def test_a_deep_exr_is_flattened_from_front_to_back(tmp_path, monkeypatch):
    # An opaque green sample, stored before the half-transparent red one that is in front of it.
    samples = {"R": [0, 0.5], "G": [1, 0], "B": [0, 0], "A": [1, 0.5], "Z": [9, 2]}
    channels = {name: np.empty((32, 32), object) for name in samples}
    for name, values in samples.items():
        for place in np.ndindex(32, 16):
            channels[name][place] = np.float32(values[: 1 + place[1] % 2])
    header = {"type": OpenEXR.deepscanline, "compression": OpenEXR.ZIPS_COMPRESSION}
    OpenEXR.File(header, channels).write(str(tmp_path / "a.exr"))

    image, _ = read(tmp_path / "a.exr")

    np.testing.assert_allclose(image[20, 14:17], [[0, 1, 0, 1], [0.5, 0.5, 0, 1], [0, 0, 0, 0]], atol=1e-6)
    monkeypatch.setattr(exr, "MAX_DEEP_ARRAYS", 5000)
    with pytest.raises(FootageError, match="save it as a flat image"):
        read(tmp_path / "a.exr")
