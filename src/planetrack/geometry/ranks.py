"""Medians and other ranks. NumPy's own import its masked arrays, which would slow the start of every track."""

import numpy as np

from planetrack.support.compiled import compiled


def median(values: np.ndarray, axis: int = 0) -> np.ndarray:
    count = values.shape[axis]
    return np.sort(values, axis).take([(count - 1) // 2, count // 2], axis).mean(axis)


def contrast(grey: np.ndarray, outliers: float) -> float:
    """The range of a uint8 image's levels, without this share of its pixels at each end."""
    darkest, brightest = np.bincount(grey.ravel()).cumsum().searchsorted(grey.size * np.array([outliers, 1 - outliers]))
    return float(brightest - darkest)


@compiled
def kth_smallest(values: np.ndarray, chosen: np.ndarray, k: int, default: float) -> float:
    """Of the chosen values, counting from 1; the largest, if there are fewer than k. For short arrays."""
    smallest, count = np.empty(k + 1), 0
    for i in range(len(values)):
        if chosen[i]:
            at = count
            while at and smallest[at - 1] > values[i]:
                smallest[at], at = smallest[at - 1], at - 1
            smallest[at], count = values[i], min(count + 1, k)
    return smallest[count - 1] if count else default


@compiled
def chosen_median(values: np.ndarray, chosen: np.ndarray, least: int, default: float) -> float:
    """The default unless more than `least` are chosen."""
    count = 0
    for each in chosen:
        count += each
    return kth_smallest(values, chosen, count // 2 + 1, default) if count > least else default
