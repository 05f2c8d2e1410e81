"""Killing a batch's workers as they track, on this machine and on a real Ray cluster."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import planetrack
from chores import heed_ctrl_c, until
from planetrack.demo.scene import Scene

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these tests kill processes and look in /proc")

SHOTS = 4
BATCH = (sys.executable, "-m", "planetrack", "batch", "jobs.json", "-o", "out", "--export", "nuke")
PATIENCE_S = 240


@pytest.fixture(scope="module")
def shot(tmp_path_factory):
    """Long enough for a worker to be caught at it."""
    scene, movie = Scene("poster", frames=40, size=(480, 270)), tmp_path_factory.mktemp("long") / "long.mp4"
    scene.write(movie)
    return planetrack.track(movie, scene.quad(0))


@pytest.fixture(autouse=True)
def jobs(shot, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PLANETRACK_CACHE", str(tmp_path / "cache"))
    for number in range(SHOTS):
        Path(f"{number}.mp4").write_bytes(shot.footage.path.read_bytes())
    Path("jobs.json").write_text(
        json.dumps([{"footage": f"{n}.mp4", "quad": shot.keys[0].tolist()} for n in range(SHOTS)])
    )


def readers():
    """The processes that have one of this test's movies open."""
    found = set()
    for link in Path("/proc").glob("[0-9]*/fd/*"):
        with suppress(OSError):
            if (file := link.readlink()).parent == Path.cwd() and file.suffix == ".mp4":
                found.add(int(link.parts[2]))
    return found


def run(command, meanwhile=lambda batch: None):
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, preexec_fn=heed_ctrl_c
    ) as batch:
        try:
            meanwhile(batch)
            said = batch.communicate(timeout=PATIENCE_S)[0]
        finally:
            batch.kill()
    return batch.returncode, said


def kill_a_worker(_):
    os.kill(until(readers).pop(), signal.SIGKILL)


def freeze_a_worker(_):
    """In its second shot, so that the first has borne the cost of starting."""
    until(Path("out/0.nuke.nk").exists)
    os.kill(until(readers).pop(), signal.SIGSTOP)


def assert_nothing_is_lost(code, said, shot):
    assert code == 0, said
    assert "will be tried again, as its worker died" in said and f"{SHOTS} ok, 0 to check, 0 failed" in said
    for number in range(SHOTS):
        np.testing.assert_allclose(planetrack.Track.load(f"out/{number}.json").corners, shot.corners, atol=0.01)
        assert Path(f"out/{number}.nuke.nk").is_file()


def test_a_local_worker_is_killed(shot):
    assert_nothing_is_lost(*run([*BATCH, "--workers", "2"], kill_a_worker), shot)


def test_a_hung_shot_fails_alone_and_a_rerun_finishes_it():
    code, said = run([*BATCH, "--workers", "1", "--stall-limit", "10"], freeze_a_worker)

    assert code == 1 and f"{SHOTS - 1} ok, 0 to check, 1 failed" in said and "no progress for 10 s" in said, said
    assert not readers() and f"({SHOTS - 1} finished earlier): {SHOTS} ok" in run(BATCH)[1]


def test_ctrl_c_stops_the_workers_and_leaves_no_half_files():
    code, said = run(BATCH, lambda batch: until(readers) and batch.send_signal(signal.SIGINT))

    assert (code, said.splitlines()[-1]) == (130, "planetrack: interrupted")
    assert not readers() and not list(Path("out").glob("*.tmp"))


def test_a_ray_worker_is_killed_and_a_rerun_needs_no_cluster(ray_cluster, shot):
    assert_nothing_is_lost(*run(ray_cluster.inside(*BATCH, "--ray", ray_cluster.address), kill_a_worker), shot)

    assert f"({SHOTS} finished earlier)" in run(BATCH)[1]


def test_a_whole_ray_node_is_killed_and_never_comes_back(ray_cluster, shot):
    from loopback_ray import processes_of

    node = ray_cluster.add_node(1)

    def kill_node(_):
        until(lambda: readers().intersection(processes_of(node)))
        ray_cluster.kill_node(node)

    assert_nothing_is_lost(*run(ray_cluster.inside(*BATCH, "--ray", ray_cluster.address), kill_node), shot)

    # The batch may end before the head gives the node up, which the next test would then hear of.
    alone = "import chores, ray, sys; ray.init(sys.argv[1]); chores.until(lambda: ray.cluster_resources()['CPU'] == 2)"
    assert run(ray_cluster.inside(sys.executable, "-c", alone, ray_cluster.address))[0] == 0


def test_a_ray_worker_lasts_from_task_to_task_within_its_threads(ray_cluster):
    script = """
import sys, chores
from planetrack import Workers
from planetrack.workers.pool import run_tasks
one = Workers(count=1, ray=sys.argv[1])
tasks = [("rest", 0), ("refuse", "no"), ("rest", 0)]
print([each.error or each.result[1] for each in run_tasks(chores.chore, tasks, one)])
print([each.result for each in run_tasks(chores.threads, [0], one)])
"""
    assert run(ray_cluster.inside(sys.executable, "-c", script, ray_cluster.address)) == (
        0,
        "[1, 'no', 3]\n[(1, 1, 1)]\n",
    )


def test_a_hung_ray_task_is_stopped_and_frees_its_cpus(ray_cluster):
    script = """
import sys, chores, pathlib
from planetrack import Workers
from planetrack.workers.pool import Watchdog, run_tasks
tasks, here = [("hang", pathlib.Path.cwd() / "pid"), ("plod", 4)], pathlib.Path.cwd()
workers = Workers(count=2, threads=2, ray=sys.argv[1])
print(*sorted(str(each.error) for each in run_tasks(chores.chore, tasks, workers, Watchdog(here, lambda _: 2))))
"""
    assert run(ray_cluster.inside(sys.executable, "-c", script, ray_cluster.address)) == (
        0,
        "None it made no progress for 2 s, and was stopped\n",
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--ray {} --threads 3", "no node of the Ray cluster has 3 CPUs"),
        ("--ray 127.0.0.1:9", "cannot reach the Ray cluster at 127.0.0.1:9: Connection refused"),
        ("--ray local", "'local' is not a Ray cluster's address"),
    ],
)
def test_a_cluster_that_cannot_be_used_is_one_line_of_error(ray_cluster, arguments, message):
    code, said = run(ray_cluster.inside(*BATCH, *arguments.format(ray_cluster.address).split()))

    assert (code, len(said.splitlines())) == (1, 1) and message in said
