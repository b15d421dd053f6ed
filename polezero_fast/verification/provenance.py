"""The record of what a model or a case was made from."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from polezero_fast.audio.identity import sha256
from polezero_fast.pipeline.loading import LoadedCorpus
from polezero_fast.verification.plan import TrainingPlan
from polezero_fast.verification.reference import Reference
from polezero_fast.verification.speech import Side, chunks_of, counted, seconds_of
from polezero_fast.verification.validation import same_session_targets


def hashes(paths: Iterable[str]) -> dict[str, str]:
    """The SHA-256 of each of these files that exists."""
    return {path: sha256(path) for path in dict.fromkeys(paths) if Path(path).is_file()}


def measured_files(corpus: LoadedCorpus) -> list[str]:
    """The audio and annotations that are read: none, where a dataset's rows stand in for them."""
    return [] if corpus.lacks_audio else [path for one in corpus.recordings for path in one.files]


def describe_reference(
    plan: TrainingPlan,
    reference: Reference,
    degradations: Sequence[str],
    segments: Mapping[str, Side],
) -> dict[str, Any]:
    """The population's source, speakers and conditions, as plain values."""
    pairs, corpus = reference.pairs, plan.corpus
    sides = [segments[pair.speaker] for pair in pairs]
    recordings = [[chunk.recording for chunk in chunks_of(side)] for side in sides]
    used = {recording.name: recording for own in recordings for recording in own}
    digests = sorted(
        hashes(
            measured_files(corpus if corpus.lacks_audio else corpus.only(used.values()))
        ).values()
    )
    return {
        "source": corpus.name,
        "lists": hashes(corpus.lists()),
        "files": len(digests),
        "files_sha256": hashlib.sha256("\n".join(digests).encode()).hexdigest(),
        "speakers": sorted(pair.speaker for pair in pairs),
        "sexes": dict(sorted(Counter(pair.sex for pair in pairs).items())),
        "sessions": sum(len({r.columns.get("session") for r in own}) for own in recordings),
        "two_sessions": sum(not pair.same_session for pair in pairs),
        "same_session": same_session_targets(pairs),
        "recordings": len(used),
        "tokens": sum(len(counted(side, plan.system)) for side in sides),
        "seconds": round(sum(seconds_of(side, plan.system) for side in sides), 1),
        "conditions": list(plan.conditions or corpus.cells("condition")[:1] * 2),
        "simulated": [str(simulation or "") for simulation in plan.simulations],
        "degradations": list(degradations),
    }
