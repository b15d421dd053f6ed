"""A transcript's words, and which of them each chunk of a long recording holds."""

from __future__ import annotations

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import pairwise

import numpy as np

from polezero_fast.text import read_text

_WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)*")
# Whatever keyboards and word processors put for an apostrophe.
_APOSTROPHES = dict.fromkeys(
    map(ord, "`\u00b4\u02b9\u02bb\u02bc\u2018\u2019\u201b\u2032\uff07"), "'"
)
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200c\u200d\u2060"))
_UNSPOKEN = re.compile(r"\[[^\[\]\n]*\]|<[^<>\n]*>")  # [laughter], <noise>
# Matching word by word takes quadratic time, so longer texts are first cut where phrases agree.
_MOST_MATCHED, _PHRASE = 2000, 4


def read_words(path: str) -> list[str]:
    """The spoken words of a text file, in lower case."""
    text = _UNSPOKEN.sub(" ", read_text(path))
    return _WORD.findall(text.lower().translate(_APOSTROPHES | _INVISIBLE))


def shared_out(words: list[str], recognised: Sequence[Sequence[str]]) -> list[list[str]]:
    """The words for each chunk, found by matching them with what was recognised in each."""
    anchors = [(0, 0), *_anchors([word for chunk in recognised for word in chunk], words)]
    cuts = np.interp(np.cumsum([len(chunk) for chunk in recognised[:-1]]), *np.transpose(anchors))
    return [
        words[first:stop] for first, stop in pairwise([0, *cuts.round().astype(int), len(words)])
    ]


def _anchors(recognised: list[str], words: list[str]) -> list[tuple[int, int]]:
    """Places in the two lists that correspond, in order. The last is their ends."""
    corners = [(0, 0), (len(recognised), len(words))]
    if len(words) > _MOST_MATCHED:
        one, other = (
            [tuple(x[n : n + _PHRASE]) for n in range(len(x))] for x in (recognised, words)
        )
        corners[1:] = [
            (a, b) for a, b, _ in SequenceMatcher(None, one, other).get_matching_blocks()
        ]
    anchors = []
    for (a, b), (stop_a, stop_b) in pairwise(corners):
        matcher = SequenceMatcher(
            None, recognised[a:stop_a], words[b:stop_b], stop_b - b > _MOST_MATCHED
        )
        for i, j, size in matcher.get_matching_blocks():
            anchors += [(a + i, b + j), (a + i + size, b + j + size)]
    return anchors
