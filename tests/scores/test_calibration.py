"""Calibration, fusion and the bounds on a likelihood ratio."""

import numpy as np
import pytest
from lir.algorithms.bayeserror import elub as their_elub
from sklearn.linear_model import LogisticRegression

import polezero_fast as pz
from polezero_fast.scores import bounds, calibration, logistic
from tests.scores.helpers import trials


@pytest.mark.parametrize("speakers", [60, 250])
@pytest.mark.parametrize("prior", [0.5, 0.1])
def test_fusion_equals_scikit_learn(prior, speakers):
    (first, enrol, test), second = trials(speakers), trials(speakers, 1)[0]
    scores, target = np.c_[first, 30 * second + 5], enrol == test
    weights = np.where(target, prior / target.sum(), (1 - prior) / (~target).sum())
    standard = (scores - weights @ scores) / np.sqrt(weights @ (scores - weights @ scores) ** 2)
    theirs = LogisticRegression(C=speakers / logistic.RIDGE, tol=1e-10).fit(
        standard, target, weights
    )
    expected = (theirs.decision_function(standard) - np.log(prior / (1 - prior))) / np.log(10)
    np.testing.assert_allclose(
        pz.calibrate(scores, target, prior=prior).log10_lr(scores), expected, atol=1e-3
    )


@pytest.mark.parametrize("scores", [[5, 6, -1, -2], [1, 1, 1, 1]])
def test_calibration_stays_finite(scores):
    scores = np.array(scores, float)[:, None]
    assert abs(pz.calibrate(scores, [True, True, False, False]).log10_lr(scores)).max() < 4


def test_a_trial_is_calibrated_without_its_own_speakers():
    scores, enrol, test = trials(10)
    changed = np.where(((enrol == 2) | (test == 5)) & ((enrol != 2) | (test != 5)), 50, scores)
    before, after = (
        calibration.cross_calibrated(s[:, None], enrol, test) for s in (scores, changed)
    )
    assert before[25] == after[25]
    assert before[34] != after[34]


@pytest.mark.parametrize("seed", range(20))
def test_elub_equals_lir(seed):
    rng = np.random.default_rng(seed)
    mean = rng.uniform(0.2, 4)
    target, nontarget = (
        rng.normal(mean, mean**0.5, rng.integers(10, 200)),
        rng.normal(-mean, mean**0.5, 900),
    )
    theirs = their_elub(np.r_[target, nontarget], np.r_[np.ones(len(target)), np.zeros(900)])
    np.testing.assert_allclose(bounds.elub(target, nontarget), theirs, atol=0.0101)


def test_weights_count_as_repeated_trials_and_quality_as_scikit_learns_inputs():
    scores, enrol, test = trials(40)
    rng, target = np.random.default_rng(0), enrol == test
    quality, repeats = rng.normal(size=(len(scores), 2)), rng.integers(1, 4, len(scores)) * 30
    ours = pz.calibrate(scores, target, quality=quality, weights=repeats)
    inputs = np.c_[scores, scores[:, None] * quality, quality]
    balanced = repeats / np.where(target, repeats[target].sum(), repeats[~target].sum())
    theirs = LogisticRegression(C=1e9, tol=1e-10).fit(inputs, target, balanced)
    expected = theirs.decision_function(inputs) / np.log(10)
    np.testing.assert_allclose(ours.log10_lr(scores, quality), expected, atol=0.05, rtol=0.02)


def test_a_trial_that_lacks_a_score_is_calibrated_on_the_others():
    (first, enrol, test), second = trials(30), trials(30, 1)[0]
    both, alone = (pz.calibrate(s, enrol == test) for s in (np.c_[first, second], first))
    found = both.log10_lr([[1.5, np.nan], [np.nan, np.nan]])
    np.testing.assert_allclose(found, [*alone.log10_lr([1.5]), np.nan])
