"""Error rates, costs and their intervals."""

import numpy as np
import pytest
from llreval.quick_eval import tarnon_2_eer_cllr_mincllr

import polezero_fast as pz
from polezero_fast.scores import resampling
from tests.scores.helpers import trials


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
