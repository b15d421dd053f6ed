"""Whether a dataset, and each recording in it, can serve a system."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from polezero_fast.errors import PolezeroError
from polezero_fast.features.settings import Settings
from polezero_fast.store.dataset import Dataset, Measured
from polezero_fast.verification.systems import SETTINGS_BEHIND, WIDE_HZ, System

# A band that begins above this has lost the low harmonics, as on a telephone.
_TELEPHONE_EDGE_HZ = 230
# A voice alone moves the lower edge by this much.
_EDGE_SLACK_HZ = 90


def adopted(system: System, dataset: Dataset) -> System:
    """The system with the dataset's settings, if the dataset has its columns."""
    if not set(system.columns) <= set(dataset.columns):
        return system
    own, stored = system.settings, dataset.settings
    hop_s = own.hop_s if _is_multiple(own.hop_s, stored.hop_s) else stored.hop_s
    return replace(
        system, settings=replace(stored, features=own.features, roots=own.roots, hop_s=hop_s)
    )


def differences(system: System, dataset: Dataset) -> list[str]:
    """The settings, in words, that keep a dataset's rows from being the system's frames."""
    (kind,), stored, wanted = system.settings.features, dataset.settings, system.settings
    names = list(SETTINGS_BEHIND[kind])
    names += ["hop_s"] * (not _is_multiple(wanted.hop_s, stored.hop_s))
    names += ["features"] * (kind not in stored.features)
    return stored.differences(replace(stored, **{name: getattr(wanted, name) for name in names}))


def check_settings(system: System, dataset: Dataset) -> None:
    """Refuse a dataset made with other settings.

    One of pole-zero features at the default settings passes for any pole-zero system: what it
    lacks is measured from its recordings.
    """
    stored, found = dataset.settings, differences(system, dataset)
    is_default = "polezero" in stored.features and stored == Settings(features=stored.features)
    if found and not (is_default and set(system.settings.features) <= {"polezero", "bands"}):
        raise PolezeroError(
            f"The features in {dataset.folder} were made with other settings than the model's: "
            f"{'; '.join(found)}. Give the audio, or extract it again to match."
        )


def lacks_band(measured: Measured, system: System) -> bool:
    """Whether a recording's speech stops well short of the band that the system models."""
    # Wideband speech often fades above 6 kHz; upsampled telephone speech is gone by 5 kHz.
    needed_hz = min(0.8 * system.top_hz, 0.65 * WIDE_HZ, 0.8 * (system.filled_hz or WIDE_HZ))
    too_slow = measured.sample_rate < 2 * system.top_hz
    return too_slow or (measured.band_hz is not None and measured.band_hz[1] < needed_hz)


def unlike_lower_edge(low_hz: float, reference_hz: Sequence[float]) -> str | None:
    """Why a band that begins here is unlike those that begin in the reference's range, if it is."""
    lowest, highest = reference_hz
    if lowest - _EDGE_SLACK_HZ <= low_hz <= max(highest, _TELEPHONE_EDGE_HZ):
        return None
    return (
        f"Its bandwidth is unlike the model's: it begins at {low_hz:g} Hz, and the reference "
        f"speakers' at {lowest:g} to {highest:g} Hz. Train a model on audio like it."
    )


def unusable(dataset: Dataset, system: System) -> dict[str, str]:
    """The reason for each recording that the system must leave out."""
    kinds = ["failed", "several_speakers"] + ["no_labels"] * (not system.all_speech)
    reasons = {p.recording: p.reason for p in dataset.problems() if p.kind in kinds}
    for name, measured in dataset.recordings.items():
        path, top_hz = measured.recording.path, (measured.band_hz or [0, 0])[1]
        if measured.recording.annotation is None and not system.all_speech:
            reasons[name] = f"{path} has no annotation. Make one with `polezero align`."
        elif lacks_band(measured, system):
            reasons[name] = (
                f"{path} holds speech only up to {top_hz:g} Hz, and the model's bandwidth is "
                f"{system.top_hz} Hz. Train a model on audio like it"
                + (", or with --narrowband." if system.top_hz == WIDE_HZ else ".")
            )
    return reasons


def _is_multiple(longer_s: float, shorter_s: float) -> bool:
    return abs(longer_s / shorter_s - max(1, round(longer_s / shorter_s))) < 1e-9
