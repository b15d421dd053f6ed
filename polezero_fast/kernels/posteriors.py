"""Aligning frames to a Gaussian mixture, and summing their statistics under that alignment.

``coefficients`` has a row for each component, whose product with a frame's terms (x_i x_j, x_i, 1)
is its weighted log density. The terms of a diagonal mixture have only the products x_i x_i.
"""

from __future__ import annotations

import numpy as np

from polezero_fast.kernels.elementary import exp, log
from polezero_fast.kernels.jit import kernel, step
from polezero_fast.kernels.lanes import (
    WIDTH,
    Buffer,
    Lanes,
    block,
    buffer,
    lanes_at,
    maximum,
    scalars,
    splat,
    transpose,
    where,
)
from polezero_fast.kernels.linear import multiply, row_start

# Frames whose posteriors go into one matrix product.
TILE = 4 * WIDTH
_LEAST_LOG = -50  # denormal numbers are slow


@step
def _load(rows: np.ndarray, first: int, out: Buffer) -> None:
    """Put the rows from ``first`` into the lanes. Past the end, the last is repeated."""
    size, source, target = rows.shape[1], scalars(rows), scalars(out)
    for lane in range(WIDTH):
        row = min(first + lane, len(rows) - 1) * size
        for i in range(size):
            target[i * WIDTH + lane] = source[row + i]


@step
def _log_densities(
    coefficients: np.ndarray, frames: np.ndarray, first: int, terms: Buffer, logs: Buffer
) -> Lanes:
    """Write the terms and log densities of the frames from ``first``, and return the greatest."""
    size, width = frames.shape[1], coefficients.shape[1]
    x = terms + (width - size - 1)
    _load(frames, first, x)
    x[size] = 1
    for i in range(size):
        if width == 2 * size + 1:
            terms[i] = x[i] * x[i]
        else:
            for j in range(i + 1):
                terms[row_start(i) + j] = x[i] * x[j]
    multiply(coefficients, terms, logs)
    top = logs[0]
    for c in range(len(coefficients)):
        top = maximum(logs[c], top)
    return top


@step
def _odds(logs: Buffer, count: int, top: Lanes, out: Buffer, stride: int) -> Lanes:
    """Write each density over the greatest, and return their sum: NaN if a frame overflowed."""
    total = splat(0)
    for c in range(count):
        odds = exp(maximum(logs[c] - top, _LEAST_LOG))
        out[c * stride] = odds
        total += odds
    return where(abs(top) < np.inf, total, np.nan)


@kernel
def log_posteriors(
    coefficients: np.ndarray, frames: np.ndarray, terms: np.ndarray, out: np.ndarray
) -> None:
    """Write each component's log posterior for each frame. ``terms`` is room for one block."""
    count, unused = len(coefficients), buffer(1)
    for n in range(len(out)):
        logs = block(out, n)
        top = _log_densities(coefficients, frames, n * WIDTH, block(terms, 0), logs)
        evidence = top + log(_odds(logs, count, top, unused, 0))
        for c in range(count):
            logs[c] -= evidence


@kernel
def sum_statistics(
    coefficients: np.ndarray,
    frames: np.ndarray,
    values: np.ndarray,
    kept: int,
    room: np.ndarray,
    odds: np.ndarray,
    sums: np.ndarray,
) -> float:
    """Sum the last ``kept`` of the frames' terms and values, weighted by each posterior.

    Args:
        values: Further columns, which follow the terms. There may be none.
        room: For the components, terms and values, and ``TILE`` more for each block of ``sums``.
        odds: Room of shape ``(components, TILE)``.
        sums: Takes column ``j`` of component ``c`` at ``[j // WIDTH, c, j % WIDTH]``.

    Returns:
        The frames' total log likelihood.
    """
    count, width = coefficients.shape
    logs, likelihoods, likelihood = block(room, 0), buffer(1), 0.0
    terms, rows = logs + count, logs + (count + width + values.shape[1])
    columns = terms + (width + values.shape[1] - kept)
    for v in range(len(sums)):
        for c in range(count):
            block(sums, v)[c] = 0
    for start in range(0, len(frames), TILE):
        for t in range(0, TILE, WIDTH):
            first = start + t
            top = _log_densities(coefficients, frames, first, terms, logs)
            total = _odds(logs, count, top, lanes_at(odds, t), TILE // WIDTH)
            likelihoods[0] = top + log(total)
            for lane in range(min(WIDTH, len(frames) - first)):
                likelihood += scalars(likelihoods)[lane]
            # The columns are divided by the total, since there are usually more components.
            _load(values, first, terms + width)
            for v in range(len(sums)):
                square, share = rows + (v * TILE + t), 1 / total
                for j in range(WIDTH):
                    square[j] = columns[min(v * WIDTH + j, kept - 1)] * share
                transpose(square)
                for lane in range(max(len(frames) - first, 0), WIDTH):
                    square[lane] = 0
        for v in range(len(sums)):
            multiply(odds, rows + v * TILE, logs)
            for c in range(count):
                block(sums, v)[c] += logs[c]
    return likelihood
