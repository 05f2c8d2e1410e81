import struct

import numpy as np
import pytest

from media import cut_short, encode, number_of, numbered_image, read_all, write_images
from planetrack import Footage, FootageError


def sequence(folder, pattern, numbers):
    return write_images(folder, {pattern.format(number): numbered_image(i) for i, number in enumerate(numbers)})


@pytest.mark.parametrize(
    ("pattern", "first"),
    [("f{}.png", 8), ("sh010_v2.{}.tif", 1001), ("{:05}.JPG", 0), ("50%d: é {:04}_left.png", 99), ("{}.bmp", 1)],
)
def test_frames_keep_their_numbers_and_sort_as_numbers(tmp_path, pattern, first):
    pictures = read_all(sequence(tmp_path, pattern, range(first, first + 4)))
    assert [(picture.frame, number_of(picture)) for picture in pictures] == [(first + i, i) for i in range(4)]


def test_gaps_are_named_and_never_closed_up(tmp_path, caplog):
    pictures = read_all(sequence(tmp_path, "{}.png", [1, 2, 5, 7]))
    assert [picture.frame for picture in pictures if picture.image is None] == [3, 4, 6]
    assert "3-4, 6" in caplog.text


def test_stray_files_are_passed_over(tmp_path):
    sequence(tmp_path, "a.{}.png", [1, 2])
    for name in ["._a.1.png", ".DS_Store", "thumbnail.png", "notes2.txt", "preview1.mp4"]:
        (tmp_path / name).write_bytes(b"junk")
    assert len(read_all(tmp_path)) == 2


def test_of_two_sequences_one_is_chosen_by_naming_a_frame(tmp_path):
    sequence(tmp_path, "plate.{}.png", [1, 2, 3])
    sequence(tmp_path, "matte.{}.png", [1, 2])
    with pytest.raises(FootageError, match=r"2 sequences.*matte\.1\.png or .*plate\.1\.png"):
        Footage(tmp_path)
    assert [picture.frame for picture in read_all(tmp_path / "plate.2.png")] == [1, 2, 3]


@pytest.mark.parametrize(
    ("names", "message"),
    [([], "no numbered images"), (["1.png", "01.png"], "both frame 1"), (["1.png", "1700000000.png"], "renumber")],
)
def test_folders_with_no_clear_order_are_refused(tmp_path, names, message):
    with pytest.raises(FootageError, match=message):
        Footage(write_images(tmp_path, dict.fromkeys(names, numbered_image(0))))


def test_grey_alpha_and_16_bit_images_become_8_bit_rgb(tmp_path):
    rgb = numbered_image(0) // 2
    images = {
        "1.png": rgb[..., 0],
        "2.png": np.dstack([rgb, np.full_like(rgb[..., 0], 200)]),
        "3.png": rgb.astype(np.uint16) * 257,
        "4.png": rgb[..., 0].astype(np.uint16) * 257,
    }
    grey, alpha, deep, deep_grey = (picture.image for picture in read_all(write_images(tmp_path, images)))

    np.testing.assert_array_equal(grey, rgb[..., [0, 0, 0]])
    np.testing.assert_array_equal(alpha, rgb)
    np.testing.assert_allclose(deep, rgb, atol=1)
    np.testing.assert_allclose(deep_grey, grey, atol=1)


def test_a_photograph_is_turned_as_its_exif_says(tmp_path):
    path = sequence(tmp_path, "{}.jpg", [1]) / "1.jpg"
    [stored], data = read_all(path), path.read_bytes()
    # One big-endian TIFF entry: orientation (0x112) is 6, a quarter turn clockwise.
    exif = b"Exif\0\0MM" + struct.pack(">HIHHHIHHI", 42, 8, 1, 0x112, 3, 1, 6, 0, 0)
    path.write_bytes(data[:2] + struct.pack(">HH", 0xFFE1, len(exif) + 2) + exif + data[2:])
    np.testing.assert_array_equal(read_all(path)[0].image, np.rot90(stored.image, -1))


@pytest.mark.parametrize("number", ["####", "#", "%04d", "%d", "@@@@", "$F4", "*"])
def test_a_pattern_chooses_its_sequence(tmp_path, number):
    sequence(tmp_path, "sh010.{}_v2.png", [1001, 1002, 1003])
    sequence(tmp_path, "sh010.{}_v3.png", [1001])
    with Footage(tmp_path / f"sh010.{number}_v2.png") as footage:
        assert [picture.frame for picture in footage] == [1001, 1002, 1003]
        assert tmp_path / "sh010.1002_v2.png" in footage.info.files()
    with pytest.raises(FootageError, match="no numbered images"):
        Footage(tmp_path / f"sh020.{number}_v2.png")


@pytest.mark.parametrize(("codec", "layout"), [("dpx", "gbrp10le"), ("exr", "gbrpf32le")])
def test_a_half_written_plate_names_its_frame(tmp_path, codec, layout):
    images = [numbered_image(number) for number in range(3)]
    encode(tmp_path / f"a.%04d.{codec}", images, codec=codec, pixel_format=layout)
    cut_short(tmp_path / f"a.0002.{codec}", 0.6)
    with pytest.raises(FootageError, match="breaks at frame 2"):
        read_all(tmp_path)


@pytest.mark.parametrize("share", [0, 0.6])
@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "bmp", "ppm", "webp"])
def test_a_half_written_image_names_its_frame(tmp_path, suffix, share):
    sequence(tmp_path, "{}." + suffix, [11, 12, 13])
    cut_short(tmp_path / f"12.{suffix}", share)
    with pytest.raises(FootageError, match="breaks at frame 12"):
        read_all(tmp_path)
