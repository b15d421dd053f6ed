"""MAP adaptation of a UBM's means to a speaker (Reynolds, Quatieri and Dunn, 2000)."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from polezero_fast.arguments import checked
from polezero_fast.errors import PolezeroError
from polezero_fast.gmm.mixture import Densities, Mixture, Whitening, checked_frames, one_blas_thread
from polezero_fast.gmm.statistics import baum_welch


@checked
def adapt(ubm: Mixture, frames: ArrayLike, relevance: float = 16, iterations: int = 1) -> Mixture:
    """A speaker's model: the UBM with its means moved toward these frames by MAP.

    Args:
        ubm: From ``train_ubm``.
        frames: Shape ``(frames, dimensions)``.
        relevance: How many frames it takes to move a mean half-way.
        iterations: Each one after the first aligns the frames to the adapted means.
    """
    return Mixture(
        ubm.weights, adapted_means(ubm, [frames], relevance, iterations)[0], ubm.covariances
    )


def adapted_means(
    ubm: Mixture, speakers: Iterable[ArrayLike], relevance: float, iterations: int
) -> np.ndarray:
    """The MAP-adapted means of each speaker, of shape ``(speakers, components, dimensions)``."""
    if not (0 < relevance < np.inf and 1 <= iterations <= 100):
        raise PolezeroError("MAP needs a relevance factor above 0, and 1 to 100 iterations.")
    size, adapted = ubm.means.shape[1], []
    with one_blas_thread():
        whitening = Whitening.around(ubm)
        prior = whitening.whitened(ubm)
        first = Densities(prior)
        for frames in speakers:
            x, means = whitening.whiten(checked_frames(frames, size)), prior.means
            for done in range(iterations):
                densities = (
                    Densities(Mixture(prior.weights, means, prior.covariances)) if done else first
                )
                sums, _ = baum_welch(densities, [x], last=size + 1)
                means = (sums[:, :-1] + relevance * prior.means) / (sums[:, -1:] + relevance)
            adapted.append(whitening.unwhiten(means))
    return np.reshape(adapted, (-1, *ubm.means.shape))
