"""The channels that ``evaluate --simulate`` names, such as ``room:0.5+pink:15+gsm``."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from polezero_fast.errors import PolezeroError
from polezero_fast.simulate import noise, rooms
from polezero_fast.simulate.codecs import CODECS, NO_AMR, TELEPHONE_RATE, has_amr
from polezero_fast.simulate.degradation import Degradation

_SLOPES_DB = {"noise": 0, "white": 0, "pink": -3, "brown": -6}  # an octave
# The default, least and greatest of each stage's number: an SNR in dB, or an RT60 in seconds.
_NUMBERS = dict.fromkeys([*_SLOPES_DB, "babble"], (20.0, -100, 200)) | {"room": (0.5, 0.1, 3)}
_STAGE = re.compile(r"([a-z0-9]+)(?::(-?\d{1,3}(?:\.\d+)?))?")


@dataclass(frozen=True, eq=False)
class Chain:
    """A ``Channel`` of named stages. Every recording gets the same room and microphone.

    Attributes:
        stages: Each one's name and number.
        rate: Audio is first resampled to this.
        talkers: Speech at that rate, for babble.
    """

    stages: tuple[tuple[str, float], ...]
    rate: int
    talkers: Sequence[np.ndarray] = ()
    seed: int = 0

    def __call__(
        self, samples: np.ndarray, rate: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, int]:
        for degradation in _degradations(self):
            samples, rate = degradation(samples, rate, rng)
        return samples, rate


def parse_stages(text: str) -> tuple[tuple[str, float], ...]:
    """The name and number of each stage of a channel."""
    stages = []
    for stage in text.lower().split("+"):
        match = _STAGE.fullmatch(stage.strip())
        name, written = match.groups() if match else ("", None)
        default, least, most = _NUMBERS.get(name, (0, 0, 0))
        number = float(written or default)
        if name not in (*_NUMBERS, *CODECS, "microphone") or not least <= number <= most:
            raise PolezeroError(
                f"{stage!r} is no simulated channel. Choose from {', '.join(CODECS)}, "
                "microphone, room:RT60_S (0.1 to 3), and noise, pink, brown or babble with "
                ":SNR_DB, joined by +."
            )
        if name == "amr" and not has_amr():
            raise PolezeroError(NO_AMR)
        stages.append((name, number))
    return tuple(stages)


def narrows(stages: Sequence[tuple[str, float]]) -> bool:
    """Whether a channel ends at 8 kHz."""
    return any(name in CODECS for name, _ in stages)


@lru_cache(maxsize=4)
def _degradations(chain: Chain) -> list[Degradation]:
    rate, rng, found = chain.rate, np.random.default_rng(chain.seed), []
    for name, number in chain.stages:
        rate = TELEPHONE_RATE if name in CODECS else rate
        if name in CODECS:
            found.append(Degradation(rate, codec=name))
        elif name == "room":
            found.append(Degradation(rate, rooms.room(number, 0, rate, rng)))
        elif name == "microphone":
            found.append(Degradation(rate, rooms.microphone(rate, rng)))
        elif name == "babble":
            loop = noise.babble(chain.talkers[:6], chain.rate, rng)
            loop = Degradation(rate)(loop, chain.rate, rng)[0]
            found.append(Degradation(rate, loop=loop, snr_db=number))
        else:
            loop = noise.sloping_noise(_SLOPES_DB[name], rate, rng)
            found.append(Degradation(rate, loop=loop, snr_db=number))
    return found
