"""Workers that are actors on a running Ray cluster. We only ever join a cluster, and never start one."""

import logging
import os
import socket
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from planetrack.support.errors import InputError
from planetrack.workers.options import Workers
from planetrack.workers.worker import Worker, WorkerDiedError

CONNECT_TIMEOUT_S = 5.0
# Read when Ray is imported. The second keeps it from finding this machine's address by opening a socket towards a
# public DNS server: a process that joins a cluster takes the address of the node that it runs on.
QUIET_RAY = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


@contextmanager
def cluster_workers(workers: Workers, tasks: int) -> Iterator[tuple[Callable[[], Worker], int, int]]:
    """How to start a worker, how many to start, and the threads of each."""
    with _joined(workers.ray or "") as ray:
        threads = workers.threads or 1
        needs = {"CPU": threads, "GPU": workers.gpus}
        room = sum(
            min(int(node["Resources"].get(kind, 0) / need) for kind, need in needs.items() if need)
            for node in ray.nodes()
            if node["Alive"]
        )
        # Workers beyond the cluster's room wait for it, which is what makes an autoscaling cluster grow.
        if not (count := workers.count or room):
            raise InputError(f"no node of the Ray cluster has {threads} CPUs and {workers.gpus:g} GPUs for a worker")
        actor = ray.remote(num_cpus=threads, num_gpus=workers.gpus)(_Actor)
        yield partial(_ClusterWorker, ray, actor), min(count, tasks), threads


class _Actor:
    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return function(*arguments)


class _ClusterWorker:
    def __init__(self, ray: Any, actor: Any) -> None:
        self._ray, self._actor = ray, actor.remote()

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        answer: Future[Any] = Future()

        def relay(done: Future[Any]) -> None:
            if (error := done.exception()) is None:
                answer.set_result(done.result())
            else:  # Ray's own messages run to many lines.
                cause = getattr(error, "cause", None)
                answer.set_exception(cause or WorkerDiedError(f"its worker died ({type(error).__name__})"))

        self._actor.call.remote(function, *arguments).future().add_done_callback(relay)
        return answer

    def stop(self) -> None:
        self._ray.kill(self._actor)


@contextmanager
def _joined(address: str) -> Iterator[Any]:
    """The `ray` module, connected. A program that is connected already keeps its connection."""
    os.environ.update(QUIET_RAY)
    try:
        import ray
    except ImportError:
        raise InputError('Ray is not installed: install planetrack with its extra, as pip install ".[ray]"') from None
    if ray.is_initialized():
        yield ray
        return
    address = os.environ.get("RAY_ADDRESS") or address if address == "auto" else address
    if address != "auto":
        _knock(address)
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, RuntimeError, ValueError, ImportError, ray.exceptions.RayError) as error:
        raise InputError(f"cannot join the Ray cluster at {address}: {' '.join(str(error).split())}") from error
    try:
        yield ray
    finally:
        ray.shutdown()


def _knock(address: str) -> None:
    """Ray takes minutes to give up on an address where nothing listens, and starts a cluster for some others."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        if not parts.hostname or not parts.port:
            raise ValueError(address)
        socket.create_connection((parts.hostname, parts.port), CONNECT_TIMEOUT_S).close()
    except ValueError:
        raise InputError(f"{address!r} is not a Ray cluster's address: give HOST:PORT, or auto") from None
    except OSError as error:
        raise InputError(f"cannot reach the Ray cluster at {address}: {error.strerror or error}") from error
