"""Train the networks that choose resonances, score them on held-out data, and write their file.

    python -m benchmarks.train_selector path/to/librispeech polezero_fast/features/selector.json

They learn from synthetic sounds and the dev-clean speakers, and are scored on other synthetic
sounds and the test-clean speakers. ``selector_examples`` makes and labels both.
"""

import platform
import warnings
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import click
import numpy as np
from joblib import parallel_config
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier

from benchmarks import selector_examples as data
from benchmarks.known_sounds import Sound, librispeech_rows
from polezero_fast import __version__
from polezero_fast.features.resonances import predicted
from polezero_fast.features.selector import INPUTS, Selector
from polezero_fast.gmm.mixture import one_blas_thread
from polezero_fast.kernels import lanes
from polezero_fast.kernels.selection import Network
from polezero_fast.store.files import write_text

TRAINING_SOUNDS, HELD_OUT_SOUNDS = 80_000, 10_000
LIBRARIES = ("numpy", "scipy", "numba", "scikit-learn", "praat-parselmouth", "praatio", "soundfile")


@dataclass(frozen=True)
class Method:
    """How each network is trained. The values were set by judgement."""

    hidden_units: tuple[int, int] = (40, 16)
    l2_penalty: float = 1e-3
    batch_size: int = 512
    epochs: int = 60
    learning_rates: tuple[float, float] = (4e-3, 1e-4)  # first and last; it falls geometrically


def fit(examples: data.Examples, method: Method, seed: int) -> Network:
    """Train a perceptron by Adam, and fold its inputs' standardisation into the first layer."""
    mean, spread = examples.features.mean(axis=0), examples.features.std(axis=0)
    standardised = (examples.features - mean) / spread
    model = MLPClassifier(
        method.hidden_units,
        alpha=method.l2_penalty,
        batch_size=method.batch_size,
        max_iter=1,
        warm_start=True,
        random_state=np.random.RandomState(seed),  # a bare number would shuffle every epoch alike
    )
    # scikit-learn's Adam has no schedule, so each epoch is a warm start at the next rate.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning), one_blas_thread():
        for rate in np.geomspace(*method.learning_rates, method.epochs):
            model.set_params(learning_rate_init=float(rate)).fit(standardised, examples.labels)
    weights, biases = model.coefs_, model.intercepts_
    weights[0] = weights[0] / spread[:, None]
    biases[0] = biases[0] - mean @ weights[0]
    layers = (np.column_stack([w.T, b]) for w, b in zip(weights, biases, strict=True))
    return Network(*(np.ascontiguousarray(layer.round(4), np.float32) for layer in layers))


def train(sounds: list[Sound], method: Method, seed: int) -> dict[str, Network]:
    """Train each network in turn, since a later one may take an earlier one's output."""
    fitted, networks = list(data.fitted_batches(sounds)), {}
    for name in INPUTS:
        networks[name] = fit(data.examples_for(name, fitted, networks), method, seed)
    return networks


def scores(networks: dict[str, Network], sounds: list[Sound]) -> dict[str, dict[str, float]]:
    """Each network's error rate at a threshold of 0.5, and its cross-entropy in nats."""
    fitted, found = list(data.fitted_batches(sounds)), {}
    for name, network in networks.items():
        features, labels = data.examples_for(name, fitted, networks)
        probabilities = lanes.unpack(predicted(network, lanes.pack(features)), len(labels))[:, 0]
        found[name] = {
            "examples": len(labels),
            "positive_share": round(float(labels.mean()), 4),
            "error_rate": round(float(np.mean((probabilities > 0.5) != labels)), 4),
            "log_loss": round(float(log_loss(labels, probabilities)), 4),
        }
    return found


def trained_selector(root: Path, seed: int) -> Selector:
    """New networks, with a record of how they were made."""
    rows, method = librispeech_rows(root, "dev-clean"), Method()
    sounds = data.synthetic_sounds(TRAINING_SOUNDS, data.TRAINING_STREAM, seed)
    sounds += data.real_sounds(root, rows, seed)
    training = {
        "data": described(TRAINING_SOUNDS, "dev-clean", rows),
        "seed": seed,
        "method": asdict(method) | {"optimiser": "scikit-learn's Adam, restarted at each epoch"},
        "versions": versions(),
    }
    return Selector(train(sounds, method, seed), training, {})


def held_out(networks: dict[str, Network], root: Path) -> dict[str, Any]:
    """Scores on sounds that trained nothing, and are the same whatever the training seed."""
    rows = librispeech_rows(root, "test-clean")
    sets = {
        "synthetic": data.synthetic_sounds(HELD_OUT_SOUNDS, data.HELD_OUT_STREAM, 0),
        "test-clean": data.real_sounds(root, rows, 0),
    }
    return {
        "data": described(HELD_OUT_SOUNDS, "test-clean", rows),
        "versions": versions(),
        "scores": {name: scores(networks, sounds) for name, sounds in sets.items()},
    }


def described(synthetic_sounds: int, subset: str, rows: list[dict[str, str]]) -> dict[str, Any]:
    """What a set of examples was made from."""
    return {
        "synthetic_sounds": synthetic_sounds,
        "real_speech": f"LibriSpeech {subset}, model-labelled",
        "speakers": len({row["speaker"] for row in rows}),
        "recordings": len(rows),
    }


def versions() -> dict[str, str]:
    """The releases of all that the examples and the weights depend on."""
    ours = {"python": platform.python_version(), "polezero_fast": __version__}
    return ours | {name: version(name) for name in LIBRARIES}


@click.command(help=__doc__)
@click.argument("librispeech", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("weights", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--seed", type=click.IntRange(0), default=0, help="For the sounds and the networks.")
@click.option("--jobs", default=-1, help="Workers that make the sounds.  [default: all cores]")
@click.option("--score-only", is_flag=True, help="Keep the file's weights, and renew its scores.")
def main(librispeech: Path, weights: Path, seed: int, jobs: int, score_only: bool) -> None:
    with parallel_config(n_jobs=jobs):
        selector = Selector.read(weights) if score_only else trained_selector(librispeech, seed)
        selector = replace(selector, held_out=held_out(selector.networks, librispeech))
    write_text(weights, selector.to_json())
    print(f"Weights {selector.weights_hash}\n\n| set | network | examples | wrong | log loss |")
    print("|---" * 5 + "|")
    for set_name, by_network in selector.held_out["scores"].items():
        for name, found in by_network.items():
            cells = "{examples:,} | {error_rate:.2%} | {log_loss:.4f}".format(**found)
            print(f"| {set_name} | {name} | {cells} |")


if __name__ == "__main__":
    main()
