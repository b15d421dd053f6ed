"""Which of the detector's maps speak for a frame, and which of their peaks are reported.

The constants were chosen on synthetic sounds and on the dev-clean speakers that trained nothing.
"""

from __future__ import annotations

import numpy as np

from polezero_fast.kernels.detector import MAPS, SUMMARIES
from polezero_fast.kernels.jit import kernel
from polezero_fast.kernels.lanes import block, buffer, splat, where
from polezero_fast.kernels.peaks import list_peaks

# A sound of this probability of being a pause, or a noise, has no roots.
PAUSE = 0.6
# A murmur's odds are multiplied by this before its zeros are sought. Its poles need this
# probability, since taking a vowel for a murmur would put a nasal pole in F2's column.
MURMUR_FAVOUR, MURMUR_POLES = 2.0, 0.8
# Between the two, a murmur's faint zero may be a vowel's plain valley. See ``list_peaks``.
_CLARITY = 0.25
# Harmonics further apart than this say too little of zeros and murmurs, and of any sound.
HIGH_F0_HZ = (290, 380)
# How far the fit may take a root from the detector's, as standard deviations: a frequency by some
# Hz plus a share of itself, and a log bandwidth.
PRIOR_HZ, PRIOR_SHARE, PRIOR_LOG_BANDWIDTH = 4.0, 0.008, 0.3

# What ``classify`` writes of each sound. All but the first are 0 or 1.
P_ALL_POLE, TOO_HIGH, HAS_ROOTS, HAS_ZEROS, OF_MURMUR_POLES, OF_MURMUR_ZEROS = range(6)
VERDICTS = 6

_POLE, _ZERO, _FORMANT, _NASAL_POLE, _NASAL_ZERO = range(len(MAPS))
_HIGH = len(SUMMARIES)


@kernel
def classify(summaries: np.ndarray, out: np.ndarray) -> None:
    """Judge each sound by its ``SUMMARIES``, then its shares of frames above ``HIGH_F0_HZ``."""
    for n in range(len(out)):
        p, verdict = block(summaries, n), block(out, n)
        pause, oral, nasalised, favoured = p[0], p[1], p[2], MURMUR_FAVOUR * p[3]
        murmur, high = p[3] > MURMUR_POLES * (1 - pause), p[_HIGH] > 0.5
        too_high, speech = (p[_HIGH + 1] > 0.5) | (high & murmur), pause < PAUSE
        verdict[P_ALL_POLE] = oral / (oral + nasalised + favoured + 1e-12)
        verdict[TOO_HIGH] = where(speech & too_high, 1, 0)
        verdict[HAS_ROOTS] = where(speech & ~too_high, 1, 0)
        verdict[HAS_ZEROS] = where(speech & ~high & (verdict[P_ALL_POLE] <= 0.5), 1, 0)
        verdict[OF_MURMUR_POLES] = where(murmur, 1, 0)
        verdict[OF_MURMUR_ZEROS] = where(favoured > oral + nasalised, 1, 0)


@kernel
def choose_roots(
    counts: np.ndarray,
    consensus: np.ndarray,
    traits: np.ndarray,
    verdicts: np.ndarray,
    limits: np.ndarray,
    top: float,
    out: np.ndarray,
) -> None:
    """Write the priors of ``fit_sections``: for some poles, a nasal pole, and one zero fewer.

    ``limits`` and ``top`` are those of ``list_peaks``.
    """
    cells, sections = counts.shape[1] // len(MAPS), out.shape[1] // 4
    most, found = sections // 2, buffer(3 * sections)
    for n in range(len(out)):
        maps, verdict = (
            (block(counts, n), block(consensus, n), block(traits, n)),
            block(verdicts, n),
        )
        has_roots, has_zeros = verdict[HAS_ROOTS] > 0, verdict[HAS_ZEROS] > 0
        poles, zeros = verdict[OF_MURMUR_POLES] > 0, verdict[OF_MURMUR_ZEROS] > 0
        doubtful = where(zeros & ~poles, _CLARITY, 0)
        for wanted, murmur, kinds, clarity, first, places in (
            (has_roots, poles, (_POLE, _FORMANT), splat(0), 0, most),
            (has_zeros & ~poles, poles, (_NASAL_POLE, _NASAL_POLE), splat(0), most, 1),
            (has_zeros, zeros, (_ZERO, _NASAL_ZERO), doubtful, most + 1, most - 1),
        ):
            listed = found + 3 * first
            list_peaks(maps, cells, wanted, murmur, kinds, limits, top, clarity, listed, places)
        for i in range(sections):
            peak, prior = found + 3 * i, block(out, n) + 4 * i
            prior[0], prior[1] = peak[0], peak[1]
            prior[2] = where(peak[2] > 0, 1 / (PRIOR_HZ + PRIOR_SHARE * peak[0]), 0)
            prior[3] = 1 / PRIOR_LOG_BANDWIDTH
