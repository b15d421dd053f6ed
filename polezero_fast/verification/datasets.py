"""Whether a dataset's rows can stand in for its audio, for one system."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from polezero_fast.errors import PolezeroError
from polezero_fast.features.settings import Settings
from polezero_fast.pipeline.analysis import too_narrow
from polezero_fast.store.dataset import Dataset, new_place
from polezero_fast.store.parts import Problem
from polezero_fast.verification.systems import System


def rows_serve(dataset: Dataset, system: System, labels: Sequence[str]) -> bool:
    """Whether to read the dataset's rows, and not measure its audio again.

    Rows that were extracted for such a system are exactly what its audio would give, so they are
    always read. Other rows are read if the audio has gone and they hold the system's columns.
    """
    analysis, held = system.analysis(labels), dataset.selection
    wanted = analysis.selection.labels
    covered = not held.labels or (bool(wanted) and all(map(held.matches, wanted)))
    if covered and (dataset.settings, dataset.for_model) == (system.settings, analysis.for_model()):
        return True
    if not (changed := dataset.changed_files()):
        return False
    if covered and _has_columns(dataset, system) and not _differences(dataset, system):
        return True
    kinds = f" or --features {','.join(system.settings.features)}" * analysis.follows_settings
    raise PolezeroError(
        f"{dataset.folder} lacks the features of the system {system.name}, and they cannot be "
        f"measured now: {changed[0]} has moved or changed. Give the audio, or extract it with "
        f"--for MODEL{kinds}. {new_place(dataset.folder)}"
    )


def stored_problems(dataset: Dataset, system: System) -> Iterator[Problem]:
    """The dataset's problems, and those that measuring its audio for this system would add."""
    for name, measured in dataset.recordings.items():
        path, high_hz = measured.recording.path, measured.sample_rate / 2
        if measured.recording.annotation is None and system.selector.by_label:
            reason = f"{path} has no annotation. Make one with `polezero align`."
            yield Problem(name, path, "failed", reason)
        elif high_hz < system.top_hz:
            yield Problem(name, path, "failed", too_narrow(path, high_hz, system.top_hz))
    yield from dataset.problems()


def with_settings_of(dataset: Dataset, system: System) -> System:
    """The system with the dataset's settings, if the dataset has its columns."""
    if dataset.settings.auto_ceiling or not _has_columns(dataset, system):
        return system
    own, stored = system.settings, dataset.settings
    hop_s = own.hop_s if _is_multiple(own.hop_s, stored.hop_s) else stored.hop_s
    # Only plain roots that were tracked on purpose are tracked here.
    track = stored.track if stored.roots == own.roots else own.track
    settings = replace(stored, features=own.features, roots=own.roots, hop_s=hop_s, track=track)
    return replace(system, settings=settings)


def check_settings(dataset: Dataset, system: System) -> None:
    """Refuse a dataset that was deliberately made otherwise than a model's features.

    One of pole-zero features at the default settings passes for any pole-zero system. Any dataset
    passes for a system whose features ``extract`` has no settings for.
    """
    if dataset.for_model or not system.analysis().follows_settings:
        return
    stored = dataset.settings
    usual = Settings(features=stored.features, track=stored.track), Settings.of(ceiling_hz="auto")
    is_default = "polezero" in stored.features and stored in usual
    passes = is_default and set(system.settings.features) <= {"polezero", "bands"}
    if not passes and (found := _differences(dataset, system)):
        raise PolezeroError(
            f"The features in {dataset.folder} were made with other settings than the model's: "
            f"{'; '.join(found)}. Give the audio, or extract it again with --for MODEL."
        )


def _has_columns(dataset: Dataset, system: System) -> bool:
    """Other front ends have parameters of their own, which a column's name does not show."""
    return system.analysis().follows_settings and set(system.columns) <= set(dataset.columns)


def _differences(dataset: Dataset, system: System) -> list[str]:
    """The settings, in words, that keep a dataset's rows from being the system's frames."""
    stored, wanted = dataset.settings, system.settings
    names = {name for front_end in system.modelled for name in front_end.depends_on}
    if not _is_multiple(wanted.hop_s, stored.hop_s):
        names.add("hop_s")
    if stored.auto_ceiling:
        names.add("auto_ceiling")
    if not set(wanted.features) <= set(stored.features):
        names.add("features")
    return stored.differences(replace(stored, **{name: getattr(wanted, name) for name in names}))


def _is_multiple(longer_s: float, shorter_s: float) -> bool:
    return abs(longer_s / shorter_s - max(1, round(longer_s / shorter_s))) < 1e-9
