"""What to measure and how. Checked once here, and stored with every output."""

from __future__ import annotations

import logging
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

from polezero_fast.arguments import check_fields, checked
from polezero_fast.errors import PolezeroError

logger = logging.getLogger(__name__)

KINDS = ("polezero", "coefficients", "cepstrum", "bands", "mfcc", "formants", "nasality")
_FITTED_KINDS = frozenset({"polezero", "coefficients", "cepstrum"})
WINDOWS = ("hann", "hamming")
EFFORTS = ("low", "normal", "high")
ROOT_RULES = ("resonances", "plain")

MAX_ORDER = 32
_AUTO_CEILING_ORDER = 13  # a higher ceiling holds one more formant
MAX_SAMPLE_RATE = 384_000

_CHOICES = {"window": WINDOWS, "effort": EFFORTS, "roots": ROOT_RULES}
_RANGES: dict[str, tuple[float, float]] = {
    "window_s": (0.005, 0.1),
    "hop_s": (0.0005, 1.0),
    "ceiling_hz": (2000, 12_000),
    "poles": (2, MAX_ORDER),
    "zeros": (0, MAX_ORDER),
    "cepstra": (1, 63),
    "mfccs": (1, 63),
    "mel_filters": (2, 64),
}
# Just outside these, 6 to 10% of real vowels' formants, or 2% of known nasals' roots, are wrong.
_DETECTOR_RANGES = {"ceiling_hz": (3000, 9000), "window_s": (0.015, 0.1)}


@dataclass(frozen=True)
class Settings:
    """Analysis settings.

    Attributes:
        features: Kinds of column to measure, from ``KINDS``.
        window: Window shape, ``"hann"`` or ``"hamming"``.
        window_s: Frame length in seconds.
        hop_s: Time between frames in seconds.
        ceiling_hz: Top of the analysed band. Audio is resampled to twice this.
        poles: Order of the denominator. Two poles make one formant.
        zeros: Order of the numerator. Two zeros make one anti-formant.
        effort: How long the fit is refined: ``"low"``, ``"normal"`` or ``"high"``.
        roots: ``"resonances"`` reports the roots that belong to the vocal tract;
            ``"plain"`` reports every complex root, as the papers do.
        track: Use the neighbouring frames for steady tracks. With ``False``, each frame is fitted
            alone. By default it is on, except for plain roots.
        cepstra: Number of ``cepstrum`` columns.
        mfccs: Number of ``mfcc`` columns.
        mel_filters: Number of mel filters under the MFCCs.
        auto_ceiling: Choose a ceiling for each speaker, of ``ceiling_hz`` or more. Giving
            ``ceiling_hz="auto"`` to ``of``, or to a call, sets this. It also raises each order
            that is still the default to 13.

    Example:
        >>> Settings.of("paper2", ceiling_hz=5000).window
        'hamming'
    """

    features: tuple[str, ...] = ("polezero",)
    window: str = "hann"
    window_s: float = 0.04
    hop_s: float = 0.002
    ceiling_hz: int = 4000
    poles: int = 11
    zeros: int = 11
    effort: str = "normal"
    roots: str = "resonances"
    track: bool | None = None
    cepstra: int = 32
    mfccs: int = 13
    mel_filters: int = 20
    auto_ceiling: bool = False

    def __post_init__(self) -> None:
        check_fields(self)
        object.__setattr__(self, "features", _kinds(self.features))
        if self.track is None:
            object.__setattr__(self, "track", self.roots == "resonances")
        for name, choices in _CHOICES.items():
            check_choice(name, getattr(self, name), choices)
        for name, (low, high) in _RANGES.items():
            object.__setattr__(self, name, _number(name, getattr(self, name), low, high))
        if not self.detects and (self.auto_ceiling or "nasality" in self.features):
            wish = "An automatic ceiling" if self.auto_ceiling else "The features nasality"
            raise PolezeroError(
                f"{wish} can be had only with the features polezero and the default roots."
            )
        if self.mfccs >= self.mel_filters:
            raise PolezeroError(
                f"{self.mfccs} MFCCs need more than {self.mel_filters} mel filters. "
                "Lower mfccs or raise mel_filters."
            )

    @classmethod
    @checked
    def of(cls, preset: str | Settings | None = None, **changes: Any) -> Settings:
        """A preset (or the defaults) with some settings changed. ``None`` changes nothing."""
        changes = {name: value for name, value in changes.items() if value is not None}
        for name in changes:
            check_choice("a setting", name, tuple(cls.__dataclass_fields__))
        if preset is None and not changes:
            return PRESETS["default"]
        if preset is None:
            preset = _preset_for(changes)
        if not isinstance(preset, Settings):
            check_choice("preset", preset, tuple(PRESETS))
            preset = PRESETS[preset]
        if str(changes.get("ceiling_hz")).lower() == "auto":
            orders = [k for k in ("poles", "zeros") if getattr(preset, k) == getattr(cls, k)]
            automatic = {"ceiling_hz": 4000, "auto_ceiling": True}
            changes = dict.fromkeys(orders, _AUTO_CEILING_ORDER) | changes | automatic
        elif "ceiling_hz" in changes:
            changes.setdefault("auto_ceiling", False)
        if changes.get("roots", preset.roots) != preset.roots:
            changes.setdefault("track", None)
        return (replace(preset, **changes) if changes else preset)._measurable()

    def _measurable(self) -> Settings:
        """Stored settings need not pass this, since release 0.1.0 allowed more."""
        for name, (low, high) in _DETECTOR_RANGES.items() if self.detects else ():
            if not low <= getattr(self, name) <= high:
                raise PolezeroError(
                    f"At {name} {getattr(self, name):g}, resonances cannot be told from other "
                    f"roots. Give {low:g} to {high:g}, or take every root with roots plain."
                )
        return self

    def differences(self, wanted: Settings) -> list[str]:
        """Describe each setting that differs from ``wanted``, for messages."""
        pairs = zip(self.to_dict().items(), wanted.to_dict().values(), strict=True)
        return [f"{name} {mine}, not {theirs}" for (name, mine), theirs in pairs if mine != theirs]

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON. ``Settings(**values)`` is the inverse."""
        return vars(self) | {"features": list(self.features)}

    @property
    def detects(self) -> bool:
        """Whether the detector chooses the roots."""
        return "polezero" in self.features and self.roots == "resonances"

    @property
    def fits(self) -> bool:
        """Whether B / A is fitted at these settings' orders."""
        return not _FITTED_KINDS.isdisjoint(self.features)

    @property
    def steady(self) -> bool:
        """Whether neighbouring frames take part in the fit. Plain roots are tracked after it."""
        return self.fits and bool(self.track) and self.roots == "resonances"

    @property
    def analysis_rate(self) -> int:
        """The sample rate at which frames are analysed."""
        return 2 * self.ceiling_hz

    @property
    def window_samples(self) -> int:
        """Frame length at the analysis rate."""
        return round(self.window_s * self.analysis_rate)


def check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    """Refuse a value that is not one of the choices, and list them."""
    if value not in choices:
        raise PolezeroError(f"{name} cannot be {value!r}. Choose from: {', '.join(choices)}.")


def _preset_for(changes: dict[str, Any]) -> str:
    """MFCCs alone have the frames of paper 2. Beside other features they must share theirs."""
    kinds = Settings(features=changes["features"]).features if "features" in changes else ()
    if kinds == ("mfcc",):
        return "paper2-mfcc"
    if "mfcc" in kinds and not {"window", "window_s", "hop_s"} <= changes.keys():
        logger.warning(
            "Beside other features, MFCCs share their frames: by default a 40 ms Hann window every "
            "2 ms. So they differ from those of `mfcc` alone, which has a 30 ms Hamming window "
            "every 3 ms. Extract them apart, or confirm this with --preset default."
        )
    return "default"


def _kinds(features: str | tuple[str, ...] | list[str]) -> tuple[str, ...]:
    names = features.split(",") if isinstance(features, str) else features
    wanted = [name.strip().lower() for name in names] or [""]
    for name in wanted:
        check_choice("features", name, KINDS)
    if "nasality" in wanted:  # it is measured at the formants
        wanted.append("polezero")
    return tuple(kind for kind in KINDS if kind in wanted)


def _number(name: str, value: Any, low: float, high: float) -> float:
    whole = isinstance(low, Integral)
    in_range = isinstance(value, Real) and low <= float(value) <= high
    if not in_range or (whole and value != int(value)):
        kind = "a whole number" if whole else "a number of seconds"
        raise PolezeroError(f"{name} cannot be {value!r}. Give {kind} from {low} to {high}.")
    return int(value) if whole else float(value)


PRESETS = {
    "default": Settings(),
    "paper1": Settings(roots="plain"),
    "paper2": Settings(roots="plain", window="hamming", window_s=0.03, hop_s=0.003),
    "paper1-mfcc": Settings(features=("mfcc",), window="hamming", window_s=0.02, hop_s=0.01),
    "paper2-mfcc": Settings(features=("mfcc",), window="hamming", window_s=0.03, hop_s=0.003),
}
