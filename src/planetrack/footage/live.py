"""A camera or a stream, of which only the newest frame is ever given."""

import math
import os
import time
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from threading import Condition, Event, Thread

import av
import numpy as np

from planetrack.footage.address import DEFAULT_TIMEOUT_S, is_camera, is_live, public_name
from planetrack.footage.feeds import Arrival, camera_feed, stream_feed
from planetrack.footage.limits import check_size
from planetrack.support.errors import FootageError, InputError
from planetrack.support.outputs import PathLike
from planetrack.support.tuning import SIGNAL_POLL_S

MAX_TIMEOUT_S = 86_400
# FFmpeg's own timeout only frees its thread. It is the longer one, so that a stall never passes for an end.
READ_GRACE_S = 1.0
# A read from a silent source cannot be interrupted, so closing waits no longer than this for it.
CLOSE_WAIT_S = 0.5


@dataclass(frozen=True, eq=False)
class Capture:
    frame: int  # From 0. Dropped frames keep their numbers.
    time: float  # Seconds since the first frame, by the source's clock if it has one.
    captured: float  # Unix time at which the frame reached this computer, before it was decoded.
    dropped: int  # Frames passed over since the last one given.
    image: np.ndarray  # (H, W, 3) uint8 RGB, the caller's to keep.


class LiveFootage(Iterator[Capture]):
    """Gives a source's first frame, and after that always its newest, until it ends.

    It receives in threads, so close it or use it in a `with` block. Iterating raises FootageError if the source cannot
    be opened, fails, stalls or changes size. No message holds more of a URL than its scheme, host and port.
    On macOS, make a camera's on the main thread, where it can ask for permission.

    Args:
        source: A camera's index, or a stream's URL.
        timeout_s: How long to wait for a frame, the first one included.
    """

    def __init__(self, source: PathLike | int, *, timeout_s: float = DEFAULT_TIMEOUT_S) -> None:
        if not is_live(source):
            raise InputError("a live source is a camera's index, such as 0, or a URL, such as rtsp://host/path")
        if not 0 < timeout_s <= MAX_TIMEOUT_S:
            raise InputError(f"the timeout must be above 0 and at most {MAX_TIMEOUT_S} seconds")
        self.name, self._timeout_s = public_name(source), timeout_s
        self._stop, self._changed = Event(), Condition()
        self._waiting: deque[Arrival] = deque()
        self._ended, self._failure = False, ""
        self._start_clock, self._last_frame, self._size = math.nan, -1, (0, 0)
        text = str(source) if isinstance(source, int) else os.fspath(source)
        if is_camera(source):
            feed = camera_feed(text if text.startswith("/") else int(text), self._stop)
        else:
            feed = stream_feed(text, timeout_s + READ_GRACE_S, self._stop)
        self._thread = Thread(target=self._receive, args=[feed], name="planetrack-live", daemon=True)
        self._thread.start()

    def __next__(self) -> Capture:
        with self._changed:
            deadline = time.monotonic() + self._timeout_s
            while not self._changed.wait_for(lambda: self._waiting or self._ended, SIGNAL_POLL_S):
                if time.monotonic() > deadline:
                    raise self._error(f"no frame came for {self._timeout_s:g} s")
            if not self._waiting:
                if self._failure:
                    raise self._error(self._failure)
                raise StopIteration
            arrival = self._waiting.popleft()
        image = arrival.image()
        size = image.shape[1], image.shape[0]
        if self._last_frame < 0:
            check_size(size, self.name, FootageError)
            self._start_clock, self._size = arrival.clock, size
        if size != self._size:
            raise self._error("the size changes from {} x {} to {} x {}".format(*self._size, *size))
        dropped, self._last_frame = arrival.frame - self._last_frame - 1, arrival.frame
        return Capture(arrival.frame, arrival.clock - self._start_clock, arrival.captured, dropped, image)

    def close(self) -> None:
        """It may be called from any thread, and ends the iteration."""
        self._stop.set()
        self._end("")
        self._thread.join(CLOSE_WAIT_S)

    def __enter__(self) -> "LiveFootage":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _error(self, reason: str) -> FootageError:
        if self._last_frame < 0:
            return FootageError(f"cannot read {self.name}: {reason}")
        return FootageError(f"{self.name} breaks after frame {self._last_frame}: {reason}")

    def _receive(self, feed: Generator[Arrival, None, None]) -> None:
        failure = "it gave no picture"
        try:
            with closing(feed):
                for arrival in feed:
                    failure = ""
                    with self._changed:
                        # The first frame is the one that a quad is given on, so it alone is never dropped.
                        if self._waiting and self._waiting[-1].frame > 0:
                            self._waiting.pop()
                        self._waiting.append(arrival)
                        self._changed.notify()
        except av.ExitError:
            failure = f"no frame came for {self._timeout_s:g} s"
        except av.ProtocolNotFoundError:
            failure = "this build of PyAV lacks that protocol: have FFmpeg relay the stream to udp:// or tcp://"
        except av.FFmpegError as error:
            failure = str(error.strerror)  # The error itself quotes the URL, so it goes no further.
        except FootageError as error:
            failure = str(error)
        except Exception as error:  # A thread that died unseen would look like a stream that had ended.
            failure = f"reading it raised {type(error).__name__}"
        self._end(failure)

    def _end(self, failure: str) -> None:
        with self._changed:
            if not self._ended:
                self._ended, self._failure = True, failure
            self._changed.notify_all()
