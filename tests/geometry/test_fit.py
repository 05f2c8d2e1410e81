import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from planetrack.geometry import rigid
from planetrack.geometry.fit import Gaussian, fit_quad, point_constraints
from planetrack.geometry.homography import quad_from_square, warp_points
from planetrack.geometry.quad import corner_error
from planetrack.trackers.auto.motion_filter import MotionFilter
from shots import quad_at

TILTS = st.tuples(st.floats(-0.8, 0.8), st.floats(-0.8, 0.8))
QUADS = st.builds(quad_at, st.floats(-200, 200), st.floats(-100, 100), st.floats(60, 250), st.floats(-3, 3), TILTS)


def seen_points(quad, noise_px=0.0, outliers=0, count=120):
    rng = np.random.default_rng(0)
    plane = rng.uniform(0, 1, (count, 2))
    seen = warp_points(quad_from_square(quad), plane) + rng.normal(0, noise_px, (count, 2))
    seen[:outliers] += rng.uniform(5, 30, (outliers, 2))
    return point_constraints(plane, seen, np.tile(np.eye(2) / 0.2, (count, 1, 1)), np.ones(count))


@given(QUADS)
def test_exact_points_give_the_exact_quad(quad):
    assert corner_error(fit_quad(seen_points(quad), Gaussian.around(quad + 5, 1e3)).quad, quad) < 0.02


@given(QUADS)
def test_a_third_of_the_points_may_be_wrong(quad):
    fit = fit_quad(seen_points(quad, 0.2, outliers=40), Gaussian.around(quad - 2, 50), rounds=6)
    assert corner_error(fit.quad, quad) < 3 * fit.error_px < 2


def test_what_is_not_measured_stays_with_the_prior():
    quad = quad_at()
    rows = seen_points(quad + np.array([3, 4]))[np.arange(0, 240, 2)]  # Only x is measured.
    fit = fit_quad(rows, Gaussian.around(quad, 10))
    np.testing.assert_allclose(fit.quad - quad, [[3, 0]] * 4, atol=0.02)
    assert fit.error_px > 7


@given(QUADS)
def test_a_rigid_view_is_recovered_from_its_quad(quad):
    centred = quad - [319.5, 179.5]
    view = rigid.view_of(centred, np.log(600), np.array([np.log(4 / 3), 0, 0, 0]))
    np.testing.assert_allclose(rigid.project_with_jacobian(view)[0].reshape(4, 2), centred, atol=1e-6)


def measured(motion, quad):
    return motion.corrected(fit_quad(seen_points(quad), Gaussian.around(quad, 100)))


def test_the_filter_learns_the_lens_and_tells_a_rectangle_from_its_quarter_turn():
    motion = MotionFilter.start(quad_at(), (640, 360), outlined=True)
    for i in range(1, 30):
        motion = measured(motion, quad := quad_at(2 * i, 0, 170, 0, (0.025 * i, 0.015 * i)))
    assert abs(motion.focal_px / 600 - 1) < 0.05
    assert (
        motion.placed_at(quad, 1.0).shape_distance < 3 < 50 < motion.placed_at(np.roll(quad, 1, 0), 1.0).shape_distance
    )


def test_the_filter_lands_on_exact_measurements_that_no_rigid_motion_explains():
    rng, quad = np.random.default_rng(1), quad_at()
    motion = MotionFilter.start(quad, (640, 360), outlined=True)
    for _ in range(60):
        quad = quad + rng.normal(0, 2, (4, 2))
        motion = measured(motion, quad)
        assert corner_error(motion.gaussian.quad, quad) < 0.3
