"""Runs of frame numbers, for reports."""

from collections.abc import Iterable, Sequence

Range = tuple[int, int]  # First and last frame, both included.


def ranges_of(frames: Iterable[int]) -> list[Range]:
    """Group rising frame numbers into unbroken runs."""
    ranges: list[Range] = []
    for frame in frames:
        first = ranges.pop()[0] if ranges and ranges[-1][1] == frame - 1 else frame
        ranges.append((first, frame))
    return ranges


def describe_ranges(ranges: Sequence[Range], most: int = 12) -> str:
    """For example "4, 10-25 and 3 more"."""
    text = ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in ranges[:most])
    return text if len(ranges) <= most else f"{text} and {len(ranges) - most} more"
