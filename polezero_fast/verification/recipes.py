"""The table of speaker systems. Each row has front ends, a speech selector and back ends.

To add a system, write its front end in a file under ``features/``, and add a row here. The sizes of
our own systems were chosen on the errors of LibriSpeech's dev-clean speakers.
"""

from __future__ import annotations

from typing import Any

from polezero_fast.backends.base import Backend
from polezero_fast.backends.gmm_ubm import GmmUbm
from polezero_fast.backends.linear import Linear
from polezero_fast.backends.supervector import Supervector
from polezero_fast.features.cepstra.bands import BandCepstra
from polezero_fast.features.cepstra.warped import WarpedCepstra
from polezero_fast.features.columns import numbered_names, resonance_names
from polezero_fast.features.front_end import FrontEnd
from polezero_fast.features.kinds import front_ends_for
from polezero_fast.features.quality.activity import HOP_S, WINDOW_S, Band
from polezero_fast.features.resonances.front_ends import MurmurRoots
from polezero_fast.features.settings import PRESETS, Settings, check_choice
from polezero_fast.pipeline.selection.base import Selector
from polezero_fast.pipeline.selection.detected import DetectedSpeech, UsableTokens
from polezero_fast.pipeline.selection.every_frame import LoudFrames
from polezero_fast.pipeline.selection.labelled import LabelledTokens, MeanNormalisedTokens
from polezero_fast.verification.systems import Stream, System

# These end where the resampler's roll-off begins.
WIDE, NARROW = Band(60, 7360), Band(60, 3680)
TELEPHONE = Band(300, 3400)

# With labels, a system for all speech gives way to one for single phones: the first of these if the
# audio fills a standard band, and otherwise the second, which can keep to any band.
FOR_PHONES = {
    "polezero": ("polezero-phones", "polezero-phones-warped"),
    "mfcc-tuned": ("mfcc-tuned-phones", "mfcc-tuned-phones-warped"),
}
_CHANNEL_NEPERS = 0.1


def recipes(band: Band, paper: str = "paper1") -> dict[str, System]:
    """Every system by name, for audio that fills a band. ``polezero-six`` follows the ``paper``."""
    wide = band.high_hz > 4000
    ceiling_hz = 8000 if wide else 4000

    # Steady sounds suit the envelope through the harmonics, and transitions a short window.
    if wide:
        envelope = WarpedCepstra(band, WINDOW_S, True, 2000, points=80, order=18, cepstra=50)
        bank = WarpedCepstra(band, 0.025, False, 1500, points=64, order=16, cepstra=50, deltas=15)
        mel = WarpedCepstra(band, 0.025, False, 1000, points=64, order=0, cepstra=50, deltas=15)
        bands = [BandCepstra("narrow"), BandCepstra("wide")]
        order, roots, mfccs, sounds = 20, 8, 40, 128
    else:
        envelope = WarpedCepstra(band, WINDOW_S, True, 3000, points=48, order=12, cepstra=30)
        bank = WarpedCepstra(band, 0.025, False, 3000, points=32, order=10, cepstra=22, deltas=11)
        mel = WarpedCepstra(band, 0.025, False, 3000, points=22, order=0, cepstra=19, deltas=11)
        bands = [BandCepstra("narrow")]
        order, roots, mfccs, sounds = 11, 4, 24, 64

    activity = Settings(ceiling_hz=ceiling_hz, window_s=WINDOW_S, hop_s=HOP_S)
    plain = Settings(roots="plain", ceiling_hz=ceiling_hz, poles=order, zeros=order, hop_s=0.004)
    many_mfccs = Settings.of(
        "paper2-mfcc", ceiling_hz=ceiling_hz, mfccs=mfccs, mel_filters=3 * mfccs // 2
    )
    tokens, thirteen = LabelledTokens(), numbered_names("mfcc", 1, 13)
    six = resonance_names("pole", 3)[::2] + resonance_names("zero", 3)[::2]
    small, large = GmmUbm(8, "full"), GmmUbm(1024, "diag", top=10)

    table = (
        System(
            "polezero",
            activity,
            (envelope, bank),
            DetectedSpeech(band),
            _all_speech(envelope, bank, sounds),
            nasal_streams=_one_phone(envelope.cepstrum_names[1:], "cepstra")[1:],
        ),
        System(
            "mfcc-tuned",
            activity,
            (mel,),
            DetectedSpeech(band),
            _all_speech(mel, mel, sounds),
            nasal_streams=_one_phone(mel.cepstrum_names[1:], "cepstra")[1:],
        ),
        _of_kinds(
            "polezero-phones",
            Settings(features=("bands",), hop_s=0.004),
            tokens,
            *(
                s
                for fit in bands
                for s in _one_phone(fit.names, f"{fit.width}-band cepstra", relevance=4)
            ),
        ),
        System(
            "polezero-phones-warped",
            activity,
            (envelope,),
            UsableTokens(envelope.window_s),
            _one_phone(envelope.cepstrum_names[1:], "cepstra"),
        ),
        # Taking the channel out, by any amount, did not lower these features' errors.
        _of_kinds(
            "mfcc-tuned-phones",
            many_mfccs,
            tokens,
            *_one_phone(numbered_names("mfcc", 1, mfccs), "MFCCs", relevance=4, channel_nepers=0),
        ),
        System(
            "mfcc-tuned-phones-warped",
            activity,
            (mel,),
            UsableTokens(mel.window_s),
            _one_phone(mel.cepstrum_names[1:], "cepstra"),
        ),
        _of_kinds(
            "polezero-roots",
            plain,
            tokens,
            Stream(
                resonance_names("pole", roots) + resonance_names("zero", roots),
                Linear(32, "diag", 4),
            ),
        ),
        System(
            "polezero-tokens",
            Settings(hop_s=0.01),
            (MurmurRoots(),),
            tokens,
            (Stream(MurmurRoots.names, Linear(2, "full", 4), "the murmur's poles and zeros"),),
        ),
        _of_kinds("polezero-six", PRESETS[paper], tokens, Stream(six, small)),
        _of_kinds(
            "formants",
            Settings(features=("formants",)),
            tokens,
            Stream(resonance_names("formant", 3), small),
        ),
        _of_kinds("mfcc", PRESETS["paper2-mfcc"], tokens, Stream(thirteen, small)),
        _of_kinds(
            "mfcc-paper1", PRESETS["paper1-mfcc"], MeanNormalisedTokens(), Stream(thirteen, large)
        ),
        _of_kinds(
            "generic",
            Settings.of("paper1-mfcc", ceiling_hz=ceiling_hz),
            LoudFrames(),
            Stream(thirteen, large),
        ),
    )
    return {system.name: system for system in table}


def check_system(name: str) -> None:
    """Refuse a name that the table lacks."""
    check_choice("system", name, tuple(recipes(WIDE)))


def named_system(name: str, band: Band, labelled: bool, paper: str = "paper1") -> System:
    """The row of this name or, with labels, the one that takes its place in ``FOR_PHONES``."""
    if labelled and name in FOR_PHONES:
        name = FOR_PHONES[name][band not in (WIDE, NARROW)]
    return recipes(band, paper)[name]


def stored_system(values: dict[str, Any]) -> System:
    """The inverse of ``System.to_dict``. It is here because this file imports every component."""
    streams, nasal_streams = (
        tuple(
            Stream(tuple(s["columns"]), Backend.from_dict(s["backend"]), s["name"])
            for s in values[name]
        )
        for name in ("streams", "nasal_streams")
    )
    front_ends = tuple(map(FrontEnd.from_dict, values["front_ends"]))
    settings, selector = Settings(**values["settings"]), Selector.from_dict(values["selector"])
    return System(
        values["name"], settings, front_ends, selector, streams, nasal_streams, values["filled_hz"]
    )


def _of_kinds(name: str, settings: Settings, selector: Selector, *streams: Stream) -> System:
    """A system whose front ends are those of ``extract`` with these settings."""
    return System(name, settings, front_ends_for(settings), selector, streams)


def _all_speech(steady: WarpedCepstra, moving: WarpedCepstra, sounds: int) -> tuple[Stream, ...]:
    """Frames are sorted into sounds by their first cepstra and, for transitions, their slopes."""

    def stream(name: str, cepstra: tuple[str, ...], slopes: tuple[str, ...], size: int) -> Stream:
        alignment = cepstra[: moving.deltas] + slopes
        return Stream(
            alignment + cepstra[1:], Supervector(size, "diag", 2, aligned=len(alignment)), name
        )

    return (
        stream("steady sounds", steady.cepstrum_names, (), sounds),
        stream("transitions", moving.cepstrum_names, moving.delta_names, 64),
    )


def _one_phone(
    cepstra: tuple[str, ...],
    name: str,
    relevance: float = 2,
    channel_nepers: float = _CHANNEL_NEPERS,
) -> tuple[Stream, ...]:
    """Full and diagonal mixtures err differently, so the mean of their scores errs less."""
    return tuple(
        Stream(
            cepstra, Linear(components, covariance, relevance, channel_nepers=channel_nepers), name
        )
        for components, covariance in ((8, "full"), (16, "diag"))
    )
