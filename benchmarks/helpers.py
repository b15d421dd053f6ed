"""What the benchmarks share with the tests."""

import sys

import numpy as np

from polezero_fast.simulate.channels import Chain, parse_stages

COMMAND = [sys.executable, "-m", "polezero_fast"]


def transmit(samples, rate, stages):
    """The samples and their rate after a channel as `--simulate` names it."""
    return Chain(parse_stages(stages), rate)(samples, rate, np.random.default_rng(0))
