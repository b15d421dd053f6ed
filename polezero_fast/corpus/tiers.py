"""Choosing among a recording's tiers: the phones, their speakers, and each one's words."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress

from polezero_fast.annotations.timeline import Timeline
from polezero_fast.audio.reader import parse_channel
from polezero_fast.corpus.matching import MatchedTiers
from polezero_fast.corpus.recording import Recording
from polezero_fast.corpus.talkers import speaks_on
from polezero_fast.errors import PolezeroError

_PHONES = re.compile(r"phon(?:eme|e)?s?|mau", re.IGNORECASE)
_WORDS = re.compile(r"words?|ort(?:-mau)?", re.IGNORECASE)
_MOST_SPEAKERS_HEARD = 64


def speaker_of(timeline: Timeline) -> str | None:
    """The NAME of a tier ``NAME - phones``."""
    speaker, kind = _parts(timeline)
    return speaker if _PHONES.fullmatch(kind) else None


def word_tiers(chosen: Sequence[Timeline], timelines: Sequence[Timeline]) -> list[Timeline | None]:
    """For each chosen tier, the word tier of the same speaker and channel, if there is just one."""
    found: dict[tuple[str | None, str | None], Timeline | None] = {}
    for one in timelines:
        if _WORDS.fullmatch(_parts(one)[1]):
            owner = _parts(one)[0], one.tier.channel
            found[owner] = None if owner in found else one
    return [found.get((_parts(one)[0], one.tier.channel)) for one in chosen]


def chosen_tiers(
    matched: MatchedTiers, wanted: str | None, recording: Recording, channels: int, offset_s: float
) -> list[Timeline]:
    """The tier that is wanted or, by default, the phones: one tier, or one for each speaker."""
    timelines, names = matched.timelines, [one.tier.name for one in matched.timelines]
    if wanted is not None:
        chosen = [one for one in timelines if one.tier.name == wanted]
        if not chosen and wanted in map(str, range(1, len(names) + 1)):
            return [timelines[int(wanted) - 1]]
        if len(chosen) == 1:
            return chosen
        # "phones" also stands for every "NAME - phones".
        chosen = chosen or [t for t in timelines if speaker_of(t) and _parts(t)[1] == wanted]
    elif len(timelines) == 1:
        chosen = list(timelines)
    else:
        chosen = [one for one in timelines if _PHONES.fullmatch(_parts(one)[1])]
    speakers = [speaker_of(one) for one in chosen]
    for spell in (str, str.casefold):
        own = [s is not None and spell(s) == spell(recording.speaker or "") for s in speakers]
        if sum(own) == 1:
            return [chosen[own.index(True)]]
    if len(chosen) == 1 or len(set(speakers) - {None}) == len(chosen) > 0:
        is_placed = matched.names_channel and (len(chosen) == 1 or chosen[0].tier.channel)
        if channels > 1 and recording.channel and not is_placed:
            return _on_channel(chosen, offset_s, recording, channels)
        return chosen
    listed = ", ".join(f"{n} {name[:40]!r}" for n, name in enumerate(names[:30], 1))
    named = "that is plainly the phones" if wanted is None else f"named {wanted!r}"
    raise PolezeroError(
        f"{recording.annotation} has no single interval tier {named}. "
        f"Choose one by name or number with --tier: {listed}."
    )


def _parts(timeline: Timeline) -> tuple[str | None, str]:
    speaker, _, kind = timeline.tier.name.rpartition(" - ")
    return speaker.strip() or None, kind.strip()


def _on_channel(
    timelines: list[Timeline], offset_s: float, recording: Recording, channels: int
) -> list[Timeline]:
    """Those whose speech is on the recording's channel, by the audio or else by their names."""
    used = [one for one in timelines if one.labelled_starts]
    channel, verdicts = recording.channel or 1, list[bool | None]([None] * len(used))
    if not used:
        return timelines
    if len(used) <= _MOST_SPEAKERS_HEARD:
        verdicts = speaks_on(used, offset_s, recording.path, channels, channel)
    if verdicts == [None] and len(timelines) == 1 and not recording.shares_call:
        return timelines
    if None in verdicts and len(timelines) > 1:
        with suppress(PolezeroError):
            named = [parse_channel(speaker_of(one) or "") == channel for one in used]
            if all(v in (None, n) for v, n in zip(verdicts, named, strict=True)):
                verdicts = list(named)
    own = [one for one, verdict in zip(used, verdicts, strict=True) if verdict]
    if None in verdicts or not own:
        tier = used[verdicts.index(None) if None in verdicts else 0].tier.name[:40]
        place = f"channel {channel} of {recording.path}"
        fault = f"Nothing shows whether the tier {tier!r} of {recording.annotation} labels {place}."
        if None not in verdicts:
            fault = f"{recording.annotation} labels speech on another channel than {place}."
        raise PolezeroError(
            f"{fault} Give each channel its own speaker or annotation in a manifest, "
            f"or insist with --tier {tier!r}."
        )
    return own
