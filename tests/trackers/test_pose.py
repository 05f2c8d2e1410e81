"""Calibrations, tracking through a lens, and camera poses."""

from functools import partial

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import planetrack
from planetrack import InputError, Lens, Track, Tracker, load_lens
from planetrack.cli import main
from planetrack.geometry.homography import UNIT_SQUARE, homography_between, warp_points
from planetrack.geometry.pose_filter import PoseFilter
from planetrack.geometry.quad import corner_error
from wall_shot import FRAMES, QUAD, SIZE, texture

BARREL = Lens(size=SIZE, focal=(260, 262), centre=(161, 118), coefficients=(-0.35, 0.12, 0.001, -0.002, 0))
FISHEYE = Lens(size=SIZE, focal=(200, 200), centre=(161, 118), model="fisheye", coefficients=(0.02, 0, 0, 0))
PINHOLE = Lens(size=(1280, 720), focal=(1000, 1000), centre=(640, 360))
PLANE = (0.38, 0.28)
CHI_SQUARED_95 = 12.59  # With six degrees of freedom.
ROS = """image_width: 320
image_height: 240
camera_name: narrow
camera_matrix:
  rows: 3
  cols: 3
  data: [260, 0, 161, 0, 262, 118, 0, 0, 1]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.35, 0.12, 1e-3, -0.002, 0]
"""
TOPIC = """height: 240
width: 320
distortion_model: "equidistant"
D: [0.02, 0.0, 0.0, 0.0]
K: [200.0, 0.0, 161.0, 0.0, 200.0, 118.0, 0.0, 0.0, 1.0]
---
"""


def corners(lens, rvec, translation):
    """Undistorted, by OpenCV's own projection."""
    points = np.column_stack([(UNIT_SQUARE - 0.5) * PLANE, np.zeros(4)])
    return cv2.projectPoints(points, rvec, translation, lens.matrix, None)[0].reshape(4, 2)


def camera(index):
    return np.array([0.2, 0.02 * index - 0.3, 0.01 * index]), np.array([0.006 * index - 0.05, 0.02, 0.6])


def photograph(lens, index):
    wall_from_frame = homography_between(corners(lens, *camera(index)), QUAD)
    sources = warp_points(wall_from_frame, lens.undistorted_pixels()).astype(np.float32)
    return cv2.remap(texture(), sources, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)


def pose_error(pose, rvec, translation):
    turn = cv2.Rodrigues(cv2.Rodrigues(rvec)[0] @ pose.rotation.T)[0].ravel()
    return np.append(translation - pose.translation, turn)


def check(result, lens):
    assert corner_error(result.corners, lens.distort(corners(lens, *camera(result.frame)))) < 0.2
    error = pose_error(result.pose, *camera(result.frame))
    # Through the fisheye, OpenCV 4.10 gives 0.30 degrees, and OpenCV 5 under 0.25.
    assert np.linalg.norm(error[:3]) < 0.001 and np.linalg.norm(error[3:]) < np.radians(0.35)
    moved = warp_points(result.homography, corners(lens, *camera(0)))
    np.testing.assert_allclose(lens.distort(moved), result.corners, atol=1e-6)


def test_the_command_tracks_through_a_lens_and_writes_poses(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for index in range(FRAMES):
        cv2.imwrite(f"{index}.bmp", photograph(BARREL, index))
    (tmp_path / "lens.yaml").write_text(ROS)
    quad = BARREL.distort(corners(BARREL, *camera(0)))

    line = f"track . --quad {','.join(map(str, quad.flat))} --lens lens.yaml --plane-size 0.38x0.28 -o a.json -o a.csv"
    assert main(line.split()) == 0

    track = Track.load("a.json")
    assert (track.lens, track.plane_size) == (BARREL, PLANE)
    for result in [*track, *planetrack.retrack(track, add={9: track.at(9).corners})]:
        check(result, BARREL)
    table = np.genfromtxt("a.csv", delimiter=",", names=True)
    np.testing.assert_allclose(table["tz"], [result.pose.translation[2] for result in track], atol=1e-7)


def test_a_tracker_gives_poses_through_a_fisheye():
    quad = FISHEYE.distort(corners(FISHEYE, *camera(0)))
    with Tracker(photograph(FISHEYE, 0), quad, lens=FISHEYE, plane_size=PLANE) as tracker:
        for index in range(1, FRAMES):
            check(tracker.update(photograph(FISHEYE, index)), FISHEYE)


def test_the_matrix_and_the_quaternion_are_the_same_pose():
    for rvec in ([0, 0, 0], [0.3, -1.2, 2.5]):
        pose, rotation = planetrack.Pose(np.array(rvec), np.array([1, 2, 3]), np.eye(6)), Rotation.from_rotvec(rvec)
        np.testing.assert_allclose(pose.quaternion, rotation.as_quat(), atol=1e-12)
        np.testing.assert_allclose(pose.matrix @ [4, 5, 6, 1], [*rotation.apply([4, 5, 6]) + np.array([1, 2, 3]), 1])


def test_the_reprojection_error_is_the_distance_to_the_projected_corners():
    quad = corners(PINHOLE, *camera(0)) + np.random.default_rng(0).normal(0, 1, (4, 2))
    pose = PoseFilter(PINHOLE, PLANE, quad).update(quad, 1.0)
    distances = np.linalg.norm(corners(PINHOLE, pose.rvec, pose.translation) - quad, axis=1)
    assert pose.reprojection_error_px == pytest.approx(np.sqrt(np.mean(distances**2))) and distances.max() > 0.1


@pytest.mark.parametrize(("size", "problem"), [(PLANE[::-1], "try 0.38x0.28"), ((0.76, 0.28), "fit no pose")])
def test_a_wrong_size_gives_no_pose_even_in_frames_that_cannot_tell(size, problem):
    poses = PoseFilter(PINHOLE, size, corners(PINHOLE, *camera(0)))
    for index in range(12):
        assert poses.update(corners(PINHOLE, *camera(index)), 0.95) is None and problem in poses.problem
    assert poses.update(corners(PINHOLE, *camera(12)), 0.02) is None and problem in poses.problem


def test_swapped_sides_are_remembered_when_the_target_is_too_far_to_tell():
    rvec, far = np.array([0.1, 0.2, 0]), np.array([0, 0, 12.0])
    assert PoseFilter(PINHOLE, PLANE[::-1], corners(PINHOLE, rvec, far)).update(corners(PINHOLE, rvec, far), 0.95)
    quads = [corners(PINHOLE, rvec, np.array([0, 0, distance])) for distance in np.linspace(2, 12, 60)]
    poses = PoseFilter(PINHOLE, PLANE[::-1], quads[0])
    assert not any(poses.update(quad, 0.95) for quad in quads)


def test_a_rough_lens_keeps_its_poses_and_one_bad_frame_loses_only_its_own():
    rough = Lens(size=PINHOLE.size, focal=(1080, 1080), centre=(650, 355))
    quads = [corners(PINHOLE, *camera(index)) for index in range(30)]
    quads[9] = quads[9] + np.array([[90, 40], [0, 0], [0, 0], [0, 0]])
    poses = PoseFilter(rough, PLANE, quads[0])
    assert [index for index, quad in enumerate(quads) if not poses.update(quad, 0.95)] == [9]


def test_a_file_with_swapped_sides_has_no_poses(tmp_path, caplog):
    for index in range(6):
        cv2.imwrite(str(tmp_path / f"{index}.bmp"), photograph(BARREL, index))
    quad = BARREL.distort(corners(BARREL, *camera(0)))
    track = planetrack.track(tmp_path, quad, lens=BARREL, plane_size=PLANE[::-1])
    assert [(result.status, result.pose) for result in track] == [("tracked", None)] * 6
    assert "no pose in 6 of 6 frames" in caplog.text and "try 0.38x0.28" in caplog.text
    for start in (partial(planetrack.track, tmp_path), partial(Tracker, photograph(BARREL, 0))):
        with pytest.raises(InputError, match=r"by its picture.*try 0\.38x0\.28"):
            start(picture=texture()[50:190, 60:250], lens=BARREL, plane_size=PLANE[::-1])


def test_velocity_and_prediction_follow_the_times_through_dropped_frames():
    quad = BARREL.distort(corners(BARREL, *camera(0)))
    with Tracker(photograph(BARREL, 0), quad, lens=BARREL, plane_size=PLANE, time=100.0) as tracker:
        assert tracker.result.velocity is None
        np.testing.assert_allclose(tracker.predict(100.1).corners, quad, atol=1e-4)
        for index in (1, 2, 5, 6, 9):
            result = tracker.update(photograph(BARREL, index), 100 + index / 30)
        ahead = tracker.predict(100 + 12 / 30)

    later = BARREL.distort(corners(BARREL, *camera(12)))
    assert corner_error(result.corners, later) > 8 and corner_error(ahead.corners, later) < 1
    np.testing.assert_allclose(result.velocity, (later - result.corners) * 10, atol=12)
    turn = (Rotation.from_rotvec(camera(9)[0]) * Rotation.from_rotvec(camera(6)[0]).inv()).as_rotvec()
    np.testing.assert_allclose(result.pose.velocity, [0.18, 0, 0, *turn * 10], atol=0.03)
    error = pose_error(ahead.pose, *camera(12))
    assert np.linalg.norm(error[:3]) < 0.002 and np.linalg.norm(error[3:]) < np.radians(0.6)
    assert (np.diag(ahead.pose.covariance) > np.diag(result.pose.covariance)).all()
    moved = warp_points(ahead.homography, corners(BARREL, *camera(0)))
    np.testing.assert_allclose(BARREL.distort(moved), ahead.corners, atol=1e-3)


def test_the_two_fold_ambiguity_is_resolved_over_time():
    """The target recedes until one frame alone often prefers the mirrored tilt."""
    rng, rvec = np.random.default_rng(0), np.array([0.1, 0.6, 0])
    poses, wrong_alone = PoseFilter(PINHOLE, PLANE, corners(PINHOLE, rvec, np.array([0, 0, 1.5]))), 0
    for distance in np.minimum(np.linspace(1.5, 20, 150), 9):
        translation = np.array([0, 0, distance])
        quad = corners(PINHOLE, rvec, translation) + rng.normal(0, 0.3, (4, 2))
        assert np.linalg.norm(pose_error(poses.update(quad, 0.9), rvec, translation)[3:]) < 0.2
        alone = PoseFilter(PINHOLE, PLANE, quad).update(quad, 0.9)
        error = pose_error(alone, rvec, translation)
        if np.linalg.norm(error[3:]) > 0.5:
            wrong_alone += 1
            assert error @ np.linalg.solve(alone.covariance, error) < 2 * CHI_SQUARED_95
    assert wrong_alone > 5


def test_the_covariance_is_honest_about_clicks_and_noise():
    rng, distances = np.random.default_rng(1), []
    for _ in range(60):
        first = corners(PINHOLE, *camera(0))
        clicked = first + rng.normal(0, 1, (4, 2))
        poses = PoseFilter(PINHOLE, PLANE, clicked)
        for index in range(0, 40, 4):
            seen = warp_points(homography_between(first, corners(PINHOLE, *camera(index))), clicked)
            pose = poses.update(seen + rng.normal(0, 0.2, (4, 2)), 0.95)
            error = pose_error(pose, *camera(index))
            distances.append(error @ np.linalg.solve(pose.covariance, error))
    assert np.mean(np.less(distances, CHI_SQUARED_95)) > 0.9 and np.median(distances) > 3


def test_calibrations_are_read_as_opencv_and_ros_write_them(tmp_path):
    storage = cv2.FileStorage(str(tmp_path / "opencv.yml"), cv2.FILE_STORAGE_WRITE)
    storage.write("cameraMatrix", BARREL.matrix)
    storage.write("dist_coeffs", np.array([BARREL.coefficients]))
    storage.release()
    (tmp_path / "ros.yaml").write_text(ROS, newline="\r\n", encoding="utf-8-sig")
    (tmp_path / "old.yaml").write_text("%YAML:1.0\n" + ROS.replace("matrix:", "matrix: !!opencv-matrix"))
    (tmp_path / "topic.yaml").write_text(TOPIC)

    for name in ("opencv.yml", "ros.yaml", "old.yaml"):
        assert load_lens(tmp_path / name, SIZE) == BARREL
    assert load_lens(tmp_path / "topic.yaml") == FISHEYE
    with pytest.raises(InputError, match="add image_width"):
        load_lens(tmp_path / "opencv.yml", (1280, 960))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("camera_matrix", "matrix", "no camera_matrix"),
        ("distortion_coefficients", "other", "no distortion_coefficients"),
        ("plumb_bob", "double_sphere", "unknown distortion_model"),
        ("plumb_bob", "equidistant", "takes 4"),
        ("[260, 0, 161, 0, 262, 118, 0, 0, 1]", "[260, 0, 0, 0, 262, 0, 161, 118, 1]", "must read fx"),
        ("[260", "[0", "above 0"),
        ("[260", "[abc", "must be numbers"),
        ("[260", "[[260", "not YAML: see line"),
        ("narrow", "&a [*a]", "aliases"),
    ],
)
def test_a_bad_calibration_is_refused_with_its_cause(tmp_path, old, new, message):
    (tmp_path / "a.yaml").write_text(ROS.replace(old, new))
    with pytest.raises(InputError, match=message):
        load_lens(tmp_path / "a.yaml")
