"""The clock that an annotation counts on, and whether its times fit the audio."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from math import inf
from pathlib import Path

from polezero_fast.annotations.timeline import Timeline
from polezero_fast.audio.mp3_delay import decoder_offset_s
from polezero_fast.audio.reader import AudioInfo
from polezero_fast.corpus.matching import MatchedTiers
from polezero_fast.corpus.recording import Recording
from polezero_fast.errors import PolezeroError

# Labels may pass the end of the audio by this time and this share of it. Set by judgement, above
# any codec's padding and below the 9% between 44.1 and 48 kHz.
_SLACK_S, _SLACK_SHARE = 0.3, 0.02
# Aligners round the end of an utterance up, to a frame or so.
_OVERHANG_S = 0.05
# These span their audio, pauses and all.
_GRIDS = (".textgrid", ".json")
# Aligners write these, under an utterance's name and from its start.
_ALIGNED = (".ctm", ".mlf", ".lab", ".rec")


def clock_offset_s(matched: MatchedTiers, recording: Recording, info: AudioInfo | None) -> float:
    """What to add to an annotation's times to get the audio file's."""
    used = [one for one in matched.timelines if one.labelled_starts]
    suffix = Path(str(recording.annotation)).suffix.lower()
    if not used:
        return 0.0
    duration_s = info.duration_s if info else inf
    if recording.start_s and _counts_from_utterance(matched, used, recording, suffix, duration_s):
        return recording.start_s
    if info and suffix in _GRIDS:
        end_s = max(one.extent[1] for one in used)
        return decoder_offset_s(end_s, str(recording.annotation), recording.path, info)
    return 0.0


def check_fit(
    timelines: Sequence[Timeline], offset_s: float, recording: Recording, info: AudioInfo
) -> None:
    """Refuse labels that run far past the end of the audio, or a TIMIT file that ends far short."""
    end_s = max(one.labelled_extent[1] for one in timelines) + offset_s
    slack_s = _SLACK_S + _SLACK_SHARE * info.duration_s
    starts = [one.labelled_starts for one in timelines]
    past = sum(len(own) - bisect_right(own, info.duration_s - offset_s) for own in starts)
    # A last label that overhangs is a slip. So is one stray label, which is reported as frameless.
    is_slip = (past == 1 and sum(map(len, starts)) > 2) if past else end_s < 2 * info.duration_s
    is_too_long = end_s > info.duration_s + slack_s and not is_slip
    intervals = timelines[0].tier.intervals
    # TIMIT closes each file with h#, so there a shortfall shows a change of sample rate.
    is_closed = len(intervals) > 1 and intervals[-1].label == "h#"
    is_whole = is_closed and not recording.start_s and recording.end_s is None
    if is_too_long or (is_whole and end_s < 0.8 * info.duration_s - slack_s):
        raise PolezeroError(
            f"{recording.annotation} has labels up to {end_s:g} s, and {recording.path} lasts "
            f"{info.duration_s:g} s. It is for other audio, or counts in another unit or at "
            "another sample rate. Give the annotation of this audio."
        )


def _counts_from_utterance(
    matched: MatchedTiers,
    used: Sequence[Timeline],
    recording: Recording,
    suffix: str,
    duration_s: float,
) -> bool:
    """By Kaldi's convention, or by where the times lie. If both clocks fit, it is refused."""
    if matched.names_file and not (
        matched.names_utterance and recording.kaldi_id and suffix == ".ctm"
    ):
        return False
    start_s, end_s = recording.start_s, min(recording.end_s or inf, duration_s)
    last_s = max(one.extent[1] for one in used)
    if suffix in _GRIDS and abs(last_s - duration_s) < min(start_s / 2, _OVERHANG_S):
        return False
    fits_utterance = last_s <= end_s - start_s + _OVERHANG_S
    fills_it = fits_utterance and last_s > end_s - start_s - _OVERHANG_S
    if not matched.names_utterance:
        return fills_it and suffix in _GRIDS
    fits_file = all(
        start_s - _OVERHANG_S <= first_s and stop_s <= end_s + _OVERHANG_S
        for first_s, stop_s in (one.labelled_extent for one in used)
    )
    is_kaldi = bool(recording.kaldi_id) and not matched.names_file
    if fits_utterance:
        if (is_kaldi and suffix in _ALIGNED) or (fills_it and suffix in _GRIDS):
            return True
        if (is_kaldi or fills_it) and not fits_file:
            return True
        if fits_file and suffix not in _ALIGNED:
            return False
    elif fits_file or not is_kaldi:
        return False
    raise PolezeroError(
        f"{recording.annotation}: it is not clear whether the times of {recording.name} count from "
        f"the start of its file, or from its own start at {start_s:g} s"
        f"{'' if fits_utterance else ', since they fit neither'}. "
        "Give them under the name of the audio file, counted from the start of that."
    )
