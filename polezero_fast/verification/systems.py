"""Speaker systems: which features, and which back end."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from math import ceil
from typing import Any, NamedTuple

from polezero_fast.errors import PolezeroError
from polezero_fast.features.cepstra.warped import Warping
from polezero_fast.features.columns import band_names, resonance_names
from polezero_fast.features.quality.activity import HOP_S, WINDOW_S, Band
from polezero_fast.features.settings import BANDS, PRESETS, Settings, check_choice
from polezero_fast.verification.names import SYSTEMS

# The label of all detected speech, where others are those of an annotation.
SPEECH = "speech"
# These end where the resampler's roll-off begins.
WIDE, NARROW = Band(60, 7360), Band(60, 3680)
TELEPHONE = Band(300, 3400)
# What each kind of feature depends on, besides the hop.
SETTINGS_BEHIND = {
    "polezero": ("window", "window_s", "ceiling_hz", "poles", "zeros", "effort", "roots", "track"),
    "bands": ("window", "window_s", "effort"),
    "mfcc": ("window", "window_s", "ceiling_hz", "mfccs", "mel_filters"),
    "formants": ("window", "window_s", "ceiling_hz"),
}
# A channel is expected to move the nth cepstral coefficient by this over the root of n.
_CHANNEL_NEPERS = 0.1
ALL_SPEECH_SYSTEMS = ("polezero", "mfcc-tuned")
# A token's own estimates, which stand for each of its frames.
TOKEN_COLUMNS = (*resonance_names("token_pole", 5), *resonance_names("token_zero", 4))


class Stream(NamedTuple):
    """Columns that one UBM models. Bandwidths are modelled as logarithms.

    Attributes:
        backend: ``"gmm-ubm"``, as in the papers, or one of ours: ``"linear"`` for the few frames
            of one phone, and ``"supervector"`` for all speech.
        channel: For the linear back end, how far a channel is expected to shift each column.
        alignment: For the supervector back end, the columns that sort frames into sounds.
        name: What it describes, for a report.
    """

    columns: tuple[str, ...]
    components: int
    covariance: str
    backend: str = "gmm-ubm"
    channel: tuple[float, ...] = ()
    alignment: tuple[str, ...] = ()
    name: str = ""

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Stream:
        """The inverse of ``_asdict``, after JSON has turned its tuples into lists."""
        lists: dict[str, Any] = {k: tuple(v) for k, v in values.items() if isinstance(v, list)}
        return cls(**values | lists)


@dataclass(frozen=True)
class System:
    """Features and a back end.

    Attributes:
        streams: Their scores are averaged, for each label.
        relevance, map_iterations: Of MAP adaptation.
        top: Score only this many of each frame's components.
        remove_mean: Subtract each recording's mean from its frames.
        all_speech: Use all detected speech, not labelled segments.
        nasal_streams: Beside all speech, for each nasal that the annotations label.
        warpings: If there are any, the features are their ``warped_cepstra``, and not columns
            that a dataset could hold.
        filled_hz: How high the reference recordings' speech typically reaches.
    """

    name: str
    settings: Settings
    streams: tuple[Stream, ...]
    relevance: float = 16
    map_iterations: int = 1
    top: int | None = None
    remove_mean: bool = False
    all_speech: bool = False
    nasal_streams: tuple[Stream, ...] = ()
    warpings: tuple[Warping, ...] = ()
    filled_hz: float | None = None

    @property
    def columns(self) -> list[str]:
        """The columns that its frames have."""
        if self.warpings:
            return [name for warping in self.warpings for name in warping.columns]
        return list(dict.fromkeys(name for stream in self.streams for name in stream.columns))

    @property
    def dataset_columns(self) -> list[str]:
        """The columns that it reads from ``extract``'s: its own, then a level to find speech by."""
        return [*self.columns, "level_db"] if self.all_speech else self.columns

    @property
    def needs_audio(self) -> bool:
        """Whether its features are other than the columns of a dataset's frames."""
        return bool(self.warpings) or self.streams[0].columns == TOKEN_COLUMNS

    @property
    def top_hz(self) -> int:
        """Half the lowest sample rate that it can use."""
        if "bands" not in self.settings.features:
            return self.settings.ceiling_hz
        return BANDS["wide" if band_names("wide")[0] in self.columns else "narrow"]["ceiling_hz"]

    @property
    def band(self) -> Band:
        """The frequencies that its features describe."""
        return self.warpings[0].band if self.warpings else Band(0, self.top_hz)

    @property
    def robust(self) -> bool:
        """Whether it learns from degraded copies and from each side's condition, as ours do."""
        return self.streams[0].backend != "gmm-ubm"

    @property
    def shortest_s(self) -> float:
        """The least speech that a side is validated with: a short phrase, or about two phones."""
        return 1.2 if self.all_speech else 0.12

    def streams_of(self, label: str) -> tuple[Stream, ...]:
        """The streams that model one label."""
        return self.nasal_streams if self.all_speech and label != SPEECH else self.streams

    def changed(
        self,
        components: int | None = None,
        relevance: float | None = None,
        map_iterations: int | None = None,
    ) -> System:
        """The system with this many components in its first stream, and the others in proportion.

        ``None`` changes nothing.
        """
        if relevance is not None and not 0 < relevance < float("inf"):
            raise PolezeroError(f"relevance cannot be {relevance}. Give a number above 0.")
        share = 1 if components is None else components / self.streams[0].components
        streams = tuple(s._replace(components=ceil(s.components * share)) for s in self.streams)
        return replace(
            self,
            streams=streams,
            relevance=self.relevance if relevance is None else relevance,
            map_iterations=self.map_iterations if map_iterations is None else map_iterations,
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        return asdict(self) | {
            "settings": self.settings.to_dict(),
            "streams": [stream._asdict() for stream in self.streams],
            "nasal_streams": [stream._asdict() for stream in self.nasal_streams],
            "warpings": [warping._asdict() for warping in self.warpings],
        }

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> System:
        """The inverse of ``to_dict``."""
        fields: dict[str, Any] = values | {"settings": Settings(**values["settings"])}
        for name in ("streams", "nasal_streams"):
            fields[name] = tuple(map(Stream.from_dict, values.get(name, ())))
        fields["warpings"] = tuple(
            Warping(**one | {"band": Band(*one["band"])}) for one in values.get("warpings", ())
        )
        return cls(**fields)


def named_system(name: str, band: Band, labelled: bool = True, paper: str = "paper1") -> System:
    """One of ``SYSTEMS``, for audio that fills a band. Only ours can use all speech, or a part.

    The sizes of ours were chosen on the errors of LibriSpeech's dev-clean speakers.
    """
    check_choice("system", name, SYSTEMS)
    wide = band.high_hz > 4000
    ceiling_hz = 8000 if wide else 4000
    if name in ALL_SPEECH_SYSTEMS and not (labelled and band in (WIDE, NARROW)):
        return _warped(name, band, labelled)
    match name:
        case "polezero":  # on columns that a dataset can hold
            bands = ["narrow", "wide"] if wide else ["narrow"]
            streams = [s for one in bands for s in _pair(band_names(one), f"{one}-band cepstra")]
            settings = Settings(features=("bands",), hop_s=0.004)
            return System(name, settings, tuple(streams), relevance=4)
        case "polezero-roots":
            order, count = (20, 8) if wide else (11, 4)
            settings = Settings(
                roots="plain", ceiling_hz=ceiling_hz, poles=order, zeros=order, hop_s=0.004
            )
            columns = (*resonance_names("pole", count), *resonance_names("zero", count))
            return System(name, settings, (Stream(columns, 32, "diag", "linear"),), relevance=4)
        case "polezero-tokens":
            stream = Stream(TOKEN_COLUMNS, 2, "full", "linear", name="the murmur's poles and zeros")
            return System(name, Settings(hop_s=0.01), (stream,), relevance=4)
        case "mfcc-tuned":
            count = 40 if wide else 24
            settings = Settings.of(
                features="mfcc", ceiling_hz=ceiling_hz, mfccs=count, mel_filters=3 * count // 2
            )
            # Taking the channel out, by any amount, did not lower these features' errors.
            streams = [s._replace(channel=()) for s in _pair(_mfcc_names(count), "MFCCs")]
            return System(name, settings, tuple(streams), relevance=4)
        case "polezero-six":
            six = (*resonance_names("pole", 3)[::2], *resonance_names("zero", 3)[::2])
            return System(name, PRESETS[paper], (Stream(six, 8, "full"),))
        case "formants":
            stream = Stream(tuple(resonance_names("formant", 3)), 8, "full")
            return System(name, Settings(features=("formants",)), (stream,))
        case "mfcc":
            return System(name, PRESETS["paper2-mfcc"], (Stream(_mfcc_names(13), 8, "full"),))
    generic = name == "generic"
    settings = Settings.of("paper1-mfcc", ceiling_hz=ceiling_hz if generic else None)
    stream = Stream(_mfcc_names(13), 1024, "diag")
    return System(name, settings, (stream,), top=10, remove_mean=not generic, all_speech=generic)


def _warped(name: str, band: Band, labelled: bool) -> System:
    """Steady sounds suit the envelope through the harmonics, and transitions a short window."""
    wide = band.high_hz > 4000
    if wide:
        envelope = Warping(band, WINDOW_S, True, 2000, 80, 18, 50)
        bank = Warping(band, 0.025, False, 1500, 64, 16, 50, 15)
        mfccs = Warping(band, 0.025, False, 1000, 64, 0, 50, 15)
    else:
        envelope = Warping(band, WINDOW_S, True, 3000, 48, 12, 30)
        bank = Warping(band, 0.025, False, 3000, 32, 10, 22, 11)
        mfccs = Warping(band, 0.025, False, 3000, 22, 0, 19, 11)
    steady, moving = (envelope, bank) if name == "polezero" else (mfccs, mfccs)
    settings = Settings(ceiling_hz=8000 if wide else 4000, window_s=steady.window_s, hop_s=HOP_S)
    pair = _pair(steady.columns[1 : steady.cepstra + 1], "cepstra")
    if labelled:
        return System(name, settings, pair, relevance=2, warpings=(steady,))

    def stream(warping: Warping, components: int, deltas: int, purpose: str) -> Stream:
        names, stop = tuple(warping.columns), warping.cepstra + 1
        alignment = names[: moving.deltas] + names[stop : stop + deltas]
        return Stream(names[1:stop], components, "diag", "supervector", (), alignment, purpose)

    streams = (
        stream(steady, 128 if wide else 64, 0, "steady sounds"),
        stream(moving, 64, moving.deltas, "transitions"),
    )
    return System(
        name,
        settings,
        streams,
        relevance=2,
        all_speech=True,
        nasal_streams=pair[1:],
        warpings=tuple(dict.fromkeys((steady, moving))),
    )


def _pair(cepstra: Sequence[str], name: str) -> tuple[Stream, ...]:
    """Streams of one phone. Full and diagonal mixtures err differently, so their mean errs less."""
    spreads = tuple(round(_CHANNEL_NEPERS / n**0.5, 5) for n in range(1, len(cepstra) + 1))
    return tuple(
        Stream(tuple(cepstra), components, covariance, "linear", spreads, name=name)
        for components, covariance in ((8, "full"), (16, "diag"))
    )


def _mfcc_names(count: int) -> tuple[str, ...]:
    return tuple(f"mfcc{n}" for n in range(1, count + 1))
