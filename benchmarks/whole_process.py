"""What one `planetrack` command costs, start-up included. Needs Linux or macOS."""

import subprocess
import sys
import time
from typing import NamedTuple

# The command runs under a small process of its own, since a child's peak memory starts from its parent's.
METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""
PEAK_UNITS_PER_MB = 2**20 if sys.platform == "darwin" else 2**10


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float


def cost_of(*arguments: object) -> Cost:
    return cost_of_program(sys.executable, "-m", "planetrack", *arguments)


def cost_of_program(*words: object) -> Cost:
    command, start = map(str, words), time.perf_counter()
    cpu_s, peak = map(float, subprocess.check_output([sys.executable, "-c", METER, *command]).split())
    return Cost(time.perf_counter() - start, cpu_s, peak / PEAK_UNITS_PER_MB)
