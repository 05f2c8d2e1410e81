"""Rates as fractions, and telling a variable frame rate from a steady one."""

from fractions import Fraction
from typing import Any

# Matroska rounds times to a millisecond, and phones wobble by a few without any host retiming them.
MAX_DRIFT_FRAMES = 0.5


def fraction(ratio: Any) -> Fraction | None:
    """A rate, time base or aspect from PyAV, which has its own type for them from version 19. None if it is unset."""
    return Fraction(ratio.numerator, ratio.denominator) if ratio else None


def is_mistimed(frame: int, time: float, rate: Fraction | None) -> bool:
    """Whether a program that plays a movie at its stated rate would give this frame another number."""
    return rate is not None and abs(time * rate - frame) > MAX_DRIFT_FRAMES
