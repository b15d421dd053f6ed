"""A dataset's rows in place of audio that has moved, and whether they suit a system."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np

from polezero_fast.errors import PolezeroError
from polezero_fast.features.arrow import as_numpy
from polezero_fast.features.quality.chunks import Findings
from polezero_fast.features.settings import Settings
from polezero_fast.store.dataset import Dataset, Measured, new_place, run_starts
from polezero_fast.verification.speech.tokens import Run
from polezero_fast.verification.systems import SETTINGS_BEHIND, System


def adopted(system: System, dataset: Dataset) -> System:
    """The system with the dataset's settings, if the dataset has its columns."""
    if dataset.settings.auto_ceiling or not set(system.columns) <= set(dataset.columns):
        return system
    own, stored = system.settings, dataset.settings
    hop_s = own.hop_s if _is_multiple(own.hop_s, stored.hop_s) else stored.hop_s
    # Only plain roots that were tracked on purpose are tracked here.
    track = stored.track if stored.roots == own.roots else own.track
    settings = replace(stored, features=own.features, roots=own.roots, hop_s=hop_s, track=track)
    return replace(system, settings=settings)


def check_settings(system: System, dataset: Dataset) -> None:
    """Refuse a dataset that was deliberately made otherwise than a model's features.

    One of pole-zero features at the default settings passes for any pole-zero system, and any
    dataset for a system that always measures the audio itself.
    """
    stored, found = dataset.settings, _differences(system, dataset)
    usual = Settings(features=stored.features, track=stored.track), Settings.of(ceiling_hz="auto")
    is_default = "polezero" in stored.features and stored in usual
    passes = is_default and set(system.settings.features) <= {"polezero", "bands"}
    if found and not passes and not system.needs_audio:
        raise PolezeroError(
            f"The features in {dataset.folder} were made with other settings than the model's: "
            f"{'; '.join(found)}. Give the audio, or extract it again to match."
        )


def check_holds(system: System, labels: Sequence[str], dataset: Dataset) -> None:
    """Refuse a dataset whose audio is gone, unless its rows are the system's frames."""
    held = dataset.selection
    covered = not held.labels or (not system.all_speech and all(map(held.matches, labels)))
    if system.needs_audio or not covered or _differences(system, dataset):
        remedy = f", or extract it with --features {','.join(system.settings.features)}"
        raise PolezeroError(
            f"{dataset.folder} lacks the features of the system {system.name}, and they cannot be "
            f"measured now: {dataset.changed_files()[0]} has moved or changed. Give the audio"
            f"{'' if system.needs_audio else remedy}. {new_place(dataset.folder)}"
        )


def stored_findings(measured: Measured) -> list[Findings]:
    """The surveys of a recording's passages. Only a dataset of ``bands`` has any."""
    found = [Findings.from_dict(values) for values in measured.passages or ()]
    return found or [Findings.of(None, (0, measured.duration_s))]


def stored_failures(dataset: Dataset, system: System) -> dict[str, str]:
    """The reason for each recording that the system must leave out."""
    kinds = ["failed", "several_speakers"]
    if not system.all_speech:
        kinds.append("no_labels")
    reasons = {p.recording: p.reason for p in dataset.problems() if p.kind in kinds}
    for name, measured in dataset.recordings.items():
        if measured.recording.annotation is None and not system.all_speech:
            path = measured.recording.path
            reasons[name] = f"{path} has no annotation. Make one with `polezero align`."
    return reasons


def stored_runs(dataset: Dataset, system: System) -> Iterator[tuple[str, list[Run]]]:
    """Each recording's name and rows, a segment at a time, thinned to the system's hop."""
    for name, runs in groupby(_runs(dataset, system), lambda pair: pair[0]):
        yield name, [run for _, run in runs]


def _runs(dataset: Dataset, system: System) -> Iterator[tuple[str, Run]]:
    names = system.dataset_columns
    settings, identity = system.settings, ["recording", "speaker", "label", "segment"]
    for table in dataset.tables([*identity, "time_s", *names]):
        times = as_numpy(table["time_s"])
        values = np.stack([as_numpy(table[name]) for name in names]).T
        steps = (times - settings.window_s / 2) / settings.hop_s
        on_grid = abs(steps - steps.round()) < 1e-4
        for start, stop in pairwise([*run_starts(table, "recording", "segment"), len(table)]):
            rows = start + np.flatnonzero(on_grid[start:stop])
            recording, speaker, label, segment = (table[n][start].as_py() for n in identity)
            yield recording, Run(speaker, label, segment, times[rows], values[rows])


def _differences(system: System, dataset: Dataset) -> list[str]:
    """The settings, in words, that keep a dataset's rows from being the system's frames."""
    (kind,), stored, wanted = system.settings.features, dataset.settings, system.settings
    names = list(SETTINGS_BEHIND[kind])
    if not _is_multiple(wanted.hop_s, stored.hop_s):
        names.append("hop_s")
    if stored.auto_ceiling:
        names.append("auto_ceiling")
    if kind not in stored.features:
        names.append("features")
    return stored.differences(replace(stored, **{name: getattr(wanted, name) for name in names}))


def _is_multiple(longer_s: float, shorter_s: float) -> bool:
    return abs(longer_s / shorter_s - max(1, round(longer_s / shorter_s))) < 1e-9
