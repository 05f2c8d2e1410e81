"""The arguments that say where a command's many tasks run."""

import argparse

from planetrack.workers.options import Workers


def add_worker_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("workers")
    group.add_argument("--workers", type=int, metavar="N", help="how many work at once (default: one a core)")
    group.add_argument(
        "--threads", type=int, metavar="N", help="for each worker (default: its share of the cores; on Ray, 1)"
    )
    group.add_argument("--ray", metavar="ADDRESS", help="work on a running Ray cluster: HOST:PORT, or auto")
    group.add_argument(
        "--gpus", type=float, default=Workers.gpus, metavar="SHARE", help="on Ray, reserve 0 to 1 of a GPU a worker"
    )


def chosen_workers(arguments: argparse.Namespace) -> Workers:
    return Workers(count=arguments.workers, threads=arguments.threads, ray=arguments.ray, gpus=arguments.gpus)
