"""Synthetic scores of every speaker against every other."""

import numpy as np


def trials(speakers, seed=0):
    enrol, test = np.divmod(np.arange(speakers**2), speakers)
    return np.random.default_rng(seed).normal(np.where(enrol == test, 1, -1)), enrol, test
