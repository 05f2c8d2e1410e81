"""Properties of geometry/homography.py and geometry/quad.py."""

from contextlib import suppress

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from planetrack import InputError
from planetrack.geometry.homography import (
    UNIT_SQUARE,
    homography_between,
    local_linear,
    quad_from_square,
    resizing,
    translation,
    warp_points,
)
from planetrack.geometry.quad import (
    checked_quad,
    corner_error,
    is_convex,
    is_view_of,
    quad_mask,
    share_in_picture,
    side_lengths,
    signed_area,
)

SIZE = (1000, 1000)


@st.composite
def quads(draw):
    """Clockwise and convex, with a corner in each quarter of an ellipse that lies inside the picture."""
    angles = draw(st.floats(0, 7)) + np.pi / 2 * (np.arange(4) + draw(arrays(float, 4, elements=st.floats(0, 0.7))))
    radii = draw(arrays(float, 2, elements=st.floats(60, 300)))
    centre = draw(arrays(float, 2, elements=st.floats(310, 690)))
    return centre + radii * np.column_stack([np.cos(angles), np.sin(angles)])


@given(quads(), quads(), quads())
def test_homographies_map_their_corners_and_compose(a, b, c):
    np.testing.assert_allclose(warp_points(quad_from_square(a), UNIT_SQUARE), a, atol=1e-7)
    c_from_a = homography_between(b, c) @ homography_between(a, b)
    np.testing.assert_allclose(warp_points(c_from_a, a), c, atol=1e-5)


@given(quads(), quads())
def test_inner_points_go_where_opencv_sends_them(a, b):
    a, b = a.astype(np.float32), b.astype(np.float32)
    expected = cv2.perspectiveTransform(a.mean(0)[None, None], cv2.getPerspectiveTransform(a, b))[0, 0]
    np.testing.assert_allclose(warp_points(homography_between(a, b), a.mean(0)), expected, atol=0.05)


@given(quads(), quads())
def test_local_linear_is_the_derivative(a, b):
    b_from_a, centre, steps = homography_between(a, b), a.mean(0), 1e-3 * np.eye(2)
    differences = warp_points(b_from_a, centre + steps) - warp_points(b_from_a, centre - steps)
    np.testing.assert_allclose(local_linear(b_from_a, centre), differences.T / 2e-3, atol=1e-5)


@given(st.floats(0.1, 8), st.floats(0.1, 8))
def test_resizing_takes_the_edges_of_a_picture_to_those_of_the_resized_one(scale_x, scale_y):
    expected = UNIT_SQUARE * SIZE * (scale_x, scale_y) - 0.5
    np.testing.assert_allclose(warp_points(resizing(scale_x, scale_y), UNIT_SQUARE * SIZE - 0.5), expected, atol=1e-9)


def test_corners_in_a_line_have_no_homography():
    assert np.isnan(quad_from_square(np.array([[0.0, 0], [10, 0], [10, 10], [10, 20]]))).all()


@given(quads(), st.integers(0, 3))
def test_order_decides_convexity_and_facing(quad, shift):
    turned = np.roll(quad, shift, axis=0)
    assert signed_area(turned) == pytest.approx(cv2.contourArea(quad.astype(np.float32)), rel=1e-4)
    assert signed_area(turned[::-1]) == pytest.approx(-signed_area(quad))
    assert is_view_of(turned, quad) and is_convex(turned[::-1]) and not is_view_of(turned[::-1], quad)
    assert not is_convex(turned[[0, 2, 1, 3]])


@given(quads())
def test_a_mask_covers_its_quad(quad):
    assert abs(quad_mask(quad, SIZE).sum() - signed_area(quad)) < side_lengths(quad).sum()
    assert share_in_picture(quad, SIZE) == pytest.approx(1, abs=1e-3)
    assert share_in_picture(quad[::-1], SIZE) == pytest.approx(1, abs=1e-3)
    assert share_in_picture(quad + 2000, SIZE) == 0


@given(st.floats(0.01, 0.99))
def test_the_share_in_the_picture_is_measured_from_its_outer_edge(share):
    quad = 100 * UNIT_SQUARE + (100 * (share - 1) - 0.5, 50)
    assert share_in_picture(quad, SIZE) == pytest.approx(share, abs=1e-4)


@given(quads())
def test_the_error_of_a_shift_is_its_length(quad):
    assert corner_error(warp_points(translation(3, -4), quad), quad) == pytest.approx(5)


@given(quads(), st.booleans())
def test_a_good_quad_is_accepted_unchanged_in_either_direction(quad, anticlockwise):
    quad = quad[::-1] if anticlockwise else quad
    np.testing.assert_array_equal(checked_quad(quad.ravel().tolist(), SIZE), quad)


@given(st.lists(st.floats() | st.integers(-50, 1200), min_size=7, max_size=9))
def test_any_numbers_give_a_usable_quad_or_a_clear_error(numbers):
    with suppress(InputError):
        quad = checked_quad(numbers, SIZE)
        np.testing.assert_allclose(warp_points(homography_between(quad, quad), quad), quad, atol=1e-3)
