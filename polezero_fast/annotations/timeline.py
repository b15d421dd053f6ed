"""A tier in order of time: the intervals in a span, and what surrounds each."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from itertools import accumulate

from polezero_fast.annotations.intervals import Interval, Tier
from polezero_fast.caching import cached_property

# As MFA, Kaldi, HTK, FAVE, MAUS, Buckeye and TIMIT write them, in lower case.
_NO_WORDS = {"", "sil", "sp", "<sil>", "!sil", "<eps>", "<p:>", "<p>", "{sl}"}
_PAUSES = _NO_WORDS | {"h#", "pau", "#", *(f"sil_{place}" for place in "bies")}
# Intervals meet if their times differ by no more than rounding to milliseconds.
MEETING_S = 0.0011


class Timeline:
    """Finds a tier's intervals by time. They are known by their places in the tier."""

    def __init__(self, tier: Tier) -> None:
        self.tier = tier

    def touching(self, from_s: float, to_s: float) -> list[int]:
        """The intervals that reach into a span, in the tier's order."""
        first, stop = bisect_left(self._reach, from_s), bisect_right(self._starts, to_s)
        return sorted(n for n in self._order[first:stop] if self.tier.intervals[n].end_s >= from_s)

    def word_at(self, time_s: float) -> str | None:
        """The label of the interval that holds a time, unless it marks a pause."""
        rank = bisect_right(self._starts, time_s) - 1
        if rank < 0:
            return None
        _, end_s, label = self.tier.intervals[self._order[rank]]
        return label if time_s < end_s and label.lower() not in _NO_WORDS else None

    def neighbours(self, number: int) -> tuple[str | None, str | None]:
        """The labels just before and after an interval. None at a pause, a gap or an end."""
        own, rank = self.tier.intervals[number], self._ranks[number]
        before, after = self._spoken(rank - 1), self._spoken(rank + 1)
        return (
            before.label if before and abs(own.start_s - before.end_s) < MEETING_S else None,
            after.label if after and abs(after.start_s - own.end_s) < MEETING_S else None,
        )

    @cached_property
    def extent(self) -> tuple[float, float]:
        """The first start and the last end."""
        return (self._starts[0], self._reach[-1]) if self._starts else (0, 0)

    @cached_property
    def labelled_extent(self) -> tuple[float, float]:
        """The same, of the intervals that have a label."""
        ends = (interval.end_s for interval in self.tier.intervals if interval.label)
        return min(self.labelled_starts[:1], default=0), max(ends, default=0)

    @cached_property
    def labelled_starts(self) -> list[float]:
        """The start of each interval that has a label, in order."""
        return sorted(interval.start_s for interval in self.tier.intervals if interval.label)

    def _spoken(self, rank: int) -> Interval | None:
        if not 0 <= rank < len(self._order):
            return None
        interval = self.tier.intervals[self._order[rank]]
        return None if is_pause(interval.label) else interval

    @cached_property
    def _order(self) -> list[int]:
        """Without pauses that last no time, as HTK's sp often does: they part nothing."""
        intervals = self.tier.intervals
        kept = (n for n, (a, b, label) in enumerate(intervals) if b > a or not is_pause(label))
        return sorted(kept, key=intervals.__getitem__)

    @cached_property
    def _ranks(self) -> list[int]:
        ranks = [0] * len(self.tier.intervals)
        for rank, number in enumerate(self._order):
            ranks[number] = rank
        return ranks

    @cached_property
    def _starts(self) -> list[float]:
        return [self.tier.intervals[n].start_s for n in self._order]

    @cached_property
    def _reach(self) -> list[float]:
        return list(accumulate((self.tier.intervals[n].end_s for n in self._order), max))


def is_pause(label: str) -> bool:
    """Whether a phone's label is empty, or one of the usual ones for silence."""
    return label.lower() in _PAUSES
