"""Finding the nasals among an annotation's labels, whatever its phone set."""

from __future__ import annotations

import re
from collections.abc import Iterable

NASALS = ("/n/", "/m/")

_POSITION = re.compile(r"_[BIES]$")  # Kaldi's marks of a phone's place in its word
_ARPABET_VOWEL = re.compile(r"(?:A[AEHOWY]|E[HRY]|I[HY]|O[WY]|U[HW])[012]?")
# A nasal stop in ARPAbet, TIMIT, SAMPA or IPA, with any mark of length, stress or position.
_NASAL = re.compile(r"(?:(?i:[mn]|ng|e[mn]|eng|nx)|[ŋɲɱɳɴ])(?:_[BIES]|[\W\dʰ-˿])*")


def nasal_labels(labels: Iterable[str]) -> dict[str, str]:
    """The labels that mean one of the ``NASALS``, and which.

    ``n`` and ``m`` do in IPA, SAMPA and TIMIT. ``N`` and ``M`` do only in ARPAbet, which is known
    by its vowels: in SAMPA they are a velar nasal and a vowel.
    """
    phones = {label: _POSITION.sub("", label) for label in set(labels) if label}
    if 2 * sum(len(phone) > 3 for phone in phones.values()) > len(phones):
        return {}  # these are words
    arpabet = any(_ARPABET_VOWEL.fullmatch(phone) for phone in phones.values())
    meanings = dict(zip("NM" if arpabet else "nm", NASALS, strict=True))
    return {label: meanings[phone] for label, phone in phones.items() if phone in meanings}


def is_nasal(label: str | None) -> bool:
    """Whether a label names a nasal stop in one of the usual phone sets."""
    return _NASAL.fullmatch(label or "") is not None
