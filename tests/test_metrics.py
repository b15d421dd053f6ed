import numpy as np
import pytest
from lir.algorithms.bayeserror import elub as their_elub
from llreval.quick_eval import tarnon_2_eer_cllr_mincllr
from matplotlib.figure import Figure
from scipy.special import ndtr
from sklearn.linear_model import LogisticRegression

import polezero_fast as pz
from polezero_fast.scores import bounds, calibration, logistic, resampling


@pytest.mark.parametrize("seed", range(40))
def test_metrics_equal_llreval(seed):
    rng = np.random.default_rng(seed)
    classes = [rng.normal(sign * rng.uniform(-0.3, 3), 1, rng.integers(1, 300)) for sign in (1, -1)]
    target, nontarget = (values.round(seed % 4) for values in classes)  # with many ties
    found = [f(target, nontarget) for f in (pz.metrics.eer, pz.metrics.cllr, pz.metrics.min_cllr)]
    np.testing.assert_allclose(
        found, tarnon_2_eer_cllr_mincllr(target * np.log(10), nontarget * np.log(10)), atol=1e-5
    )


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize(
    ("p", "c_miss", "c_fa"), [(0.01, 1, 1), (0.01, 10, 1), (0.5, 1, 1), (0.9, 2, 3)]
)
def test_detection_costs_equal_a_brute_force(seed, p, c_miss, c_fa):
    rng = np.random.default_rng(seed)
    target, nontarget = (rng.normal(m, 1.5, rng.integers(1, 200)).round(seed % 3) for m in (1, -1))

    def cost(threshold):
        misses, false_alarms = (target < threshold).mean(), (nontarget >= threshold).mean()
        return (c_miss * p * misses + c_fa * (1 - p) * false_alarms) / min(
            c_miss * p, c_fa * (1 - p)
        )

    arguments = target, nontarget, p, c_miss, c_fa
    assert pz.metrics.min_dcf(*arguments) == pytest.approx(min(map(cost, [*target, np.inf])))
    bayes = np.log10(c_fa * (1 - p) / (c_miss * p))
    assert pz.metrics.act_dcf(*arguments) == pytest.approx(cost(bayes))


def test_extremes():
    assert (
        pz.metrics.eer([0], [0, 0]),
        pz.metrics.min_cllr([0], [0, 0]),
        pz.metrics.cllr([0], [0]),
    ) == (0.5, 1, 1)
    assert pz.metrics.eer([np.inf], [-np.inf]) == pz.metrics.cllr([np.inf], [-np.inf]) == 0
    for bad in ([], [np.nan]):
        with pytest.raises(pz.PolezeroError):
            pz.metrics.eer(bad, [1])
    with pytest.raises(pz.PolezeroError, match="probability"):
        pz.metrics.min_dcf([1], [0], p_target=1)


def trials(speakers, seed=0):
    enrol, test = np.divmod(np.arange(speakers**2), speakers)
    return np.random.default_rng(seed).normal(np.where(enrol == test, 1, -1)), enrol, test


def test_intervals_cover_the_truth_and_narrow_with_more_speakers():
    (low, high), (wide_low, wide_high) = (
        pz.metrics.intervals(*trials(n))["eer"] for n in (150, 20)
    )
    assert low < 0.1587 < high
    assert high - low < 0.6 * (wide_high - wide_low)


@pytest.mark.parametrize(("copies", "tolerance"), [(1, 1e-6), (150, 1e-3)])
def test_intervals_equal_a_plain_bootstrap(copies, tolerance, monkeypatch):
    """With many targets, the fast one counts errors at fewer thresholds."""
    monkeypatch.setattr(resampling, "_MOST_DRAWS", 100)
    lrs, enrol, test = np.hstack([trials(15, seed) for seed in range(copies)])
    enrol, test, rng, found = enrol.astype(int), test.astype(int), np.random.default_rng(0), []
    for _ in range(30):
        drawn = rng.multinomial(15, [1 / 15] * 15)
        target = lrs.repeat(np.where(enrol == test, drawn[enrol], 0))
        nontarget = lrs.repeat(np.where(enrol == test, 0, drawn[enrol] * drawn[test]))
        found.append([getattr(pz.metrics, name)(target, nontarget) for name in pz.metrics.NAMES])
    fast = list(pz.metrics.intervals(lrs, enrol, test, 30).values())
    plain = np.percentile(found, [2.5, 97.5], axis=0).T
    np.testing.assert_allclose(fast, plain, atol=tolerance, rtol=tolerance)


def test_figures_leave_out_trials_without_a_ratio():
    lrs, enrol, test = trials(20)
    lrs[:2] = np.nan
    found, same = pz.metrics.figures(lrs, enrol, test), (enrol == test)[2:]
    assert (found["target_trials"], found["nontarget_trials"]) == (19, 379)
    for name in pz.metrics.NAMES:
        assert found[name] == getattr(pz.metrics, name)(lrs[2:][same], lrs[2:][~same])
        assert found["intervals"][name][0] <= found[name] <= found["intervals"][name][1]


def test_plots_stop_where_the_trials_do():
    lrs, enrol, test = trials(50)
    classes = lrs[enrol == test], lrs[enrol != test]
    left, right = Figure().subplots(1, 2)
    assert pz.plots.det(*classes, ax=left) is left
    np.testing.assert_allclose(ndtr([left.get_xlim()[0], left.get_ylim()[0]]), [1 / 2450, 1 / 50])
    false_alarms, misses = ndtr(left.lines[0].get_data())
    crossing = np.interp(0, misses - false_alarms, misses)
    assert crossing == pytest.approx(pz.metrics.eer(*classes))
    assert pz.plots.tippett(classes, right) is right
    np.testing.assert_allclose(right.get_xlim(), [lrs.min(), lrs.max()], atol=0.1)
    values, shares = right.lines[0].get_data()
    assert shares[values <= 0].max() == (classes[0] <= 0).mean()


@pytest.mark.parametrize("draw", ["det", "tippett"])
def test_curves_differ_without_colour(draw):
    curves = {name: ([1, 2, 3], [-1, 0]) for name in ("a", "_b", "c", "d")}
    legend = getattr(pz.plots, draw)(curves, ax=Figure().add_subplot()).get_legend()
    assert [text.get_text().split()[0] for text in legend.get_texts()] == list(curves)
    assert len({line.get_marker() for line in legend.get_lines()}) == 4
    assert len({line.get_linestyle() for line in legend.get_lines()}) == 4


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
