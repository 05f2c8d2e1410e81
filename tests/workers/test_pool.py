import _thread
import logging
import multiprocessing
import os
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from threading import Thread

import pytest

from chores import chore, threads, until
from planetrack import InputError, PlanetrackError, Workers
from planetrack.workers.pool import Watchdog, run_tasks
from planetrack.workers.worker import MAX_WARNINGS, attempt

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these tests kill processes and look in /proc")


def outcomes(tasks, **workers):
    return {outcome.task: outcome for outcome in run_tasks(chore, tasks, Workers(**workers))}


def is_running(pid):
    try:
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


def test_ctrl_c_is_heard_where_it_cannot_wake_a_waiting_thread(tmp_path):
    """As on Windows: `interrupt_main` only leaves a note, which Python reads when it next runs."""
    before = signal.signal(signal.SIGINT, lambda *_: (tmp_path / "heard").touch())
    try:
        Thread(target=lambda: until((tmp_path / "begun").exists) and _thread.interrupt_main()).start()
        [outcome] = outcomes([("begin and await", tmp_path / "heard")], count=1).values()
    finally:
        signal.signal(signal.SIGINT, before)
    assert outcome.error is None


def test_one_worker_serves_every_task_whatever_they_raise():
    tasks = [("rest", 1), ("refuse", "no such\nshot"), ("divide", 0), ("warn", "look out"), ("rest", 2)]

    first, refused, divided, warned, last = outcomes(tasks, count=1).values()

    assert (refused.result, refused.error) == (None, "no such shot")
    assert divided.error == "ZeroDivisionError: division by zero"
    assert (warned.warnings, last.warnings, last.error) == (("look out",), (), None)
    assert last.result == (first.result[0], 5)
    assert first.result[0] != os.getpid()


def test_a_dead_worker_costs_no_task_but_one_that_kills_every_worker(tmp_path):
    unlucky, deadly = ("crash once", tmp_path / "once"), ("crash", tmp_path / "always")
    tasks = [unlucky, deadly, *(("rest", number) for number in range(5))]

    done = outcomes(tasks, count=2)

    assert done.pop(deadly).error == "its worker died (Killed), on each of 3 tries"
    assert [outcome.error for outcome in done.values()] == [None] * 6
    assert not multiprocessing.active_children()


def test_results_come_as_they_finish_and_closing_stops_the_rest(tmp_path):
    tasks = [("hang", tmp_path / "pid"), ("await", tmp_path / "pid")]

    with closing(run_tasks(chore, tasks, Workers(count=2))) as running:
        assert next(running).task == tasks[1]

    assert not is_running((tmp_path / "pid").read_text())


def test_workers_end_when_their_parent_is_killed(tmp_path):
    script = (
        "import sys, chores, planetrack.workers.pool as p; list(p.run_tasks(chores.chore, [('hang', sys.argv[1])]))"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, tmp_path / "pid"], cwd=Path(__file__).parents[1] / "helpers"
    ) as parent:
        until((tmp_path / "pid").exists)
        parent.kill()

    assert until(lambda: not is_running((tmp_path / "pid").read_text()), 20)


@pytest.mark.parametrize(("workers", "tasks", "each"), [(Workers(count=2), 2, 2), (Workers(threads=1), 1, 1)])
def test_workers_share_the_cores(workers, tasks, each, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")

    assert {outcome.result for outcome in run_tasks(threads, range(tasks), workers)} == {(each, each, 1)}


def test_workers_that_cannot_start_are_an_error(tmp_path, monkeypatch):
    (tmp_path / "pebble.py").write_text("import os; os._exit(7)")
    monkeypatch.syspath_prepend(tmp_path)

    with pytest.raises(PlanetrackError, match="no worker can be started"):
        outcomes([("rest", 1)])


def test_a_task_without_progress_is_stopped_and_a_long_one_with_progress_is_not(tmp_path):
    frozen, writing, long, queued = ("freeze", 0), ("write slowly", tmp_path / "file"), ("plod", 6), ("rest", 0)
    watchdog = Watchdog(tmp_path, lambda task: 3)

    done = run_tasks(chore, [frozen, writing, long, queued], Workers(count=3), watchdog)

    stalled = "it made no progress for 3 s, and was stopped"
    assert {each.task: each.error for each in done} == {frozen: stalled, writing: stalled, long: None, queued: None}
    assert not multiprocessing.active_children() and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "wrong", [{"count": 0}, {"threads": -1}, {"count": 10**6}, {"gpus": 1}, {"gpus": 2, "ray": ""}]
)
def test_impossible_workers_are_refused(wrong):
    with pytest.raises(InputError):
        Workers(**wrong)


def test_a_flood_of_one_warning_loses_no_other():
    def noisy(count):
        for message in ["first", *["again"] * count]:
            logging.getLogger("planetrack.chores").warning(message)

    assert attempt(noisy, MAX_WARNINGS).warnings == ("first", "again")
