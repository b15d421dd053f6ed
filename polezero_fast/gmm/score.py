"""Scores of speakers against tests (paper 1, equation 14, as a mean log per frame)."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from polezero_fast.arguments import checked
from polezero_fast.errors import PolezeroError
from polezero_fast.gmm.mixture import (
    Densities,
    Mixture,
    Whitening,
    checked_frames,
    one_blas_thread,
)
from polezero_fast.kernels import lanes
from polezero_fast.kernels.mixture import sum_log_ratios

# Values in the largest array of one step, which then stays in the second-level cache.
_CHUNK_VALUES = 2**17


@checked
def score(
    ubm: Mixture,
    speakers: Sequence[Mixture],
    tests: Iterable[ArrayLike],
    *,
    top: int | None = None,
    trials: ArrayLike | None = None,
) -> np.ndarray:
    """The mean natural-log likelihood ratio per frame, of shape ``(speakers, tests)``.

    Args:
        ubm: From ``train_ubm``.
        speakers: From ``adapt``.
        tests: Arrays of shape ``(frames, dimensions)``.
        top: Use only this many of each frame's likeliest components.
        trials: Booleans of shape ``(speakers, tests)``. Pairs left out score NaN.

    Example:
        >>> from polezero_fast import adapt, train_ubm
        >>> rng = np.random.default_rng(0)
        >>> ubm = train_ubm(rng.normal(size=(2000, 2)), components=2)
        >>> speaker = adapt(ubm, rng.normal(1, 1, (200, 2)))
        >>> score(ubm, [speaker], [rng.normal(m, 1, (200, 2)) for m in (1, -1)]) > 0
        array([[ True, False]])
    """
    for speaker in speakers:
        shared = (speaker.weights, ubm.weights), (speaker.covariances, ubm.covariances)
        if not all(own is theirs or np.array_equal(own, theirs) for own, theirs in shared):
            raise PolezeroError("A speaker was not adapted from this UBM. Make it with adapt().")
    if top is not None and top < 1:
        raise PolezeroError(f"top cannot be {top}. Give a number of components from 1.")
    tests = list(tests)
    wanted = (
        np.ones((len(speakers), len(tests)), bool) if trials is None else np.asarray(trials, bool)
    )
    if wanted.shape != (len(speakers), len(tests)):
        raise PolezeroError(f"trials has shape {wanted.shape}. Give (speakers, tests).")
    scores = np.full(wanted.shape, np.nan)
    scorer = Scorer(ubm, np.reshape([s.means for s in speakers], (-1, *ubm.means.shape)), top)
    for n, frames in enumerate(tests):
        scores[wanted[:, n], n] = scorer.scores(frames, np.flatnonzero(wanted[:, n]))
    return scores


class Scorer:
    """GMM-UBM scoring of one test after another against the same MAP-adapted speakers."""

    def __init__(self, ubm: Mixture, means: np.ndarray, top: int | None = None) -> None:
        self._whitening = Whitening.around(ubm)
        prior = self._whitening.whitened(ubm)
        self._densities, self._top = (
            Densities(prior),
            min(top or len(ubm.weights), len(ubm.weights)),
        )
        adapted = self._whitening.whiten(means)
        slopes = self._densities.times_precisions(adapted - prior.means)
        offsets = -0.5 * (slopes * (adapted + prior.means)).sum(axis=-1, keepdims=True)
        rows = np.concatenate([slopes, offsets], axis=-1, dtype=np.float32)
        self._rows = rows.reshape(len(means), rows.shape[1] * rows.shape[2])
        self._packed = lanes.pack(self._rows)

    def scores(self, frames: ArrayLike, speakers: np.ndarray | None = None) -> np.ndarray:
        """The mean log likelihood ratio per frame, for all speakers or these ascending indices."""
        count, packed = len(self._rows), self._packed
        if speakers is not None and len(speakers) < count:
            count, packed = len(speakers), lanes.pack(self._rows[speakers])
        size = len(self._whitening.centre)
        checked = checked_frames(frames, size)
        totals, part = np.zeros((len(packed), 1, lanes.WIDTH)), lanes.empty(len(packed), 1)
        with one_blas_thread():
            x = np.ones((len(checked), size + 1), np.float32)
            x[:, :-1] = self._whitening.whiten(checked)
        step = max(128, _CHUNK_VALUES // max(self._densities.coefficients.shape))
        for first in range(0, len(x), step):
            chunk = x[first : first + step]
            likeliest = self._likeliest(self._densities.log_posteriors(chunk[:, :-1]))
            sum_log_ratios(packed, chunk, *map(np.ascontiguousarray, likeliest), part)
            totals += part
        return totals.reshape(-1)[:count] / len(checked)

    def _likeliest(self, logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The components that count for each frame, and their log posteriors among themselves."""
        if self._top == logs.shape[1]:
            return np.tile(np.arange(self._top), (len(logs), 1)), logs
        components = logs.argpartition(-self._top)[:, -self._top :]
        logs = np.take_along_axis(logs, components, axis=1)
        return components, logs - np.log(np.exp(logs).sum(axis=1, keepdims=True))
