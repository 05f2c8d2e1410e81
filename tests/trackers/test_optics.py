import cv2
import numpy as np
import pytest

from planetrack import Lens
from planetrack.trackers.optics import Optics


@pytest.mark.parametrize("size", [(640, 360), (321, 243)])
def test_a_view_is_opencvs_undistorted_picture_and_its_void_is_what_lies_outside(size):
    focal, centre = 0.6 * size[0], ((size[0] - 1) / 2, (size[1] - 1) / 2)
    lens = Lens(size=size, focal=(focal, focal), centre=centre, model="fisheye", coefficients=(0,) * 4)
    noise = np.random.default_rng(0).uniform(0, 255, (size[1] // 24, size[0] // 24, 3))
    image, optics = cv2.resize(noise, size).astype(np.uint8), Optics(size, lens)

    frame = optics.frame(image)

    matrix = optics.view_from_undistorted @ lens.matrix
    x, y = cv2.fisheye.initUndistortRectifyMap(lens.matrix, np.zeros(4), np.eye(3), matrix, frame.size, cv2.CV_32F)
    beyond_px = np.maximum(np.abs(x - centre[0]) - size[0] / 2, np.abs(y - centre[1]) - size[1] / 2)
    assert frame.held_out[beyond_px > 0.1].all()
    assert not frame.held_out[beyond_px < -0.1].any()
    expected = cv2.remap(image, x, y, cv2.INTER_LINEAR)
    assert cv2.absdiff(frame.grey(0), cv2.cvtColor(expected, cv2.COLOR_RGB2GRAY))[beyond_px < -3].max() <= 1
    assert cv2.absdiff(frame.image, expected)[beyond_px < -3].mean() < 2  # Its chroma is at half size.
