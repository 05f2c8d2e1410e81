"""Workers on a running Ray cluster. We only ever join a cluster, and never start one."""

import logging
import os
import socket
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from typing import Any
from urllib.parse import urlsplit

from planetrack.support.errors import InputError
from planetrack.workers.options import Workers
from planetrack.workers.worker import run_pickled

log = logging.getLogger(__name__)

CONNECT_TIMEOUT_S = 5.0
# Read when Ray is imported. The second keeps it from finding this machine's address by opening a socket towards a
# public DNS server: a process that joins a cluster takes the address of the node that it runs on.
QUIET_RAY = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


class ClusterPool:
    """Each call is a Ray task. Ray keeps its worker processes between them."""

    def __init__(self, workers: Workers, tasks: int) -> None:
        self._threads, self._references = workers.threads or 1, dict[Future[Any], Any]()
        with ExitStack() as stack:
            self._ray = ray = stack.enter_context(_joined(workers.ray or ""))
            needs = {"CPU": self._threads, "GPU": workers.gpus}
            room = sum(
                min(int(node["Resources"].get(kind, 0) / need) for kind, need in needs.items() if need)
                for node in ray.nodes()
                if node["Alive"]
            )
            # Tasks beyond the cluster's room wait for it, which is what makes an autoscaling cluster grow.
            if not (count := workers.count or room):
                raise InputError(f"no node of the Ray cluster has {self._threads} CPUs and {workers.gpus:g} GPUs")
            if not room or not ray.available_resources().get("CPU"):
                log.warning("the Ray cluster has no room for a worker yet: waiting for it")
            self.count, self._connection = min(count, tasks), stack.pop_all()
        # Without max_calls, Ray would end a worker after each task that uses a GPU.
        self._task = ray.remote(num_cpus=self._threads, num_gpus=workers.gpus, max_retries=0, max_calls=0)(run_pickled)

    def submit(self, call: bytes) -> Future[Any]:
        reference = self._task.remote(call, self._threads)
        self._references = {each: held for each, held in self._references.items() if not each.done()}
        self._references[future := reference.future()] = reference
        return future

    def cancel(self, future: Future[Any]) -> None:
        if not future.done():
            self._ray.cancel(self._references[future], force=True)

    def death(self, error: BaseException) -> str | None:
        """Ray's own messages run to many lines."""
        return None if isinstance(error, self._ray.exceptions.RayTaskError) else type(error).__name__

    def close(self) -> None:
        with self._connection:
            for future in self._references:
                self.cancel(future)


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
