"""Calibrations, tracking through a lens, and camera poses."""

import cv2
import numpy as np
import pytest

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
