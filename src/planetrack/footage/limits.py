"""Sizes, pixel aspects and frame rates: their limits, and their values as fractions."""

from fractions import Fraction
from typing import Any

from planetrack.support.errors import InputError, PlanetrackError

MIN_SIDE_PX = 16
MAX_SIDE_PX = 8192
RATE_RANGE = (0.1, 1000)
# Every number in a sequence's span gets a result, so names that are really timestamps must be caught.
MAX_SEQUENCE_SPAN = 1_000_000
PIXEL_ASPECT_RANGE = (0.1, 10)
# A scaled copy's sides are rounded, which changes their ratio by up to this share.
SHAPE_TOLERANCE = 0.01
# Matroska rounds times to a millisecond, and phones wobble by a few without any host retiming them.
MAX_DRIFT_FRAMES = 0.5


def check_size(size: tuple[int, int], what: str, error: type[PlanetrackError]) -> None:
    if min(size) < MIN_SIDE_PX or max(size) > MAX_SIDE_PX:
        raise error(f"{what} is {size[0]} x {size[1]}: each side must be from {MIN_SIDE_PX} to {MAX_SIDE_PX} px")


def checked_pixel_aspect(ratio: Fraction | float) -> Fraction:
    low, high = PIXEL_ASPECT_RANGE
    if not low <= ratio <= high:
        raise InputError(f"the pixel aspect is {ratio}: it must be from {low} to {high}")
    return Fraction(ratio).limit_denominator(10_000)


def is_same_shape(size: tuple[int, ...], other: tuple[int, ...]) -> bool:
    """Whether one picture may be a scaled copy of another."""
    return abs(size[0] * other[1] / (size[1] * other[0]) - 1) <= SHAPE_TOLERANCE


def checked_rate(rate: Fraction | float) -> Fraction:
    """Frames a second. 23.976, 29.97 and their like stand for the exact NTSC rates."""
    if not RATE_RANGE[0] <= rate <= RATE_RANGE[1]:
        raise InputError("the frame rate must be from {:g} to {:g}, not {:g}".format(*RATE_RANGE, float(rate)))
    ntsc = Fraction(1000 * round(rate), 1001)
    given = Fraction(rate).limit_denominator(1001)
    return ntsc if abs(given - ntsc) < abs(given - round(rate)) / 4 else given


def fraction(ratio: Any) -> Fraction | None:
    """A rate, time base or aspect from PyAV, which has its own type for them from version 19. None if it is unset."""
    return Fraction(ratio.numerator, ratio.denominator) if ratio else None


def is_mistimed(frame: int, time: float, rate: Fraction | None) -> bool:
    """Whether a program that plays a movie at its stated rate would give this frame another number."""
    return rate is not None and abs(time * rate - frame) > MAX_DRIFT_FRAMES
