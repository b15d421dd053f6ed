"""The file of the detector's weights."""

import json
from dataclasses import replace

import pytest

import polezero_fast as pz
from polezero_fast.features.resonances.weights import SHIPPED, Weights, shipped_weights


def test_the_shipped_file_is_as_the_trainer_writes_it_and_has_its_provenance():
    assert shipped_weights().to_json() == SHIPPED.read_text("utf-8")
    assert {"data", "seed", "method", "versions"} <= shipped_weights().training.keys()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda stored: stored["inputs"].reverse(), "its inputs are"),
        (lambda stored: stored["maps"].pop(), "its maps are"),
        (lambda stored: stored["layers"]["middle"].pop(), "wrong sizes"),
    ],
)
def test_weights_for_another_network_are_refused(tmp_path, spoil, message):
    stored = json.loads(SHIPPED.read_bytes())
    spoil(stored)
    (tmp_path / "weights.json").write_text(json.dumps(stored))
    with pytest.raises(pz.PolezeroError, match=message):
        Weights.read(tmp_path / "weights.json")


def test_the_hash_follows_the_weights_and_not_their_provenance():
    weights = Weights.read(SHIPPED)
    assert replace(weights, training={}).weights_hash == shipped_weights().weights_hash
    weights.network.maps[0, 0] += 1e-4
    assert weights.weights_hash != shipped_weights().weights_hash
