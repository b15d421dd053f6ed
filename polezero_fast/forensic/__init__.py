"""One case: its two sides, a model trained for it, and what its report says."""
