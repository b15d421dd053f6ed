"""The bootstrap over speakers, for all resamples at once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

_MOST_DRAWS = 20_000_000


def speaker_draws(speakers: int, resamples: int, seed: int) -> Iterator[np.ndarray]:
    """How often each speaker is drawn, by (speaker, resample), in lots that bound the memory."""
    rng, lot = np.random.default_rng(seed), max(1, _MOST_DRAWS // speakers)
    for first in range(0, resamples, lot):
        drawn = rng.multinomial(speakers, [1 / speakers] * speakers, min(lot, resamples - first))
        yield np.ascontiguousarray(drawn.T, np.float32)


def weighted_sums(
    draws: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    places: np.ndarray,
    bins: int,
    costs: Sequence[np.ndarray],
) -> tuple[np.ndarray, np.ndarray]:
    """The trials in each bin, by (resample, bin), and each cost's total, by (resample, cost).

    A trial counts as often as its speaker was drawn or, if it has two, by the product. So each sum
    is a quadratic form in the draws, and a sparse product gives it for every resample.
    """
    from scipy.sparse import csr_array

    once = len(draws)
    draws = np.vstack([draws, np.ones_like(draws[:1])])
    right = np.where(left == right, once, right)

    def total(rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The rows must be in order of their left speaker."""
        speakers = left[rows]
        starts = np.flatnonzero(np.diff(speakers, prepend=-1))
        layout = values.astype(np.float32), right[rows], np.r_[starts, len(rows)]
        partners = csr_array(layout, shape=(len(starts), len(draws))) @ draws
        partners *= draws[speakers[starts]]
        return partners.sum(axis=0, dtype=float)

    order = _ordered(left)
    totals = [total(rows := order[cost[order] != 0], cost[rows]) for cost in costs]
    order, sizes = order[_ordered(places[order])], np.bincount(places, minlength=bins)
    counts = np.zeros((draws.shape[1], bins))
    for n, rows in enumerate(np.split(order, sizes.cumsum()[:-1])):
        if len(rows):
            counts[:, n] = total(rows, np.ones(len(rows)))
    return counts, np.transpose(totals)


def _ordered(numbers: np.ndarray) -> np.ndarray:
    """In the narrowest type, since NumPy sorts short integers in linear time."""
    return numbers.astype(np.min_scalar_type(numbers.max())).argsort(kind="stable")
