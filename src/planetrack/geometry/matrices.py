"""Small dense matrices, for compiled loops. Numba's own linear algebra would need SciPy."""

import math

import numpy as np

from planetrack.support.compiled import compiled


@compiled
def inverse(matrix: np.ndarray) -> tuple[np.ndarray, float]:
    """Of its first square of columns, by Gauss-Jordan elimination; and the log of the determinant's size."""
    n, log_determinant = len(matrix), 0.0
    left, right = np.empty((n, n)), np.empty((n, n))
    for i in range(n):
        for j in range(n):
            left[i, j], right[i, j] = matrix[i, j], i == j
    for i in range(n):
        pivot = i
        for row in range(i + 1, n):
            pivot = row if abs(left[row, i]) > abs(left[pivot, i]) else pivot
        scale = 1 / left[pivot, i]
        log_determinant -= math.log(abs(scale))
        for j in range(n):
            left[pivot, j], left[i, j] = left[i, j], left[pivot, j] * scale
            right[pivot, j], right[i, j] = right[i, j], right[pivot, j] * scale
        for row in range(n):
            amount = left[row, i] * (row != i)
            for j in range(n):
                left[row, j] -= amount * left[i, j]
                right[row, j] -= amount * right[i, j]
    return right, log_determinant
