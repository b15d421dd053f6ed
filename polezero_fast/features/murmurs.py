"""The poles and zeros of a nasal token, from the pooled evidence of its murmur.

Each column is a slot with a broad prior, so that it means the same from token to token. A root
that the detector is sure of takes the slot that suits it, and the others are fitted to the token's
mean envelope. A slot is null unless the detector expects a root where the fit puts it.
"""

from __future__ import annotations

from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from polezero_fast.features.detector import Detections
from polezero_fast.features.keyframes import Groups
from polezero_fast.features.resonances import (
    Resonances,
    Sounds,
    fitted_roots,
    peaks,
    section_model,
)
from polezero_fast.features.settings import Settings
from polezero_fast.features.spectra import GRID_STEP_HZ
from polezero_fast.kernels import lanes
from polezero_fast.kernels.detector import BANDWIDTHS, MAPS, SUMMARIES
from polezero_fast.kernels.resample import PASSBAND
from polezero_fast.kernels.status import UNMEASURED

KINDS = ("pole", "zero")
# All constants here were chosen on tube models and the dev-clean speakers.
SLOTS_HZ = {
    "pole": (270, 1000, 1700, 2400, 3200, 4000, 4800, 5600),
    "zero": (700, 1400, 2100, 2900, 3500, 4300, 5100, 5900),
}
# What a peak needs to hold its slot. The background is high where the detector is in doubt.
_SURE = {"pole": (0.1, 0.1, 30.0), "zero": (0.08, 0.08, 30.0)}
_HELD_HZ, _LOG_BANDWIDTH_SPREAD = 20.0, 0.6
# The expected number of roots about a fitted one, below which there is no evidence for it.
_LEAST_EVIDENCE = 0.06
_NOISE, _STEPS = 2.5, 10
# The error of a root that is surely there, as a share of f0, and of one that is in doubt.
_SURE_ERROR, _DOUBT_HZ = 0.14, 130.0


class Murmurs(NamedTuple):
    """A row for each token. The last three have a column for each slot, with the poles first.

    Attributes:
        p_murmur: The probability that the token is a murmur, given that it is speech.
        hz, bandwidths_hz: As fitted, whatever the evidence. NaN unless the token is a murmur.
        errors_hz: Standard errors of the frequencies. NaN for a root that is not to be reported.
    """

    p_murmur: np.ndarray
    hz: np.ndarray
    bandwidths_hz: np.ndarray
    errors_hz: np.ndarray


def slots_hz(settings: Settings, kind: str) -> np.ndarray:
    """The centres of the slots that lie in the band."""
    centres = np.array(SLOTS_HZ[kind], np.float32)
    return centres[centres < PASSBAND * settings.ceiling_hz]


def evidence_of(groups: Groups, found: Resonances, frames: np.ndarray) -> np.ndarray:
    """A row for each of these frames, of all that ``estimate_murmurs`` pools.

    It begins with 1, or is all 0 where the key frame could not be measured.
    """
    block, lane = np.divmod(groups.places[frames] % (groups.blocks * lanes.WIDTH), lanes.WIDTH)
    counts, log_bandwidths, summaries = found.detections
    both = slice(len(KINDS) * found.detections.cells)  # the maps of murmurs come first
    voiced = groups.pitch[: groups.blocks, :1] > 0
    parts = voiced, groups.pitch[:, :1], found.high_f0s, summaries, groups.envelopes
    rows = [part[block, :, lane] for part in (*parts, counts[:, both], log_bandwidths[:, both])]
    usable = groups.codes[block, :, lane] < UNMEASURED
    return np.where(usable, np.hstack([usable, *rows]), np.float32(0))


def estimate_murmurs(sums: np.ndarray, settings: Settings, points: int) -> Murmurs:
    """Estimate each token from the sum of its rows of ``evidence_of``."""
    means = sums / np.maximum(sums[:, :1], 1)
    edges = np.cumsum([1, 1, 1, 2, len(SUMMARIES), points])
    _, voiced, f0s, high_f0s, summaries, envelopes, maps = np.split(means, edges, axis=1)
    sounds = Sounds.of(summaries, high_f0s)
    chosen = np.flatnonzero(sounds.has_roots & sounds.murmur_zeros & (voiced > 0))
    width = sum(len(slots_hz(settings, kind)) for kind in KINDS)
    values = np.full((3, len(sums), width), np.nan, np.float32)
    if len(chosen):
        f0s = f0s[chosen] / voiced[chosen]
        values[:, chosen] = _fitted(envelopes[chosen], f0s, maps[chosen], settings)
    with np.errstate(invalid="ignore"):
        return Murmurs(summaries[:, 3] / summaries[:, 1:4].sum(axis=1), *values)


def _fitted(
    envelopes: np.ndarray, f0s: np.ndarray, maps: np.ndarray, settings: Settings
) -> np.ndarray:
    count, cells = len(maps), maps.shape[1] // (2 * len(KINDS))
    counts, log_bandwidths = np.split(maps, 2, axis=1)
    found = Detections(
        lanes.pack(np.pad(counts, ((0, 0), (0, cells * (len(MAPS) - len(KINDS)))))),
        lanes.pack(np.pad(log_bandwidths, ((0, 0), (0, cells * (len(BANDWIDTHS) - len(KINDS)))))),
        np.empty(0),
    )
    by_kind = np.split(counts, len(KINDS), axis=1)
    priors = [_priors(found, own, kind, settings) for kind, own in zip(KINDS, by_kind, strict=True)]
    centres, widths, spreads, held = (np.hstack(part) for part in zip(*priors, strict=True))
    poles = priors[0][0].shape[1]
    model, noises = section_model(settings, poles, curves=2), np.full_like(f0s, 0.5)
    for _ in range(2):  # the first fit's residual is the second's noise
        roots, errors = fitted_roots(
            model,
            settings,
            lanes.pack(envelopes),
            lanes.pack(f0s),
            lanes.pack(noises),
            (lanes.pack(centres), lanes.pack(widths)),
            (lanes.pack(1 / spreads), lanes.pack(0 * spreads + 1 / _LOG_BANDWIDTH_SPREAD)),
            _STEPS,
        )
        roots, errors = lanes.unpack(roots, count), lanes.unpack(errors, count)
        noises = _NOISE * np.maximum(errors[:, -1:], 0.05)
    hz, errors = roots[:, ::2], errors[:, :-1].copy()
    for own, part in zip(by_kind, (slice(poles), slice(poles, None)), strict=True):
        errors[:, part] = _errors(hz[:, part], errors[:, part], held[:, part], own, f0s, settings)
    return np.stack([hz, roots[:, 1::2], errors])


def _priors(
    found: Detections, counts: np.ndarray, kind: str, settings: Settings
) -> tuple[np.ndarray, ...]:
    """Each slot's prior frequency, log bandwidth and spread, and whether a sure peak holds it."""
    centres = slots_hz(settings, kind)
    spreads = np.interp(centres, [300, 700, 2900], [80, 270, 560]).astype(np.float32)
    everywhere = np.ones_like(found.counts[:, :1], bool)
    listed = peaks(found, found.counts, len(centres), everywhere, (kind, kind), everywhere, _SURE)
    hz, widths, probabilities = (lanes.unpack(listed[:, n], len(counts)) for n in range(3))
    sure = probabilities > 0
    # Skipping a slot says that a root went unseen there. That needs some chance of one.
    below = np.pad(counts.cumsum(axis=1), ((0, 0), (1, 0)))
    at = (np.clip(hz[..., None] / GRID_STEP_HZ + [-2, 3], 0, counts.shape[1])).astype(int)
    under, over = (np.take_along_axis(below, at[..., n], 1) for n in range(2))
    skipping = np.log(np.clip((under - np.pad(over, ((0, 0), (1, 0)))[:, :-1]) / 0.15, 0.003, 1))
    taken, slots = _assignments(len(centres))
    misfit = ((hz[:, None] - centres[slots]) / spreads[slots]) ** 2 / 2
    merit = ((np.diff(slots, prepend=-1) - 1) * skipping[:, None] - misfit) * sure[:, None]
    fits = taken.sum(axis=1) == sure.sum(axis=1)[:, None]
    held = taken[np.where(fits, merit.sum(axis=2), -np.inf).argmax(axis=1)]
    means = np.tile(centres, (len(counts), 1))
    log_bandwidths = np.log(np.where(means < 500, np.float32(100), np.float32(250)))
    means[held], log_bandwidths[held] = hz[sure], widths[sure]
    return means, log_bandwidths, np.where(held, np.float32(_HELD_HZ), spreads), held


@lru_cache(maxsize=8)
def _assignments(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Every subset of the slots, as a mask and as its slots' numbers followed by the others'."""
    taken = np.array(list(product([False, True], repeat=count)))
    return taken, np.argsort(~taken, axis=1, kind="stable")


def _errors(
    hz: np.ndarray,
    errors: np.ndarray,
    held: np.ndarray,
    counts: np.ndarray,
    f0s: np.ndarray,
    settings: Settings,
) -> np.ndarray:
    """Add the doubt that a root is there to the fit's errors, and give NaN for no evidence."""
    cells_hz = (np.arange(counts.shape[1], dtype=np.float32) + 0.5) * np.float32(GRID_STEP_HZ)
    nearness = np.maximum(1 - ((cells_hz - hz[..., None]) / 220) ** 2, 0) ** 2
    evidence = (counts[:, None] * nearness).sum(axis=2)
    # A free slot may have settled on, or passed, a neighbour's root. The better one stands.
    rank = evidence + held
    later = np.sign(np.arange(hz.shape[1]) - np.arange(hz.shape[1])[:, None])
    clashes = (later != 0) & (
        later * (hz[:, None] - hz[..., None]) < np.where(held, 20, 200)[..., None]
    )
    beaten = (clashes & (rank[:, None] >= rank[..., None])).any(axis=2)
    supported = held | ((evidence > _LEAST_EVIDENCE) & (hz < PASSBAND * settings.ceiling_hz))
    doubt = np.maximum(1 - evidence, 0) * _DOUBT_HZ
    return np.where(
        supported & ~beaten, np.sqrt(errors**2 + (_SURE_ERROR * f0s) ** 2 + doubt**2), np.nan
    )
