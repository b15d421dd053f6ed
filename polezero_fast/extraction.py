"""The call behind `polezero extract`: a corpus to a dataset, by settings or for a speaker model."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Protocol, runtime_checkable

from polezero_fast.arguments import checked
from polezero_fast.corpus.options import CorpusOptions
from polezero_fast.corpus.segments import Selection
from polezero_fast.corpus.sources import Corpus
from polezero_fast.errors import PolezeroError
from polezero_fast.features.settings import Settings
from polezero_fast.pipeline.analysis import Analysis
from polezero_fast.pipeline.dataset_run import Summary, write_dataset
from polezero_fast.store.files import FilePath


@runtime_checkable
class SpeakerModel(Protocol):
    """What is needed of a ``pz.Model``, whose code is imported only if a model's file is given."""

    def analysis(self, tier: str | None) -> Analysis: ...


@checked
def extract_corpus(
    corpus: Corpus,
    output: FilePath,
    preset: str | Settings | None = None,
    *,
    for_model: SpeakerModel | FilePath | None = None,
    labels: str | Iterable[str] | None = None,
    tier: str | None = None,
    channel: int | str | None = None,
    speaker_folder: int | None = None,
    annotations: FilePath | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    shard: tuple[int, int] = (1, 1),
    progress: bool = False,
    **settings: Any,
) -> Summary:
    """Measure a corpus into a folder of Parquet files, or finish a run that was stopped.

    Args:
        corpus: Audio files, folders, manifests, Kaldi data folders or datasets.
        output: A new folder, or one that the same call wrote before.
        preset: The name of a preset, or a ``Settings``.
        for_model: A speaker model, or its file. The dataset then holds just what that needs, so
            that ``enrol``, ``score_corpora`` and ``compare`` can do without the audio.
        labels: Analyse only intervals with these labels. ``*`` stands for any text.
        tier: Name or number of the tier, where it is not plain which holds the phones.
        channel: Counted from 1, for recordings whose manifest names none.
        speaker_folder: Take the speaker from a folder's name; 1 is the folder that holds the file.
        annotations: A folder of annotations, or one CTM or CSV file for the whole corpus.
        jobs: Workers on this machine. By default, one for each core.
        scheduler: Address of a Dask scheduler whose workers see the same paths.
        shard: ``(i, n)`` does the i-th of n shares, counted from 1.
        progress: Show progress on standard error.
        settings: Fields of ``Settings`` to change.

    Returns:
        A summary. One bad file raises nothing: look at ``summary.failed``.
    """
    selection = Selection.of(labels, tier)
    if for_model is None:
        analysis = Analysis.of(Settings.of(preset, **settings), selection)
    else:
        choices = {"preset": preset, "labels": labels, **settings}
        if given := [name for name, value in choices.items() if value is not None]:
            raise PolezeroError(
                f"The model decides what is measured, so {given[0]} cannot be set. Leave it out."
            )
        if not isinstance(for_model, SpeakerModel):
            from polezero_fast.verification.model import Model

            for_model = Model.load(for_model)
        analysis = for_model.analysis(selection.tier)
    options = CorpusOptions(tier, channel, speaker_folder, annotations, jobs, scheduler, progress)
    return write_dataset(corpus, output, analysis, options, shard)
