"""Settings for a process that is ours alone: the command's, or a worker's."""

import gc

from planetrack.support.blas import keep_one_blas_thread

# On Windows, Ctrl-C cannot interrupt a wait for a lock, so a long wait is made of short ones.
SIGNAL_POLL_S = 0.2


def tune_process() -> None:
    """Call it before NumPy is imported."""
    keep_one_blas_thread()
    # Tracking makes many short-lived objects and few cycles, so looking for those so often is wasted time.
    gc.set_threshold(20_000)
