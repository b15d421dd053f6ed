"""Every back end works on plain arrays, with no corpus behind them."""

import json

import numpy as np
import pytest

import polezero_fast as pz
from polezero_fast.backends.base import Backend, Example, TrainingData
from polezero_fast.backends.gmm_ubm import GmmUbm
from polezero_fast.backends.linear import Linear
from polezero_fast.backends.supervector import Supervector

BACKENDS = [GmmUbm(4, "diag"), Linear(4, "full", 4), Supervector(4, "diag", 2, aligned=2)]


def speakers(count, seed):
    """Two sides of each. The first two columns tell four sounds apart, and the others the voice."""
    rng = np.random.default_rng(seed)
    sounds = np.array([(0, 0), (0, 9), (9, 0), (9, 9)])

    def side(voice):
        chosen = rng.integers(4, size=400)
        return (np.c_[sounds[chosen], voice[chosen]] + rng.normal(size=(400, 8))).astype("f4")

    return [(side(voice), side(voice)) for voice in rng.normal(0, 0.5, (count, 4, 6))]


@pytest.fixture(scope="module")
def data():
    return TrainingData(
        [Example(side, n) for n, sides in enumerate(speakers(30, 0)) for side in sides]
    )


@pytest.mark.parametrize("backend", BACKENDS, ids=lambda backend: backend.kind)
def test_new_speakers_are_told_apart_before_and_after_storing(backend, data):
    fitted, (known, tests) = backend.fit(data), zip(*speakers(12, 1), strict=True)
    scores, same = fitted.score(fitted.enrol(known), tests), np.eye(12, dtype=bool)
    assert pz.metrics.eer(scores[same], scores[~same]) < 0.02
    again = Backend.from_dict(json.loads(json.dumps(fitted.to_dict()))).restored(fitted.stored())
    assert again == backend
    np.testing.assert_allclose(again.score(again.enrol(known), tests), scores, atol=0.02)
    assert not backend.learned  # the recipe's own is left as it was


@pytest.mark.parametrize("backend", BACKENDS[:2], ids=lambda backend: backend.kind)
def test_a_fold_learns_nothing_from_the_speakers_that_it_leaves_out(backend, data):
    fold = backend.fitter(data, 0)({0, 1})
    alone = backend.fit(TrainingData([one for one in data.examples if one.speaker > 1]))
    np.testing.assert_equal(fold.learned, alone.learned)


def test_the_papers_back_end_gives_the_scores_of_the_public_calls(data):
    fitted, (known, tests) = BACKENDS[0].fit(data), zip(*speakers(3, 2), strict=True)
    expected = pz.score(fitted.ubm, [pz.adapt(fitted.ubm, side) for side in known], tests)
    np.testing.assert_allclose(fitted.score(fitted.enrol(known), tests), expected, atol=1e-6)
