"""The root selector's named inputs, its file of weights, and its trainer."""

import json
from dataclasses import replace

import numpy as np
import pytest

import polezero_fast as pz
from benchmarks import selector_examples, train_selector
from polezero_fast.features.frames import whole_excerpt
from polezero_fast.features.polezero import FittedFrames
from polezero_fast.features.resonances import SelectorFeatures
from polezero_fast.features.selector import INPUTS, SHIPPED, Selector, shipped_selector
from polezero_fast.features.spectra import Spectra
from polezero_fast.kernels import lanes
from polezero_fast.kernels.roots import NO_ROOT
from tests.helpers import speech

SETTINGS = pz.Settings(hop_s=0.03)


@pytest.fixture(scope="module")
def features():
    excerpt = whole_excerpt(speech()[0], 16000, SETTINGS)
    return SelectorFeatures(FittedFrames(Spectra([excerpt], SETTINGS)))


def rows(features, blocks):
    return lanes.unpack(blocks, features.fitted.spectra.count).astype(float)


def log_hz(hz):
    return np.log(np.minimum(hz, 3000) / 200 + 0.1)


def assert_named(found, names, expected):
    assert set(expected) == set(names)
    for name, column in zip(names, found.T, strict=True):
        np.testing.assert_allclose(column, expected[name], atol=1e-3, err_msg=name)


def test_each_input_of_a_root_is_what_its_name_says(features):
    """Of each frame's second pole."""
    envelopes, pitch, errors, *lists = (rows(features, x) for x in features.evidence[1:])
    roots = {
        k: np.split(x, 2, axis=1) for k, x in zip(("pole", "zero", "formant"), lists, strict=True)
    }
    hz, bandwidth = (x[:, 1] for x in roots["pole"])
    frames, f0 = np.arange(len(hz)), np.where(pitch[:, 0] > 0, pitch[:, 0], 150)

    def level(offset):
        return envelopes[frames, np.clip((hz + offset) / 62.5, 0, 63).astype(int)]

    narrow = 1 / (1 + (roots["pole"][1][:, 0] / 500) ** 2)
    expected = {
        "log_frequency": log_hz(hz),
        "log_bandwidth": log_hz(bandwidth),
        "harmonic_number": np.minimum(hz / f0, 4),
        "log_distance_to_ceiling": log_hz(4000 - hz),
        "log_f0": log_hz(f0),
        "periodicity": pitch[:, 1],
        "fit_rms_db": np.minimum(errors[:, 0], 3),
        "level_under_maximum": envelopes.max(axis=1) - level(0),
        "level_over_minimum": level(0) - envelopes.min(axis=1),
        "narrow_roots_below": narrow,
        "narrow_roots_below_less_khz": narrow - hz / 1000,
    }
    for side, sign in (("below", -1), ("above", 1)):
        expected |= {f"level_{d}_hz_{side}": level(sign * d) - level(0) for d in (125, 250, 500)}
        for kind, (others, bandwidths) in roots.items():
            gaps = sign * (others - hz[:, None])
            gaps = np.where(gaps > 0, np.minimum(gaps, 1500), 1500)
            nearest = np.where(gaps < 1500, bandwidths, 1500)[frames, gaps.argmin(axis=1)]
            expected[f"log_distance_{kind}_{side}"] = log_hz(gaps.min(axis=1))
            expected[f"log_bandwidth_{kind}_{side}"] = log_hz(nearest)
    found = rows(features, features.of_roots("poles")).reshape(len(hz), 5, -1)[:, 1]
    assert_named(found, INPUTS["poles"], expected)


def test_inputs_of_a_frame_are_what_their_names_say(features):
    _, pitch, errors, _, zeros, formants = (rows(features, x) for x in features.evidence[1:])
    given = np.random.default_rng(0).random((len(zeros), 5), np.float32)
    probabilities = np.where(zeros[:, :5] < NO_ROOT, given, 0)
    expected = {
        "log_f0": log_hz(pitch[:, 0]),
        "periodicity": pitch[:, 1],
        "fit_rms_db": np.minimum(errors[:, 0], 3),
        "zero_probability_sum": probabilities.sum(axis=1),
        "zero_probability_maximum": probabilities.max(axis=1),
    }
    for n in range(3):
        expected[f"log_frequency_formant{n + 1}"] = log_hz(formants[:, n])
        expected[f"log_bandwidth_formant{n + 1}"] = log_hz(formants[:, 4 + n])
    found = rows(features, features.of_frames(lanes.pack(given)))
    assert_named(found[:, [INPUTS["frames"].index(name) for name in expected]], expected, expected)
    bands = found[:, [name.startswith("level_band") for name in INPUTS["frames"]]]
    np.testing.assert_allclose(bands.sum(axis=1), 0, atol=1e-3)


def test_the_shipped_file_is_as_the_trainer_writes_it_and_has_its_provenance():
    selector = shipped_selector()
    assert selector.to_json() == SHIPPED.read_text("utf-8")
    assert {"data", "seed", "method", "versions"} <= selector.training.keys()
    assert selector.held_out["scores"]["test-clean"].keys() == INPUTS.keys()


def test_the_stored_scores_are_those_of_the_shipped_weights():
    """On a tenth of the held-out synthetic sounds."""
    sounds = selector_examples.synthetic_sounds(1000, selector_examples.HELD_OUT_STREAM, 0)
    found = train_selector.scores(shipped_selector().networks, sounds)
    for name, stored in shipped_selector().held_out["scores"]["synthetic"].items():
        assert found[name]["error_rate"] == pytest.approx(stored["error_rate"], abs=0.01)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda network: network["inputs"].reverse(), "level_500_hz_above where log_frequency"),
        (lambda network: network["inputs"].pop(), "nothing where level_500_hz_above"),
        (lambda network: network["layers"][0].pop(), "wrong sizes"),
    ],
)
def test_weights_for_other_inputs_are_refused(tmp_path, spoil, message):
    stored = json.loads(SHIPPED.read_bytes())
    spoil(stored["networks"]["zeros"])
    (tmp_path / "weights.json").write_text(json.dumps(stored))
    with pytest.raises(pz.PolezeroError, match=message):
        Selector.read(tmp_path / "weights.json")


def test_the_hash_follows_the_weights_and_not_their_provenance():
    selector = Selector.read(SHIPPED)
    assert replace(selector, training={}).weights_hash == shipped_selector().weights_hash
    selector.networks["frames"].last[0, 0] += 1e-4
    assert selector.weights_hash != shipped_selector().weights_hash


def test_the_trainer_learns_and_repeats_itself(tmp_path):
    sounds, unseen = (selector_examples.synthetic_sounds(300, stream, 0) for stream in (1, 3))
    method = train_selector.Method(batch_size=32, epochs=5)
    first, again = (Selector(train_selector.train(sounds, method, 0), {}, {}) for _ in range(2))
    (tmp_path / "weights.json").write_text(first.to_json())
    read = Selector.read(tmp_path / "weights.json")
    assert read.weights_hash == again.weights_hash
    for found in train_selector.scores(read.networks, unseen).values():
        assert found["error_rate"] < 0.8 * min(found["positive_share"], 1 - found["positive_share"])
