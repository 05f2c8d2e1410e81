from contextlib import ExitStack

import pytest
from threadpoolctl import ThreadpoolController

import planetrack
from planetrack.support import threads as limits
from planetrack.trackers.woft.flow import dis_flow

CALLERS = 3


@pytest.fixture
def threads():
    """Gives the thread counts of the BLAS libraries, for which the caller has a setting of its own."""
    limits._pools.cache_clear()  # Other tests load more libraries.
    pools = ThreadpoolController().select(threading_layer="pthreads")
    if not len(pools):
        pytest.skip("NumPy's BLAS has no threads of its own here")
    with pools.limit(limits=CALLERS):
        yield lambda: {pool["num_threads"] for pool in pools.info()}


def test_tracking_uses_one_thread_and_then_gives_the_callers_setting_back(threads, poster, poster_movie):
    seen = []

    def flow(source, target):
        seen.append(threads())
        return dis_flow(source, target)

    track = planetrack.track(poster_movie, poster.quad(0), frames=(0, 2), method="woft", flow=flow)
    planetrack.retrack(track, again=(1, 2), flow=flow)
    with planetrack.Tracker(poster.image(0), poster.quad(0), method="woft", flow=flow) as tracker:
        tracker.update(poster.image(1))
        with pytest.raises(planetrack.InputError):
            tracker.update(None)
        assert threads() == {CALLERS}
    assert set().union(*seen) == {1}


def test_calls_that_overlap_restore_it_only_when_the_last_ends(threads):
    with ExitStack() as first, ExitStack() as second:
        first.enter_context(limits.one_blas_thread())
        second.enter_context(limits.one_blas_thread())
        first.close()
        assert threads() == {1}
    assert threads() == {CALLERS}
