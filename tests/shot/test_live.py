import json
import signal
import subprocess
import sys
from itertools import cycle, islice

import cv2
import numpy as np
import pytest

from chores import heed_ctrl_c, until
from media import write_images
from planetrack import InputError, Plane, Status, track_live
from planetrack.cli import main
from streams import MULTIPART, jpeg_parts, serve


@pytest.fixture(scope="module")
def swaying(poster):
    """The poster's frames, there and back without end, and the true quad by frame number."""
    order = [0, 1, 2, 3, 4, 5, 4, 3, 2, 1]
    parts = jpeg_parts(poster.image(index) for index in range(6))
    return lambda: cycle(parts[index] for index in order), lambda frame: poster.quad(order[frame % len(order)])


def numbers(quad):
    return ",".join(map(str, np.ravel(quad)))


def test_planes_are_followed_live_with_a_pose(poster, swaying, tmp_path, capsys, caplog):
    parts, truth = swaying
    lens = cv2.FileStorage(str(tmp_path / "lens.yaml"), cv2.FILE_STORAGE_WRITE)
    lens.write("camera_matrix", np.array([[400, 0, 239.5], [0, 400, 134.5], [0, 0, 1]]))
    lens.write("distortion_coefficients", np.zeros((1, 5)))
    lens.release()
    front = np.float32([[-0.5, -0.5], [239.5, -0.5], [239.5, 134.5], [-0.5, 134.5]])
    to_front = cv2.getPerspectiveTransform(np.float32(truth(0)), front)
    write_images(tmp_path, {"front.png": cv2.warpPerspective(poster.image(0), to_front, (240, 135))})

    with serve(islice(parts(), 60), header=MULTIPART) as served:
        command = ["track", f"http://127.0.0.1:{served.port}", "--lens", str(tmp_path / "lens.yaml")]
        command += ["--predict", "0.1", "--plane", "swapped", "--quad", numbers(truth(0)), "--plane-size", "0.36x0.64"]
        command += ["--plane", "given", "--quad", numbers(truth(0)), "--plane-size", "0.64x0.36"]
        assert main([*command, "--plane", "found", "--picture", str(tmp_path / "front.png")]) == 0

    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert (lines[0]["frame"], lines[-1]["frame"]) == (0, 59)
    assert all(line["captured"] >= served.sent[line["frame"]] for line in lines)
    planes = lines[-1]["planes"]
    assert list(planes) == ["swapped", "given", "found"] and "pose" not in planes["found"]
    assert not any("pose" in line["planes"]["swapped"] for line in lines)
    assert "try 0.64x0.36" in planes["swapped"]["pose_problem"] and caplog.text.count("look swapped") == 1
    pose = planes["given"]["pose"]
    assert np.array(pose["matrix"])[:3, 3].tolist() == pose["translation"] and 1 < pose["translation"][2] < 1.5
    assert len(pose["quaternion"]) == 4 and pose["reprojection_error_px"] < 1
    for line in lines:
        given, ahead = line["planes"]["given"], line["planes"]["given"]["predicted"]
        moved = 0.1 * np.array(given["velocity"] or 0)
        np.testing.assert_allclose(ahead["corners"], given["corners"] + moved, atol=1e-6)
    for line in lines:
        for plane in (plane for plane in line["planes"].values() if plane["status"] == "tracked"):
            np.testing.assert_allclose(plane["corners"], truth(line["frame"]), atol=2)
    assert {plane["status"] for plane in planes.values()} == {"tracked"}


@pytest.mark.parametrize(("reconnect", "code", "last"), [("0", 1, 9), ("1", 0, 19)])
def test_the_command_tracks_on_after_a_drop_or_fails(swaying, capsys, reconnect, code, last):
    parts, truth = swaying
    ten = list(islice(parts(), 10))
    with serve([*ten, ten[0][:999]], header=MULTIPART, again=ten) as served:
        url = f"http://127.0.0.1:{served.port}"
        assert main(["track", url, "--quad", numbers(truth(0)), "--reconnect", reconnect, "--timeout", "3"]) == code
    line = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert (line["frame"], line["reconnects"]) == (last, 1 - code)
    np.testing.assert_allclose(line["planes"]["plane1"]["corners"], truth(last), atol=2)


@pytest.mark.parametrize("by", ["plane", "matte"])
def test_holdouts_reach_the_tracker(swaying, tmp_path, by):
    parts, truth = swaying
    quad = truth(0)
    inner = quad.mean(0) + 0.4 * (quad - quad.mean(0))

    def last_result(behind, front):
        write_images(tmp_path, {"matte.png": cv2.fillPoly(np.zeros((270, 480), np.uint8), [np.int32(front)], 255)})
        holdout = "front" if by == "plane" else tmp_path / "matte.png"
        planes = [Plane(behind, name="behind", holdout=holdout), Plane(front, name="front")]
        with serve(islice(parts(), 25), header=MULTIPART) as served:
            return list(track_live(f"http://127.0.0.1:{served.port}", planes))[-1].planes["behind"]

    result = last_result(quad, inner)
    assert result.status == Status.TRACKED
    np.testing.assert_allclose(result.corners, truth(result.frame), atol=2)
    with pytest.raises(InputError, match="covers the whole target"):
        last_result(inner, quad)


@pytest.mark.parametrize(
    ("plane", "options", "message"),
    [
        (Plane(keys={5: range(8)}), {}, "no keys"),
        (Plane(), {}, "either a quad or a picture"),
        (Plane(range(8), holdout="mattes"), {}, "one image"),
        (Plane(range(8)), {"fill_gaps": 3}, "looked back"),
        (Plane(range(8)), {"timeout_s": 0}, "timeout"),
        (Plane(range(8)), {"reconnect_s": -1}, "reconnect"),
    ],
)
def test_what_needs_a_file_is_refused_before_connecting(plane, options, message):
    with serve([b"x"]) as served, pytest.raises(InputError, match=message):
        next(track_live(f"tcp://127.0.0.1:{served.port}", plane, **options))
    assert served.sent == []


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.parametrize(("ending", "code", "said"), [("pipe", 0, ""), ("interrupt", 130, "planetrack: interrupted\n")])
def test_the_command_stops_quietly(swaying, ending, code, said):
    parts, truth = swaying
    # The interrupt comes while the stream is silent, when a read is blocked.
    with serve(parts() if ending == "pipe" else islice(parts(), 8), header=MULTIPART, hang=True) as served:
        command = ["track", f"http://127.0.0.1:{served.port}", "--quad", numbers(truth(0)), "--timeout", "600"]
        with subprocess.Popen(
            [sys.executable, "-m", "planetrack", *command],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=heed_ctrl_c,
        ) as process:
            try:
                assert json.loads(process.stdout.readline())["frame"] == 0
                if ending == "pipe":
                    process.stdout.close()
                else:
                    until(lambda: len(served.sent) == 8)
                    process.send_signal(signal.SIGINT)
                assert (process.wait(60), process.stderr.read()) == (code, said)
            finally:
                process.kill()
