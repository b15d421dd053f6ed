"""The trained networks that choose resonances, and the file that holds them.

The file gives each network's inputs by name, how the weights were trained, and their scores on
held-out data. ``make weights`` rebuilds it.
"""

from __future__ import annotations

import hashlib
import json
import re
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from importlib.resources.abc import Traversable
from itertools import zip_longest
from typing import Any

import numpy as np

from polezero_fast.errors import PolezeroError
from polezero_fast.kernels.selection import FRAME_FEATURES, ROOT_FEATURES, Network

SHIPPED = files(__package__) / "selector.json"
# The inputs of each network. The first three judge roots, and the last whether a frame is all-pole.
INPUTS = {
    "poles": ROOT_FEATURES,
    "zeros": ROOT_FEATURES,
    "formants": ROOT_FEATURES,
    "frames": FRAME_FEATURES,
}


@dataclass(frozen=True, eq=False)
class Selector:
    """A network for each of ``INPUTS``, with its provenance.

    Attributes:
        training: The data, seed, method and library versions that made the weights.
        held_out: The networks' scores on data that trained nothing.
    """

    networks: dict[str, Network]
    training: dict[str, Any]
    held_out: dict[str, Any]

    @cached_property
    def weights_hash(self) -> str:
        """The start of a SHA-256 of the inputs' names and the weights, but not the provenance."""
        digest = hashlib.sha256()
        for name, inputs in INPUTS.items():
            layers = self.networks[name]
            digest.update(json.dumps([name, inputs, [layer.shape for layer in layers]]).encode())
            digest.update(b"".join(layer.astype("<f4").tobytes() for layer in layers))
        return digest.hexdigest()[:20]

    @classmethod
    def read(cls, path: Traversable) -> Selector:
        """Load weights, and refuse any that were trained on other inputs than the kernels give."""
        stored = json.loads(path.read_bytes())
        networks = {}
        for name, inputs in INPUTS.items():
            network = stored["networks"][name]
            for theirs, ours in zip_longest(network["inputs"], inputs, fillvalue="nothing"):
                if theirs != ours:
                    raise _unfit(path, f"the {name} network takes {theirs} where {ours} is given")
            layers = [np.array(layer, np.float32) for layer in network["layers"]]
            # The kernels check no bounds.
            widths = [layer.shape[1] - 1 for layer in layers]
            if [*widths, 1] != [len(inputs), *map(len, layers)]:
                raise _unfit(path, f"the layers of the {name} network have the wrong sizes")
            networks[name] = Network(*layers)
        return cls(networks, stored["training"], stored["held_out"])

    def to_json(self) -> str:
        """The text that ``read`` takes, with a line for each unit's weights and bias."""
        networks = {
            name: {
                "inputs": inputs,
                # By way of text, for the fewest digits that give back the same float32.
                "layers": [x.astype(str).astype(float).tolist() for x in self.networks[name]],
            }
            for name, inputs in INPUTS.items()
        }
        stored = {"training": self.training, "held_out": self.held_out, "networks": networks}
        text = json.dumps(stored, indent=1)
        return re.sub(r"\[\n[-+.,e\d\s]+\]", lambda row: "".join(row[0].split()), text) + "\n"


@cache
def shipped_selector() -> Selector:
    """The networks that come with this release."""
    return Selector.read(SHIPPED)


def _unfit(path: Traversable, cause: str) -> PolezeroError:
    return PolezeroError(
        f"{path} does not fit this code: {cause}. Reinstall polezero_fast, or run `make weights`."
    )
