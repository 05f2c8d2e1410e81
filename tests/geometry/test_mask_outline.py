import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from planetrack.geometry.mask_outline import mask_outline, mask_within, outline_corners
from planetrack.geometry.quad import quad_mask
from planetrack.trackers.sam_h.corner_pose import quad_from_corners

SIZE = (640, 480)
QUAD = np.array([[200.0, 120.0], [450.0, 140.0], [430.0, 340.0], [180.0, 310.0]])


def turned(points, angle, scale=1.0, shift=(0, 0)):
    rotation = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return (points - QUAD.mean(0)) @ rotation * scale + QUAD.mean(0) + shift


def corners_of(mask):
    return outline_corners(mask_outline(mask))


@st.composite
def quads(draw):
    """Clockwise, in the picture, at any angle and in moderate perspective."""
    nudges = np.reshape(draw(st.lists(st.floats(-30, 30), min_size=8, max_size=8)), (4, 2))
    return turned(QUAD + nudges, draw(st.floats(-np.pi, np.pi)), draw(st.floats(0.4, 1.0)))


@given(quads(), st.integers(0, 3), st.booleans())
def test_a_drawn_quad_is_recovered_in_the_order_of_the_last_one(quad, shift, anticlockwise):
    quad = np.roll(quad[::-1] if anticlockwise else quad, shift, 0)
    found = quad_from_corners(corners_of(mask_within(quad, SIZE)), quad + 8)
    assert np.hypot(*(found - quad).T).max() < 1.5


def test_corners_lie_on_the_edges_of_pixels():
    mask = np.zeros(SIZE[::-1], bool)
    mask[100:300, 150:450] = True
    expected = np.array([[149.5, 99.5], [449.5, 99.5], [449.5, 299.5], [149.5, 299.5]])
    np.testing.assert_allclose(quad_from_corners(corners_of(mask), expected), expected, atol=0.05)


def test_a_bite_a_hole_a_hidden_corner_and_specks_do_not_move_the_corners():
    mask = quad_mask(QUAD, SIZE).astype(np.uint8) * 255
    for centre, radius in [((320, 130), 40), ((310, 240), 50), ((430, 340), 35)]:
        cv2.circle(mask, centre, radius, 0, -1)
    mask[20:23, 20:23] = mask[400:403, 600:603] = 255
    np.testing.assert_allclose(quad_from_corners(corners_of(mask), QUAD), QUAD, atol=1.5)


@pytest.mark.parametrize("rounding_px", [1, 25])
def test_a_side_out_of_the_picture_leaves_two_corners_even_if_they_are_rounded(rounding_px):
    quad = turned(QUAD, 0, shift=(280, 0))
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (rounding_px, rounding_px))
    corners = corners_of(cv2.morphologyEx(quad_mask(quad, SIZE).astype(np.uint8), cv2.MORPH_OPEN, disc))
    assert len(corners) == 2
    np.testing.assert_allclose(quad_from_corners(corners, QUAD + np.array([260, 0])), quad, atol=3)


@pytest.mark.parametrize("mask", [np.zeros((40, 60)), np.ones((40, 60)), np.eye(40), np.ones((1, 1))])
def test_masks_without_a_shape_have_no_corners(mask):
    assert corners_of(mask).shape == (0, 2)


@given(st.integers(0, 10_000), st.floats(0.5, 12))
def test_any_mask_gives_at_most_four_finite_corners(seed, blob_px):
    noise = np.random.default_rng(seed).normal(size=(90, 120))
    corners = corners_of(cv2.GaussianBlur(noise, (0, 0), blob_px) > 0)
    assert len(corners) <= 4 and np.isfinite(quad_from_corners(corners, QUAD)).all()


@given(st.sets(st.integers(0, 3), min_size=2), st.floats(-0.3, 0.3), st.floats(0.9, 1.1), st.integers(0, 3))
def test_two_or_more_corners_carry_a_similarity(seen, angle, scale, shift):
    moved = turned(QUAD, angle, scale, (12, -7))
    corners = np.roll(moved[sorted(seen)], shift, 0)
    np.testing.assert_allclose(quad_from_corners(corners, QUAD), moved, atol=1e-6)


def test_one_corner_translates_and_none_holds():
    np.testing.assert_allclose(quad_from_corners(QUAD[2:3] + 9, QUAD), QUAD + 9)
    np.testing.assert_array_equal(quad_from_corners(np.empty((0, 2)), QUAD), QUAD)
