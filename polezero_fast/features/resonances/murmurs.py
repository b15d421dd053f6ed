"""The poles and zeros of a nasal token, from the pooled evidence of its murmur.

Each column is a slot with a broad prior, so that it means the same from token to token. A root
that the detector is sure of takes the slot that suits it, and the others are fitted to the token's
mean envelope. A slot is null unless the detector expects a root where the fit puts it.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import accumulate, chain, product
from typing import NamedTuple

import numpy as np

from polezero_fast.features.frames import KEY_S
from polezero_fast.features.resonances.roots import Resonances, section_model
from polezero_fast.features.settings import Settings
from polezero_fast.features.spectra.keyframes import Groups
from polezero_fast.features.spectra.power import GRID_STEP_HZ, grid_points
from polezero_fast.kernels import choice, lanes
from polezero_fast.kernels.detector import SUMMARIES, TRAITS
from polezero_fast.kernels.peaks import find_peaks
from polezero_fast.kernels.resample import PASSBAND
from polezero_fast.kernels.rows import add_rows
from polezero_fast.kernels.sections import fit_sections
from polezero_fast.kernels.stack import with_room_for
from polezero_fast.kernels.status import UNMEASURED

KINDS = ("pole", "zero")
# All constants here were chosen on tube models and the dev-clean speakers.
SLOTS_HZ = {
    "pole": (270, 1000, 1700, 2400, 3200, 4000, 4800, 5600),
    "zero": (700, 1400, 2100, 2900, 3500, 4300, 5100, 5900),
}
# A token that is less probably a murmur is not fitted.
LEAST_MURMUR = 0.15
# The limits of a peak, and the probability at which it holds its slot, by the sharpness of its map.
# A real nasal's map is blurred, and then the envelope places a root more repeatably.
_LIMITS = np.array([(0.1, 0.1, 25), (0.15, 0.15, 14)], np.float32)
_SURE = {"pole": ((0, 1), (0, 0)), "zero": ((0.15, 0.3), (0.8, 0.1))}
_HELD_HZ, _LOG_BANDWIDTH_SPREAD = 20.0, 0.6
# The expected number of roots about a fitted one, below which there is no evidence for it.
# It rises where the detector is sure of another root, since it would then have seen this one too.
_LEAST_EVIDENCE, _CLARITY = 0.025, 0.5
# The envelope's standard deviation is this many times the fit's residual, in nepers.
_NOISE, _FIRST_RESIDUAL, _STEPS = 2.5, 0.2, 10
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


def estimate_names(settings: Settings, kind: str) -> list[tuple[str, str, str]]:
    """The names of each estimated root's frequency, standard error and bandwidth."""
    count = (settings.poles if kind == "pole" else settings.zeros) // 2
    stems = (f"{kind}{n}" for n in range(1, count + 1))
    return [(f"{stem}_hz", f"{stem}_se_hz", f"{stem}_bw_hz") for stem in stems]


def slots_hz(settings: Settings, kind: str) -> np.ndarray:
    """The centres of the slots that lie in the band."""
    centres = np.array(SLOTS_HZ[kind], np.float32)
    return centres[centres < PASSBAND * settings.ceiling_hz]


class MurmurPool:
    """Sums the evidence of each token's frames, batch after batch, and then estimates its murmur.

    ``middles`` are the runs of frames to pool, numbered through all the batches.
    """

    def __init__(self, middles: Sequence[range], settings: Settings) -> None:
        self.settings, self.count, self.sums = settings, len(middles), np.empty(0, np.float32)
        step = max(1, round(KEY_S / settings.hop_s))  # one frame of each group is enough
        pooled = [frames[(len(frames) - 1) % step // 2 :: step] for frames in middles]
        frames = np.fromiter(chain.from_iterable(pooled), np.intp)
        order = frames.argsort(kind="stable")
        self.frames, self.tokens = (
            frames[order],
            np.arange(self.count).repeat(list(map(len, pooled)))[order],
        )

    def add(self, groups: Groups, found: Resonances, first: int) -> None:
        """Take in a batch that begins at this frame."""
        own = slice(*self.frames.searchsorted([first, first + len(groups.places)]))
        keys = groups.places[self.frames[own] - first] % (groups.blocks * lanes.WIDTH)
        usable = groups.codes.reshape(-1)[keys] < UNMEASURED
        counts, traits, summaries = found.detections
        f0s, high_f0s = groups.pitch[: groups.blocks, :1], found.summaries[:, len(SUMMARIES) :]
        small = np.concatenate([0 * f0s + 1, f0s > 0, f0s, summaries, high_f0s], axis=1)
        parts = small, groups.envelopes, counts, traits
        sizes = [part.shape[1] for part in parts]
        sizes[2] = len(KINDS) * found.detections.cells  # the maps of murmurs come first
        if not self.sums.size:
            self.sums = np.zeros((self.count, sum(sizes)), np.float32)
        for part, size, column in zip(parts, sizes, accumulate([0, *sizes]), strict=False):
            add_rows(part, size, keys[usable], self.tokens[own][usable], self.sums, column)

    def murmurs(self) -> Murmurs:
        """The estimates, once every batch is in."""
        estimate = partial(_estimates, self.sums, self.settings)
        return with_room_for(grid_points(self.settings), estimate)


def _estimates(sums: np.ndarray, settings: Settings) -> Murmurs:
    means = sums / np.maximum(sums[:, :1], 1)
    edges = np.cumsum([1, 1, 1, len(SUMMARIES) + len(choice.HIGH_F0_HZ), grid_points(settings)])
    _, voiced, f0s, summaries, envelopes, maps = np.split(means, edges, axis=1)
    packed = lanes.pack(summaries)
    choice.classify(packed, verdicts := lanes.empty(len(packed), choice.VERDICTS))
    speech = lanes.unpack(verdicts, len(sums))[:, choice.HAS_ROOTS] > 0
    with np.errstate(invalid="ignore"):
        p_murmur, f0s = summaries[:, 3] / summaries[:, 1:4].sum(axis=1), f0s / voiced
    chosen = np.flatnonzero(speech & (p_murmur > LEAST_MURMUR) & (f0s[:, 0] < choice.HIGH_F0_HZ[0]))
    width = sum(len(slots_hz(settings, kind)) for kind in KINDS)
    values = np.full((3, len(sums), width), np.nan, np.float32)
    if len(chosen):
        values[:, chosen] = _fitted(envelopes[chosen], f0s[chosen], maps[chosen], settings)
    return Murmurs(p_murmur, *values)


def _fitted(
    envelopes: np.ndarray, f0s: np.ndarray, maps: np.ndarray, settings: Settings
) -> np.ndarray:
    count, cells = len(maps), maps.shape[1] // (len(KINDS) + len(TRAITS))
    counts, traits = np.split(maps, [len(KINDS) * cells], axis=1)
    by_kind, packed = np.split(counts, len(KINDS), axis=1), (lanes.pack(counts), lanes.pack(traits))
    slots = [_priors(packed, own, kind, settings) for kind, own in zip(KINDS, by_kind, strict=True)]
    centres, widths, spreads, held = (np.hstack(part) for part in zip(*slots, strict=True))
    priors = np.stack(
        [centres, widths, 1 / spreads, 0 * spreads + 1 / _LOG_BANDWIDTH_SPREAD], axis=2
    )
    poles, priors = slots[0][0].shape[1], lanes.pack(priors.reshape(count, -1))
    model, evidence = (
        section_model(settings, poles, curves=2),
        (lanes.pack(envelopes), lanes.pack(f0s)),
    )
    roots, errors = (lanes.empty(len(priors), n) for n in (2 * held.shape[1], held.shape[1] + 1))
    errors[:] = _FIRST_RESIDUAL
    for _ in range(2):  # the first fit's residual sets the second's noise
        noises = _NOISE * np.fmax(errors[:, -1:], 0.05)
        fit_sections(model, *evidence, noises, priors, _STEPS, roots, errors)
    roots, errors = lanes.unpack(roots, count), lanes.unpack(errors, count)
    hz, errors = roots[:, ::2], errors[:, :-1].copy()
    for own, part in zip(by_kind, (slice(poles), slice(poles, None)), strict=True):
        errors[:, part] = _errors(hz[:, part], errors[:, part], held[:, part], own, f0s, settings)
    return np.stack([hz, roots[:, 1::2], errors])


def _priors(
    maps: tuple[np.ndarray, np.ndarray], counts: np.ndarray, kind: str, settings: Settings
) -> tuple[np.ndarray, ...]:
    """Each slot's prior frequency, log bandwidth and spread, and whether a sure peak holds it."""
    centres = slots_hz(settings, kind)
    spreads = np.interp(centres, [300, 700, 2900], [80, 270, 560]).astype(np.float32)
    listed = lanes.empty(len(maps[0]), 3 * len(centres))
    find_peaks(*maps, counts.shape[1], KINDS.index(kind), _LIMITS, listed)
    peaks = lanes.unpack(listed, len(counts)).reshape(len(counts), -1, 3)
    sharpness = (counts**2).sum(axis=1, keepdims=True) / counts.sum(axis=1, keepdims=True)
    sure = peaks[..., 2] > np.interp(sharpness, *_SURE[kind])
    order = np.argsort(~sure, axis=1, kind="stable")
    hz, widths, sure = (
        np.take_along_axis(x, order, 1) for x in (peaks[..., 0], peaks[..., 1], sure)
    )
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
    least = _LEAST_EVIDENCE + _CLARITY * np.minimum(evidence.max(axis=1, keepdims=True), 1) ** 6
    supported = held | ((evidence > least) & (hz < PASSBAND * settings.ceiling_hz))
    doubt = np.maximum(1 - evidence, 0) * _DOUBT_HZ
    return np.where(
        supported & ~beaten, np.sqrt(errors**2 + (_SURE_ERROR * f0s) ** 2 + doubt**2), np.nan
    )
