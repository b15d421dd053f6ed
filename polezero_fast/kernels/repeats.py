"""Searching an index of audio fingerprints for the stretches that a query repeats."""

from __future__ import annotations

import numpy as np

from polezero_fast.kernels.jit import kernel, step

# A match is judged over this many frames each way, of which so many must be speech.
REACH, _FEWEST_FRAMES = 100, 40
# The share of bits that may differ: at most this, and less where few frames could agree by chance.
# On LibriSpeech's dev-clean speakers, 9 in 10 copies through a noisy call stay under it, and no
# two utterances come near it.
_MOST_WRONG, _CHANCE = 0.29, 2.2


@step
def _agree(query: np.ndarray, fingerprints: np.ndarray, t: int, shift: int) -> bool:
    """Whether the query around frame ``t`` matches the fingerprints ``shift`` frames further on."""
    wrong = frames = 0
    first, stop = max(t - REACH, 0, -shift), min(t + REACH, len(query), len(fingerprints) - shift)
    # Unsigned indices cannot wrap around, which lets the compiler compare many frames at once.
    for u in range(stop - first):
        ours, theirs = query[np.uintp(first + u)], fingerprints[np.uintp(first + shift + u)]
        bits = int(ours ^ theirs)
        bits -= (bits >> 1) & 0x55555555  # counts the set bits
        bits = (bits & 0x33333333) + ((bits >> 2) & 0x33333333)
        bits = (((bits + (bits >> 4)) & 0x0F0F0F0F) * 0x01010101 >> 24) & 0xFF
        both = (ours != 0) & (theirs != 0)
        wrong, frames = wrong + (bits if both else 0), frames + (1 if both else 0)
    if frames < _FEWEST_FRAMES:
        return False
    return wrong < 32 * frames * min(_MOST_WRONG, 0.5 - _CHANCE / np.sqrt(frames))


@kernel
def find_repeats(
    query: np.ndarray,
    fingerprints: np.ndarray,
    owners: np.ndarray,
    places: np.ndarray,
    starts: np.ndarray,
    most_shift: int,
    matched_to: np.ndarray,
    repeated: np.ndarray,
) -> None:
    """Mark the query's ``repeated`` frames, and for each owner the frame it is ``matched_to``.

    ``places[starts[key] : starts[key + 1]]`` are the frames of ``fingerprints`` whose low bits are
    ``key``. One that equals the query's proposes an alignment, which its neighbours must confirm.
    """
    for t in range(len(query)):
        key = query[t] & (len(starts) - 2)
        for entry in range(starts[key], starts[key + 1] if query[t] else 0):
            shift, owner = places[entry] - t, owners[places[entry]]
            if (
                shift > most_shift
                or t < matched_to[owner]
                or not _agree(query, fingerprints, t, shift)
            ):
                continue
            first = last = t
            while _agree(query, fingerprints, first - REACH // 2, shift):
                first -= REACH // 2
            while _agree(query, fingerprints, last + REACH // 2, shift):
                last += REACH // 2
            matched_to[owner] = last + REACH
            for u in range(max(first - REACH, 0), min(last + REACH, len(query))):
                repeated[u] = True
