"""The JSON that the Montreal Forced Aligner and praatIO write in place of a TextGrid."""

from __future__ import annotations

import json
import math
import unicodedata
from pathlib import Path
from typing import Any

from polezero_fast.annotations.intervals import Interval, Tier
from polezero_fast.errors import PolezeroError
from polezero_fast.text import read_text

_POINT_TIERS = ("point", "TextTier")


def holds_tiers(path: str) -> bool:
    """Whether a JSON file begins like an annotation. Many beside audio are other metadata."""
    with Path(path).open("rb") as file:
        return b'"tiers"' in file.read(4096).replace(b"\0", b"")


def read_json(path: str) -> list[Tier]:
    """Read the interval tiers, which may be listed or be under their names."""
    try:
        tiers = json.loads(read_text(path), parse_int=float)["tiers"]
        named = tiers.items() if isinstance(tiers, dict) else ((t["name"], t) for t in tiers)
        return [
            Tier(_text(name), [_interval(*entry) for entry in tier["entries"]])
            for name, tier in named
            if tier.get("type", tier.get("class")) not in _POINT_TIERS
        ]
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        cause = f" ({error})" if isinstance(error, json.JSONDecodeError) else ""
        raise PolezeroError(
            f"{path} is not JSON with tiers whose entries are [start, end, label]{cause}. "
            "Write it again, or give a TextGrid."
        ) from error


def _interval(start: Any, end: Any, label: Any) -> Interval:
    if not (isinstance(start, float) and isinstance(end, float) and math.isfinite(start + end)):
        raise ValueError
    return Interval(start, end, _text(label))


def _text(value: Any) -> str:
    value.encode()  # JSON can spell half a character, which no table can hold
    return unicodedata.normalize("NFC", value.strip())
