"""From labelled sounds to the detector's inputs and targets."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from polezero_fast.features.ceilings import CEILINGS_HZ
from polezero_fast.features.frames import Excerpt, frame_count
from polezero_fast.features.polezero.fitted import FittedFrames
from polezero_fast.features.resonances.detector import inputs_of
from polezero_fast.features.settings import Settings
from polezero_fast.features.spectra.keyframes import Groups
from polezero_fast.features.spectra.power import GRID_STEP_HZ
from polezero_fast.kernels import lanes
from polezero_fast.kernels.detector import CLASSES, INPUTS
from polezero_fast.kernels.status import UNMEASURED
from training.praat_labels import STEP_S
from training.truth import (
    KINDS,
    Roots,
    Sound,
)

# Mostly the defaults, with enough of other settings that the network carries over to them.
SETTINGS = [
    Settings(hop_s=STEP_S, **changes)
    for changes in (
        *[{}] * 14,
        *[{"track": False}] * 3,
        {"effort": "low", "window": "hamming", "window_s": 0.03},
        {"window_s": 0.025},
        {"window_s": 0.02, "poles": 12, "zeros": 0},
        {"ceiling_hz": 3500, "window_s": 0.06, "poles": 16, "zeros": 14},
        {"poles": 24, "zeros": 24},
        {"ceiling_hz": 5000, "track": False, "effort": "low"},
        {"ceiling_hz": 5500},
        {"ceiling_hz": 6000},
        *[{"ceiling_hz": hz, "poles": 13, "zeros": 13} for hz in CEILINGS_HZ[1:] * 2],
        {"ceiling_hz": 8000, "poles": 20, "zeros": 16},
    )
]
# A root above this share of the ceiling cannot be told from the alias of one beyond it.
TOP_SHARE = 0.965


class Examples(NamedTuple):
    """Inputs and targets of frames that have one number of cells. NaN is unknown."""

    inputs: np.ndarray  # (frames, cells, INPUTS)
    counts: np.ndarray  # (frames, cells, KINDS)
    log_bandwidths: np.ndarray  # likewise
    classes: np.ndarray  # (frames, CLASSES): which are possible
    nasal_context: np.ndarray


def examples_of(sounds: list[Sound]) -> Iterator[Examples]:
    """Analyse the sounds, which take turns among the ``SETTINGS`` that their rates allow."""
    by_settings: dict[Settings, list[Sound]] = {}
    for n, sound in enumerate(sounds):
        settings = SETTINGS[n % len(SETTINGS)]
        if sound.truths and sound.rate >= SETTINGS[0].analysis_rate:
            fitting = settings if sound.rate >= settings.analysis_rate else SETTINGS[0]
            by_settings.setdefault(fitting, []).append(sound)
    for settings, some in by_settings.items():
        yield _examples(some, settings)


def _examples(sounds: list[Sound], settings: Settings) -> Examples:
    counts = [frame_count(settings, len(sound.samples), sound.rate) for sound in sounds]
    excerpts = [
        Excerpt(sound.samples.astype(np.float32), sound.rate, range(count))
        for sound, count in zip(sounds, counts, strict=True)
    ]
    groups = Groups(excerpts, settings)
    usable = groups.codes.reshape(-1) < UNMEASURED
    chosen = []
    for sound, first, count in zip(sounds, np.cumsum([0, *counts]), counts, strict=False):
        for truth in sound.truths:
            frame = round((truth.time_s / sound.speed - settings.window_s / 2) / STEP_S)
            if 0 <= frame < count and usable[lane := groups.places[first + frame]]:
                chosen.append((lane, truth, sound.speed))
    inputs = lanes.unpack(inputs_of(FittedFrames(groups)), len(usable))[
        [lane for lane, *_ in chosen]
    ]
    inputs = inputs.reshape(len(chosen), -1, len(INPUTS))
    targets = np.zeros((2, *inputs.shape[:2], len(KINDS)), np.float16)
    targets[1] = np.nan
    for n, (_, truth, speed) in enumerate(chosen):
        for m, roots in enumerate(truth.maps):
            _draw(roots, speed, settings.ceiling_hz, *targets[:, n, :, m])
    return Examples(
        np.nan_to_num(inputs).astype(np.float16),
        *targets,
        np.array([[name in truth.classes for name in CLASSES] for _, truth, _ in chosen]),
        np.array([truth.nasal_context for _, truth, _ in chosen], np.float16),
    )


def _draw(
    roots: Roots, speed: float, ceiling_hz: int, counts: np.ndarray, log_bandwidths: np.ndarray
) -> None:
    """Share each root between its two nearest cells, so that their centroid is its frequency."""
    top = int(TOP_SHARE * ceiling_hz / GRID_STEP_HZ) + 1
    for band in roots.unknown:
        low, high = (int(min(max(speed * hz / GRID_STEP_HZ, 0), top)) for hz in band)
        counts[low : min(high + 1, top)] = np.nan
    for hz, bandwidth in roots.present:
        if speed * hz < TOP_SHARE * ceiling_hz:
            cell, share = divmod(speed * hz / GRID_STEP_HZ - 0.5, 1)
            both = slice(int(cell), int(cell) + 2)
            counts[both] = np.minimum(np.nan_to_num(counts[both]) + np.array([1 - share, share]), 1)
            log_bandwidths[both] = (
                np.log(max(speed * bandwidth, 20) / 100) if bandwidth > 0 else np.nan
            )
