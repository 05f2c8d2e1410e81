"""How large and how small footage may be."""

from planetrack.errors import PlanetrackError

MIN_SIDE_PX = 16
MAX_SIDE_PX = 8192
# Every number in a sequence's span gets a result, so names that are really timestamps must be caught.
MAX_SEQUENCE_SPAN = 1_000_000


def check_size(size: tuple[int, int], what: str, error: type[PlanetrackError]) -> None:
    if min(size) < MIN_SIDE_PX or max(size) > MAX_SIDE_PX:
        raise error(f"{what} is {size[0]} x {size[1]}: each side must be from {MIN_SIDE_PX} to {MAX_SIDE_PX} px")
