"""Models made for given recordings, and audio that two steps both need."""

import numpy as np
import pytest
import soundfile

import polezero_fast as pz
from benchmarks.helpers import transmit
from polezero_fast.verification.extraction import Extractor
from tests.helpers import polezero


@pytest.fixture
def measured(monkeypatch):
    """The name of each corpus, every time that it is measured."""
    names, features = [], Extractor.features
    monkeypatch.setattr(Extractor, "features", lambda e: names.append(e.corpus.name) or features(e))
    return names


def test_enrol_like_brings_only_the_enrolled_side_to_its_noise(reference, files, tmp_path):
    (noisy := tmp_path / "noisy").mkdir()
    for path in files[:4]:
        soundfile.write(noisy / path.name, *transmit(*soundfile.read(path), "noise:8"))
    options = "--system", "mfcc", "--components", 2
    polezero("train", reference, "-o", tmp_path / "model", "--enrol-like", noisy, *options)
    enrol, test = pz.Model.load(tmp_path / "model").limits.ranges
    assert enrol.least.snr_db < 8 < test.least.snr_db
    assert enrol.most.snr_db < 25 < test.most.snr_db


def test_a_case_measures_each_side_once(reference, files, measured):
    pz.compare(reference, *files[:2], system="mfcc")
    assert sorted(measured) == sorted(map(str, [reference, *files[:2]]))


def test_a_corpus_against_itself_is_measured_once(model, strangers, measured):
    at_once = pz.score_corpora(model, strangers, strangers)
    assert measured == [str(strangers)]
    in_steps = pz.score_corpora(model, pz.enrol(model, strangers), strangers)
    assert at_once.equals(in_steps)
    assert np.isfinite(at_once["score"].to_numpy()).all()
