import cv2
import numpy as np
import pytest

from known_tracks import QUAD, SIZE
from planetrack import InputError, Lens, Tracker, load_lens
from shots import picture

K = np.array([[260.0, 0, 161], [0, 262, 98], [0, 0, 1]])
FOUR, FIVE = (-0.2, 0.05, 0.001, -0.002), (-0.2, 0.05, 0.001, -0.002, 0.01)
KALIBR = """\
cam0:
  cam_overlaps: []
  camera_model: pinhole
  distortion_coeffs: [-0.2, 0.05, 0.001, -0.002]
  distortion_model: radtan
  intrinsics: [260.0, 262.0, 161.0, 98.0]
  resolution: [320, 200]
  rostopic: /cam0/image_raw
"""


def lens(coefficients, model="opencv"):
    return Lens(size=SIZE, focal=(260, 262), centre=(161, 98), model=model, coefficients=coefficients)


def stored(path, coefficients, **fields):
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    for name, value in {"camera_matrix": K, "dist_coeffs": np.array(coefficients)[:, None], **fields}.items():
        storage.write(name, value)
    storage.release()
    return path


@pytest.mark.parametrize("suffix", ["xml", "yml", "json"])
def test_opencvs_files_are_read_unless_four_coefficients_have_no_model(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    assert load_lens(stored(path, FIVE, image_width=320, image_height=200, note="a b")) == lens(FIVE)
    assert load_lens(stored(path, FOUR, image_size=np.array(SIZE, np.int32), fisheye_model=0)) == lens(FOUR)
    assert load_lens(stored(path, FOUR, distortion_model="equidistant"), SIZE) == lens(FOUR, "fisheye")
    assert not load_lens(stored(path, np.zeros(4)), SIZE).distorts
    with pytest.raises(InputError, match=r"two lens models: add .*distortion_model.*equidistant.*plumb_bob"):
        load_lens(stored(path, FOUR), SIZE)


@pytest.mark.parametrize(("name", "model"), [("radtan", "opencv"), ("equidistant", "fisheye")])
def test_kalibrs_file_is_read(tmp_path, name, model):
    (tmp_path / "a.yaml").write_text(KALIBR.replace("radtan", name))
    assert load_lens(tmp_path / "a.yaml") == lens(FOUR, model)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (KALIBR + KALIBR.replace("cam0", "cam1"), "holds cam0 and cam1"),
        (KALIBR.replace("pinhole", "omni"), "camera_model is 'omni'"),
        (KALIBR.replace("radtan", "fov"), "unknown distortion_model 'fov'"),
        ("<opencv_storage>\n<K>", "not XML: see line 2"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "XML entities"),
    ],
)
def test_what_cannot_be_used_is_refused(tmp_path, text, message):
    (tmp_path / "a").write_text(text)
    with pytest.raises(InputError, match=message):
        load_lens(tmp_path / "a")


def test_opencvs_own_arrays_are_a_lens():
    def taken(given):
        with Tracker(picture(1, SIZE), QUAD, lens=given) as tracker:
            return tracker.lens

    assert taken((K, np.array([FIVE]))) == lens(FIVE)
    assert taken((K, FOUR, "fisheye")) == lens(FOUR, "fisheye")
    for wrong, message in (((K, FOUR), r'give \(K, D, "equidistant"\)'), ((FIVE, K), "camera_matrix"), (K, "give the")):
        with pytest.raises(InputError, match=message):
            taken(wrong)
