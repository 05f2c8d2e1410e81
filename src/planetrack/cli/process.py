"""Handling of closed pipes and of signals to stop."""

import errno
import io
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

from planetrack.support.errors import OutputError

# A closed pipe, as Windows reports one, and a terminal that has hung up.
READER_GONE = (errno.EPIPE, errno.EINVAL, errno.EIO)
STOP_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]


class Stopped(KeyboardInterrupt):
    """A signal to end the process. It is handled as Ctrl-C is, so work is saved and unfinished files are removed."""

    def __init__(self, number: int) -> None:
        self.number = number


class _GuardedStream:
    """A standard stream that drops text once its reader has closed, as `head` does, so that the work goes on."""

    def __init__(self, stream: TextIO) -> None:
        self._stream, self.is_read = stream, True

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._guarded():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._guarded():
            self._stream.flush()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.is_read = False
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())  # Python flushes again as it exits.
            if error.errno not in READER_GONE:
                raise OutputError(f"cannot write to standard output: {error.strerror}") from error


def is_output_read() -> bool:
    """Whether anything still read standard output when it was last flushed."""
    return getattr(sys.stdout, "is_read", True)


@contextmanager
def guarded_streams() -> Iterator[None]:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A file's name need not fit the terminal's encoding.
    output, errors = (_GuardedStream(stream or io.StringIO()) for stream in (sys.stdout, sys.stderr))
    with redirect_stdout(output), redirect_stderr(errors):
        yield


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """A signal that is ignored, as under `nohup`, stays so."""

    def stop(number: int, _: object) -> None:
        # A closing terminal sends SIGHUP twice, and the second must not cut the tidying short.
        signal.signal(number, signal.SIG_DFL if number == signal.SIGTERM else signal.SIG_IGN)
        raise Stopped(number)

    with ExitStack() as stack:
        for number in STOP_SIGNALS:
            if signal.getsignal(number) == signal.SIG_DFL and threading.current_thread() is threading.main_thread():
                stack.callback(signal.signal, number, signal.signal(number, stop))
        yield
