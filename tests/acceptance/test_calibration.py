"""Calibration on real speakers who were not in training."""

from itertools import groupby

import polezero_fast as pz
from polezero_fast.corpus.sources import load_corpus
from tests.verification.helpers import classes
from training import known_sounds


def test_real_speakers_unseen_in_training_are_well_calibrated(librispeech):
    seen = {row["speaker"] for row in known_sounds.librispeech_rows(librispeech, "dev-clean")}
    recordings = load_corpus(librispeech / "manifest.csv")
    model = pz.train([r for r in recordings if r.speaker in seen], labels="N")
    unseen = [r for r in recordings if r.speaker not in seen]
    sides = [], []
    for _, group in groupby(sorted(unseen, key=lambda r: r.speaker), lambda r: r.speaker):
        own = list(group)
        first = [r for r in own if r.columns["session"] == own[0].columns["session"]]
        if len(first) < len(own):  # halves of one chapter are too easy, and would hide a miss
            sides[0].extend(first)
            sides[1].extend(r for r in own if r not in first)
    table, sex = (
        pz.score_corpora(model, *sides).to_pandas(),
        {r.speaker: r.columns["sex"] for r in unseen},
    )
    lrs = classes(table[table.enrol.map(sex) == table.test.map(sex)])
    assert (table.enrol == table.test).sum() == 27
    assert len(lrs[0]) >= 0.85 * 27
    assert pz.metrics.eer(*lrs) < 0.1
    assert pz.metrics.cllr(*lrs) - pz.metrics.min_cllr(*lrs) < 0.12
