"""Matching a model to recordings: the band that both sides have, and imitated conditions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np

from polezero_fast.corpus.recording import Recording
from polezero_fast.errors import PolezeroError
from polezero_fast.features.quality.activity import CENTRES_HZ, CORE, Band
from polezero_fast.features.quality.chunks import survey_recording
from polezero_fast.features.quality.conditions import Condition, band_power
from polezero_fast.pipeline.dispatch import run_in_order
from polezero_fast.simulate import noise, rooms
from polezero_fast.simulate.degradation import Degradation
from polezero_fast.store.dataset import new_place
from polezero_fast.verification.speech.hearing import NARROW_AT_MOST_HZ
from polezero_fast.verification.speech.source import NoSpeechError, Source
from polezero_fast.verification.speech.stored import stored_findings
from polezero_fast.verification.systems import NARROW, WIDE

Surveyed = list[tuple[Recording, Condition]]

_MOST_PASSAGES = 120
# A wide band is chosen if no more than this share of the recordings must then be left out.
_NARROW_SHARE = 0.05
_TELEPHONE_SHARE = 0.3
_CALLS = Band(400, 3500)  # the highest edges of their band: a codec fills what lies above
_NEARLY_WIDE_HZ = 6500
# Noise is imitated if it is this much worse than the reference's usual, and a room if it is worse
# than in all but this percentage of the reference.
_NOISIER_DB, _HARMLESS_SNR_DB, _ORDINARY = 4, 31, 15
# Set by judgement. tests/test_conditions.py checks that an imitation measures as its original does.
_PAUSES_DB, _RT60_PER_DECAY = 1.5, 1.3
_SNR_SPREAD_DB = 2.5


def survey_sample(source: Source) -> Surveyed:
    """The conditions of passages from all over a corpus. There is at least one."""
    if source.stored:
        names = {recording.name for recording in source.recordings}
        held = (one for name, one in source.stored.recordings.items() if name in names)
        found = [
            (m.recording, f.condition) for m in held for f in stored_findings(m) if f.condition
        ]
        if not any(measured.passages for measured in source.stored.recordings.values()):
            raise PolezeroError(
                f"The conditions of {source.name} cannot be measured: "
                f"{source.stored.changed_files()[0]} has moved or changed. Give the audio, or "
                f"extract it again with --features polezero,bands. {new_place(source.name)}"
            )
    else:
        source.check_readable()
        groups = defaultdict(list)
        for piece in source.pieces:
            if piece.info.sample_rate >= 8000:
                groups[piece.recording.columns.get("condition")].append(piece.recording)
        # At random, since every nth could miss a kind of recording that comes round in turn.
        rng, most = np.random.default_rng(0), max(_MOST_PASSAGES // max(len(groups), 1), 10)
        chosen = [own[n] for own in groups.values() for n in rng.permutation(len(own))[:most]]
        calls = [(recording, ceil(_MOST_PASSAGES / len(chosen))) for recording in chosen]
        results = zip(chosen, run_in_order(_conditions, calls, source.reading.jobs), strict=True)
        found = [(recording, one) for recording, own in results for one in own]
    if not found:
        raise NoSpeechError(
            f"No speech was found in {source.name}. Give speech sampled at 8 kHz or more."
        )
    return found


def common_band(groups: Sequence[Sequence[Condition]], narrowband: bool = False) -> Band:
    """The band that nearly all the passages of every group fill."""
    low_hz, high_hz = 0.0, np.inf
    for group in groups:
        highs = np.array([condition.band.high_hz for condition in group])
        narrowband |= bool(np.mean(highs < NARROW_AT_MOST_HZ) > _NARROW_SHARE)
        high_hz = min(high_hz, np.percentile(highs, 20) - 100)
        calls = [condition.band.low_hz for condition in group if condition.telephone]
        if len(calls) > _TELEPHONE_SHARE * len(group):
            low_hz = max(low_hz, np.median(calls) + 35)
    if low_hz:
        return Band(*(float(round(hz, -1)) for hz in np.minimum((low_hz, high_hz), _CALLS)))
    if narrowband or high_hz < NARROW_AT_MOST_HZ:
        return NARROW if high_hz > _CALLS.high_hz else Band(NARROW.low_hz, round(high_hz))
    return WIDE if high_hz > _NEARLY_WIDE_HZ else Band(WIDE.low_hz, round(high_hz))


@dataclass(frozen=True, eq=False)
class Imitation:
    """A ``Treatment`` that gives the reference what some recordings have and it lacks.

    Attributes:
        likes: The conditions to imitate. Each session draws one, and varies it a little.
        usual: The reference's own mean condition.
        rate: Of the imitation.
        band, noise, room: Which of these are imitated.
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
    ) -> Imitation | None:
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


def _conditions(recording: Recording, passages: int) -> list[Condition]:
    try:
        found = survey_recording(recording, passages)
    except (PolezeroError, OSError):  # it is reported when it is measured
        return []
    return [findings.condition for findings in found if findings.condition]
