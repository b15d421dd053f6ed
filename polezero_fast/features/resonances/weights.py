"""The detector's trained weights, and the file that holds them.

The file names the network's inputs and outputs, and says how it was trained. ``make weights``
rebuilds it.
"""

from __future__ import annotations

import hashlib
import json
import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Any

import numpy as np

from polezero_fast.caching import cached_property
from polezero_fast.errors import PolezeroError
from polezero_fast.kernels import detector
from polezero_fast.kernels.detector import Network

SHIPPED = files(__package__) / "weights.json"
_NAMES = {
    "inputs": list(detector.INPUTS),
    "maps": list(detector.MAPS),
    "traits": list(detector.TRAITS),
    "summaries": list(detector.SUMMARIES),
}


def layer_sizes(few: int, many: int, whole: int) -> dict[str, tuple[int, int]]:
    """Each layer's inputs and outputs, for so many channels at fine and at coarser positions."""
    per_cell = len(detector.MAPS) + len(detector.TRAITS)
    return {
        "fine": (6 * len(detector.INPUTS), few),
        "middle": (4 * few, many),
        "coarse": (4 * many, many),
        "whole": (detector.SUMMARY_CELLS // detector.FOLD * many, whole),
        "summary": (whole, len(detector.SUMMARIES)),
        "context": (whole, many),
        "coarse_again": (3 * many, many),
        "middle_again": (many, 2 * many),
        "fine_again": (3 * many, 2 * few),
        "last": (3 * few, few),
        "maps": (3 * few, 2 * per_cell),
    }


@dataclass(frozen=True, eq=False)
class Weights:
    """The network, with the data, seed, method and library versions that made it."""

    network: Network
    training: dict[str, Any]

    @cached_property
    def weights_hash(self) -> str:
        """The start of a SHA-256 of the names and the weights, but not of their provenance."""
        digest = hashlib.sha256(json.dumps([_NAMES, [x.shape for x in self.network]]).encode())
        digest.update(b"".join(layer.astype("<f4").tobytes() for layer in self.network))
        return digest.hexdigest()[:20]

    @classmethod
    def read(cls, path: Traversable) -> Weights:
        """Load weights, and refuse any that were trained on other inputs than the kernels give."""
        stored = json.loads(path.read_bytes())
        for kind, ours in _NAMES.items():
            if stored[kind] != ours:
                raise _unfit(path, f"its {kind} are {stored[kind]}, not {ours}")
        net = Network(**{name: np.array(x, np.float32) for name, x in stored["layers"].items()})
        # The kernels check no bounds.
        sizes = layer_sizes(len(net.fine), len(net.middle), len(net.whole))
        if any(getattr(net, name).shape != (n, m + 1) for name, (m, n) in sizes.items()):
            raise _unfit(path, "its layers have the wrong sizes")
        return cls(net, stored["training"])

    def to_json(self) -> str:
        """The text that ``read`` takes, with a line for each unit's weights and bias."""
        # By way of text, for the fewest digits that give back the same float32.
        layers = {
            k: x.astype(str).astype(float).tolist() for k, x in self.network._asdict().items()
        }
        text = json.dumps({"training": self.training, **_NAMES, "layers": layers}, indent=1)
        return re.sub(r"\[\n[-+.,e\d\s]+\]", lambda row: "".join(row[0].split()), text) + "\n"


@cache
def shipped_weights() -> Weights:
    """The weights that come with this release."""
    return Weights.read(SHIPPED)


def _unfit(path: Traversable, cause: str) -> PolezeroError:
    return PolezeroError(
        f"{path} does not fit this code: {cause}. Reinstall polezero_fast, or run `make weights`."
    )
