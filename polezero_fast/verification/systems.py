"""Speaker systems: which features, and which back end."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

from polezero_fast.features.columns import band_names, resonance_names
from polezero_fast.features.settings import BANDS, PRESETS, Settings, check_choice
from polezero_fast.verification.names import SYSTEMS

WIDE_HZ = BANDS["wide"]["ceiling_hz"]
# A channel is expected to move the nth cepstral coefficient by this over the root of n.
_CHANNEL_NEPERS = 0.1
# What each kind of feature depends on, besides the hop.
SETTINGS_BEHIND = {
    "polezero": ("window", "window_s", "ceiling_hz", "poles", "zeros", "effort", "roots", "track"),
    "bands": ("window", "window_s", "effort"),
    "mfcc": ("window", "window_s", "ceiling_hz", "mfccs", "mel_filters"),
    "formants": ("window", "window_s", "ceiling_hz"),
}


class View(NamedTuple):
    """Columns that one UBM models. Bandwidths are modelled as logarithms."""

    columns: tuple[str, ...]
    components: int
    covariance: str
    channel: tuple[float, ...] = ()  # how far a change of channel is expected to shift each column


@dataclass(frozen=True)
class System:
    """Features and a back end.

    Attributes:
        views: Their scores are averaged.
        relevance, map_iterations: Of MAP adaptation.
        top: Score only this many of each frame's components.
        normalised: Score each side against the other from their sums, and normalise by the most
            alike reference speakers. Otherwise, score the test's frames as the papers do.
        remove_mean: Subtract each recording's mean from its frames.
        all_speech: Use all detected speech, not labelled segments.
        filled_hz: How high the reference recordings' speech typically reaches.
    """

    name: str
    settings: Settings
    views: tuple[View, ...]
    relevance: float = 16
    map_iterations: int = 1
    top: int | None = None
    normalised: bool = False
    remove_mean: bool = False
    all_speech: bool = False
    filled_hz: float | None = None

    @property
    def columns(self) -> list[str]:
        """Those of all views."""
        return list(dict.fromkeys(name for view in self.views for name in view.columns))

    @property
    def top_hz(self) -> int:
        """The highest frequency that the features describe."""
        if "bands" not in self.settings.features:
            return self.settings.ceiling_hz
        return BANDS["wide" if band_names("wide")[0] in self.columns else "narrow"]["ceiling_hz"]

    def changed(self, components: int | None = None, **changes: Any) -> System:
        """With some fields replaced, and this many components in the first view.

        The other views keep their proportion to it. ``None`` changes nothing.
        """
        share = 1 if components is None else components / self.views[0].components
        views = tuple(v._replace(components=round(v.components * share)) for v in self.views)
        return replace(self, views=views, **{k: v for k, v in changes.items() if v is not None})

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        views = [view._asdict() for view in self.views]
        return asdict(self) | {"settings": self.settings.to_dict(), "views": views}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> System:
        """The inverse of ``to_dict``."""
        views = tuple(
            View(**v | {k: tuple(v[k]) for k in ("columns", "channel")}) for v in values["views"]
        )
        return replace(cls(**values), settings=Settings(**values["settings"]), views=views)

    def description(self) -> str:
        """All that its scores depend on, in a line."""
        (kind,) = self.settings.features
        parts = [
            f"{view.components} {view.covariance} components on "
            + (", ".join(names) if len(names := view.columns) < 7 else f"{names[0]} to {names[-1]}")
            + " with the channel taken out" * bool(view.channel)
            for view in self.views
        ]
        values = {name: getattr(self.settings, name) for name in ("hop_s", *SETTINGS_BEHIND[kind])}
        values |= {k: v for k, v in vars(self).items() if k not in ("name", "settings", "views")}
        if kind == "bands":
            values |= {
                band: fit for band, fit in BANDS.items() if band_names(band)[0] in self.columns
            }
        return "; ".join([*parts, ", ".join(f"{name}={value}" for name, value in values.items())])


def named_system(name: str, wide: bool, paper: str = "paper1") -> System:
    """One of ``SYSTEMS``, for audio that does or does not reach ``WIDE_HZ``."""
    check_choice("system", name, SYSTEMS)
    ceiling_hz = WIDE_HZ if wide else 4000
    match name:
        case "polezero":
            views = [v for band in ["narrow", "wide"][: 1 + wide] for v in _pair(band_names(band))]
            return _tuned(name, Settings(features=("bands",)), views)
        case "polezero-roots":
            order, count = (20, 8) if wide else (11, 4)
            settings = Settings(roots="plain", ceiling_hz=ceiling_hz, poles=order, zeros=order)
            columns = resonance_names("pole", count) + resonance_names("zero", count)
            return _tuned(name, settings, [View(tuple(columns), 32, "diag")])
        case "mfcc-tuned":
            count = 40 if wide else 24
            settings = Settings.of(
                features="mfcc", ceiling_hz=ceiling_hz, mfccs=count, mel_filters=3 * count // 2
            )
            # Taking the channel out, by any amount, did not lower these features' errors.
            views = [view._replace(channel=()) for view in _pair(_mfcc_names(count))]
            return _tuned(name, settings, views, hop_s=settings.hop_s)
        case "polezero-six":
            six = (*resonance_names("pole", 3)[::2], *resonance_names("zero", 3)[::2])
            return System(name, PRESETS[paper], (View(six, 8, "full"),))
        case "formants":
            view = View(tuple(resonance_names("formant", 3)), 8, "full")
            return System(name, Settings(features=("formants",)), (view,))
        case "mfcc":
            return System(name, PRESETS["paper2-mfcc"], (View(_mfcc_names(13), 8, "full"),))
    generic = name == "generic"
    settings = Settings.of("paper1-mfcc", ceiling_hz=ceiling_hz if generic else None)
    view = View(_mfcc_names(13), 1024, "diag")
    return System(name, settings, (view,), top=10, remove_mean=not generic, all_speech=generic)


def _tuned(name: str, settings: Settings, views: list[View], hop_s: float = 0.004) -> System:
    return System(name, replace(settings, hop_s=hop_s), tuple(views), relevance=4, normalised=True)


def _pair(columns: Sequence[str]) -> list[View]:
    """Views of a cepstrum. Full and diagonal mixtures err differently, so their mean errs less."""
    spreads = tuple(round(_CHANNEL_NEPERS / n**0.5, 5) for n in range(1, len(columns) + 1))
    return [View(tuple(columns), 8, "full", spreads), View(tuple(columns), 16, "diag", spreads)]


def _mfcc_names(count: int) -> tuple[str, ...]:
    return tuple(f"mfcc{n}" for n in range(1, count + 1))
