"""Known sounds, and short ways to measure them."""

from dataclasses import replace

import numpy as np

import polezero_fast as pz
from polezero_fast.features.frames import whole_excerpt
from polezero_fast.features.measure import run_front_ends
from polezero_fast.features.quality.activity import VoiceActivity, activity_settings
from polezero_fast.features.quality.chunks import AudioChunk
from polezero_fast.simulate.synthesis import Tract, Voice, synthesise

RATE = 16000


def activity_of(samples, rate=RATE):
    return VoiceActivity(whole_excerpt(samples, rate, activity_settings(rate)))


def rng():
    return np.random.default_rng(0)


def cepstra(samples, front_end):
    settings = activity_settings(RATE)
    excerpt = whole_excerpt(samples, RATE, settings)
    excerpt = replace(excerpt, chunk=AudioChunk(excerpt, (0, len(samples) / RATE)))
    values = run_front_ends([excerpt], settings, (front_end,)).values
    return values[1 : front_end.cepstra + 1].mean(axis=1)


def table(samples, rate=16000, *preset, **changes):
    return pz.extract(samples, rate, *preset, **changes).to_pandas()


NASAL = Tract(((280, 80), (1050, 120), (2200, 150), (3200, 200)), ((720, 90), (1550, 110)))
VOWEL = Tract(((650, 70), (1150, 90), (2500, 130), (3400, 200)))


def sound(tract, f0_hz=110, seconds=0.15, seed=0):
    voice = Voice(f0_hz, tilt_hz=(150,), jitter=0.005)
    return 0.1 * synthesise(tract, voice, seconds, 16000, np.random.default_rng(seed))
