"""A corpus to a dataset: planning, dispatch, resuming, progress."""
