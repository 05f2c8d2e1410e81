"""A camera or a stream, of which only the newest frame is ever given."""

import logging
import math
import os
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from threading import Condition, Event, Thread

import av
import numpy as np

from planetrack.footage.address import DEFAULT_TIMEOUT_S, is_camera, is_live, public_name
from planetrack.footage.feeds import Arrival, DroppedError, camera_feed, stalled, stream_feed
from planetrack.footage.limits import check_size
from planetrack.support.errors import FootageError, InputError
from planetrack.support.outputs import PathLike
from planetrack.support.threads import SIGNAL_POLL_S

log = logging.getLogger(__name__)

MAX_TIMEOUT_S = 86_400
RETRY_EVERY_S = 0.25
# A read from a silent source cannot be interrupted, so closing waits no longer than this for it.
CLOSE_WAIT_S = 0.5

Feed = Generator[Arrival, None, None]


@dataclass(frozen=True, eq=False)
class Capture:
    frame: int  # From 0. Dropped frames keep their numbers.
    time: float  # Seconds since the first frame, by the source's clock if it has one.
    captured: float  # Unix time at which the frame reached this computer, before it was decoded.
    dropped: int  # Frames passed over since the last one given.
    image: np.ndarray  # (H, W, 3) uint8 RGB, the caller's to keep.
    reconnects: int = 0  # How often the source has been opened again so far.


class LiveFootage(Iterator[Capture]):
    """Gives a source's first frame, and after that always its newest, until it ends.

    It receives in threads, so close it or use it in a `with` block. Iterating raises FootageError if the source cannot
    be opened, changes size, or breaks and does not come back. No message holds more of a URL than its scheme, host and
    port. On macOS, make a camera's on the main thread, where it can ask for permission.

    Args:
        source: A camera's index, or a stream's URL.
        timeout_s: How long to wait for a frame, the first one included.
        reconnect_s: How long to keep opening the source again after it ends in any way: 0 never, `math.inf` for ever.
            By default only a source that breaks is opened again, for `timeout_s`.
    """

    def __init__(
        self, source: PathLike | int, *, timeout_s: float = DEFAULT_TIMEOUT_S, reconnect_s: float | None = None
    ) -> None:
        if not is_live(source):
            raise InputError("a live source is a camera's index, such as 0, or a URL, such as rtsp://host/path")
        if not 0 < timeout_s <= MAX_TIMEOUT_S:
            raise InputError(f"the timeout must be above 0 and at most {MAX_TIMEOUT_S} seconds")
        if reconnect_s is not None and not reconnect_s >= 0:
            raise InputError("the time to reconnect for must be 0 or more seconds")
        self.name, self._timeout_s = public_name(source), timeout_s
        self._reconnect_s, self._outlasts_end = timeout_s if reconnect_s is None else reconnect_s, bool(reconnect_s)
        self._stop, self._changed = Event(), Condition()
        self._waiting: deque[tuple[Arrival, int]] = deque()  # Each with its count of reconnects.
        self._ended, self._failure = False, ""
        self._start_clock, self._last_frame, self._size = math.nan, -1, (0, 0)
        text = str(source) if isinstance(source, int) else os.fspath(source)
        if is_camera(source):
            connect = partial(camera_feed, text if text.startswith("/") else int(text), self._stop)
        else:
            connect = partial(stream_feed, text, timeout_s, self._stop)
        self._thread = Thread(target=self._receive, args=[connect(), connect], name="planetrack-live", daemon=True)
        self._thread.start()

    def __next__(self) -> Capture:
        # The receiver notices silence itself, but not a camera's driver that hangs, or data that holds no picture.
        patience_s = self._timeout_s if self._last_frame < 0 else 2 * self._timeout_s + self._reconnect_s
        with self._changed:
            deadline = time.monotonic() + patience_s
            while not self._changed.wait_for(lambda: self._waiting or self._ended, SIGNAL_POLL_S):
                if time.monotonic() > deadline:
                    raise self._error(stalled(patience_s))
            if not self._waiting:
                if self._failure:
                    raise self._error(self._failure)
                raise StopIteration
            arrival, reconnects = self._waiting.popleft()
        image = arrival.image()
        size = image.shape[1], image.shape[0]
        if self._last_frame < 0:
            check_size(size, self.name, FootageError)
            self._start_clock, self._size = arrival.clock, size
        if size != self._size:
            raise self._error("the size changes from {} x {} to {} x {}".format(*self._size, *size))
        dropped, self._last_frame = arrival.frame - self._last_frame - 1, arrival.frame
        return Capture(arrival.frame, arrival.clock - self._start_clock, arrival.captured, dropped, image, reconnects)

    def close(self) -> None:
        """It may be called from any thread, and ends the iteration."""
        self._end("")
        self._stop.set()
        self._thread.join(CLOSE_WAIT_S)

    def __enter__(self) -> "LiveFootage":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _error(self, reason: str) -> FootageError:
        if self._last_frame < 0:
            return FootageError(f"cannot read {self.name}: {reason}")
        return FootageError(f"{self.name} breaks after frame {self._last_frame}: {reason}")

    def _receive(self, feed: Feed, connect: Callable[[], Feed]) -> None:
        last: Arrival | None = None
        reconnects, failure, give_up_at = 0, "it gave no picture", 0.0
        while True:
            before, error = last, None
            try:
                with closing(feed):
                    for arrival in feed:
                        if last is before:
                            first_frame = 0 if last is None else last.frame + 1
                            # A sender that ran ahead of real time must not make the clock step back.
                            delay_s = 0.0 if last is None else max(last.clock + RETRY_EVERY_S - arrival.clock, 0.0)
                            reconnects += last is not None
                        last = replace(arrival, frame=first_frame + arrival.frame, clock=arrival.clock + delay_s)
                        self._offer(last, reconnects)
            except Exception as raised:  # A thread that died unseen would look like a stream that had ended.
                error = raised
            if last is None or self._stop.is_set():
                return self._end(failure if error is None else self._reason(error))
            if last is not before:
                failure = "" if error is None else self._reason(error)
                may_mend = isinstance(error, DroppedError | av.FFmpegError) if error else self._outlasts_end
                if not (may_mend and self._reconnect_s):
                    return self._end(failure)
                give_up_at = time.monotonic() + self._reconnect_s
                log.warning("reconnecting to %s after frame %d: %s", self.name, last.frame, failure or "it has ended")
            if self._stop.wait(RETRY_EVERY_S) or time.monotonic() > give_up_at:
                return self._end(failure and f"{failure}, and it did not come back in {self._reconnect_s:g} s")
            feed = connect()

    def _offer(self, arrival: Arrival, reconnects: int) -> None:
        with self._changed:
            # The first frame is the one that a quad is given on, so it alone is never dropped.
            if self._waiting and self._waiting[-1][0].frame > 0:
                self._waiting.pop()
            self._waiting.append((arrival, reconnects))
            self._changed.notify()

    def _reason(self, error: Exception) -> str:
        match error:
            case av.ExitError():
                return stalled(self._timeout_s)
            case av.ProtocolNotFoundError():
                return "this build of PyAV lacks that protocol: have FFmpeg relay the stream to udp:// or tcp://"
            case av.FFmpegError():
                return str(error.strerror)  # The error itself quotes the URL, so it goes no further.
            case FootageError():
                return str(error)
        return f"reading it raised {type(error).__name__}"

    def _end(self, failure: str) -> None:
        with self._changed:
            if not self._ended:
                self._ended, self._failure = True, failure
            self._changed.notify_all()
