"""A dataset for a command that may be given either one or its audio."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from polezero_fast.corpus.options import CorpusOptions
from polezero_fast.corpus.segments import Selection
from polezero_fast.corpus.sources import Corpus, listed
from polezero_fast.errors import PolezeroError
from polezero_fast.features.settings import Settings
from polezero_fast.store.dataset import Dataset, is_dataset
from polezero_fast.store.scratch import scratch_folder


@contextmanager
def as_dataset(
    corpus: Corpus,
    labels: str | Iterable[str] | None,
    options: CorpusOptions,
    preset: str | Settings | None,
    changes: Mapping[str, Any],
) -> Iterator[tuple[Dataset, dict[str, str]]]:
    """The corpus itself if it is a dataset, or else a temporary one at these settings.

    With it comes the reason for each recording, by name, that failed to be measured just now.
    """
    sources = listed(corpus)
    if len(sources) == 1 and is_dataset(sources[0]):
        choices = {**vars(options), "jobs": None, "progress": None, "preset": preset, **changes}
        if ignored := [name for name, value in choices.items() if value is not None]:
            raise PolezeroError(
                f"{sources[0]} is measured already, so {ignored[0]} cannot be set. Give the audio."
            )
        yield Dataset(str(sources[0])), {}
        return
    # Imported only now, since a dataset can be read without the code that measures.
    from polezero_fast.pipeline.analysis import Analysis
    from polezero_fast.pipeline.dataset_run import write_dataset

    analysis = Analysis.of(Settings.of(preset, **changes), Selection.of(labels, options.tier))
    with scratch_folder() as folder:
        failed = write_dataset(sources, folder, analysis, options).failed
        yield Dataset(folder), {problem.recording: problem.reason for problem in failed}
