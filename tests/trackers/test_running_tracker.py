"""A running `Tracker`: its target's picture, times, reseeding and resetting."""

import threading
import time
from functools import cache

import cv2
import numpy as np
import pytest

from planetrack import InputError, Status, Tracker
from planetrack.geometry.homography import warp_points
from planetrack.geometry.quad import corner_error
from planetrack.measure.frame import Frame
from planetrack.trackers.finder import Finder
from planetrack.trackers.optics import Optics
from shots import SIZE, draw, flat, part, picture, quad_at


def poster(seed):
    """All have the same white margin."""
    face = flat(240)
    face[14:-14, 14:-14] = picture(seed)[14:-14, 14:-14]
    return face


def place(index, x=-120):
    return quad_at(x=x + 2 * index, y=index / 2, size=150)


@cache
def shot(index, seed=1):
    return draw((poster(seed), place(index)))


def assert_on(result, quad):
    assert result.status is Status.TRACKED and corner_error(result.corners, quad) < 1


@pytest.mark.parametrize("dark_between", [False, True])
def test_a_lookalike_in_the_targets_place_is_never_tracked(dark_between):
    with Tracker(shot(0), picture=poster(1)) as tracker:
        for index in range(1, 4):
            assert_on(tracker.update(shot(index)), place(index))
        if dark_between:
            tracker.update(flat(0, (640, 360)))
        statuses = [tracker.update(shot(4 + index // 4, seed=2)).status for index in range(13)]
        assert Status.TRACKED not in statuses and statuses[-1] is Status.LOST
        assert not dark_between or set(statuses) == {Status.LOST}

        both = draw((poster(2), place(7)), (poster(1), place(7, x=130)))
        assert_on([tracker.update(both) for _ in range(6)][-1], place(7, x=130))


def test_a_target_that_is_half_covered_is_found_and_held():
    def covered(index):
        return draw((poster(1), place(index)), (flat(90), part(place(index), 0.6, -0.1, 1.1, 1.1)))

    with Tracker(covered(0), picture=poster(1)) as tracker:
        for index in range(1, 5):
            assert_on(tracker.update(covered(index)), place(index))


def test_the_check_allows_for_the_blur_of_a_fast_move_and_still_refuses_a_lookalike():
    finder, quad = Finder(poster(1), Optics(SIZE)), place(0)
    own, other = (Frame(cv2.blur(shot(0, seed), (41, 1))) for seed in (1, 2))
    before = quad - np.array([50, 0])
    assert finder.check(own, quad, None)[0] < 0.5 < 0.75 < finder.check(own, quad, before)[0]
    assert finder.check(other, quad, before)[0] < 0.15


def test_live_updates_do_not_wait_for_the_search_and_its_find_catches_up(monkeypatch):
    find, may_search, searchers = Finder.find, threading.Event(), set()

    def held_back(finder, frame):
        searchers.add(threading.current_thread())
        assert may_search.wait(120)
        return find(finder, frame)

    with Tracker(shot(0, seed=2), picture=poster(1), mode="live") as tracker:
        monkeypatch.setattr(Finder, "find", held_back)
        assert {tracker.update(shot(index)).status for index in range(30)} == {Status.LOST}
        may_search.set()
        deadline = time.monotonic() + 120
        while (result := tracker.update(shot(29))).status is not Status.TRACKED and time.monotonic() < deadline:
            time.sleep(0.05)
        assert_on(result, place(29))
    assert threading.current_thread() not in searchers and not any(thread.is_alive() for thread in searchers)


def test_reseeding_moves_the_track_and_keeps_the_first_reference():
    with Tracker(shot(0), place(0) + 9, time=0) as tracker:
        tracker.update(shot(1), 0.04)
        assert (seeded := tracker.reseed(place(1))).frame == 1 and seeded.velocity is None
        assert_on(result := tracker.update(shot(2), 0.08), place(2))
        np.testing.assert_allclose(result.velocity, np.tile([50, 12.5], (4, 1)), atol=0.25 / 0.04)
        np.testing.assert_allclose(warp_points(result.homography, place(0) + 9), result.corners, atol=1e-6)

        tracker.reseed(part(place(0), 0.1, 0.1, 0.9, 0.9), shot(0))
        for bad, message in ((place(2)[::-1], "other way round"), ([1, 2, 3], "8 numbers")):
            with pytest.raises(InputError, match=message):
                tracker.reseed(bad)
        assert_on(tracker.update(shot(3)), part(place(3), 0.1, 0.1, 0.9, 0.9))


@pytest.mark.parametrize("target", [{"quad": place(0)}, {"picture": poster(1)}], ids=["quad", "picture"])
def test_a_reset_goes_back_to_the_first_target(target):
    twins = draw((poster(1), place(2)), (poster(2), place(2, x=130)))
    with Tracker(shot(0), time=0, **target) as tracker:
        tracker.update(twins, 0.1)
        tracker.reseed(place(2, x=130))
        tracker.reset()
        assert tracker.result.status is Status.LOST and tracker.predict(0.2) is None
        assert_on(result := tracker.update(twins, 0.2), place(2))
        assert (result.frame, result.velocity) == (2, None)
    with pytest.raises(InputError, match="closed"):
        tracker.reset()


def test_times_that_say_nothing_give_no_velocity():
    with Tracker(shot(0), place(0)) as tracker:
        with pytest.raises(InputError, match="time of each image"):
            tracker.predict(1.0)
        for bad in (float("nan"), "1.0"):
            with pytest.raises(InputError, match="number of seconds"):
                tracker.update(shot(1), bad)
        for index, seconds in enumerate([5.0, 5.0, 4.0, 60.0], 1):
            assert_on(result := tracker.update(shot(index), seconds), place(index))
            assert result.velocity is None
