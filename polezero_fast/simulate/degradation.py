"""A recording's path from mouth to file, and random ones to train on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import soxr

from polezero_fast.simulate import noise, rooms
from polezero_fast.simulate.codecs import coded

# These ranges become those that a model is validated on. They are meant to span casework that
# is still worth comparing.
_SNR_DB, _RT60_S, _DIRECT_DB = (6, 28), (0.15, 0.9), (-8, 8)
_TALKERS = (3, 9)


@dataclass(frozen=True, eq=False)
class Degradation:
    """A ``Channel``: resampling, a filter, added noise and a codec, in that order.

    Attributes:
        response: The impulse response of the room and microphone.
        loop: The noise, which lies ``snr_db`` under the recording's mean power.
        codec: At a rate above 8 kHz it runs fast, and so distorts the whole band.
    """

    rate: int
    response: np.ndarray | None = None
    loop: np.ndarray | None = None
    snr_db: float = np.inf
    codec: str | None = None

    def __call__(
        self, samples: np.ndarray, rate: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, int]:
        if rate != self.rate:
            samples = soxr.resample(samples, rate, self.rate)
        if self.response is not None:
            samples = rooms.filtered(samples, self.response)
        if self.loop is not None:
            samples = noise.with_noise(samples, self.loop, self.snr_db, rng)
        return coded(samples, self.codec) if self.codec else samples, self.rate


def random_degradation(
    kind: str, rate: int, talkers: Sequence[np.ndarray], rng: np.random.Generator
) -> Degradation:
    """A random microphone, with each of room, noise, babble and codec that ``kind`` names."""
    response, loop = rooms.microphone(rate, rng), None
    if "room" in kind:
        room = rooms.room(rng.uniform(*_RT60_S), rng.uniform(*_DIRECT_DB), rate, rng)
        response = rooms.filtered(room, response)
    if "noise" in kind:
        loop = noise.random_noise(rate, rng)
    if "babble" in kind:
        chosen = rng.choice(len(talkers), rng.integers(*_TALKERS))
        loop = noise.babble([talkers[n] for n in chosen], rate, rng)
    codec = str(rng.choice(["gsm", "g711", "alaw"])) if "codec" in kind else None
    return Degradation(rate, response, loop, rng.uniform(*_SNR_DB), codec)
