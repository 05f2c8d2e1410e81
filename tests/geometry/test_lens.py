import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from planetrack import InputError, Lens

CAMERA = {"size": (640, 360), "focal": (500, 505), "centre": (322, 177)}
FULL = (-0.3, 0.1, 0.002, -0.001, -0.01, 0.05, 0.01, 0.002, 0.001, -0.002, 0.003, 0.001, 0.01, -0.02)
LENSES = [Lens(**CAMERA, coefficients=FULL[:count]) for count in (4, 5, 8, 12, 14)]
LENSES += [Lens(**CAMERA, model="fisheye", coefficients=(0.05, -0.01, 0.003, 0))]
POINTS = np.random.default_rng(0).uniform(0, (640, 360), (200, 2))


@pytest.mark.parametrize("lens", LENSES)
def test_distortion_is_opencvs(lens):
    rays = np.column_stack([(POINTS - lens.centre) / lens.focal, np.ones(len(POINTS))])[:, None]
    project = cv2.fisheye.projectPoints if lens.model == "fisheye" else cv2.projectPoints
    expected = project(rays, np.zeros(3), np.zeros(3), lens.matrix, np.array(lens.coefficients))[0]
    np.testing.assert_allclose(lens.distort(POINTS), expected.reshape(-1, 2), atol=1e-8)


@given(st.sampled_from(LENSES), st.tuples(st.floats(-3000, 3000), st.floats(-3000, 3000)))
def test_points_come_back_even_from_far_outside_the_picture(lens, point):
    np.testing.assert_allclose(lens.undistort(lens.distort(np.array(point))), point, atol=1e-4)


def test_the_image_map_agrees_with_the_points():
    x, y = POINTS.astype(int).T
    exact = LENSES[1].undistort(np.column_stack([x, y]))
    np.testing.assert_allclose(LENSES[1].undistorted_pixels()[y, x], exact, atol=0.02)


def test_a_lens_follows_a_proxy_but_not_a_crop():
    half = LENSES[1].resized((320, 180))
    np.testing.assert_allclose(half.distort((POINTS + 0.5) / 2 - 0.5), (LENSES[1].distort(POINTS) + 0.5) / 2 - 0.5)
    with pytest.raises(InputError, match="for 640 x 360 pictures, but these are 640 x 480"):
        LENSES[1].resized((640, 480))
