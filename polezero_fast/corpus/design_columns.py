"""The columns that shape an experiment: speaker, sex, session, condition and role.

People spell their names and their cells in many ways. Each is read as meant, or refused.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

from polezero_fast.corpus.recording import Recording
from polezero_fast.errors import PolezeroError
from polezero_fast.text import column_key

# Other names of each column, without separators.
_NUMBERED = "(?:s|id|no|nr|num|number|name|label|code)?"
_OTHER_NAMES = {
    "speaker": re.compile(f"(?:speaker|spk|spkr|talker){_NUMBERED}"),
    "sex": re.compile(f"(?:speaker|spk)?(?:sex|gender){_NUMBERED}"),
    "session": re.compile(f"(?:recording)?(?:session|sess|ses){_NUMBERED}"),
    "condition": re.compile(f"(?:recording)?(?:condition|cond){_NUMBERED}"),
    "role": re.compile(f"(?:speaker)?role{_NUMBERED}"),
    "labelled_by": re.compile("labell?edby"),
}
# What R, pandas, Excel and databases write in an empty cell; then what people do.
_EMPTY = {"", "na", "n/a", "#n/a", "nan", "<na>", "null", "\\n"}
_UNKNOWN = _EMPTY | {"?", "-", "--", ".", "none", "unknown", "unk"}
_SEXES = {
    **dict.fromkeys(("m", "male", "man", "men", "masc", "männlich", "homme", "boy"), "m"),
    **dict.fromkeys(
        ("f", "female", "woman", "women", "fem", "w", "weiblich", "femme", "girl"), "f"
    ),
    **dict.fromkeys(("x", "d", "other", "diverse", "nonbinary", "non-binary", "nb"), "x"),
    **dict.fromkeys((*_UNKNOWN, "u", "unspecified"), ""),
}
_LEADING_ZEROS = re.compile(r"(?<![\d.])0+(?=\d)")


def with_design_settled(recordings: Sequence[Recording]) -> list[Recording]:
    """The recordings with these columns under our names, and one spelling for each value."""
    conditions: dict[str, str] = {}
    sessions: dict[tuple[str | None, str], str] = {}
    settled = []
    for recording in recordings:
        columns = dict(recording.columns)
        for ours, theirs in _stand_ins(tuple(columns), recording.speaker is not None).items():
            # Arrow's readers cannot tell two names that differ only in case.
            columns[ours] = columns.pop(theirs) if theirs.lower() == ours else columns[theirs]
        speaker = columns.pop("speaker", None)
        speaker = recording.speaker or speaker or None
        if cell := columns.get("condition"):
            key = " ".join(cell.casefold().split())
            columns["condition"] = "" if key in _EMPTY else conditions.setdefault(key, cell)
        if cell := columns.get("session"):
            spelling = sessions.setdefault((speaker, likeness(cell)), cell)
            columns["session"] = "" if is_unknown(cell) else spelling
        is_same = columns == recording.columns and speaker == recording.speaker
        settled.append(
            recording if is_same else replace(recording, speaker=speaker, columns=columns)
        )
    return settled


def check_speakers(names: Iterable[str | None], place: str = "The corpus") -> None:
    """Refuse two names that differ only in case, separators or leading zeros."""
    seen: dict[str, str] = {}
    for name in dict.fromkeys(filter(None, names)):
        if (earlier := seen.setdefault(likeness(name), name)) != name:
            raise PolezeroError(
                f"{place} has the speakers {earlier[:60]!r} and {name[:60]!r}. If they are one "
                "person, spell them alike. If they are two, give them names that differ plainly."
            )


def check_sexes(recordings: Iterable[Recording]) -> None:
    """Refuse a cell that would make a sex of its own, unless all are two codes, as 1 and 2."""
    cells = {r.columns.get("sex", ""): r for r in recordings}
    codes = {sex_code(cell) for cell in cells} - {""}
    odd = [cell for cell in cells if sex_code(cell) not in _SEXES]
    if odd and (len(codes) > 2 or codes & _SEXES.keys()):
        raise PolezeroError(
            f"The sex of {cells[odd[0]].name} is {odd[0][:40]!r}, and the column holds "
            f"{', '.join(sorted(code[:20].upper() for code in codes)[:8])}. "
            "Write M, F or X, or leave the cell empty where it is not known."
        )


def sex_code(cell: str) -> str:
    """``m``, ``f`` or ``x`` for their usual spellings, and nothing where the sex is not known."""
    name = cell.strip().lower()
    return _SEXES.get(name.rstrip("."), name)


def is_unknown(cell: str) -> bool:
    """Whether a cell is empty, or says that its value is not known."""
    return cell.lower() in _UNKNOWN


@lru_cache(maxsize=4096)
def likeness(name: str) -> str:
    """What two spellings of one name have in common."""
    plain = unicodedata.normalize("NFKC", name).casefold().removesuffix(".0")
    plain = "".join(c for c in plain if unicodedata.category(c) != "Cf")  # these are invisible
    # A separator matters only between two numbers.
    words = " ".join(re.findall(r"[\d.]+|[^\s_\-\d.]", plain))
    return _LEADING_ZEROS.sub("", words) or name


@lru_cache(maxsize=16)
def _stand_ins(names: tuple[str, ...], has_speaker: bool) -> dict[str, str]:
    """For each of our columns that is absent, the one that stands for it."""
    found = {}
    for ours, pattern in _OTHER_NAMES.items():
        if ours == "speaker" and has_speaker:
            continue
        alike = [name for name in names if pattern.fullmatch(column_key(name).replace("_", ""))]
        alike = [name for name in alike if column_key(name) == ours] or alike
        if len(alike) > 1 and ours not in alike:
            raise PolezeroError(
                f"The manifest's columns {alike[0]!r} and {alike[1]!r} could both be the {ours}. "
                f"Call the right one `{ours}`."
            )
        if alike and ours not in alike:
            found[ours] = alike[0]
    return found
