import cv2
import numpy as np
import pytest

from planetrack.demo.scene import Scene
from planetrack.geometry.quad import corner_error, quad_mask
from planetrack.measure.frame import Frame
from planetrack.support.errors import ModelError
from planetrack.support.options import Options
from planetrack.trackers.base import Status
from planetrack.trackers.sam_h import SamH

OPTIONS = Options(method="sam-h", mask_size=224, device="cpu")
POSTER = Scene("poster", size=(480, 270))
IMAGE, QUAD = POSTER.image(0), POSTER.quad(0)
MASK = quad_mask(QUAD, POSTER.size)
UPSIDE_DOWN_QUAD = np.array(POSTER.size) - 1 - QUAD


def started(quad=QUAD):
    return SamH(Frame(IMAGE), quad, OPTIONS)


def upside_down(index):
    return Frame(IMAGE[::-1, ::-1].copy(), index), MASK[::-1, ::-1]


@pytest.mark.parametrize(("target", "order"), [("screen", [0, 1, 2, 3]), ("blank", [2, 1, 0, 3])])
def test_it_follows_a_target_without_steady_texture_in_either_order(target, order):
    scene = Scene(target, size=(480, 270))
    method = SamH(Frame(scene.image(0)), scene.quad(0)[order], OPTIONS)
    for index in range(2, 12, 2):
        estimate = method.update(Frame(scene.image(index), index))
        assert estimate.status == Status.TRACKED
        # One cell of the mask is 8.6 px wide here.
        assert corner_error(estimate.quad, scene.quad(index)[order]) < 8


def test_a_black_frame_is_lost_and_the_target_is_found_again():
    method = started()
    lost = method.update(Frame(np.zeros_like(IMAGE), 1))
    assert (lost.status, lost.quad, lost.confidence) == (Status.LOST, None, 0)
    for index in range(2, 8):
        estimate = method.update(Frame(POSTER.image(index), index))
    assert estimate.status == Status.TRACKED and corner_error(estimate.quad, POSTER.quad(7)) < 8


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [1, 0, 3, 2]])
@pytest.mark.parametrize("seen_leaving", [True, False])
def test_a_target_that_returns_upside_down_gets_its_own_corners(order, seen_leaving):
    method = started(QUAD[order])
    if seen_leaving:
        method.update_from_mask(Frame(IMAGE, 1), None)
    first = 2 if seen_leaving else 50
    estimates = [method.update_from_mask(*upside_down(index)) for index in range(first, first + 6)]
    assert estimates[-1].status == Status.TRACKED
    for estimate in estimates:
        assert estimate.status == Status.COARSE or corner_error(estimate.quad, UPSIDE_DOWN_QUAD[order]) < 2


def test_a_quarter_turn_is_undone_in_the_right_direction():
    method = started()
    method.update_from_mask(Frame(IMAGE, 1), None)
    for index in range(2, 8):
        estimate = method.update_from_mask(Frame(np.rot90(IMAGE).copy(), index), np.rot90(MASK))
    assert corner_error(estimate.quad, np.stack([QUAD[:, 1], POSTER.size[0] - 1 - QUAD[:, 0]], 1)) < 2


def test_missing_corners_make_it_coarse_and_less_confident():
    method = started()
    whole = method.update_from_mask(Frame(IMAGE, 1), MASK)
    cut = round(QUAD[:, 0].mean())
    half = method.update_from_mask(Frame(IMAGE[:, :cut], 2), MASK[:, :cut])
    assert (whole.status, half.status) == (Status.TRACKED, Status.COARSE)
    assert corner_error(half.quad, QUAD) < 2 and 0 < half.confidence < 0.5 < whole.confidence <= 1


def test_a_mask_that_is_no_quad_has_little_confidence():
    disc = cv2.circle(np.zeros(MASK.shape, np.uint8), QUAD.mean(0).astype(int), 80, 1, -1)
    assert started().update_from_mask(Frame(IMAGE, 1), disc).confidence < 0.5


def test_it_resumes_from_a_verified_quad():
    method = started()
    method.update_from_mask(Frame(IMAGE, 1), None)
    method.resume(upside_down(40)[0], UPSIDE_DOWN_QUAD)
    estimate = method.update(upside_down(41)[0])
    assert estimate.status == Status.TRACKED and corner_error(estimate.quad, UPSIDE_DOWN_QUAD) < 8


def test_a_missing_model_is_reported_at_the_start(tmp_path):
    with pytest.raises(ModelError, match=r"no readable config\.json"):
        SamH(Frame(IMAGE), QUAD, Options(dino_model=str(tmp_path)))
