"""How much of the machine this process may use."""

import os


def usable_cores() -> int:
    """The cores that the process may run on or, if it is set, OMP_NUM_THREADS."""
    if (named := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(named):
        return int(named)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
