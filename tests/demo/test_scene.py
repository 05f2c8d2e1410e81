from itertools import islice

import cv2
import numpy as np
import pytest

from media import read_all, write_images
from planetrack import InputError
from planetrack.cli.demo import demo_scene
from planetrack.demo.desk import CHARCOAL
from planetrack.demo.film import write_clip
from planetrack.demo.inserts import GRAIN_LEVELS, InsertShot
from planetrack.demo.photos import Photos
from planetrack.demo.pictures import PAPER
from planetrack.demo.rooms import room_shot
from planetrack.demo.scene import Scene
from planetrack.demo.walls import wall_shot
from planetrack.evaluate.layouts import open_dataset
from planetrack.geometry.quad import NEXT, side_lengths, sides
from shots import picture


@pytest.mark.parametrize("index", [0, 45])
def test_the_true_quad_lies_on_the_edges_that_are_drawn(index):
    scene = Scene("blank")
    quad, image = scene.quad(index), scene.image(index)[..., 0].astype(np.float32)
    share_of_paper = (image - CHARCOAL[0]) / (PAPER[0] - CHARCOAL[0])
    normals = sides(quad)[:, ::-1] * (-1, 1) / side_lengths(quad)[:, None]

    for start, end, normal in zip(quad, quad[NEXT], normals, strict=True):
        across = np.linspace(start, end, 100)[10:-10, None] + np.linspace(-2.5, 2.5, 21)[:, None] * normal
        profile = cv2.remap(share_of_paper, across.astype(np.float32), None, cv2.INTER_LINEAR)
        # Half of a profile that is centred on the edge is paper; 0.01 is 0.05 px.
        assert profile.mean() == pytest.approx(0.5, abs=0.01)


def test_the_demo_is_covered_then_leaves_then_returns_with_no_hole_in_the_set():
    scene = demo_scene()
    first, covered, gone, last = (scene.visible(index) for index in (0, 45, 122, scene.frames - 1))
    assert min(first, last) > 0.999 and 0.5 < covered < 0.8 and gone == 0
    assert all(scene.image(index).max(axis=2).min() > 0 for index in range(0, scene.frames, 15))


def test_a_frame_depends_only_on_the_seed_and_its_index():
    scene, again, other = (Scene(size=(320, 180), seed=seed) for seed in (1, 1, 2))
    scene.image(9)
    np.testing.assert_array_equal(scene.image(3), again.image(3))
    assert (scene.image(3) != other.image(3)).any()


def on_a_card(frame, size=(96, 64)):
    """The target seen from the front, by its true quad."""
    card = np.float32([(0, 0), (size[0], 0), size, (0, size[1])])
    front = cv2.warpPerspective(frame.image, cv2.getPerspectiveTransform(np.float32(frame.quad), card), size)
    return cv2.GaussianBlur(np.float32(front), (0, 0), 1)


@pytest.mark.parametrize(
    "shot",
    [
        lambda photos: islice(wall_shot("held_frames", photos, 3), 0, 16, 15),
        lambda photos: islice(room_shot("scale", photos, 3, frames=30, size=(480, 270), varied=True), 0, 5, 4),
    ],
    ids=["wall", "room"],
)
def test_the_true_quad_stays_on_the_same_picture(shot, tmp_path):
    write_images(tmp_path, {"a.PNG": picture(1), "b.jpg": picture(2, (200, 300))})
    first, later = shot(Photos(tmp_path))
    shifted = later._replace(quad=later.quad + 2)
    right, wrong = (np.corrcoef(on_a_card(first).flat, on_a_card(each).flat)[0, 1] for each in (later, shifted))
    assert np.abs(later.quad - first.quad).max() > 20
    assert right > max(wrong, 0.9)


def test_a_clip_of_drawn_pictures_is_read_by_eval_with_its_cut(tmp_path):
    write_clip(tmp_path, islice(wall_shot("cut_to_another_screen", Photos(), 1), 23, 27))
    [sequence] = open_dataset(tmp_path).sequences
    labels = sequence.labels()
    assert (labels.visible.tolist(), labels.truth.frames.tolist()) == ([1, 1, 0, 0], [0, 1])
    assert len(read_all(sequence.footage)) == 4


def test_a_plate_and_its_ideal_differ_only_on_the_plane_and_not_on_the_finger():
    shot = InsertShot("green_finger", Photos(), 1)
    differs = np.abs(next(shot.plate()) - next(shot.ideal())).max(axis=2) > 6 * GRAIN_LEVELS
    inside = cv2.fillConvexPoly(np.zeros(differs.shape, np.uint8), np.int32(shot.quad(0)), 1)
    assert not differs[cv2.dilate(inside, np.ones((7, 7))) == 0].any()
    assert differs[inside > 0].mean() > 0.8 and not differs[222:228, 375:381].any()


def test_a_folder_without_readable_photographs_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no photographs"):
        Photos(tmp_path)
    (tmp_path / "empty.jpg").touch()
    with pytest.raises(InputError, match=r"cannot read the photograph .*empty\.jpg"):
        Photos(tmp_path)[0]
