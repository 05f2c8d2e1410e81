"""Where tasks run. The command line takes its defaults from here, so this module imports nothing heavy."""

from dataclasses import dataclass

from planetrack.support.errors import InputError

MAX_WORKERS = 4096
# How long a batch's shot may go without progress. Compiling, or loading a network, takes far less.
STALL_LIMIT_S = 600.0


@dataclass(frozen=True, kw_only=True)
class Workers:
    """Where tasks run, and how many at once."""

    # How many tasks run at once. None is as many as the cores, here or in the cluster, have room for.
    count: int | None = None
    # For each worker. None is its share of this machine's cores or, on a cluster, one.
    threads: int | None = None
    # The address of a running Ray cluster. None is this machine.
    ray: str | None = None
    # The share of a GPU that each worker reserves on a cluster.
    gpus: float = 0

    def __post_init__(self) -> None:
        for name, number in (("workers", self.count), ("threads", self.threads)):
            if number is not None and number not in range(1, MAX_WORKERS + 1):
                raise InputError(f"the number of {name} must be from 1 to {MAX_WORKERS}, not {number}")
        if not 0 <= self.gpus <= 1:
            raise InputError(f"a worker's share of a GPU must be from 0 to 1, not {self.gpus}")
        if self.gpus and self.ray is None:
            raise InputError("GPUs are reserved only on a Ray cluster: on this machine, choose a device")
