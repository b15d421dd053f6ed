"""The back end, beside scikit-learn and llreval."""

import tracemalloc

import numpy as np
import pytest
from llreval.quick_eval import tarnon_2_eer_cllr_mincllr

import polezero_fast as pz
from benchmarks.mixtures import as_sklearn, frames
from polezero_fast.gmm.em import em_step

either = pytest.mark.parametrize("peer", [True, False])


def population(count):
    ubm = pz.train_ubm(frames(0, 20000))
    return (
        ubm,
        [pz.adapt(ubm, frames(n, 750)) for n in range(count)],
        [frames(n + count, 750) for n in range(count)],
    )


def peak_memory(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f" ({peak / 2**20:.0f} MB)"


@either
def test_scoring(timed, peer):
    ubm, speakers, tests = population(76)
    models = [as_sklearn(mixture) for mixture in (ubm, *speakers)]

    def loop():
        means = np.array([[model.score_samples(test).mean() for test in tests] for model in models])
        return means[1:] - means[0]

    call = loop if peer else lambda: pz.score(ubm, speakers, tests)
    timed("scoring 76 x 76", "scikit-learn" if peer else "pz.score", call, peer=peer)


def test_scoring_a_million_trials(timed):
    arguments = population(1000)
    note = peak_memory(lambda: pz.score(*arguments))
    timed("scoring 1,000 x 1,000", "pz.score", lambda: pz.score(*arguments), rounds=1, note=note)


@either
@pytest.mark.parametrize(("components", "covariance", "size"), [(8, "full", 6), (1024, "diag", 13)])
def test_em_iteration(timed, peer, components, covariance, size):
    x = (frames(0, 50000, size) - 2000) / 200
    ubm = pz.train_ubm(x, components, covariance, iterations=1)
    model = as_sklearn(ubm)
    model.reg_covar = 1e-6
    call = (lambda: model._m_step(x, model._e_step(x)[1])) if peer else lambda: em_step(ubm, [x])
    group = f"EM pass, {components} {covariance}"
    timed(group, "scikit-learn" if peer else "polezero_fast", call, peer=peer, rounds=3)


@either
def test_metrics(timed, peer):
    rng = np.random.default_rng(0)
    classes = rng.normal(1, 1, 10**6), rng.normal(-1, 1, 9 * 10**6)

    def call():
        if peer:
            return tarnon_2_eer_cllr_mincllr(*classes)
        return [f(*classes) for f in (pz.metrics.eer, pz.metrics.cllr, pz.metrics.min_cllr)]

    name = "llreval" if peer else "pz.metrics"
    timed("metrics of 10 million trials", name, call, peer=peer, rounds=1, note=peak_memory(call))
