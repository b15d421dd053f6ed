"""Train the network that finds resonances, and write its file.

    python -m training.train scratch polezero_fast/features/resonances/weights.json

``scratch`` holds the examples that ``prepare`` made. The accuracy benchmarks score the result.
"""

import platform
from collections import defaultdict
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

import click
import numpy as np
import torch
from torch.nn import functional

from polezero_fast import __version__
from polezero_fast.features.resonances.weights import Weights, layer_sizes
from polezero_fast.kernels.detector import CLASSES, FOLD, MAPS, SUMMARY_CELLS, TRAITS, Network
from polezero_fast.store.files import write_text
from training.examples import Examples

LIBRARIES = ("numpy", "scipy", "numba", "torch", "praat-parselmouth", "pocketsphinx", "soundfile")
DATA = (
    "Synthetic filters and one-passage tubes; model-labelled speech of 219 LibriSpeech "
    "train-clean-100 speakers, 20 of dev-clean and 12 children of speechocean762"
)


@dataclass(frozen=True)
class Method:
    """The sizes were chosen on the dev-clean speakers that train nothing, the rest by judgement."""

    channels: tuple[int, int, int] = (16, 32, 48)
    steps: int = 40_000
    batch_size: int = 512
    learning_rate: float = 6e-3  # after 100 steps. It falls to 0 over the last 70%
    weight_decay: float = 0.02
    map_weights: tuple[float, ...] = (1, 2.5, 1.8, 0.8, 0.8)
    trait_weights: tuple[float, ...] = (0.3, 0.3, 2)


class UNet(torch.nn.Module):
    """``kernels.detector.detect``, before its logistic and softmax."""

    def __init__(self, channels: tuple[int, int, int]) -> None:
        super().__init__()
        sizes = layer_sizes(*channels).items()
        self.layers = torch.nn.ModuleDict({name: torch.nn.Linear(*size) for name, size in sizes})
        self.layers["maps"].bias.data.view(2, -1)[:, : len(MAPS)] = -3  # most cells hold no root

    def convolved(self, name: str, x: torch.Tensor, stride: int = 1) -> torch.Tensor:
        width = self.layers[name].in_features // x.shape[2]
        x = functional.pad(x, (0, 0, (width - stride) // 2, (width - stride) // 2))
        shifted = [x[:, n : x.shape[1] - width + n + 1 : stride] for n in range(width)]
        return self.layers[name](torch.cat(shifted, 2))

    def forward(self, inputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        fine = self.convolved("fine", inputs, 2).relu()
        middle = self.convolved("middle", fine, 2).relu()
        coarse = self.convolved("coarse", middle, 2).relu()
        whole = self.layers["whole"](coarse[:, : SUMMARY_CELLS // FOLD].flatten(1)).relu()
        coarse = self.convolved("coarse_again", coarse) + self.layers["context"](whole)[:, None]
        middle = (middle + self.layers["middle_again"](coarse.relu()).view(middle.shape)).relu()
        fine = (fine + self.convolved("fine_again", middle).view(fine.shape)).relu()
        fine = (fine + self.convolved("last", fine)).relu()
        maps = self.convolved("maps", fine).view(*inputs.shape[:2], -1)
        return maps.float(), self.layers["summary"](whole).float()

    def network(self) -> Network:
        layers = {k: torch.column_stack([x.weight, x.bias]) for k, x in self.layers.items()}
        return Network(**{name: x.detach().numpy().round(3) for name, x in layers.items()})


def cross_entropy(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """Of each value, or 0 where its target is NaN."""
    each = functional.binary_cross_entropy_with_logits(
        logits, targets.nan_to_num(), reduction="none"
    )
    return each * targets.isfinite()


def loss(maps: torch.Tensor, summaries: torch.Tensor, batch: Examples, method: Method):
    """A murmur teaches the maps of murmurs, and any other sound those of vowels."""
    poles, zeros, formants = batch.counts.float().unbind(2)
    murmur = batch.classes[:, CLASSES.index("murmur"), None]
    of_murmurs = [x.where(murmur, torch.nan) for x in (poles, zeros)]
    of_vowels = [x.where(~murmur, torch.nan) for x in (formants, (poles - formants).relu(), zeros)]
    counts = cross_entropy(maps[..., : len(MAPS)], torch.stack(of_murmurs + of_vowels, 2))
    # Counting up from 0 Hz stops at the first band that is unknown.
    numbers = (formants.where(~murmur, torch.nan).cumsum(1) - 0.01).ceil()
    traits = torch.cat([batch.log_bandwidths[..., :2].float(), numbers[..., None]], 2)
    misses = (maps[..., -len(TRAITS) :] - traits.nan_to_num()) ** 2 * traits.isfinite()
    logits = summaries[:, : len(CLASSES)]
    return (
        counts.sum(1) @ torch.tensor(method.map_weights)
        + (misses * batch.counts.nan_to_num()).sum(1) @ torch.tensor(method.trait_weights)
        + 4 * (logits.logsumexp(1) - logits.masked_fill(~batch.classes, -1e4).logsumexp(1))
        + 2 * cross_entropy(summaries[:, -1], batch.nasal_context.float())
    ).mean()


def read_examples(scratch: Path) -> list[Examples]:
    """All examples, in one set for each number of cells."""
    arrays = defaultdict(list)
    for path in sorted(scratch.glob("examples-*.npz")):
        for name, values in np.load(path).items():
            arrays[name].append(values)
    return [
        Examples(
            *(torch.from_numpy(np.concatenate(arrays[f"{cells} {f}"])) for f in Examples._fields)
        )
        for cells in sorted({name.split()[0] for name in arrays})
    ]


def train(sets: list[Examples], method: Method, seed: int) -> Network:
    """Muon for the hidden matrices and Adam for the rest, in bfloat16."""
    torch.manual_seed(seed)
    rng, net = np.random.default_rng(seed), UNet(method.channels)
    hidden = [x.weight for name, x in net.layers.items() if name not in ("maps", "summary")]
    others = [x for x in net.parameters() if not any(x is one for one in hidden)]
    optimisers = [
        torch.optim.Muon(
            hidden, method.learning_rate, method.weight_decay, adjust_lr_fn="match_rms_adamw"
        ),
        torch.optim.Adam(others, method.learning_rate),
    ]
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(
            one, lambda step: min(1, (step + 1) / 100, (1 - step / method.steps) / 0.7)
        )
        for one in optimisers
    ]
    sizes = np.array([len(one.inputs) for one in sets])
    for chosen in rng.choice(len(sets), method.steps, p=sizes / sizes.sum()):
        rows = torch.from_numpy(rng.integers(sizes[chosen], size=method.batch_size))
        batch = Examples(*(values[rows] for values in sets[chosen]))
        with torch.autocast("cpu", torch.bfloat16):
            outputs = net(batch.inputs.bfloat16())
        net.zero_grad()
        loss(*outputs, batch, method).backward()
        torch.nn.utils.clip_grad_norm_(net.parameters(), 10)
        for one in (*optimisers, *schedules):
            one.step()
    return net.network()


@click.command(help=__doc__)
@click.argument("scratch", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("weights", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--seed", type=click.IntRange(0), default=0)
@click.option("--steps", type=click.IntRange(1), default=Method.steps)
def main(scratch: Path, weights: Path, seed: int, steps: int) -> None:
    torch.set_num_threads(1)  # the layers are too small to share out
    sets, method = read_examples(scratch), Method(steps=steps)
    versions = {"python": platform.python_version(), "polezero_fast": __version__}
    training = {
        "data": DATA,
        "examples": sum(len(one.inputs) for one in sets),
        "seed": seed,
        "method": asdict(method),
        "versions": versions | {name: version(name) for name in LIBRARIES},
    }
    trained = Weights(train(sets, method, seed), training)
    write_text(weights, trained.to_json())
    print(f"Weights {trained.weights_hash}")


if __name__ == "__main__":
    main()
