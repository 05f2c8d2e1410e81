import cv2
import numpy as np
import pytest

from planetrack.cli.demo import demo_scene
from planetrack.demo.desk import CHARCOAL
from planetrack.demo.pictures import PAPER
from planetrack.demo.scene import Scene
from planetrack.geometry.quad import NEXT, side_lengths, sides


@pytest.mark.parametrize("index", [0, 45])
def test_the_true_quad_lies_on_the_edges_that_are_drawn(index):
    scene = Scene("blank")
    quad, image = scene.quad(index), scene.image(index)[..., 0].astype(np.float32)
    share_of_paper = (image - CHARCOAL[0]) / (PAPER[0] - CHARCOAL[0])
    normals = sides(quad)[:, ::-1] * (-1, 1) / side_lengths(quad)[:, None]

    for start, end, normal in zip(quad, quad[NEXT], normals, strict=True):
        across = np.linspace(start, end, 100)[10:-10, None] + np.linspace(-2.5, 2.5, 21)[:, None] * normal
        profile = cv2.remap(share_of_paper, across.astype(np.float32), None, cv2.INTER_LINEAR)
        # Half of a profile that is centred on the edge is paper; 0.01 is 0.05 px.
        assert profile.mean() == pytest.approx(0.5, abs=0.01)


def test_the_demo_is_covered_then_leaves_then_returns_with_no_hole_in_the_set():
    scene = demo_scene()
    first, covered, gone, last = (scene.visible(index) for index in (0, 45, 122, scene.frames - 1))
    assert min(first, last) > 0.999 and 0.5 < covered < 0.8 and gone == 0
    assert all(scene.image(index).max(axis=2).min() > 0 for index in range(0, scene.frames, 15))


def test_a_frame_depends_only_on_the_seed_and_its_index():
    scene, again, other = (Scene(size=(320, 180), seed=seed) for seed in (1, 1, 2))
    scene.image(9)
    np.testing.assert_array_equal(scene.image(3), again.image(3))
    assert (scene.image(3) != other.image(3)).any()
