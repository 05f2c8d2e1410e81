"""A caller's optical flow in place of ours."""

import threading
from contextlib import closing
from itertools import islice, repeat

import cv2
import numpy as np
import pytest

import planetrack
from planetrack import InputError, Plane, Tracker
from planetrack.geometry.quad import corner_error
from shots import draw, part, picture, quad_at
from streams import MULTIPART, jpeg_parts, serve

POSTER = picture(1)


class Farneback:
    """A flow that the weights were not trained on."""

    def __init__(self):
        self.lock, self.images = threading.Lock(), []

    def __call__(self, source, target):
        self.images += [source, target]
        greys = [cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in (source, target)]
        return cv2.calcOpticalFlowFarneback(*greys, None, 0.5, 3, 15, 3, 5, 1.1, 0)


def worst_error(track, scene):
    return max(corner_error(result.corners, scene.quad(result.frame)) for result in track)


@pytest.mark.parametrize("method", ["woft", "woftsam"])
def test_a_clip_is_tracked_and_corrected_with_another_flow(poster, poster_movie, poster_track, method):
    track = planetrack.track(poster_movie, poster.quad(0), method=method, flow=Farneback())
    assert track.count("tracked") == poster.frames
    assert worst_error(track, poster) < 0.5
    assert not np.array_equal(track.corners, poster_track.corners)
    assert track.settings == {**poster_track.settings, "method": method}

    corrected = planetrack.retrack(track, again=(3, 5), flow=(flow := Farneback()))
    assert flow.images
    assert worst_error(corrected, poster) < 0.5


def test_the_weights_see_past_an_occluder_in_another_flow():
    tracker = Tracker(draw((POSTER, quad_at())), quad_at(), method="woft", flow=Farneback())
    for step in range(1, 5):
        quad = quad_at(4 * step, 0, 170, 0.02 * step, (0.05 * step, 0))
        result = tracker.update(draw((POSTER, quad), (picture(5), part(quad_at(), -0.2, -0.2, 0.45, 1.2))))
        assert result.status == "tracked"
        assert corner_error(result.corners, quad) < 1


def test_a_live_source_uses_it(poster):
    flow, (frame,) = Farneback(), jpeg_parts([poster.image(0)])
    with serve(repeat(frame, 300), header=MULTIPART) as served:
        live = planetrack.track_live(f"http://127.0.0.1:{served.port}", Plane(poster.quad(0)), method="woft", flow=flow)
        with closing(live):
            *_, last = islice(live, 2)
    assert flow.images
    assert corner_error(last.planes["plane1"].corners, poster.quad(0)) < 0.1


@pytest.mark.parametrize(("size", "aspect"), [(14, 1), (70, 12), (171, 4 / 3), (420, 1.7)])
def test_it_is_given_true_colours_at_sizes_that_a_network_takes(size, aspect):
    quad, colour, flow = quad_at(size=size, aspect=aspect), (200, 90, 30), Farneback()
    image = draw((POSTER // 16 + np.uint8(colour), quad))
    Tracker(image, quad, method="woft", flow=flow).update(image)
    for given in flow.images[0], flow.images[1]:
        height, width, channels = given.shape
        assert (given.dtype, channels, height % 8, width % 8) == (np.uint8, 3, 0, 0)
        assert min(height, width) >= 128
        np.testing.assert_allclose(given[height // 2, width // 2], np.add(colour, 8), atol=9)


def test_a_flow_may_have_gaps_any_layout_and_write_to_its_images(poster, poster_movie):
    def untidy(source, target):
        field = np.asfortranarray(Farneback()(source, target), float)
        field[:, :70], field[:40], source[:], target[:] = np.nan, 1e300, 0, 0
        return field

    assert worst_error(planetrack.track(poster_movie, poster.quad(0), method="woft", flow=untidy), poster) < 1


@pytest.mark.parametrize("offset", [np.nan, 0, 60])
def test_a_flow_that_finds_nothing_is_not_believed(offset):
    def stuck(source, _):
        return np.full((*source.shape[:2], 2), offset)

    tracker = Tracker(draw((POSTER, quad_at())), quad_at(), method="woft", flow=stuck)
    assert tracker.update(draw((POSTER, quad_at(25, 10)))).status == "lost"


@pytest.mark.parametrize("same", [True, False])
def test_a_stopped_run_carries_on_only_with_the_same_flow(poster, poster_movie, monkeypatch, caplog, same):
    def stop(progress):
        if progress.done == 3:
            raise KeyboardInterrupt

    def run(flow, **details):
        return planetrack.track(poster_movie, poster.quad(0), method="woft", flow=flow, **details)

    monkeypatch.setattr("planetrack.shot.checkpoint.EVERY_S", 0)
    with pytest.raises(KeyboardInterrupt):
        run(Farneback(), resume=True, progress=stop)
    visits, flow = [], Farneback() if same else lambda *images: Farneback()(*images)
    resumed = run(flow, resume=True, progress=visits.append)

    assert len(visits) == (4 if same else 6)
    assert not [record for record in caplog.records if record.levelname != "INFO"]
    np.testing.assert_allclose(resumed.corners, run(flow).corners, atol=0.3)


@pytest.mark.parametrize(
    ("method", "flow", "message"),
    [
        ("auto", Farneback(), "auto takes no flow: choose the method woft or woftsam"),
        ("woft", "raft", "must be a function of two images"),
        ("woft", Farneback, "must be a function of two images"),
        ("woft", lambda *images: Farneback()(*images).transpose(2, 0, 1), r"shape \(H, W, 2\).* not \(2, "),
        ("woft", lambda *images: None, r"shape \(H, W, 2\)"),
    ],
)
def test_a_flow_that_cannot_be_used_is_refused(poster, poster_movie, method, flow, message):
    with pytest.raises(InputError, match=message):
        planetrack.track(poster_movie, poster.quad(0), method=method, flow=flow)
    with pytest.raises(InputError, match=message):
        Tracker(poster.image(0), poster.quad(0), method=method, flow=flow).update(poster.image(1))
