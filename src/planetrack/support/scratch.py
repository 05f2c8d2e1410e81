"""Hidden folders for unfinished files. Each is locked while in use, so those of dead processes can be removed."""

import os
import shutil
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from planetrack.support.stamps import digest_of

PREFIX, LOCK = ".planetrack-", "lock"
# A network drive may not show another machine's locks, so its folders are left until they are this old.
ABANDONED_S = 7 * 86_400


class BusyError(Exception):
    """Another process or thread has the folder."""


@contextmanager
def scratch_folder(parent: Path, name: str | None = None) -> Iterator[Path]:
    """A new empty folder, somewhere under `parent`. With a `name`, raise BusyError if that one is in use."""
    ours = f"{PREFIX}{digest_of(socket.gethostname())[:4]}-"
    home = parent / f"{ours}{digest_of(name or os.urandom(8))[:10]}"
    for other in parent.glob(f"{PREFIX}????-??????????"):
        with suppress(OSError, NotImplementedError, BusyError):
            # One that holds only its lock may be about to take it.
            is_begun = other.name.startswith(ours) and any(entry.name != LOCK for entry in other.iterdir())
            if not other.is_symlink() and (is_begun or time.time() - other.stat().st_mtime > ABANDONED_S):
                with _held(other):
                    pass
    home.mkdir(exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(_held(home))
        except (OSError, NotImplementedError):  # The drive has no locks.
            stack.callback(_remove_if_empty, home)
        stack.callback(shutil.rmtree, folder := home / os.urandom(2).hex(), ignore_errors=True)
        folder.mkdir()
        yield folder


@contextmanager
def _held(home: Path) -> Iterator[None]:
    """Lock a folder, which is emptied now and removed afterwards."""
    from filelock import FileLock, Timeout

    lock = FileLock(home / LOCK, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise BusyError from None
    try:
        for left in home.glob("*/"):
            shutil.rmtree(left, ignore_errors=True)
        yield
    finally:
        lock.release()
        _remove_if_empty(home)


def _remove_if_empty(home: Path) -> None:
    with suppress(OSError):
        (home / LOCK).unlink(missing_ok=True)
        home.rmdir()
