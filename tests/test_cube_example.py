import runpy
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from media import read_all, write_images
from streams import MULTIPART, jpeg_parts, serve

EXAMPLE = str(Path(__file__).parents[1] / "examples" / "cube.py")


@pytest.fixture
def cube(poster, workdir, monkeypatch):
    """Runs the example on a source, and gives the images of its movie."""
    to_front = cv2.getPerspectiveTransform(
        np.float32(poster.quad(0)), np.float32([[0, 0], [320, 0], [320, 180], [0, 180]]) - 0.5
    )
    write_images(workdir, {"poster.png": cv2.warpPerspective(poster.image(0), to_front, (320, 180))})

    def run(source):
        monkeypatch.setattr(sys, "argv", ["cube.py", source, "poster.png", "-o", "cube.mp4"])
        runpy.run_path(EXAMPLE, run_name="__main__")
        return [frame.image for frame in read_all(Path("cube.mp4"))]

    return run


def assert_cube(image, quad):
    """The demo's poster is 0.64 x 0.36 m and its focal length is 0.85 widths, so the cube's side is 0.18 m."""
    camera = np.array([[408, 0, 239.5], [0, 408, 134.5], [0, 0, 1]])
    square = np.array([[-1.0, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]])
    _, rvec, translation = cv2.solvePnP(square * [0.32, 0.18, 0], quad, camera, None)
    vertices = 0.09 * np.vstack([square, square - np.array([0, 0, 2])])
    for x, y in np.rint(cv2.projectPoints(vertices, rvec, translation, camera, None)[0][:, 0]).astype(int):
        near = image[y - 1 : y + 2, x - 1 : x + 2].astype(int)
        assert (near[..., 1] - near[..., [0, 2]].max(-1)).max() > 100


def test_the_cube_stands_on_the_poster_in_a_file(cube, poster):
    images = cube("shot.mp4")
    assert len(images) == poster.frames
    for index, image in enumerate(images):
        assert_cube(image, poster.quad(index))
    with pytest.raises(SystemExit):  # It never writes over a file.
        cube("shot.mp4")


def test_the_cube_stands_on_the_poster_in_a_stream(cube, poster):
    with serve(jpeg_parts(poster.image(index) for index in range(6)), header=MULTIPART) as served:
        assert_cube(cube(f"http://127.0.0.1:{served.port}")[-1], poster.quad(5))
