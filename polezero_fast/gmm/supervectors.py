"""Supervectors: how a side departs from the reference, sound by sound, as one vector.

A mixture on a few mean-normalised cepstra sorts frames into sounds, much alike for every speaker
and microphone. The statistics of all the cepstra are then gathered under that alignment.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from polezero_fast.caching import cached_property
from polezero_fast.gmm.mixture import Densities, Mixture, Whitening, evaluator

# All chosen by cross-validation on LibriSpeech's dev-clean speakers, clean and degraded.
# The weight of the long-term spectrum, beside 1 for all that is left. More lowers the errors a
# little where each speaker has their own microphone, and misleads where two share one.
_COMMON_WEIGHT = 0.27
_KEPT_DIMENSIONS, _DAMPED_DIRECTIONS = 32, 300
_DAMPING = 0.006  # a direction that holds this share of the nuisance variance is halved in power


@dataclass(frozen=True, eq=False)
class Aligner:
    """Gathers Baum-Welch statistics of one set of features under a mixture of another.

    Attributes:
        ubm: Of the alignment features.
        means: Each component's mean of the other features.
        whitening: Of their covariance within components.
    """

    ubm: Mixture
    means: np.ndarray
    whitening: np.ndarray

    @classmethod
    def fit(cls, ubm: Mixture, alignment: np.ndarray, values: np.ndarray) -> Aligner:
        """Find the means and covariance of ``values`` under the mixture, from the same frames."""
        centre = values.mean(axis=0, dtype=float)
        centred, size = values - centre, values.shape[1]
        bare = cls(ubm, np.zeros((len(ubm.weights), size)), np.eye(size))
        sums, counts = np.hsplit(bare.statistics(alignment, centred), [size])
        means = sums / np.maximum(counts, 1e-6)
        within = (centred.T @ centred - means.T @ sums) / len(values)
        return cls(ubm, centre + means, np.linalg.inv(np.linalg.cholesky(_ridged(within, 1e-6))).T)

    def statistics(self, alignment: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Whitened first-order statistics beside the counts."""
        whitening, densities = self._evaluator
        frames = whitening.whiten(alignment)
        sums, _ = densities.weighted_sums(frames, 1 + values.shape[1], values)
        counts = sums[:, :1]
        offsets = (sums[:, 1:] - counts * self.means) @ self.whitening
        return np.hstack([offsets, counts])

    @cached_property
    def _evaluator(self) -> tuple[Whitening, Densities]:
        return evaluator(self.ubm)


class SideStatistics(NamedTuple):
    """Statistics of stretches of speech, with the number of each one's speaker and role."""

    statistics: np.ndarray
    speakers: np.ndarray
    roles: np.ndarray

    def where(self, kept: np.ndarray) -> SideStatistics:
        """Only these rows."""
        return SideStatistics(*(field[kept] for field in self))


class Projection(NamedTuple):
    """From statistics to unit vectors whose cosine tells speakers apart.

    Attributes:
        relevance: Of MAP adaptation, in frames.
        centres: The components' mean offsets in each role, which is a side's place in a trial.
            Where the roles differ in condition, this takes the difference out.
        common_metric, own_metric: Linear discriminants of the offset that all components share,
            and of what each has besides.
        nuisance: Orthogonal directions, scaled by how far each is damped. This is a soft form of
            nuisance attribute projection (NAP).
    """

    relevance: np.ndarray
    centres: np.ndarray
    common_metric: np.ndarray
    own_metric: np.ndarray
    nuisance: np.ndarray

    @classmethod
    def fit(
        cls,
        parts: SideStatistics,
        clean: SideStatistics,
        degraded: SideStatistics,
        relevance: float,
    ) -> Projection:
        """Learn from several ``parts`` of each speaker, and from sides beside degraded copies."""
        factor = np.array(relevance, np.float32)
        totals = np.array(
            [parts.statistics[parts.roles == r].sum(0) for r in np.unique(parts.roles)]
        )
        centres = totals[..., :-1] / (totals[..., -1:] + factor)
        offsets = _offsets(parts.statistics, centres[parts.roles], factor)
        within = _about_speakers(offsets, parts.speakers)
        # Fitting each speaker's mean used up one of their parts.
        within *= (len(within) / max(len(within) - len(set(parts.speakers)), 1)) ** 0.5
        common = _discriminants(offsets[:, :1], within[:, :1], ridge=0.3) * _COMMON_WEIGHT
        own = _discriminants(offsets[:, 1:], within[:, 1:], ridge=0.01)
        plain = cls(factor, centres, common, own, np.empty((0, 0), np.float32))
        vectors, before, after = (
            _unit(plain._weighted(one.statistics, one.roles)) for one in (parts, clean, degraded)
        )
        # Directions in which speakers differ most are damped too: with few speakers, they are
        # mostly those speakers' microphones.
        within = _about_speakers(vectors, parts.speakers)
        _, firsts, counts = np.unique(parts.speakers, return_index=True, return_counts=True)
        between = (vectors - within)[firsts] * np.sqrt(counts, dtype=np.float32)[:, None]
        changes = (after - before) * (len(vectors) / max(len(after), 1)) ** 0.5
        return plain._replace(nuisance=_damped(np.concatenate([within, between, changes])))

    def embed(self, statistics: np.ndarray, roles: np.ndarray | int) -> np.ndarray:
        """A unit vector for each side's statistics, in their precision."""
        vectors = self._weighted(statistics, roles)
        return _unit(vectors - vectors @ self.nuisance.T @ self.nuisance)

    def _weighted(self, statistics: np.ndarray, roles: np.ndarray | int) -> np.ndarray:
        centres = self.centres[np.minimum(roles, len(self.centres) - 1)]
        offsets = _offsets(statistics, centres, self.relevance)
        parts = offsets[:, :1] @ self.common_metric, offsets[:, 1:] @ self.own_metric
        vectors = np.concatenate(parts, axis=1)
        return vectors.reshape(len(vectors), vectors.shape[1] * vectors.shape[2])


def _offsets(statistics: np.ndarray, centres: np.ndarray, relevance: np.ndarray) -> np.ndarray:
    """MAP estimates of the offset that all components share, then of each one's own."""
    counts = statistics[..., -1:]
    sums = statistics[..., :-1] - counts * centres
    trust = 1 / (counts + 4 * relevance)
    common = (sums * trust).sum(1, keepdims=True) / ((counts * trust).sum(1, keepdims=True) + 1e-9)
    return np.concatenate([common, (sums - counts * common) / (counts + relevance)], axis=1)


def _about_speakers(values: np.ndarray, speakers: np.ndarray) -> np.ndarray:
    """Each row less the mean of its speaker's rows."""
    within = values.copy()
    for speaker in np.unique(speakers):
        within[speakers == speaker] -= values[speakers == speaker].mean(axis=0)
    return within


def _discriminants(total: np.ndarray, within: np.ndarray, ridge: float) -> np.ndarray:
    """LDA, pooled over components, with each axis weighted as PLDA would weight it."""
    size = total.shape[-1]
    t, w = ((x.reshape(-1, size).T @ x.reshape(-1, size)).astype(float) for x in (total, within))
    ridged = _ridged(w, ridge)
    root = np.linalg.inv(np.linalg.cholesky(ridged))
    ratios, axes = np.linalg.eigh(root @ (t - w) @ root.T)
    ratios = np.maximum(ratios, 0.01)
    metric = (root.T @ axes * np.sqrt(ratios / (1 + 2 * ratios)))[:, -_KEPT_DIMENSIONS:]
    return (metric / np.sqrt(np.trace(metric.T @ t @ metric) / len(total) + 1e-30)).astype(
        np.float32
    )


def _damped(rows: np.ndarray) -> np.ndarray:
    """D such that I - D'D whitens the rows' covariance plus a multiple of the identity."""
    variances, mixtures = np.linalg.eigh(rows @ rows.T)
    kept = np.flatnonzero(variances > 1e-4 * variances[-1])[-_DAMPED_DIRECTIONS:]
    damping = 1 - (1 + variances[kept] / (_DAMPING * variances.sum())) ** -0.5
    return (mixtures[:, kept] * np.sqrt(damping / variances[kept])).T @ rows


def _ridged(covariance: np.ndarray, share: float) -> np.ndarray:
    size = len(covariance)
    return covariance + (share * np.trace(covariance) / size + 1e-12) * np.eye(size)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12)
