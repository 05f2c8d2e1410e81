import numpy as np
import pytest

from planetrack import InputError
from planetrack.demo.scene import Scene
from planetrack.detect import placing
from planetrack.detect.proposal import propose_quads, snap_quad
from shots import draw, flat, part, picture, quad_at

CLICK_ERRORS = np.array([[2, -1], [1, 2], [-2, 1], [0, 2]])


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [2, 1, 0, 3]])
def test_rough_corners_snap_and_keep_their_order(poster, order):
    quad = poster.quad(0)[order]
    np.testing.assert_allclose(snap_quad(poster.image(0), quad + CLICK_ERRORS), quad, atol=0.4)
    assert snap_quad(np.full_like(poster.image(0), 90), quad) is None


@pytest.mark.parametrize("target", ["poster", "blank"])
def test_one_click_finds_the_quad_inside_its_bezel(target):
    scene = Scene(target, size=(960, 540))
    np.testing.assert_allclose(placing.quads_at(scene.image(0), scene.quad(0).mean(0))[0], scene.quad(0), atol=1)


def test_one_click_finds_a_screen_whose_picture_draws_the_segmenter_away(monkeypatch):
    screen, image = quad_at(roll=0.3), picture(1)
    thing = part(screen, 0.2, 0.25, 0.7, 0.8)
    monkeypatch.setattr(placing, "propose_quads", lambda *_: [thing])
    quads = placing.quads_at(draw((flat(15), part(screen, -0.06, -0.08, 1.06, 1.08)), (image, screen)), screen.mean(0))
    np.testing.assert_allclose(quads[0], screen, atol=1)
    assert any(quad is thing for quad in quads)


def test_a_click_on_nothing_finds_nothing():
    plain = np.full((270, 480, 3), 90, np.uint8)
    assert placing.quads_at(plain, (240, 130)) == []
    with pytest.raises(InputError, match="in the picture"):
        propose_quads(plain, (480, 130))
