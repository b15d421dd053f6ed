"""A corpus of synthetic speakers, each with a nasal tract of their own."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import soundfile

from polezero_fast.annotations.intervals import Interval, Tier
from polezero_fast.annotations.textgrid import textgrid_text
from polezero_fast.simulate.synthesis import Tract, Voice, synthesise

RATE = 16_000
_HIGH_POLES = (4400, 5400, 6400, 7400)
# Frequencies of a typical man's poles and zeros: round figures, measured from nobody.
_PHONES: dict[str, tuple[tuple[int, ...], tuple[int, ...]]] = {
    "N": ((270, 1100, 2200, 3250), (700, 1650, 2750)),
    "M": ((260, 1250, 2100, 3150), (850, 1700, 2600)),
    "AA": ((720, 1180, 2500, 3500), ()),
    "IY": ((300, 2200, 2900, 3600), ()),
    "EH": ((550, 1800, 2500, 3500), ()),
}
# Relative spread of each frequency between speakers, sessions and tokens. Set by judgement.
_SPEAKERS, _SESSIONS, _TOKENS = 0.035, 0.008, 0.02
_FADE = RATE // 200
_NOISE_DB = -55


@dataclass(frozen=True)
class Speaker:
    """A voice, and the frequencies of each phone's poles and then its zeros."""

    voice: Voice
    phones: dict[str, np.ndarray]

    @classmethod
    def random(cls, rng: np.random.Generator, sex: str) -> Speaker:
        """Draw a random speaker: a man for ``"M"``, else a woman."""
        size, f0_hz = (1.0, 115) if sex == "M" else (1.08, 190)
        voice = Voice(f0_hz * rng.lognormal(0, 0.1), tilt_hz=(400,), jitter=0.004, shimmer=0.02)
        phones = {k: size * np.array([*p, *_HIGH_POLES, *z]) for k, (p, z) in _PHONES.items()}
        return cls(voice, phones).varied(rng, _SPEAKERS)

    def varied(self, rng: np.random.Generator, spread: float) -> Speaker:
        """A copy with each frequency scaled by a log-normal factor of this spread."""
        phones = {k: hz * rng.lognormal(0, spread, len(hz)) for k, hz in self.phones.items()}
        return replace(self, phones=phones)

    def tract(self, label: str) -> Tract:
        """The filter of one phone."""
        roots = tuple((float(hz), 60 + 0.04 * hz) for hz in self.phones[label])
        poles = len(_PHONES[label][0]) + len(_HIGH_POLES)
        return Tract(roots[:poles], roots[poles:])


def utterance(
    speaker: Speaker, syllables: int, rng: np.random.Generator
) -> tuple[np.ndarray, list[Interval]]:
    """Synthesise vowel-nasal syllables between two silences. Returns samples and phone labels."""
    pause = RATE // 10
    samples, intervals, at = np.zeros(2 * pause + syllables * RATE // 4), [], pause
    fade = np.linspace(0, 1, _FADE)
    for n in range(2 * syllables):
        label = "NMN"[n // 2 % 3] if n % 2 else str(rng.choice(["AA", "IY", "EH"]))
        length = RATE * int(rng.integers(7, 13)) // 100
        voice = replace(speaker.voice, f0_hz=speaker.voice.f0_hz * rng.lognormal(0, 0.04))
        if n % 2:  # the nose muffles high frequencies
            voice = replace(voice, tilt_hz=(*voice.tilt_hz, 1000))
        tract = speaker.varied(rng, _TOKENS).tract(label)
        sound = synthesise(tract, voice, (length + _FADE) / RATE, RATE, rng) * (0.6 if n % 2 else 1)
        sound[:_FADE] *= fade
        sound[-_FADE:] *= fade[::-1]
        samples[at - _FADE // 2 :][: len(sound)] += sound
        intervals.append(Interval(at / RATE, (at + length) / RATE, label))
        at += length
    samples = samples[: at + pause] + 10 ** (_NOISE_DB / 20) * rng.standard_normal(at + pause)
    return 0.5 * samples / abs(samples).max(), intervals


def write_corpus(folder: Path, speakers: int = 40, syllables: int = 24, seed: int = 0) -> Path:
    """Write two sessions of each speaker, as WAV files with TextGrids. Returns the manifest."""
    rows = ["path,speaker,session,sex"]
    for n in range(speakers):
        rng, name, sex = np.random.default_rng([seed, n]), f"synth{seed}-{n + 1:02}", "MF"[n % 2]
        speaker = Speaker.random(rng, sex)
        (folder / name).mkdir(parents=True, exist_ok=True)
        for session in "ab":
            samples, intervals = utterance(speaker.varied(rng, _SESSIONS), syllables, rng)
            path = folder / name / f"{name}{session}.wav"
            soundfile.write(path, samples, RATE)
            text = textgrid_text([Tier("phones", intervals)], len(samples) / RATE)
            path.with_suffix(".TextGrid").write_text(text, "utf-8")
            rows.append(f"{name}/{path.name},{name},{session},{sex}")
    (folder / "manifest.csv").write_text("\n".join(rows) + "\n", "utf-8")
    return folder / "manifest.csv"
