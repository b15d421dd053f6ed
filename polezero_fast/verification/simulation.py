"""Channel simulation: bringing the reference to the band, noise and room of given recordings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from polezero_fast.features.quality.activity import CENTRES_HZ, CORE, Band
from polezero_fast.features.quality.conditions import NARROW_AT_MOST_HZ, Condition, band_power
from polezero_fast.simulate import noise, rooms
from polezero_fast.simulate.degradation import Degradation

# Noise is simulated if it is this much worse than the reference's usual, and a room if it is worse
# than in all but this percentage of the reference.
_NOISIER_DB, _HARMLESS_SNR_DB, _ORDINARY = 4, 31, 15
# Set by judgement. An acceptance test checks that a simulation measures as its original does.
_PAUSES_DB, _RT60_PER_DECAY = 1.5, 1.3
_SNR_SPREAD_DB = 2.5


@dataclass(frozen=True, eq=False)
class ChannelSimulation:
    """A ``Simulation`` that gives the reference what some recordings have and it lacks.

    Attributes:
        likes: The conditions to simulate. Each session draws one, and varies it a little.
        usual: The reference's own mean condition.
        rate: The sample rate of the result.
        band, noise, room: Which of these are simulated.
    """

    likes: Sequence[Condition]
    usual: Condition
    rate: int
    band: bool
    noise: bool
    room: bool

    @classmethod
    def of(
        cls, likes: Sequence[Condition], reference: Sequence[Condition], band: Band
    ) -> ChannelSimulation | None:
        """None if the recordings are as good as ordinary ones of the reference."""
        like, usual = Condition.pooled(likes), Condition.pooled(reference)
        narrower = like.band.high_hz < NARROW_AT_MOST_HZ < usual.band.high_hz
        snr_db = np.median([one.snr_db(band) for one in reference]) - _NOISIER_DB
        decay_s = np.nanpercentile([one.decay_s for one in reference], 100 - _ORDINARY)
        lacking = (
            bool(narrower or (like.telephone and not usual.telephone)),
            bool(like.snr_db(band) < min(snr_db, _HARMLESS_SNR_DB)),
            bool(like.decay_s > 1.15 * decay_s),
        )
        rate = 16000 if band.high_hz > 4000 else 8000
        return cls(likes, usual, rate, *lacking) if any(lacking) else None

    def __call__(self, rng: np.random.Generator) -> Degradation:
        seconds = np.array([one.seconds for one in self.likes])
        like = self.likes[rng.choice(len(seconds), p=seconds / seconds.sum())]
        response, loop, snr_db, codec = None, None, np.inf, None
        if self.band:
            response = rooms.equaliser(CENTRES_HZ, self._edges_db(like, rng), self.rate)
            codec = str(rng.choice(["gsm", "g711"], p=[0.7, 0.3]))
        if self.room:
            rt60_s = _RT60_PER_DECAY * Condition.pooled(self.likes).decay_s * rng.uniform(0.8, 1.2)
            room = rooms.room(min(rt60_s, 3), rng.uniform(-8, 2), self.rate, rng)
            response = room if response is None else rooms.filtered(room, response)
        if self.noise:
            loop = noise.shaped_noise(CENTRES_HZ, like.noise_db, self.rate, rng)
            everything = Band(0, self.rate / 2)
            speech, floor = (band_power(db, everything) for db in (like.speech_db, like.noise_db))
            snr_db = 10 * np.log10(max(speech / floor - 1, 0.1)) - _PAUSES_DB
            snr_db += rng.normal(0, _SNR_SPREAD_DB)
        return Degradation(self.rate, response, loop, snr_db, codec)

    def __str__(self) -> str:
        like, parts = Condition.pooled(self.likes), []
        if self.band:
            parts.append(f"a band of {like.band} with GSM or G.711 coding")
        if self.noise:
            parts.append(f"noise of the measured spectrum at {like.snr_db(CORE):.0f} dB SNR")
        if self.room:
            parts.append(f"rooms with a decay time near {like.decay_s:.2f} s")
        return ", and ".join(parts)

    def _edges_db(self, like: Condition, rng: np.random.Generator) -> np.ndarray:
        """The measured fall at each end of the band. Between them the shape may be the voice's."""
        difference = like.speech_db - self.usual.speech_db
        middle = Band(500, 3000).inside
        db = np.minimum(difference - np.median(difference[middle]), 0) * rng.uniform(0.8, 1.2)
        if like.telephone:  # a high voice has little bass to lose, and so hides some of the fall
            db = np.minimum(db, -10 * np.log10(1 + (1.4 * like.band.low_hz / CENTRES_HZ) ** 12))
        return np.where(Band(400, 3200).inside, 0, np.maximum(db, -50))
