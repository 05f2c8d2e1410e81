"""The benchmarks' scripts, on the smallest inputs."""

import subprocess
import sys
from pathlib import Path

import pytest

from planetrack import evaluate_dataset
from planetrack.demo.film import write_clip

SCRIPTS = Path(__file__).parents[1] / "benchmarks"


def printed(script, *arguments):
    command = [sys.executable, SCRIPTS / script, *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.fixture
def clip(poster, tmp_path):
    write_clip(folder := tmp_path / "poster", poster)
    return folder


@pytest.mark.parametrize("peer", ["sift", "ecc", "lk"])
def test_a_peer_holds_an_easy_clip(peer, poster, clip, tmp_path):
    (results := tmp_path / peer).mkdir()
    printed("peers.py", peer, clip / "video.mp4", ",".join(map(str, poster.quad(0).flat)), results / "poster.csv")
    assert evaluate_dataset(clip, tmp_path / "out", results=[results]).summary(peer).reliability.held == 1


@pytest.mark.skipif(sys.platform != "linux", reason="the benchmark runs on Linux only")
def test_speed_scores_the_default_method_beside_a_peer(clip):
    lines = printed("speed.py", "--clips", clip, "--only", "clips").splitlines()
    rows = {cells[1]: cells[2:] for line in lines if len(cells := [each.strip() for each in line.split("|")]) > 1}
    assert rows["auto"][3:7] == ["1 of 1", "100.0", "100.0", "0.0"]
    assert (rows["lk"][1], rows["lk"][3]) == ("1.00", "1 of 1")
