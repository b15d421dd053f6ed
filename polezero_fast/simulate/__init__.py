"""Synthetic speakers, and the rooms, noises and channels that degrade speech."""

from collections.abc import Callable

import numpy as np

# Takes samples and their rate, and gives them as they would arrive, in time with their labels.
Channel = Callable[[np.ndarray, int, np.random.Generator], tuple[np.ndarray, int]]
