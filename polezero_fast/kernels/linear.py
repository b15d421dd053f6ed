"""Linear algebra with a different small problem in each lane."""

from __future__ import annotations

import numpy as np

from polezero_fast.kernels.jit import inline, kernel, step
from polezero_fast.kernels.lanes import (
    Buffer,
    Lanes,
    Mask,
    block,
    scalars,
    splat,
    sqrt,
    where,
)


@inline
def dot(x: Buffer, y: Buffer, n: int) -> Lanes:
    """The inner product, in two running sums because each addition waits for the last."""
    even = odd = splat(0)
    for i in range(n >> 1):
        even += x[2 * i] * y[2 * i]
        odd += x[2 * i + 1] * y[2 * i + 1]
    if n & 1:
        even += x[n - 1] * y[n - 1]
    return even + odd


@step
def multiply(matrix: np.ndarray, x: Buffer, out: Buffer) -> None:
    """out = matrix @ x for a matrix that all lanes share, four rows at a time."""
    rows, columns = matrix.shape
    entries, last = scalars(matrix), rows - 1
    for i0 in range(0, rows, 4):
        i1, i2, i3 = min(i0 + 1, last), min(i0 + 2, last), min(i0 + 3, last)
        sum0 = sum1 = sum2 = sum3 = splat(0)
        for j in range(columns):
            sum0 += entries[i0 * columns + j] * x[j]
            sum1 += entries[i1 * columns + j] * x[j]
            sum2 += entries[i2 * columns + j] * x[j]
            sum3 += entries[i3 * columns + j] * x[j]
        out[i0], out[i1], out[i2], out[i3] = sum0, sum1, sum2, sum3


@kernel
def transform(matrix: np.ndarray, values: np.ndarray, out: np.ndarray) -> None:
    """``multiply`` for every block. Unlike BLAS, it rounds a frame alike wherever it stands."""
    for n in range(len(values)):
        multiply(matrix, block(values, n), block(out, n))


@inline
def row_start(i: int) -> int:
    """Where row i of a lower triangle begins when its rows are stored end to end."""
    return (i * (i + 1)) >> 1


@step
def factorise(matrix: Buffer, n: int) -> Mask:
    """Cholesky factor of a stored lower triangle, in place, with the diagonal inverted.

    Returns the lanes whose matrix is positive definite to float32 precision.
    """
    definite = splat(0) == 0
    for j in range(n):
        top = matrix + row_start(j)
        pivot = top[j] - dot(top, top, j)
        definite = definite & (pivot > 1e-6 * top[j])
        inverse = 1 / sqrt(where(definite, pivot, top[j]))
        top[j] = inverse
        for i in range(j + 1, n, 4):
            row0, row1 = matrix + row_start(i), matrix + row_start(min(i + 1, n - 1))
            row2 = matrix + row_start(min(i + 2, n - 1))
            row3 = matrix + row_start(min(i + 3, n - 1))
            sum0, sum1, sum2, sum3 = row0[j], row1[j], row2[j], row3[j]
            for k in range(j):
                sum0 -= row0[k] * top[k]
                sum1 -= row1[k] * top[k]
                sum2 -= row2[k] * top[k]
                sum3 -= row3[k] * top[k]
            row0[j], row1[j] = sum0 * inverse, sum1 * inverse
            row2[j], row3[j] = sum2 * inverse, sum3 * inverse
    return definite


@step
def solve(factor: Buffer, x: Buffer, n: int) -> None:
    """Replace x by M^-1 x, given ``factorise(M)``."""
    for i in range(n):
        row = factor + row_start(i)
        x[i] = (x[i] - dot(row, x, i)) * row[i]
    for i in range(n - 1, -1, -1):
        row = factor + row_start(i)
        solved = x[i] * row[i]
        x[i] = solved
        for k in range(i):
            x[k] -= row[k] * solved
