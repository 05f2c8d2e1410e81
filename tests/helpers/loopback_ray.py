"""A real Ray cluster that nothing outside can reach and that can reach nothing, for tests on Linux.

Left alone, Ray listens on every interface, opens a socket towards a public DNS server to learn its address, and from
its API server asks three clouds' metadata services where it runs and reports to its makers. It does the last two even
with the dashboard and the usage statistics turned off. So these nodes are started on loopback, without an API server,
and inside a network namespace of their own, where `LoopbackRay.inside` runs their clients too.
"""

import fcntl
import os
import secrets
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

HOST = "127.0.0.1"
UNSHARE = ("unshare", "--map-root-user", "--net")
ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # The node's address is loopback, and is not looked up.
    "PYTHONUNBUFFERED": "1",
    "RAY_AUTH_MODE": "disabled",  # A token would be written to the user's home.
    "RAY_health_check_period_ms": "1000",  # A dead node is given up in 5 s, not 15.
}
# With no count given, Ray looks for accelerators, and asks Google's metadata service about a TPU.
NODE = (f"--node-ip-address={HOST}", "--num-gpus=0", '--resources={"TPU": 0}', "--object-store-memory=80000000")
HEAD = ("--head", "--include-dashboard=false", "--no-monitor")
START_S = 120
READY = "Ray runtime started"
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def can_isolate() -> bool:
    with suppress(OSError):
        return subprocess.run([*UNSHARE, "true"], capture_output=True).returncode == 0
    return False


def processes_of(node: "subprocess.Popen[bytes]") -> list[int]:
    """Each of Ray's workers has a process group of its own, but they all stay in their node's session."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(ProcessLookupError):
            found += [pid] if os.getsid(pid := int(folder.name)) == node.pid else []
    return found


class LoopbackRay:
    """A head node with `cpus` CPUs, and any that `add_node` adds. Close it. Workers inherit `environment`."""

    def __init__(self, cpus: int, environment: Mapping[str, str] | None = None) -> None:
        # Ray takes any process on the machine that names the same address for part of the same cluster.
        port = 20_000 + secrets.randbelow(10_000)
        self.address = f"{HOST}:{port}"
        self._folder = tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True)  # Short, for its sockets.
        self._settings = {**ENVIRONMENT, "RAY_TMPDIR": self._folder.name, **(environment or {})}
        self._nodes: list[subprocess.Popen[bytes]] = []
        try:
            self._start([*UNSHARE, *self._env, sys.executable, "-P", __file__, *HEAD, f"--port={port}"], cpus)
        except BaseException:
            self.close()
            raise

    def inside(self, *command: object) -> list[str]:
        """A command line for `subprocess`, which runs where the cluster can be reached."""
        enter = ["nsenter", f"--target={self._nodes[0].pid}", "--user", "--net", "--preserve-credentials"]
        return [*enter, *self._env, *map(str, command)]

    def add_node(self, cpus: int, *options: str) -> "subprocess.Popen[bytes]":
        """`options` are for `ray start`."""
        joining = self.inside(sys.executable, "-P", __file__, f"--address={self.address}")
        return self._start(joining, cpus, options)

    def kill_node(self, node: "subprocess.Popen[bytes]") -> None:
        """Without warning, as a power cut would."""
        for pid in processes_of(node):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        node.wait()
        self._nodes.remove(node)

    def close(self) -> None:
        while self._nodes:
            self.kill_node(self._nodes[-1])
        self._folder.cleanup()

    @property
    def _env(self) -> list[str]:
        return ["env", *(f"{name}={value}" for name, value in self._settings.items())]

    def _start(self, command: Sequence[str], cpus: int, options: Sequence[str] = ()) -> "subprocess.Popen[bytes]":
        log = Path(self._folder.name) / f"node{time.monotonic_ns()}.log"
        command = [*command, *NODE, f"--num-cpus={cpus}", *options]
        with log.open("wb") as file:
            node = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, start_new_session=True)
        self._nodes.append(node)
        deadline = time.monotonic() + START_S
        while READY not in (said := log.read_text(errors="replace")):
            if node.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"a Ray node did not start:\n{said}")
            time.sleep(0.1)
        return node


def _be_node(options: Sequence[str]) -> None:
    with socket.socket() as any_socket:  # A new namespace's loopback is down.
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sh22x", b"lo", IFF_UP))
    from ray.scripts.scripts import cli

    with (
        patch("ray._private.node.Node.start_api_server"),
        # The setting that keeps Ray on loopback would also forbid a second node.
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", True),
        patch("ray._private.services.node_ip_address_from_perspective", return_value=HOST),
    ):
        cli(["start", "--block", "--disable-usage-stats", *options])


if __name__ == "__main__":
    _be_node(sys.argv[1:])
