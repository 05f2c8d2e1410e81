"""A corner pin as read from a host's file, before it is fitted to footage."""

from dataclasses import dataclass

import numpy as np

from planetrack.support.errors import InputError

# From each keyed frame to its value. A constant is kept under None.
Curve = dict[float | None, float]


@dataclass(frozen=True)
class KeyedPin:
    name: str | None
    curves: list[Curve]  # x and y of each corner, clockwise from the top left, in our pixels and the host's frames.
    shown: Curve  # 0 where the plane is lost. May be empty.


def sample(curve: Curve, frames: np.ndarray) -> np.ndarray:
    """Straight between keys, and level beyond them."""
    keyed = sorted(frame for frame in curve if frame is not None)
    return np.interp(frames, keyed, [curve[frame] for frame in keyed]) if keyed else np.full(len(frames), curve[None])


def rescaled(curve: Curve, scale: float, offset: float) -> Curve:
    return {frame: value * scale + offset for frame, value in curve.items()}


def number(word: str, where: str) -> float:
    try:
        if np.isfinite(value := float(word)):
            return value
    except ValueError:
        pass
    raise InputError(f"{where} has {word[:40]!r} where a number should be")


def add_key(curve: Curve, frame: float | None, value: float, where: str) -> None:
    if curve.setdefault(frame, value) != value:
        raise InputError(f"{where} gives two values for " + ("a constant" if frame is None else f"frame {frame:g}"))
