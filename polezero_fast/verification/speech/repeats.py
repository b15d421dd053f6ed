"""The same speech in two places, recognised by its sound."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from polezero_fast.features.quality.activity import HOP_S
from polezero_fast.features.quality.fingerprint import Index, joined
from polezero_fast.verification.speech.tokens import Passage, Side, Token
from polezero_fast.verification.systems import SPEECH

# Speech this near a token counts as the side's, so that a few short nasals can be recognised.
_CONTEXT_S = 1.0


def prints_of(side: Side) -> np.ndarray:
    """The fingerprints of a side's speech, and not of other turns in its recordings."""
    return joined(list(_by_passage(side).values()))


def without_repeats(side: Side) -> list[Token]:
    """The side, with any speech that it holds twice taken only once."""
    prints = _by_passage(side)
    index, repeated = Index(list(prints.values())), {}
    for n, (passage, own) in enumerate(prints.items()):
        repeated[passage] = index.heard_before(n, own)
        if np.count_nonzero(own[repeated[passage]]) > 0.8 * np.count_nonzero(own):
            repeated[passage][:] = True  # its ends are too short to be recognised alone
    return [t for t in side if not repeated[t.passage][_rows(t, 0)].any()]


def _by_passage(side: Side) -> dict[Passage, np.ndarray]:
    tokens = defaultdict(list)
    for token in side:
        tokens[token.passage].append(token)
    found = {}
    for passage, own in tokens.items():
        near = np.zeros(len(passage.findings.prints), bool)
        for token in own:
            near[_rows(token, 0 if token.label == SPEECH else _CONTEXT_S)] = True
        found[passage] = np.where(near, passage.findings.prints, np.uint32(0))
    return found


def _rows(token: Token, context_s: float) -> slice:
    first_s = token.passage.findings.first_s
    first = round((token.start_s - context_s - first_s) / HOP_S)
    return slice(max(first, 0), max(round((token.end_s + context_s - first_s) / HOP_S) + 1, 0))
