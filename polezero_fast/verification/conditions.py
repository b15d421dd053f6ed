"""What is measured of each side, and the range in which a model was validated."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from polezero_fast.features.quality.conditions import (
    CLEAN_SNR_DB,
    NARROW_AT_MOST_HZ,
    Condition,
    is_telephone,
)
from polezero_fast.verification.ensemble import Ensemble
from polezero_fast.verification.speech import MeasuredChunk, Side, counted, seconds_of
from polezero_fast.verification.systems import System

# A range spans all but this percentage of the validation sides at each end, so that one odd
# reference recording validates nothing. It is then widened by a margin for each measure's own
# error. These were set by judgement, with an eye on how many LibriSpeech sides they withhold.
_TRIMMED = 2.5
_SNR_SLACK_DB, _DECAY_SLACK, _F0_SLACK, _TYPICALITY_SLACK = (2, 8), (1.5, 1.25), 1.15, 0.7
# Two voices that are both slow sound alike, so the mean of a trial's sides may lie only this many
# standard deviations under the reference's. Set on a quarter of the AN4 speakers.
_SLOWEST = 1.5
_SHARED_F0 = 1.08  # the same holds for pitch, so that mean gets half of the slack
_RARE_SHARE = 0.15  # of telephone sides, or of others, below which that kind is not validated
_EDGE_SLACK_HZ = 90  # a voice alone moves the lower edge by this much
_DRY_S = 0.2  # speech itself dies away no faster


class Measures(NamedTuple):
    """One side's measures. The fields may also be arrays, with a value for each of many sides.

    Attributes:
        seconds: Of the speech that the system uses.
        snr_db: In the system's band.
        decay_s: Rises with reverberation; see ``features.quality.conditions.Condition``.
        articulation_db: Low in slow speech; see the same.
        low_hz, high_hz: The band that the speech fills.
        telephone: 1 for a telephone's band, 0 for one that plainly is not, and 0.5 between.
        typicality: The mean log likelihood of a frame under the model's first UBM.
    """

    seconds: float
    snr_db: float = np.nan
    decay_s: float = np.nan
    f0_hz: float = np.nan
    articulation_db: float = np.nan
    low_hz: float = np.nan
    high_hz: float = np.nan
    telephone: float = np.nan
    typicality: float = np.nan


class ValidRange(NamedTuple):
    """The least and the most of each measure that one role was validated with."""

    least: Measures
    most: Measures

    @classmethod
    def of(cls, every: np.ndarray, recorded: np.ndarray, system: System) -> ValidRange:
        """From rows of measures: of every validation side, and of the whole, undegraded ones."""
        low, high = (
            Measures(*np.nanpercentile(every, p, axis=0)) for p in (_TRIMMED, 100 - _TRIMMED)
        )
        plain_low, plain_high = (
            Measures(*np.nanpercentile(recorded, p, axis=0)) for p in (_TRIMMED, 100 - _TRIMMED)
        )
        telephones = np.mean(Measures(*recorded.T).telephone == 1)
        logs = np.log(Measures(*recorded.T).articulation_db)
        calls = telephones > _RARE_SHARE
        slack = _TYPICALITY_SLACK * (high.typicality - low.typicality)
        least = Measures(
            float(np.nanmin(every[:, 0])),
            low.snr_db - _SNR_SLACK_DB[0],
            low.decay_s / _DECAY_SLACK[0],
            plain_low.f0_hz / _F0_SLACK,
            np.exp(np.nanmean(logs) - _SLOWEST * np.nanstd(logs)),
            0,
            0.85 * min(plain_low.high_hz, system.band.high_hz),
            0.5 if telephones > 1 - _RARE_SHARE else 0,
            low.typicality - slack,
        )
        most = Measures(
            np.inf,
            min(high.snr_db + _SNR_SLACK_DB[1], CLEAN_SNR_DB),
            max(high.decay_s, _DRY_S) * _DECAY_SLACK[1],
            plain_high.f0_hz * _F0_SLACK,
            np.inf,
            max(plain_high.low_hz, system.band.low_hz) + _EDGE_SLACK_HZ if calls else np.inf,
            np.inf,
            1 if calls else 0.5,
            np.inf,
        )
        return cls(Measures(*map(float, least)), Measures(*map(float, most)))

    def recording_faults(self, side: Measures) -> list[str]:
        """In words, each way in which a side's recording lies outside the range."""
        found = self._beyond(side, "snr_db", "signal-to-noise ratio", "{:.0f} dB")
        found += self._beyond(side, "decay_s", "reverberation (decay time)", "{:.2f} s")
        least, most = self
        narrower = side.high_hz < least.high_hz or side.low_hz > most.low_hz
        if narrower or not least.telephone <= side.telephone <= most.telephone:
            wanted = f"to reach {least.high_hz:.0f} Hz, and not to be a telephone's"
            if most.telephone == 1:
                wanted = f"to span {most.low_hz:.0f} to {least.high_hz:.0f} Hz"
            if least.telephone:
                wanted += ", and to be a telephone's"
            found.append(
                f"Its bandwidth is unlike the model's: it is {side.low_hz:.0f} to "
                f"{side.high_hz:.0f} Hz, and needs {wanted}."
            )
        return found

    def voice_faults(self, side: Measures) -> list[str]:
        """In words, each way in which a side's voice or speech lies outside the range."""
        found = self._beyond(side, "f0_hz", "pitch", "{:.0f} Hz")
        if side.typicality < self.least.typicality:
            found.append(
                f"It is unlike the reference speech: its typicality is {side.typicality:.1f}, and "
                f"the model holds from {self.least.typicality:.1f}."
            )
        return found

    def shared_oddness(self, mean: Measures) -> np.ndarray:
        """Whether the mean of a trial's sides is very slow, or near an end of the pitch range."""
        low, high = self.least.f0_hz * _SHARED_F0, self.most.f0_hz / _SHARED_F0
        slow = np.less(mean.articulation_db, self.least.articulation_db)
        return slow | (mean.f0_hz < low) | (mean.f0_hz > high)

    def _beyond(self, side: Measures, name: str, words: str, form: str) -> list[str]:
        own, least, most = values = [getattr(one, name) for one in (side, *self)]
        if not (own < least or own > most):
            return []
        return [
            "Its {} is {}, and the model holds from {} to {}.".format(
                words, *map(form.format, values)
            )
        ]


def measures_of(sides: Sequence[Side], ensemble: Ensemble) -> np.ndarray:
    """A row of ``Measures`` for each side. All but the first are NaN where nothing is known."""
    system, rows = ensemble.system, []
    for side in sides:
        measures = Measures(seconds_of(side, system))
        if condition := condition_of(side, system):
            band = condition.band
            plainly_not = band.high_hz > NARROW_AT_MOST_HZ or band.low_hz < 100
            measures = Measures(
                measures.seconds,
                condition.snr_db(system.band),
                condition.decay_s,
                condition.f0_hz,
                condition.articulation_db,
                *band,
                1 if is_telephone(band) else 0 if plainly_not else 0.5,
                ensemble.typicality(side),
            )
        rows.append(measures)
    return np.reshape(rows, (len(sides), len(Measures._fields)))


def condition_of(side: Side, system: System) -> Condition | None:
    """The conditions of a side's chunks, each weighted by how much of the side it gives."""
    seconds: dict[MeasuredChunk, float] = defaultdict(float)
    for segment in counted(side, system):
        seconds[segment.chunk] += segment.seconds
    found = [c._replace(seconds=s) for p, s in seconds.items() if (c := p.quality.condition)]
    return Condition.pooled(found) if found else None


def quality(enrol: np.ndarray, test: np.ndarray) -> np.ndarray:
    """The quality measures of trials, from the rows of measures of their two sides.

    They are the log of the sampling error that comes of short duration, the noise, the
    reverberation, and how far the sides differ in those two.
    """
    a, b = Measures(*enrol.T), Measures(*test.T)
    duration = np.log(1 / np.maximum(a.seconds, 1e-3) + 1 / np.maximum(b.seconds, 1e-3)) / 2
    noise = [np.maximum(CLEAN_SNR_DB - 10 - side.snr_db, 0) / 20 for side in (a, b)]
    room = [np.log(np.fmax(side.decay_s / _DRY_S, 1)) for side in (a, b)]
    mismatch = abs(noise[0] - noise[1]) + abs(room[0] - room[1])
    return np.column_stack([duration, noise[0] + noise[1], room[0] + room[1], mismatch])
