import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

SCRIPT = Path(__file__).parents[1] / "benchmarks" / "speed.py"


def test_a_target_has_returned_when_half_of_it_shows_after_none_did():
    returns = runpy.run_path(str(SCRIPT))["returns"]
    assert returns(np.array([1, 0.2, 1, 0, 0, 0.3, np.nan, 0.6, 1, 0, 0.2, 0, 1])) == [(7, 9), (12, 13)]
    assert returns(np.ones(5)) == []


@pytest.mark.skipif(sys.platform != "linux", reason="the benchmark runs on Linux only")
def test_it_runs_on_a_folder_of_clips(poster, workdir):
    (workdir / "shot.mp4").rename("video.mp4")
    np.savetxt("truth.txt", [poster.quad(index).ravel() for index in range(poster.frames)])
    np.savetxt("visible.txt", np.ones(poster.frames))

    command = [sys.executable, SCRIPT, ".", "--method", "woft", "--only", "warm"]
    table = subprocess.run(command, capture_output=True, text=True, check=True).stdout

    assert f"| {workdir.name} | 6 | 0 |" in table
