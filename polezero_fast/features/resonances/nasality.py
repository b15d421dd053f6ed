"""Harmonic amplitudes and the measures of vowel nasality, after Chen (1997, JASA 102, 2360).

Each amplitude is that of one harmonic in the frame's own spectrum. None is corrected for the
formants around it.
"""

from __future__ import annotations

import numpy as np

from polezero_fast.features.batch import Batch
from polezero_fast.features.columns import Column, measurement
from polezero_fast.features.front_end import FrontEnd, Named
from polezero_fast.features.polezero.fitting import DB_PER_NEPER
from polezero_fast.features.polezero.front_ends import FIT_SETTINGS
from polezero_fast.features.resonances.roots import Resonances
from polezero_fast.features.settings import Settings
from polezero_fast.features.spectra.keyframes import Groups
from polezero_fast.features.spectra.power import bin_hz, window
from polezero_fast.kernels import lanes
from polezero_fast.kernels.choice import HAS_ROOTS
from polezero_fast.kernels.detector import SUMMARIES
from polezero_fast.kernels.harmonics import strongest_peaks

# Where the nasal peak P1 is sought. The band is widened until it holds a harmonic.
P1_HZ, P1_REACH_HZ = 950, 160
# A formant's harmonic lies within this share of its frequency, or this share of f0.
_FORMANT_REACH, _HARMONIC_REACH = 0.1, 0.6
_MEANINGS = {
    **{
        f"a{n}_db": f"amplitude of the strongest harmonic at formant {n}, relative to full scale"
        for n in (1, 2, 3)
    },
    "h1_h2_db": "amplitude of the first harmonic less that of the second",
    "a1_p0_db": "A1 less the stronger of the first two harmonics; null unless that lies below A1's",
    "a1_p1_db": "A1 less the strongest harmonic near 950 Hz; null if that is A1's or A2's",
    "p_nasal": "the detector's probability that a vowel is nasalised, as before a nasal consonant",
}


class Nasality(FrontEnd, kind="nasality"):
    """The amplitudes of the formants, H1-H2, A1-P0, A1-P1 and the detector's ``p_nasal``."""

    depends_on = FIT_SETTINGS

    def columns(self, settings: Settings) -> list[Column]:
        return [measurement(k, "dB" * k.endswith("_db"), words) for k, words in _MEANINGS.items()]

    def measure(self, batch: Batch) -> Named:
        for names, blocks in _nasality(batch.groups, batch.resonances).items():
            yield names, batch.grouped(blocks)


def _nasality(groups: Groups, found: Resonances) -> dict[tuple[str, ...], np.ndarray]:
    settings, nan = groups.settings, np.float32("nan")
    f0s = np.where(groups.pitch[:, :1] > 0, groups.pitch[:, :1], nan)
    formants = found.poles[:, :6:2]
    centres = np.concatenate([f0s, 2 * f0s, formants, P1_HZ + 0 * f0s], axis=1)
    reaches = np.concatenate(
        [0 * centres[:, :2], _FORMANT_REACH * formants, P1_REACH_HZ + 0 * f0s], axis=1
    )
    reaches = np.maximum(
        reaches, f0s * np.array([0.3, 0.3, *[_HARMONIC_REACH] * 4], np.float32)[:, None]
    )
    step_hz, bands = np.float32(bin_hz(settings)[1]), lanes.empty(len(f0s), 12)
    bands[:, ::2], bands[:, 1::2] = (centres - reaches) / step_hz, (centres + reaches) / step_hz
    peaks = np.empty_like(bands)
    for part, powers, log_gains in groups.spectra:
        strongest_peaks(powers, bands[part], peaks[part])
        peaks[part, 1::2] += log_gains - np.log(window(settings).sum() / 2)
    levels_db = peaks[:, 1::2] * np.float32(DB_PER_NEPER)
    h1, h2, a1, _, _, p1 = np.split(levels_db, 6, axis=1)
    at_h1, at_h2, at_a1, at_a2, _, at_p1 = np.split(peaks[:, ::2], 6, axis=1)
    # One harmonic cannot be both a formant's and the nose's.
    p0 = np.where(np.where(h1 > h2, at_h1, at_h2) < at_a1, np.maximum(h1, h2), nan)
    p1 = np.where((at_a1 < at_p1) & (at_p1 != at_a2), p1, nan)
    speech = np.where(found.verdicts[:, HAS_ROOTS], found.summaries[:, len(SUMMARIES) - 1], nan)
    return {
        ("a1_db", "a2_db", "a3_db"): levels_db[:, 2:5],
        ("h1_h2_db",): h1 - h2,
        ("a1_p0_db",): a1 - p0,
        ("a1_p1_db",): a1 - p1,
        ("p_nasal",): speech[:, None],
    }
