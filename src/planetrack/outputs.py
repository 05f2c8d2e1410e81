"""Writing files safely: whole or not at all, and never over an input."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from planetrack.errors import OutputError

PathLike = str | os.PathLike[str]


def check_suffix(path: Path, suffixes: Collection[str]) -> str:
    """The path's suffix in lower case, which must be one of those given."""
    if path.suffix.lower() not in suffixes:
        raise OutputError(f"cannot write {path}: the name must end in {' or '.join(suffixes)}")
    return path.suffix.lower()


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(f"cannot make the folder {folder}: {error.strerror}") from error


@contextmanager
def sole_writer(lock_file: Path, refusal: str) -> Iterator[None]:
    """Make the lock's folder and keep other processes out of it. If one is there already, raise `refusal`."""
    from filelock import FileLock, Timeout

    make_folder(lock_file.parent)
    try:
        held = FileLock(lock_file).acquire(blocking=False)
    except Timeout:
        raise OutputError(refusal) from None
    except OSError as error:
        raise OutputError(f"cannot write to {lock_file.parent}: {error.strerror}") from error
    with held:
        yield


def check_outputs(outputs: Iterable[Path], inputs: Collection[Path]) -> None:
    """Refuse outputs that cannot be written, that repeat, or that would replace an input."""
    seen = set()
    for path in outputs:
        with _scratch_beside(path) as (target, _):
            if target in seen:
                raise OutputError(f"cannot write {path} twice: give each output its own name")
            seen.add(target)
            if not target.exists():
                continue
            if any(source.exists() and source.samefile(target) for source in inputs):
                raise OutputError(f"cannot write {path}: it is part of the footage, or another input")
            if not target.is_file() or not os.access(target, os.W_OK):
                raise OutputError(f"cannot write {path}: it is not a writable file")


@contextmanager
def atomic_output(path: Path) -> Iterator[Path]:
    """A scratch file to fill, which takes the place of `path` only if the block succeeds."""
    with _scratch_beside(path) as (target, scratch):
        yield scratch
        scratch.replace(target)


@contextmanager
def _scratch_beside(path: Path) -> Iterator[tuple[Path, Path]]:
    """The real file behind `path`, and a new empty file in the same folder."""
    target = Path(os.path.realpath(path))
    scratch = target.parent / f".planetrack-{os.urandom(6).hex()}.tmp"
    try:
        try:
            scratch.touch(exist_ok=False)  # In here, since a signal to stop may come just after it.
            yield target, scratch
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        reason = error.strerror if target.parent.is_dir() else f"there is no folder {path.parent}"
        raise OutputError(f"cannot write {path}: {reason}") from error
