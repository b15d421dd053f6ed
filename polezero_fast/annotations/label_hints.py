"""What to tell a user whose label misses the forms that an aligner wrote."""

from __future__ import annotations

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase


def pattern_hint(wanted: str, found: Iterable[str]) -> str:
    """A sentence that names the option for a label's other forms, or "" if none is found.

    Those are Kaldi's places in a word, stress and tone digits, and HTK's contexts.

    >>> pattern_hint("N", ["N_B", "N_E", "NG_E"])
    "--labels 'N_*' would take in N_B, N_E."
    """
    form = re.compile(rf"(?:[^-]+-)?{re.escape(wanted)}\d?(?:_[BIES])?(?:\+.+)?")
    labels = set(found)
    forms = {label for label in labels if label != wanted and form.fullmatch(label)}
    if not forms or "*" in wanted:
        return ""
    option = ",".join(sorted(forms)[:30])
    for pattern in (f"{wanted}_*", f"{wanted}*", f"*-{wanted}+*"):
        if {label for label in labels if fnmatchcase(label, pattern)} - {wanted} == forms:
            option = pattern
            break
    if wanted in labels and option != f"{wanted}*":
        option = f"{wanted},{option}"
    shown = ", ".join(label[:40] for label in sorted(forms)[:4])
    return f"--labels '{option}' would take in {shown}{' and more' * (len(forms) > 4)}."
