"""Writing files safely: whole or not at all, and never over an input."""

import errno
import logging
import os
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from itertools import count
from pathlib import Path

from planetrack.support.errors import OutputError
from planetrack.support.scratch import BusyError, scratch_folder
from planetrack.support.stamps import Stamp, stamp_of

log = logging.getLogger(__name__)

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
    targets: set[Path] = set()
    folders: set[Path] = set()
    protected = cache(lambda: {_identity(source) for source in inputs if source.exists()})
    for path in outputs:
        with _writing(path):
            if (target := _real(path)) in targets:
                raise OutputError(f"cannot write {path} twice: give each output its own name")
            targets.add(target)
            if target.parent not in folders:
                with scratch_folder(target.parent):
                    folders.add(target.parent)
            if not target.exists():
                continue
            if _identity(target) in protected():
                raise OutputError(f"cannot write {path}: it is part of the footage, or another input")
            if not target.is_file() or not os.access(target, os.W_OK):
                raise OutputError(f"cannot write {path}: it is not a writable file")


@contextmanager
def atomic_output(path: Path, *, sole: bool = False) -> Iterator[Path]:
    """A scratch file to fill, which takes the place of `path` only if the block succeeds.

    A finished file that cannot take its place is kept beside it, under a name that the error gives.

    Args:
        sole: For long work: refuse a second writer, and do not replace a file that appears or changes meanwhile.
    """
    target = _real(path)
    with _writing(path), scratch_folder(target.parent, target.name if sole else None) as folder:
        before = _stamps([target])
        (scratch := folder / path.name).touch()
        yield scratch
        kept = _free_name(target, "new", target.suffix)
        with _keeping(scratch, kept, path, is_taken=sole and _stamps([target]) != before):
            scratch.replace(target)


@contextmanager
def atomic_sequence(pattern: Path, members: Callable[[], list[Path]]) -> Iterator[Path]:
    """Likewise, as the sole writer: a folder to fill with files, which then become the whole of a sequence.

    Old files that nothing replaces are moved into a folder beside it, which a warning names.

    Args:
        pattern: The sequence's name, such as `out/shot.####.png`.
        members: Lists its files as they are now.
    """
    label = pattern.with_name(f"{pattern.stem.replace('#', '').strip('._- ') or 'frames'}{pattern.suffix}")
    with _writing(pattern), scratch_folder(pattern.parent, pattern.name) as folder:
        before = _stamps(members())
        for part in (made := folder / "new", replaced := folder / "old"):
            part.mkdir()
        yield made
        old, names = members(), {file.name for file in made.iterdir()}
        stale, aside = {file for file in old if file.name not in names}, _free_name(label, "old")
        with _keeping(made, _free_name(label, "new"), pattern, is_taken=_stamps(old) != before):
            if stale:
                aside.mkdir()
            # The old ones all go first, so that even a power cut cannot leave a mixture of the two.
            moves = [(file, (aside if file in stale else replaced) / file.name) for file in old]
            try:
                _move_all(moves + [(made / name, pattern.parent / name) for name in sorted(names)])
            finally:
                with suppress(OSError):
                    aside.rmdir()  # Only if it is empty.
    if stale:
        log.warning("%s had %d older frames outside this render: they are now in %s", pattern, len(stale), aside)


def back_up(path: Path) -> Path:
    """Copy it to `NAME.1.bak`, or the next free number. That is beside the real file, so its relative paths hold."""
    real = path.resolve() if path.is_symlink() else path
    copy = next(name for number in count(1) if not os.path.lexists(name := Path(f"{real}.{number}.bak")))
    with atomic_output(copy) as scratch:
        shutil.copyfile(real, scratch)
    return copy


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except BusyError:
        raise OutputError(f"cannot write {path}: another run is writing it") from None
    except OSError as error:
        has_folder = os.path.isdir(_real(path).parent)  # noqa: PTH112
        reason = error.strerror if has_folder else f"there is no folder {path.parent}"
        raise OutputError(f"cannot write {path}: {reason}") from error


@contextmanager
def _keeping(finished: Path, kept: Path, path: Path, *, is_taken: bool) -> Iterator[None]:
    """Save finished work if its name is taken, or if the block fails to put it there."""
    try:
        if is_taken:
            raise OSError(errno.EEXIST, "something else wrote to it meanwhile")
        yield
    except OSError as error:
        finished.rename(kept)
        # Windows does not let go of a file that a player or a spreadsheet has open.
        reason = "it is open in another program, or protected" if isinstance(error, PermissionError) else error.strerror
        raise OutputError(f"cannot replace {path}: {reason}, so the result is in {kept}") from error


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """All of them, or none."""
    with ExitStack() as undo:
        for source, target in moves:
            source.replace(target)
            undo.callback(target.replace, source)
        undo.pop_all()


def _free_name(path: Path, word: str, suffix: str = "") -> Path:
    names = (path.with_name(f"{path.stem}-{word}-{number}{suffix}") for number in count(1))
    return next(name for name in names if not os.path.lexists(name))


def _stamps(files: Iterable[Path]) -> set[Stamp]:
    return {stamp_of(file) for file in files if file.exists()}


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
