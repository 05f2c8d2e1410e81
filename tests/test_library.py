import pickle
from dataclasses import FrozenInstanceError

import numpy as np
import pytest

import planetrack
from media import write_images
from planetrack import InputError, Status, Tracker
from planetrack.geometry.homography import warp_points
from planetrack.geometry.quad import corner_error
from planetrack.trackers import methods
from planetrack.trackers.base import LOST, Estimate, Method


class Hindsight(Method):
    """Loses the frame with index 2, and finds it one frame later. It then smooths that and the one before."""

    def __init__(self, reference, quad, options):
        self.quad, self.index = quad, 0

    def update(self, frame):
        self.index = frame.index
        return LOST if frame.index == 2 else Estimate(Status.TRACKED, self.quad + frame.index, 0.9)

    def revisions(self):
        smoothed = {1: Estimate(Status.TRACKED, self.quad + 1.1, 0.9), 2: Estimate(Status.COARSE, self.quad + 2, 0.5)}
        return smoothed if self.index == 3 else {}


@pytest.fixture
def gapped_folder(poster, tmp_path):
    return write_images(tmp_path, {f"{number}.bmp": poster.image(0) for number in (1001, 1003, 1004, 1005)})


def test_a_clip_is_tracked_in_one_call(poster, poster_track):
    assert poster_track.frames.tolist() == list(range(poster.frames))
    assert poster_track.count(Status.TRACKED) == len(poster_track) and poster_track.lost_ranges == []
    for result in poster_track:
        assert corner_error(result.corners, poster.quad(result.frame)) < 1
        assert result.time == pytest.approx(result.frame / 30)
        assert result.homography[2, 2] == 1
        np.testing.assert_allclose(warp_points(result.homography, poster.quad(0)), result.corners, atol=1e-6)


def test_anticlockwise_corners_keep_their_order(poster, poster_movie):
    track = planetrack.track(poster_movie, poster.quad(0)[::-1].ravel().tolist())
    assert corner_error(track.corners[-1], poster.quad(poster.frames - 1)[::-1]) < 1


@pytest.mark.parametrize(("mode", "lost"), [("file", [(1002, 1002)]), ("causal", [(1002, 1002), (1004, 1004)])])
def test_only_file_mode_revises_and_gaps_do_not_misplace_it(poster, gapped_folder, monkeypatch, mode, lost):
    monkeypatch.setitem(methods.CLASSES, "auto", f"{__name__}:Hindsight")
    seen = []

    track = planetrack.track(gapped_folder, poster.quad(0), mode=mode, progress=seen.append)

    assert track.lost_ranges == lost
    assert [result.frame for result in track if result.revised] == ([1004] if mode == "file" else [])
    assert [each.result.frame for each in seen] == track.frames.tolist() == list(range(1001, 1006))
    assert np.isnan(track.corners[1]).all() and np.isnan(track.homographies[1]).all() and track.confidences[1] == 0
    np.testing.assert_allclose(track.at(1005).corners, poster.quad(0) + 3)
    with pytest.raises(InputError, match="from 1001 to 1005"):
        track.at(0)


def test_a_second_key_marks_only_the_frames_whose_status_it_changes(poster, poster_movie, monkeypatch):
    def update(self, frame):  # From the reference it loses frame 2, which tracking from the key then finds.
        return LOST if frame.index == 2 else Estimate(Status.TRACKED, self.quad, 0.9)

    monkeypatch.setitem(methods.CLASSES, "auto", f"{__name__}:Hindsight")
    monkeypatch.setattr(Hindsight, "update", update)
    track = planetrack.track(poster_movie, poster.quad(0), keys={5: poster.quad(0) + 10})
    assert track.count(Status.TRACKED) == 6 and [result.frame for result in track if result.revised] == [2]


def test_broken_footage_raises_with_the_frames_so_far(poster, gapped_folder):
    (gapped_folder / "1004.bmp").write_bytes(b"junk")
    with pytest.raises(planetrack.IncompleteTrackError, match="frame 1004") as failure:
        planetrack.track(gapped_folder, poster.quad(0))
    assert pickle.loads(pickle.dumps(failure.value)).track.frames.tolist() == [1001, 1002, 1003]


def test_a_tracker_agrees_with_the_whole_clip_call_even_from_one_reused_buffer(poster, poster_movie):
    whole = planetrack.track(poster_movie, poster.quad(0), mode="causal")
    assert whole.count(Status.TRACKED) == poster.frames
    with planetrack.Footage(poster_movie) as footage:
        buffer = next(footage).image
        with Tracker(buffer, poster.quad(0)) as tracker:
            for picture in footage:
                buffer[:] = picture.image
                result = tracker.update(buffer, picture.time)
                buffer[:] = 0
                assert (result.frame, result.time) == (picture.frame, picture.time)
                # A movie is tracked from its own luma and chroma, and these images have been rounded to RGB.
                np.testing.assert_allclose(result.corners, whole.at(result.frame).corners, atol=0.03)
    with pytest.raises(InputError, match="closed"):
        tracker.update(buffer)


@pytest.mark.parametrize(
    "convert",
    [lambda rgb: rgb[..., 1], lambda rgb: rgb[..., 1:2], lambda rgb: rgb[..., [0, 1, 2, 0]], np.asfortranarray],
)
def test_grey_rgba_and_strided_images_are_accepted(poster, convert):
    result = Tracker(convert(poster.image(0)), poster.quad(0)).update(convert(poster.image(1)))
    assert corner_error(result.corners, poster.quad(1)) < 1


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (None, "not NoneType"),
        (np.zeros((270, 480, 3), np.float32), "not float32"),
        (np.zeros((3, 270, 480), np.uint8), r"\(H, W, 3\) RGB"),
        (np.zeros((0, 0, 3), np.uint8), "0 x 0"),
        (np.zeros((480, 270, 3), np.uint8), "270 x 480, but the first was 480 x 270"),
    ],
)
def test_a_bad_image_is_refused_and_the_tracker_carries_on(poster, image, message):
    tracker = Tracker(poster.image(0), poster.quad(0))
    with pytest.raises(InputError, match=message):
        tracker.update(image)
    assert tracker.update(poster.image(1)).frame == 1


@pytest.mark.parametrize("colour", [(0, 0, 0), (20, 200, 40)])
def test_a_blank_first_frame_is_refused(poster, colour):
    with pytest.raises(InputError, match="blank"):
        Tracker(np.full((270, 480, 3), colour, np.uint8), poster.quad(0))


def test_each_call_refuses_the_mode_that_it_cannot_honour(poster, poster_movie):
    with pytest.raises(InputError, match="cannot revise"):
        Tracker(poster.image(0), poster.quad(0), mode="file")
    with pytest.raises(InputError, match="real time"):
        planetrack.track(poster_movie, poster.quad(0), mode="live")


def test_results_are_frozen(poster_track):
    with pytest.raises(FrozenInstanceError):
        poster_track.at(1).status = Status.LOST
    with pytest.raises(ValueError, match="read-only"):
        poster_track.at(1).corners[0, 0] = 0


def test_a_homography_whose_h33_vanishes_stays_finite():
    quad = np.array([[100.0, 100], [200, 100], [200, 200], [100, 200]])
    seen = warp_points(np.array([[1, 0, 50], [0, 1, 0], [0.005, 0, 0]]), quad)
    result = planetrack.Result.from_estimate(Estimate(Status.TRACKED, seen, 1), quad, 1, None, size=(320, 240))
    assert np.abs(result.homography).max() == 1
    np.testing.assert_allclose(warp_points(result.homography, quad), seen)


def test_every_exported_name_and_method_exists():
    assert all(getattr(planetrack, name) for name in planetrack.__all__)
    assert set(methods.CLASSES) == set(planetrack.support.options.METHODS)
