"""The arguments of `planetrack batch`."""

import argparse
from pathlib import Path
from typing import Any

from planetrack.cli.parsing import add_command
from planetrack.cli.worker_arguments import add_worker_arguments
from planetrack.export.hosts import HOSTS


def add_batch_command(commands: Any) -> argparse.ArgumentParser:
    batch = add_command(
        commands,
        "batch",
        "track and export a list of shots, on this machine or a Ray cluster",
        more="A rerun skips those that are finished.",
        epilog="A row's own cells come before --export, --preview and the tracking options.",
    )
    batch.add_argument(
        "jobs", metavar="JOBS", type=Path, help="CSV or JSON, with the columns footage and quad at least"
    )
    batch.add_argument(
        "-o", "--output", type=Path, metavar="FOLDER", help="where the files go (default: JOBS-tracks, beside the list)"
    )
    batch.add_argument(
        "--export", action="append", default=[], metavar="HOST", help=f"any of {', '.join(HOSTS)}; may be repeated"
    )
    batch.add_argument("--preview", action="store_true", help="also write each shot with its track drawn on")
    batch.add_argument("--redo", action="store_true", help="track finished shots again too")
    add_worker_arguments(batch)
    return batch
