"""Small dense matrices, for compiled loops. Numba's own linear algebra would need SciPy."""

import math

import numpy as np

from planetrack.support.compiled import compiled, compiled_inner


@compiled
def solved(matrix: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, float]:
    """The inverse of the matrix's first square of columns, times a square; and the log of the determinant's size.

    By Gauss-Jordan elimination, which overwrites `right`.
    """
    n, log_determinant, left = len(matrix), 0.0, np.empty((len(matrix), len(matrix)))
    for i in range(n):
        for j in range(n):
            left[i, j] = matrix[i, j]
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


@compiled
def inverse(matrix: np.ndarray) -> tuple[np.ndarray, float]:
    """Of its first square of columns; and the log of the determinant's size."""
    identity = np.zeros((len(matrix), len(matrix)))
    for i in range(len(matrix)):
        identity[i, i] = 1
    return solved(matrix, identity)


@compiled
def product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """a @ b, quickly where `a` has many zeros."""
    out = np.zeros((len(a), b.shape[1]))
    for i in range(len(a)):
        for k in range(len(b)):
            factor = a[i, k]
            for j in range(b.shape[1] if factor else 0):
                out[i, j] += factor * b[k, j]
    return out


@compiled
def transposed(a: np.ndarray) -> np.ndarray:
    out = np.empty((a.shape[1], len(a)))
    for i in range(len(a)):
        for j in range(a.shape[1]):
            out[j, i] = a[i, j]
    return out


@compiled
def mapped(matrix: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """matrix @ covariance @ matrix.T"""
    return product(matrix, transposed(product(matrix, covariance)))


@compiled
def applied(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """matrix @ vector"""
    out = np.zeros(len(matrix))
    for i in range(len(matrix)):
        for j in range(len(vector)):
            out[i] += matrix[i, j] * vector[j]
    return out


@compiled_inner
def solve_banded(matrix: np.ndarray, vector: np.ndarray, reach: int) -> None:
    """Solve a positive definite system in place. The matrix is 0 further than `reach` from its diagonal."""
    n = len(vector)
    for i in range(n):
        for row in range(i + 1, min(i + reach + 1, n)):
            amount = matrix[row, i] / matrix[i, i]
            vector[row] -= amount * vector[i]
            for j in range(i, min(i + reach + 1, n)):
                matrix[row, j] -= amount * matrix[i, j]
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, min(i + reach + 1, n)):
            vector[i] -= matrix[i, j] * vector[j]
        vector[i] /= matrix[i, i]
