"""Running a generator ahead of its consumer."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


class ReadAhead(Iterator[T]):
    """The same items, and the same exception in its place, made in another thread and at most `depth` ahead."""

    def __init__(self, items: Iterator[T], depth: int) -> None:
        self._items = items
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="planetrack-decode")
        self._pending = deque(self._worker.submit(self._make) for _ in range(depth))

    def _make(self) -> T | None:
        return next(self._items, None)

    def __next__(self) -> T:
        if not self._pending or (item := self._pending.popleft().result()) is None:
            self.close()
            raise StopIteration
        self._pending.append(self._worker.submit(self._make))
        return item

    def close(self) -> None:
        """Drop what is waiting. The source is no longer in use when this returns."""
        self._worker.shutdown(cancel_futures=True)
        self._pending.clear()
        if isinstance(self._items, Generator):
            self._items.close()
