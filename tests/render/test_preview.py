from dataclasses import replace
from fractions import Fraction

import av
import numpy as np
import pytest

import planetrack
from media import encode, read_all, write_images
from planetrack import Footage, Status, write_preview
from planetrack.render.kinds.overlay import COLOURS, draw_result


def colour_at(image, point):
    x, y = np.round(point).astype(int)
    return image[y, x].astype(int)


def test_the_preview_shows_the_results_that_the_track_ends_with(poster_track, tmp_path):
    moved = replace(poster_track.at(2), status=Status.COARSE, corners=poster_track.corners[2] + 20, revised=True)
    track = replace(poster_track, results=(*poster_track.results[:2], moved))

    write_preview(track, tmp_path / "a.mp4")

    for result, picture in zip(track, read_all(tmp_path / "a.mp4"), strict=True):
        # 4:2:0 smears the colour of a dot this small.
        np.testing.assert_allclose(colour_at(picture.image, result.corners[0]), COLOURS[result.status], atol=35)


@pytest.mark.parametrize("name", ["out.mp4", "out.MOV", "take:1.mkv"])
@pytest.mark.parametrize("ticks", [[0, 1, 2, 3, 4, 5], [0, 1, 2, 3, 9, 10]])
def test_the_preview_keeps_timing_aspect_and_colour_and_pads_odd_sizes(poster, tmp_path, ticks, name):
    def anamorphic(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)

    images = [poster.image(0)[:269, :479].copy()] * 6
    images[0][-40:, :40] = (20, 191, 40)
    rate = Fraction(30000, 1001)
    source = encode(tmp_path / "a.mov", images, pixel_format="yuv444p", rate=rate, ticks=ticks, configure=anamorphic)

    write_preview(planetrack.track(source, poster.quad(0), method="woft"), tmp_path / name)

    with Footage(tmp_path / name) as footage:
        pictures = list(footage)
    assert (footage.info.size, footage.info.rate, footage.info.pixel_aspect) == ((480, 270), rate, Fraction(4, 3))
    assert [picture.time for picture in pictures] == pytest.approx([float(tick / rate) for tick in ticks], abs=1e-3)
    np.testing.assert_allclose(pictures[-1].image[-20, 20], (20, 191, 40), atol=5)
    with av.open(tmp_path / name) as container:
        codec = container.streams.video[0].codec_context
        assert (codec.colorspace, codec.color_primaries, codec.color_trc, codec.color_range) == (1, 1, 1, 1)


def test_a_frame_missing_from_a_sequence_is_black(poster, tmp_path):
    folder = write_images(tmp_path / "frames", {"1.bmp": poster.image(0), "3.bmp": poster.image(2)})
    write_preview(planetrack.track(folder, poster.quad(0), method="woft"), tmp_path / "a.mp4")
    assert [picture.image.mean() < 5 for picture in read_all(tmp_path / "a.mp4")] == [False, True, False]


def test_corners_far_outside_the_picture_can_be_drawn(poster_track):
    image = np.zeros((16, 16, 3), np.uint8)
    draw_result(image, replace(poster_track.at(0), corners=[[-9e4, 15], [9e4, 15], [9e4, 9e4], [-9e4, 9e4]]))
    assert image[15].any()


def test_the_preview_draws_every_plane_on_the_frames_that_it_has(poster_track, tmp_path):
    moved = [replace(each, status=Status.COARSE, corners=each.corners + 40) for each in poster_track.results[2:4]]

    write_preview([poster_track, replace(poster_track, name="other", results=tuple(moved))], tmp_path / "a.mp4")

    def is_dotted(image, corner, status):
        return np.allclose(colour_at(image, corner), COLOURS[status], atol=35)

    pairs = list(
        zip((picture.image for picture in read_all(tmp_path / "a.mp4")), poster_track.corners[:, 0], strict=True)
    )
    assert all(is_dotted(image, corner, Status.TRACKED) for image, corner in pairs)
    assert [is_dotted(image, corner + 40, Status.COARSE) for image, corner in pairs] == [0, 0, 1, 1, 0, 0]
