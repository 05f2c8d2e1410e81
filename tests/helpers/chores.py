"""Tasks for the pool's tests. Workers import them from here."""

import logging
import os
import signal
import time
from pathlib import Path

from planetrack.support.errors import InputError
from planetrack.support.outputs import atomic_output
from planetrack.workers.worker import heartbeat

served = []


def chore(task):
    """A task is a verb and its object. The result is the worker's process id, and how many tasks it has served."""
    verb, thing = task
    served.append(task)
    if verb == "refuse":
        raise InputError(thing)
    if verb == "divide":
        return 1 / thing
    if verb == "warn":
        logging.getLogger("planetrack.chores").warning(thing)
    if verb == "crash" or (verb == "crash once" and not Path(thing).exists()):
        Path(thing).touch()
        os.kill(os.getpid(), signal.SIGKILL)
    if verb == "hang":
        Path(f"{thing}.new").write_text(str(os.getpid()))
        Path(f"{thing}.new").rename(thing)
        time.sleep(60)
    if verb == "freeze":
        os.kill(os.getpid(), signal.SIGSTOP)
    if verb == "plod":
        for _ in range(10 * thing):
            time.sleep(0.1)
            heartbeat()
    if verb == "write slowly":
        with atomic_output(Path(thing)) as scratch:
            scratch.write_text("half")
            time.sleep(60)
    if verb == "begin and await":
        Path(thing).with_name("begun").touch()
    if verb.endswith("await"):
        until(Path(thing).exists)
    return os.getpid(), len(served)


def threads(_):
    import cv2
    from threadpoolctl import threadpool_info

    from planetrack.footage.source import DECODER_THREADS

    return cv2.getNumThreads(), DECODER_THREADS, max(pool["num_threads"] for pool in threadpool_info())


def until(condition, patience_s=90):
    """Wait for a condition to give something true, and return that."""
    deadline = time.monotonic() + patience_s
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return found


def heed_ctrl_c():
    """For a child process. A shell starts background jobs with the signal ignored, and children inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
