"""An argument of the wrong type raises PolezeroError, in every public call."""

import inspect
import io
import pickle

import numpy as np
import pytest

import polezero_fast as pz

NOISE = np.random.default_rng(0).normal(size=1600)
CALLS = {
    name: found
    for module in (pz, pz.plots)
    for name in dir(module)
    if inspect.isfunction(found := getattr(module, name))
}
CALLS |= {k: getattr(pz.metrics, k) for k in ("eer", "cllr", "min_cllr", "min_dcf", "act_dcf")}
CALLS |= {name: getattr(pz, name) for name in ("Dataset", "Mixture", "Recording", "Settings")}
REQUIRED = {
    "Mixture": {"weights": np.ones(1), "means": np.zeros((1, 1)), "covariances": np.ones((1, 1))},
    "Recording": {"path": "a.wav"},
}


@pytest.mark.parametrize("call", CALLS)
def test_every_argument_is_checked_before_any_work(call):
    for name, parameter in inspect.signature(CALLS[call]).parameters.items():
        if parameter.kind is not parameter.VAR_KEYWORD:
            with pytest.raises(pz.PolezeroError, match=f"^{name} cannot be"):
                CALLS[call](**REQUIRED.get(call, {}) | {name: object()})


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("sample_rate", lambda: pz.extract(NOISE, "16000")),
        ("samples", lambda: pz.extract("a.wav", 16000)),
        ("samples", lambda: pz.extract([[1, 2], [3]], 16000)),
        ("track", lambda: pz.extract(NOISE, 16000, track="no")),
        ("features", lambda: pz.extract(NOISE, 16000, features=[1])),
        ("corpus", lambda: pz.extract_corpus(["a.wav", None], "d")),
        ("corpus", lambda: pz.extract_corpus(b"a.wav", "d")),
        ("corpus", lambda: pz.extract_corpus(io.StringIO("a.wav"), "d")),
        ("corpus", lambda: pz.extract_corpus(iter([1]), "d")),
        ("shard", lambda: pz.extract_corpus("a.wav", "d", shard="1/2")),
        ("shard", lambda: pz.extract_corpus("a.wav", "d", shard=(1,))),
        ("jobs", lambda: pz.extract_corpus("a.wav", "d", jobs=1.5)),
        ("points", lambda: pz.export("a.wav", "a.csv", points="20,50")),
        ("log_magnitude", lambda: pz.fit_spectra(NOISE + 1j)),
        ("scores", lambda: pz.calibrate([0, 1, 2, 3], [0, 1, 0, 1]).log10_lr("high")),
        ("source", lambda: pz.Model.load(3)),
    ],
)
def test_the_message_names_the_argument(name, call):
    with pytest.raises(pz.PolezeroError, match=f"^{name} cannot be .* Give "):
        call()


def test_plain_meanings_are_accepted():
    expected = pz.extract(NOISE, 16000, features=("mfcc",), ceiling_hz=5000)
    assert pz.extract(list(NOISE), np.array(16000), features="mfcc", ceiling_hz=5e3).equals(
        expected
    )
    assert pz.Settings(poles=np.int64(12), track=np.True_) == pz.Settings(poles=12, track=True)


def test_a_checked_call_can_be_sent_to_a_process_and_keeps_its_help():
    for call in (pz.extract, pz.metrics.eer, pz.plots.det):
        assert pickle.loads(pickle.dumps(call)) is call
        assert call.__doc__ == inspect.unwrap(call).__doc__
