"""The two corpora whose speech is tried against each other."""

from __future__ import annotations

from polezero_fast.corpus.pairing import side_by_side
from polezero_fast.verification.speech.source import Source


def facing(known: Source, questioned: Source) -> tuple[Source, Source]:
    """Both again, with annotations that were given to both kept to the recordings they label."""
    if known.reading.annotations is None or questioned.reading.annotations is None:
        return known, questioned
    one, other = side_by_side(known.recordings, questioned.recordings)
    return known.only(one), questioned.only(other)
