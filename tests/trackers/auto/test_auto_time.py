"""The default method with timestamps, and in both directions."""

import numpy as np
import pytest

import planetrack
from planetrack.trackers.auto.clock import Clock
from planetrack.trackers.auto.config import Config
from planetrack.trackers.auto.smoother import Revision
from shots import draw, part, picture, quad_at


@pytest.mark.parametrize(
    ("times", "gaps"),
    [
        ([0.04, 0.081, 0.119, 0.24, 0.28, 9], [1, 1, 1, 3, 1, 8]),
        ([0.04, 0.04, 0.02, None, 0.5], [1] * 5),
    ],
)
def test_dropped_frames_are_counted_from_the_timestamps(times, gaps):
    clock = Clock(0.0)
    assert [clock.gap(time) for time in times] == gaps


def test_a_tile_is_not_taken_for_its_neighbour_across_dropped_frames():
    floor = np.tile(picture(2, (60, 60)), (12, 24, 1))

    def tile(number):
        return quad_at(size=60, aspect=1.0) + np.array([14.0 * number - 150, 0])

    def image(number):
        return draw((floor, part(tile(number), -12, -6, 12, 6)))

    with planetrack.Tracker(image(0), tile(0), time=0.0) as tracker:
        for number in [1, 2, 3, 4, 5, 6, 10, 11, 15, 16]:
            result = tracker.update(image(number), number / 25)
            np.testing.assert_allclose(result.corners, tile(number), atol=0.5)


def test_two_passes_that_disagree_leave_a_frame_in_doubt():
    forwards = Revision(quad_at(), 0.83, 0.75, 1.0, False)
    far = forwards.fused(Revision(quad_at(40), 0.85, 0.6, 1.0, True))
    near = forwards.fused(Revision(quad_at(2), 0.85, 0.6, 1.0, True))
    assert far.confidence < Config().tracked < near.confidence
    np.testing.assert_allclose(far.quad, quad_at())
    np.testing.assert_allclose(near.quad, (quad_at() + quad_at(2)) / 2)
