"""Lists of trials and scores without a header, whose columns are told from what they hold."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polezero_fast.errors import PolezeroError
from polezero_fast.scores.files.cells import KEY_WORDS, Coded, numbers
from polezero_fast.store.files import FilePath

# "word" is a key such as "target", and "bit" is 0 or 1. "..." allows further columns.
TRIAL_LAYOUTS = (
    "enrol test",
    "enrol test word ...",  # Kaldi
    "enrol test bit",
    "bit enrol test",  # VoxCeleb
    "enrol test side",  # NIST's lists and keys
    "enrol test side word ...",
    "enrol sex test",  # NIST's older index files
    "enrol sex test side",
)
SCORE_LAYOUTS = (
    "enrol test score",  # Kaldi
    "enrol test score word",
    "enrol test score bit",
    "enrol test word score",
    "enrol test bit score",  # SpeechBrain
    "score enrol test",  # VoxSRC
    "bit enrol test score",
    "enrol test side score",  # NIST
)

_ALLOWED = {"word": set(KEY_WORDS), "bit": {"0", "1"}, "side": {"a", "b"}, "sex": {"m", "f"}}
_SAMPLE_ROWS = 1000


def split_fields(text: str, path: FilePath) -> list[pa.ChunkedArray]:
    """The columns of the text, without its empty lines and # comments."""
    lines = pc.utf8_trim_whitespace(
        pc.split_pattern(pa.array([text], pa.large_string()), "\n").values
    )
    if len(lines) <= 2 and "\r" in text.strip():
        return split_fields(text.replace("\r", "\n"), path)
    used = pc.and_not(pc.not_equal(lines, ""), pc.starts_with(lines, "#"))
    lines = lines.filter(used).cast(pa.string())
    if not len(lines):
        raise PolezeroError(f"{path} lists no trial. Add a row for each.")
    separator = _separator(lines[0].as_py())
    rows = pc.split_pattern(lines, separator) if separator else pc.ascii_split_whitespace(lines)
    widths = np.asarray(pc.list_value_length(rows))
    if len(odd := np.flatnonzero(widths != widths[0])):
        line = np.flatnonzero(np.asarray(used))[odd[0]] + 1
        raise PolezeroError(
            f"{path}, line {line} has {widths[odd[0]]} fields, and the first has {widths[0]}. Give "
            "each trial a whole line, or use CSV with a header that names enrol and test."
        )
    return [
        pa.chunked_array([pc.utf8_trim(pc.list_element(rows, n), ' "')]) for n in range(widths[0])
    ]


def named_by_content(
    fields: Sequence[pa.ChunkedArray], layouts: Sequence[str], path: FilePath
) -> dict[str, pa.ChunkedArray]:
    """The columns under the one layout that fits every row."""

    @cache
    def misfit(n: int, role: str) -> int:
        return _first_misfit(fields[n], role)

    reach = {}
    for layout in layouts:
        roles = tuple(layout.removesuffix(" ...").split())
        if len(roles) == len(fields) or (layout.endswith("...") and len(roles) < len(fields)):
            reach[roles] = min(misfit(n, role) for n, role in enumerate(roles))
    fitting = [roles for roles, rows in reach.items() if rows == len(fields[0])]
    if len(fitting) == 1:
        names = ("target" if role in ("word", "bit") else role for role in fitting[0])
        return {name: field for name, field in zip(names, fields, strict=False) if name != "sex"}
    row = 0 if fitting else max(reach.values(), default=0)
    shown = " ".join(field[row].as_py() for field in fields[:8])[:120]
    if fitting:
        forms = " or as ".join(repr(" ".join(roles).replace("bit", "key")) for roles in fitting)
        cause = f"could be read as {forms}"
    else:
        cause = "is not in a form that is known"
    example = "enrol,test,score,target" if "score" in layouts[0] else "enrol,test,target"
    raise PolezeroError(
        f"{path} has no header that names enrol and test, and its row {shown!r} {cause}. "
        f"Add a first line that names the columns, such as {example}."
    )


def _separator(line: str) -> str | None:
    """None for any white space. Between tabs or commas, a name may hold spaces."""
    if "\t\t" in line:  # for alignment
        return None
    needed = 1 if len(line.split()) == 1 else 2
    return next((mark for mark in "\t;," if line.count(mark) >= needed), None)


def _first_misfit(field: pa.ChunkedArray, role: str) -> int:
    """The first row that cannot play this role, or the number of rows."""
    sample = field[:_SAMPLE_ROWS]
    if len(field) > len(sample) and (early := _first_misfit(sample, role)) < len(sample):
        return early
    if role == "score":
        return int(min(numbers(field)[1], default=len(field)))
    if role in _ALLOWED:
        wrong = Coded.of(field).numbered(lambda value: value.lower() not in _ALLOWED[role])
    elif pc.any(pc.match_substring_regex(sample, "[.,]")).as_py() and not len(numbers(sample)[1]):
        return 0  # fractions are scores, not names
    else:
        wrong = Coded.of(field).numbered(lambda value: value.lower() in ("target", "nontarget"))
    return int(wrong.argmax()) if wrong.any() else len(field)
