import cv2
import numpy as np

from planetrack.trackers.woft.tracker import FlowAligner
from shots import draw, errors, flat, follow, picture, quad_at

POSTER = picture(1)
ORBIT = [quad_at(9 * i, 0, 170 - 2 * i, 0.04 * i, (0.05 * i, 0)) for i in range(10)]


def test_woft_follows_a_known_perspective_move():
    estimates = follow((draw((POSTER, quad)) for quad in ORBIT), ORBIT[0], method="woft")
    assert {estimate.status for estimate in estimates} == {"tracked"}
    assert errors(estimates, ORBIT).max() < 0.5


def test_woft_weighs_one_flow_a_frame_on_a_target_that_keeps_moving(monkeypatch):
    weighed, weights = [], FlowAligner.weights
    monkeypatch.setattr(FlowAligner, "weights", lambda *arguments: weighed.append(1) or weights(*arguments))
    estimates = follow((draw((POSTER, quad)) for quad in ORBIT), ORBIT[0], method="woft")
    assert errors(estimates, ORBIT).max() < 0.5 and len(weighed) == len(estimates) + 1  # The first move takes two.


def test_woft_gives_an_occluder_no_weight():
    board = np.array([[0, 0], [310, 0], [310, 360], [0, 360]], float)
    images = [draw((POSTER, quad), *[(picture(5), board)] * (i > 0)) for i, quad in enumerate(ORBIT)]
    assert errors(follow(images, ORBIT[0], method="woft"), ORBIT).max() < 1.5


def test_woft_follows_heavy_blur_but_calls_it_a_guess():
    quads = [quad_at(), quad_at(15), quad_at(30)]
    images = [cv2.blur(draw((POSTER, quad)), (streak, 1)) for quad, streak in zip(quads, (1, 7, 21), strict=True)]
    estimates = follow(images, quads[0], method="woft")
    assert [estimate.status for estimate in estimates] == ["tracked", "coarse"]
    assert errors(estimates, quads).max() < 5


def test_woft_chains_flow_once_the_reference_no_longer_matches():
    faces = [(POSTER * (1 - share) + picture(2) * share).astype(np.uint8) for share in np.minimum(np.arange(10) / 6, 1)]
    estimates = follow((draw(layer) for layer in zip(faces, ORBIT, strict=True)), ORBIT[0], method="woft")
    assert estimates[-1].status == "coarse"
    assert errors(estimates, ORBIT)[-1] < 5


def test_woft_drops_its_prewarp_after_ten_failures():
    quads = [quad_at(-150 + 25 * i) for i in range(12)] + [quad_at(-150)] * 12
    estimates = follow((draw((POSTER, quad)) for quad in quads), quads[0], method="woft")
    assert [estimate.status == "tracked" for estimate in estimates[11:]] == [False] * 10 + [True] * 2


def test_woftsam_sharpens_the_mask_where_flow_alone_is_out_of_reach():
    quads = [quad_at(-150), quad_at(-145), quad_at(140, 20, 150, 0.2), quad_at(143, 20, 150, 0.2)]
    images = [draw((POSTER, quad), backdrop=flat((30, 30, 35), (640, 360))) for quad in quads]
    assert errors(follow(images, quads[0], method="woft"), quads)[-1] > 50
    assert errors(follow(images, quads[0], method="woftsam"), quads).max() < 0.5


def test_woftsam_gives_the_masks_own_answer_where_there_is_no_flow():
    images = [draw((flat((215, 212, 200)), quad)) for quad in ORBIT[:4]]
    estimates = follow(images, ORBIT[0], method="woftsam")
    assert {estimate.status for estimate in estimates} == {"coarse"}
    assert errors(estimates, ORBIT[:4]).max() < 6
