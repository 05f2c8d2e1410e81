import cv2
import numpy as np
import pytest

from planetrack.geometry.homography import quad_from_square, warp_points
from planetrack.geometry.quad import corner_error
from planetrack.measure.frame import Frame
from planetrack.measure.outline.edges import Probes
from planetrack.measure.outline.shape import snapped
from shots import SIZE, draw, errors, flat, follow, part, picture, quad_at

QUAD = quad_at(size=190, roll=0.1, tilt=(0.3, 0.1))
CLICKED = QUAD + np.array([[2, -1.5], [-1, 2], [1.5, 2], [-2, 1]])
RIM = (0.04, 0.053, 0.04, 0.053)


def framed(quad, shown, colour=(25, 25, 28), rim=RIM):
    left, top, right, bottom = rim
    return (flat(colour), part(quad, -left, -top, 1 + right, 1 + bottom)), (shown, quad)


def clutter(seed):
    return cv2.resize(picture(seed, (213, 120)), SIZE)


@pytest.mark.parametrize("seed", range(6))
def test_clutter_neither_bends_a_poster_nor_frames_it(seed):
    quad, shape = snapped(Frame(draw((picture(seed), QUAD), backdrop=clutter(20 + seed))), CLICKED)
    assert corner_error(quad, QUAD) < 0.8
    assert not shape.rounded
    assert not shape.bezel.any()


def test_a_side_where_the_picture_is_as_dark_as_its_bezel_follows_the_other_three():
    shown = picture(1)
    shown[:, -22:] = (25, 25, 28)
    quad, shape = snapped(Frame(draw(*framed(QUAD, shown), backdrop=flat((170, 160, 150), SIZE))), CLICKED)
    assert corner_error(quad, QUAD) < 1
    np.testing.assert_allclose(shape.bezel, [0.053, 0.04, 0.053, 0.04], atol=0.008)


def test_a_pale_frame_on_a_pale_wall_is_found():
    image = draw(*framed(QUAD, flat((150, 152, 150)), (160, 160, 160)), backdrop=flat((151, 153, 158), SIZE))
    quad, shape = snapped(Frame(image), CLICKED)
    assert corner_error(quad, QUAD) < 0.5
    assert (shape.bezel > 0.03).all()


def test_a_monitor_may_have_a_chin():
    image = draw(*framed(QUAD, picture(1), rim=(0.025, 0.033, 0.025, 0.075)), backdrop=flat((170, 160, 150), SIZE))
    np.testing.assert_allclose(snapped(Frame(image), CLICKED)[1].bezel, [0.033, 0.025, 0.075, 0.025], atol=0.006)


def test_a_click_on_the_outside_of_a_frame_stays_on_that_edge():
    outer = part(QUAD, -0.04, -0.053, 1.04, 1.053)
    quad, shape = snapped(Frame(draw(*framed(QUAD, picture(1)), backdrop=flat((170, 160, 150), SIZE))), outer + 1)
    assert corner_error(quad, outer) < 0.5
    assert (shape.bezel < -0.03).all()


def test_rounded_corners_are_traced_to_their_ends():
    face, radius = flat((60, 60, 60)), 70
    for x, y in np.mgrid[radius : 320 - radius + 1 : 4, radius : 240 - radius + 1 : 4].reshape(2, -1).T:
        cv2.circle(face, (int(x), int(y)), radius, (200, 120, 60), -1)
    quad, shape = snapped(Frame(draw((face, QUAD), backdrop=flat((60, 60, 60), SIZE))), CLICKED)
    traced = warp_points(np.linalg.inv(quad_from_square(QUAD)), Probes.at(quad, shape.offsets).points[:, 2:-2])
    beyond = np.maximum(np.abs(traced - 0.5) * [320, 240] - [160 - radius, 120 - radius], 0)
    assert shape.rounded
    assert np.abs(np.linalg.norm(beyond, axis=-1) - radius).max() < 2.5


def test_the_sides_of_a_tiny_target_do_not_collapse_onto_one_edge():
    tiny = np.array([[232.0, 324], [251, 324], [250, 338], [231, 338]])
    for seed in range(20):
        quad, shape = snapped(Frame(clutter(seed)), tiny)
        assert corner_error(quad, tiny) < 5
        assert np.abs(shape.bezel).max() < 0.5


def test_a_dark_picture_that_scrolls_in_its_bezel_is_held():
    dark = picture(1) // 4
    quads = [quad_at(2 * i, 0, 170, 0.01 * i, (0.02 * i, 0)) for i in range(14)]
    images = (draw(*framed(quad, np.roll(dark, 2 * i, axis=1))) for i, quad in enumerate(quads))
    assert errors(follow(images, quads[0]), quads).max() < 1.5
