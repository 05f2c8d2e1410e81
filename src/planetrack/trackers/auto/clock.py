"""How many frame periods lie between two frames, judged by their timestamps."""

from collections import deque

# The period is the lower quartile of this many recent intervals, so most of them may be longer.
INTERVALS = 32
# After a longer gap than this, the last speed says nothing more.
MAX_GAP = 8


class Clock:
    def __init__(self, time: float | None) -> None:
        self._time, self._intervals = time, deque[float](maxlen=INTERVALS)

    def gap(self, time: float | None) -> int:
        """1, unless frames were dropped before the one at this time in seconds."""
        before, self._time = self._time, time
        if before is None or time is None or time <= before:
            return 1
        self._intervals.append(time - before)
        period = sorted(self._intervals)[len(self._intervals) // 4]
        return min(max(round((time - before) / period), 1), MAX_GAP)
